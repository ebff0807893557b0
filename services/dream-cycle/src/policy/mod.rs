//! What becomes of an agent's material. Nothing here does I/O or reads a clock.

pub mod acceptance;
pub mod claims;
pub mod diary;
mod dream;
mod habits;
pub mod intake;
pub mod markdown;
pub mod material;
pub mod memory;
mod other_days;
pub mod plan;
mod prompts;
pub mod proposals;
mod questions;
mod recall;
mod roll_up;
pub mod search;
pub mod words;

use daybeat_anchor::Language;
use daybeat_calendar::Zone;
use daybeat_proto::{
    records::v1::{Fragment, MemoryBook, MindErrand, MindRecord},
    v1::{Diary, Dreaming, Outlook},
};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};

use words::Terms;

/// What the other services say of an agent and its owner.
pub struct Situation {
    pub agent: String,
    pub owner: String,
    pub name: String,
    pub zone: Zone,
    pub language: Language,
    /// With every default filled in.
    pub settings: Dreaming,
    pub outlook: Outlook,
    /// How long the team keeps what people said, if that has been looked up.
    pub history: Option<SignedDuration>,
}

impl Situation {
    pub fn new(agent: &str, owner: &str, settings: Dreaming, mut outlook: Outlook) -> Self {
        let recipient = outlook.recipient.take().unwrap_or_default();
        Self {
            agent: agent.to_owned(),
            owner: owner.to_owned(),
            name: recipient.name_or(owner),
            zone: recipient.zone(),
            language: Language::of(&recipient.language),
            settings,
            outlook,
            history: None,
        }
    }

    pub fn tz(&self) -> &'static TimeZone {
        self.zone.tz()
    }

    pub fn date_of(&self, at: Timestamp) -> Date {
        self.tz().to_datetime(at).date()
    }

    /// A silence this long ends a conversation.
    fn online_for(&self) -> SignedDuration {
        self.outlook.policy.and_then(|policy| policy.online_for).unwrap_or_default().get()
    }

    /// What a text is about. The two names are in nearly every one, so they say nothing.
    fn subject_of(&self, text: &str) -> Terms {
        Terms::of(text).without(&Terms::of(&format!("{} {}", self.name, self.agent)))
    }

    /// What of a claim must be found in its sources. The prompts ask for dates that those do not spell out.
    fn substance_of(&self, claim: &str) -> Terms {
        let undated = iso_dates(claim).fold(claim.to_owned(), |text, date| text.replace(date, " "));
        self.subject_of(&undated)
    }
}

/// One agent's record at one instant, and what a change does to its rows.
pub struct Psyche<'a> {
    pub now: Timestamp,
    pub situation: &'a Situation,
    pub record: MindRecord,
    /// Loaded only for the changes that need it.
    pub book: MemoryBook,
    pub effects: Effects,
}

#[derive(Default)]
pub struct Effects {
    pub book_changed: bool,
    pub fragments: Vec<(u64, Fragment)>,
    pub diary: Option<Diary>,
    /// As YYYYMMDD.
    pub deleted_diaries: Vec<u32>,
    /// Counters to raise, each with its outcome.
    pub counts: Vec<(&'static str, &'static str)>,
}

impl Psyche<'_> {
    /// A key that no other ask, message or task of this mind has, and that marks it as the mind's own.
    fn fresh_key(&mut self) -> String {
        self.record.serial += 1;
        format!("{}/{}", self.record.id, self.record.serial)
    }

    /// It is stored with the change that decided on it, and its key makes it safe to repeat.
    fn queue(&mut self, mut errand: MindErrand) {
        let (key, Situation { agent, owner, .. }) = (self.fresh_key(), self.situation);
        if let Some(message) = &mut errand.submission {
            (message.agent, message.to) = (agent.clone(), owner.clone());
            message.idempotency_key.clone_from(&key);
        }
        if let Some(task) = &mut errand.task {
            (task.agent, task.idempotency_key) = (agent.clone(), key);
        }
        self.record.errands.push(MindErrand { number: self.record.serial, ..errand });
    }
}

/// Reads a stored date.
fn date(stored: &str) -> Date {
    stored.parse().unwrap_or_default()
}

fn iso_dates(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|letter: char| !letter.is_ascii_digit() && letter != '-');
    runs.filter(|run| run.contains('-') && run.parse::<Date>().is_ok())
}
