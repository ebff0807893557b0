//! iCalendar files (RFC 5545), read into the occurrences within a window.
//!
//! calcard parses them and knows zones' other names. Recurrences are worked out here, on the wall
//! clock, and every offset comes from jiff.

mod event;
mod recurrence;
mod series;
mod zones;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use calcard::icalendar::{ICalendarComponent, ICalendarComponentType, ICalendarProperty};
use calcard::{Entry, Parser};
use jiff::Timestamp;

use crate::{Period, Zone};
use event::{Event, Fault};
use zones::Zones;

/// The largest file.
pub const MAX_BYTES: usize = 10 << 20;
/// The most occurrences in a window.
pub const MAX_OCCURRENCES: usize = 5_000;
/// The most dates and times that one expansion looks at, whether or not they occur.
const MAX_STEPS: usize = 3_000_000;
/// The most lines, parameters and listed values in a file. The parser keeps some 100 bytes for each.
const MAX_PARTS: usize = 1_000_000;
/// A title or description is cut to this many bytes, since it is read again for each occurrence.
const MAX_ABOUT: usize = 2048;
const MAX_WARNINGS: usize = 5;

/// Why a file cannot be used. Each continues a sentence about the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("is larger than 10 MiB")]
    TooLarge,
    #[error("has more than a million lines, parameters and listed values")]
    TooIntricate,
    #[error("is not UTF-8 text; export it again as UTF-8")]
    NotText,
    #[error("is a web page, not a calendar; use the calendar's iCal address, which needs no login")]
    WebPage,
    #[error("is not a calendar: it does not begin with BEGIN:VCALENDAR")]
    NotACalendar,
    #[error("is cut short: it does not end with END:VCALENDAR")]
    CutShort,
    #[error("has no event that can be read: {0}")]
    NoReadableEvent(String),
    #[error("has times in the zone {0:?}, whose rules are unknown; give the feed a time_zone")]
    UnknownZone(String),
    #[error("has times that are in no zone; give the feed a time_zone")]
    NoZone,
    #[error(
        "has too many events, or ones that repeat too often (the limit is {MAX_OCCURRENCES} \
         occurrences); narrow it with `only`"
    )]
    TooDense,
}

/// What an event says of itself.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct About {
    pub title: String,
    pub description: String,
    /// For each, their address without `mailto:`, then their name if it is given.
    pub attendees: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub period: Period,
    pub about: Arc<About>,
}

/// How to read a file.
#[derive(Clone, Debug)]
pub struct Reading<'a> {
    /// Whole days count as if in UTC here.
    pub window: Range<Timestamp>,
    /// For times in no zone, or in one whose rules are unknown.
    pub stated_zone: Option<&'a Zone>,
    /// For times in no zone, if none is stated.
    pub home_zone: Option<&'a Zone>,
    /// If there are any, only events whose title or categories hold one of these count.
    pub only: &'a [String],
    /// Takes an event from one of its own midnights to another for whole days.
    pub midnights_are_days: bool,
}

#[derive(Debug, Default)]
pub struct Expansion {
    /// In order of their starts.
    pub occurrences: Vec<Occurrence>,
    /// The events in the file, wherever they lie.
    pub events: usize,
    /// The last year in which an event begins, as far as the window's end.
    pub last_year: Option<i16>,
    /// The zone that times in no zone are in.
    pub zone: Option<Zone>,
    pub warnings: Vec<String>,
}

pub struct File {
    components: Vec<ICalendarComponent>,
}

impl File {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() > MAX_BYTES {
            return Err(Problem::TooLarge);
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let text = String::from_utf8(unfold(bytes)).map_err(|_| Problem::NotText)?;
        let text = text.trim();
        let is =
            |line: Option<&str>, wanted| line.is_some_and(|line| line.eq_ignore_ascii_case(wanted));
        if !is(text.lines().next(), "BEGIN:VCALENDAR") {
            return Err(if text.starts_with('<') {
                Problem::WebPage
            } else {
                Problem::NotACalendar
            });
        }
        // The parser would take a cut file for a whole one with fewer events.
        if !is(text.lines().next_back(), "END:VCALENDAR") {
            return Err(Problem::CutShort);
        }
        if text.bytes().filter(|byte| matches!(byte, b'\n' | b';' | b',')).count() > MAX_PARTS {
            return Err(Problem::TooIntricate);
        }
        let (mut parser, mut components) = (Parser::new(text), Vec::new());
        loop {
            match parser.entry() {
                Entry::ICalendar(calendar) => components.extend(calendar.components),
                Entry::Eof => return Ok(Self { components }),
                _ => {}
            }
        }
    }

    pub fn expand(&self, reading: &Reading) -> Result<Expansion, Problem> {
        let mut zones = Zones::of(&self.components, reading);
        let only: Vec<_> = reading.only.iter().map(|word| word.trim().to_lowercase()).collect();
        let mut by_uid: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let events = self
            .components
            .iter()
            .filter(|each| each.component_type == ICalendarComponentType::VEvent);
        for (number, component) in (1..).zip(events) {
            by_uid.entry(component.uid().ok_or(number)).or_default().push((number, component));
        }

        let mut found = series::Found::new(reading);
        let (mut events, mut any_read, mut faults) = (0, false, BTreeMap::new());
        for components in by_uid.into_values() {
            events += components.len();
            if !components.iter().any(|(_, component)| event::is_wanted(component, &only)) {
                continue;
            }
            let mut series = Vec::new();
            for (number, component) in components {
                match Event::read(component, &mut zones, &only) {
                    Ok(event) => series.push(event),
                    Err(Fault::OfFile(problem)) => return Err(problem),
                    Err(Fault::OfEvent(fault)) => drop(faults.insert(number, fault)),
                }
            }
            any_read |= !series.is_empty();
            found.add(series)?;
        }

        let left_out = faults.len();
        let mut warnings: Vec<_> = (faults.into_iter().take(MAX_WARNINGS))
            .map(|(number, fault): (usize, _)| format!("event {number} is left out, since {fault}"))
            .collect();
        if !any_read && left_out > 0 {
            return Err(Problem::NoReadableEvent(warnings.swap_remove(0)));
        }
        if left_out > MAX_WARNINGS {
            warnings.push(format!("{} more events are left out", left_out - MAX_WARNINGS));
        }
        warnings.extend(zones.assumed.iter().take(MAX_WARNINGS).cloned());
        let (occurrences, last_year) = found.finish();
        Ok(Expansion { occurrences, events, last_year, zone: zones.floating, warnings })
    }
}

/// Joins folded lines before they are decoded, since a fold may fall inside a character.
fn unfold(bytes: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(bytes.len() + 1);
    for line in bytes.split(|byte| matches!(byte, b'\r' | b'\n')).filter(|line| !line.is_empty()) {
        match line {
            [b' ' | b'\t', rest @ ..] => joined.extend(rest),
            _ => {
                joined.truncate(joined.trim_ascii_end().len());
                joined.push(b'\n');
                joined.extend(line);
            }
        }
    }
    joined
}

/// The first value of a component's property, if it is text.
fn text_of<'a>(component: &'a ICalendarComponent, name: &str) -> Option<&'a str> {
    let is_named = |property: &ICalendarProperty| property.as_str().eq_ignore_ascii_case(name);
    component.entries.iter().find(|entry| is_named(&entry.name))?.values.first()?.as_text()
}

/// What is left of [`MAX_STEPS`].
struct Budget(usize);

impl Budget {
    fn spend(&mut self, steps: usize) -> Result<(), Problem> {
        self.0 = self.0.checked_sub(steps).ok_or(Problem::TooDense)?;
        Ok(())
    }
}
