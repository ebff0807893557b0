//! The log: why an agent woke, or did not.

use daybeat_proto::{
    records::v1::{SkipRun, TurnIntent},
    stamp,
    v1::{Turn, TurnOutcome, TurnReason, WakeKind},
};

use super::Dossier;

impl Dossier {
    pub(super) fn log_new(&mut self, turn: Turn) -> u64 {
        self.record.entries += 1;
        self.log.push((self.record.entries, turn));
        self.record.entries
    }

    /// An entry for now, with nothing filled in but whose it is and why.
    pub(super) fn entry(&self, kind: WakeKind, reason: TurnReason, outcome: TurnOutcome) -> Turn {
        Turn {
            agent: self.settings.id.clone(),
            owner: self.settings.owner.clone(),
            kind: kind.into(),
            reason: reason.into(),
            explanation: match reason {
                TurnReason::NoOwner if self.owner().misfit => {
                    "its owner's profile did not fit the team's settings"
                }
                _ => in_words(reason),
            }
            .to_owned(),
            outcome: outcome.into(),
            at: stamp(self.now),
            ..Turn::default()
        }
    }

    pub fn entry_for(&self, intent: &TurnIntent, outcome: TurnOutcome) -> Turn {
        Turn {
            id: intent.id.clone(),
            explanation: intent.explanation.clone(),
            due_at: intent.due_at,
            attempt: intent.attempt,
            job: intent.job.clone(),
            task: intent.task,
            late: intent.late,
            missed_slots: intent.missed_slots,
            subject: intent.subject,
            ..self.entry(intent.kind(), intent.reason(), outcome)
        }
    }

    /// Records a wake that did not happen. A run of them for one reason shares an entry.
    pub(super) fn log_skip(&mut self, kind: WakeKind, job: &str, reason: TurnReason) {
        let mut run = self.skip_run(kind, job, reason).cloned().unwrap_or_else(|| {
            self.record.entries += 1;
            SkipRun {
                kind: kind.into(),
                job: job.to_owned(),
                reason: reason.into(),
                entry: self.record.entries,
                since: stamp(self.now),
                times: 0,
            }
        });
        run.times = run.times.saturating_add(1);
        let turn = Turn {
            job: job.to_owned(),
            at: run.since,
            times: run.times,
            last_at: stamp(self.now),
            ..self.entry(kind, reason, TurnOutcome::Skipped)
        };
        self.log.push((run.entry, turn));
        self.end_skip_run(kind, job);
        self.record.skips.push(run);
    }

    /// Records a wake that is waiting, once however often it is looked at.
    pub(super) fn log_hold(&mut self, kind: WakeKind, job: &str, reason: TurnReason) {
        if self.skip_run(kind, job, reason).is_none() {
            self.log_skip(kind, job, reason);
        }
    }

    pub(super) fn end_skip_run(&mut self, kind: WakeKind, job: &str) {
        self.record.skips.retain(|run| run.kind() != kind || run.job != job);
    }

    fn skip_run(&self, kind: WakeKind, job: &str, reason: TurnReason) -> Option<&SkipRun> {
        let same = |run: &&SkipRun| run.kind() == kind && run.job == job && run.reason() == reason;
        self.record.skips.iter().find(same)
    }
}

/// An entry without what was said, thought or made of it.
pub fn wordless(mut turn: Turn) -> Turn {
    (turn.answer, turn.thought, turn.error, turn.notes) = Default::default();
    (turn.message, turn.message_explanation) = Default::default();
    turn
}

/// What `person` may read of an entry: none from under another owner, and no words that were for
/// somebody else.
pub fn as_read_by(person: &str, turn: Turn) -> Option<Turn> {
    let is_for_another = !turn.to.is_empty() && turn.to != person;
    (turn.owner == person).then(|| if is_for_another { wordless(turn) } else { turn })
}

pub fn in_words(reason: TurnReason) -> &'static str {
    match reason {
        TurnReason::Unspecified => "",
        TurnReason::Asked => "it was asked to wake",
        TurnReason::Schedule => "the job's time came",
        TurnReason::Checklist => "the checklist was due",
        TurnReason::ProbeChanged => "a probe's output changed",
        TurnReason::Observation => "there was a new observation",
        TurnReason::FollowUp => "it had asked to follow up",
        TurnReason::Task => "a task could run",
        TurnReason::Idle => "its owner was silent",
        TurnReason::CheckIn => "its owner had been silent long enough for one check-in",
        TurnReason::Decider => "the decide stage is asked at every check",
        TurnReason::Sleep => "the sleep stage was asked",
        TurnReason::Material => "there was material to dream on",
        TurnReason::ProbeUnchanged => "no probe's output had changed",
        TurnReason::Declined => "the decide stage said no",
        TurnReason::OwnerPresent => "its owner had been active too recently",
        TurnReason::QuietHours => "it was its owner's quiet hours",
        TurnReason::Standby => "its owner was in standby",
        TurnReason::Paused => "it was paused",
        TurnReason::Budget => "its budget for the day had no room for this",
        TurnReason::FleetBudget => "the fleet's budget for the day had no room for this",
        TurnReason::Breaker => "its breaker was open after repeated failures",
        TurnReason::RetryAfter => "its endpoint had asked to be left alone for a while",
        TurnReason::TooLate => "it was too late to run",
        TurnReason::NeedsApproval => "the job waits for its owner's approval",
        TurnReason::NoOwner => "its owner had been removed",
    }
}
