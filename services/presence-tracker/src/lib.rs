//! Daybeat's record of people: who is around, and when they can be reached.
//!
//! The tier table and the business window exist only here. Other services ask for a person's
//! outlook and obey it.

mod activity;
mod calendars;
mod channel_settings;
mod directory;
mod feeds;
mod guests;
mod import;
mod on_call;
mod people;
mod policy;
mod privacy;
mod rulebook;
mod service;
mod team;
mod tracker;
mod worker;

use std::sync::Arc;

use daybeat_proto::v1::presence_tracker_server::PresenceTracker;
use daybeat_runtime::Runtime;

// For tests/fuzz.
#[doc(hidden)]
pub use policy::sheet;

/// Makes the service and registers its timers, which run once the runtime is started.
pub fn start(runtime: &Runtime) -> Arc<dyn PresenceTracker> {
    let tracker = Arc::new(tracker::Tracker::new(runtime));
    worker::register(&tracker);
    tracker
}
