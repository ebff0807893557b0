//! The notebook: observations, thoughts, concerns and feedback, and the outbox to the gate.

use daybeat_proto::{
    When,
    records::{
        keep_last,
        v1::{Jotting, OutgoingMessage, WaitingObservation},
    },
    stamp,
    v1::{Message, Observation, Submission, Turn, TurnOutcome},
};
use daybeat_runtime::{
    Result,
    input::{MAX_LABEL, check_size, clip, invalid},
};
use jiff::SignedDuration;
use tonic::Status;

use super::Dossier;

const MAX_OBSERVATIONS: usize = 100;
const MAX_OBSERVATION: usize = 4096;
const MAX_JOTTINGS: usize = 8;
pub const MAX_JOTTING: usize = 600;
/// Concerns and feedback are forgotten after this long.
const RECENT: SignedDuration = SignedDuration::from_hours(72);

#[derive(Clone, Copy)]
pub enum Page {
    Thoughts,
    Concerns,
    Feedback,
}

/// What the gate made of one outgoing message. A refusal is final.
pub struct Receipt {
    pub outgoing: OutgoingMessage,
    pub verdict: Result<Message, String>,
}

impl Receipt {
    /// Shows the verdict in the log entry of the turn that sent the message.
    pub fn note_in(&self, turn: &mut Turn) {
        match &self.verdict {
            Ok(message) => {
                (turn.message, turn.message_state) = (message.id.clone(), message.state);
                turn.message_explanation.clone_from(&message.explanation);
            }
            Err(refusal) => {
                turn.error = format!("the gate refused its message: {refusal}");
                turn.set_outcome(TurnOutcome::Failed);
            }
        }
    }
}

impl Dossier {
    fn next_number(&mut self) -> u64 {
        self.notebook.noted += 1;
        self.notebook.noted
    }

    pub fn observe(&mut self, mut observation: Observation) -> Result<Observation> {
        if observation.text.trim().is_empty() {
            return Err(invalid("text", "is required"));
        }
        check_size("text", &observation.text, MAX_OBSERVATION)?;
        check_size("source", &observation.source, MAX_LABEL)?;
        check_size("collapse_key", &observation.collapse_key, MAX_LABEL)?;
        observation.at = stamp(observation.at.when().map_or(self.now, |at| at.min(self.now)));
        let key = &observation.collapse_key;
        self.notebook.observations.retain(|waiting| {
            key.is_empty()
                || waiting.observation.as_ref().is_none_or(|old| old.collapse_key != *key)
        });
        if self.notebook.observations.len() >= MAX_OBSERVATIONS {
            return Err(Status::resource_exhausted(format!(
                "{MAX_OBSERVATIONS} observations are waiting for this agent; try again after its \
                 next check, or replace one by its collapse_key"
            )));
        }
        let number = self.next_number();
        let waiting = WaitingObservation { number, observation: Some(observation.clone()) };
        self.notebook.observations.push(waiting);
        Ok(observation)
    }

    /// Adds to a page, which keeps only its newest few.
    pub fn jot(&mut self, page: Page, text: &str) {
        let text = clip(text.trim(), MAX_JOTTING);
        if text.is_empty() {
            return;
        }
        let jotting = Jotting { number: self.next_number(), at: stamp(self.now), text };
        let page = match page {
            Page::Thoughts => &mut self.notebook.thoughts,
            Page::Concerns => &mut self.notebook.concerns,
            Page::Feedback => &mut self.notebook.feedback,
        };
        page.retain(|old| old.text != jotting.text);
        page.push(jotting);
        keep_last(page, MAX_JOTTINGS);
    }

    fn recent<'a>(&self, page: &'a [Jotting]) -> impl DoubleEndedIterator<Item = &'a Jotting> {
        page.iter().filter(|jotting| jotting.at.instant() + RECENT > self.now)
    }

    pub fn concerns(&self) -> impl DoubleEndedIterator<Item = &Jotting> {
        self.recent(&self.notebook.concerns)
    }

    pub fn feedback(&self) -> impl DoubleEndedIterator<Item = &Jotting> {
        self.recent(&self.notebook.feedback)
    }

    pub(super) fn to_owner(&self, text: String) -> Submission {
        Submission {
            agent: self.settings.id.clone(),
            to: self.settings.owner.clone(),
            text,
            ..Submission::default()
        }
    }

    /// Queues a message. It is stored with the change that caused it, and its key makes it safe to
    /// submit again after a crash.
    pub(super) fn send(&mut self, mut submission: Submission) -> &mut OutgoingMessage {
        let number = self.next_number();
        if submission.idempotency_key.is_empty() {
            submission.idempotency_key = format!("{}/{number}", self.record.epoch);
        }
        self.notebook.outbox.push_mut(OutgoingMessage {
            number,
            queued_at: stamp(self.now),
            submission: Some(submission),
            ..OutgoingMessage::default()
        })
    }

    pub(super) fn withdraw(&mut self, withdraw: String) {
        if withdraw.is_empty() {
            return;
        }
        let number = self.next_number();
        self.notebook.outbox.push(OutgoingMessage {
            number,
            withdraw,
            ..OutgoingMessage::default()
        });
    }

    /// Whether it was on time when it was written, and downtime has come in between.
    pub fn has_become_late(&self, outgoing: &OutgoingMessage) -> bool {
        let requested = outgoing.submission.as_ref().and_then(|it| it.requested_at).when();
        requested.is_some_and(|at| {
            let due = at.max(outgoing.queued_at.instant());
            self.now.duration_since(due) > self.owner().late_after()
        })
    }

    pub fn take_receipt(&mut self, Receipt { outgoing, verdict }: &Receipt) {
        self.notebook.outbox.retain(|waiting| waiting.number != outgoing.number);
        let is_its_own =
            outgoing.submission.as_ref().is_some_and(|it| it.agent == self.settings.id);
        match verdict {
            Ok(message) if outgoing.question > 0 => self.question_asked(outgoing.question, message),
            Err(_) if outgoing.question > 0 => self.question_refused(outgoing.question),
            Err(refusal) if is_its_own => {
                self.jot(Page::Feedback, &format!("Your message was not sent: {refusal}"));
            }
            _ => {}
        }
    }
}
