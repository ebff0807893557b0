//! Repeated failures open a breaker, which lets only a rare trial through.

use daybeat_proto::{
    When,
    records::v1::{AgentBreaker, AgentRecord},
    stamp,
    v1::{Submission, Urgency, WakeKind},
};
use daybeat_runtime::input::clip;
use jiff::{SignedDuration, Timestamp};

use super::Dossier;

const FIRST_TRIAL: SignedDuration = SignedDuration::from_mins(15);
const LONGEST_OPEN: SignedDuration = SignedDuration::from_hours(24);

pub fn has_open_breaker(record: &AgentRecord) -> bool {
    record.breaker.iter().chain(&record.cheap_breaker).any(|breaker| breaker.told)
}

impl Dossier {
    /// A cheap model has a breaker of its own, or its successes would hide the target's failures.
    fn is_cheap(&self, kind: WakeKind) -> bool {
        kind == WakeKind::Thought && self.settings.cheap_model.is_some()
    }

    fn breaker_for(&self, kind: WakeKind) -> Option<&AgentBreaker> {
        if self.is_cheap(kind) { &self.record.cheap_breaker } else { &self.record.breaker }.as_ref()
    }

    pub(super) fn breaker_mut(&mut self, kind: WakeKind) -> &mut Option<AgentBreaker> {
        if self.is_cheap(kind) { &mut self.record.cheap_breaker } else { &mut self.record.breaker }
    }

    pub fn close_breakers(&mut self) {
        (self.record.breaker, self.record.cheap_breaker) = (None, None);
    }

    /// The one that its status shows.
    pub fn breaker(&self) -> Option<&AgentBreaker> {
        self.record.breaker.as_ref().or(self.record.cheap_breaker.as_ref())
    }

    /// While that one is open: when one call is next tried.
    pub fn breaker_until(&self) -> Option<Timestamp> {
        self.trial_of(self.breaker()?)
    }

    /// The same for wakes of one kind.
    pub(super) fn next_trial(&self, kind: WakeKind) -> Option<Timestamp> {
        self.trial_of(self.breaker_for(kind)?)
    }

    fn trial_of(&self, breaker: &AgentBreaker) -> Option<Timestamp> {
        let trials = breaker.failures.checked_sub(self.terms.breaker_after)?;
        let failed_at = breaker.failed_at.instant();
        // An owner who has been back since may well have mended it.
        let doublings = if self.owner().silent_since() > failed_at { 0 } else { trials.min(10) };
        Some(failed_at + (FIRST_TRIAL * (1 << doublings)).min(LONGEST_OPEN))
    }

    pub(super) fn count_failure(&mut self, kind: WakeKind, error: &str) {
        let (now, limit, error) = (stamp(self.now), self.terms.breaker_after, clip(error, 300));
        // One revoked key opens both breakers, and is worth one notice.
        let knows =
            self.record.cheap_breaker.as_ref().is_some_and(|it| it.told && it.error == error)
                || self.record.breaker.as_ref().is_some_and(|it| it.told);
        let breaker = self.breaker_mut(kind).get_or_insert_default();
        let count = breaker.failures.saturating_add(1);
        (breaker.failures, breaker.failed_at, breaker.error) = (count, now, error.clone());
        if count < limit || std::mem::replace(&mut breaker.told, true) || knows {
            return;
        }
        let (agent, language) = (&self.settings.id, self.owner().language);
        let stopped = match self.is_cheap(kind) {
            true => language.pick("its thoughts on the cheap model", "它在廉价模型上的思考"),
            false => language.pick("waking it", "唤醒它"),
        };
        let text = language.pick(
            format!(
                "{agent} has failed {count} turns in a row: {error}. Daybeat has stopped {stopped}, \
                 but for a trial now and then. Once it is mended, resume it to go on at once."
            ),
            format!(
                "{agent} 已连续失败 {count} 次：{error}。Daybeat 已停止{stopped}，只会偶尔重试。\
                 修好之后，恢复它即可立即继续。"
            ),
        );
        let notice = self.notice(text, &format!("breaker/{agent}"));
        self.send(Submission { urgency: Urgency::SameDay.into(), ..notice });
    }
}
