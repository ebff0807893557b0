//! This service's share in exporting and erasing a person: their agents' minds, and their proposals.

use daybeat_proto::{
    records::v1::MindRecord,
    v1::{AgentPage, Erasure, Memory, PersonalData, PersonalItem, PersonalPage, ProposalPage},
};
use daybeat_runtime::{
    Caller, Result,
    access::GUEST,
    id::row_key,
    input::cursor_of,
    personal::{Step, erased, item},
};
use serde_json::json;

use crate::{Core, store::PROPOSALS};

const PAGE: u32 = 100;

#[derive(Clone, Copy)]
enum Part {
    Memory,
    Material,
    Diaries,
}

impl Core {
    /// It walks through the person's agents, and ends with their proposals.
    pub async fn export(&self, page: &PersonalPage) -> Result<PersonalData> {
        if page.id.starts_with(GUEST) {
            return Ok(PersonalData::default());
        }
        let agents = self.rosters.get(&page.id).await?.unwrap_or_default().agents;
        let places: Vec<_> = (0..=agents.len()).collect();
        let step = Step::among(&places, &page.page_token)?;
        let (items, next) = match agents.get(step.part) {
            Some(agent) => {
                match self.minds.get(agent).await?.filter(|mind| mind.owner == page.id) {
                    Some(mind) => self.export_mind(agent, &mind, step.token).await?,
                    None => Default::default(),
                }
            }
            None => {
                let (id, page_token) = (page.id.clone(), step.token.to_owned());
                let asked =
                    ProposalPage { id, page_token, page_size: PAGE, ..ProposalPage::default() };
                let listed = self.page_of_proposals(&Caller::Service, asked).await?;
                (
                    listed.proposals.iter().map(|it| item("proposal", it)).collect(),
                    listed.next_page_token,
                )
            }
        };
        Ok(PersonalData { items, next_page_token: step.then(&next) })
    }

    async fn export_mind(
        &self,
        agent: &str,
        mind: &MindRecord,
        token: &str,
    ) -> Result<(Vec<PersonalItem>, String)> {
        let step = Step::among(&[Part::Memory, Part::Material, Part::Diaries], token)?;
        let (items, next) = match step.part {
            Part::Memory => {
                let entries = self.book(mind).await?.entries.into_iter();
                let memories =
                    entries.map(|it| item("memory", &Memory { agent: agent.to_owned(), ..it }));
                let habits = mind.habits.iter().map(|habit| item("habit", habit));
                (memories.chain(habits).collect(), String::new())
            }
            Part::Material => {
                let from = cursor_of(step.token)?.clamp(mind.deleted, mind.gathered);
                let window = self.window(mind, from..mind.gathered).await?;
                let shown = window.fragments.iter().map(|(_, it)| {
                    item("material", &json!({"agent": agent, "source": it.source, "text": it.text}))
                });
                let next = (window.until < mind.gathered).then(|| window.until.to_string());
                (shown.collect(), next.unwrap_or_default())
            }
            Part::Diaries => {
                let page = AgentPage {
                    id: agent.to_owned(),
                    page_size: PAGE,
                    page_token: step.token.to_owned(),
                };
                let listed = self.diaries_of(mind, &page).await?;
                (
                    listed.diaries.iter().map(|it| item("diary", it)).collect(),
                    listed.next_page_token,
                )
            }
        };
        Ok((items, step.then(&next)))
    }

    /// One mind or one page of proposals. What is left says where to go on, so the token only says that.
    pub async fn erase(&self, person: &str) -> Result<Erasure> {
        let more = || "more".to_owned();
        if let Some(agent) = self.rosters.get(person).await?.unwrap_or_default().agents.pop() {
            let Some(mind) = self.minds.get(&agent).await?.filter(|mind| mind.owner == person)
            else {
                return self.strike_off(person, &agent).await.map(|()| erased("", 0, more()));
            };
            self.forget(&agent, &mind).await?;
            let mut erasure = erased("memory", mind.memories as usize, more());
            erasure.erased.extend(erased("diary", mind.diaries.len(), more()).erased);
            return Ok(erasure);
        }
        let step = self.tastes.edit(person, |txn| {
            let ids =
                txn.record.deleted + 1..=txn.record.last_id.min(txn.record.deleted + 4 * PAGE);
            ids.clone().for_each(|id| txn.delete(PROPOSALS, &row_key(person, id)));
            txn.record.deleted = *ids.end();
            if txn.record.deleted < txn.record.last_id {
                return erased("proposal", ids.count(), more());
            }
            txn.delete_record();
            erased("proposal", ids.count(), String::new())
        });
        step.await
    }
}
