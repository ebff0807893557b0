//! Verdicts in words, for senders and for whoever asks why.

use daybeat_anchor::{Language, duration_in_words, local_time};
use daybeat_calendar::Zone;
use daybeat_proto::{
    records::v1::{Class, Desk, Lane, StoredDelivery},
    v1::{Rule, State},
};
use daybeat_runtime::INBOX;
use jiff::{SignedDuration, civil::Weekday};

use super::{
    attempt::next_attempt,
    release::total,
    rules::{Judge, Until},
    time::{Micros, instant, micros},
    view::{OutlookExt, View},
};

pub fn zone_of(desk: &Desk) -> Zone {
    desk.recipient
        .as_ref()
        .and_then(|recipient| Zone::parse(&recipient.time_zone).ok())
        .unwrap_or_else(Zone::utc)
}

pub struct Explainer<'a> {
    pub judge: Judge<'a>,
    pub now: Micros,
    name: &'a str,
    zone: Zone,
}

impl<'a> Explainer<'a> {
    pub fn new(person: &'a str, desk: &'a Desk, view: &'a View, now: Micros) -> Self {
        let name = desk
            .recipient
            .as_ref()
            .map(|recipient| recipient.name.as_str())
            .filter(|name| !name.is_empty());
        Self {
            judge: Judge::new(desk, view),
            now,
            name: name.unwrap_or(person),
            zone: zone_of(desk),
        }
    }

    pub fn zone(&self) -> &str {
        self.zone.name()
    }

    pub fn time(&self, at: Micros) -> String {
        let time = local_time(instant(at), self.zone.tz(), Language::En);
        if self.judge.desk.recipient.is_some() {
            format!("{time}, {}'s time", self.name)
        } else {
            format!("{time} UTC")
        }
    }

    pub fn held(&self, rule: Rule, lane: &Lane, until: Until) -> String {
        let cause = self.cause(rule, lane);
        match (until, rule) {
            (Until::At(at), Rule::BehindDelivery) if at > self.now => {
                format!("held until at least {}: {cause}", self.time(at))
            }
            (_, Rule::BehindDelivery) => format!("held: {cause}"),
            (Until::At(at), _) => format!("held until {}: {cause}", self.time(at)),
            _ if self.judge.view.outlook().is_none() => format!("held: {cause}"),
            (Until::Beyond(at), _) => format!("held until after {}: {cause}", self.time(at)),
            (Until::Event, _) => format!("held until {} is back: {cause}", self.name),
        }
    }

    pub fn first_verdict(&self, rule: Rule, until: Micros) -> String {
        match until {
            0 => format!("held by {}", rule.name()),
            _ => format!("held by {} until {}", rule.name(), self.time(until)),
        }
    }

    /// Why `rule` holds `lane` now.
    pub fn cause(&self, rule: Rule, lane: &Lane) -> String {
        let Judge { desk, view, .. } = self.judge;
        let (name, limits, outlook) = (self.name, self.judge.limits(), view.outlook());
        let span = outlook.and_then(|outlook| outlook.span(self.now)).copied().unwrap_or_default();
        let noted = |what: &str, position| match outlook.and_then(|outlook| outlook.note(position))
        {
            Some(note) => format!("{what} ({note})"),
            None => what.to_owned(),
        };
        match rule {
            Rule::NotBefore if lane.class() == Class::Requested => {
                "the time that was asked for".to_owned()
            }
            Rule::NotBefore => "its sender set not_before".to_owned(),
            Rule::Critical => format!(
                "{} critical messages within {} have gone, so further ones are bundled",
                limits.critical_burst,
                words(limits.critical_period)
            ),
            Rule::Reply => {
                format!("{} replies within a minute have gone", limits.replies_per_minute)
            }
            Rule::Snoozed => "do-not-disturb is on".to_owned(),
            Rule::Blackout => noted("team blackout", span.blackout_note),
            Rule::Standby => {
                let silent_since = outlook.map_or(self.now, |outlook| micros(outlook.silent_since));
                format!("standby after {} of silence", words(self.now - silent_since))
            }
            Rule::QuietHours => "quiet hours".to_owned(),
            Rule::TimeOff => "time off".to_owned(),
            Rule::Holiday => noted("public holiday", span.holiday_name),
            Rule::DayOff => match self.zone.tz().to_datetime(instant(self.now)).weekday() {
                Weekday::Saturday | Weekday::Sunday => "weekend".to_owned(),
                _ => "day off".to_owned(),
            },
            Rule::OffHours => "outside work hours".to_owned(),
            Rule::Spacing => {
                let routine = lane.class() == Class::Routine;
                let gap = outlook
                    .map_or(0, |outlook| self.judge.whole_spacing(outlook, routine, self.now));
                let cause = format!("interruptions are kept {} apart", words(gap));
                match desk.unanswered.len() {
                    count if routine && count > 1 => {
                        format!("{cause}, and the last {count} are unanswered")
                    }
                    _ => cause,
                }
            }
            Rule::HourlyCap => {
                format!("{} interruptions within an hour have gone", limits.hourly_cap)
            }
            Rule::BehindDelivery => format!("an earlier delivery to {name} is still being tried"),
            Rule::PresenceUnknown if matches!(view, View::Missing) => {
                format!("{name} has been removed; add them again, or withdraw it")
            }
            Rule::PresenceUnknown => {
                format!("{name}'s hours cannot be looked up just now; it is kept until they can")
            }
            _ => "it is about to go".to_owned(),
        }
    }

    /// Why a message ended without a delivery.
    pub fn ended(&self, rule: Rule, at: Micros) -> String {
        match rule {
            Rule::Silent => "dropped: the text is blank or only a silence token".to_owned(),
            Rule::Expired => format!("expired at {}, before it could go", self.time(at)),
            Rule::Collapsed => {
                "withdrawn: a newer message with the same collapse_key replaced it".to_owned()
            }
            Rule::HandedOver => {
                format!("withdrawn: {}'s turn on call ended before it could go", self.name)
            }
            Rule::Activity => {
                format!("withdrawn: it was marked cancel_on_activity, and {} acted", self.name)
            }
            _ => "withdrawn by its sender".to_owned(),
        }
    }

    /// Why a delivery was let go.
    pub fn let_go(&self, delivery: &StoredDelivery) -> String {
        let name = self.name;
        let why = match delivery.rule() {
            Rule::Critical => "critical messages go at any hour".to_owned(),
            Rule::Reply => format!("it answers {name}"),
            Rule::Requested => format!("{name} asked for it at this time"),
            Rule::Released => format!("{name} released it"),
            Rule::Shadow => "its agent is in shadow mode".to_owned(),
            Rule::Muted if delivery.lanes.iter().any(|lane| lane.channel == INBOX) => {
                "its sender chose the inbox, which notifies nobody".to_owned()
            }
            Rule::Muted => format!("{name} has muted this topic"),
            Rule::Return => format!("{name} came back from standby"),
            _ if delivery.announces_standby => {
                format!("it is the last routine delivery until {name} is back")
            }
            _ => "nothing holds it".to_owned(),
        };
        match total(delivery) {
            0 | 1 => why,
            count => format!("{why} (one of {count} in a digest)"),
        }
    }

    pub fn carried(&self, delivery: &StoredDelivery) -> String {
        let (why, attempts) = (self.let_go(delivery), delivery.failures);
        let error =
            delivery.failed_attempts.last().map_or("no channel can be used".to_owned(), |failed| {
                format!("{}: {}", failed.channel, failed.error)
            });
        let failures =
            format!("{attempts} failed attempt{} ({error})", if attempts == 1 { "" } else { "s" });
        match delivery.state() {
            State::Delivered if delivery.channel == INBOX => {
                format!("delivered to the inbox at {}: {why}", self.time(delivery.finished_at))
            }
            State::Delivered => format!(
                "delivered by {} at {}: {why}",
                delivery.channel,
                self.time(delivery.finished_at)
            ),
            State::Failed => format!(
                "given up at {} after {failures}; it stands in the inbox",
                self.time(delivery.finished_at)
            ),
            _ if delivery.waits_for() != Rule::Unspecified => {
                let cause = self.cause(delivery.waits_for(), &Lane::default());
                match delivery.waits_until {
                    0 => format!("its next attempt waits: {cause}"),
                    until => format!("its next attempt waits until {}: {cause}", self.time(until)),
                }
            }
            _ if attempts > 0 => format!(
                "it is tried again at {}, after {failures}",
                self.time(next_attempt(delivery).max(self.now))
            ),
            _ if self.now < delivery.waits_until => format!(
                "its first attempt waits until {}, as its channel asked",
                self.time(delivery.waits_until)
            ),
            _ => format!("going out now: {why}"),
        }
    }
}

fn words(length: Micros) -> String {
    duration_in_words(SignedDuration::from_micros(length), Language::En)
}
