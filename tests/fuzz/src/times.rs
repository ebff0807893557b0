//! What people type: hours, days, durations, cron, times, zones, and replies in a chat.

use std::fmt::{Debug, Display};

use daybeat_calendar::{
    Cron, DateRange, Error, Hours, Period, Profile, Region, Schedule, Turns, WorkDays, Zone,
    format_duration, parse_date, parse_duration, parse_local_time, plain,
};
use daybeat_gateway::commands::{self, Command};
use jiff::{SignedDuration, Timestamp};

use crate::{calendar::check_timeline, setting};

pub fn check(text: &str) {
    let (zone, now) = setting::of(text);
    assert_eq!(plain(&plain(text)), plain(text));
    round_trip(text, parse_date);
    round_trip(text, DateRange::parse);
    // Advice on a wrong name takes a hundred times as long as the rest, so only marked inputs get it.
    let name = text.strip_prefix('?');
    name.and_then(|name| round_trip(name, Zone::parse));
    let profile = Profile {
        region: name.and_then(|name| round_trip(name, Region::parse)),
        work_days: round_trip(text, WorkDays::parse),
        work_hours: round_trip(text, Hours::parse),
        ..Profile::in_zone(zone.clone())
    };
    if profile != Profile::in_zone(zone.clone())
        && let Ok(schedule) = Schedule::new(profile)
    {
        check_timeline(&schedule, now..now + SignedDuration::from_hours(72));
    }
    if let Some(cron) = round_trip(text, Cron::parse) {
        check_firings(&cron, &zone, now);
    }
    check_duration(text);
    check_instants(text, &zone, now);
    check_reply(text);
}

/// What is shown reads back the same, and a refusal is short enough to show.
fn round_trip<T: Display + Debug + PartialEq>(
    text: &str,
    parse: fn(&str) -> Result<T, Error>,
) -> Option<T> {
    let value = parse(text).inspect_err(|error| assert!(error.to_string().len() < 2000)).ok()?;
    assert_eq!(parse(&value.to_string()).unwrap(), value);
    Some(value)
}

fn check_firings(cron: &Cron, zone: &Zone, mut after: Timestamp) {
    for _ in 0..3 {
        let next = cron.next_after(after, zone).expect("an accepted expression fires");
        assert!(next > after);
        assert_eq!(cron.next_after(next - SignedDuration::from_secs(1), zone), Some(next));
        after = next;
    }
}

fn check_duration(text: &str) {
    let Ok(length) = parse_duration(text) else { return };
    assert!(!length.is_negative());
    let shown = format_duration(length);
    assert!(parse_duration(&shown).unwrap() <= length + SignedDuration::from_micros(1));
    let json = serde_json::to_value(daybeat_proto::Duration::from(length)).unwrap();
    let read: daybeat_proto::Duration = serde_json::from_value(json).unwrap();
    assert!((read.get() - length).abs() < SignedDuration::from_micros(1));
}

fn check_instants(text: &str, zone: &Zone, now: Timestamp) {
    if let Ok(at) = parse_local_time(text, zone, now) {
        assert_eq!(parse_local_time(&at.to_string(), zone, now).unwrap(), at);
        let names_a_day = plain(text).contains(['-', '/', '.', '年', 'y', 'z']);
        assert!(at >= now || names_a_day, "{at} is past");
    }
    let (from, to) = text.split_once('|').unwrap_or((text, ""));
    if let Ok(period) = Period::parse(from, to, zone) {
        let during = period.instants(zone);
        assert!(during.start <= during.end);
    }
    let period = parse_duration(to).unwrap_or(SignedDuration::from_hours(24));
    if let Ok(turns) = Turns::parse(from, period, zone) {
        let (turn, next) = turns.at(now);
        assert!(next > now);
        assert!(next == Timestamp::MAX || turns.at(next).0 > turn);
    }
}

fn check_reply(text: &str) {
    let Some(command) = commands::parse(text) else { return };
    if let Command::Snooze(Some(length)) = command {
        assert!(!length.is_negative());
    }
    assert_eq!(commands::parse(&format!("I said {text}")), None);
    if text.len() < 300 {
        assert_eq!(commands::parse(&format!(" {text}\r\n")), Some(command));
    }
}
