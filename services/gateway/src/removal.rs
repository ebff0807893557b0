//! Removing people and agents, which spans services and takes their tokens along.

use std::{future::ready, sync::Arc};

use daybeat_proto::v1::{ById, Nothing, Rotation, Scope};
use daybeat_runtime::{Caller, Result, Runtime, input::check_id};
use futures::TryStreamExt;
use tonic::{Request, Response, Status};

use crate::{Services, tokens::Tokens};

#[derive(Clone)]
pub(crate) struct Removal {
    services: Services,
    tokens: Arc<Tokens>,
}

impl Removal {
    pub fn new(runtime: &Runtime, services: &Services) -> Self {
        Self { services: services.clone(), tokens: Arc::new(Tokens::new(runtime)) }
    }

    pub async fn delete_person(&self, request: Request<ById>) -> Result<Response<Nothing>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require_admin("remove people")?;
        if let Some(owned) = listing(&self.agents_of(&id).await?) {
            return Err(Status::failed_precondition(format!(
                "{id} still owns agents ({owned}); remove them or give them another owner first"
            )));
        }
        self.check_no_fallback(&id).await?;
        self.remove(caller, Scope::Person, id).await
    }

    pub async fn agents_of(&self, person: &str) -> Result<Vec<String>> {
        // A guest has none.
        if check_id("id", person).is_err() {
            return Ok(Vec::new());
        }
        // Asked as the person, heartbeat reads only their agents.
        let agents = self.services.agents(Caller::Person(person.to_owned()));
        let owned = agents.try_filter(|agent| ready(agent.owner == person));
        owned.map_ok(|agent| agent.id).try_collect().await
    }

    /// Presence-tracker would refuse to remove one too, but only after the tokens are gone.
    pub async fn check_no_fallback(&self, person: &str) -> Result<()> {
        let mut rotations = self.services.rotations();
        while let Some(Rotation { id, fallback, .. }) = rotations.try_next().await? {
            if fallback == person {
                return Err(Status::failed_precondition(format!(
                    "{person} is the fallback of the rotation {id}; give it another fallback first"
                )));
            }
        }
        Ok(())
    }

    pub async fn delete_agent(&self, request: Request<ById>) -> Result<Response<Nothing>> {
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require_admin("remove agents")?;
        self.remove(caller, Scope::Agent, id).await
    }

    /// The tokens go first: after a failure half way, none is left to wake up when the id is next used.
    pub async fn remove(&self, by: Caller, kind: Scope, id: String) -> Result<Response<Nothing>> {
        let this = self.clone();
        to_the_end(async move {
            this.tokens.revoke_all(kind, &id).await?;
            let request = by.request(ById { id: id.clone() });
            let removed = match kind {
                Scope::Person => this.services.presence.delete_person(request).await,
                _ => this.services.heartbeat.delete_agent(request).await,
            };
            // One may have been made in between.
            this.tokens.revoke_all(kind, &id).await?;
            removed
        })
        .await
    }
}

/// The first few, if there are any.
pub(crate) fn listing(ids: &[String]) -> Option<String> {
    (!ids.is_empty()).then(|| ids[..ids.len().min(10)].join(", "))
}

/// Runs `work` to its end even if the caller hangs up.
pub(crate) async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let work = tracing::Instrument::in_current_span(work);
    tokio::spawn(work).await.map_err(|_| Status::unavailable("the server is stopping"))?
}
