//! An agent as callers are shown it.

use daybeat_proto::v1::{Agent, AgentState, AgentStatus, Job, TaskState, TurnReason};
use daybeat_runtime::Caller;

use super::{Dossier, addresses::redact};

impl Dossier {
    pub(super) fn shown_jobs(&self) -> Vec<Job> {
        let jobs = self.settings.jobs.iter().zip(&self.record.jobs);
        jobs.map(|(job, clock)| Job { next_run: clock.next, ..job.clone() }).collect()
    }

    pub fn show(&self, caller: &Caller) -> Agent {
        let (record, next) = (&self.record, self.next_wake());
        let breaker = self.breaker().cloned().unwrap_or_default();
        let intent = record.claim.as_ref().and_then(|claim| claim.intent.as_ref());
        let awaiting = self.tasks().filter(|task| task.state() == TaskState::AwaitingApproval);
        let (state, summary) = self.state(next.is_some());
        let status = AgentStatus {
            paused: record.paused,
            state: state.into(),
            summary: summary.to_owned(),
            rhythm: Some(self.terms.rhythm()),
            next_wake: next.map(|(at, _)| at.max(self.now).into()),
            next_kind: next.map_or(0, |(_, kind)| kind.into()),
            turn: intent.map(|intent| intent.id.clone()).unwrap_or_default(),
            usage: Some(self.usage()),
            budget: Some(self.terms.budget),
            drives: Some(self.drives()),
            failures: breaker.failures,
            last_error: breaker.error,
            breaker_until: self.breaker_until().map(Into::into),
            open_tasks: self.tasks().count() as u32,
            awaiting_approval: awaiting.count() as u32,
            observations: self.notebook.observations.len() as u32,
            time_zone: self.owner().zone.name().to_owned(),
        };
        let mut agent =
            Agent { jobs: self.shown_jobs(), status: Some(status), ..self.settings.clone() };
        redact(&mut agent, caller.is_admin());
        agent
    }

    fn state(&self, wakes: bool) -> (AgentState, &'static str) {
        use AgentState::*;
        match self.halted().or_else(|| self.held_for()) {
            _ if !self.has_target() => (OnlySends, "only sends: it has no target"),
            _ if self.is_calling() => (InTurn, "in a turn"),
            _ if self.owner().misfit => {
                (NoOwner, "its owner's profile does not fit the team's settings")
            }
            Some(TurnReason::NoOwner) => (NoOwner, "its owner has been removed"),
            Some(TurnReason::Paused) if self.record.paused => (Paused, "paused"),
            Some(TurnReason::Paused) => (FleetPaused, "paused with the whole fleet"),
            _ if self.record.claim.is_some() => {
                (AwaitingPull, "waiting for it to pull and answer a wake")
            }
            _ if self.breaker_until().is_some() => {
                (BreakerOpen, "its breaker is open after repeated failures")
            }
            Some(TurnReason::RetryAfter) => (RetryAfter, "waiting as long as its endpoint asked"),
            Some(TurnReason::Budget) => (OverBudget, "held back by its budget"),
            Some(TurnReason::FleetBudget) => (OverFleetBudget, "held back by the fleet's budget"),
            _ if self.owner().in_standby(self.now) => {
                (Standby, "on standby until its owner returns")
            }
            _ if wakes => (Asleep, "asleep"),
            _ => (Dormant, "asleep until there is a reason to wake"),
        }
    }
}
