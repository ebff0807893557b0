//! Turns what an agent went through into memory and a diary, and learns what its owner wants.
//!
//! Each agent that dreams has a mind: one record, whose timer gathers material, asks heartbeat for a
//! turn when a dream or diary is due, and runs the pure rules in `policy` on the answer. Each person
//! who has had proposals has a record of their taste.

mod api;
mod errands;
mod events;
mod gather;
mod minds;
mod personal;
mod policy;
mod proposals;
mod service;
mod store;
mod worker;

use std::sync::Arc;

use daybeat_proto::{
    records::v1::{MindConversation, MindRecord, MindRoster, TasteRecord},
    v1::{
        delivery_gate_server::DeliveryGate, dream_cycle_server::DreamCycle,
        heartbeat_server::Heartbeat, presence_tracker_server::PresenceTracker,
    },
};
use daybeat_runtime::{Records, Runtime};

pub use policy::acceptance;
// For tests/fuzz.
#[doc(hidden)]
pub use policy::{Psyche, Situation};

struct Core {
    runtime: Runtime,
    presence: Arc<dyn PresenceTracker>,
    gate: Arc<dyn DeliveryGate>,
    heartbeat: Arc<dyn Heartbeat>,
    minds: Records<MindRecord>,
    rosters: Records<MindRoster>,
    floors: Records<MindConversation>,
    tastes: Records<TasteRecord>,
}

/// Registers dream-cycle's timers and subscriptions, which run once the runtime is started.
pub fn start(
    runtime: &Runtime,
    presence: Arc<dyn PresenceTracker>,
    gate: Arc<dyn DeliveryGate>,
    heartbeat: Arc<dyn Heartbeat>,
) -> Arc<dyn DreamCycle> {
    let core = Arc::new(Core {
        runtime: runtime.clone(),
        presence,
        gate,
        heartbeat,
        minds: Records::new(runtime, store::MINDS),
        rosters: Records::new(runtime, store::ROSTERS),
        floors: Records::new(runtime, store::FLOORS),
        tastes: Records::new(runtime, store::TASTES),
    });
    events::register(&core);
    worker::register(&core);
    Arc::new(service::Service(core))
}
