//! What holds a wake back: pause, `Retry-After`, the breaker, standby and budgets.

use daybeat_proto::{
    When,
    records::v1::Spending,
    stamp,
    v1::{Budget, Submission, TurnReason, Usage},
};
use daybeat_runtime::{access::DAYBEAT, outbound::Failure};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    Dossier,
    owner::day_of,
    plan::{Cause, Want},
    terms::fleet_budget,
};

pub struct Hold {
    pub reason: TurnReason,
    /// `None` if only a change frees it.
    pub until: Option<Timestamp>,
}

/// What a turn cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub calls: u32,
    pub tokens: u64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.tokens = self.tokens.saturating_add(more.tokens);
    }
}

/// `usage` if it is of the day of `now`, or else a fresh one.
pub fn usage_on(usage: &Usage, now: Timestamp, zone: &TimeZone) -> Usage {
    let day = day_of(now, zone).0.to_string();
    if usage.day == day { usage.clone() } else { Usage { day, ..Usage::default() } }
}

pub fn add_to(usage: &mut Usage, cost: Cost) {
    usage.calls = usage.calls.saturating_add(cost.calls);
    usage.tokens = usage.tokens.saturating_add(cost.tokens);
}

/// Whether `budget` has room for this many more calls.
pub fn affords(budget: &Budget, usage: &Usage, calls: u32, spending: Spending) -> bool {
    let percent = match spending {
        Spending::Personal | Spending::Asked => return true,
        Spending::Idle => budget.idle_percent(),
        Spending::Ordinary => 100,
    };
    let share = |limit: u32| u64::from(limit) * u64::from(percent) / 100;
    budget.calls.is_none_or(|limit| u64::from(usage.calls) + u64::from(calls) <= share(limit))
        && budget.tokens.is_none_or(|limit| usage.tokens < share(limit))
}

impl Dossier {
    /// The first thing that holds `want` back now.
    pub(super) fn hold(&self, want: &Want) -> Option<Hold> {
        let hold = |reason, until| Some(Hold { reason, until });
        if let Some(reason) = self.halted() {
            return hold(reason, None);
        }
        if let Some(until) = self.record.retry_after.when().filter(|until| *until > self.now) {
            return hold(TurnReason::RetryAfter, Some(until));
        }
        if want.spending != Spending::Asked
            && let Some(until) = self.next_trial(want.kind).filter(|until| *until > self.now)
        {
            return hold(TurnReason::Breaker, Some(until));
        }
        if matches!(want.cause, Cause::Job(index) if self.sleeps_in_standby(index)) {
            return hold(TurnReason::Standby, None);
        }
        let calls = self.calls_for(want.cause == Cause::Check);
        if !affords(&self.terms.budget, &self.usage(), calls, want.spending) {
            return hold(TurnReason::Budget, Some(day_of(self.now, self.owner().tz()).1));
        }
        let fleet_usage = usage_on(&self.situation.fleet_usage, self.now, &TimeZone::UTC);
        if !affords(&fleet_budget(&self.situation.fleet), &fleet_usage, calls, want.spending) {
            return hold(TurnReason::FleetBudget, Some(day_of(self.now, &TimeZone::UTC).1));
        }
        None
    }

    /// Why nothing at all may start.
    pub fn halted(&self) -> Option<TurnReason> {
        if !self.owner().known {
            return Some(TurnReason::NoOwner);
        }
        (self.record.paused || self.situation.fleet.paused()).then_some(TurnReason::Paused)
    }

    pub(super) fn note_hold(&mut self, want: &Want, hold: &Hold) {
        let job = match want.cause {
            Cause::Job(index) => self.settings.jobs[index].id.clone(),
            _ => String::new(),
        };
        self.log_hold(want.kind, &job, hold.reason);
        let is_budget = matches!(hold.reason, TurnReason::Budget | TurnReason::FleetBudget);
        if is_budget && want.spending == Spending::Ordinary {
            self.tell_of_budget(hold);
        }
    }

    pub fn usage(&self) -> Usage {
        usage_on(&self.record.usage.clone().unwrap_or_default(), self.now, self.owner().tz())
    }

    pub(super) fn spend(&mut self, cost: Cost) {
        let mut usage = self.usage();
        add_to(&mut usage, cost);
        self.record.usage = Some(usage);
    }

    /// Takes back the call that a turn was charged as it began.
    pub(super) fn refund_call(&mut self) {
        let usage = self.record.usage.get_or_insert_default();
        usage.calls = usage.calls.saturating_sub(1);
    }

    fn tell_of_budget(&mut self, hold: &Hold) {
        let (agent, owner, until) = (&self.settings.id, self.owner(), hold.until);
        // The gate lets one through for all of a person's agents, since they share this key.
        let key = format!("{:?}/{}/{}", hold.reason, owner.id, until.unwrap_or_default());
        if self.record.budget_told == key {
            return;
        }
        let until = owner.local(until.unwrap_or_default());
        let notice = if hold.reason == TurnReason::FleetBudget {
            let text = owner.language.pick(
                format!(
                    "The team's agents have spent their daily budget. Checks and tasks wait until \
                     {until}; your own jobs still run."
                ),
                format!("团队的智能体已用完每日预算。检查和任务将暂停到 {until}；你自己设定的定时任务照常运行。"),
            );
            Submission { idempotency_key: key.clone(), ..self.notice(text, "fleet-budget") }
        } else {
            let text = owner.language.pick(
                format!(
                    "{agent} has spent its daily budget. Its checks and tasks wait until {until}; \
                     your own jobs still run."
                ),
                format!("{agent} 已用完每日预算。它的检查和任务将暂停到 {until}；你自己设定的定时任务照常运行。"),
            );
            self.notice(text, &format!("budget/{agent}"))
        };
        self.record.budget_told = key;
        self.send(notice);
    }

    pub(super) fn notice(&self, text: String, about: &str) -> Submission {
        Submission {
            agent: DAYBEAT.to_owned(),
            topic: about.to_owned(),
            collapse_key: about.to_owned(),
            ..self.to_owner(text)
        }
    }

    pub(super) fn obey_retry_after(&mut self, failure: &Failure) {
        if let Some(wait) = failure.retry_after {
            self.record.retry_after = stamp(self.now + wait);
        }
    }
}
