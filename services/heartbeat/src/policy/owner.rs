//! A person, as presence-tracker describes them. The tier policy is theirs; this only reads it.

use daybeat_anchor::{Anchor, Blackout, Language, Recipient, Workday};
use daybeat_calendar::{Zone, parse_local_time};
use daybeat_proto::{
    When,
    v1::{Outlook, Span, Stage, Tier, TurnReason},
};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};

pub struct Owner {
    pub id: String,
    /// False once they have been removed.
    pub known: bool,
    /// They exist, but count as not known, since their profile does not fit the team's settings.
    pub misfit: bool,
    pub name: String,
    pub zone: Zone,
    pub language: Language,
    pub outlook: Outlook,
}

impl Owner {
    pub fn new(id: &str, outlook: Option<Outlook>) -> Self {
        let known = outlook.is_some();
        let mut outlook = outlook.unwrap_or_default();
        let recipient = outlook.recipient.take().unwrap_or_default();
        Self {
            id: id.to_owned(),
            known,
            misfit: false,
            name: recipient.name_or(id),
            zone: recipient.zone(),
            language: Language::of(&recipient.language),
            outlook,
        }
    }

    pub fn misfit(id: &str) -> Self {
        Self { misfit: true, ..Self::new(id, None) }
    }

    pub fn tz(&self) -> &'static TimeZone {
        self.zone.tz()
    }

    pub fn local(&self, at: Timestamp) -> String {
        daybeat_anchor::local_time(at, self.tz(), self.language)
    }

    /// Reads a time as they would type it.
    pub fn parse_time(&self, typed: &str, now: Timestamp) -> Result<Timestamp, String> {
        parse_time(typed, &self.zone, now)
    }

    pub fn silent_since(&self) -> Timestamp {
        self.outlook.silent_since.instant()
    }

    pub fn silence(&self, at: Timestamp) -> SignedDuration {
        at.duration_since(self.silent_since()).max(SignedDuration::ZERO)
    }

    /// Whether they acted recently enough for an agent to say that they asked for something.
    pub fn may_have_asked(&self, now: Timestamp) -> bool {
        let window = self.outlook.policy.and_then(|policy| policy.reply_window).unwrap_or_default();
        self.outlook.last_activity.when().is_some_and(|last| now < last + window.get())
    }

    /// A message later than this for a time that they chose says so.
    pub fn late_after(&self) -> SignedDuration {
        self.outlook.policy.and_then(|policy| policy.late_after).unwrap_or_default().get()
    }

    pub fn stage(&self, at: Timestamp) -> Stage {
        self.outlook.stage_at(at)
    }

    /// When the first stage that `fits` begins.
    pub fn stage_start(&self, fits: impl Fn(&Stage) -> bool) -> Option<Timestamp> {
        self.outlook.stages.iter().find(|stage| fits(stage)).map(|stage| stage.from.instant())
    }

    pub fn in_standby(&self, at: Timestamp) -> bool {
        self.known && !self.stage(at).new_work
    }

    pub fn is_online(&self, at: Timestamp) -> bool {
        self.stage(at).tier() == Tier::Online
    }

    pub fn span(&self, at: Timestamp) -> Option<&Span> {
        self.outlook.spans.iter().find(|span| (span.start..span.end).contains(&at.as_second()))
    }

    /// What keeps an agent from thinking by itself at `at`, if that takes `silence`.
    pub fn against_idling(&self, at: Timestamp, silence: SignedDuration) -> Option<TurnReason> {
        if self.in_standby(at) {
            Some(TurnReason::Standby)
        } else if !self.stage(at).idle_thinking || self.silence(at) < silence {
            Some(TurnReason::OwnerPresent)
        } else {
            self.span(at).is_some_and(|span| span.quiet).then_some(TurnReason::QuietHours)
        }
    }

    /// The first instant from `from` on with nothing against idling, if they stay silent.
    pub fn first_idle(&self, from: Timestamp, silence: SignedDuration) -> Option<Timestamp> {
        let mut at = from.max(self.silent_since() + silence);
        loop {
            at = if !self.stage(at).idle_thinking {
                self.stage_start(|stage| stage.idle_thinking && stage.from.instant() > at)?
            } else if let Some(span) = self.span(at).filter(|span| span.quiet) {
                Timestamp::from_second(span.end).ok()?
            } else {
                return Some(at);
            };
        }
    }

    pub fn anchor(&self, now: Timestamp) -> Anchor {
        let tier = match self.stage(now).tier() {
            Tier::Unspecified => None,
            Tier::Online => Some(daybeat_anchor::Tier::Online),
            Tier::Away => Some(daybeat_anchor::Tier::Away),
            Tier::Standby => Some(daybeat_anchor::Tier::Standby),
        };
        let workday = match self.span(now) {
            Some(span) if span.time_off => Workday::TimeOff,
            Some(span) if span.holiday => Workday::Holiday(self.note(span.holiday_name)),
            Some(span) if span.day_off => Workday::DayOff,
            _ => Workday::Working,
        };
        Anchor {
            person: self.name.clone(),
            last_spoke: self.outlook.last_activity.when(),
            tier,
            workday,
            ..Anchor::new(now, self.tz().clone())
        }
    }

    /// How they appear in the anchor of someone else's agent.
    pub fn as_recipient(&self, name: String, on_call: bool) -> Recipient {
        let mut blackouts: Vec<Blackout> = Vec::new();
        for span in self.outlook.spans.iter().filter(|span| span.blackout) {
            let [start, end] = [span.start, span.end]
                .map(|second| Timestamp::from_second(second).unwrap_or_default());
            match blackouts.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => blackouts.push(Blackout { start, end, reason: self.note(span.blackout_note) }),
            }
        }
        Recipient { name, zone: self.tz().clone(), blackouts, on_call }
    }

    fn note(&self, position: u32) -> String {
        let index = (position as usize).checked_sub(1);
        index.and_then(|index| self.outlook.notes.get(index)).cloned().unwrap_or_default()
    }
}

/// An instant as someone typed it, within the range that is safe to add to.
pub fn parse_time(typed: &str, zone: &Zone, now: Timestamp) -> Result<Timestamp, String> {
    let instant = parse_local_time(typed, zone, now).map_err(|error| error.to_string())?;
    daybeat_proto::Timestamp::checked(instant).map(daybeat_proto::Timestamp::get)
}

/// The date of `at` in `zone`, and when the next begins.
pub fn day_of(at: Timestamp, zone: &TimeZone) -> (Date, Timestamp) {
    let date = zone.to_datetime(at).date();
    let midnight = date.tomorrow().and_then(|next| zone.to_timestamp(next.at(0, 0, 0, 0)));
    (date, midnight.ok().filter(|end| *end > at).unwrap_or(at + SignedDuration::from_hours(1)))
}
