//! What a process says about itself: probes, metrics, gRPC health and reflection.

use std::sync::Arc;

use axum::{Router, response::IntoResponse, routing::get};
use daybeat_runtime::{Caller, Runtime, telemetry};
use http::{HeaderMap, Method, Uri, header};
use parking_lot::Mutex;
use tonic::Status;
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};

use super::{
    reply::{self, Refusal},
    routes::wrong_method,
};
use crate::{Auth, auth::bearer, tokens};

/// Whether the process can work, and if not, why.
pub struct Readiness {
    state: Mutex<Result<(), String>>,
    reporter: HealthReporter,
    services: Vec<&'static str>,
}

impl Readiness {
    pub(super) async fn new(services: Vec<&'static str>) -> Self {
        let readiness =
            Self { state: Mutex::new(Ok(())), reporter: HealthReporter::new(), services };
        readiness.set(Err("it is starting".to_owned())).await;
        readiness
    }

    /// Returns whether that is news.
    pub async fn set(&self, state: Result<(), String>) -> bool {
        let status = if state.is_ok() { ServingStatus::Serving } else { ServingStatus::NotServing };
        if std::mem::replace(&mut *self.state.lock(), state.clone()) == state {
            return false;
        }
        metrics::gauge!("daybeat_ready").set(u8::from(state.is_ok()));
        for service in self.services.iter().chain([&""]) {
            self.reporter.set_service_status(service, status).await;
        }
        true
    }
}

/// With no `guard`, anyone may read the metrics.
pub(super) fn pages(
    runtime: Runtime,
    readiness: Arc<Readiness>,
    guard: Option<MetricsGuard>,
) -> Router {
    let health = HealthServer::new(HealthService::from_health_reporter(readiness.reporter.clone()));
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(daybeat_proto::DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name("grpc.health.v1.Health");
        readiness.services.iter().fold(builder, |builder, name| builder.with_service_name(*name))
    };
    let v1 = reflection().build_v1().expect("the build's own descriptors");
    let v1alpha = reflection().build_v1alpha().expect("the build's own descriptors");

    let ok = || reply::json(b"{\"status\":\"ok\"}\n".into());
    let ready = async move || match &*readiness.state.lock() {
        Ok(()) => ok(),
        Err(why) => Refusal::from(Status::unavailable(format!("not ready: {why}"))).into_json(),
    };
    let metrics = async move |headers: HeaderMap| {
        if let Some(guard) = guard
            && let Err(status) = guard.admit(&headers).await
        {
            return Refusal::from(status).into_json();
        }
        runtime.take_census().await;
        let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
        (kind, telemetry::render_metrics()).into_response()
    };
    Router::new()
        .route("/healthz", get(async move || ok()))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            wrong_method(method.as_str(), uri.path(), "GET")
        })
        .route_service("/grpc.health.v1.Health/{call}", health.max_decoding_message_size(4096))
        .route_service(
            "/grpc.reflection.v1.ServerReflection/{call}",
            v1.max_decoding_message_size(4096),
        )
        .route_service(
            "/grpc.reflection.v1alpha.ServerReflection/{call}",
            v1alpha.max_decoding_message_size(4096),
        )
}

#[derive(Clone)]
pub(super) struct MetricsGuard {
    auth: Arc<Auth>,
    /// The hash of the metrics token.
    scraper: Option<String>,
}

impl MetricsGuard {
    pub fn new(auth: Arc<Auth>, token: Option<&str>) -> Self {
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        Self { auth, scraper: token.map(tokens::id_of) }
    }

    async fn admit(&self, headers: &HeaderMap) -> Result<(), Status> {
        if self.scraper == Some(tokens::id_of(bearer(headers)?)) {
            return Ok(());
        }
        let context = self.auth.admit(headers).await?;
        let (caller, ()) = Caller::of(tonic::Request::from_parts(Default::default(), context, ()))?;
        caller.require(caller.reads_everything(), "read the metrics")
    }
}
