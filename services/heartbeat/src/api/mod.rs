//! The public calls: who may make each, and what it changes.

mod agents;
mod anchoring;
mod dreams;
mod jobs;
mod outside;
pub mod pull;
pub mod tasks;

use std::sync::Arc;

use daybeat_proto::records::v1::AgentRecord;
use daybeat_runtime::{
    Caller, Result,
    access::Access,
    input::{check_id, invalid},
    status::no_such,
};
use tonic::Status;

use crate::{
    Core,
    policy::{Situation, owner::Owner},
};

impl Core {
    /// `action` completes "this token may not ...". Only those who could see an agent learn that it
    /// does not exist.
    async fn authorize(
        &self,
        caller: &Caller,
        id: &str,
        access: Access,
        action: &str,
    ) -> Result<AgentRecord> {
        check_id("agent", id)?;
        let record = self.agents.get(id).await?.filter(|record| !record.removed);
        let owner = record.as_ref().map_or("", |record| &record.owner);
        caller.require(access.allows(caller, id, owner), action)?;
        record.ok_or_else(|| no_such("agent", id))
    }

    async fn admit(
        &self,
        caller: &Caller,
        id: &str,
        access: Access,
        action: &str,
    ) -> Result<Arc<Situation>> {
        let record = self.authorize(caller, id, access, action).await?;
        self.situation(&record.owner, record.generation).await
    }

    /// The person that a call names in `field`: by default the caller, or the owner of `agent`.
    async fn person_meant(
        &self,
        caller: &Caller,
        field: &str,
        named: &str,
        agent: &str,
    ) -> Result<Owner> {
        let id = match (named, caller) {
            ("", Caller::Person(id)) => id.clone(),
            ("", _) if agent.is_empty() => return Err(invalid(field, "is required")),
            ("", _) => self.agents.get(agent).await?.ok_or_else(|| no_such("agent", agent))?.owner,
            _ => named.to_owned(),
        };
        check_id(field, &id)?;
        caller.require(caller.sees(&id), "reach this person")?;
        let person = self.person(&id, Vec::new()).await?;
        if !person.known {
            return Err(Status::not_found(format!("{field}: there is no person {id:?}")));
        }
        Ok(person)
    }
}

/// The agent that a call names: by default the caller, if that is one.
fn agent_meant<'a>(caller: &'a Caller, named: &'a str) -> &'a str {
    if named.is_empty() { caller.agent().unwrap_or_default() } else { named }
}
