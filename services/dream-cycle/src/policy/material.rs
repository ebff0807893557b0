//! Taking in material: what was said, thought and finished, as dated fragments.

use daybeat_anchor::date_relative_words;
use daybeat_calendar::Zone;
use daybeat_proto::{
    When,
    marks::DREAMT,
    records::{
        keep_last,
        v1::{Fragment, MaterialDay},
    },
    v1::{
        Activity, DiaryMode, MemoryKind, MemorySource, Message, Origin, Proposal, Recalled,
        SourceKind, State, Task, TaskState, TurnNote,
    },
};
use jiff::{SignedDuration, Timestamp};

use super::{
    Psyche, Situation,
    memory::SAME_MATTER,
    words::{dated_line, parts, sentences, short_line},
};

/// A longer text becomes several fragments, so that any prompt can take the next.
pub const MAX_FRAGMENT: usize = 1200;
const MAX_FOCUS: usize = 600;
const DECLINED: usize = 3;
/// A question sooner than this after a concern came up is sympathy, not yet asking after it.
const FOLLOW_UP_AFTER: SignedDuration = SignedDuration::from_mins(30);

/// Something that happened, before it is cut into fragments.
pub struct Piece {
    source: MemorySource,
    pub text: String,
    own: bool,
}

fn source(kind: SourceKind, at: Option<daybeat_proto::Timestamp>) -> MemorySource {
    MemorySource { kind: kind.into(), at, ..MemorySource::default() }
}

impl Piece {
    pub fn at(&self) -> Timestamp {
        self.source.at.instant()
    }

    pub fn heard(said: Activity, agent: &str) -> Option<Self> {
        let source = source(SourceKind::Utterance, said.at);
        (said.agent.is_empty() || said.agent == agent).then_some(Self {
            source,
            text: said.text,
            own: false,
        })
    }

    /// Notes on a task's progress are no reason to dream; its result may be.
    pub fn thought(note: TurnNote) -> Self {
        let source = MemorySource {
            turn: note.turn,
            task: note.task,
            ..source(SourceKind::Thought, note.at)
        };
        Self { source, text: note.text, own: note.task > 0 }
    }

    /// Messages whose keys begin with one of `not_from` are the diary's, or notices about tasks.
    pub fn said(message: Message, agent: &str, not_from: [&str; 2]) -> Option<Self> {
        let key = &message.idempotency_key;
        let is_reminder = message.requested_at.is_some() && message.topic.is_empty();
        let counts = message.agent == agent
            && !is_reminder
            && !matches!(message.state(), State::Dropped | State::Withdrawn)
            && !not_from.iter().any(|prefix| key.starts_with(prefix));
        // Heartbeat marks what is said in work on a dream's task.
        let (key, own) = key.strip_suffix(DREAMT).map_or((key.as_str(), false), |it| (it, true));
        let turn = if key.starts_with("turn_") { key.to_owned() } else { String::new() };
        let source = MemorySource {
            turn,
            message: message.id,
            ..source(SourceKind::Message, message.created_at)
        };
        counts.then_some(Self { source, text: message.text, own })
    }

    pub fn finished(task: &Task, situation: &Situation) -> Option<Self> {
        let outcome = match task.state() {
            _ if task.adds_job.is_some() => return None,
            TaskState::Done => situation.language.pick("Done: ", "已完成："),
            TaskState::Failed => situation.language.pick("Failed: ", "已失败："),
            _ => return None,
        };
        Some(Self {
            source: MemorySource { task: task.id, ..source(SourceKind::Task, task.closed_at) },
            text: format!("{outcome}{}\n{}", task.title, task.result),
            own: task.origin() == Origin::Diary,
        })
    }

    pub fn withheld(proposal: Proposal) -> Self {
        Self {
            source: source(SourceKind::Proposal, proposal.created_at),
            text: proposal.text,
            own: true,
        }
    }
}

pub fn kind_of(fragment: &Fragment) -> SourceKind {
    fragment.source.as_ref().map_or(SourceKind::Unspecified, MemorySource::kind)
}

pub fn time_of(fragment: &Fragment) -> Timestamp {
    fragment.source.as_ref().and_then(|source| source.at).instant()
}

pub fn zone_of(fragment: &Fragment) -> Zone {
    Zone::or_utc(&fragment.time_zone)
}

/// Its text, with the day that each "today" in it meant.
pub fn dated_text(fragment: &Fragment) -> String {
    date_relative_words(&fragment.text, time_of(fragment), zone_of(fragment).tz()).into_owned()
}

pub fn dated_excerpt(fragment: &Fragment, bytes: usize) -> String {
    dated_line(&fragment.text, time_of(fragment), zone_of(fragment).tz(), bytes)
}

pub fn is_output(kind: SourceKind) -> bool {
    matches!(kind, SourceKind::Message | SourceKind::Task)
}

impl Psyche<'_> {
    pub fn take_in(&mut self, piece: &Piece) {
        let (situation, kind) = (self.situation, piece.source.kind());
        let date = situation.date_of(piece.at()).to_string();
        let from = self.record.gathered;
        for part in parts(piece.text.trim(), MAX_FRAGMENT) {
            let fragment = Fragment {
                source: Some(piece.source.clone()),
                text: part.to_owned(),
                date: date.clone(),
                time_zone: situation.zone.name().to_owned(),
                own: piece.own,
            };
            self.effects.fragments.push((self.record.gathered, fragment));
            self.record.gathered += 1;
        }
        if !piece.own {
            self.record.fresh_until = self.record.gathered;
        }

        let days = &mut self.record.days;
        let place = days.binary_search_by(|day| day.date.cmp(&date)).unwrap_or_else(|place| {
            days.insert(place, MaterialDay { date: date.clone(), ..MaterialDay::default() });
            place
        });
        let day = &mut days[place];
        let keeps_diary = situation.settings.diary() != DiaryMode::Off;
        if day.until == 0 || keeps_diary && !day.unwritten {
            (day.from, day.has_output) = (from, false);
        }
        day.until = self.record.gathered;
        day.has_output |= is_output(kind);
        day.unwritten = keeps_diary;

        match kind {
            SourceKind::Utterance => self.hear(&piece.source, &piece.text),
            SourceKind::Message => self.close_concerns_asked_in(&piece.text, piece.at()),
            SourceKind::Proposal => {
                let recalled = self.record.recollection.get_or_insert_default();
                recalled.declined.push(Recalled { id: 0, date, text: piece.text.clone() });
                keep_last(&mut recalled.declined, DECLINED);
                recalled.version += 1;
            }
            _ => {}
        }
        if kind != SourceKind::Thought && !piece.own {
            let latest = short_line(&piece.text, MAX_FOCUS / 2);
            self.record.focus = short_line(&format!("{latest} {}", self.record.focus), MAX_FOCUS);
        }
    }

    pub(super) fn close_concerns_asked_in(&mut self, message: &str, at: Timestamp) {
        let situation = self.situation;
        let questions = sentences(message).filter(|sentence| sentence.ends_with(['?', '？']));
        let questions: Vec<_> = questions.map(|it| situation.subject_of(it)).collect();
        let is_asked_after = |concern: &str| {
            let concern = situation.substance_of(concern);
            questions.iter().any(|question| concern.covered_by(question) >= SAME_MATTER)
        };
        self.close(|entry| {
            let came_up = entry.sources.first().map_or(entry.created_at, |source| source.at);
            entry.kind() == MemoryKind::Concern
                && came_up.instant() + FOLLOW_UP_AFTER <= at
                && is_asked_after(&entry.text)
        });
    }

    /// Heartbeat says which concerns a thought has asked after.
    pub fn close_raised(&mut self, raised: &[u32]) {
        self.close(|entry| entry.kind() == MemoryKind::Concern && raised.contains(&entry.id));
    }
}
