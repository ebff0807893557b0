//! Saving, showing, pausing and waking agents, and reading their logs.

use daybeat_proto::v1::{Agent, AgentPage, Agents, Observation, Page, Turn, Turns, WakeRequest};
use daybeat_runtime::{
    Caller, Result,
    access::Access,
    id::row_key,
    input::{cursor_of, invalid, page_size, page_token},
    status::no_such,
    store::decode,
};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::Code;

use crate::{
    Core,
    policy::{Dossier, dream_settings, log::as_read_by, settings::check_identity},
    prompt,
    store::{SETTINGS, TURNS},
};

/// How many agents one call looks through for those that the caller may see.
const MAX_SCANNED: usize = 20_000;

impl Core {
    pub async fn save_agent(&self, caller: &Caller, agent: Agent) -> Result<Agent> {
        caller.require_admin("add or change agents")?;
        check_identity(&agent)?;
        prompt::check_overrides(&agent.prompts)?;
        dream_settings::check(agent.dreaming.as_ref())?;
        let generation = self.agents.get(&agent.id).await?.unwrap_or_default().generation;
        let situation = self.situation(&agent.owner, generation).await?;
        if !situation.owner.known {
            let problem = format!("there is no person {:?}; add them first", agent.owner);
            return Err(invalid("owner", problem));
        }
        let save = |dossier: &mut Dossier| {
            dossier.configure(agent.clone(), caller)?;
            dossier.plan();
            Ok(())
        };
        let ((), mut dossier) = self.transact(&agent.id, &situation, save).await?;
        if dossier.record.unpublished {
            dossier = self.publish(dossier).await?.ok_or_else(|| no_such("agent", &agent.id))?;
        }
        let mut shown = dossier.show(caller);
        for job in &mut shown.jobs {
            self.warn_of(&dossier, job).await?;
        }
        Ok(shown)
    }

    pub async fn remove_agent(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require_admin("remove agents")?;
        let record = self.authorize(caller, id, Access::Oversee, "remove agents").await?;
        let situation = self.any_situation(&record.owner, record.generation).await?;
        let remove = |dossier: &mut Dossier| {
            (dossier.record.removed, dossier.record.unpublished) = (true, true);
            Ok(())
        };
        self.publish(self.change(id, &situation, remove).await?.dossier).await.map(drop)
    }

    pub async fn show_agent(&self, caller: &Caller, id: &str) -> Result<Agent> {
        let record = self.authorize(caller, id, Access::Read, "see this agent").await?;
        let situation = self.any_situation(&record.owner, record.generation).await?;
        Ok(self.read(id, &situation).await?.show(caller))
    }

    pub async fn page_of_agents(&self, caller: &Caller, page: Page) -> Result<Agents> {
        let (size, cursor) = (page_size(page.page_size), cursor_of(&page.page_token)?);
        let (ids, next) = match caller {
            Caller::Person(owner) => {
                let mut owned = self.agents_of(owner).await?.into_iter().skip(cursor as usize);
                let ids = owned.by_ref().take(size).collect();
                (ids, owned.next().map(|_| cursor + size as u64))
            }
            _ => self.visible_agents(caller, cursor, size).await?,
        };
        let shown = stream::iter(ids).map(|id| async move {
            match self.show_agent(caller, &id).await {
                Err(error) if matches!(error.code(), Code::NotFound | Code::PermissionDenied) => {
                    Ok(None)
                }
                shown => shown.map(Some),
            }
        });
        let agents: Vec<_> = shown.buffered(16).try_collect().await?;
        let next_page_token = next.map(|cursor| cursor.to_string()).unwrap_or_default();
        Ok(Agents { agents: agents.into_iter().flatten().collect(), next_page_token })
    }

    /// Up to `size` ids after `cursor`, and where to go on.
    async fn visible_agents(
        &self,
        caller: &Caller,
        mut cursor: u64,
        size: usize,
    ) -> Result<(Vec<String>, Option<u64>)> {
        let (mut ids, mut scanned, mut more) = (Vec::new(), 0, true);
        'scan: while more && scanned < MAX_SCANNED {
            let listed = self.runtime.store().list(SETTINGS, cursor, (size + 1).max(100)).await?;
            (more, scanned) = (!listed.is_empty(), scanned + listed.len());
            for each in listed {
                let agent: Agent = decode(SETTINGS, &each.row.value)?;
                if Access::Read.allows(caller, &agent.id, &agent.owner) {
                    if ids.len() == size {
                        break 'scan;
                    }
                    ids.push(agent.id);
                }
                cursor = each.cursor;
            }
        }
        Ok((ids, more.then_some(cursor)))
    }

    pub async fn set_paused(&self, caller: &Caller, id: &str, paused: bool) -> Result<Agent> {
        let situation =
            self.admit(caller, id, Access::Oversee, "pause or resume this agent").await?;
        let set = |dossier: &mut Dossier| {
            dossier.record.paused = paused;
            if !paused {
                dossier.close_breakers();
            }
            Ok(())
        };
        Ok(self.change(id, &situation, set).await?.dossier.show(caller))
    }

    pub async fn ask_to_wake(&self, caller: &Caller, request: WakeRequest) -> Result<Turn> {
        let situation = self.admit(caller, &request.id, Access::Oversee, "wake this agent").await?;
        Ok(self
            .change(&request.id, &situation, |dossier| dossier.ask_to_wake(&request))
            .await?
            .result)
    }

    pub async fn add_observation(&self, caller: &Caller, seen: Observation) -> Result<Observation> {
        let situation = self.admit(caller, &seen.agent, Access::Work, "post to this agent").await?;
        Ok(self
            .change(&seen.agent, &situation, |dossier| dossier.observe(seen.clone()))
            .await?
            .result)
    }

    pub async fn page_of_turns(&self, caller: &Caller, page: AgentPage) -> Result<Turns> {
        let record =
            self.authorize(caller, &page.id, Access::Read, "read this agent's log").await?;
        let newest = page_token(&page.page_token)?.unwrap_or(u64::MAX).min(record.entries);
        let size = page_size(page.page_size);
        let mut turns = self.turns(&record.epoch, newest, size).await?;
        // Old entries are swept oldest first, so the log ends where a page comes up empty.
        let older = newest.saturating_sub(size as u64);
        let more = older > 0 && !turns.is_empty();
        if let Caller::Person(person) = caller {
            turns = turns.into_iter().filter_map(|turn| as_read_by(person, turn)).collect();
        }
        Ok(Turns {
            turns,
            next_page_token: if more { older.to_string() } else { String::new() },
            time_zone: self.person(&record.owner, Vec::new()).await?.zone.name().to_owned(),
        })
    }

    /// Up to `count` entries of a log, from the number `newest` down.
    pub(super) async fn turns(&self, epoch: &str, newest: u64, count: usize) -> Result<Vec<Turn>> {
        let keys: Vec<_> =
            (1..=newest).rev().take(count).map(|number| row_key(epoch, number)).collect();
        let rows = self.runtime.store().get_many(TURNS, &keys).await?;
        rows.into_iter().flatten().map(|row| decode(TURNS, &row.value)).collect()
    }
}
