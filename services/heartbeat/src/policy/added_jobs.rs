//! The jobs that a person or an agent adds beside those in the settings.

use daybeat_proto::v1::{Job, Origin, Task, TaskState};
use daybeat_runtime::{
    Caller, Result,
    input::{excerpt, invalid},
};
use tonic::Status;

use super::{
    Dossier,
    jobs::{MAX_JOBS, check_job},
};

fn check_changeable(caller: &Caller, job: &Job) -> Result<()> {
    if job.added_by() == Origin::Unspecified {
        let problem = format!("the job {} is in the agent's settings; change it there", job.id);
        return Err(Status::failed_precondition(problem));
    }
    let allowed = job.added_by() == Origin::Agent || caller.agent().is_none();
    caller.require(allowed, "change a job that a person set")
}

impl Dossier {
    pub fn put_job(&mut self, caller: &Caller, mut job: Job) -> Result<Job> {
        let agent = std::mem::take(&mut job.agent);
        job.set_added_by(if caller.agent().is_some() { Origin::Agent } else { Origin::Person });
        (job.next_run, job.warning) = Default::default();
        check_job("", &job, &self.owner().zone, self.now)?;
        let asked_for = caller.agent().is_none() || self.owner().may_have_asked(self.now);
        caller.require(
            asked_for || !job.on_time,
            "set on_time unless its owner has just been active",
        )?;
        self.forget_finished_jobs();
        let index = match self.job_index(&job.id) {
            Some(index) => self.replace_job(caller, index, job).map(|()| index)?,
            None => self.add_job(job)?,
        };
        match self.shown_jobs().swap_remove(index) {
            Job { next_run: None, .. } => Err(invalid("at", "has passed")),
            shown => Ok(Job { agent, ..shown }),
        }
    }

    /// Returns its place among the jobs.
    fn add_job(&mut self, job: Job) -> Result<usize> {
        let jobs = &mut self.settings.jobs;
        if jobs.iter().filter(|old| old.added_by() != Origin::Unspecified).count() >= MAX_JOBS {
            let agent = &self.settings.id;
            let problem = format!("{agent} has {MAX_JOBS} added jobs; delete one first");
            return Err(Status::resource_exhausted(problem));
        }
        jobs.push(job);
        self.wind_jobs();
        Ok(self.settings.jobs.len() - 1)
    }

    fn replace_job(&mut self, caller: &Caller, index: usize, job: Job) -> Result<()> {
        check_changeable(caller, &self.settings.jobs[index])?;
        // "in 20m" counts from the latest change, but a repeated call must not put the job off.
        if !job.at.is_empty() && job != self.settings.jobs[index] {
            self.record.jobs.retain(|clock| clock.id != job.id);
        }
        self.settings.jobs[index] = job;
        self.wind_jobs();
        Ok(())
    }

    pub fn delete_job(&mut self, caller: &Caller, id: &str) -> Result<()> {
        let index = self.job_index(id).ok_or_else(|| {
            Status::not_found(format!("{} has no job {:?}", self.settings.id, excerpt(id, 70)))
        })?;
        check_changeable(caller, &self.settings.jobs.remove(index))?;
        self.wind_jobs();
        Ok(())
    }

    /// The job is made in the commit that approves the offer, by whatever route that came.
    pub(super) fn accept_offer(&mut self, task: u32, job: Job) -> Result<Task> {
        check_job("", &job, &self.owner().zone, self.now)?;
        if self.job_index(&job.id).is_none() {
            self.add_job(Job { added_by: Origin::Person.into(), ..job })?;
        }
        self.close_task(task, TaskState::Done, "")
    }

    /// Drops the one-off jobs that PutJob added and that have had their run.
    fn forget_finished_jobs(&mut self) {
        let busy = self.record.claim.is_some() || self.record.again.is_some();
        let mut clocks = self.record.jobs.iter();
        self.settings.jobs.retain(|job| {
            let finished = clocks.next().is_some_and(|clock| clock.next.is_none());
            busy || !finished || job.added_by() == Origin::Unspecified
        });
        self.wind_jobs();
    }
}
