//! What a mind does next, and when.

use daybeat_calendar::parse_clock_time;
use daybeat_proto::{
    When,
    marks::{REFUSED, UNREADABLE},
    records::v1::{MaterialDay, MindRecord},
    stamp,
    v1::{Dream, DreamState},
};
use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Time},
};

use super::{Psyche, Situation, date};

/// Late enough for the day's last turn to have ended.
const DIARY_TIME: Time = Time::constant(0, 10, 0, 0);
/// An event says when heartbeat has answered; this is for the case that it is lost.
const RECHECK: SignedDuration = SignedDuration::from_hours(1);
/// Material that no dream could read in this time, or in the team's `history`, is let go. The diary has
/// had it.
const MATERIAL_KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);
const DELETED_AT_ONCE: u64 = 200;
const LOGGED_DREAMS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Nothing until then.
    Rest(Option<Timestamp>),
    /// Something that needs the book is due.
    Tidy,
    Dream,
    /// With the fragments that are yet to be read for it.
    Diary {
        day: Date,
        from: u64,
        until: u64,
    },
    /// There are more fragments to delete.
    Sweep,
}

/// After three dreams in a row that the agent could not take or answer, it is left alone until then: for
/// a day, and twice as long after each further one, up to eight.
pub fn left_alone_until(record: &MindRecord) -> Timestamp {
    let in_vain =
        |dream: &&Dream| [REFUSED, UNREADABLE].iter().any(|it| dream.error.starts_with(it));
    match record.dreams.iter().take_while(in_vain).count().checked_sub(3) {
        Some(more) => {
            record.dreams[0].finished_at.instant() + SignedDuration::from_hours(24 << more.min(3))
        }
        None => Timestamp::UNIX_EPOCH,
    }
}

impl Situation {
    /// A time that daylight saving skips moves on by the gap, and one that it repeats counts once.
    pub fn dream_time_after(&self, after: Timestamp) -> Option<Timestamp> {
        let today = self.date_of(after);
        let times = self.settings.times.iter().filter_map(|time| parse_clock_time(time));
        let on_days = |time| {
            [Ok(today), today.tomorrow()]
                .into_iter()
                .flatten()
                .map(move |day| day.to_datetime(time))
        };
        let instants =
            times.flat_map(on_days).filter_map(|local| self.tz().to_timestamp(local).ok());
        instants.filter(|at| *at > after && self.settings.enabled()).min()
    }

    pub(super) fn diary_time(&self, day: Date) -> Timestamp {
        let due =
            day.tomorrow().and_then(|next| self.tz().to_timestamp(next.to_datetime(DIARY_TIME)));
        due.unwrap_or_default()
    }
}

impl Psyche<'_> {
    pub fn is_dreaming(&self) -> bool {
        self.record.dreams.first().is_some_and(|dream| dream.state() == DreamState::Dreaming)
    }

    pub fn has_new_material(&self) -> bool {
        self.record.fresh_until > self.record.dreamed
    }

    pub fn may_start_work(&self) -> bool {
        self.situation.settings.enabled() && self.situation.outlook.stage_at(self.now).new_work
    }

    fn unwritten_day(&self) -> Option<&MaterialDay> {
        let drafted = self.record.draft.as_ref().and_then(|draft| draft.diary.as_ref());
        let is_next = |day: &&MaterialDay| drafted.is_none_or(|diary| diary.date == day.date);
        self.record.days.iter().filter(|day| day.unwritten).find(is_next)
    }

    pub fn plan(&mut self) -> Step {
        let more_to_delete = self.release_material();
        self.start_dream_if_due();

        let (record, situation) = (&self.record, self.situation);
        let question = record.conversation.and_then(|talk| talk.ask_at);
        let tidy = record.tidy_at.into_iter().chain(question).min().map(|at| at.get());
        let retry = record.draft.as_ref().and_then(|draft| draft.retry_at);
        let diary = self
            .unwritten_day()
            .map(|day| situation.diary_time(date(&day.date)).max(retry.instant()));
        let is_due = |at: Option<Timestamp>| at.is_some_and(|at| at <= self.now);
        match self.unwritten_day() {
            _ if is_due(tidy) => Step::Tidy,
            _ if more_to_delete => Step::Sweep,
            _ if record.ask.is_some() => {
                Step::Rest(tidy.into_iter().chain([self.now + RECHECK]).min())
            }
            Some(day) if is_due(diary) => {
                let from = record.draft.as_ref().map_or(day.from, |draft| draft.next);
                Step::Diary { day: date(&day.date), from, until: day.until }
            }
            _ if self.is_dreaming() => Step::Dream,
            _ => {
                // No event tells of a message that the agent sends by itself, so each day's end is looked at.
                let ends = [self.now - SignedDuration::from_hours(1), self.now]
                    .map(|at| situation.diary_time(situation.date_of(at)));
                let day_end =
                    ends.into_iter().find(|end| *end > self.now && situation.settings.enabled());
                let retry = record.retry_at.map(|at| at.get());
                let times = [tidy, diary, day_end, retry, situation.dream_time_after(self.now)];
                Step::Rest(times.into_iter().flatten().min())
            }
        }
    }

    fn start_dream_if_due(&mut self) {
        let last = self.record.slots_until.get_or_insert(self.now.into()).get().min(self.now);
        let last = last.max(left_alone_until(&self.record));
        let slot = self.situation.dream_time_after(last).is_some_and(|at| at <= self.now);
        let retry = self.record.retry_at.take_if(|at| at.get() <= self.now).is_some();
        let asked = std::mem::take(&mut self.record.dream_asked);
        self.record.slots_until = stamp(self.now);
        let wanted = asked || (slot || retry) && self.may_start_work();
        if wanted && self.has_new_material() && !self.is_dreaming() {
            let dream = Dream {
                state: DreamState::Dreaming.into(),
                started_at: stamp(self.now),
                ..Dream::default()
            };
            self.record.dreams.insert(0, dream);
            self.record.dreams.truncate(LOGGED_DREAMS);
            (self.record.dream_until, self.record.retry_at) = (self.record.gathered, None);
        }
    }

    /// Marks for deletion what both dream and diary have read. Returns whether there is more.
    fn release_material(&mut self) -> bool {
        let record = &mut self.record;
        if record.ask.is_none() {
            let kept = self.situation.history.map_or(MATERIAL_KEPT, |it| it.min(MATERIAL_KEPT));
            let horizon = self.situation.date_of(self.now - kept).to_string();
            // A late report adds to an old day, so the young days say where the old material ends.
            let young = record.days.iter().filter(|day| day.date >= horizon);
            let old_until = match record.days.first().is_some_and(|day| day.date < horizon) {
                true => young.map(|day| day.from).min().unwrap_or(record.gathered),
                false => 0,
            };
            let dreams = self.situation.settings.enabled();
            record.dreamed = record.dreamed.max(if dreams { old_until } else { record.gathered });
        }
        let unwritten = record.days.iter().filter(|day| day.unwritten).map(|day| day.from);
        let unneeded = unwritten.fold(record.dreamed, u64::min);
        record.deleted = unneeded.clamp(record.deleted, record.deleted + DELETED_AT_ONCE);
        let deleted = record.deleted;
        record.days.retain(|day| day.unwritten || day.until > deleted);
        deleted < unneeded
    }
}
