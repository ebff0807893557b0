//! Events from chat services in one form, each handled once across all replicas.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::{
    Json,
    body::Body,
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use daybeat_proto::{
    records::v1::ChatReceipt,
    v1::{Channel, channel::Kind},
};
use daybeat_runtime::{
    Clock, Result, Table, Timer, id, input::excerpt, secret, status::is_passing,
};
use http::HeaderMap;
use jiff::SignedDuration;
use serde_json::Value;
use tonic::Status;

use super::{Inbound, feishu, slack, telegram};
use crate::port::{Refusal, body::FOR_STRANGERS, density::check_json};

pub const RECEIPTS: Table = Table::new("chat_receipts");
/// Telegram tries for longest, 24 h. An event older than this is a replay.
const OLDEST: SignedDuration = SignedDuration::from_hours(36);
const REMEMBERED: SignedDuration = SignedDuration::from_hours(48);
const CLAIM_SECONDS: i64 = 15;
const TIME_TO_SEND: Duration = Duration::from_secs(10);

/// One of the team's connections.
pub struct Connection<'a> {
    pub name: &'a str,
    pub settings: &'a Channel,
}

/// Something that a human did.
#[derive(Default)]
pub struct Event {
    /// The same when the service sends it again.
    pub id: String,
    pub user: String,
    pub chat: String,
    /// The chat is the user's own with the bot.
    pub direct: bool,
    pub thread: String,
    /// Unix seconds, if the service says.
    pub at: Option<i64>,
    pub act: Act,
}

#[derive(Default)]
pub enum Act {
    /// Reacted, or wrote to someone else.
    #[default]
    Stirred,
    /// Wrote to the bot.
    Wrote(String),
    /// Pressed the button with this token.
    Pressed(String),
}

impl Event {
    pub fn age(&self) -> SignedDuration {
        let now = Clock::wall().as_second();
        SignedDuration::from_secs(self.at.map_or(0, |at| now.saturating_sub(at)))
    }
}

/// A string or a number, as text; empty if it is neither.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

pub fn json(body: &[u8]) -> Result<Value> {
    serde_json::from_slice(body).map_err(|_| Status::invalid_argument("the event is not JSON"))
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The reason is for the log, since the caller is a stranger so far.
pub fn reveal(given: &str) -> Result<String> {
    secret::resolve(given).map(Into::into).map_err(|problem| {
        tracing::error!(problem, "a connection's secret cannot be read");
        Status::unavailable("the connection's secret cannot be read")
    })
}

pub fn check_proof(shown: &str, expected: &str) -> Result<()> {
    verify_slices_are_equal(shown.as_bytes(), expected.as_bytes())
        .map_err(|_| Status::unauthenticated("the event's signature or token is wrong"))
}

pub async fn receive(
    State(inbound): State<Arc<Inbound>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    match inbound.receive(&name, &headers, body).await {
        Ok(Value::Null) => ().into_response(),
        Ok(answer) => Json(answer).into_response(),
        Err(refusal) => {
            metrics::counter!("daybeat_chat_events_total", "outcome" => "refused").increment(1);
            refusal.into_json()
        }
    }
}

pub fn forget_old_receipts(inbound: &Arc<Inbound>) {
    let this = inbound.clone();
    inbound.runtime.on_timer(RECEIPTS, 64, move |key| {
        let inbound = this.clone();
        async move {
            let forgotten = inbound.receipts.edit(&key, |txn| {
                if txn.timer.is_some_and(|timer| timer.at <= txn.now) {
                    txn.delete_record();
                }
            });
            forgotten.await
        }
    });
}

impl Inbound {
    async fn receive(
        &self,
        name: &str,
        headers: &HeaderMap,
        mut body: Body,
    ) -> Result<Value, Refusal> {
        let unknown = || {
            Status::not_found(format!("no connection {:?} takes events here", excerpt(name, 70)))
        };
        let team = self.team().await?;
        let settings = team.connections.get(name).ok_or_else(unknown)?;
        let kind = settings.kind.as_ref().filter(|kind| kind.listens()).ok_or_else(unknown)?;
        let received = FOR_STRANGERS.read(&mut body, TIME_TO_SEND).await?;
        let body = &received.bytes;
        check_json(body)?;
        let on = &Connection { name, settings };
        Ok(match kind {
            Kind::Slack(app) => slack::receive(self, on, app, headers, body).await,
            Kind::Feishu(app) => feishu::receive(self, on, app, headers, body).await,
            Kind::Telegram(bot) if !bot.poll => {
                telegram::receive(self, on, bot, headers, body).await
            }
            _ => Err(unknown()),
        }?)
    }

    /// Handles a verified event unless that has been done, and returns what to tell whoever pressed.
    pub async fn take(&self, on: &Connection<'_>, event: &Event) -> Result<Option<String>> {
        if event.age() > OLDEST {
            return Err(Status::unauthenticated("the event is too old"));
        }
        if event.id.is_empty() || event.user.is_empty() {
            return Err(Status::invalid_argument("the event has no id or no user"));
        }
        let key = id::derived("evt", &[on.name, &event.id]);
        if !self.claim(&key).await? {
            metrics::counter!("daybeat_chat_events_total", "outcome" => "repeat").increment(1);
            return Ok(None);
        }
        let outcome = self.converse(on, event, &key).await;
        let handled = !outcome.as_ref().is_err_and(is_passing);
        self.receipts
            .edit(&key, |txn| txn.record = ChatReceipt { handled, claimed_until: 0 })
            .await?;
        match outcome {
            Err(error) if handled => {
                // Sending it again would not help, and would hold up the events behind it.
                tracing::warn!(
                    connection = on.name,
                    error = error.message(),
                    "an event came to nothing"
                );
                Ok(None)
            }
            outcome => outcome.inspect(|_| {
                metrics::counter!("daybeat_chat_events_total", "outcome" => "taken").increment(1);
            }),
        }
    }

    /// False if the event has been handled. A replica that dies holding the claim lets it run out.
    async fn claim(&self, key: &str) -> Result<bool> {
        let now = Clock::wall().as_second();
        let claimed = self.receipts.update(key, |txn| {
            let claimed = match txn.record {
                ChatReceipt { handled: true, .. } => Ok(false),
                ChatReceipt { claimed_until, .. } if now < claimed_until => {
                    Err(Status::unavailable("the event is being handled"))
                }
                _ => {
                    txn.record.claimed_until = now + CLAIM_SECONDS;
                    txn.timer = txn.now.checked_add(REMEMBERED).ok().map(Timer::at);
                    Ok(true)
                }
            };
            Box::pin(async { claimed })
        });
        claimed.await
    }
}
