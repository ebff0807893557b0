//! Keeps memory bounded: days become weeks, and what was never asked is let go. No model takes part,
//! so none can spoil what is already remembered.

use std::{cmp::Reverse, collections::BTreeMap};

use daybeat_proto::{
    When,
    v1::{Memory, MemoryKind},
};
use jiff::{SignedDuration, Timestamp, civil::Date};
use prost::Message;

use super::{
    Psyche, date,
    memory::{add_sources, is_open, is_query},
    words::wording,
};

const PER_WEEK: usize = 20;
const MAX_ENTRIES: usize = 2500;
/// Leaves room in the row for one more change.
const MAX_BYTES: usize = 900 * 1024;
const MAX_OPEN: usize = 5;
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// A closed entry is kept this long, so that no dream raises it again.
const CLOSED_DAYS: i32 = 30;

pub(super) fn week_of(day: Date) -> String {
    day.strftime("%G-W%V").to_string()
}

impl Psyche<'_> {
    /// When time next changes this entry.
    fn due(&self, entry: &Memory) -> Option<Timestamp> {
        let created = entry.created_at.instant();
        match (entry.kind(), entry.closed_at) {
            (_, Some(closed)) => (!entry.pinned).then(|| closed.get() + DAY * CLOSED_DAYS),
            (MemoryKind::Concern, _) => Some(created + DAY * 3),
            (MemoryKind::Question, _) => Some(created + DAY * 7),
            (MemoryKind::PreferenceQuestion, _) => Some(created + DAY * 30),
            (MemoryKind::Fact, _) if entry.week.is_empty() => {
                let day = date(&entry.date);
                let left = 7 - i32::from(day.weekday().to_monday_zero_offset());
                let end = self.situation.tz().to_timestamp(day.at(0, 0, 0, 0)).ok()? + DAY * left;
                Some(end + self.situation.settings.roll_up_after.unwrap_or_default().get())
            }
            _ => None,
        }
    }

    pub(super) fn tidy_memory(&mut self) {
        let is_due = |entry: &&Memory| self.due(entry).is_some_and(|due| due <= self.now);
        let due: Vec<_> = self.book.entries.iter().filter(is_due).map(|entry| entry.id).collect();
        let is_due = |entry: &Memory| due.binary_search(&entry.id).is_ok();
        self.effects.book_changed |= !due.is_empty();
        self.book.entries.retain(|entry| entry.closed_at.is_none() || !is_due(entry));
        self.close(is_due);

        let mut weeks = Vec::new();
        for entry in self.book.entries.iter_mut().filter(|entry| !is_query(entry) && is_due(entry))
        {
            entry.week = week_of(date(&entry.date));
            weeks.push(entry.week.clone());
        }
        weeks.sort();
        weeks.dedup();
        weeks.iter().for_each(|week| roll_up(&mut self.book.entries, week));

        for kind in [MemoryKind::Concern, MemoryKind::Question, MemoryKind::PreferenceQuestion] {
            let open = self.book.entries.iter().rev().filter(|entry| is_open(entry, kind));
            if let Some(surplus) = open.map(|entry| entry.id).nth(MAX_OPEN) {
                self.close(|entry| entry.kind() == kind && entry.id <= surplus);
            }
        }
        if self.effects.book_changed {
            thin(&mut self.book.entries);
        }
        let next = self.book.entries.iter().filter_map(|entry| self.due(entry)).min();
        self.record.tidy_at = next.map(Into::into);
        self.record.memories = self.book.entries.len() as u32;
    }
}

/// Merges a week's repeats, and keeps its most important entries and all that are pinned.
fn roll_up(entries: &mut Vec<Memory>, week: &str) {
    let mut days: Vec<_> = entries.extract_if(.., |it| it.week == week && !it.pinned).collect();
    days.sort_by(|one, other| other.date.cmp(&one.date));
    let mut kept: Vec<(Vec<u64>, Memory)> = Vec::new();
    for entry in days {
        let words = wording(&entry.text);
        match kept.iter_mut().find(|(other, _)| words == *other) {
            Some((_, later)) => {
                later.times += entry.times;
                later.importance = later.importance.max(entry.importance);
                add_sources(&mut later.sources, &entry.sources);
            }
            None => kept.push((words, entry)),
        }
    }
    // Among equals the days take turns, so that a busy Sunday does not push out the rest.
    let mut places = BTreeMap::new();
    let mut ranked: Vec<_> = (kept.into_iter())
        .map(|(_, entry)| {
            let place = places.entry((entry.date.clone(), entry.importance)).or_insert(0);
            *place += 1;
            ((Reverse((entry.importance, entry.times)), *place), entry)
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    entries.extend(ranked.into_iter().take(PER_WEEK).map(|(_, entry)| entry));
    entries.sort_by_key(|entry| entry.id);
}

/// Past the limits, rolled-up entries go first: the least important, and of those the oldest.
fn thin(entries: &mut Vec<Memory>) {
    let mut bytes: usize = entries.iter().map(Message::encoded_len).sum();
    while entries.len() > MAX_ENTRIES || bytes > MAX_BYTES {
        let worth = |it: &Memory| {
            let is_live = it.week.is_empty() && it.closed_at.is_none();
            (it.pinned, is_live, it.kind() == MemoryKind::Preference, it.importance, it.id)
        };
        let Some(least) = (0..entries.len()).min_by_key(|at| worth(&entries[*at])) else { return };
        bytes -= entries.remove(least).encoded_len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(id: u32, text: String) -> Memory {
        let date = format!("2027-01-{:02}", 4 + id % 7);
        Memory {
            id,
            text,
            date,
            week: "2027-W01".into(),
            importance: 2,
            times: 1,
            ..Memory::default()
        }
    }

    #[test]
    fn a_week_keeps_the_pinned_the_important_and_every_day() {
        let mut entries: Vec<_> = (1..=70).map(|id| entry(id, format!("Fixed bug {id}"))).collect();
        entries.extend((71..=77).map(|id| entry(id, "Ran five kilometres".into())));
        (entries[0].pinned, entries[0].importance, entries[68].importance) = (true, 1, 3);
        roll_up(&mut entries, "2027-W01");
        assert_eq!(entries.len(), PER_WEEK + 1);
        assert!([1, 69].iter().all(|id| entries.iter().any(|entry| entry.id == *id)));
        let runs: Vec<_> = entries.iter().filter(|entry| entry.text.starts_with("Ran")).collect();
        assert_eq!((runs.len(), runs[0].times), (1, 7));
        assert!((4..=10).all(|day| entries.iter().any(|it| date(&it.date).day() == day)));
    }

    #[test]
    fn a_week_keeps_opposites_apart() {
        let mut entries =
            vec![entry(1, "Bob owes Alice".into()), entry(2, "Alice owes Bob".into())];
        roll_up(&mut entries, "2027-W01");
        assert_eq!(entries.len(), 2);
    }

    #[test]
    fn memory_always_fits_its_row() {
        let mut entries: Vec<_> = (1..=2000).map(|id| entry(id, "x".repeat(500))).collect();
        entries[0].pinned = true;
        thin(&mut entries);
        assert!(entries.iter().map(Message::encoded_len).sum::<usize>() <= MAX_BYTES);
        assert_eq!((entries[0].id, entries[entries.len() - 1].id), (1, 2000));
    }
}
