//! Adding to memory, and the owner's changes to it. A model can only ever add.

use daybeat_calendar::parse_date;
use daybeat_proto::{
    records::keep_last,
    stamp,
    v1::{Memory, MemoryKind, MemorySource},
};
use daybeat_runtime::{
    Result,
    input::{check_size, invalid, one_line},
};
use tonic::Status;

use super::{
    Psyche,
    roll_up::week_of,
    words::{short_line, wording},
};

pub const MAX_ENTRY: usize = 500;
/// Of the answer to a preference question, which shares an entry with it.
pub const MAX_ANSWER: usize = 250;
const MAX_SOURCES: usize = 8;
const MAX_PINNED: usize = 500;
/// Two things to ask or do are the same if half their words are.
pub const SAME_MATTER: f64 = 0.5;

/// Whether it is something to ask, which is closed once that is done.
pub fn is_query(entry: &Memory) -> bool {
    !matches!(entry.kind(), MemoryKind::Fact | MemoryKind::Preference)
}

pub fn is_open(entry: &Memory, kind: MemoryKind) -> bool {
    entry.kind() == kind && entry.closed_at.is_none()
}

pub fn add_sources(sources: &mut Vec<MemorySource>, more: &[MemorySource]) {
    for source in more {
        if !sources.contains(source) {
            sources.push(source.clone());
        }
    }
    sources.sort_by_key(|source| source.at);
    keep_last(sources, MAX_SOURCES);
}

fn checked_text(text: &str) -> Result<String> {
    let line = one_line(text);
    if line.is_empty() {
        return Err(invalid("text", "is required"));
    }
    check_size("text", &line, MAX_ENTRY).map(|()| line)
}

impl Psyche<'_> {
    /// Returns the entry's id, and whether it is new. A repeat only adds its sources to the first.
    pub(super) fn remember(&mut self, mut entry: Memory) -> (u32, bool) {
        self.effects.book_changed = true;
        let (situation, terms) = (self.situation, self.situation.subject_of(&entry.text));
        let words = wording(&entry.text);
        let repeats = |old: &&mut Memory| {
            let old_terms = || situation.subject_of(&old.text);
            old.kind == entry.kind
                && match entry.kind() {
                    MemoryKind::Fact if old.date != entry.date => false,
                    _ if old.text == entry.text => true,
                    _ if is_query(old) => terms.likeness(&old_terms()) >= SAME_MATTER,
                    _ => words == wording(&old.text),
                }
                // A concern that has been asked after can come back, if they speak of it on a later day.
                && (entry.kind() != MemoryKind::Concern
                    || old.closed_at.is_none_or(|at| entry.date <= situation.date_of(at.get()).to_string()))
        };
        if let Some(old) = self.book.entries.iter_mut().find(repeats) {
            old.times += u32::from(entry.sources.iter().any(|new| !old.sources.contains(new)));
            old.pinned |= entry.pinned;
            add_sources(&mut old.sources, &entry.sources);
            return (old.id, false);
        }
        self.book.last_id += 1;
        let sources = std::mem::take(&mut entry.sources);
        add_sources(&mut entry.sources, &sources);
        let id = self.book.last_id;
        self.book.entries.push(Memory { id, created_at: stamp(self.now), times: 1, ..entry });
        (id, true)
    }

    pub(super) fn close(&mut self, closes: impl Fn(&Memory) -> bool) {
        let open = self.book.entries.iter_mut().filter(|it| is_query(it) && it.closed_at.is_none());
        for entry in open.filter(|entry| closes(entry)) {
            (entry.closed_at, self.effects.book_changed) = (stamp(self.now), true);
        }
    }

    pub fn entry(&mut self, id: u32) -> Result<&mut Memory> {
        let found = self.book.entries.iter_mut().find(|entry| entry.id == id);
        found.ok_or_else(|| {
            Status::not_found(format!("{} has no memory {id}", self.situation.agent))
        })
    }

    fn check_room_to_pin(&self) -> Result<()> {
        if self.book.entries.iter().filter(|entry| entry.pinned).count() < MAX_PINNED {
            return Ok(());
        }
        Err(Status::resource_exhausted(format!(
            "{MAX_PINNED} entries are pinned; delete one first"
        )))
    }

    pub fn add_memory(&mut self, given: &Memory, by_owner: bool) -> Result<Memory> {
        let today = self.situation.date_of(self.now);
        let date = match given.date.as_str() {
            "" => today,
            typed => parse_date(typed).map_err(|problem| invalid("date", problem))?,
        };
        if date > today || date.year() < 1900 {
            return Err(invalid("date", "must be from the year 1900 to today"));
        }
        if given.importance > 3 {
            return Err(invalid("importance", "must be from 1 to 3"));
        }
        if by_owner {
            self.check_room_to_pin()?;
        }
        let text = checked_text(&given.text)?;
        let words = wording(&text);
        let (id, _) = self.remember(Memory {
            kind: given.kind().max(MemoryKind::Fact).into(),
            text,
            date: date.to_string(),
            importance: if given.importance == 0 { 2 } else { given.importance },
            pinned: by_owner,
            ..Memory::default()
        });
        // A roll-up may merge it with a repeat from another day of its week, or drop it.
        self.tidy_memory();
        let (entries, week) = (&self.book.entries, week_of(date));
        let merged = || entries.iter().find(|it| it.week == week && wording(&it.text) == words);
        entries.iter().find(|entry| entry.id == id).or_else(merged).cloned().ok_or_else(|| {
            Status::resource_exhausted(
                "there is no room for it: its week is rolled up to its most important entries, or \
                 memory is full; give it a higher importance, or delete another",
            )
        })
    }

    pub fn correct_memory(&mut self, id: u32, text: &str) -> Result<Memory> {
        if !self.entry(id)?.pinned {
            self.check_room_to_pin()?;
        }
        self.effects.book_changed = true;
        let entry = self.entry(id)?;
        (entry.text, entry.pinned) = (checked_text(text)?, true);
        Ok(entry.clone())
    }

    pub fn delete_memory(&mut self, id: u32) -> Result<()> {
        self.entry(id)?;
        self.book.entries.retain(|entry| entry.id != id);
        self.effects.book_changed = true;
        Ok(())
    }

    pub fn answer_question(&mut self, id: u32, answer: &str) -> Result<Memory> {
        if self.entry(id)?.kind() != MemoryKind::PreferenceQuestion {
            return Err(Status::failed_precondition(format!(
                "memory {id} is not a preference question"
            )));
        }
        let id = self.remember_answer(id, &checked_text(answer)?, None)?;
        self.entry(id).cloned()
    }

    /// Both are quoted, so that it stays true even if the words were about something else.
    pub(super) fn remember_answer(
        &mut self,
        question: u32,
        answer: &str,
        source: Option<MemorySource>,
    ) -> Result<u32> {
        let (asked, answer) =
            (short_line(&self.entry(question)?.text, 200), short_line(answer, MAX_ANSWER));
        self.close(|entry| entry.id == question);
        if let Some(talk) = self.record.conversation.as_mut().filter(|it| it.awaiting == question) {
            talk.awaiting = 0;
        }
        let text = self.situation.language.pick(
            format!("Asked \"{asked}\", they wrote: \"{answer}\""),
            format!("问：“{asked}”答：“{answer}”"),
        );
        let entry = Memory {
            kind: MemoryKind::Preference.into(),
            text,
            date: self.situation.date_of(self.now).to_string(),
            importance: 3,
            sources: source.into_iter().collect(),
            ..Memory::default()
        };
        Ok(self.remember(entry).0)
    }
}
