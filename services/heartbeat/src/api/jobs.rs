//! Reminders, and the jobs that a person or an agent adds beside the settings.

use daybeat_proto::{
    When, stamp,
    v1::{Job, JobId, Message, Reminder, Submission},
};
use daybeat_runtime::{
    Caller, Result,
    access::{Access, DAYBEAT},
    id,
    input::invalid,
};

use super::agent_meant;
use crate::{Core, policy::Dossier};

impl Core {
    pub async fn remind(&self, caller: &Caller, reminder: Reminder) -> Result<Message> {
        caller.require(*caller != Caller::Viewer, "set reminders")?;
        if reminder.text.trim().is_empty() {
            return Err(invalid("text", "is required"));
        }
        let agent = Some(agent_meant(caller, &reminder.agent))
            .filter(|id| *id != DAYBEAT)
            .unwrap_or_default();
        caller.require(caller.agent().is_none_or(|own| own == agent), "speak as another agent")?;
        if !agent.is_empty() {
            self.authorize(caller, agent, Access::Work, "speak as this agent").await?;
        }
        let person = self.person_meant(caller, "to", &reminder.to, agent).await?;
        let at =
            person.reminder_time(&reminder.at, self.runtime.now(), caller.agent().is_some())?;
        // Reminders from "daybeat" share one sender, and nobody's key may meet another's.
        let scoped = |key: &str| match agent.is_empty() && !key.is_empty() {
            true => id::derived("reminder", &[&person.id, key]),
            false => key.to_owned(),
        };
        let submission = Submission {
            agent: if agent.is_empty() { DAYBEAT } else { agent }.to_owned(),
            to: person.id.clone(),
            requested_at: stamp(at),
            idempotency_key: scoped(&reminder.idempotency_key),
            collapse_key: scoped(&reminder.collapse_key),
            text: reminder.text,
            channel: reminder.channel,
            ..Submission::default()
        };
        Ok(self.gate.send_message(Caller::Service.request(submission)).await?.into_inner())
    }

    pub async fn save_job(&self, caller: &Caller, job: Job) -> Result<Job> {
        let situation =
            self.admit(caller, &job.agent, Access::Work, "give this agent jobs").await?;
        let save = |dossier: &mut Dossier| dossier.put_job(caller, job.clone());
        let mut changed = self.change(&job.agent, &situation, save).await?;
        self.warn_of(&changed.dossier, &mut changed.result).await?;
        Ok(changed.result)
    }

    pub async fn remove_job(&self, caller: &Caller, JobId { agent, id }: JobId) -> Result<()> {
        let situation =
            self.admit(caller, &agent, Access::Work, "remove this agent's jobs").await?;
        self.change(&agent, &situation, |dossier| dossier.delete_job(caller, &id)).await.map(drop)
    }

    /// Says whether the output of the job's next run would be held.
    pub(super) async fn warn_of(&self, dossier: &Dossier, job: &mut Job) -> Result<()> {
        let span = match job.next_run.when() {
            Some(at) if dossier.owner().span(at).is_none() => {
                self.person(&dossier.settings.owner, vec![at.into()]).await?.span(at).copied()
            }
            at => at.and_then(|at| dossier.owner().span(at).copied()),
        };
        job.warning = dossier.job_warning(job, span.as_ref());
        Ok(())
    }
}
