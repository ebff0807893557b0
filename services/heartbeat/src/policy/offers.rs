//! Wakes that wait for their agent to pull them. No handler waits with them.

use daybeat_proto::{
    When,
    records::v1::{AgentRecord, Spending, TurnClaim},
    stamp,
};
use jiff::Timestamp;

use super::{
    Dossier,
    limits::Cost,
    turn::{Ending, Report},
};

/// How often a wake is handed out before it counts as failed.
const MAX_TAKES: u32 = 3;

/// Whether there is an offer that nobody is working on, as far as the record alone can tell.
pub fn shows_free_offer(record: &AgentRecord, now: Timestamp) -> bool {
    let is_free = |claim: &TurnClaim| {
        claim.offered && claim.times_taken < MAX_TAKES && claim.in_hand_until.instant() <= now
    };
    !record.paused && record.claim.as_ref().is_some_and(is_free)
}

impl Dossier {
    /// Leaves the turn under way for the agent to pull. `cost` is what deciding on it took.
    pub fn offer(&mut self, cost: Cost) {
        self.spend(cost);
        if let Some(claim) = &mut self.record.claim {
            claim.until = claim.intent.as_ref().and_then(|intent| intent.stale_at);
            (claim.offered, claim.calls, claim.tokens) = (true, cost.calls, cost.tokens);
        }
    }

    /// While an offer is being worked on, until when. Older records say only when it was taken.
    fn in_hand_until(&self, offer: &TurnClaim) -> Option<Timestamp> {
        let timed_out = offer.taken_at.when().map(|taken| taken + self.terms.timeout);
        offer.in_hand_until.when().or(timed_out).filter(|until| *until > self.now)
    }

    /// When an offer next comes free or is given up.
    pub(super) fn next_change(&self, offer: &TurnClaim) -> Option<Timestamp> {
        self.in_hand_until(offer).or(offer.until.when())
    }

    pub fn has_free_offer(&self) -> bool {
        self.halted().is_none()
            && shows_free_offer(&self.record, self.now)
            && self.record.claim.as_ref().is_some_and(|offer| self.in_hand_until(offer).is_none())
    }

    pub fn take_offer(&mut self) -> bool {
        self.end_stale_offer();
        let (free, deadline) = (self.has_free_offer(), stamp(self.now + self.terms.timeout));
        let Some(claim) = self.record.claim.as_mut().filter(|_| free) else { return false };
        (claim.times_taken, claim.taken_at) = (claim.times_taken + 1, stamp(self.now));
        claim.in_hand_until = deadline;
        claim.until =
            if claim.times_taken < MAX_TAKES { claim.until.max(deadline) } else { deadline };
        true
    }

    pub(super) fn end_stale_offer(&mut self) {
        let Some(claim) = self.record.claim.as_ref().filter(|claim| claim.offered) else { return };
        let Some(intent) = &claim.intent else { return };
        let in_hand = self.in_hand_until(claim).is_some();
        let idle = intent.spending() == Spending::Idle && !in_hand;
        let against = self.owner().against_idling(self.now, self.silence_for(intent.kind()));
        let task_is_off = intent.task > 0 && !in_hand && !self.may_go_on(intent.task);

        let ending = if let Some(reason) = against.filter(|_| idle) {
            Ending::Held(reason)
        } else if claim.until.instant() > self.now && !task_is_off && self.pulls() {
            return;
        } else if claim.times_taken == 0 || task_is_off {
            Ending::Untaken
        } else {
            Ending::Failed("it pulled the wake and did not answer".to_owned().into())
        };
        self.end(&Report::from(ending));
    }
}
