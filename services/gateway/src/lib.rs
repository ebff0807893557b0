//! Daybeat's front door, and the wiring between its processes.
//!
//! No call is written out here. An [`Api`] takes a service's calls from the protos, a [`Port`] serves
//! them as HTTP/JSON and gRPC, and [`cluster`] makes the same calls on other processes. The gateway's
//! own work is tokens and the config file.

mod api;
mod auth;
pub mod cluster;
pub mod config;
pub mod console;
pub mod inbound;
pub mod mcp;
mod passes;
mod policy;
mod port;
mod privacy;
mod removal;
mod service;
mod services;
mod tokens;
mod wiring;

pub use api::{Api, Endpoint, JsonRequest, schema::words};
pub use auth::{Auth, check_admin_token};
pub use port::{Listener, Patience, Port, PortOptions, Readiness, Tls};
pub use service::public_api;
pub use services::Services;
pub use tokens::new_secret;

// For tests/fuzz.
#[doc(hidden)]
pub use policy::commands;
