//! Taking a message in.

use daybeat_proto::{
    records::v1::{Collapse, StoredMessage},
    v1::{Message, Rule, Sender, Shadow, State, Submission, Urgency},
};
use daybeat_runtime::{Caller, Result, id, input::invalid, telemetry, topic};

use crate::{
    audit,
    gate::Gate,
    ledger::{AUDIT, COLLAPSE_KEYS, Clerk, MESSAGES, collapse_key},
    policy::{
        admit::{self, submission},
        explain::Explainer,
        grants, observe, oncall,
        story::{Found, describe},
        time::micros,
    },
};

#[derive(Default)]
struct Taken {
    /// `None` if its key was known.
    verdict: Option<Message>,
    /// The message, if it must be read for its verdict: it is a repeat, or held past the outlook's end.
    unread: Option<Box<Found>>,
    /// The critical messages that an agent may send in an hour.
    allowance: Option<u32>,
}

impl Gate {
    pub async fn submit(&self, caller: &Caller, mut submission: Submission) -> Result<Message> {
        let sender = self.authorise(caller, &mut submission).await?;
        admit::check(&mut submission)?;
        let dry_run = std::mem::take(&mut submission.dry_run);
        let is_page = oncall::rotation(&submission.to).is_some();
        let id =
            id::of_key("msg", &submission.agent, &submission.idempotency_key, self.runtime.now());
        let waking_hours = sender.waking_hours && sender.owner == submission.to;
        let message = StoredMessage {
            submission: Some(submission),
            waking_hours,
            shadow: sender.shadow.then(Shadow::default),
            traceparent: telemetry::traceparent(),
            ..StoredMessage::default()
        };
        if is_page {
            return Box::pin(self.page(&id, &message, dry_run)).await;
        }
        self.accept(&id, &message, dry_run).await
    }

    /// Puts a message that has been checked on its recipient's desk.
    pub async fn accept(
        &self,
        id: &str,
        message: &StoredMessage,
        dry_run: bool,
    ) -> Result<Message> {
        let Submission { agent, to, guest, .. } = submission(message);
        let Taken { verdict, unread, allowance } = self
            .at_desk_of(to, guest.as_ref(), |clerk| Box::pin(take(clerk, id, message, dry_run)))
            .await?;
        if guest.as_ref().is_some_and(|guest| !guest.time_zone.is_empty()) {
            Box::pin(self.nudge_docket(to)).await?;
        }
        let is_repeat = verdict.is_none();
        let mut verdict = match unread {
            Some(found) => Box::pin(self.describe_one(*found)).await?,
            None => verdict.unwrap_or_default(),
        };
        if is_repeat {
            return Ok(verdict);
        }
        if dry_run {
            verdict.id.clear();
            verdict.delivery.clear();
            verdict.explanation.insert_str(0, "dry run, nothing stored: ");
            return Ok(verdict);
        }
        metrics::counter!("daybeat_verdicts_total", "rule" => verdict.rule().name()).increment(1);
        tracing::debug!(message_id = id, agent, to, rule = verdict.rule().name(), "verdict");
        // An escalation is not its sender's doing.
        if is_critical(&verdict) && message.paging.as_ref().is_none_or(|paging| paging.passed == 0)
        {
            Box::pin(self.count_critical(&mut verdict, allowance)).await;
        }
        Ok(verdict)
    }

    /// Fills in the agent and recipient that the caller left out, and checks that it may speak so.
    async fn authorise(&self, caller: &Caller, submission: &mut Submission) -> Result<Sender> {
        let sender = self.speaker(caller, &mut submission.agent, "send messages").await?;
        if caller.agent().is_some() {
            caller.require(
                submission.requested_at.is_none(),
                "set requested_at; it can set a reminder",
            )?;
            caller.require(
                submission.approval.is_none(),
                "set approval; it can add a task that needs confirmation",
            )?;
        }
        if submission.to.is_empty() && submission.guest.is_none() {
            submission.to.clone_from(&sender.owner);
        }
        grants::address(caller, &sender, &mut submission.to, submission.guest.as_mut())?;
        if submission.late && submission.requested_at.is_none() {
            return Err(invalid("late", "goes with requested_at"));
        }
        Ok(sender)
    }
}

fn is_critical(verdict: &Message) -> bool {
    verdict.urgency() == Urgency::Critical && verdict.state() != State::Dropped
}

async fn take(
    clerk: &mut Clerk<'_, '_>,
    id: &str,
    message: &StoredMessage,
    dry_run: bool,
) -> Result<Taken> {
    let asked = submission(message);
    if dry_run {
        clerk.txn.discard();
    }
    if !asked.idempotency_key.is_empty()
        && let Some(first) = clerk.txn.get::<StoredMessage>(MESSAGES, id).await?
    {
        if submission(&first) != asked {
            return Err(admit::key_in_use(&asked.agent, "message", id));
        }
        return Ok(Taken {
            unread: Some(Box::new(Found::new(id.to_owned(), first))),
            ..Taken::default()
        });
    }
    admit::check_recipient(asked, &clerk.txn.record, clerk.view)?;

    let mut message = StoredMessage { created_at: clerk.now, ..message.clone() };
    observe::note_arrival(clerk.desk(), id, &mut message);
    let placement = admit::place(&message, &clerk.txn.record, clerk.view, clerk.now, true);
    if !asked.collapse_key.is_empty() && !matches!(placement, admit::Placement::End(..)) {
        Box::pin(collapse(clerk, id, &collapse_key(asked))).await?;
    }
    clerk.place(id, &mut message, placement).await?;
    clerk.release(clerk.caught_up);

    let desk = &clerk.txn.record;
    let delivery = clerk
        .made
        .iter()
        .find(|delivery| delivery.lanes.iter().any(|lane| lane.id == message.lane));
    let explainer = Explainer::new(clerk.person, desk, clerk.view, clerk.now);
    let (verdict, beyond) = describe(id, &message, delivery, &explainer);
    let allowance = desk.limits.map(|limits| limits.over_escalation_after);
    let unstored = || dry_run.then(|| Box::new(desk.clone()));
    let unread = beyond.map(|_| {
        Box::new(Found { unstored: unstored(), ..Found::new(id.to_owned(), message.clone()) })
    });
    if verdict.state() == State::Held {
        admit::check_room(asked, desk)?;
        message.set_first_rule(verdict.rule());
        message.first_deliver_at = if beyond.is_some() { 0 } else { micros(verdict.deliver_at) };
        clerk.txn.publish(topic::MESSAGE_HELD, id);
    }
    if is_critical(&verdict) {
        clerk.txn.put(AUDIT, id, &audit::entry(id, &message));
    }
    if asked.idempotency_key.is_empty() {
        clerk.txn.put(MESSAGES, id, &message);
    } else {
        clerk.txn.create(MESSAGES, id, &message);
    }
    Ok(Taken { verdict: Some(verdict), unread, allowance })
}

async fn collapse(clerk: &mut Clerk<'_, '_>, id: &str, key: &str) -> Result<()> {
    if let Some(Collapse { message: older }) = clerk.txn.get(COLLAPSE_KEYS, key).await? {
        clerk.withdraw(&older, Rule::Collapsed).await?;
    }
    clerk.txn.put(COLLAPSE_KEYS, key, &Collapse { message: id.to_owned() });
    Ok(())
}
