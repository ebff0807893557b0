//! Wakes agents when there is a reason, and hands what they say to the gate.
//!
//! Every change to an agent loads its rows as a dossier, runs the pure rules in `policy` on it, and
//! commits what changed together with the agent's next alarm. The worker does what those rules ask:
//! look at a probe, call the agent, or hand its outbox to the gate.

mod api;
mod counting;
mod events;
mod feedback;
mod fleet;
mod history;
mod outbox;
mod personal;
mod policy;
mod prompt;
mod replanning;
mod retention;
mod roster;
mod seats;
mod service;
mod situation;
mod stages;
mod store;
mod targets;
mod turn;
mod worker;

use std::sync::Arc;

use daybeat_proto::{
    records::v1::{AgentRecord, AgentRoster, AgentWalk},
    v1::{
        Fleet, Tier, Usage, delivery_gate_server::DeliveryGate, heartbeat_server::Heartbeat,
        presence_tracker_server::PresenceTracker,
    },
};
use daybeat_runtime::{Records, Runtime};

// For tests/fuzz.
#[doc(hidden)]
pub use policy::answer;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// This replica wakes only the agents whose owners are in these tiers; with none, all agents.
    /// People whose presence is not tracked count as away.
    pub tiers: Vec<Tier>,
}

struct Core {
    runtime: Runtime,
    presence: Arc<dyn PresenceTracker>,
    gate: Arc<dyn DeliveryGate>,
    agents: Records<AgentRecord>,
    rosters: Records<AgentRoster>,
    walk: Records<AgentWalk>,
    fleet: Records<Fleet>,
    fleet_usage: Records<Usage>,
    seats: seats::Seats,
    bells: api::pull::Bells,
}

/// Registers heartbeat's timers and subscriptions, which run once the runtime is started.
pub fn start(
    runtime: &Runtime,
    presence: Arc<dyn PresenceTracker>,
    gate: Arc<dyn DeliveryGate>,
) -> Arc<dyn Heartbeat> {
    start_with(runtime, presence, gate, Options::default())
}

pub fn start_with(
    runtime: &Runtime,
    presence: Arc<dyn PresenceTracker>,
    gate: Arc<dyn DeliveryGate>,
    options: Options,
) -> Arc<dyn Heartbeat> {
    let core = Arc::new(Core {
        runtime: runtime.clone(),
        presence,
        gate,
        agents: Records::new(runtime, store::AGENTS),
        rosters: Records::new(runtime, roster::ROSTERS),
        walk: Records::new(runtime, replanning::WALK),
        fleet: Records::new(runtime, fleet::FLEET),
        fleet_usage: Records::new(runtime, fleet::USAGE),
        seats: seats::Seats::new(runtime),
        bells: api::pull::Bells::default(),
    });
    // Events first, so that at one instant of a test clock an agent knows of them before it wakes.
    events::register(&core);
    replanning::register(&core);
    worker::register(&core, &options.tiers);
    retention::register(&core);
    fleet::register(&core);
    Arc::new(service::Service(core))
}
