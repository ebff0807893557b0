//! The connection to the server, and the person or agent that a command means when it names none.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use daybeat_gateway::mcp::Wire;
use daybeat_proto::v1::{
    Agents, ById, Nothing, Page, People, Server, delivery_gate_client::DeliveryGateClient,
    dream_cycle_client::DreamCycleClient, gateway_client::GatewayClient,
    heartbeat_client::HeartbeatClient, presence_tracker_client::PresenceTrackerClient,
};
use daybeat_runtime::access::{GUEST, ON_CALL};
use tonic::{
    Code, Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

use super::{output::Clock, pages};
use crate::serve::locate::{Address, Connection};

/// How long a server may stay mute. One that answers pings may take as long as a call needs.
const PATIENCE: Duration = Duration::from_secs(10);
/// A page of a thousand large agents is beyond gRPC's usual 4 MiB.
const MAX_REPLY: usize = 1 << 30;
/// How many names an error offers to choose from.
const CHOICES: usize = 5;

type Line = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

pub struct Api {
    line: Line,
    /// The same connection, for calls that are made by name.
    pub wire: Wire,
    pub url: String,
    /// Its time, and whom it takes the caller for.
    pub server: Server,
}

impl Api {
    pub async fn connect(Connection { address, token }: Connection) -> Result<Self> {
        let Address { url, tls_name } = address;
        let bearer = format!("Bearer {token}").parse().ok().filter(|_| token.is_ascii());
        let bearer =
            bearer.context("the token holds characters that no token has; copy it again")?;
        let mut endpoint = Endpoint::new(url.clone())
            .map_err(|_| anyhow!("{url} is not a URL; write one such as http://127.0.0.1:7420"))?
            .connect_timeout(PATIENCE)
            .http2_keep_alive_interval(PATIENCE / 2)
            .keep_alive_timeout(PATIENCE / 2);
        if let Some(name) = tls_name {
            let tls = ClientTlsConfig::new().with_enabled_roots().domain_name(name);
            endpoint = endpoint.tls_config(tls)?;
        }
        let channel = endpoint.connect().await.map_err(|error| unreachable(&url, error.into()))?;
        let wire = Wire { channel: channel.clone(), bearer };
        let line = InterceptedService::new(channel, Bearer(wire.bearer.clone()));
        let server = match GatewayClient::new(line.clone()).get_server(Nothing {}).await {
            Ok(server) => server.into_inner(),
            Err(status) if status.code() == Code::Unauthenticated => bail!(
                "{url} refused the token; check --token and DAYBEAT_TOKEN, or have an admin run `daybeat token create`"
            ),
            Err(status) => bail!(
                "{url} does not answer as a Daybeat server ({}); check --url and DAYBEAT_URL, and that any proxy passes gRPC",
                root_cause(status)
            ),
        };
        Ok(Self { line, wire, url, server })
    }

    pub fn gateway(&self) -> GatewayClient<Line> {
        GatewayClient::new(self.line.clone()).max_decoding_message_size(MAX_REPLY)
    }

    pub fn presence(&self) -> PresenceTrackerClient<Line> {
        PresenceTrackerClient::new(self.line.clone()).max_decoding_message_size(MAX_REPLY)
    }

    pub fn gate(&self) -> DeliveryGateClient<Line> {
        DeliveryGateClient::new(self.line.clone()).max_decoding_message_size(MAX_REPLY)
    }

    pub fn heartbeat(&self) -> HeartbeatClient<Line> {
        HeartbeatClient::new(self.line.clone()).max_decoding_message_size(MAX_REPLY)
    }

    pub fn dreams(&self) -> DreamCycleClient<Line> {
        DreamCycleClient::new(self.line.clone()).max_decoding_message_size(MAX_REPLY)
    }

    /// The server's time as it reads in `zone`.
    pub fn clock(&self, zone: &str) -> Clock {
        Clock::new(self.server.now, zone)
    }

    /// A rotation or a guest has no presence, and so no zone here.
    pub async fn clock_of(&self, person: &str) -> Result<Clock> {
        if [ON_CALL, GUEST].iter().any(|kind| person.starts_with(kind)) {
            return Ok(self.clock(""));
        }
        Ok(self.clock(&self.presence().get_presence(by_id(person)).await?.get_ref().time_zone))
    }

    pub async fn owner_of(&self, agent: &str) -> Result<String> {
        Ok(self.gate().get_sender(by_id(agent)).await?.into_inner().owner)
    }

    pub async fn people(&self, limit: usize) -> Result<People> {
        pages::follow(limit, async |page: Page| self.presence().list_people(page).await).await
    }

    pub async fn agents(&self, limit: usize) -> Result<Agents> {
        pages::follow(limit, async |page: Page| self.heartbeat().list_agents(page).await).await
    }

    /// The person named, else the token's person or its agent's owner, else the only one.
    pub async fn person(&self, named: Option<String>) -> Result<String> {
        match (named, &self.server) {
            (Some(person), _) => Ok(person),
            (None, Server { person, .. }) if !person.is_empty() => Ok(person.clone()),
            (None, Server { agent, .. }) if !agent.is_empty() => self.owner_of(agent).await,
            (None, _) => {
                let people = self.people(CHOICES + 1).await?.people;
                only("person", people.into_iter().map(|person| person.id).collect())?
                    .context(NO_PEOPLE)
            }
        }
    }

    /// As [`Self::person`], but where that leaves a choice, `agent` stands for its owner.
    pub async fn person_or_owner(
        &self,
        named: Option<String>,
        agent: Option<&str>,
    ) -> Result<String> {
        match (self.person(named).await, agent) {
            (Err(_), Some(agent)) => self.owner_of(agent).await,
            (person, _) => person,
        }
    }

    /// The agent named, else the token's, else the only one.
    pub async fn agent(&self, named: Option<String>) -> Result<String> {
        self.agent_if_any(named).await?.context(NO_AGENTS)
    }

    pub async fn agent_if_any(&self, named: Option<String>) -> Result<Option<String>> {
        match named {
            Some(agent) => Ok(Some(agent)),
            None if !self.server.agent.is_empty() => Ok(Some(self.server.agent.clone())),
            None => {
                let agents = self.agents(CHOICES + 1).await?.agents;
                only("agent", agents.into_iter().map(|agent| agent.id).collect())
            }
        }
    }
}

pub const NO_PEOPLE: &str =
    "there are no people yet; add one with `daybeat people add NAME --time-zone ZONE`";
pub const NO_AGENTS: &str = "there are no agents yet; add one with `daybeat agent add NAME`";

fn unreachable(url: &str, error: anyhow::Error) -> anyhow::Error {
    let cause = error.root_cause().to_string();
    let (cause, fix) = match cause.strip_prefix("invalid peer certificate: ") {
        // Rustls has words for some faults, and for the rest only its own names.
        Some(fault) if fault.starts_with(char::is_uppercase) => {
            ("its certificate is not trusted", "point SSL_CERT_FILE at its issuer's")
        }
        Some(fault) => (fault, "use a name that is on its certificate, or renew that"),
        None => (&*cause, "start it with `daybeat serve`, or check --url and DAYBEAT_URL"),
    };
    anyhow!("cannot reach {url} ({cause}); {fix}")
}

fn root_cause(status: Status) -> String {
    let error = anyhow!(status);
    let cause = error.root_cause();
    cause.downcast_ref::<Status>().map_or_else(|| cause.to_string(), |own| own.message().to_owned())
}

fn only(kind: &str, mut ids: Vec<String>) -> Result<Option<String>> {
    if ids.len() <= 1 {
        return Ok(ids.pop());
    }
    if let Some(beyond) = ids.get_mut(CHOICES) {
        "…".clone_into(beyond);
    }
    bail!("say which {kind} you mean ({}); --help shows where the name goes", ids.join(", "))
}

pub fn by_id(id: &str) -> ById {
    ById { id: id.to_owned() }
}

/// An error as one sentence, without gRPC's trappings.
pub fn explain(error: &anyhow::Error) -> String {
    let Some(status) = error.downcast_ref::<Status>() else { return format!("{error:#}") };
    // Only a status that was made on this side of the connection has a source.
    if std::error::Error::source(status).is_some() {
        return "the server stopped answering, so the command may or may not have taken effect; \
                check with `daybeat status`"
            .to_owned();
    }
    match (status.code(), status.message()) {
        (Code::Unimplemented, "") => "the server does not have this call; upgrade it".to_owned(),
        (code, "") => code.description().to_owned(),
        (_, message) => message.to_owned(),
    }
}
