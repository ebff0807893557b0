//! Loads an agent's rows as a dossier, and stores what a change did to it in one commit.

use std::sync::Arc;

use daybeat_proto::{
    When,
    records::v1::{AgentNotebook, AgentRecord, AgentTimer, TaskPool},
    v1::{Agent, Task, Tier, TurnOutcome},
};
use daybeat_runtime::{Result, Table, Timer, Txn, id::row_key, status::no_such, telemetry, topic};
use futures::future::BoxFuture;
use jiff::Timestamp;

use crate::{
    Core,
    counting::count_change,
    policy::{
        Dossier, Situation, breaker::has_open_breaker, limits::Cost, plan::Step, tasks::is_open,
        terms::Terms,
    },
};

pub const AGENTS: Table = Table::hot("agents");
pub const SETTINGS: Table = Table::new("agent_settings");
pub const NOTEBOOKS: Table = Table::new("agent_notebooks");
pub const POOLS: Table = Table::new("agent_pools");
/// These three are keyed by the agent's epoch and a number or key.
pub const TURNS: Table = Table::new("agent_turns");
pub const TASKS: Table = Table::new("agent_tasks");
pub const TASK_KEYS: Table = Table::new("agent_task_keys");

/// Each tier's alarms have a table of their own, so that a replica can take only some.
pub const fn alarms(lane: Tier) -> Table {
    Table::new(match lane {
        Tier::Online => "agent_alarms_online",
        Tier::Away | Tier::Unspecified => "agent_alarms_away",
        Tier::Standby => "agent_alarms_standby",
    })
}

pub fn epoch_of(row_key: &str) -> &str {
    row_key.split('/').next().unwrap_or_default()
}

/// An agent's rows as a change found them.
struct Stored {
    id: String,
    alarm: Option<(Table, Timestamp)>,
    breaker_was_open: bool,
    /// The log entry of a wake that waited to be pulled.
    offer: Option<u64>,
    settings: Agent,
    notebook: AgentNotebook,
    pool: TaskPool,
}

fn alarm_of(record: &AgentRecord) -> Option<(Table, Timestamp)> {
    Some((alarms(record.lane()), record.alarm.when()?))
}

impl Stored {
    async fn load(
        txn: &mut Txn<'_, AgentRecord>,
        id: &str,
        situation: &Arc<Situation>,
    ) -> Result<(Self, Dossier)> {
        let stored = Self {
            id: id.to_owned(),
            alarm: alarm_of(&txn.record),
            breaker_was_open: has_open_breaker(&txn.record),
            offer: txn.record.claim.as_ref().filter(|claim| claim.offered).map(|claim| claim.entry),
            settings: txn.get(SETTINGS, id).await?.unwrap_or_default(),
            notebook: txn.get(NOTEBOOKS, id).await?.unwrap_or_default(),
            pool: txn.get(POOLS, id).await?.unwrap_or_default(),
        };
        let dossier = Dossier {
            now: txn.now,
            situation: situation.clone(),
            stale: txn.record.generation != situation.generation,
            terms: Terms::of(&stored.settings, &situation.fleet),
            settings: stored.settings.clone(),
            record: txn.record.clone(),
            notebook: stored.notebook.clone(),
            pool: stored.pool.clone(),
            log: Vec::new(),
            task_rows: Vec::new(),
        };
        Ok((stored, dossier))
    }

    async fn save(&self, txn: &mut Txn<'_, AgentRecord>, dossier: &Dossier) -> Result<()> {
        let (id, epoch) = (&self.id, &dossier.record.epoch);
        if dossier.record.removed && !dossier.record.unpublished {
            self.erase(txn);
            return Ok(());
        }
        let dreams_moved = txn.record.dream_plan != dossier.record.dream_plan;
        txn.record.clone_from(&dossier.record);
        if dossier.settings != self.settings {
            txn.put(SETTINGS, id, &dossier.settings);
        }
        if dreams_moved || dossier.settings != self.settings {
            txn.publish(topic::AGENT_CHANGED, id);
        }
        if dossier.notebook != self.notebook {
            let mut notebook = dossier.notebook.clone();
            for outgoing in notebook.outbox.iter_mut().filter(|it| it.number > self.notebook.noted)
            {
                outgoing.traceparent = telemetry::traceparent();
            }
            txn.put(NOTEBOOKS, id, &notebook);
        }
        if dossier.notebook.proposals != self.notebook.proposals {
            txn.publish(topic::AGENT_PROPOSED, id);
        }
        if dossier.pool != self.pool {
            txn.put(POOLS, id, &dossier.pool);
        }
        let alarm = alarm_of(&dossier.record);
        if alarm != self.alarm {
            if let Some((table, _)) = self.alarm {
                txn.delete(table, id);
            }
            if let Some((table, at)) = alarm {
                txn.put_timed(table, id, &AgentTimer {}, Some(Timer::at(at)));
            }
        }

        for (number, turn) in &dossier.log {
            txn.put(TURNS, &row_key(epoch, number), turn);
        }
        if dossier
            .log
            .iter()
            .any(|(_, turn)| !turn.id.is_empty() && turn.outcome() != TurnOutcome::Pending)
        {
            txn.publish(topic::TURN_FINISHED, id);
        }
        for task in &dossier.task_rows {
            let (key, mut task) = (row_key(epoch, task.id), task.clone());
            if !is_open(&task) {
                task.details = txn.get::<Task>(TASKS, &key).await?.unwrap_or_default().details;
            }
            txn.put(TASKS, &key, &task);
            txn.publish(topic::TASK_CHANGED, &format!("{id}/{}", task.id));
        }
        Ok(())
    }

    /// Its log and tasks cannot be reached without its epoch, and are swept with other history.
    fn erase(&self, txn: &mut Txn<'_, AgentRecord>) {
        for table in [SETTINGS, NOTEBOOKS, POOLS].into_iter().chain(self.alarm.map(|alarm| alarm.0))
        {
            txn.delete(table, &self.id);
        }
        txn.publish(topic::AGENT_CHANGED, &self.id);
        txn.delete_record();
    }

    /// Whether a wake that was charged as it was offered has turned out to be no call.
    fn gave_up_offer(&self, dossier: &Dossier) -> bool {
        dossier.log.iter().any(|(entry, turn)| {
            Some(*entry) == self.offer
                && matches!(turn.outcome(), TurnOutcome::Missed | TurnOutcome::Skipped)
        })
    }
}

impl Core {
    /// Runs `edit`, which may run twice, and stores what it did. The alarm is left to `edit`.
    pub async fn transact<T: Send + 'static>(
        &self,
        id: &str,
        situation: &Arc<Situation>,
        edit: impl Fn(&mut Dossier) -> Result<T> + Sync,
    ) -> Result<(T, Dossier)> {
        self.transact_with(id, situation, &|_, dossier| Box::pin(std::future::ready(edit(dossier))))
            .await
    }

    /// The same for an `edit` that also reads or writes rows of the agent's history.
    pub async fn transact_with<'env, T, F>(
        &self,
        id: &'env str,
        situation: &'env Arc<Situation>,
        edit: &'env F,
    ) -> Result<(T, Dossier)>
    where
        T: Send,
        F: for<'t> Fn(&'t mut Txn<'env, AgentRecord>, &'t mut Dossier) -> BoxFuture<'t, Result<T>>
            + Sync,
    {
        let (result, stored, dossier) = self
            .agents
            .update(id, |txn| {
                Box::pin(async move {
                    let (stored, mut dossier) = Stored::load(txn, id, situation).await?;
                    let result = edit(txn, &mut dossier).await?;
                    if dossier.record.epoch.is_empty() {
                        return Err(no_such("agent", id));
                    }
                    stored.save(txn, &dossier).await?;
                    Ok((result, stored, dossier))
                })
            })
            .await?;
        count_change(&dossier, stored.breaker_was_open);
        if dossier.has_free_offer() || dossier.record.removed {
            self.bells.ring(id);
        }
        if stored.gave_up_offer(&dossier) {
            self.charge_fleet(1, Cost::default()).await;
        }
        Ok((result, dossier))
    }

    /// Changes an agent that exists, and plans its next step.
    pub async fn change<T: Send + 'static>(
        &self,
        id: &str,
        situation: &Arc<Situation>,
        edit: impl Fn(&mut Dossier) -> Result<T> + Sync,
    ) -> Result<Changed<T>> {
        let ((result, step), dossier) = self
            .transact(id, situation, |dossier| {
                if dossier.record.epoch.is_empty() {
                    return Err(no_such("agent", id));
                }
                Ok((edit(dossier)?, dossier.plan()))
            })
            .await?;
        Ok(Changed { result, step, dossier })
    }

    /// The agent's rows as they are at one moment.
    pub async fn read(&self, id: &str, situation: &Arc<Situation>) -> Result<Dossier> {
        Ok(self.transact(id, situation, |_| Ok(())).await?.1)
    }
}

pub struct Changed<T> {
    pub result: T,
    pub step: Step,
    pub dossier: Dossier,
}
