//! One `VEVENT`, with its times read.

use std::sync::Arc;

use calcard::common::PartialDateTime;
use calcard::icalendar::utils::strip_mailto_scheme;
use calcard::icalendar::{
    ICalendarComponent, ICalendarDuration, ICalendarEntry, ICalendarParameterName as Parameter,
    ICalendarPeriod, ICalendarProperty as Property, ICalendarRecurrenceRule, ICalendarStatus,
    ICalendarValue as Value,
};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::zones::{Zones, offset_of};
use super::{About, MAX_ABOUT, Problem, recurrence, text_of};

const DAY: SignedDuration = SignedDuration::from_hours(24);

pub enum Fault {
    /// Completes "the event is left out, since".
    OfEvent(String),
    OfFile(Problem),
}

/// A date or a time as it is written.
#[derive(Clone)]
pub struct Moment {
    pub wall: DateTime,
    pub is_date: bool,
    /// `None` for a date, and for a time that is in the zone of its event's start.
    pub zone: Option<TimeZone>,
}

impl Moment {
    pub fn written(time: &PartialDateTime) -> Option<Self> {
        let part = |part: Option<u8>| i8::try_from(part.unwrap_or(0)).ok();
        let date =
            Date::new(time.year?.try_into().ok()?, part(time.month)?, part(time.day)?).ok()?;
        // A leap second counts as the one before it.
        let clock = Time::new(part(time.hour)?, part(time.minute)?, part(time.second)?.min(59), 0);
        Some(Self {
            wall: date.to_datetime(clock.ok()?),
            is_date: time.hour.is_none(),
            zone: offset_of(time).map(TimeZone::fixed),
        })
    }

    /// What the clock of the event that begins at `start` reads at this moment.
    pub fn on_clock_of(&self, start: &Self) -> DateTime {
        match (&self.zone, &start.zone) {
            (Some(own), Some(other)) if own != other => other.to_datetime(instant(self.wall, own)),
            (Some(own), None) if *own == TimeZone::UTC => local_day(self.wall),
            (_, None) => self.wall.start_of_day(),
            _ => self.wall,
        }
    }
}

/// For events of whole days, Exchange writes a day's local midnight in UTC, and Google its last second.
fn local_day(utc: DateTime) -> DateTime {
    let is_end_of_day = matches!(utc.minute(), 29 | 59);
    // No zone is more than 14 hours ahead.
    let midnight = utc.saturating_add(SignedDuration::from_mins(14 * 60 - 1)).start_of_day();
    if is_end_of_day { midnight.saturating_sub(DAY) } else { midnight }
}

pub fn instant(wall: DateTime, zone: &TimeZone) -> Timestamp {
    zone.to_timestamp(wall).unwrap_or(if wall.year() < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// How long each occurrence lasts: so long on the wall clock, and then so long exactly.
#[derive(Clone, Copy, Default)]
pub struct Length {
    pub wall: SignedDuration,
    pub exact: SignedDuration,
}

impl Length {
    /// Keeping to the wall clock lets shifts meet without a gap when the clocks change.
    fn between(start: &Moment, end: &Moment) -> Self {
        Self { wall: end.on_clock_of(start).duration_since(start.wall), ..Self::default() }
    }

    fn of(duration: &ICalendarDuration) -> Self {
        let ICalendarDuration { neg, weeks, days, hours, minutes, seconds } = *duration;
        let [weeks, days, hours, minutes, seconds] = [weeks, days, hours, minutes, seconds]
            .map(|part| i64::from(part) * if neg { -1 } else { 1 });
        Self {
            wall: SignedDuration::from_hours((weeks * 7 + days) * 24),
            exact: SignedDuration::from_secs(hours * 3600 + minutes * 60 + seconds),
        }
    }

    pub fn total(self) -> SignedDuration {
        self.wall + self.exact
    }
}

pub struct Event<'a> {
    /// A time always has its zone.
    pub start: Moment,
    pub length: Length,
    pub rules: Vec<&'a ICalendarRecurrenceRule>,
    pub extra: Vec<(Moment, Length)>,
    pub excluded: Vec<Moment>,
    /// The occurrence of its series that this stands in for.
    pub replaces: Option<Moment>,
    /// It stands in for the later ones too.
    pub and_later: bool,
    pub sequence: i64,
    pub is_cancelled: bool,
    pub is_wanted: bool,
    pub about: Arc<About>,
}

impl<'a> Event<'a> {
    pub fn read(
        component: &'a ICalendarComponent,
        zones: &mut Zones<'a>,
        only: &[String],
    ) -> Result<Self, Fault> {
        let mut first = |property| {
            let entry =
                component.property(&property).filter(|entry| values(entry).next().is_some());
            entry.map(|entry| moment(entry, &entry.values[0], zones)).transpose()
        };
        let replaces = first(Property::RecurrenceId)?;
        let mut end = first(Property::Dtend)?;
        let mut start = (first(Property::Dtstart)?.or(replaces.clone()))
            .ok_or_else(|| Fault::OfEvent("it has no DTSTART".into()))?;
        let all_day = text_of(component, "X-MICROSOFT-CDO-ALLDAYEVENT");
        if all_day.is_some_and(|flag| flag.eq_ignore_ascii_case("TRUE")) {
            let date = Moment { wall: start.wall, is_date: true, zone: None };
            start = Moment { wall: start.on_clock_of(&date), ..date };
        }
        if !start.is_date && start.zone.is_none() {
            let zone = zones.floating.as_ref().ok_or(Fault::OfFile(Problem::NoZone))?;
            start.zone = Some(zone.tz().clone());
        }
        // A day that the end falls inside is part of the event.
        if let Some(end) = end.as_mut().filter(|end| start.is_date && end.zone.is_none()) {
            end.wall = end.wall.saturating_add(DAY - SignedDuration::from_secs(1));
        }

        let mut event = Self {
            length: end.map(|end| Length::between(&start, &end)).unwrap_or_default(),
            start,
            rules: Vec::new(),
            extra: Vec::new(),
            excluded: Vec::new(),
            replaces,
            and_later: (component.property(&Property::RecurrenceId))
                .is_some_and(|entry| entry.has_parameter(&Parameter::Range)),
            sequence: (component.property(&Property::Sequence))
                .and_then(|entry| entry.values.first()?.as_integer())
                .unwrap_or(0),
            is_cancelled: component.status() == Some(&ICalendarStatus::Cancelled),
            is_wanted: is_wanted(component, only),
            about: Arc::new(about(component)),
        };
        // Extra dates take the event's length, so that is read first.
        for entry in component.properties(&Property::Duration).chain(&component.entries) {
            values(entry).try_for_each(|value| event.take_in(entry, value, zones))?;
        }
        let is_backwards = |length: Length| length.total().is_negative();
        if is_backwards(event.length) || event.extra.iter().any(|(_, it)| is_backwards(*it)) {
            return Err(Fault::OfEvent("it ends before it starts".into()));
        }
        Ok(event)
    }

    fn take_in(
        &mut self,
        entry: &'a ICalendarEntry,
        value: &'a Value,
        zones: &mut Zones<'a>,
    ) -> Result<(), Fault> {
        match (&entry.name, value) {
            (Property::Duration, Value::Duration(duration)) => self.length = Length::of(duration),
            (Property::Rrule, Value::RecurrenceRule(rule)) if recurrence::is_supported(rule) => {
                self.rules.push(rule);
            }
            (Property::Exdate, _) => self.excluded.push(moment(entry, value, zones)?),
            (Property::Rdate, Value::Period(ICalendarPeriod::Duration { start, duration })) => {
                self.extra.push((zoned(entry, start, zones)?, Length::of(duration)));
            }
            (Property::Rdate, Value::Period(ICalendarPeriod::Range { start, end })) => {
                let (start, end) = (zoned(entry, start, zones)?, zoned(entry, end, zones)?);
                let wall =
                    end.on_clock_of(&self.start).duration_since(start.on_clock_of(&self.start));
                self.extra.push((start, Length { wall, ..Length::default() }));
            }
            (Property::Rdate, _) => self.extra.push((moment(entry, value, zones)?, self.length)),
            (Property::Duration | Property::Rrule | Property::Exrule, _) => {
                return Err(unreadable(entry));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Real feeds have lines such as "RRULE:" that say nothing.
fn values(entry: &ICalendarEntry) -> impl Iterator<Item = &Value> {
    entry.values.iter().filter(|value| value.as_text().is_none_or(|text| !text.trim().is_empty()))
}

fn unreadable(entry: &ICalendarEntry) -> Fault {
    Fault::OfEvent(format!("its {} is not one that Daybeat can read", entry.name.as_str()))
}

fn moment<'a>(
    entry: &'a ICalendarEntry,
    value: &Value,
    zones: &mut Zones<'a>,
) -> Result<Moment, Fault> {
    zoned(entry, value.as_partial_date_time().ok_or_else(|| unreadable(entry))?, zones)
}

fn zoned<'a>(
    entry: &'a ICalendarEntry,
    time: &PartialDateTime,
    zones: &mut Zones<'a>,
) -> Result<Moment, Fault> {
    let mut moment = Moment::written(time).ok_or_else(|| unreadable(entry))?;
    if let Some(name) = entry.tz_id().filter(|_| !moment.is_date && moment.zone.is_none()) {
        moment.zone = Some(zones.resolve(name).map_err(Fault::OfFile)?);
    }
    Ok(moment)
}

/// `only` is in lower case. Outlook's "away" counts as the category "OOF".
pub fn is_wanted(component: &ICalendarComponent, only: &[String]) -> bool {
    let categories = component.properties(&Property::Categories).flat_map(|entry| &entry.values);
    let away = text_of(component, "X-MICROSOFT-CDO-BUSYSTATUS").filter(|status| *status == "OOF");
    let labels =
        categories.filter_map(Value::as_text).chain(text_of(component, "SUMMARY")).chain(away);
    only.is_empty()
        || labels.map(str::to_lowercase).any(|label| only.iter().any(|word| label.contains(word)))
}

fn about(component: &ICalendarComponent) -> About {
    let names = component.properties(&Property::Attendee).flat_map(|entry| {
        let address = entry.values.first().and_then(Value::as_text).map(strip_mailto_scheme);
        address.into_iter().chain(entry.parameter(&Parameter::Cn).and_then(|name| name.as_text()))
    });
    let text = |name| {
        let whole = text_of(component, name).unwrap_or_default().trim();
        whole[..whole.floor_char_boundary(MAX_ABOUT)].to_owned()
    };
    About {
        title: text("SUMMARY"),
        description: text("DESCRIPTION"),
        attendees: names.map(|name| name.trim().to_owned()).collect(),
    }
}
