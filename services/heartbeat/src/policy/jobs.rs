//! Jobs: their slots, and what happens to slots that were missed.

use daybeat_calendar::{Cron, Zone, format_duration};
use daybeat_proto::{
    When,
    marks::ON_TIME_ADVICE,
    records::v1::{JobClock, Spending, TurnIntent},
    stamp,
    v1::{Job, JobMode, Origin, Preset, Rule, Span, Task, Turn, TurnOutcome, TurnReason, WakeKind},
};
use daybeat_runtime::{
    Result,
    input::{check_id, check_size, clip, excerpt, invalid},
};
use jiff::{SignedDuration, Timestamp};

use super::{
    Dossier, digest,
    owner::parse_time,
    plan::{Cause, Want},
    settings::MAX_INSTRUCTION,
    terms::check_length,
};

pub const MAX_JOBS: usize = 50;
pub const LATE_LIMIT: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_LATE_LIMIT: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Past this many, the slots of a cron job that were missed are no longer counted one by one.
const MAX_COUNTED: u32 = 20_000;

enum Schedule {
    Cron(Box<Cron>, Zone),
    Every(SignedDuration),
    Once(Timestamp),
}

impl Schedule {
    /// `field` is the job's path in the request, with its dot.
    fn of(field: &str, job: &Job, owner: &Zone, now: Timestamp) -> Result<Self> {
        let refuse = |name: &str, problem: String| invalid(format_args!("{field}{name}"), problem);
        let zone = match job.time_zone.as_str() {
            "" => owner.clone(),
            named => Zone::parse(named).map_err(|error| refuse("time_zone", error.to_string()))?,
        };
        match (job.cron.as_str(), job.every, job.at.as_str()) {
            ("", None, "") => Err(refuse("cron", "a job needs one of cron, every and at".into())),
            (cron, None, "") => Cron::parse(cron)
                .map(|cron| Self::Cron(Box::new(cron), zone))
                .map_err(|error| refuse("cron", error.to_string())),
            ("", Some(every), "") => {
                check_length(&format!("{field}every"), job.every).map(|()| Self::Every(every.get()))
            }
            ("", None, at) => {
                parse_time(at, &zone, now).map(Self::Once).map_err(|problem| refuse("at", problem))
            }
            (_, every, _) => {
                let second = if every.is_some() { "every" } else { "at" };
                Err(refuse(second, "a job takes only one of cron, every and at".into()))
            }
        }
    }

    fn first(&self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Once(at) => Some(*at).filter(|at| *at >= now),
            _ => self.after(now),
        }
    }

    fn after(&self, slot: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Cron(cron, zone) => cron.next_after(slot, zone),
            Self::Every(every) => Some(slot + *every),
            Self::Once(_) => None,
        }
    }

    /// The last slot up to `now`, starting from `slot`, and how many it passes over.
    fn latest(&self, mut slot: Timestamp, now: Timestamp) -> (Timestamp, u32) {
        if let Self::Every(every) = self {
            let passed = now.duration_since(slot).as_nanos() / every.as_nanos();
            let skipped = SignedDuration::from_nanos_i128(passed * every.as_nanos());
            return (slot + skipped, u32::try_from(passed).unwrap_or(u32::MAX));
        }
        let (mut passed, mut from) = (0, slot);
        while let Some(next) = self.after(from).filter(|next| *next <= now) {
            (slot, passed) = (next, passed + 1);
            from = if passed == MAX_COUNTED { slot.max(now - LONGEST_LATE_LIMIT) } else { slot };
        }
        (slot, passed)
    }
}

pub fn check_job(field: &str, job: &Job, owner: &Zone, now: Timestamp) -> Result<()> {
    check_id(&format!("{field}id"), &job.id)?;
    if job.prompt.trim().is_empty() {
        return Err(invalid(
            format_args!("{field}prompt"),
            "is required: say what the job is to do",
        ));
    }
    check_size(format_args!("{field}prompt"), &job.prompt, MAX_INSTRUCTION)?;
    check_size(format_args!("{field}cron"), &job.cron, 256)?;
    check_size(format_args!("{field}at"), &job.at, 256)?;
    check_length(&format!("{field}late_limit"), job.late_limit)?;
    if late_limit(job) > LONGEST_LATE_LIMIT {
        return Err(invalid(format_args!("{field}late_limit"), "must be at most 7d"));
    }
    if job.on_time && job.mode() == JobMode::Prompted {
        let problem = "a prompted job runs when it is approved, so it cannot be on time";
        return Err(invalid(format_args!("{field}on_time"), problem));
    }
    Schedule::of(field, job, owner, now).map(drop)
}

fn late_limit(job: &Job) -> SignedDuration {
    job.late_limit.map_or(LATE_LIMIT, daybeat_proto::Duration::get)
}

impl Dossier {
    /// Gives each job a clock, in the same place. A job whose schedule is as it was keeps its own.
    pub fn wind_jobs(&mut self) {
        let mut old = std::mem::take(&mut self.record.jobs);
        let clocks = self.settings.jobs.iter().map(|job| {
            // Moving to another zone moves a cron job, but never runs a one-off job again.
            let follows_owner = !job.cron.is_empty() && job.time_zone.is_empty();
            let zone = if follows_owner { self.owner().zone.name() } else { &job.time_zone };
            let every = job.every.unwrap_or_default().seconds.to_string();
            let schedule = digest(&[&job.cron, &every, &job.at, zone]);
            let kept = |clock: &JobClock| {
                clock.id == job.id && (clock.schedule == schedule || !self.owner().known)
            };
            old.iter().position(kept).map(|place| old.swap_remove(place)).unwrap_or_else(|| {
                let next = self.schedule(job).and_then(|schedule| schedule.first(self.now));
                JobClock { id: job.id.clone(), schedule, next: next.map(Into::into), missed: 0 }
            })
        });
        self.record.jobs = clocks.collect();
        let jobs = &self.settings.jobs;
        self.record
            .skips
            .retain(|run| run.job.is_empty() || jobs.iter().any(|job| job.id == run.job));
    }

    fn schedule(&self, job: &Job) -> Option<Schedule> {
        Schedule::of("", job, &self.owner().zone, self.now).ok()
    }

    /// Leaves each job with at most one slot that is due, and that one within its limit.
    pub(super) fn catch_up_jobs(&mut self) {
        self.wind_jobs();
        for index in 0..self.settings.jobs.len() {
            let due = self.record.jobs[index].next.when().filter(|next| *next <= self.now);
            let Some(due) = due.filter(|_| self.owner().known) else { continue };
            let job = self.settings.jobs[index].clone();
            let Some(schedule) = self.schedule(&job) else { continue };
            let (slot, passed) = schedule.latest(due, self.now);
            let clock = &mut self.record.jobs[index];
            (clock.next, clock.missed) = (stamp(slot), clock.missed.saturating_add(passed));

            let lateness = self.now.duration_since(slot);
            if lateness > late_limit(&job) {
                let missed_slots = clock.missed.saturating_add(1);
                self.log_new(Turn {
                    explanation: format!(
                        "it would have run {} late, and its limit is {}",
                        format_duration(lateness),
                        format_duration(late_limit(&job))
                    ),
                    job: job.id.clone(),
                    due_at: stamp(slot),
                    missed_slots,
                    ..self.entry(WakeKind::Job, TurnReason::TooLate, TurnOutcome::Missed)
                });
                self.pass_slot(&job.id);
            } else if job.mode() == JobMode::Prompted
                && self.has_target()
                && self.halted().is_none()
                && !self.sleeps_in_standby(index)
            {
                self.propose(&job);
            }
        }
    }

    /// A prompted job's run becomes a task that awaits approval, unless the last one still does.
    fn propose(&mut self, job: &Job) {
        if !self.tasks().any(|task| task.job == job.id) {
            let proposal = Task {
                title: clip(&format!("{}: {}", job.id, excerpt(&job.prompt, 100)), 256),
                details: job.prompt.clone(),
                origin: Origin::Person.into(),
                needs_confirmation: true,
                job: job.id.clone(),
                ..Task::default()
            };
            if let Err(refusal) = self.add_task(proposal) {
                self.log_new(Turn {
                    job: job.id.clone(),
                    error: refusal.message().to_owned(),
                    ..self.entry(WakeKind::Job, TurnReason::Schedule, TurnOutcome::Failed)
                });
            }
        }
        self.log_skip(WakeKind::Job, &job.id, TurnReason::NeedsApproval);
        self.pass_slot(&job.id);
    }

    pub(super) fn pass_slot(&mut self, id: &str) {
        let Some(index) = self.job_index(id) else { return };
        let slot = self.record.jobs[index].next.instant();
        let next = self.schedule(&self.settings.jobs[index]).and_then(|each| each.after(slot));
        let clock = &mut self.record.jobs[index];
        (clock.next, clock.missed) = (next.map(Into::into), 0);
    }

    pub fn job_index(&self, id: &str) -> Option<usize> {
        self.settings.jobs.iter().position(|job| job.id == id)
    }

    /// An `on_time` job is the person's wish even if the agent saved it.
    pub(super) fn sleeps_in_standby(&self, index: usize) -> bool {
        let job = &self.settings.jobs[index];
        job.added_by() == Origin::Agent && !job.on_time && self.owner().in_standby(self.now)
    }

    pub(super) fn job_wants(&self) -> impl Iterator<Item = Want> {
        let clocks = self.settings.jobs.iter().zip(&self.record.jobs).enumerate();
        clocks.filter_map(|(index, (job, clock))| {
            let want = Want::new(Cause::Job(index), clock.next.when()?, WakeKind::Job);
            let own = job.added_by() == Origin::Agent;
            Some(if own { want } else { Want { spending: Spending::Personal, ..want } })
        })
    }

    pub(super) fn job_intent(&self, index: usize, base: TurnIntent) -> TurnIntent {
        let (job, slot) = (&self.settings.jobs[index], base.due_at.instant());
        TurnIntent {
            reason: TurnReason::Schedule.into(),
            explanation: format!("the job {} was due {}", job.id, self.owner().local(slot)),
            job: job.id.clone(),
            on_time: job.on_time,
            missed_slots: self.record.jobs[index].missed,
            stale_at: stamp(slot + late_limit(job)),
            ..base
        }
    }

    /// What to tell whoever saves a job. `span` is the owner's calendar at its next run.
    pub fn job_warning(&self, job: &Job, span: Option<&Span>) -> String {
        let Some(next) = job.next_run.when() else {
            return "its time has passed, so it will not run".to_owned();
        };
        if !self.has_target() {
            return "the agent has no target, so the job will not run".to_owned();
        }
        let business_only = self.settings.preset() != Preset::Companion;
        let mut rules = span.filter(|_| !job.on_time).into_iter().flat_map(Span::closing_rules);
        let closed = match rules.find(|rule| business_only || !rule.is_for_business_only()) {
            None => return String::new(),
            Some(Rule::Blackout) => "in a blackout",
            Some(Rule::QuietHours) => "in quiet hours",
            Some(Rule::TimeOff) => "in time off",
            Some(Rule::Holiday) => "on a holiday",
            Some(Rule::DayOff) => "on a day off",
            Some(_) => "outside work hours",
        };
        format!(
            "its next run, {}, is {closed} for {}, so routine output will be held{ON_TIME_ADVICE}",
            self.owner().local(next),
            self.owner().name
        )
    }
}
