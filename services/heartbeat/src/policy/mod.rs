//! When an agent is woken and what becomes of its answer. Nothing here does I/O or reads a clock.

pub mod actions;
mod added_jobs;
pub mod addresses;
pub mod answer;
pub mod breaker;
pub mod checks;
pub mod dream_settings;
pub mod dreams;
mod drives;
mod effects;
pub mod forget;
mod idle;
pub mod jobs;
pub mod limits;
pub mod log;
pub mod model_text;
pub mod notebook;
pub mod offers;
pub mod owner;
pub mod plan;
pub mod recollection;
mod runtimes;
pub mod settings;
pub mod sleep;
pub mod stages;
mod status;
mod task_order;
mod task_rights;
pub mod tasks;
pub mod terms;
pub mod turn;

use std::sync::Arc;

use daybeat_proto::{
    records::v1::{AgentNotebook, AgentRecord, TaskPool},
    v1::{Agent, Fleet, Task, Turn, Usage},
};
use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use owner::Owner;
use terms::Terms;

/// What was known outside an agent's own rows before they were read.
pub struct Situation {
    pub owner: Owner,
    pub fleet: Fleet,
    pub fleet_usage: Usage,
    /// The record's generation at that moment.
    pub generation: u64,
}

/// All that is known about one agent at one instant, and what a change adds to its history.
pub struct Dossier {
    pub now: Timestamp,
    pub situation: Arc<Situation>,
    /// Something has changed since the situation was read, so no plan may rest on it.
    pub stale: bool,
    pub terms: Terms,
    pub settings: Agent,
    pub record: AgentRecord,
    pub notebook: AgentNotebook,
    pub pool: TaskPool,
    /// Entries to write to the log, by number.
    pub log: Vec<(u64, Turn)>,
    /// Tasks that were added or closed.
    pub task_rows: Vec<Task>,
}

impl Dossier {
    pub fn owner(&self) -> &Owner {
        &self.situation.owner
    }

    /// A number from 0 up to 1. It depends only on the agent, the instant and `purpose`, so that a
    /// rehearsal on a test clock repeats exactly.
    fn roll(&self, purpose: &str) -> f64 {
        let bits = digest(&[&self.settings.id, purpose, &self.now.as_microsecond().to_string()]);
        (bits >> 11) as f64 / (1u64 << 53) as f64
    }

    fn draw(&self, purpose: &str, least: SignedDuration, most: SignedDuration) -> SignedDuration {
        let spread = (most - least).as_secs_f64() * self.roll(purpose);
        least + SignedDuration::from_millis((spread * 1000.0) as i64)
    }

    /// The first beat of `period` at or after `from`. Each agent has a phase of its own, so agents
    /// do not wake together, and the beats of a longer period are among those of its divisors.
    fn beat_from(&self, from: Timestamp, period: SignedDuration) -> Timestamp {
        let phase = i128::from(digest(&[&self.settings.id]) >> 16);
        let wait =
            (phase - i128::from(from.as_millisecond())).rem_euclid(period.as_millis().max(1));
        let whole = Timestamp::from_millisecond(from.as_millisecond()).unwrap_or(from);
        whole + SignedDuration::from_millis(wait as i64)
    }
}

/// The same number for the same parts, in every version.
pub fn digest(parts: &[&str]) -> u64 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}
