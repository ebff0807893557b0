//! Making a mind for an agent, and forgetting it when the agent goes or changes hands.

use daybeat_proto::{
    records::v1::{MindCursors, MindRecord},
    v1::{Dreamer, DreamerRequest, OutlookRequest, Recollection},
};
use daybeat_runtime::{
    Caller, Result, Timer,
    id::{self, row_key},
    status::found,
};
use tonic::Status;

use crate::{
    Core,
    policy::Situation,
    store::{BOOKS, DIARIES, FRAGMENTS},
};

/// With the longest ids, the roster then still fits its row.
const MAX_ROSTER: usize = 3500;
const DELETED_AT_ONCE: usize = 200;

pub fn is_of(mind: &MindRecord, dreamer: &Dreamer) -> bool {
    mind.epoch == dreamer.epoch && mind.owner == dreamer.owner && !mind.erasing
}

impl Core {
    /// The agent as heartbeat knows it, with its thoughts from the log entry `from` on.
    pub async fn dreamer(&self, agent: &str, from: Option<u64>) -> Result<Option<Dreamer>> {
        let request = DreamerRequest { agent: agent.to_owned(), from };
        found(self.heartbeat.get_dreamer(Caller::Service.request(request)).await)
    }

    /// `None` if the owner has been removed.
    pub async fn situation(&self, agent: &str, dreamer: &Dreamer) -> Result<Option<Situation>> {
        let request = OutlookRequest { person: dreamer.owner.clone(), ..OutlookRequest::default() };
        let outlook = found(self.presence.get_outlook(Caller::Service.request(request)).await)?;
        let settings = dreamer.settings.clone().unwrap_or_default();
        Ok(outlook.map(|outlook| Situation::new(agent, &dreamer.owner, settings, outlook)))
    }

    /// The agent's mind, made if the agent dreams or it is `needed`. One that was another agent's or
    /// another owner's is forgotten first.
    pub async fn enrol(&self, agent: &str, needed: bool) -> Result<Option<MindRecord>> {
        // In this order, so that what heartbeat says is never older than the mind that it condemns.
        let mind = self.minds.get(agent).await?;
        let dreamer = self.dreamer(agent, None).await?;
        match mind {
            Some(mind) if dreamer.as_ref().is_some_and(|it| is_of(&mind, it)) => {
                return Ok(Some(mind));
            }
            Some(mind) => self.forget(agent, &mind).await?,
            None => {}
        }
        let dreams = |dreamer: &Dreamer| dreamer.settings.as_ref().is_some_and(|it| it.enabled());
        let Some(dreamer) = &dreamer.filter(|dreamer| needed || dreams(dreamer)) else {
            return Ok(None);
        };
        self.enlist(&dreamer.owner, agent).await?;
        let proposal = self.tastes.get(&dreamer.owner).await?.unwrap_or_default().last_id;
        let made = self.minds.update(agent, |txn| {
            Box::pin(async move {
                if !txn.exists() {
                    let (id, owner) = (id::fresh("mind", txn.now), dreamer.owner.clone());
                    let recollection = Recollection {
                        agent: agent.to_owned(),
                        owner: owner.clone(),
                        mind: id.clone(),
                        ..Recollection::default()
                    };
                    txn.record = MindRecord {
                        id,
                        epoch: dreamer.epoch.clone(),
                        owner,
                        cursors: Some(MindCursors { proposal, ..MindCursors::default() }),
                        recollection: Some(recollection),
                        ..MindRecord::default()
                    };
                    txn.timer = Some(Timer::at(txn.now));
                }
                Ok(txn.record.clone())
            })
        });
        made.await.map(Some)
    }

    /// Lets the owner's events reach the mind.
    pub async fn enlist(&self, owner: &str, agent: &str) -> Result<()> {
        let listed = self.rosters.update(owner, |txn| {
            Box::pin(async move {
                let agents = &mut txn.record.agents;
                if agents.iter().any(|listed| listed == agent) {
                    return Ok(());
                }
                if agents.len() >= MAX_ROSTER {
                    let problem = format!(
                        "{owner} has {MAX_ROSTER} agents with a memory, which is the limit"
                    );
                    return Err(Status::resource_exhausted(problem));
                }
                agents.push(agent.to_owned());
                Ok(())
            })
        });
        listed.await
    }

    /// Deletes all the mind's rows. If it is cut short, the record's timer finishes it.
    pub async fn forget(&self, agent: &str, mind: &MindRecord) -> Result<()> {
        while !self.forget_some(agent, &mind.id).await? {}
        self.strike_off(&mind.owner, agent).await?;
        // Its successor may have been enlisted before that.
        match self.minds.get(agent).await?.filter(|next| next.owner == mind.owner && !next.erasing)
        {
            Some(next) => self.enlist(&next.owner, agent).await,
            None => Ok(()),
        }
    }

    pub async fn strike_off(&self, owner: &str, agent: &str) -> Result<()> {
        let struck = self.rosters.edit(owner, |txn| {
            txn.record.agents.retain(|listed| listed != agent);
            if txn.record.agents.is_empty() {
                txn.delete_record();
            }
            txn.record.agents.is_empty()
        });
        if struck.await? {
            self.floors.delete(owner).await?;
        }
        Ok(())
    }

    /// Returns whether nothing is left.
    async fn forget_some(&self, agent: &str, id: &str) -> Result<bool> {
        let step = self.minds.update(agent, |txn| {
            Box::pin(async move {
                if txn.record.id != id {
                    return Ok(true);
                }
                let record = &mut txn.record;
                let fragments =
                    record.deleted..record.gathered.min(record.deleted + DELETED_AT_ONCE as u64);
                let diaries =
                    record.diaries.split_off(record.diaries.len().saturating_sub(DELETED_AT_ONCE));
                (record.erasing, record.deleted) = (true, fragments.end);
                let is_done = record.diaries.is_empty() && record.deleted == record.gathered;
                fragments.for_each(|number| txn.delete(FRAGMENTS, &row_key(id, number)));
                diaries.iter().for_each(|date| txn.delete(DIARIES, &row_key(id, date)));
                txn.delete(BOOKS, id);
                txn.timer = Some(Timer::at(txn.now));
                if is_done {
                    txn.delete_record();
                }
                Ok(is_done)
            })
        });
        step.await
    }
}
