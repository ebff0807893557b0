//! iCalendar files, read into occurrences and then into a person's windows.

use std::{ops::Range, sync::Arc};

use daybeat_calendar::{
    Exception, Period, Profile, Schedule, Zone,
    ical::{File, MAX_OCCURRENCES, Occurrence, Reading},
};
use jiff::{SignedDuration, Timestamp};

use crate::setting;

const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn check(bytes: &[u8]) {
    let (zone, now) = setting::of(bytes);
    // Few mutations would keep both ends whole.
    let framed = [b"BEGIN:VCALENDAR\n", bytes, b"\nEND:VCALENDAR"].concat();
    let Ok(file) = File::parse(bytes).or_else(|_| File::parse(&framed)) else { return };
    let reading = Reading {
        window: now - WEEK..now + WEEK * 12,
        stated_zone: (!bytes.len().is_multiple_of(3)).then_some(&zone),
        home_zone: None,
        only: &[],
        midnights_are_days: bytes.len().is_multiple_of(2),
    };
    let Ok(found) = file.expand(&reading).map(|it| it.occurrences) else { return };
    assert!(found.len() <= MAX_OCCURRENCES);
    assert!(found.is_sorted_by_key(|it| instants(it).start));
    assert!(found.iter().all(|it| overlaps(it, &reading.window)), "{found:?}");

    // Skipping ahead to a window finds what walking there does.
    let window = now + WEEK * 8..now + WEEK * 9;
    if let Ok(part) = file.expand(&Reading { window: window.clone(), ..reading }) {
        let expected: Vec<_> = found.iter().filter(|it| overlaps(it, &window)).cloned().collect();
        assert_eq!(part.occurrences, expected);
    }

    if !found.is_empty() {
        check_windows(&found, zone, now);
    }
}

fn instants(occurrence: &Occurrence) -> Range<Timestamp> {
    occurrence.period.instants(&Zone::utc())
}

fn overlaps(occurrence: &Occurrence, window: &Range<Timestamp>) -> bool {
    let during = instants(occurrence);
    !during.is_empty() && during.start < window.end && window.start < during.end
}

fn check_windows(found: &[Occurrence], zone: Zone, now: Timestamp) {
    let overlay = found.iter().map(|it| Exception::TimeOff(it.period.clone())).collect();
    let schedule = Schedule::new(Profile::in_zone(zone)).unwrap().with([Arc::new(overlay)]);
    check_timeline(&schedule, now..now + WEEK / 2);
    for occurrence in found.iter().take(20) {
        if let Period::Exact(during) = &occurrence.period {
            assert!(schedule.flags_at(during.start).time_off);
        }
    }
}

/// The spans cover the range in order, and each holds from its start to its last instant.
pub fn check_timeline(schedule: &Schedule, range: Range<Timestamp>) {
    let (mut reached, mut previous) = (range.start, None);
    for span in schedule.timeline(range.clone()) {
        assert!(span.start == reached && span.start < span.end && previous != Some(span.flags));
        assert_eq!(schedule.flags_at(span.end - SignedDuration::from_nanos(1)), span.flags);
        (reached, previous) = (span.end, Some(span.flags));
    }
    assert_eq!(reached, range.end);
}
