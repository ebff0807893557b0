//! Carries an escalation forward. Every step can be repeated, by any replica.

use daybeat_proto::{
    records::v1::{Closure, StoredEscalation, StoredMessage},
    v1::{Message, Rule, State, Urgency},
};
use daybeat_runtime::{Caller, Result, Timer, topic};
use tonic::{Code, Status};

use crate::{
    gate::Gate,
    ledger::MESSAGES,
    policy::{
        admit::{self, submission},
        oncall::{self, Line, Next},
        story::Found,
        time::{Micros, instant},
    },
};

fn timer(next: &Next, now: Micros) -> Option<Timer> {
    let at = match next {
        Next::Place | Next::HandOver => now,
        Next::Look(at) => *at,
        Next::Done => return None,
    };
    Some(Timer { at: instant(at), urgent: true })
}

impl Gate {
    /// Takes in a message to a rotation.
    pub async fn page(&self, id: &str, message: &StoredMessage, dry_run: bool) -> Result<Message> {
        let asked = submission(message);
        let rotation = oncall::rotation(&asked.to).unwrap_or_default();
        let line = &self.line(rotation).await?;
        let taken = self.escalations.update(id, |txn| {
            Box::pin(async move {
                if let Some(first) = txn.get::<StoredMessage>(MESSAGES, id).await? {
                    let conflict = || admit::key_in_use(&asked.agent, "message", id);
                    return (submission(&first) == asked).then_some(None).ok_or_else(conflict);
                }
                if matches!(line, Line::Missing) {
                    let problem = format!("to: there is no rotation {rotation:?}; add it first");
                    return Err(Status::not_found(problem));
                }
                let now = txn.now.as_microsecond();
                let message = StoredMessage { created_at: now, ..message.clone() };
                txn.create(MESSAGES, id, &message);
                txn.timer = timer(&oncall::advance(&mut txn.record, asked, line, None, now), now);
                if dry_run {
                    txn.discard();
                }
                Ok(Some((message, txn.record.clone())))
            })
        });
        if let Some((message, state)) = taken.await?.filter(|_| dry_run) {
            return self.rehearse_page(id, &message, &state).await;
        }
        // It is safe by now, and its timer does whatever this leaves undone.
        if let Err(error) = self.drive(id).await {
            tracing::warn!(message_id = id, error = error.message(), "cannot page anyone yet");
        }
        self.describe_page(&self.find(id).await?).await
    }

    pub(super) async fn drive(&self, id: &str) -> Result<()> {
        loop {
            let Some(before) = self.escalations.get(id).await? else { return Ok(()) };
            let mut state = before.clone();
            let next = match self.runtime.get::<StoredMessage>(MESSAGES, id).await? {
                Some(original) => self.step(id, &original, &mut state).await?,
                None => Next::Done,
            };
            let stored = self.escalations.edit(id, |txn| {
                let is_current = txn.record == before;
                if is_current {
                    txn.record.clone_from(&state);
                    txn.timer = timer(&next, txn.now.as_microsecond());
                    if before.closure != state.closure && state.closure() == Closure::Unanswered {
                        txn.publish(topic::PAGE_UNANSWERED, id);
                    }
                }
                is_current
            });
            if !stored.await? || matches!(next, Next::Place | Next::HandOver) {
                continue;
            }
            if before.closure != state.closure && state.closure() == Closure::Unanswered {
                metrics::counter!("daybeat_pages_unanswered_total").increment(1);
                tracing::error!(message_id = id, "nobody on call has acknowledged a message");
            }
            return Ok(());
        }
    }

    async fn step(
        &self,
        id: &str,
        original: &StoredMessage,
        state: &mut StoredEscalation,
    ) -> Result<Next> {
        if state.closure() != Closure::Open {
            if state.closure() == Closure::Withdrawn {
                self.take_back(id, state, Rule::Withdrawn).await?;
            }
            return Ok(Next::Done);
        }
        let asked = submission(original);
        let rotation = oncall::rotation(&asked.to).unwrap_or_default();
        if let Some(leg) = state.legs.last().filter(|leg| !leg.placed) {
            let number = state.legs.len() - 1;
            let copy = oncall::copy(id, original, leg, number);
            match self.accept(&oncall::copy_id(id, number), &copy, false).await {
                Err(error) if error.code() == Code::ResourceExhausted => {
                    let line = self.line(rotation).await?;
                    if let Some(look) = oncall::wait_for_room(leg, asked, &line, self.now()) {
                        return Ok(look);
                    }
                }
                // The person has been removed, so it goes straight on to the next.
                Err(error) if matches!(error.code(), Code::NotFound | Code::FailedPrecondition) => {
                }
                accepted => drop(accepted?),
            }
            oncall::note_placed(state, self.now());
        }

        let copies = self.copies(id, state).await?;
        if asked.urgency() == Urgency::Critical && copies.note_seen(state) {
            return Ok(Next::Done);
        }
        let line = self.line(rotation).await?;
        let next = oncall::advance(state, asked, &line, copies.latest.as_ref(), self.now());
        if next == Next::HandOver {
            self.take_back(id, state, Rule::HandedOver).await?;
        }
        Ok(next)
    }

    /// Withdraws the last copy, if it is held.
    async fn take_back(&self, id: &str, state: &StoredEscalation, rule: Rule) -> Result<()> {
        let Some(leg) = state.legs.last() else { return Ok(()) };
        let copy_id = &oncall::copy_id(id, state.legs.len() - 1);
        self.at_desk(&leg.person, |clerk| Box::pin(clerk.withdraw(copy_id, rule))).await
    }

    /// The first answer stands, and asking twice is no error. A late one is still recorded.
    async fn close_escalation(&self, id: &str, closure: Closure, by: &str) -> Result<()> {
        let mut seen = self.escalations.get(id).await?.unwrap_or_default();
        let was_seen = self.copies(id, &seen).await?.note_seen(&mut seen);
        let closed = self.escalations.edit(id, |txn| {
            let is_late =
                txn.record.closure() == Closure::Unanswered && closure == Closure::Acknowledged;
            if txn.exists() && !was_seen && (txn.record.closure() == Closure::Open || is_late) {
                oncall::close(&mut txn.record, closure, txn.now.as_microsecond());
                by.clone_into(&mut txn.record.acknowledged_by);
                txn.timer = Some(Timer::at(txn.now));
            }
        });
        closed.await?;
        self.drive(id).await
    }

    /// `found` is a message to a rotation, or a copy of one.
    pub async fn acknowledge(&self, caller: &Caller, found: Found) -> Result<Message> {
        let by = if let Caller::Person(person) = caller { person.as_str() } else { "" };
        caller
            .require(caller.is_admin() || !by.is_empty(), "acknowledge; whoever was paged can")?;
        let original = match &found.message.paging {
            Some(paging) => self.find(&paging.message).await?,
            None => found,
        };
        let asked = submission(&original.message);
        if oncall::rotation(&asked.to).is_none() || asked.urgency() != Urgency::Critical {
            let problem = "only a critical message to a rotation is acknowledged; say \"seen\"";
            return Err(Status::failed_precondition(problem));
        }
        self.close_escalation(&original.id, Closure::Acknowledged, by).await?;
        self.describe_page(&original).await
    }

    /// Takes back what is held, and pages nobody else.
    pub async fn withdraw_page(&self, found: &Found) -> Result<Message> {
        let critical = submission(&found.message).urgency() == Urgency::Critical;
        if critical || self.describe_page(found).await?.state() == State::Held {
            self.close_escalation(&found.id, Closure::Withdrawn, "").await?;
        }
        let message = self.describe_page(found).await?;
        if critical || message.state() == State::Withdrawn {
            return Ok(message);
        }
        Err(Status::aborted(format!("the message is not held: {}", message.explanation)))
    }

    pub async fn was_paged(&self, caller: &Caller, id: &str) -> Result<bool> {
        let legs = self.escalations.get(id).await?.unwrap_or_default().legs;
        Ok(legs.iter().any(|leg| caller.is_person(&leg.person)))
    }
}
