//! The gate's register of agents: what each may do, and whether it is over-escalating.

use daybeat_proto::v1::{Message, Sender};
use daybeat_runtime::{
    Caller, Result,
    access::{DAYBEAT, EVERYONE},
    input::check_id,
    status::no_such,
};
use tonic::Status;

use crate::{gate::Gate, policy::escalation};

impl Gate {
    pub async fn sender(&self, agent: &str) -> Result<Option<Sender>> {
        if agent == DAYBEAT {
            return Ok(Some(Sender {
                id: agent.to_owned(),
                may_speak_to: vec![EVERYONE.to_owned()],
                ..Sender::default()
            }));
        }
        let stored = self.senders.get(agent).await?;
        Ok(stored.and_then(|stored| {
            Some(Sender { over_escalating: self.now() < stored.flagged_until, ..stored.sender? })
        }))
    }

    pub async fn save_sender(&self, sender: Sender) -> Result<Sender> {
        check_id("id", &sender.id)?;
        let stored = self.senders.edit(&sender.id, |txn| {
            txn.record.sender = Some(Sender { over_escalating: false, ..sender.clone() });
            txn.now.as_microsecond() < txn.record.flagged_until
        });
        Ok(Sender { over_escalating: stored.await?, ..sender })
    }

    /// Someone else's agent reads as absent.
    pub async fn visible_sender(&self, caller: &Caller, agent: &str) -> Result<Sender> {
        check_id("id", agent)?;
        let may_see = |sender: &Sender| {
            caller.reads_everything() || caller.is_agent(agent) || caller.is_person(&sender.owner)
        };
        self.sender(agent).await?.filter(may_see).ok_or_else(|| no_such("agent", agent))
    }

    /// The agent that the caller acts as, which its own token may leave out.
    pub async fn speaker(&self, caller: &Caller, agent: &mut String, deed: &str) -> Result<Sender> {
        caller.require(caller.is_admin() || caller.agent().is_some(), deed)?;
        if let Some(own) = caller.agent() {
            if agent.is_empty() {
                own.clone_into(agent);
            }
            caller.require(agent == own, "speak as another agent")?;
        }
        check_id("agent", agent)?;
        let unknown =
            || Status::not_found(format!("agent: there is no agent {agent:?}; add it first"));
        self.sender(agent).await?.ok_or_else(unknown)
    }

    /// The message is already safe, so a failure here is only logged.
    pub async fn count_critical(&self, verdict: &mut Message, allowance: Option<u32>) {
        metrics::counter!("daybeat_critical_messages_total").increment(1);
        let Some(allowance) = allowance.filter(|_| verdict.agent != DAYBEAT) else { return };
        let counted = self.senders.edit(&verdict.agent, |txn| {
            let now = txn.now.as_microsecond();
            let was_over = now < txn.record.flagged_until;
            (txn.exists() && escalation::note_critical(&mut txn.record, allowance, now), was_over)
        });
        match counted.await {
            Ok((false, _)) => {}
            Ok((true, was_over)) => {
                metrics::counter!("daybeat_over_escalations_total").increment(1);
                if !was_over {
                    tracing::warn!(agent = verdict.agent, "an agent is over-escalating");
                }
                verdict.explanation += &format!(
                    "; {} is flagged for over-escalating, with more than {allowance} critical messages in an hour",
                    verdict.agent
                );
            }
            Err(error) => tracing::warn!(
                agent = verdict.agent,
                error = error.message(),
                "cannot count a critical message"
            ),
        }
    }
}
