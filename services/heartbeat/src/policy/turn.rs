//! The life of a turn: its intent is stored before the call, and its outcome before anything is sent.

use daybeat_proto::{
    When,
    records::v1::{Spending, TurnClaim, TurnIntent},
    stamp,
    v1::{Turn, TurnOutcome, TurnReason, WakeKind, WakeRequest},
};
use daybeat_runtime::{
    Result, id,
    input::{check_size, clip, invalid},
    outbound::Failure,
};
use jiff::SignedDuration;
use tonic::Status;

use super::{
    Dossier, answer::Answer, limits::Cost, log::in_words, notebook::Page, settings::MAX_INSTRUCTION,
};

const MAX_KEPT_ANSWER: usize = 16 * 1024;
/// The waits before a job whose call failed is tried again.
const RETRIES: [SignedDuration; 2] = [SignedDuration::from_secs(30), SignedDuration::from_mins(2)];

pub enum Ending {
    Answered(String),
    /// The decide stage said no, for this reason.
    Declined(String),
    /// It was stopped before any call.
    Held(TurnReason),
    Failed(Failure),
    /// Nobody pulled it.
    Untaken,
    Interrupted,
}

/// How a turn went.
pub struct Report {
    pub ending: Ending,
    /// Besides the one call that was charged as it began.
    pub cost: Cost,
    pub took: Option<SignedDuration>,
    pub notes: Vec<String>,
}

impl From<Ending> for Report {
    fn from(ending: Ending) -> Self {
        Self { ending, cost: Cost::default(), took: None, notes: Vec::new() }
    }
}

/// What came of carrying out a turn.
pub enum Outcome {
    Ended(Report),
    /// It waits to be pulled, and deciding on it cost this much.
    Offered(Cost),
}

impl Outcome {
    /// The call to the agent itself included, unless none was made.
    pub fn cost(&self) -> Cost {
        let (cost, called) = match self {
            Self::Offered(cost) => (cost, true),
            Self::Ended(Report { cost, ending, .. }) => {
                (cost, !matches!(ending, Ending::Declined(_) | Ending::Held(_)))
            }
        };
        Cost { calls: cost.calls + u32::from(called), ..*cost }
    }
}

impl Dossier {
    fn new_turn_id(&mut self) -> String {
        self.record.turns += 1;
        id::derived("turn", &[&self.record.epoch, &self.record.turns.to_string()])
    }

    pub fn ask_to_wake(&mut self, request: &WakeRequest) -> Result<Turn> {
        check_size("prompt", &request.prompt, MAX_INSTRUCTION)?;
        let agent = &self.settings.id;
        if !request.job.is_empty() && self.job_index(&request.job).is_none() {
            return Err(invalid(
                "job",
                format_args!("{agent} has no job {:?}", clip(&request.job, 70)),
            ));
        }
        let obstacle = match self.halted() {
            _ if !self.has_target() => Some("has no target, so it cannot be woken"),
            Some(TurnReason::Paused) => Some("is paused; resume it, and the fleet, first"),
            Some(_) => Some("has no owner any more"),
            None => None,
        };
        if let Some(obstacle) = obstacle {
            return Err(Status::failed_precondition(format!("{agent} {obstacle}")));
        }
        let intent = match self.record.asked.clone() {
            Some(asked) if asked.job == request.job && asked.note == request.prompt => asked,
            Some(_) => {
                let problem = format!("{agent} has yet to start the last turn that was asked for");
                return Err(Status::failed_precondition(problem));
            }
            None => TurnIntent {
                id: self.new_turn_id(),
                kind: if request.job.is_empty() { WakeKind::Check } else { WakeKind::Job }.into(),
                reason: TurnReason::Asked.into(),
                explanation: in_words(TurnReason::Asked).to_owned(),
                due_at: stamp(self.now),
                spending: Spending::Asked.into(),
                job: request.job.clone(),
                note: request.prompt.clone(),
                ..TurnIntent::default()
            },
        };
        let turn = self.entry_for(&intent, TurnOutcome::Pending);
        self.record.asked = Some(intent);
        Ok(turn)
    }

    /// Claims the turn for `span`, moves the clocks that led to it, and charges one call.
    pub fn begin(&mut self, mut intent: TurnIntent, span: SignedDuration) {
        let kind = intent.kind();
        if intent.attempt > 0 {
            self.record.again = None;
        } else if intent.reason() == TurnReason::Asked {
            self.record.asked = None;
        } else {
            intent.id = self.new_turn_id();
        }
        intent.attempt += 1;
        match intent.reason() {
            TurnReason::Schedule => {
                intent.late =
                    self.now.duration_since(intent.due_at.instant()) >= self.owner().late_after();
                if intent.attempt == 1 {
                    self.pass_slot(&intent.job);
                }
            }
            TurnReason::Task => self.begin_task(intent.task, intent.attempt),
            TurnReason::Idle | TurnReason::CheckIn => self.begin_idling(kind),
            _ if kind == WakeKind::Check => self.begin_check(&intent),
            _ => {}
        }
        intent.stale_at.get_or_insert((self.now + super::jobs::LATE_LIMIT).into());
        self.spend(Cost { calls: 1, tokens: 0 });
        self.end_skip_run(kind, &intent.job);
        let entry = self.log_new(self.entry_for(&intent, TurnOutcome::Pending));
        self.record.claim = Some(TurnClaim {
            intent: Some(intent),
            entry,
            started_at: stamp(self.now),
            noted: self.notebook.noted,
            ..TurnClaim::default()
        });
        self.renew(span);
    }

    pub fn renew(&mut self, span: SignedDuration) {
        if let Some(claim) = &mut self.record.claim {
            claim.until = stamp(self.now + span);
            self.record.alarm = claim.until;
        }
    }

    /// Ends a turn whose handler is gone. With no `span`, any claim that a handler finds is such.
    pub fn recover(&mut self, span: SignedDuration) {
        let until = self.record.claim.as_ref().and_then(|claim| claim.until).instant();
        if self.is_calling() && (span.is_zero() || until <= self.now) {
            self.end(&Ending::Interrupted.into());
        }
    }

    /// Stores the outcome of the turn under way, with all that follows from it.
    pub fn end(&mut self, report: &Report) -> Turn {
        let mut claim = self.record.claim.take().unwrap_or_default();
        let intent = claim.intent.take().unwrap_or_default();
        let mut turn = Turn {
            at: claim.started_at,
            took: report.took.map(Into::into),
            calls: claim.calls + report.cost.calls + 1,
            tokens: claim.tokens + report.cost.tokens,
            notes: report.notes.clone(),
            ..self.entry_for(&intent, TurnOutcome::Failed)
        };
        let dream = (intent.kind() == WakeKind::Dream).then(|| intent.note.clone());
        self.spend(report.cost);
        match &report.ending {
            Ending::Answered(text) => self.answered(&intent, &claim, text, &mut turn),
            Ending::Failed(failure) => {
                turn.error.clone_from(&failure.reason);
                self.failed(intent, failure);
            }
            Ending::Interrupted => {
                turn.set_outcome(TurnOutcome::Interrupted);
                if matches!(intent.kind(), WakeKind::Job | WakeKind::Task)
                    && !intent.was_interrupted
                {
                    self.try_again(
                        TurnIntent { was_interrupted: true, ..intent },
                        SignedDuration::ZERO,
                    );
                }
            }
            Ending::Declined(why) => {
                self.finish_check(&intent);
                self.not_called(&mut turn, TurnReason::Declined, why);
            }
            Ending::Held(reason) => self.not_called(&mut turn, *reason, ""),
            Ending::Untaken => {
                self.not_called(&mut turn, TurnReason::TooLate, "the agent did not pull the wake");
                turn.set_outcome(TurnOutcome::Missed);
            }
        }
        if let Some(key) = dream {
            self.end_dream(&key, &report.ending, &mut turn);
        }
        self.log.push((claim.entry, turn.clone()));
        turn
    }

    fn not_called(&mut self, turn: &mut Turn, reason: TurnReason, detail: &str) {
        self.refund_call();
        turn.calls -= 1;
        turn.set_reason(reason);
        turn.set_outcome(TurnOutcome::Skipped);
        turn.explanation = match clip(detail.trim(), 300).as_str() {
            "" => in_words(reason).to_owned(),
            detail => format!("{}: {detail}", in_words(reason)),
        };
    }

    fn answered(&mut self, intent: &TurnIntent, claim: &TurnClaim, text: &str, turn: &mut Turn) {
        turn.answer = clip(text, MAX_KEPT_ANSWER);
        self.record.last_took = turn.took;
        if intent.kind() == WakeKind::Dream {
            return;
        }
        match Answer::read(text) {
            Ok(answer) => {
                *self.breaker_mut(intent.kind()) = None;
                // A thought may go to another model, which is not the one that needs telling.
                if intent.kind() != WakeKind::Thought {
                    self.notebook.feedback.retain(|told| told.number > claim.noted);
                }
                self.note_proposal(&answer.propose, intent);
                self.finish_check(intent);
                self.act_on(answer, intent, claim.entry, turn);
            }
            Err(problem) => {
                turn.error = format!("its answer cannot be read: {problem}");
                self.jot(Page::Feedback, &format!("Your answer could not be read: {problem}"));
                self.count_failure(intent.kind(), &turn.error);
                self.count_stall(intent.task);
            }
        }
    }

    fn failed(&mut self, intent: TurnIntent, failure: &Failure) {
        let kind = intent.kind();
        self.obey_retry_after(failure);
        if kind == WakeKind::Dream && super::dreams::refuses_prompt(failure) {
            return;
        }
        // After a time-out or a refusal, another call could repeat work or would only fail again.
        let passing =
            failure.status.map_or(failure.reason.starts_with("cannot connect"), |status| {
                status.is_server_error() || status.as_u16() == 429
            });
        let wait = RETRIES.get(intent.attempt.saturating_sub(1) as usize).filter(|_| {
            passing && intent.reason() == TurnReason::Schedule && self.next_trial(kind).is_none()
        });
        let wait = wait.map(|wait| failure.retry_after.unwrap_or(*wait));
        if !wait.is_some_and(|wait| self.try_again(intent, wait)) {
            self.count_failure(kind, &failure.reason);
        }
    }

    fn try_again(&mut self, intent: TurnIntent, wait: SignedDuration) -> bool {
        let at = self.now + wait;
        let in_time = intent.task > 0 || at <= intent.stale_at.instant();
        let possible = in_time && self.record.again.as_ref().is_none_or(|_| intent.was_interrupted);
        if possible {
            let stale_at = intent.stale_at.filter(|_| intent.task == 0);
            let again = TurnIntent { not_before: stamp(at), stale_at, ..intent };
            if let Some(displaced) = self.record.again.replace(again) {
                self.log_given_up(&displaced);
            }
        }
        possible
    }

    /// Gives up an attempt that has become too late, or whose job or task is gone.
    pub(super) fn drop_stale_attempt(&mut self) {
        let is_stale = |intent: &TurnIntent| match intent.task {
            0 => {
                intent.stale_at.when().is_some_and(|at| at < self.now)
                    || !intent.job.is_empty() && self.job_index(&intent.job).is_none()
            }
            task => !self.may_go_on(task),
        };
        let (again, asked) = (
            self.record.again.as_ref().is_some_and(is_stale),
            self.record.asked.as_ref().is_some_and(is_stale),
        );
        let dropped = [self.record.again.take_if(|_| again), self.record.asked.take_if(|_| asked)];
        dropped.iter().flatten().for_each(|intent| self.log_given_up(intent));
    }

    fn log_given_up(&mut self, intent: &TurnIntent) {
        self.log_new(Turn {
            reason: TurnReason::TooLate.into(),
            explanation: in_words(TurnReason::TooLate).to_owned(),
            ..self.entry_for(intent, TurnOutcome::Missed)
        });
    }
}
