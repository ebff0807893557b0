//! What an agent does next, and when. Cheap rules only: nothing is called without a reason.

use daybeat_proto::{
    When,
    records::v1::{Spending, TurnIntent},
    stamp,
    v1::{Tier, TurnReason, WakeKind},
};
use jiff::{SignedDuration, Timestamp};

use super::Dossier;

/// Whoever saves an agent publishes it at once; its timer is only for a crash in between.
const PUBLISH_GRACE: SignedDuration = SignedDuration::from_secs(5);
/// When its endpoint's queue is full, an agent comes back after at least this long.
const CROWDED_WAIT: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_CROWDED_WAIT: SignedDuration = SignedDuration::from_mins(5);

pub enum Step {
    /// Nothing until the alarm.
    Rest,
    /// Read the situation again.
    Reconsider,
    /// Tell the gate and the owner's roster of the agent.
    Publish,
    /// Hand the outbox to the gate.
    Flush,
    AskSleep,
    Probe,
    Turn(Box<TurnIntent>),
}

/// Something that could wake the agent, in order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Asked,
    Again,
    /// By its place among the jobs.
    Job(usize),
    UrgentTask(u32),
    SleepStage,
    Probe,
    Check,
    Task(u32),
    Dream,
    CheckIn,
    Explore,
    Thought,
}

#[derive(Clone, Copy)]
pub struct Want {
    pub cause: Cause,
    pub at: Timestamp,
    pub kind: WakeKind,
    pub spending: Spending,
}

impl Want {
    pub fn new(cause: Cause, at: Timestamp, kind: WakeKind) -> Self {
        let idle = matches!(cause, Cause::CheckIn | Cause::Explore | Cause::Thought);
        Self { cause, at, kind, spending: if idle { Spending::Idle } else { Spending::Ordinary } }
    }

    fn of(cause: Cause, intent: &TurnIntent) -> Self {
        let at = intent.not_before.or(intent.due_at).instant();
        Self { cause, at, kind: intent.kind(), spending: intent.spending() }
    }
}

impl Dossier {
    /// Brings the clocks up to date, records what is skipped, and sets the alarm.
    pub fn plan(&mut self) -> Step {
        if self.is_calling() {
            return Step::Rest;
        }
        let (step, alarm) = self.choose();
        let alarm = match step {
            Step::Rest => alarm,
            Step::Publish => Some(self.now + PUBLISH_GRACE),
            _ => Some(self.record.alarm.when().map_or(self.now, |set| set.min(self.now))),
        };
        self.record.alarm = alarm.map(Into::into);
        if let Some(alarm) = alarm.filter(|_| !self.stale) {
            let tier = self.owner().stage(alarm.max(self.now)).tier();
            self.record.set_lane(if tier == Tier::Unspecified { Tier::Away } else { tier });
        }
        step
    }

    /// Its owner, the team or the fleet has changed, so no plan made before that may be stored. An agent
    /// that only sends has none, and is spared the write.
    pub fn note_new_situation(&mut self) {
        if self.has_target() || !self.pool.open.is_empty() || !self.settings.jobs.is_empty() {
            self.record.generation += 1;
            self.settle_drives();
            self.note_dream_plan();
        }
    }

    /// Puts off a turn that finds its endpoint crowded. The wait grows with its lateness, or the agents
    /// of a stuck endpoint would keep everyone busy, and is random, or they would return together.
    pub fn make_way(&mut self) {
        let Step::Turn(intent) = self.plan() else { return };
        let late = self.now.duration_since(intent.not_before.or(intent.due_at).instant());
        let longest = (late / 2).clamp(CROWDED_WAIT * 5, LONGEST_CROWDED_WAIT);
        self.record.alarm = stamp(self.now + self.draw("crowded", CROWDED_WAIT, longest));
    }

    /// Whether a handler is in the middle of a turn. Until it ends, the alarm is its deadline.
    pub fn is_calling(&self) -> bool {
        self.record.claim.as_ref().is_some_and(|claim| !claim.offered)
    }

    fn choose(&mut self) -> (Step, Option<Timestamp>) {
        let more_to_cancel = self.cancel_last_owners_tasks();
        if self.record.unpublished {
            return (Step::Publish, None);
        }
        if self.stale || more_to_cancel {
            return (Step::Reconsider, None);
        }
        self.end_stale_offer();
        self.drop_stale_attempt();
        self.catch_up_jobs();
        self.plan_idling();
        let chores = self.tend_tasks();

        let (due, alarm) = match &self.record.claim {
            Some(offer) => (None, self.next_change(offer)),
            None => self.first_due(),
        };
        if !self.notebook.outbox.is_empty() {
            return (Step::Flush, None);
        }
        match due {
            Some(want) => (self.step_for(want), None),
            None => (Step::Rest, alarm.into_iter().chain(chores).min()),
        }
    }

    /// The first want that is due and free to go, or else when to look again.
    fn first_due(&mut self) -> (Option<Want>, Option<Timestamp>) {
        let mut wants = self.wants();
        // Checks and tasks take turns by age, so that neither starves the other.
        let rank = |cause| if matches!(cause, Cause::Task(_)) { Cause::Check } else { cause };
        wants.sort_by_key(|want| (rank(want.cause), want.at));
        let mut alarms = Vec::new();
        for want in wants {
            if want.at > self.now {
                alarms.push(want.at);
            } else if let Some(hold) = self.hold(&want) {
                self.note_hold(&want, &hold);
                alarms.extend(hold.until);
            } else {
                return (Some(want), None);
            }
        }
        (None, alarms.into_iter().min())
    }

    fn wants(&self) -> Vec<Want> {
        if !self.has_target() {
            return Vec::new();
        }
        let mut wants: Vec<Want> = self.job_wants().collect();
        wants.extend(self.record.asked.as_ref().map(|intent| Want::of(Cause::Asked, intent)));
        wants.extend(self.record.again.as_ref().map(|intent| Want::of(Cause::Again, intent)));
        let check = |cause, at: Option<Timestamp>| Some(Want::new(cause, at?, WakeKind::Check));
        wants.extend(check(Cause::SleepStage, self.record.sleep_unasked.then_some(self.now)));
        wants.extend(check(Cause::Probe, self.next_probe()));
        wants.extend(check(Cause::Check, self.next_check()));
        wants.extend(self.task_want());
        wants.extend(self.dream_want());
        wants.extend(self.idle_wants());
        wants
    }

    /// When and why it next wakes, if its owner stays silent.
    pub fn next_wake(&self) -> Option<(Timestamp, WakeKind)> {
        let free_at = |want: Want| {
            let held_until = self.hold(&want).map_or(Some(want.at), |hold| hold.until)?;
            Some((want.at.max(held_until), want.kind))
        };
        self.wants().into_iter().filter_map(free_at).min()
    }

    /// What holds back the wakes that are due, if anything does.
    pub fn held_for(&self) -> Option<TurnReason> {
        let mut due = self.wants().into_iter().filter(|want| want.at <= self.now);
        due.find_map(|want| self.hold(&want)).map(|hold| hold.reason)
    }

    pub fn has_target(&self) -> bool {
        self.settings.target.as_ref().is_some_and(|target| target.kind.is_some())
    }

    fn step_for(&self, want: Want) -> Step {
        let base = TurnIntent {
            kind: want.kind.into(),
            due_at: stamp(want.at),
            spending: want.spending.into(),
            ..TurnIntent::default()
        };
        Step::Turn(Box::new(match want.cause {
            Cause::SleepStage => return Step::AskSleep,
            Cause::Probe => return Step::Probe,
            Cause::Asked => self.asked_intent(),
            Cause::Again => self.record.again.clone().unwrap_or_default(),
            Cause::Job(index) => self.job_intent(index, base),
            Cause::Check => self.check_intent(base, false),
            Cause::UrgentTask(id) | Cause::Task(id) => self.task_intent(id, base),
            Cause::Dream => self.dream_intent(base),
            Cause::CheckIn | Cause::Explore | Cause::Thought => self.idle_intent(want.cause, base),
        }))
    }

    fn asked_intent(&self) -> TurnIntent {
        let asked = self.record.asked.clone().unwrap_or_default();
        if asked.kind() == WakeKind::Check { self.check_intent(asked, true) } else { asked }
    }
}
