//! What people do outside the API: following links, and writing or pressing in a chat service.
//!
//! No token comes with any of it. A link is signed by the gate, and an event by its service.

mod conversation;
mod deeds;
mod events;
mod feishu;
mod pages;
mod polling;
mod slack;
mod telegram;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
use daybeat_proto::{
    records::v1::{BotReader, ChatReceipt},
    v1::{ById, Nothing, Person, Team},
};
use daybeat_runtime::{Caller, Records, Result, Runtime, status::found};

use crate::Services;

struct Inbound {
    runtime: Runtime,
    services: Services,
    receipts: Records<ChatReceipt>,
    readers: Records<BotReader>,
}

/// The routes for links and events. Call it before the runtime starts. It polls the team's Telegram
/// bots that ask for that, until the runtime stops.
pub fn start(runtime: &Runtime, services: &Services) -> Router {
    let inbound = Arc::new(Inbound {
        runtime: runtime.clone(),
        services: services.clone(),
        receipts: Records::new(runtime, events::RECEIPTS),
        readers: Records::new(runtime, polling::READERS),
    });
    events::forget_old_receipts(&inbound);
    tokio::spawn(polling::run(inbound.clone()));
    Router::new()
        .route("/l/{token}", get(pages::show).post(pages::press))
        .route("/events/{connection}", post(events::receive))
        .with_state(inbound)
}

impl Inbound {
    async fn team(&self) -> Result<Team> {
        Ok(self.services.presence.get_team(Caller::Service.request(Nothing {})).await?.into_inner())
    }

    /// By id or alias.
    async fn person(&self, name: &str) -> Result<Option<Person>> {
        let request = Caller::Service.request(ById { id: name.to_owned() });
        found(self.services.presence.get_person(request).await)
    }
}
