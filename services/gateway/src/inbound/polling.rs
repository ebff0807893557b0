//! Fetching a Telegram bot's updates. Telegram allows one reader, so replicas take a lease.

use std::{collections::HashMap, sync::Arc, time::Duration};

use daybeat_proto::v1::{Channel, Telegram, channel::Kind};
use daybeat_runtime::{Clock, Result, Table, id, status::is_passing};
use http::StatusCode;
use serde_json::json;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::{Inbound, events::Connection, telegram};

pub const READERS: Table = Table::new("bot_readers");
/// How soon a change to the team's connections, or a lease that has run out, is noticed.
const LOOK: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_secs(25);
const POLL_TIMEOUT: Duration = Duration::from_secs(35);
const LEASE_SECONDS: i64 = 50;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Keeps a reader running for each connection that is to be polled.
pub async fn run(inbound: Arc<Inbound>) {
    let mut running = HashMap::<String, (Channel, AbortOnDropHandle<()>)>::new();
    let replica = id::fresh("gw", Clock::wall());
    loop {
        if let Ok(team) = inbound.team().await {
            running.retain(|name, (settings, _)| team.connections.get(name) == Some(settings));
            for (name, settings) in team.connections {
                if polled_bot(&settings).is_some() && !running.contains_key(&name) {
                    // Two connections may name one bot, and then they too must take turns.
                    let holder = format!("{replica} {name}");
                    let reader =
                        tokio::spawn(read(inbound.clone(), name.clone(), settings.clone(), holder));
                    running.insert(name, (settings, AbortOnDropHandle::new(reader)));
                }
            }
        }
        tokio::select! {
            () = sleep(LOOK) => {}
            () = inbound.runtime.stopping() => return,
        }
    }
}

fn polled_bot(settings: &Channel) -> Option<&Telegram> {
    match &settings.kind {
        Some(Kind::Telegram(bot)) if bot.poll => Some(bot),
        _ => None,
    }
}

async fn read(inbound: Arc<Inbound>, name: String, settings: Channel, holder: String) {
    let Some(bot) = polled_bot(&settings) else { return };
    let (on, mut pause) = (Connection { name: &name, settings: &settings }, LOOK);
    loop {
        match inbound.poll(&on, bot, &holder).await {
            Ok(wait) => {
                pause = LOOK;
                sleep(wait).await;
            }
            Err(error) => {
                tracing::warn!(
                    connection = name,
                    error = error.message(),
                    "cannot read a Telegram bot"
                );
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }
}

impl Inbound {
    /// One long poll, if this reader holds the lease. Returns how long to wait before the next.
    async fn poll(&self, on: &Connection<'_>, bot: &Telegram, holder: &str) -> Result<Duration> {
        let key = id::derived("bot", &[bot.api(), &telegram::bot_id(bot)?]);
        let Some(offset) = self.lease(&key, holder, None).await? else { return Ok(LOOK) };
        let kinds = ["message", "message_reaction", "callback_query"];
        let asked = json!({"offset": offset, "timeout": POLL.as_secs(), "allowed_updates": kinds});
        let updates = match telegram::call(bot, "getUpdates", &asked, POLL_TIMEOUT).await {
            Ok(updates) => updates.as_array().cloned().unwrap_or_default(),
            Err(failure) if failure.status == Some(StatusCode::CONFLICT) => {
                return Err(Status::aborted("it has a webhook, or another program polls it"));
            }
            Err(failure) => {
                let asked_wait = failure.retry_after.map(|wait| wait.unsigned_abs().max(LOOK));
                return asked_wait.ok_or_else(|| Status::unavailable(failure.reason));
            }
        };
        // The offset tells Telegram to forget an update, so it moves only after that is handled.
        for update in &updates {
            if let Err(error) = telegram::take(self, on, bot, update).await
                && is_passing(&error)
            {
                return Err(error);
            }
            let next = update["update_id"].as_i64().map(|id| id.saturating_add(1));
            if self.lease(&key, holder, next).await?.is_none() {
                break;
            }
        }
        if updates.is_empty() {
            // After a quiet week Telegram numbers afresh, perhaps below the offset, which has done its job.
            self.lease(&key, holder, Some(0)).await?;
            return Ok(Duration::from_secs(1));
        }
        Ok(Duration::ZERO)
    }

    /// Takes or renews the lease, moves the offset to `next`, and returns the offset.
    async fn lease(&self, key: &str, holder: &str, next: Option<i64>) -> Result<Option<i64>> {
        let now = Clock::wall().as_second();
        let replica = |holder: &str| holder.split(' ').next().map(str::to_owned);
        let leased = self.readers.update(key, |txn| {
            let reader = &mut txn.record;
            // With a store to itself, another process's lease is one that a restart left behind.
            let is_left =
                self.runtime.store().is_exclusive() && replica(&reader.holder) != replica(holder);
            let offset =
                (reader.holder == holder || reader.held_until <= now || is_left).then(|| {
                    holder.clone_into(&mut reader.holder);
                    (reader.held_until, reader.offset) =
                        (now + LEASE_SECONDS, next.unwrap_or(reader.offset));
                    reader.offset
                });
            Box::pin(async move { Ok(offset) })
        });
        leased.await
    }
}
