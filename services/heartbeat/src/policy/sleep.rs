//! The sleep stage: how long an agent rests between checks. Every answer is kept within its bounds.

use daybeat_proto::{
    When,
    records::v1::DerivedSleep,
    stamp,
    v1::{SleepBy, Turn, TurnOutcome, TurnReason, WakeKind},
};
use daybeat_runtime::outbound::Failure;
use jiff::{SignedDuration, Timestamp};

use super::{Dossier, digest, limits::Cost};

/// An adaptive sleep is this fraction of the owner's silence.
const SILENCE_PER_SLEEP: i32 = 4;
/// How long a model that made nothing of the sentence is left alone.
const ASK_AGAIN: SignedDuration = SignedDuration::from_hours(24);

/// The shortest and the longest sleep that a model or webhook gave.
pub type Advice = (SignedDuration, SignedDuration);

impl Dossier {
    pub fn sleep_by(&self) -> SleepBy {
        self.settings.sleep.as_ref().map_or(SleepBy::Adaptive, |sleep| sleep.by())
    }

    pub(super) fn sleeps_adaptively(&self) -> bool {
        self.sleep_by() == SleepBy::Adaptive
    }

    /// The sleep that follows a check or a look at `at`. It shrinks when the owner comes back.
    pub(super) fn sleep_after(&self, at: Timestamp) -> SignedDuration {
        let owner = self.owner();
        let mut adaptive = owner.silence(at) / SILENCE_PER_SLEEP;
        if owner.is_online(at) {
            adaptive = SignedDuration::ZERO;
        } else if !owner.stage(at).backs_off {
            adaptive = adaptive.min(self.terms.checklist_fresh);
        }
        let said = match self.sleep_by() {
            SleepBy::Unspecified | SleepBy::Adaptive => None,
            SleepBy::Fixed => self.settings.sleep.as_ref().and_then(|sleep| sleep.every),
            SleepBy::Random | SleepBy::Agent | SleepBy::Webhook => self.record.sleep,
            SleepBy::Model => self.derived_sleep().and_then(|derived| {
                let (shortest, longest) = (derived.shortest?.get(), derived.longest?.get());
                Some(adaptive.max(shortest).min(longest).into())
            }),
        };
        self.terms.within_bounds(said.map_or(adaptive, daybeat_proto::Duration::get))
    }

    fn sentence(&self) -> u64 {
        digest(&[self.settings.sleep.as_ref().map_or("", |sleep| &sleep.like)])
    }

    fn derived_sleep(&self) -> Option<DerivedSleep> {
        self.record.derived_sleep.filter(|derived| derived.sentence == self.sentence())
    }

    pub(super) fn choose_sleep(&mut self) {
        let drawn = (self.sleep_by() == SleepBy::Random)
            .then(|| self.draw("sleep", self.terms.min_sleep, self.terms.max_sleep));
        self.record.sleep = drawn.map(Into::into);
        self.record.sleep_unasked = match self.sleep_by() {
            SleepBy::Webhook => true,
            SleepBy::Model => self.derived_sleep().is_none_or(|derived| {
                derived.shortest.is_none() && derived.asked_at.instant() + ASK_AGAIN <= self.now
            }),
            _ => false,
        };
    }

    /// Takes the `next_wake` of an answer. Only a check's answer can end a run of follow-ups.
    pub(super) fn follow_up(&mut self, kind: WakeKind, mut at: Option<Timestamp>) {
        if let Some(asked) = at.filter(|_| self.sleep_by() == SleepBy::Agent) {
            let sleep = self.terms.within_bounds(asked.duration_since(self.now));
            (self.record.sleep, at) = (Some(sleep.into()), Some(self.now + sleep));
        }
        match at {
            Some(at) => {
                self.record.follow_up = stamp(at);
                self.record.follow_ups = self.record.follow_ups.saturating_add(1);
            }
            None if kind == WakeKind::Check => self.record.follow_ups = 0,
            None => {}
        }
    }

    /// With no usable advice, the sleep is adaptive.
    pub fn take_sleep_advice(&mut self, advice: &Result<Advice, Failure>, cost: Cost) {
        self.record.sleep_unasked = false;
        self.spend(cost);
        let given = advice.as_ref().ok();
        if self.sleep_by() == SleepBy::Model {
            self.record.derived_sleep = Some(DerivedSleep {
                sentence: self.sentence(),
                asked_at: stamp(self.now),
                shortest: given.map(|advice| advice.0.into()),
                longest: given.map(|advice| advice.1.into()),
            });
        } else {
            self.record.sleep = given.map(|advice| advice.0.into());
        }
        if cost.calls > 0 || advice.is_err() {
            let outcome = if advice.is_ok() { TurnOutcome::Silent } else { TurnOutcome::Failed };
            self.log_new(Turn {
                error: advice.as_ref().err().map(ToString::to_string).unwrap_or_default(),
                calls: cost.calls,
                tokens: cost.tokens,
                ..self.entry(WakeKind::Check, TurnReason::Sleep, outcome)
            });
        }
    }
}
