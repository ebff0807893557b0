//! Reads what a plan rests on outside an agent's own rows: its owner and the fleet.

use std::sync::Arc;

use daybeat_proto::v1::OutlookRequest;
use daybeat_runtime::{Caller, Result, status::found};
use tonic::Code;

use crate::{
    Core,
    policy::{Situation, owner::Owner},
};

impl Core {
    /// A person as they are now. `also_from` are further instants that their calendar must cover.
    pub async fn person(
        &self,
        id: &str,
        also_from: Vec<daybeat_proto::Timestamp>,
    ) -> Result<Owner> {
        let request = OutlookRequest { person: id.to_owned(), also_from, guest: None };
        Ok(Owner::new(
            id,
            found(self.presence.get_outlook(Caller::Service.request(request)).await)?,
        ))
    }

    /// `generation` must have been read before this is called.
    pub async fn situation(&self, owner: &str, generation: u64) -> Result<Arc<Situation>> {
        let (owner, (fleet, fleet_usage)) =
            tokio::try_join!(self.person(owner, Vec::new()), self.fleet_limits())?;
        Ok(Arc::new(Situation { owner, fleet, fleet_usage, generation }))
    }

    /// The same for what must work however the owner is set up: showing, removing and background work.
    pub async fn any_situation(&self, owner: &str, generation: u64) -> Result<Arc<Situation>> {
        match self.situation(owner, generation).await {
            Err(error) if error.code() == Code::FailedPrecondition => {
                let (owner, (fleet, fleet_usage)) =
                    (Owner::misfit(owner), self.fleet_limits().await?);
                Ok(Arc::new(Situation { owner, fleet, fleet_usage, generation }))
            }
            found => found,
        }
    }

    /// The situation of an agent, if it exists.
    pub async fn situation_of(&self, id: &str) -> Result<Option<Arc<Situation>>> {
        let Some(record) = self.agents.get(id).await? else { return Ok(None) };
        self.any_situation(&record.owner, record.generation).await.map(Some)
    }
}
