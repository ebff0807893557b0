//! What a process's port serves, in one process and in many.

use std::sync::Arc;

use axum::Router;
use daybeat_runtime::Runtime;

use crate::{
    Api, Auth, Patience, PortOptions, Services, config::Config, console, inbound, mcp,
    service::public_api,
};

impl PortOptions {
    /// Only probes and metrics.
    pub fn bare(runtime: &Runtime, services: &Services, admin_token: &str) -> Self {
        Self {
            public: Api::default(),
            internal: None,
            auth: Arc::new(Auth::new(runtime, admin_token, services.gate.clone())),
            metrics_token: None,
            open_metrics: false,
            patience: Patience::default(),
            pages: Router::new(),
        }
    }

    /// Also the API, links and chat events, the console and MCP. Call it before the runtime starts.
    pub fn gateway(
        runtime: &Runtime,
        services: &Services,
        admin_token: &str,
        config: Option<Arc<Config>>,
    ) -> Self {
        let bare = Self::bare(runtime, services, admin_token);
        Self {
            public: public_api(runtime, services, config),
            pages: inbound::start(runtime, services)
                .merge(console::start(runtime, services, admin_token))
                .merge(mcp::routes(services, bare.auth.clone())),
            ..bare
        }
    }
}
