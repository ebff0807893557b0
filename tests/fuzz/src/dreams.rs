//! What an agent answers when it dreams or writes its diary.

use daybeat_anchor::{FindingKind, check_dates};
use daybeat_dream_cycle::{Psyche, Situation};
use daybeat_proto::{
    records::v1::{DiaryDraft, Fragment, MaterialDay, MindRecord},
    v1::{Diary, DreamReply, Dreaming, MemorySource, Outlook, SourceKind},
};
use jiff::{Timestamp, tz::TimeZone};

pub const KEYS: [&str; 8] = [
    "memories",
    "concerns",
    "questions",
    "preference_questions",
    "tasks",
    "requests",
    "settled",
    "diary",
];
const DAY: &str = "2027-01-05";
const MATERIAL: [(SourceKind, &str); 3] = [
    (SourceKind::Utterance, "The launch is tomorrow. Send me the report every Friday."),
    (SourceKind::Message, "Yesterday the disk was nearly full."),
    (SourceKind::Utterance, "我明天去上海开会。"),
];

pub fn check(answer: &str) {
    let now: Timestamp = format!("{DAY}T20:00Z").parse().unwrap();
    let lines = MATERIAL.map(|(kind, text)| Fragment {
        source: Some(MemorySource {
            kind: kind.into(),
            at: Some(now.into()),
            ..Default::default()
        }),
        text: text.to_owned(),
        date: DAY.to_owned(),
        time_zone: "UTC".to_owned(),
        own: false,
    });
    let settings = Dreaming { max_tasks: Some(2), ..Dreaming::default() };
    let situation = Situation::new("scout", "mei", settings, Outlook::default());
    let diary = Diary { date: DAY.to_owned(), ..Diary::default() };
    let draft = DiaryDraft { diary: Some(diary), repaired: true, ..DiaryDraft::default() };
    let mut psyche = Psyche {
        now,
        situation: &situation,
        record: MindRecord {
            draft: Some(draft),
            days: vec![MaterialDay { date: DAY.to_owned(), ..Default::default() }],
            dreams: vec![Default::default()],
            ..Default::default()
        },
        book: Default::default(),
        effects: Default::default(),
    };
    let reply = DreamReply { answer: answer.to_owned(), ..DreamReply::default() };

    psyche.take_dream(&reply, &lines);
    assert!(psyche.record.dreams[0].tasks <= 2);
    for memory in &psyche.book.entries {
        assert!(!memory.sources.is_empty() && (1..=3).contains(&memory.importance));
        check_line(&memory.text, now);
    }

    psyche.take_diary(&reply, &lines, &[]);
    for line in psyche.effects.diary.expect("whatever the answer, there is a diary").lines {
        assert!(!line.sources.is_empty());
        check_line(&line.text, now);
    }
}

/// What is kept is one line, and means the same whenever it is read.
fn check_line(text: &str, now: Timestamp) {
    assert!(!text.is_empty() && !text.contains(char::is_control), "{text:?}");
    let findings = check_dates(text, now, &TimeZone::UTC, None);
    assert!(findings.iter().all(|it| it.kind != FindingKind::RelativeWord), "{text:?}");
}
