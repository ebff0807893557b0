//! Daybeat as an MCP server. Each tool calls the services as the token's agent, so they decide what it
//! may do. No session is kept, so any gateway can answer any request.

mod arguments;
mod catalog;
mod speaking;
mod stdio;
mod working;

use std::{sync::Arc, time::Instant};

use axum::{Router, body::Body, extract::Request, routing::any};
use daybeat_proto::v1::{AnchorRequest, Anchoring};
use daybeat_runtime::{
    Caller, Result,
    input::{MAX_REQUEST, excerpt},
    status::is_passing,
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        Implementation, ListToolsResult, PaginatedRequestParams, ProtocolVersion,
        ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
pub use stdio::{Wire, serve_stdio};
use tonic::{Code, Status};

use self::{
    arguments::Arguments,
    catalog::{INSTRUCTIONS, TOOLS},
};
use crate::{
    Auth, Patience, Services,
    port::{
        Refusal,
        body::{FOR_CALLERS, discard},
        density::check_json,
    },
};

pub const NEEDS_AN_AGENT: &str =
    "MCP needs an agent's token; make one with `daybeat token create --agent NAME`";

/// The route `/mcp`.
pub(crate) fn routes(services: &Services, auth: Arc<Auth>) -> Router {
    let services = services.clone();
    let answer = async move |request: Request| {
        let (head, mut body) = request.into_parts();
        let admit = async {
            let tools = Toolbox::new(&services, auth.admit(&head.headers).await?.remove())?;
            let received = FOR_CALLERS.read(&mut body, Patience::default().for_body).await?;
            check_json(&received.bytes)?;
            Ok::<_, Refusal>((tools, received))
        };
        let (tools, received) = match admit.await {
            Ok(admitted) => admitted,
            Err(refusal) => {
                discard(&head.headers, body).await;
                return refusal.into_json();
            }
        };
        let request = Request::from_parts(head, Body::from(received.bytes.clone()));
        // A page that rebinds a host name has no token, so the server may go by any name.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST)
            .disable_allowed_hosts()
            .enforce_origin_validation();
        let sessions = Arc::new(NeverSessionManager::default());
        let server = StreamableHttpService::new(move || Ok(tools.clone()), sessions, config);
        server.handle(request).await.map(Body::new)
    };
    Router::new().route("/mcp", any(answer))
}

/// The tools of one agent.
#[derive(Clone)]
struct Toolbox {
    services: Services,
    caller: Caller,
    agent: String,
}

impl Toolbox {
    fn new(services: &Services, caller: Option<Caller>) -> Result<Self> {
        let Some(Caller::Agent { id, people }) = caller else {
            return Err(Status::permission_denied(NEEDS_AN_AGENT));
        };
        let caller = Caller::Agent { id: id.clone(), people };
        Ok(Self { services: services.clone(), caller, agent: id })
    }

    fn request<T>(&self, message: T) -> tonic::Request<T> {
        self.caller.clone().request(message)
    }

    /// `person` is the owner if empty.
    async fn anchoring(&self, person: &str) -> Result<Anchoring> {
        let request = AnchorRequest { person: person.to_owned(), ..AnchorRequest::default() };
        Ok(self.services.heartbeat.get_anchor(self.request(request)).await?.into_inner())
    }
}

/// A refusal, and whether a model should try again.
fn advise(refusal: &Status) -> String {
    let advice = match refusal.code() {
        Code::InvalidArgument | Code::NotFound => "Nothing was done. Correct the arguments.",
        _ if is_passing(refusal) => {
            "Daybeat did not answer, so this may or may not have taken effect. Look before you repeat it."
        }
        _ => "Nothing was done. The same call would be refused again.",
    };
    format!("{}. {advice}", refusal.message().trim_end_matches('.'))
}

impl ServerHandler for Toolbox {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("daybeat", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut list =
            ListToolsResult::with_all_items(TOOLS.iter().map(|it| it.listing()).collect());
        if context.protocol_version().is_some_and(|it| it >= ProtocolVersion::V_2026_07_28) {
            (list.ttl_ms, list.cache_scope) = (Some(0), Some(CacheScope::Public));
        }
        Ok(list)
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|tool| tool.name == call.name).ok_or_else(|| {
            ErrorData::invalid_params(
                format!("there is no tool {:?}", excerpt(&call.name, 70)),
                None,
            )
        })?;
        let started = Instant::now();
        let outcome = match Arguments::check(tool.fields, call.arguments.unwrap_or_default()) {
            Ok(arguments) => (tool.run)(self, arguments).await,
            Err(refusal) => Err(refusal),
        };
        let code = outcome.as_ref().map_or_else(Status::code, |_| Code::Ok);
        tool.meter.record("mcp", code, started.elapsed());
        Ok(match outcome {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(advise(&refusal))]),
        }
        .into())
    }
}
