//! Exporting and erasing a person or a guest, across all services.

use std::sync::Arc;

use daybeat_proto::v1::{
    ById, Erasure, ErasureRequest, ExportPresenceRequest, PersonalData, PersonalPage, Scope,
};
use daybeat_runtime::{
    Caller, Result, Runtime,
    access::GUEST,
    input::invalid,
    personal::{Step, item, recipient_id},
    status::found,
};
use tonic::Status;

use crate::{
    Services,
    removal::{Removal, listing, to_the_end},
    tokens::Tokens,
};

#[derive(Clone, Copy)]
enum Part {
    Presence,
    Tokens,
    Share(Keeper),
}

/// A service that exports and erases its own share, step by step.
#[derive(Clone, Copy)]
enum Keeper {
    Gate,
    Heartbeat,
    Dreams,
}

/// The gate is erased first, since agents go on hearing from it until then.
const PARTS: [Part; 5] = [
    Part::Presence,
    Part::Tokens,
    Part::Share(Keeper::Gate),
    Part::Share(Keeper::Heartbeat),
    Part::Share(Keeper::Dreams),
];

#[derive(Clone)]
pub(crate) struct Privacy {
    runtime: Runtime,
    services: Services,
    removal: Removal,
    tokens: Arc<Tokens>,
}

impl Privacy {
    pub fn new(runtime: &Runtime, services: &Services) -> Self {
        Self {
            runtime: runtime.clone(),
            services: services.clone(),
            removal: Removal::new(runtime, services),
            tokens: Arc::new(Tokens::new(runtime)),
        }
    }

    pub async fn export(&self, caller: Caller, page: PersonalPage) -> Result<PersonalData> {
        caller.require(caller.is_admin() || caller.is_person(&page.id), "export this person")?;
        let (id, step) = (recipient_id("id", &page.id)?, Step::among(&PARTS, &page.page_token)?);
        if page.page_token.is_empty() {
            self.refuse_alias(&caller, &id).await?;
        }
        let page = PersonalPage { id, page_token: step.token.to_owned() };
        let data = match step.part {
            Part::Presence => self.export_presence(caller, page).await?,
            Part::Tokens => {
                let tokens = self.tokens.held_by(Scope::Person, &page.id).await?;
                let items = tokens.iter().map(|token| item("token", token)).collect();
                PersonalData { items, ..PersonalData::default() }
            }
            Part::Share(keeper) => {
                let request = Caller::Service.request(page);
                let share = match keeper {
                    Keeper::Gate => self.services.gate.export_share(request),
                    Keeper::Heartbeat => self.services.heartbeat.export_share(request),
                    Keeper::Dreams => self.services.dreams.export_share(request),
                };
                share.await?.into_inner()
            }
        };
        Ok(PersonalData { next_page_token: step.then(&data.next_page_token), ..data })
    }

    /// Under an alias nothing would be found, as if nothing were held. Nor is it followed, since it may
    /// once have been the id of the person who is meant.
    async fn refuse_alias(&self, caller: &Caller, id: &str) -> Result<()> {
        let request = caller.clone().request(ById { id: id.to_owned() });
        match found(self.services.presence.get_person(request).await)? {
            Some(person) if person.id != id => {
                Err(invalid("id", format_args!("{id} is an alias of {}; give the id", person.id)))
            }
            _ => Ok(()),
        }
    }

    async fn export_presence(&self, caller: Caller, page: PersonalPage) -> Result<PersonalData> {
        let PersonalPage { id, page_token } = page;
        if id.starts_with(GUEST) {
            return Ok(PersonalData::default());
        }
        let request = caller.request(ExportPresenceRequest { id, page_token });
        // Someone who was only removed may still have messages.
        let Some(mut export) = found(self.services.presence.export_presence(request).await)? else {
            return Ok(PersonalData::default());
        };
        let next_page_token = std::mem::take(&mut export.next_page_token);
        let said = std::mem::take(&mut export.utterances);
        let profile = export.person.is_some().then(|| item("profile", &export));
        let items = profile.into_iter().chain(said.iter().map(|it| item("utterance", it)));
        Ok(PersonalData { items: items.collect(), next_page_token })
    }

    pub async fn erase(&self, caller: Caller, asked: ErasureRequest) -> Result<Erasure> {
        caller.require_admin("erase people")?;
        let id = recipient_id("id", &asked.id)?;
        self.refuse_alias(&caller, &id).await?;
        let agents = self.removal.agents_of(&id).await?;
        if let Some(owned) = listing(&agents).filter(|_| !asked.with_agents) {
            return Err(Status::failed_precondition(format!(
                "{id} owns agents ({owned}); give them another owner, or erase them too with \
                 with_agents (--with-agents)"
            )));
        }
        self.removal.check_no_fallback(&id).await?;
        let this = self.clone();
        to_the_end(async move { this.erase_all(caller, id, agents).await }).await
    }

    async fn erase_all(&self, by: Caller, id: String, agents: Vec<String>) -> Result<Erasure> {
        let mut whole = Erasure::default();
        let mut count =
            |kind: &str, more| *whole.erased.entry(kind.to_owned()).or_default() += more;
        let profile = (!id.starts_with(GUEST)).then(|| ("profile", Scope::Person, id.clone()));
        let agents = agents.into_iter().map(|agent| ("agent", Scope::Agent, agent));
        for (kind, scope, id) in agents.chain(profile) {
            if found(self.removal.remove(by.clone(), scope, id).await)?.is_some() {
                count(kind, 1);
            }
        }
        for part in PARTS {
            let Part::Share(keeper) = part else { continue };
            let mut next = Some(String::new());
            while let Some(page_token) = next {
                let request = Caller::Service.request(PersonalPage { id: id.clone(), page_token });
                let step = match keeper {
                    Keeper::Gate => self.services.gate.erase_share(request),
                    Keeper::Heartbeat => self.services.heartbeat.erase_share(request),
                    Keeper::Dreams => self.services.dreams.erase_share(request),
                };
                let step = step.await?.into_inner();
                step.erased.iter().for_each(|(kind, more)| count(kind, *more));
                next = Some(step.next_page_token).filter(|token| !token.is_empty());
            }
        }
        self.runtime.store().scrub().await?;
        tracing::info!(person = id, "erased a person");
        Ok(whole)
    }
}
