//! Small files in the shapes that Google, Exchange and hand-made feeds have.

use calcard::common::timezone::Tz;
use daybeat_calendar::ical::{Expansion, File, MAX_BYTES, Problem, Reading};
use daybeat_calendar::{Period, Zone};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Lines are joined by "|", and each event stands in braces.
fn file(body: &str) -> String {
    let body = body.replace('{', "BEGIN:VEVENT|").replace('}', "|END:VEVENT|");
    format!("BEGIN:VCALENDAR|{body}END:VCALENDAR|").replace('|', "\r\n")
}

fn in_2027() -> Reading<'static> {
    Reading {
        window: "2027-01-01T00:00Z".parse().unwrap().."2028-01-01T00:00Z".parse().unwrap(),
        stated_zone: None,
        home_zone: None,
        only: &[],
        midnights_are_days: false,
    }
}

fn expand(body: &str, reading: &Reading) -> Result<Expansion, Problem> {
    File::parse(file(body).as_bytes())?.expand(reading)
}

/// Days as dates and times in UTC, without the year.
fn spelt(expansion: &Expansion) -> String {
    let periods = expansion.occurrences.iter().map(|occurrence| match &occurrence.period {
        Period::Days(days) => days.to_string(),
        Period::Exact(during) => format!("{during:?}"),
    });
    periods.collect::<Vec<_>>().join(" ").replace("2027-", "").replace(":00Z", "")
}

#[track_caller]
fn assert_gives(body: &str, periods: &str) {
    let expansion = expand(body, &in_2027()).unwrap();
    assert_eq!((&*spelt(&expansion), &*expansion.warnings), (periods, &[][..]), "{body}");
}

#[test]
fn a_small_file_cannot_make_much_work() {
    for part in ["a,", "\nX:", ";A="] {
        let event = format!("{{DTSTART:20270101|CATEGORIES:{}}}", part.repeat(1_000_001));
        assert_eq!(expand(&event, &in_2027()).err(), Some(Problem::TooIntricate));
    }
    let event = format!("{{DTSTART:20270101|SUMMARY:a{}}}", "É".repeat(5000));
    assert_eq!(expand(&event, &in_2027()).unwrap().occurrences[0].about.title.len(), 2047);
}

#[test]
fn days_are_read_however_a_feed_writes_them() {
    for day in [
        "DTSTART;VALUE=DATE:20270301|DTEND;VALUE=DATE:20270302",
        "DTSTART:20270301|DTEND:20270301|RRULE:|EXDATE:|DTEND:",
        "dtstart;value=date:20270301  |duration:P1D",
        "DTSTART;TZID=Romance Standard Time:20270301T000000|DTEND;TZID=Romance Standard Time:20270302T000000|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
        "DTSTART:20270228T230000Z|DTEND:20270301T230000Z|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
        "DTSTART:20270301|BEGIN:VALARM|TRIGGER:-P1D|DURATION:P9D|END:VALARM",
    ] {
        assert_gives(&format!("{{{day}}}"), "03-01");
    }
}

#[test]
fn occurrences_are_left_out_moved_cancelled_and_added() {
    let series =
        "{UID:a|DTSTART;VALUE=DATE:20270302|RRULE:FREQ=WEEKLY;BYDAY=TU,TH;UNTIL=20270315T230000Z";
    for (rest, periods) in [
        ("}", "03-02 03-04 03-09 03-11 03-16"),
        (
            "|EXDATE;VALUE=DATE:20270302,20270309|RDATE;VALUE=DATE:20270401}",
            "03-04 03-11 03-16 04-01",
        ),
        (
            "}{UID:a|RECURRENCE-ID;TZID=W. Europe Standard Time:20270304T000000|DTSTART:20270305}",
            "03-02 03-05 03-09 03-11 03-16",
        ),
        ("}{UID:a|RECURRENCE-ID:20270308T230000Z|STATUS:CANCELLED}", "03-02 03-04 03-11 03-16"),
        ("}{UID:b|RECURRENCE-ID:20270309|STATUS:CANCELLED}", "03-02 03-04 03-09 03-11 03-16"),
        (
            "}{UID:a|RECURRENCE-ID;RANGE=THISANDFUTURE:20270311|DTSTART:20270312}",
            "03-02 03-04 03-09 03-12 03-17",
        ),
        ("|STATUS:CANCELLED}{UID:a|RECURRENCE-ID:20270304|DTSTART:20270305}", ""),
        ("}{UID:a|SEQUENCE:1|DTSTART:20270601}", "06-01"),
    ] {
        assert_gives(&format!("{series}{rest}"), periods);
    }
    assert_gives("{DTSTART:20270302|RRULE:FREQ=DAILY;UNTIL=20270304T045959Z}", "03-02 03-03");
}

#[test]
fn a_series_keeps_its_local_time_and_its_shifts_meet() {
    assert_gives(
        "{DTSTART;TZID=America/Chicago:20271026T090000|DTEND;TZID=America/Chicago:20271102T090000|\
         RRULE:FREQ=WEEKLY;UNTIL=20271109T150000Z|EXDATE:20271026T140000Z}",
        "11-02T14:00..11-09T15:00 11-09T15:00..11-16T15:00",
    );
}

#[test]
fn offsets_come_from_current_zone_data_under_any_name() {
    for (zone, start) in [
        ("America/Vancouver", "16"),
        ("/mozilla.org/20050126_1/America/Vancouver", "16"),
        ("Pacific Standard Time", "17"),
        ("\"(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna\"", "08"),
        ("Etc/GMT-8", "01"),
    ] {
        let event = format!("{{DTSTART;TZID={zone}:20270105T090000|DURATION:PT30M}}");
        assert_gives(&event, &format!("01-05T{start}:00..01-05T{start}:30"));
    }
}

#[test]
fn a_zone_with_no_known_name_follows_its_own_rules_or_is_never_guessed() {
    let rules = "BEGIN:VTIMEZONE|TZID:Customized Time Zone|\
        BEGIN:STANDARD|DTSTART:16010101T030000|TZOFFSETTO:+0100|RRULE:FREQ=YEARLY;BYDAY=4SU;BYMONTH=10|END:STANDARD|\
        BEGIN:DAYLIGHT|DTSTART:16010101T020000|TZOFFSETTO:+0200|RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3|END:DAYLIGHT|\
        END:VTIMEZONE|";
    let event = "{DTSTART;TZID=Customized Time Zone:20271023T120000|DURATION:PT1H|RRULE:FREQ=DAILY;COUNT=2}";
    assert_gives(&format!("{rules}{event}"), "10-23T10:00..10-23T11:00 10-24T11:00..10-24T12:00");
    assert_eq!(
        expand(event, &in_2027()).unwrap_err(),
        Problem::UnknownZone("Customized Time Zone".into())
    );

    let tokyo = Zone::parse("Asia/Tokyo").unwrap();
    let assumed = expand(event, &Reading { stated_zone: Some(&tokyo), ..in_2027() }).unwrap();
    assert!(
        spelt(&assumed).starts_with("10-23T03:00")
            && assumed.warnings[0].contains("taken as Asia/Tokyo")
    );

    let floating = "{DTSTART:20270105T090000|DURATION:PT1H}";
    assert_eq!(expand(floating, &in_2027()).unwrap_err(), Problem::NoZone);
    assert_gives(&format!("X-WR-TIMEZONE:Asia/Tokyo|{floating}"), "01-05T00:00..01-05T01:00");
}

#[test]
fn only_keeps_events_by_title_or_category() {
    let body = "{SUMMARY:Annual LEAVE|DTSTART:20270301}{SUMMARY:Review|DTSTART:nonsense}\
                {CATEGORIES:Home,Leave|DTSTART:20270303}{X-MICROSOFT-CDO-BUSYSTATUS:OOF|DTSTART:20270304}";
    let found =
        expand(body, &Reading { only: &["leave".into(), "OOF".into()], ..in_2027() }).unwrap();
    assert_eq!((&*spelt(&found), found.events, found.warnings.len()), ("03-01 03-03 03-04", 4, 0));
}

#[test]
fn a_line_may_be_folded_inside_a_character() {
    let text = file("{SUMMARY:上班|DTSTART:20270301}");
    let (before, after) = text.as_bytes().split_at(text.find('班').unwrap() + 1);
    let folded = File::parse(&[b"\xEF\xBB\xBF", before, b"\r\n ", after].concat()).unwrap();
    assert_eq!(folded.expand(&in_2027()).unwrap().occurrences[0].about.title, "上班");
}

#[test]
fn an_event_that_cannot_be_read_is_named() {
    for (event, words) in [
        ("SUMMARY:When?", "has no DTSTART"),
        ("DTSTART:20270230", "its DTSTART"),
        ("DTSTART:20270301|DTEND:20270201", "ends before it starts"),
        ("DTSTART:20270301|RRULE:FREQ=FORTNIGHTLY", "its RRULE"),
        ("DTSTART:20270301|RRULE:RSCALE=CHINESE;FREQ=YEARLY", "its RRULE"),
    ] {
        let found = expand(&format!("{{DTSTART:20270101}}{{{event}}}"), &in_2027()).unwrap();
        assert_eq!(spelt(&found), "01-01");
        assert!(found.warnings[0].starts_with("event 2 ") && found.warnings[0].contains(words));
    }
}

#[test]
fn size_and_work_are_bounded() {
    assert!(matches!(File::parse(&vec![b' '; MAX_BYTES + 1]), Err(Problem::TooLarge)));
    let since_long_ago =
        |rule: &str| format!("{{DTSTART:00010101T000000Z|DURATION:PT1S|RRULE:{rule}}}");
    for rule in ["FREQ=SECONDLY", "FREQ=MINUTELY", "FREQ=SECONDLY;COUNT=4000000000"] {
        assert_eq!(expand(&since_long_ago(rule), &in_2027()).unwrap_err(), Problem::TooDense);
    }
    assert_gives(&since_long_ago("FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30"), "");
    assert_eq!(expand(&since_long_ago("FREQ=DAILY"), &in_2027()).unwrap().occurrences.len(), 365);
}

fn rules() -> impl Strategy<Value = String> {
    let shapes = [
        "YEARLY",
        "YEARLY;BYMONTH=2,7",
        "YEARLY;BYMONTH=11;BYDAY=4TH",
        "YEARLY;BYDAY=20MO,-2FR",
        "YEARLY;BYYEARDAY=1,100,-1",
        "YEARLY;BYWEEKNO=2,20;BYDAY=MO,SU",
        "MONTHLY",
        "MONTHLY;BYMONTHDAY=-1,15",
        "MONTHLY;BYDAY=-1FR,2TU",
        "MONTHLY;BYDAY=FR;BYMONTHDAY=13",
        "MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1,-1",
        "WEEKLY",
        "WEEKLY;BYDAY=TU,SU",
        "WEEKLY;BYDAY=TU,SU;WKST=SU",
        "DAILY;BYMONTH=3;BYHOUR=9,17",
        "HOURLY;BYDAY=SA;BYMINUTE=0,30;BYMONTH=6",
    ];
    (prop::sample::select(shapes.to_vec()), 1..6)
        .prop_map(|(shape, every)| format!("FREQ={shape};INTERVAL={every}"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn recurrences_agree_with_calcards_own(rule in rules(), year in 2020..2027, month in 1..12, day in 1..32) {
        prop_assume!(jiff::civil::Date::new(year as i16, month as i8, day as i8).is_ok());
        let event = format!(
            "{{DTSTART:{year}{month:02}{day:02}T093000Z|DURATION:PT1M|RRULE:{rule};UNTIL=20271231T235959Z}}"
        );
        let theirs = calcard::icalendar::ICalendar::parse(file(&event)).unwrap().expand_dates(Tz::UTC, 100_000);
        let theirs = theirs.events.iter().map(|event| event.start.timestamp());
        let theirs: Vec<_> = theirs.filter(|&start| start >= in_2027().window.start.as_second()).collect();
        let ours = expand(&event, &in_2027())?.occurrences;
        let ours = ours.iter().map(|each| each.period.instants(&Zone::utc()).start.as_second());
        prop_assert_eq!(ours.collect::<Vec<_>>(), theirs);
    }

    #[test]
    fn extreme_values_never_panic(lines in prop::collection::vec(prop::sample::select(vec![
        "DTSTART:00000101", "DTSTART:99991231", "DTSTART:99991231T235960Z", "DTSTART:20270101T000000+9999",
        "DTSTART;TZID=Pacific/Kiritimati:00000101T000000", "DTEND:99991231T235959", "DTEND:00000101T000000Z",
        "DURATION:P4294967295W", "DURATION:-PT4294967295H", "RDATE:99991231", "EXDATE:00000101T000000Z",
        "RDATE;VALUE=PERIOD:99991231T000000Z/P4294967295D", "RECURRENCE-ID;RANGE=THISANDFUTURE:00000101",
        "RRULE:FREQ=YEARLY;INTERVAL=65535;BYWEEKNO=-128;BYSETPOS=-2147483648",
        "RRULE:FREQ=MONTHLY;COUNT=3;BYDAY=-32768MO,MO", "RRULE:FREQ=WEEKLY;INTERVAL=9999;BYHOUR=99",
        "X-MICROSOFT-CDO-ALLDAYEVENT:TRUE", "END:VEVENT|BEGIN:VEVENT|UID:a", "END:VCALENDAR", "SUMMARY;:\\",
    ]), 1..7)) {
        if let Ok(found) = expand(&format!("{{UID:a|{}}}", lines.join("|")), &in_2027()) {
            prop_assert!(found.occurrences.iter().all(|each| !each.period.instants(&Zone::utc()).is_empty()));
        }
    }
}
