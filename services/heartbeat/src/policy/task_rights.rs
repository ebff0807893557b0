//! What each caller may do with an agent's tasks.

use daybeat_proto::v1::{Origin, Task, TaskState};
use daybeat_runtime::{Caller, Result};
use tonic::Status;

use super::{Dossier, tasks::awaits_approval};

impl Dossier {
    /// Returns the task's number.
    pub fn add_task_for(&mut self, caller: &Caller, mut task: Task) -> Result<u32> {
        task.job.clear();
        task.adds_job.take_if(|_| *caller != Caller::Service);
        match (task.origin(), caller.agent()) {
            (Origin::Unspecified, None) => task.set_origin(Origin::Person),
            (Origin::Unspecified, Some(_)) => task.set_origin(Origin::Agent),
            (Origin::Person, Some(_)) => caller.require(
                self.owner().may_have_asked(self.now),
                "add a task as its owner's unless they have just been active",
            )?,
            _ => {}
        }
        Ok(self.add_task(task)?.id)
    }

    /// The last owner's tasks are shown only to those who oversee the whole team. Other services work for
    /// the present owner.
    pub fn shows_task(&self, caller: &Caller, id: u32) -> bool {
        !self.is_last_owners(id) || caller.reads_everything() && *caller != Caller::Service
    }

    pub fn reject_task(&mut self, id: u32) -> Result<Task> {
        if self.task(id).is_some_and(|task| !awaits_approval(task)) {
            let problem = format!("task {id} does not await approval; cancel it instead");
            return Err(Status::failed_precondition(problem));
        }
        self.close_task(id, TaskState::Rejected, "")
    }

    pub fn cancel_task(&mut self, caller: &Caller, id: u32) -> Result<Task> {
        let task = self.close_task(id, TaskState::Cancelled, "")?;
        let allowed = caller.agent().is_none() || task.origin() != Origin::Person;
        caller.require(allowed, "cancel a person's task").map(|()| task)
    }
}
