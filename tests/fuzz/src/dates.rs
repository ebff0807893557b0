//! The date checker, and anchored transcripts.

use daybeat_anchor::{
    FindingKind, Language, Line, Transcript, check_dates, date_relative_words,
    require_absolute_date, without_date_notes,
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::setting;

pub fn check(text: &str) {
    let (zone, now) = setting::of(text);
    let tz = zone.tz();
    let findings = check_dates(text, now, tz, Some(tz.to_datetime(now).date()));
    assert!(findings.is_sorted_by_key(|finding| finding.range.start));
    for finding in findings {
        assert!(text.get(finding.range).is_some_and(|words| !words.is_empty()));
        assert!(finding.dates.is_none_or(|dates| dates.first <= dates.last));
    }

    let dated = date_relative_words(text, now, tz);
    if dated != text {
        assert_eq!(without_date_notes(&dated), without_date_notes(text));
        assert_eq!(date_relative_words(&dated, now, tz), dated);
        let left = check_dates(&dated, now, tz, None);
        assert!(left.iter().all(|finding| finding.kind != FindingKind::RelativeWord), "{dated:?}");
    } else if let Ok(date) = require_absolute_date(text, now, tz) {
        assert_eq!(require_absolute_date(&date.to_string(), now, tz), Ok(date));
    }
    check_transcript(text, now, tz);
}

fn check_transcript(input: &str, now: Timestamp, zone: &TimeZone) {
    let Some((speaker, text)) = input.split_once('|') else { return };
    let lines = [now - SignedDuration::from_hours(30), now].map(|at| Line { at, speaker, text });
    let transcript = Transcript { lines: &lines, now, zone, language: Language::of(speaker) };
    let whole = transcript.render();
    // Two lines and one change of date, whatever the speaker wrote.
    let at_margin = whole.split(['\n', '\r', '\u{2028}']).filter(|line| !line.starts_with("  | "));
    assert_eq!(at_margin.count(), 3, "{whole:?}");

    let anchored: Vec<_> = transcript.anchored_lines().collect();
    let again = [0, 1].map(|at| Line { text: &anchored[at], ..lines[at] });
    assert_eq!(Transcript { lines: &again, ..transcript }.render(), whole);
    let room = speaker.len() * 20;
    assert!(transcript.render_newest(room).len() <= room);
}
