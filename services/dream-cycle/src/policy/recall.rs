//! Chooses what the agent's next prompts are told. Its size does not depend on how much is remembered.

use daybeat_proto::v1::{Memory, MemoryKind, Recalled, Recollection};

use super::{
    Psyche,
    memory::{is_open, is_query},
    search::ranked,
    words::short_line,
};

const RELEVANT: usize = 5;
const PREFERENCES: usize = 3;
const ENTRIES: usize = 10;
const MAX_BYTES: usize = 2000;
const MAX_LINE: usize = 300;

fn recalled(entry: &Memory) -> Recalled {
    Recalled { id: entry.id, date: entry.date.clone(), text: short_line(&entry.text, MAX_LINE) }
}

impl Psyche<'_> {
    /// Entries that bear on `subject`, then the latest preferences, then the latest facts, oldest first.
    pub(super) fn bearing_on(&self, subject: &str) -> Vec<Recalled> {
        let statements = || self.book.entries.iter().filter(|entry| !is_query(entry));
        let relevant =
            ranked(subject, statements(), |entry| &entry.text).into_iter().take(RELEVANT);
        let latest = |kind| statements().rev().filter(move |entry| entry.kind() == kind);
        let candidates = relevant
            .chain(latest(MemoryKind::Preference).take(PREFERENCES))
            .chain(latest(MemoryKind::Fact).take(ENTRIES));
        let (mut chosen, mut room) = (Vec::<Recalled>::new(), MAX_BYTES);
        for entry in candidates.map(recalled) {
            let fits = chosen.len() < ENTRIES && entry.text.len() <= room;
            if fits && chosen.iter().all(|other| other.text != entry.text) {
                room -= entry.text.len();
                chosen.push(entry);
            }
        }
        chosen.sort_by(|one, other| (&one.date, one.id).cmp(&(&other.date, other.id)));
        chosen
    }

    pub(super) fn open(&self, kind: MemoryKind) -> Vec<Recalled> {
        self.book.entries.iter().filter(|entry| is_open(entry, kind)).map(recalled).collect()
    }

    /// Ends every change that had the book.
    pub fn settle_memory(&mut self, focus_moved: bool) {
        self.tidy_memory();
        if !focus_moved && !self.effects.book_changed {
            return;
        }
        let old = self.record.recollection.take().unwrap_or_default();
        let mut new = Recollection {
            memories: self.bearing_on(&self.record.focus),
            questions: self.open(MemoryKind::Question),
            concerns: self.open(MemoryKind::Concern),
            ..old.clone()
        };
        new.version += u64::from(new != old);
        self.record.recollection = Some(new);
    }
}
