//! Removes old log entries and closed tasks, and then the keys of those. Open tasks are never aged out.

use std::sync::Arc;

use daybeat_proto::{
    When,
    v1::{Nothing, Task, Turn},
};
use daybeat_runtime::{
    Caller, Result, Table,
    history::{Fate, Sweeper},
    id::row_key,
    store::decode,
};
use jiff::{SignedDuration, Timestamp};

use crate::{
    Core,
    policy::tasks::is_open,
    store::{TASK_KEYS, TASKS, TURNS, epoch_of},
};

struct Retention(Arc<Core>, Table);

pub fn register(core: &Arc<Core>) {
    let duty = |table| (table, Retention(core.clone(), table));
    core.runtime.keep_histories([duty(TURNS)]);
    core.runtime.keep_histories([duty(TASKS), duty(TASK_KEYS)]);
}

#[async_trait::async_trait]
impl Sweeper for Retention {
    async fn keep_for(&self) -> Result<SignedDuration> {
        let team = self.0.presence.get_team(Caller::Service.request(Nothing {})).await?;
        Ok(team.into_inner().history.unwrap_or_default().get())
    }

    async fn fate(&self, key: &str, value: &[u8], horizon: Timestamp) -> Result<Fate> {
        let (created, last_used) = if self.1 == TURNS {
            let turn: Turn = decode(TURNS, value)?;
            (turn.at, turn.last_at.instant())
        } else {
            let (task, epoch): (Task, _) = (decode(self.1, value)?, epoch_of(key));
            let is_needed = if self.1 == TASK_KEYS {
                self.0.runtime.store().get(TASKS, &row_key(epoch, task.id)).await?.is_some()
            } else {
                let agent = self.0.agents.get(&task.agent).await?;
                is_open(&task) && agent.is_some_and(|agent| agent.epoch == epoch)
            };
            (task.created_at, if is_needed { Timestamp::MAX } else { task.closed_at.instant() })
        };
        Ok(match () {
            () if created.instant() >= horizon => Fate::Young,
            () if last_used >= horizon => Fate::Keep,
            () => Fate::Remove(Vec::new()),
        })
    }
}
