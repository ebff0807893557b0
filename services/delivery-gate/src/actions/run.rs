//! Posting an action to its tool.

use std::{sync::Arc, time::Duration};

use daybeat_proto::{
    Json, Timestamp,
    records::v1::{Limits, StoredAction, StoredTool},
    v1::{Channel, Guest, Nothing, Rule, State, Webhook, channel::Kind},
};
use daybeat_runtime::{
    Caller, Result,
    outbound::{self, Failure},
};
use serde::Serialize;
use tokio::sync::oneshot;
use tracing::Instrument;

use super::docket::{self, Txn};
use crate::{
    channels::Envelope,
    gate::{Gate, PRESENCE_DEADLINE},
    ledger::ACTIONS,
    policy::{
        actions::{self, Answer, Outcome, Window, call},
        time::{Micros, stamp},
        view,
    },
};

const MAX_RESULT: usize = 16 * 1024;
/// Bad Request, Gone and Unprocessable Content: the same call would meet the same answer.
const REFUSALS: [u16; 3] = [400, 410, 422];

#[derive(Serialize)]
struct Data<'a> {
    id: &'a str,
    agent: &'a str,
    tool: &'a str,
    arguments: &'a Option<Json>,
    #[serde(skip_serializing_if = "str::is_empty")]
    to: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    guest: &'a Option<Guest>,
    created_at: Option<Timestamp>,
}

impl Gate {
    /// Those of whom an action touches, else the team's.
    pub(super) async fn limits_of(&self, window: &Window, tool: Option<&StoredTool>) -> Limits {
        let mut limits = window.desk.limits;
        if window.person.is_empty() {
            let asked = self.presence.get_team(Caller::Service.request(Nothing {}));
            if let Ok(Ok(team)) = tokio::time::timeout(PRESENCE_DEADLINE, asked).await {
                limits = team.into_inner().policy.as_ref().map(view::limits);
            }
        }
        limits.or(tool.and_then(|tool| tool.limits)).unwrap_or_default()
    }

    /// Makes the first attempt for a caller who waits. It goes on if they hang up.
    pub(super) async fn run_at_once(
        &self,
        id: &str,
        claimed: StoredAction,
        tool: StoredTool,
        limits: Limits,
    ) -> StoredAction {
        let Some(gate) = self.this.upgrade() else { return claimed };
        let (reply, answered) = oneshot::channel();
        let (id, action) = (id.to_owned(), claimed.clone());
        let attempt = async move {
            let outcome = gate.try_action(&id, &action, Some(tool), &limits).await;
            let noted = gate.note(&id, &action, &outcome, &limits, !reply.is_closed()).await;
            if let Ok(Some(action)) = noted {
                let _ = reply.send(action);
            }
        };
        tokio::spawn(attempt.in_current_span());
        answered.await.unwrap_or(claimed)
    }

    pub(super) async fn attend_action(self: Arc<Self>, id: String) -> Result<()> {
        let Some(found) = self.runtime.get::<StoredAction>(ACTIONS, &id).await? else {
            return Ok(());
        };
        let (id, asked) = (id.as_str(), call(&found));
        let window = &self.window(&asked.to, None).await?;
        let tool = self.stored_tool(&asked.tool).await?;
        let limits = &self.limits_of(window, tool.as_ref()).await;
        let key = docket::key_of(asked);
        let claimed = self.dockets.update(&key, |txn| Box::pin(claim(txn, id, window, limits)));
        let Some(action) = claimed.await? else { return Ok(()) };
        let outcome = self.try_action(id, &action, tool, limits).await;
        self.note(id, &action, &outcome, limits, false).await.map(drop)
    }

    async fn try_action(
        &self,
        id: &str,
        action: &StoredAction,
        tool: Option<StoredTool>,
        limits: &Limits,
    ) -> Outcome {
        let Some(webhook) = tool.and_then(|stored| stored.tool?.webhook) else {
            return Outcome::Refused("the tool has been removed".to_owned(), Answer::default());
        };
        let destination =
            Channel { kind: Some(Kind::Webhook(webhook.clone())), ..Default::default() };
        let Some(_slot) = self.destinations.enter(&destination, false).await else {
            return Outcome::Deferred;
        };
        let (asked, timeout) = (call(action), limits.attempt_timeout.unsigned_abs());
        let data = Data {
            id,
            agent: &asked.agent,
            tool: &asked.tool,
            arguments: &action.arguments,
            to: &asked.to,
            guest: &asked.guest,
            created_at: stamp(action.created_at),
        };
        let envelope = Envelope { r#type: "action", timestamp: stamp(self.now()), data };
        let span = tracing::info_span!("act", action = id, attempt = action.failures + 1);
        let posted = post(&webhook, &envelope, Duration::from_micros(timeout)).instrument(span);
        let outcome = posted.await.unwrap_or_else(|failure| Outcome::Failed {
            error: failure.reason,
            retry_after: failure.retry_after.map_or(0, |wait| wait.as_micros() as Micros),
        });
        let mut label = "confirmed";
        if let Outcome::Failed { error, .. } | Outcome::Refused(error, _) = &outcome {
            tracing::warn!(action = id, tool = asked.tool, error, "an attempt failed");
            label = "failed";
        }
        metrics::counter!("daybeat_action_attempts_total", "outcome" => label).increment(1);
        outcome
    }

    /// If this cannot be stored, the claim runs out and the action is posted again under its id.
    async fn note(
        &self,
        id: &str,
        claimed: &StoredAction,
        outcome: &Outcome,
        limits: &Limits,
        is_awaited: bool,
    ) -> Result<Option<StoredAction>> {
        let key = docket::key_of(call(claimed));
        let noted = self.dockets.update(&key, |txn| {
            Box::pin(async move {
                let Some(mut action) = txn.get::<StoredAction>(ACTIONS, id).await? else {
                    return Ok(None);
                };
                let is_ours = action.claimed_until == claimed.claimed_until;
                // A confirmation counts even after the claim has run out.
                if actions::is_open(&action)
                    && (is_ours || matches!(outcome, Outcome::Confirmed(_)))
                {
                    if action.state() == State::Held {
                        docket::dequeue(txn, &action);
                    }
                    actions::note_outcome(&mut action, outcome, limits, txn.now.as_microsecond());
                    action.in_reply = is_awaited && !actions::is_open(&action);
                    docket::store(txn, id, &action);
                }
                Ok(Some(action))
            })
        });
        noted.await
    }
}

/// Judges the action at the moment of posting.
async fn claim(
    txn: &mut Txn<'_>,
    id: &str,
    window: &Window,
    limits: &Limits,
) -> Result<Option<StoredAction>> {
    let now = txn.now.as_microsecond();
    let is_due = |action: &StoredAction| {
        action.state() == State::Sending && action.claimed_until.max(action.next_attempt) <= now
    };
    let Some(mut action) = txn.get(ACTIONS, id).await?.filter(is_due) else { return Ok(None) };
    if action.rule() == Rule::Open && window.hold(now).is_some() {
        docket::enqueue(txn, id, &mut action);
    } else {
        actions::claim(&mut action, limits, now);
    }
    docket::store(txn, id, &action);
    Ok((action.state() == State::Sending).then_some(action))
}

async fn post(
    webhook: &Webhook,
    envelope: &Envelope<Data<'_>>,
    timeout: Duration,
) -> Result<Outcome, Failure> {
    let body = serde_json::to_vec(envelope).map_err(|error| error.to_string())?;
    let request = outbound::signed_post(webhook, envelope.data.id, body)?;
    let mut response = outbound::dispatch(request.timeout(timeout)).await?;
    let refusal = match outbound::failure_of(&response) {
        Some(failure) if !REFUSALS.contains(&response.status().as_u16()) => return Err(failure),
        refusal => refusal,
    };
    // The status has decided, so an answer that breaks off must not have the action run again.
    let mut bytes = Vec::new();
    let truncated = loop {
        match response.chunk().await {
            Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
            last => break last.is_err(),
        }
        if bytes.len() > MAX_RESULT {
            break true;
        }
    };
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    let truncated = truncated || text.len() > MAX_RESULT;
    text.truncate(text.floor_char_boundary(MAX_RESULT));
    Ok(match refusal {
        Some(failure) => Outcome::Refused(failure.reason, Answer { text, truncated }),
        None => Outcome::Confirmed(Answer { text, truncated }),
    })
}
