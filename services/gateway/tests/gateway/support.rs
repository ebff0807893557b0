use std::{fs, net::SocketAddr, path::PathBuf, sync::Arc};

use daybeat_gateway::{Listener, Patience, Port, PortOptions, Services, config::Config};
use daybeat_runtime::{Clock, Runtime};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use tonic::{Request, transport::Channel};

pub const ADMIN: &str = "the-admin-token";
pub const SCRAPER: &str = "the-metrics-token";

pub fn assemble(runtime: &Runtime) -> Services {
    let presence = daybeat_presence_tracker::start(runtime);
    let gate = daybeat_delivery_gate::start(runtime, presence.clone());
    let heartbeat = daybeat_heartbeat::start(runtime, presence.clone(), gate.clone());
    let dreams =
        daybeat_dream_cycle::start(runtime, presence.clone(), gate.clone(), heartbeat.clone());
    Services { presence, gate, heartbeat, dreams }
}

pub fn any_port() -> Listener {
    Listener::bind("127.0.0.1:0".parse().unwrap(), None).unwrap()
}

pub fn with_token<T>(token: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    request
}

pub async fn channel(address: SocketAddr) -> Channel {
    Channel::from_shared(format!("http://{address}")).unwrap().connect().await.unwrap()
}

pub struct Server {
    pub runtime: Runtime,
    pub services: Services,
    pub port: Arc<Port>,
    pub address: SocketAddr,
    pub folder: TempDir,
    client: reqwest::Client,
}

impl Server {
    /// At 03:14 on a Monday in Shanghai.
    pub async fn start() -> Self {
        Self::on(Clock::stopped_at("2027-01-03T19:14:00Z".parse().unwrap()), Patience::default())
            .await
    }

    pub async fn on(clock: Clock, patience: Patience) -> Self {
        let (runtime, folder) = (Runtime::in_memory(clock).unwrap(), TempDir::new().unwrap());
        let services = assemble(&runtime);
        let config = Config::new(&folder.path().join("team.toml"), &runtime, &services, assemble);
        let options = PortOptions {
            metrics_token: Some(SCRAPER.to_owned()),
            patience,
            ..PortOptions::gateway(&runtime, &services, ADMIN, Some(Arc::new(config)))
        };
        let (port, listener) = (Port::new(&runtime, options).await, any_port());
        let address = listener.address().unwrap();
        runtime.start().await.unwrap();
        tokio::spawn(listener.serve(port.clone(), CancellationToken::new()));
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        Self { runtime, services, port, address, folder, client }
    }

    /// With the people mei and ana, and mei's agent scout.
    pub async fn with_team() -> Self {
        let server = Self::start().await;
        server.ok("PUT /v1/people/mei", json!({"time_zone": "Asia/Shanghai"})).await;
        server.ok("PUT /v1/people/ana", json!({"time_zone": "America/Sao_Paulo"})).await;
        server.ok("PUT /v1/agents/scout", json!({"owner": "mei", "target": {"pull": {}}})).await;
        server
    }

    /// `route` is such as "GET /v1/server". The body goes as `curl -d` sends it.
    pub async fn call_as(&self, token: &str, route: &str, body: impl ToString) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request = self
            .client
            .request(method.parse().unwrap(), format!("http://{}{path}", self.address))
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body.to_string());
        if !token.is_empty() {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    pub async fn status_as(&self, token: &str, route: &str, body: impl ToString) -> u16 {
        self.call_as(token, route, body).await.0
    }

    pub async fn ok(&self, route: &str, body: impl ToString) -> Value {
        let (status, reply) = self.call_as(ADMIN, route, body).await;
        assert_eq!(status, 200, "{route}: {reply}");
        reply
    }

    /// Moves the clock on, and returns once all that is due has run.
    pub async fn pass(&self, length: &str) {
        let length = daybeat_calendar::parse_duration(length).unwrap();
        self.runtime.advance(self.runtime.now() + length).await.unwrap();
    }

    /// The message of the error with `status`.
    pub async fn refusal(&self, status: u16, route: &str, body: impl ToString) -> String {
        let (actual, reply) = self.call_as(ADMIN, route, body).await;
        assert_eq!(actual, status, "{route}: {reply}");
        reply["message"].as_str().unwrap().to_owned()
    }

    /// A new token's id and secret.
    pub async fn token(&self, request: Value) -> (String, String) {
        let token = self.ok("POST /v1/tokens", request).await;
        (token["id"].as_str().unwrap().into(), token["secret"].as_str().unwrap().into())
    }

    pub fn write_config(&self, text: &str) -> PathBuf {
        let file = self.folder.path().join("team.toml");
        fs::write(&file, text).unwrap();
        file
    }

    pub async fn load(&self, text: &str) -> Value {
        self.write_config(text);
        self.ok("POST /v1/config/reload", "").await
    }
}
