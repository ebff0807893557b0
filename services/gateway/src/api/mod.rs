//! The table of calls that a process serves, filled from the protos.

mod descriptors;
mod json;
mod meter;
pub(crate) mod openapi;
pub(crate) mod schema;

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use daybeat_proto::calls::{Call, Host, Method, Payload, Service};
use daybeat_runtime::Result;
use futures::future::BoxFuture;
use http::Extensions;
use http_body_util::Full;
use tonic::{Request, Status, body::Body, codegen::BoxStream, metadata::MetadataMap, server::Grpc};
use tonic_prost::ProstCodec;
use tower::service_fn;

pub use json::JsonRequest;
pub(crate) use meter::{Meter, code_name};

/// Calls by their gRPC path.
#[derive(Default)]
pub struct Api {
    endpoints: HashMap<&'static str, Arc<Endpoint>>,
    services: Vec<&'static str>,
}

impl Api {
    /// Adds every call of `service`.
    pub fn offer<S: Service + ?Sized>(&mut self, service: &Arc<S>) {
        S::list_calls(&mut Offer { api: self, service });
        self.services.push(S::NAME);
    }

    /// Has `method` of `service` answer the call named `name` instead.
    pub(crate) fn divert<S: Send + Sync + 'static, Q: Payload, R: Payload>(
        &mut self,
        name: &str,
        service: &Arc<S>,
        method: Method<S, Q, R>,
    ) {
        let call = self.endpoints().map(|each| each.call).find(|call| call.name == name);
        Offer { api: self, service }.unary(call.expect("a call that was offered"), method);
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Call) -> bool) {
        self.endpoints.retain(|_, endpoint| keep(&endpoint.call));
    }

    pub fn get(&self, path: &str) -> Option<&Endpoint> {
        self.endpoints.get(path).map(Arc::as_ref)
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Arc<Endpoint>> {
        self.endpoints.values()
    }

    pub fn services(&self) -> &[&'static str] {
        &self.services
    }
}

pub struct Endpoint {
    pub call: Call,
    pub(crate) streams: bool,
    pub(crate) meter: Meter,
    handler: Box<dyn Handler>,
}

impl Endpoint {
    /// Answers in JSON. `context` holds the [`daybeat_runtime::Caller`].
    pub async fn json(&self, context: Extensions, request: JsonRequest<'_>) -> Result<Vec<u8>> {
        self.handler.json(&self.call, context, request).await
    }

    pub(crate) async fn grpc(&self, request: GrpcRequest) -> http::Response<Body> {
        self.handler.grpc(request).await
    }
}

type GrpcRequest = http::Request<Full<Bytes>>;

trait Handler: Send + Sync {
    fn grpc(&self, request: GrpcRequest) -> BoxFuture<'_, http::Response<Body>>;

    fn json<'a>(
        &'a self,
        call: &'a Call,
        _: Extensions,
        _: JsonRequest<'a>,
    ) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async { Err(Status::unimplemented(format!("{} is for gRPC only", call.name))) })
    }
}

struct Unary<S: ?Sized, Q, R>(Arc<S>, Method<S, Q, R>);

impl<S: Send + Sync + ?Sized, Q: Payload, R: Payload> Handler for Unary<S, Q, R> {
    fn grpc(&self, request: GrpcRequest) -> BoxFuture<'_, http::Response<Body>> {
        let service = service_fn(|request| self.1(&self.0, request));
        Box::pin(async move { Grpc::new(ProstCodec::default()).unary(service, request).await })
    }

    fn json<'a>(
        &'a self,
        call: &'a Call,
        context: Extensions,
        request: JsonRequest<'a>,
    ) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async move {
            let request =
                Request::from_parts(MetadataMap::new(), context, request.read(call.request)?);
            let reply = self.1(&self.0, request).await?;
            let mut json = Vec::with_capacity(1024);
            serde_json::to_writer(&mut json, reply.get_ref())
                .map_err(|error| Status::internal(format!("cannot write the reply: {error}")))?;
            json.push(b'\n');
            Ok(json)
        })
    }
}

struct Streaming<S: ?Sized, Q, R>(Arc<S>, Method<S, Q, BoxStream<R>>);

impl<S: Send + Sync + ?Sized, Q: Payload, R: Payload> Handler for Streaming<S, Q, R> {
    fn grpc(&self, request: GrpcRequest) -> BoxFuture<'_, http::Response<Body>> {
        let service = service_fn(|request| self.1(&self.0, request));
        Box::pin(async move {
            Grpc::new(ProstCodec::<R, Q>::default()).server_streaming(service, request).await
        })
    }
}

struct Offer<'a, S: ?Sized> {
    api: &'a mut Api,
    service: &'a Arc<S>,
}

impl<S: ?Sized> Offer<'_, S> {
    fn add(&mut self, call: Call, streams: bool, handler: impl Handler + 'static) {
        let endpoint =
            Endpoint { call, streams, meter: Meter::new(call.name), handler: Box::new(handler) };
        self.api.endpoints.insert(call.path, Arc::new(endpoint));
    }
}

impl<S: Send + Sync + 'static + ?Sized> Host<S> for Offer<'_, S> {
    fn unary<Q: Payload, R: Payload>(&mut self, call: Call, method: Method<S, Q, R>) {
        self.add(call, false, Unary(self.service.clone(), method));
    }

    fn streaming<Q: Payload, R: Payload>(
        &mut self,
        call: Call,
        method: Method<S, Q, BoxStream<R>>,
    ) {
        self.add(call, true, Streaming(self.service.clone(), method));
    }
}
