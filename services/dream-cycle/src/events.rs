//! Events only bring timers forward. The timers then read the other services, so the order and
//! repeats of events do not matter.

use std::sync::Arc;

use daybeat_proto::v1::Event;
use daybeat_runtime::{Result, topic};
use jiff::SignedDuration;
use tonic::Code;

use crate::{Core, store::poke};

/// By then the gate has the turn's message, and one round serves a run of turns.
const AFTER_A_TURN: SignedDuration = SignedDuration::from_mins(1);
const TOPICS: &[&str] = &[
    topic::AGENT_CHANGED,
    topic::AGENT_PROPOSED,
    topic::PERSON_ACTIVE,
    topic::PERSON_CHANGED,
    topic::TASK_CHANGED,
    topic::TURN_FINISHED,
];

pub fn register(core: &Arc<Core>) {
    let listener = core.clone();
    core.runtime.subscribe("dream_cycle", TOPICS, move |event| {
        let core = listener.clone();
        async move {
            match core.on_event(event).await {
                Err(refusal) if refusal.code() == Code::ResourceExhausted => {
                    tracing::warn!("{}", refusal.message());
                    Ok(())
                }
                handled => handled,
            }
        }
    });
}

#[derive(Clone, Copy)]
pub enum News {
    Turn,
    Task(u32),
    Other,
}

impl Core {
    async fn on_event(&self, Event { topic, key, .. }: Event) -> Result<()> {
        let (agent, news) = match topic.as_str() {
            topic::AGENT_PROPOSED => return self.fetch_proposals(&key).await,
            topic::AGENT_CHANGED => {
                self.enrol(&key, false).await?;
                (key.as_str(), News::Other)
            }
            topic::TURN_FINISHED => (key.as_str(), News::Turn),
            topic::TASK_CHANGED => {
                let (agent, task) = key.rsplit_once('/').unwrap_or_default();
                (agent, News::Task(task.parse().unwrap_or_default()))
            }
            _ => {
                let Some(roster) = self.rosters.get(&key).await? else { return Ok(()) };
                for agent in &roster.agents {
                    self.tell_mind(agent, News::Other).await?;
                }
                return self.tell_taste(&key).await;
            }
        };
        match self.tell_mind(agent, news).await? {
            Some(owner) => self.tell_taste(&owner).await,
            None => Ok(()),
        }
    }

    /// Returns the owner, if the agent has a mind.
    pub async fn tell_mind(&self, agent: &str, news: News) -> Result<Option<String>> {
        let told = self.minds.update(agent, |txn| {
            Box::pin(async move {
                if !txn.exists() {
                    return Ok(None);
                }
                let mut at = txn.now;
                match news {
                    News::Turn if txn.record.ask.is_none() => at += AFTER_A_TURN,
                    // Once for each event, so that one which comes while the task is being read is not lost.
                    News::Task(task) => txn.record.changed_tasks.push(task),
                    News::Turn | News::Other => {}
                }
                poke(&mut txn.record.pokes, &mut txn.timer, at);
                Ok(Some(txn.record.owner.clone()))
            })
        });
        told.await
    }

    async fn tell_taste(&self, person: &str) -> Result<()> {
        let told = self.tastes.edit(person, |txn| {
            if !txn.record.open.is_empty() {
                poke(&mut txn.record.pokes, &mut txn.timer, txn.now);
            }
        });
        told.await
    }
}
