//! The task pool's calls.

use daybeat_proto::{
    stamp,
    v1::{Activity, Priority, Task, TaskId, TaskPage, TaskUpdate, Tasks},
};
use daybeat_runtime::{
    Caller, Result,
    access::Access,
    id::row_key,
    input::{MAX_LABEL, check_size, page_size, page_token},
    store::decode,
};
use tonic::Status;

use crate::{
    Core,
    policy::{Dossier, answer::Answer},
    store::{TASK_KEYS, TASKS},
};

/// What a person can decide about a task.
#[derive(Clone, Copy)]
pub enum Decision {
    Approve,
    Reject,
}

impl Core {
    pub async fn new_task(&self, caller: &Caller, task: Task) -> Result<Task> {
        let situation =
            self.admit(caller, &task.agent, Access::Work, "give this agent tasks").await?;
        check_size("idempotency_key", &task.idempotency_key, MAX_LABEL)?;
        let task = &task;
        let (id, dossier) = self
            .transact_with(&task.agent, &situation, &|txn, dossier| {
                Box::pin(async move {
                    let epoch = dossier.record.epoch.clone();
                    let key = row_key(&epoch, &task.idempotency_key);
                    let earlier: Option<Task> = txn.get(TASK_KEYS, &key).await?;
                    // A key goes some time after its task, and the last owner's keys are free again.
                    if let Some(Task { id, .. }) = earlier
                        && !dossier.is_last_owners(id)
                        && txn.get::<Task>(TASKS, &row_key(&epoch, id)).await?.is_some()
                    {
                        return Ok(id);
                    }
                    let id = dossier.add_task_for(caller, task.clone())?;
                    if !task.idempotency_key.is_empty() {
                        let pointer = Task {
                            id,
                            agent: task.agent.clone(),
                            owner: dossier.settings.owner.clone(),
                            // A rewritten row may keep its place, and the sweep stops at a young one.
                            created_at: earlier.map_or(stamp(dossier.now), |it| it.created_at),
                            ..Task::default()
                        };
                        txn.put(TASK_KEYS, &key, &pointer);
                    }
                    dossier.plan();
                    Ok(id)
                })
            })
            .await?;
        self.count_as_activity(caller).await?;
        self.whole_task(caller, &dossier, id).await
    }

    /// Changing a task is something that the person did, so it also ends their standby.
    async fn count_as_activity(&self, caller: &Caller) -> Result<()> {
        let Caller::Person(person) = caller else { return Ok(()) };
        let activity = Activity { id: person.clone(), ..Activity::default() };
        self.presence.report_activity(Caller::Service.request(activity)).await.map(drop)
    }

    /// The pool has the latest on an open task, and the task's row has the rest.
    async fn whole_task(&self, caller: &Caller, dossier: &Dossier, id: u32) -> Result<Task> {
        let row = self.runtime.get::<Task>(TASKS, &row_key(&dossier.record.epoch, id)).await?;
        let row = row.filter(|_| dossier.shows_task(caller, id)).ok_or_else(|| {
            Status::not_found(format!("{} has no task {id}", dossier.settings.id))
        })?;
        Ok(match dossier.shown_task(id) {
            Some(open) => Task { details: row.details, ..open },
            None => row,
        })
    }

    pub async fn show_task(&self, caller: &Caller, TaskId { agent, id }: TaskId) -> Result<Task> {
        let situation = self.admit(caller, &agent, Access::Read, "see this agent's tasks").await?;
        self.whole_task(caller, &self.read(&agent, &situation).await?, id).await
    }

    pub async fn page_of_tasks(&self, caller: &Caller, page: TaskPage) -> Result<Tasks> {
        let situation =
            self.admit(caller, &page.agent, Access::Read, "see this agent's tasks").await?;
        let dossier = self.read(&page.agent, &situation).await?;
        let size = page_size(page.page_size);
        let token =
            page_token(&page.page_token)?.map(|token| u32::try_from(token).unwrap_or(u32::MAX));
        let (tasks, next) = if page.closed {
            let newest = token.unwrap_or(u32::MAX).min(dossier.pool.last_id);
            let shown = (1..=newest).rev().take_while(|id| dossier.shows_task(caller, *id));
            let mut closed = shown.filter(|id| dossier.task(*id).is_none());
            let keys: Vec<_> =
                closed.by_ref().take(size).map(|id| row_key(&dossier.record.epoch, id)).collect();
            let rows = self.runtime.store().get_many(TASKS, &keys).await?.into_iter().flatten();
            let tasks = rows.map(|row| decode(TASKS, &row.value)).collect::<Result<_>>()?;
            (tasks, closed.next().map(|id| id as usize))
        } else {
            let skipped = token.unwrap_or(0) as usize;
            let tasks = dossier.ordered_tasks(skipped).take(size).collect();
            (tasks, Some(skipped + size).filter(|next| *next < dossier.pool.open.len()))
        };
        Ok(Tasks {
            tasks,
            next_page_token: next.map(|next| next.to_string()).unwrap_or_default(),
            time_zone: dossier.owner().zone.name().to_owned(),
        })
    }

    pub async fn report_on_task(&self, caller: &Caller, update: TaskUpdate) -> Result<Task> {
        let situation =
            self.admit(caller, &update.agent, Access::Work, "change this agent's tasks").await?;
        let by_owner = caller.agent().is_none();
        caller.require(
            by_owner || update.priority() == Priority::Unspecified,
            "change a task's priority",
        )?;
        let report =
            |dossier: &mut Dossier| dossier.update_task(&update, by_owner, &Answer::default());
        let dossier = self.change(&update.agent, &situation, report).await?.dossier;
        self.count_as_activity(caller).await?;
        self.whole_task(caller, &dossier, update.id).await
    }

    pub async fn decide_task(
        &self,
        caller: &Caller,
        TaskId { agent, id }: TaskId,
        decision: Decision,
    ) -> Result<Task> {
        let situation = self
            .admit(caller, &agent, Access::Oversee, "approve or reject this agent's tasks")
            .await?;
        let decide = |dossier: &mut Dossier| match decision {
            Decision::Approve => dossier.approve_task(id),
            Decision::Reject => dossier.reject_task(id),
        };
        let dossier = self.change(&agent, &situation, decide).await?.dossier;
        self.count_as_activity(caller).await?;
        self.whole_task(caller, &dossier, id).await
    }

    pub async fn drop_task(&self, caller: &Caller, TaskId { agent, id }: TaskId) -> Result<Task> {
        let situation =
            self.admit(caller, &agent, Access::Work, "cancel this agent's tasks").await?;
        let cancel = |dossier: &mut Dossier| dossier.cancel_task(caller, id);
        let dossier = self.change(&agent, &situation, cancel).await?.dossier;
        self.count_as_activity(caller).await?;
        self.whole_task(caller, &dossier, id).await
    }
}
