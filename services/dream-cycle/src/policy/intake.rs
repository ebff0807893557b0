//! What was read from the other services, each item with how far that takes its source.

use daybeat_proto::v1::Task;
use jiff::Timestamp;

use super::{
    Psyche,
    material::{MAX_FRAGMENT, Piece},
};

const FRAGMENTS_AT_ONCE: usize = 400;
const TAKEN_TASKS: usize = 100;

/// How far a source has been read once an item is stored.
pub enum Mark {
    Utterance(u64),
    Log(u64),
    Message(String, Option<daybeat_proto::Timestamp>),
    /// The task, unless it is gone.
    Task(u32, Option<Box<Task>>),
    Proposal(u32),
}

pub struct Item {
    pub pieces: Vec<Piece>,
    mark: Mark,
}

impl Item {
    pub fn new(pieces: impl IntoIterator<Item = Piece>, mark: Mark) -> Self {
        Self { pieces: pieces.into_iter().collect(), mark }
    }

    fn most_fragments(&self) -> usize {
        self.pieces.iter().map(|piece| 2 * piece.text.len() / MAX_FRAGMENT + 1).sum()
    }

    pub fn store(&self, psyche: &mut Psyche<'_>) {
        let (record, mut is_repeat) = (&mut psyche.record, false);
        let cursors = record.cursors.get_or_insert_default();
        match &self.mark {
            Mark::Utterance(next) => cursors.utterance = Some(*next),
            Mark::Log(next) => cursors.log_entry = Some(*next),
            Mark::Message(id, at) => (cursors.message, cursors.message_at) = (id.clone(), *at),
            Mark::Proposal(id) => cursors.proposal = *id,
            Mark::Task(id, task) => {
                if let Some(place) = record.changed_tasks.iter().position(|changed| changed == id) {
                    record.changed_tasks.remove(place);
                }
                is_repeat = record.taken_tasks.contains(id);
                if !is_repeat && !self.pieces.is_empty() {
                    record.taken_tasks.insert(0, *id);
                    record.taken_tasks.truncate(TAKEN_TASKS);
                }
                task.iter().for_each(|task| psyche.offer_answered(task));
            }
        }
        self.pieces.iter().filter(|_| !is_repeat).for_each(|piece| psyche.take_in(piece));
    }
}

/// All items by time, with those of each source still in their order.
pub fn merged(sources: Vec<Vec<Item>>) -> Vec<Item> {
    let mut timed = Vec::new();
    for items in sources {
        let mut latest = Timestamp::MIN;
        for item in items {
            latest = item.pieces.iter().map(Piece::at).fold(latest, Timestamp::max);
            timed.push((latest, item));
        }
    }
    timed.sort_by_key(|(at, _)| *at);
    timed.into_iter().map(|(_, item)| item).collect()
}

/// The first items that fit in one commit, at least one, and the rest.
pub fn first_batch(items: &[Item]) -> (&[Item], &[Item]) {
    let mut size = 0;
    let fits = |item: &&Item| {
        size += item.most_fragments();
        size <= FRAGMENTS_AT_ONCE
    };
    items.split_at(items.iter().take_while(fits).count().max(1))
}
