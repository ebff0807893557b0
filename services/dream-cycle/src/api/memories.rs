//! Reading, searching, changing and exporting memory.

use std::time::Instant;

use daybeat_calendar::parse_date;
use daybeat_proto::v1::{
    Memories, Memory, MemoryFiles, MemoryId, MemoryKind, MemoryPage, MemoryText,
};
use daybeat_runtime::{
    Caller, Result,
    access::Access,
    input::{check_size, cursor_of, invalid, page_size},
};

use crate::{
    Core,
    policy::{markdown, search::ranked},
};

const MAX_QUERY: usize = 1024;
const READ: &str = "read this agent's memory";
const CHANGE: &str = "change this agent's memory";

impl Core {
    pub async fn page_of_memories(&self, caller: &Caller, page: MemoryPage) -> Result<Memories> {
        let started = Instant::now();
        let (_, mind) = self.admit(caller, &page.agent, Access::Read, READ).await?;
        check_size("query", &page.query, MAX_QUERY)?;
        let date = (!page.date.is_empty()).then(|| parse_date(&page.date)).transpose();
        let date = date.map_err(|problem| invalid("date", problem))?.map(|date| date.to_string());
        let (skipped, size) = (cursor_of(&page.page_token)? as usize, page_size(page.page_size));

        let book = self.book(&mind).await?;
        let wanted = book.entries.iter().filter(|entry| {
            [MemoryKind::Unspecified, entry.kind()].contains(&page.kind())
                && date.as_ref().is_none_or(|date| entry.date == *date)
        });
        let found = if page.query.trim().is_empty() {
            let mut all: Vec<_> = wanted.collect();
            all.sort_by(|one, other| (&other.date, other.id).cmp(&(&one.date, one.id)));
            all
        } else {
            let found = ranked(&page.query, wanted, |entry| &entry.text);
            metrics::histogram!("daybeat_memory_search_seconds").record(started.elapsed());
            found
        };
        let next = Some(skipped + size).filter(|next| *next < found.len());
        let shown = found.into_iter().skip(skipped).take(size);
        Ok(Memories {
            memories: shown
                .map(|entry| Memory { agent: page.agent.clone(), ..entry.clone() })
                .collect(),
            next_page_token: next.map(|next| next.to_string()).unwrap_or_default(),
        })
    }

    pub async fn new_memory(&self, caller: &Caller, given: Memory) -> Result<Memory> {
        let (dreamer, _) = self.admit(caller, &given.agent, Access::Work, CHANGE).await?;
        let by_owner = caller.agent().is_none();
        let entry =
            self.amend(&given.agent, &dreamer, |it| it.add_memory(&given, by_owner)).await?;
        Ok(Memory { agent: given.agent, ..entry })
    }

    pub async fn correct(
        &self,
        caller: &Caller,
        MemoryText { agent, id, text }: MemoryText,
    ) -> Result<Memory> {
        let (dreamer, _) = self.admit(caller, &agent, Access::Oversee, CHANGE).await?;
        let entry = self.amend(&agent, &dreamer, |it| it.correct_memory(id, &text)).await?;
        Ok(Memory { agent, ..entry })
    }

    pub async fn answer(
        &self,
        caller: &Caller,
        MemoryText { agent, id, text }: MemoryText,
    ) -> Result<Memory> {
        let (dreamer, _) =
            self.admit(caller, &agent, Access::Oversee, "answer this agent's questions").await?;
        let entry = self.amend(&agent, &dreamer, |it| it.answer_question(id, &text)).await?;
        Ok(Memory { agent, ..entry })
    }

    pub async fn remove_memory(
        &self,
        caller: &Caller,
        MemoryId { agent, id }: MemoryId,
    ) -> Result<()> {
        let (dreamer, _) = self.admit(caller, &agent, Access::Oversee, CHANGE).await?;
        self.amend(&agent, &dreamer, |it| it.delete_memory(id)).await
    }

    pub async fn memory_files(&self, caller: &Caller, agent: &str) -> Result<MemoryFiles> {
        let (dreamer, mind) = self.admit(caller, agent, Access::Read, READ).await?;
        let (situation, book) = tokio::try_join!(self.owner_of(agent, &dreamer), self.book(&mind))?;
        Ok(MemoryFiles { files: markdown::files(&situation, &book.entries) })
    }
}
