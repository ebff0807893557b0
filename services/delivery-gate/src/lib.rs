//! The delivery gate: decides when an agent's words reach a person, and delivers them.
//!
//! Each person has one record, their desk. Held messages wait in its lanes; `policy` judges lanes,
//! `ledger` keeps the rows behind them, and a delivery takes whole lanes and is then tried by the
//! `worker` on one of the `channels` until it is confirmed.

mod actions;
mod audit;
mod census;
mod channels;
mod gate;
mod glance;
mod history;
mod ledger;
mod links;
mod lists;
mod notices;
mod oncall;
mod personal;
mod policy;
mod reading;
mod review;
mod seen;
mod senders;
mod service;
mod shadow;
mod submit;
mod wishes;
mod worker;

use std::sync::Arc;

use daybeat_proto::v1::{
    delivery_gate_server::DeliveryGate, presence_tracker_server::PresenceTracker,
};
use daybeat_runtime::Runtime;

// For tests/fuzz.
#[doc(hidden)]
pub use links::Signer;

/// Registers the gate's timers and subscriptions with `runtime`.
pub fn start(runtime: &Runtime, presence: Arc<dyn PresenceTracker>) -> Arc<dyn DeliveryGate> {
    let gate = Arc::new_cyclic(|this| gate::Gate::new(runtime, presence, this.clone()));
    review::register(&gate);
    worker::register(&gate);
    oncall::register(&gate);
    actions::register(&gate);
    notices::register(&gate);
    history::register(&gate);
    census::register(&gate);
    gate
}
