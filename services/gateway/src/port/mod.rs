//! The one port of a process: HTTP/JSON, gRPC, probes and metrics.

pub(crate) mod body;
pub(crate) mod density;
mod health;
mod listener;
mod reply;
mod routes;
mod tls;

use std::{
    pin::pin,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use axum::{Router, body::Body, response::Response, routing::get};
use daybeat_runtime::{Result, Runtime, input::excerpt, telemetry};
use http::{Extensions, HeaderMap, Request, header, request::Parts};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use tower::ServiceExt;
use tracing::{Instrument, Span, field::Empty};

pub use health::Readiness;
pub use listener::{Listener, Patience};
pub use tls::Tls;

use crate::{
    Api, Auth,
    api::{Endpoint, JsonRequest, code_name, openapi},
    auth::TokenId,
    cluster::PeerKey,
};
use health::MetricsGuard;
pub(crate) use reply::Refusal;
use routes::Routes;

/// What a port serves.
pub struct PortOptions {
    /// For callers with a token. Empty unless the process is a gateway.
    pub public: Api,
    /// For Daybeat's other processes, which show the key.
    pub internal: Option<(Api, PeerKey)>,
    pub auth: Arc<Auth>,
    /// Reads `/metrics` and nothing else. It needs no store, so it works in an outage.
    pub metrics_token: Option<String>,
    /// `/metrics` needs no token.
    pub open_metrics: bool,
    pub patience: Patience,
    /// Further routes, which authenticate their callers themselves.
    pub pages: Router,
}

pub struct Port {
    runtime: Runtime,
    public: Api,
    routes: Arc<Routes>,
    internal: Option<(Api, PeerKey)>,
    auth: Arc<Auth>,
    patience: Patience,
    readiness: Arc<Readiness>,
    /// Cancelled while the store does not answer.
    outage: RwLock<CancellationToken>,
    /// Everything but the calls of the API.
    pages: Router,
}

enum Protocol<'a> {
    Json(JsonRequest<'a>),
    Grpc,
    /// gRPC from another of Daybeat's processes.
    Peer(&'a PeerKey),
}

impl Port {
    pub async fn new(runtime: &Runtime, options: PortOptions) -> Arc<Self> {
        let PortOptions {
            mut public,
            internal,
            auth,
            metrics_token,
            open_metrics,
            patience,
            pages,
        } = options;
        public.retain(|call| call.is_public());
        let apis = [&public].into_iter().chain(internal.as_ref().map(|(api, _)| api));
        let mut services: Vec<_> = apis.flat_map(Api::services).copied().collect();
        services.sort_unstable();
        services.dedup();

        let routes = Arc::new(Routes::new(&public));
        let readiness = Arc::new(Readiness::new(services).await);
        let known = routes.clone();
        let calls: Vec<_> = public.endpoints().map(|endpoint| endpoint.call).collect();
        let description = Arc::new(LazyLock::new(move || openapi::describe(calls).to_string()));
        let pages = health::pages(
            runtime.clone(),
            readiness.clone(),
            (!open_metrics).then(|| MetricsGuard::new(auth.clone(), metrics_token.as_deref())),
        )
        .merge(pages)
        .route("/openapi.json", get(async move || reply::json(description.as_bytes().into())))
        .fallback(async move |head: Parts| {
            if !is_grpc(&head.headers) {
                return known.refuse(head.method.as_str(), &head.uri);
            }
            let path = excerpt(head.uri.path(), 200);
            Status::unimplemented(format!("this server does not offer {path}")).into_http()
        });
        let runtime = runtime.clone();
        Arc::new(Self {
            runtime,
            public,
            routes,
            internal,
            auth,
            patience,
            readiness,
            outage: RwLock::default(),
            pages,
        })
    }

    pub fn readiness(&self) -> &Readiness {
        &self.readiness
    }

    /// While the store is down, calls end at once. Those for one person would otherwise wait for its
    /// time-out one after another.
    pub fn set_store_down(&self, is_down: bool) {
        let mut outage = self.outage.write();
        if is_down {
            outage.cancel();
        } else if outage.is_cancelled() {
            *outage = CancellationToken::new();
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        let (head, mut body) = request.into_parts();
        let Some((endpoint, protocol)) = self.find(&head) else {
            let page = self.pages.clone().oneshot(Request::from_parts(head, body));
            return Box::pin(page).await.unwrap_or_else(|never| match never {});
        };
        let started = Instant::now();
        let in_json = matches!(protocol, Protocol::Json(_));
        let from = if matches!(protocol, Protocol::Peer(_)) { "service" } else { "client" };
        let span = span_of(endpoint, &head.headers);

        let outcome = {
            let call =
                pin!(self.call(endpoint, protocol, &head, &mut body).instrument(span.clone()));
            // Only a store in other processes has outages.
            match self.internal.as_ref().map(|_| self.outage.read().clone()) {
                None => call.await,
                Some(outage) => outage.run_until_cancelled(call).await.unwrap_or_else(|| {
                    Err(Status::unavailable("NATS JetStream does not answer").into())
                }),
            }
        };
        let code = outcome.as_ref().map_or_else(|refusal| refusal.status.code(), |_| Code::Ok);
        endpoint.meter.record(from, code, started.elapsed());
        span.record("rpc.response.status_code", code_name(code));
        let refusal = match outcome {
            Ok(response) => return response,
            Err(refusal) => refusal,
        };
        if matches!(code, Code::Internal | Code::DataLoss | Code::Unknown) {
            tracing::error!(call = endpoint.call.name, "{}", refusal.status.message());
        }
        if matches!(code, Code::Internal | Code::DataLoss | Code::Unknown | Code::Unavailable) {
            span.record("otel.status_code", "error");
        }
        body::discard(&head.headers, body).await;
        if in_json { refusal.into_json() } else { refusal.status.into_http() }
    }

    fn find<'a>(&'a self, head: &'a Parts) -> Option<(&'a Endpoint, Protocol<'a>)> {
        if let Some((endpoint, request)) = self.routes.find(head.method.as_str(), &head.uri) {
            return Some((endpoint, Protocol::Json(request)));
        }
        // A call that only peers may make is refused for its missing key, not as unknown.
        let is_peer =
            PeerKey::is_shown(&head.headers) || self.public.get(head.uri.path()).is_none();
        let (api, protocol) = match &self.internal {
            Some((api, key)) if is_peer => (api, Protocol::Peer(key)),
            _ => (&self.public, Protocol::Grpc),
        };
        api.get(head.uri.path()).filter(|_| is_grpc(&head.headers)).map(|found| (found, protocol))
    }

    async fn call(
        &self,
        endpoint: &Endpoint,
        protocol: Protocol<'_>,
        head: &Parts,
        body: &mut Incoming,
    ) -> Result<Response, Refusal> {
        // The caller comes first, so that a stranger's body is never kept in memory.
        let context = match &protocol {
            Protocol::Peer(key) => key.admit(&head.headers)?,
            _ => self.auth.admit(&head.headers).await?,
        };
        let body = body::FOR_CALLERS.read(body, self.patience.for_body).await?;
        match protocol {
            Protocol::Json(request) => {
                density::check_json(&body.bytes)?;
                let request = JsonRequest { body: &body.bytes, parameters: request.parameters };
                Ok(reply::json(endpoint.json(context, request).await?))
            }
            _ => {
                if let Protocol::Grpc = protocol {
                    density::check_grpc(&body.bytes)?;
                }
                Ok(self.call_grpc(endpoint, context, &head.headers, body.bytes.clone()).await?)
            }
        }
    }

    async fn call_grpc(
        &self,
        endpoint: &Endpoint,
        context: Extensions,
        headers: &HeaderMap,
        body: bytes::Bytes,
    ) -> Result<Response> {
        let token = context.get::<TokenId>().filter(|_| endpoint.streams).cloned();
        let mut request = Request::new(Full::new(body));
        *request.extensions_mut() = context;
        // The codec needs this one header to refuse compression. Services get no other.
        let encoding = headers.get("grpc-encoding").cloned();
        encoding.map(|encoding| request.headers_mut().insert("grpc-encoding", encoding));
        let response = endpoint.grpc(request).await;
        match Status::from_header_map(response.headers()) {
            Some(status) if status.code() != Code::Ok => {
                Err(Status::new(status.code(), status.message()))
            }
            _ if endpoint.streams => Ok(response.map(|stream| self.supervise(stream, token))),
            _ => Ok(response.map(Body::new)),
        }
    }

    /// Ends a stream when its token is revoked or the process stops.
    fn supervise(&self, stream: tonic::body::Body, token: Option<TokenId>) -> Body {
        let state = Some((stream, token, self.auth.clone(), self.runtime.clone()));
        let frames = futures::stream::unfold(state, async |state| {
            let (mut stream, token, auth, runtime) = state?;
            let end = loop {
                let frame = tokio::select! {
                    frame = stream.frame() => Some(frame?),
                    () = tokio::time::sleep(Duration::from_secs(1)) => None,
                    () = runtime.stopping() => break Status::unavailable("the server is stopping"),
                };
                if let Some(TokenId(id)) = &token
                    && let Err(refusal) = auth.holder(id).await
                {
                    break refusal;
                }
                if let Some(frame) = frame {
                    return Some((frame, Some((stream, token, auth, runtime))));
                }
            };
            let mut trailers = HeaderMap::new();
            Some((end.add_header(&mut trailers).map(|()| Frame::trailers(trailers)), None))
        });
        Body::new(StreamBody::new(frames))
    }
}

fn is_grpc(headers: &HeaderMap) -> bool {
    let kind = headers.get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

fn span_of(endpoint: &Endpoint, headers: &HeaderMap) -> Span {
    let span = tracing::info_span!(
        "request",
        otel.name = endpoint.call.name,
        otel.kind = "server",
        otel.status_code = Empty,
        rpc.method = endpoint.call.path.trim_start_matches('/'),
        rpc.response.status_code = Empty,
    );
    if !span.is_disabled()
        && let Some(parent) = headers.get("traceparent").and_then(|value| value.to_str().ok())
    {
        telemetry::continue_trace(&span, parent);
    }
    span
}
