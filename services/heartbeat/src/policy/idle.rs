//! What an agent does by itself while its owner is silent: thoughts, exploring and one check-in.

use daybeat_proto::{
    When,
    records::v1::TurnIntent,
    stamp,
    v1::{TurnReason, WakeKind},
};
use jiff::{SignedDuration, Timestamp};

use super::{
    Dossier,
    log::in_words,
    plan::{Cause, Want},
};

/// A thought that is later than this is drawn again, so that agents do not wake together after
/// downtime or a pause.
const OVERDUE: SignedDuration = SignedDuration::from_mins(5);
/// Exploring starts within this long of becoming allowed.
const EXPLORE_SPREAD: SignedDuration = SignedDuration::from_mins(15);

impl Dossier {
    pub(super) fn plan_idling(&mut self) {
        let (terms, target) = (&self.terms, self.has_target());
        let thinking = (terms.thoughts && target).then_some((terms.thought_min, terms.thought_max));
        let spread = EXPLORE_SPREAD.min(terms.explore_every);
        let exploring = (terms.explores && target).then_some((SignedDuration::ZERO, spread));
        let (thought, explore) = (self.record.next_thought.when(), self.record.next_explore.when());
        self.record.next_thought = thinking
            .and_then(|wait| self.next_idle(WakeKind::Thought, thought, wait))
            .map(Into::into);
        self.record.next_explore = exploring
            .and_then(|wait| self.next_idle(WakeKind::Explore, explore, wait))
            .map(Into::into);
    }

    /// Keeps the `stored` instant if it still makes sense, or else draws one, a random `wait` after
    /// idling is next allowed.
    fn next_idle(
        &mut self,
        kind: WakeKind,
        stored: Option<Timestamp>,
        (least, most): (SignedDuration, SignedDuration),
    ) -> Option<Timestamp> {
        let silence = self.silence_for(kind);
        let opening = self.owner().first_idle(self.now, silence);
        let furthest = if kind == WakeKind::Explore { self.terms.explore_every } else { most };
        match stored {
            Some(at) if at > self.now && opening.is_none_or(|opening| at <= opening + furthest) => {
                return stored;
            }
            Some(at) if at <= self.now => match self.owner().against_idling(self.now, silence) {
                Some(reason) => self.log_skip(kind, "", reason),
                None if self.now.duration_since(at) < OVERDUE => return stored,
                None => {}
            },
            _ => {}
        }
        Some(opening? + self.draw(kind.name(), least, most))
    }

    pub(super) fn silence_for(&self, kind: WakeKind) -> SignedDuration {
        match kind {
            WakeKind::Thought => self.terms.thought_after,
            WakeKind::Explore => self.terms.explore_after,
            _ => self.terms.check_in_after,
        }
    }

    pub(super) fn idle_wants(&self) -> impl Iterator<Item = Want> {
        let spoke = self.owner().outlook.last_activity;
        let check_in =
            (self.terms.checks_in && spoke.is_some() && spoke != self.record.checked_in_for)
                .then(|| self.owner().first_idle(self.now, self.terms.check_in_after))
                .flatten();
        [
            (Cause::CheckIn, check_in, WakeKind::Check),
            (Cause::Explore, self.record.next_explore.when(), WakeKind::Explore),
            (Cause::Thought, self.record.next_thought.when(), WakeKind::Thought),
        ]
        .into_iter()
        .filter_map(|(cause, at, kind)| Some(Want::new(cause, at?, kind)))
    }

    pub(super) fn idle_intent(&self, cause: Cause, base: TurnIntent) -> TurnIntent {
        let reason = if cause == Cause::CheckIn { TurnReason::CheckIn } else { TurnReason::Idle };
        let subject = if cause == Cause::Thought { self.thought_subject().into() } else { 0 };
        TurnIntent { reason: reason.into(), explanation: in_words(reason).into(), subject, ..base }
    }

    pub(super) fn begin_idling(&mut self, kind: WakeKind) {
        match kind {
            WakeKind::Thought => {
                let wait = self.draw(kind.name(), self.terms.thought_min, self.terms.thought_max);
                self.record.next_thought = stamp(self.now + wait);
            }
            WakeKind::Explore => {
                self.record.next_explore = stamp(self.now + self.terms.explore_every)
            }
            _ => self.record.checked_in_for = self.owner().outlook.last_activity,
        }
    }
}
