//! The calls that dream-cycle makes.

use daybeat_proto::{
    records::v1::AgentNotebook,
    v1::{Agent, DreamReply, DreamRequest, Dreamer, DreamerRequest, Recollection},
};
use daybeat_runtime::{Caller, Result, access::Access, status::no_such};

use crate::{
    Core,
    policy::{Dossier, dream_settings, dreams::thought_of, recollection::raised},
    store::{NOTEBOOKS, SETTINGS},
};

const ACTION: &str = "make calls that are for dream-cycle";
const LOG_PAGE: u64 = 50;

impl Core {
    pub async fn dreamer(&self, caller: &Caller, request: DreamerRequest) -> Result<Dreamer> {
        caller.require_service()?;
        let id = &request.agent;
        let record = self.authorize(caller, id, Access::Read, ACTION).await?;
        let (agent, notebook, fleet) = tokio::try_join!(
            self.runtime.get::<Agent>(SETTINGS, id),
            self.runtime.get::<AgentNotebook>(NOTEBOOKS, id),
            self.fleet_settings(),
        )?;
        let (agent, notebook) =
            (agent.ok_or_else(|| no_such("agent", id))?, notebook.unwrap_or_default());

        // The entry of a turn under way is not final, so reading stops before it.
        let end = record.claim.as_ref().map_or(record.entries + 1, |claim| claim.entry);
        let from = request.from.unwrap_or(end).clamp(1, end);
        let next = end.min(from + LOG_PAGE);
        let turns = self.turns(&record.epoch, next - 1, (next - from) as usize).await?;
        Ok(Dreamer {
            epoch: record.epoch,
            owner: record.owner,
            created_at: record.created_at,
            settings: Some(dream_settings::of(&agent, &fleet)),
            thoughts: turns.into_iter().rev().filter_map(thought_of).collect(),
            next,
            more: next < end,
            raised: raised(&notebook),
            proposals: notebook.proposals,
        })
    }

    pub async fn ask_to_dream(&self, caller: &Caller, request: DreamRequest) -> Result<DreamReply> {
        caller.require_service()?;
        let situation = self.admit(caller, &request.agent, Access::Work, ACTION).await?;
        let ask = |dossier: &mut Dossier| dossier.ask_to_dream(&request);
        Ok(self.change(&request.agent, &situation, ask).await?.result)
    }

    pub async fn recollect(&self, caller: &Caller, given: Recollection) -> Result<()> {
        caller.require_service()?;
        let situation = self.admit(caller, &given.agent, Access::Work, ACTION).await?;
        let take = |dossier: &mut Dossier| {
            dossier.recollect(&given);
            Ok(())
        };
        self.change(&given.agent, &situation, take).await.map(drop)
    }
}
