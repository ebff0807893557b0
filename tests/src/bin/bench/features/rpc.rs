//! Any call of the protos by its name, with JSON in and out, over HTTP or gRPC.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use daybeat_proto::{
    calls::{Call, Host, Method, Payload, Service},
    v1::{
        delivery_gate_server::DeliveryGate, dream_cycle_server::DreamCycle,
        gateway_server::Gateway, heartbeat_server::Heartbeat,
        presence_tracker_server::PresenceTracker,
    },
};
use daybeat_tests::{Api, Reply};
use futures::future::LocalBoxFuture;
use serde_json::Value;
use tonic::{client::Grpc, codegen::BoxStream, transport::Channel};
use tonic_prost::ProstCodec;

type OverGrpc = for<'a> fn(&'a Rpcs, Call, Value) -> LocalBoxFuture<'a, Result<Value>>;

pub struct Rpcs {
    api: Api,
    channel: Channel,
    calls: HashMap<&'static str, (Call, OverGrpc)>,
}

impl<S: ?Sized> Host<S> for Rpcs {
    fn unary<Q: Payload, R: Payload>(&mut self, call: Call, _: Method<S, Q, R>) {
        let send: OverGrpc = |rpcs, call, request| Box::pin(rpcs.typed::<Q, R>(call, request));
        self.calls.insert(call.name, (call, send));
    }

    fn streaming<Q: Payload, R: Payload>(&mut self, _: Call, _: Method<S, Q, BoxStream<R>>) {}
}

impl Rpcs {
    pub async fn connect(api: &Api) -> Self {
        let mut rpcs = Self { api: api.clone(), channel: api.grpc().await, calls: HashMap::new() };
        <dyn Gateway>::list_calls(&mut rpcs);
        <dyn PresenceTracker>::list_calls(&mut rpcs);
        <dyn DeliveryGate>::list_calls(&mut rpcs);
        <dyn Heartbeat>::list_calls(&mut rpcs);
        <dyn DreamCycle>::list_calls(&mut rpcs);
        rpcs
    }

    pub async fn grpc(&self, name: &str, request: Value) -> Result<Value> {
        let (call, send) = self.calls[name];
        send(self, call, request).await
    }

    pub async fn http(&self, name: &str, mut request: Value) -> Result<Value> {
        let mut route = self.calls[name].0.http.to_owned();
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let fields = request.as_object_mut().context("a request is an object")?;
        fields.retain(|field, value| {
            let slot = format!("{{{field}}}");
            let is_in_path = route.contains(&slot);
            if is_in_path {
                route = route.replace(&slot, &plain(value));
            }
            !is_in_path
        });
        let (client, built) = self.api.request(&route).context("no gateway")?.build_split();
        let mut built = built?;
        if route.starts_with("GET") {
            let query = fields.iter().map(|(field, value)| (field, plain(value)));
            built.url_mut().query_pairs_mut().extend_pairs(query);
        } else {
            *built.body_mut() = Some(request.to_string().into());
        }
        let reply = Reply::to(reqwest::RequestBuilder::from_parts(client, built)).await?;
        ensure!(reply.status == 200, "{route}: {}", reply.body);
        Ok(reply.body)
    }

    async fn typed<Q: Payload, R: Payload>(&self, call: Call, request: Value) -> Result<Value> {
        let request = self.api.signed(serde_json::from_value::<Q>(request)?);
        let mut client = Grpc::new(self.channel.clone());
        client.ready().await?;
        let reply = client.unary(request, call.path.parse()?, ProstCodec::<Q, R>::default());
        Ok(serde_json::to_value(reply.await?.into_inner())?)
    }
}
