//! From the names that a file gives its zones to their rules.

use std::collections::HashMap;

use calcard::common::PartialDateTime;
use calcard::common::timezone::Tz;
use calcard::icalendar::{
    ICalendarComponent, ICalendarComponentType as Kind, ICalendarProperty, ICalendarValue,
};
use jiff::tz::{Offset, TimeZone};

use super::recurrence::weekday;
use super::{Problem, Reading, text_of};
use crate::Zone;
use crate::zone::any_zone;

const LONGEST_ABBREVIATION: usize = 4;
const LONGEST_NAME: usize = 64;

pub struct Zones<'a> {
    /// Each `VTIMEZONE`, followed by its observances.
    definitions: HashMap<&'a str, &'a [ICalendarComponent]>,
    resolved: HashMap<&'a str, TimeZone>,
    stated: Option<Zone>,
    pub floating: Option<Zone>,
    /// A warning for each zone that the stated one stands in for.
    pub assumed: Vec<String>,
}

impl<'a> Zones<'a> {
    pub fn of(components: &'a [ICalendarComponent], reading: &Reading) -> Self {
        let definitions = components
            .chunk_by(|_, next| matches!(next.component_type, Kind::Standard | Kind::Daylight))
            .filter(|parts| parts[0].component_type == Kind::VTimezone)
            .filter_map(|parts| Some((text_of(&parts[0], "TZID")?.trim(), parts)))
            .collect();
        let own = || place(text_of(components.first()?, "X-WR-TIMEZONE")?);
        Self {
            definitions,
            resolved: HashMap::new(),
            stated: reading.stated_zone.cloned(),
            floating: reading.stated_zone.or(reading.home_zone).cloned().or_else(own),
            assumed: Vec::new(),
        }
    }

    pub fn resolve(&mut self, name: &'a str) -> Result<TimeZone, Problem> {
        let name = name.trim();
        if let Some(known) = self.resolved.get(name) {
            return Ok(known.clone());
        }
        let zone = match self.work_out(name) {
            Some(zone) => zone,
            None => {
                let name: String = name.chars().take(LONGEST_NAME).collect();
                let Some(stated) = &self.stated else { return Err(Problem::UnknownZone(name)) };
                self.assumed
                    .push(format!("the zone {name:?} is unknown, and is taken as {stated}"));
                stated.tz().clone()
            }
        };
        self.resolved.insert(name, zone.clone());
        Ok(zone)
    }

    /// A known name beats the file's rules, which may be years old. An abbreviation is ambiguous.
    fn work_out(&self, name: &str) -> Option<TimeZone> {
        let definition = self.definitions.get(name);
        let named = place(name)
            .filter(|_| name.len() > LONGEST_ABBREVIATION)
            .or_else(|| place(text_of(definition?.first()?, "X-LIC-LOCATION")?));
        (named.map(|zone| zone.tz().clone()))
            .or_else(|| from_rules(definition?))
            .or_else(|| any_zone(name))
    }
}

/// The zone that an IANA or Windows name stands for.
fn place(name: &str) -> Option<Zone> {
    Zone::find(name).or_else(|| Zone::find(&name.parse::<Tz>().ok()?.name()?))
}

/// Spells the latest yearly rules of a `VTIMEZONE` as a POSIX zone, which jiff can evaluate.
fn from_rules(definition: &[ICalendarComponent]) -> Option<TimeZone> {
    let latest = |kind| {
        let observances = definition.iter().filter(move |each| each.component_type == kind);
        observances.max_by_key(|each| time_of(each, &ICalendarProperty::Dtstart))
    };
    let offset = |observance| offset_of(time_of(observance, &ICalendarProperty::Tzoffsetto)?);
    let standard = latest(Kind::Standard)?;
    let winter = offset(standard)?;
    let Some(daylight) = latest(Kind::Daylight).filter(|each| offset(each) != Some(winter)) else {
        return Some(TimeZone::fixed(winter));
    };
    // POSIX counts westwards.
    let west = |offset: Offset| {
        let (sign, minutes) =
            (if offset.seconds() > 0 { "-" } else { "" }, offset.seconds().abs() / 60);
        format!("{sign}{}:{:02}", minutes / 60, minutes % 60)
    };
    let (winter, summer) = (west(winter), west(offset(daylight)?));
    TimeZone::posix(&format!("STD{winter}DST{summer},{},{}", onset(daylight)?, onset(standard)?))
        .ok()
}

/// Such as "M3.5.0/2:00": at 02:00 on the last Sunday of March.
fn onset(observance: &ICalendarComponent) -> Option<String> {
    let ICalendarValue::RecurrenceRule(rule) =
        observance.property(&ICalendarProperty::Rrule)?.values.first()?
    else {
        return None;
    };
    let ([month], [day], None) = (&rule.bymonth[..], &rule.byday[..], &rule.until) else {
        return None;
    };
    let week = match day.ordwk? {
        -1 => 5,
        week => week,
    };
    let start = time_of(observance, &ICalendarProperty::Dtstart)?;
    let day = weekday(day.weekday).to_sunday_zero_offset();
    Some(format!("M{}.{week}.{day}/{}:{:02}", month.month(), start.hour?, start.minute?))
}

fn time_of<'a>(
    observance: &'a ICalendarComponent,
    property: &ICalendarProperty,
) -> Option<&'a PartialDateTime> {
    observance.property(property)?.values.first()?.as_partial_date_time()
}

pub fn offset_of(time: &PartialDateTime) -> Option<Offset> {
    let seconds = i32::from(time.tz_hour?) * 3600 + i32::from(time.tz_minute.unwrap_or(0)) * 60;
    Offset::from_seconds(if time.tz_minus { -seconds } else { seconds }).ok()
}
