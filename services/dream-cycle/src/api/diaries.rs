//! Reading and deleting diaries.

use daybeat_calendar::parse_date;
use daybeat_proto::{
    records::v1::MindRecord,
    v1::{AgentPage, Diaries, Diary, DiaryId},
};
use daybeat_runtime::{
    Caller, Result,
    access::Access,
    input::{invalid, page_size, page_token},
};
use tonic::Status;

use crate::{
    Core,
    policy::{Psyche, diary::packed},
};

const READ: &str = "read this agent's diary";

/// The diary's key, and the error if there is none.
fn wanted(DiaryId { agent, date }: &DiaryId) -> Result<(u32, Status)> {
    let date = parse_date(date).map_err(|problem| invalid("date", problem))?;
    Ok((packed(date), Status::not_found(format!("{agent} has no diary of {date}"))))
}

impl Core {
    pub async fn page_of_diaries(&self, caller: &Caller, page: AgentPage) -> Result<Diaries> {
        let (_, mind) = self.admit(caller, &page.id, Access::Read, READ).await?;
        self.diaries_of(&mind, &page).await
    }

    pub async fn diaries_of(&self, mind: &MindRecord, page: &AgentPage) -> Result<Diaries> {
        let newest = page_token(&page.page_token)?.unwrap_or(u64::MAX);
        let mut dates =
            mind.diaries.iter().rev().copied().filter(|date| u64::from(*date) <= newest);
        let shown = dates.by_ref().take(page_size(page.page_size)).collect();
        let next_page_token = dates.next().map(|date| date.to_string()).unwrap_or_default();
        Ok(Diaries { diaries: self.diaries(mind, shown).await?, next_page_token })
    }

    pub async fn show_diary(&self, caller: &Caller, id: DiaryId) -> Result<Diary> {
        let (_, mind) = self.admit(caller, &id.agent, Access::Read, READ).await?;
        let (date, missing) = wanted(&id)?;
        self.diaries(&mind, vec![date]).await?.pop().ok_or(missing)
    }

    pub async fn remove_diary(&self, caller: &Caller, id: DiaryId) -> Result<()> {
        let (dreamer, _) =
            self.admit(caller, &id.agent, Access::Oversee, "delete this agent's diary").await?;
        let (date, missing) = wanted(&id)?;
        let remove = |psyche: &mut Psyche<'_>| {
            let place = psyche.record.diaries.binary_search(&date).map_err(|_| missing.clone())?;
            psyche.effects.deleted_diaries.push(psyche.record.diaries.remove(place));
            Ok(())
        };
        self.amend(&id.agent, &dreamer, remove).await
    }
}
