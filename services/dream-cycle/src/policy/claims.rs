//! The material of one prompt, and what a model says of it. Nothing is believed without ground in it.

use daybeat_anchor::{FindingKind, Line, Transcript, check_dates};
use daybeat_proto::{
    records::v1::Fragment,
    v1::{MemorySource, SourceKind},
};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    Situation, date,
    material::{dated_text, kind_of, time_of, zone_of},
    memory::MAX_ENTRY,
    words::{Terms, dated_line, short_line},
};

/// About what a line's time and speaker take.
const LINE_HEAD: usize = 48;
/// A claim that cites wrongly is looked for in this many lines.
const GUESSED_SOURCES: usize = 3;

/// The stored fragments among a range of numbers, in order, each with its number.
#[derive(Clone)]
pub struct Window {
    pub from: u64,
    pub fragments: Vec<(u64, Fragment)>,
    pub until: u64,
}

impl Window {
    /// As much as fits in `bytes`, and at least one, sorted by time.
    pub fn fitting(mut self, bytes: usize) -> Self {
        let mut used = 0;
        let overflows = |(_, fragment): &(u64, Fragment)| {
            let before = used;
            used += fragment.text.len() + LINE_HEAD;
            before > 0 && used > bytes
        };
        if let Some(place) = self.fragments.iter().position(overflows) {
            self.until = self.fragments[place].0;
            self.fragments.truncate(place);
        }
        self.fragments.sort_by_key(|(_, fragment)| time_of(fragment));
        self
    }
}

/// One item of a model's answer.
pub struct Claim<'a> {
    pub text: String,
    /// Places among the lines.
    pub cited: Vec<usize>,
    pub item: &'a Value,
}

/// The items under `key`, read as models write them: one or a list, each an object or only its text.
pub fn claims<'a>(
    answer: &'a Value,
    key: &str,
    lines: usize,
) -> impl Iterator<Item = Claim<'a>> + use<'a> {
    listed(&answer[key]).iter().filter_map(move |item| {
        let text = item["text"].as_str().or(item["title"].as_str()).or(item.as_str());
        let numbers = listed(&item["sources"]).iter().filter_map(number);
        let mut cited: Vec<_> = numbers
            .filter_map(|line| (line as usize).checked_sub(1))
            .filter(|at| *at < lines)
            .collect();
        cited.sort_unstable();
        cited.dedup();
        let is_blank = item == false || text.is_some_and(|text| text.trim().is_empty());
        (!is_blank).then(|| Claim {
            text: short_line(text.unwrap_or_default(), MAX_ENTRY),
            cited,
            item,
        })
    })
}

pub fn listed(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        item => std::slice::from_ref(item),
    }
}

pub fn number(value: &Value) -> Option<u32> {
    let written = || value.as_str()?.trim_matches(['#', ' ']).parse().ok();
    value.as_u64().and_then(|number| number.try_into().ok()).or_else(written)
}

/// The numbered lines of one prompt.
pub struct Material<'a> {
    situation: &'a Situation,
    pub lines: &'a [Fragment],
    terms: Vec<Terms>,
}

impl<'a> Material<'a> {
    pub fn new(situation: &'a Situation, lines: &'a [Fragment]) -> Self {
        Self { situation, lines, terms: lines.iter().map(|line| Terms::of(&line.text)).collect() }
    }

    pub fn terms_of(&self, places: impl IntoIterator<Item = usize>) -> Terms {
        places.into_iter().flat_map(|place| self.terms[place].iter()).collect()
    }

    /// Makes the claim cite lines that hold over `share` of its terms, if there are such.
    pub fn ground(&self, claim: &mut Claim<'_>, share: f64) -> bool {
        let subject = self.situation.substance_of(&claim.text);
        let holds =
            |cited: &[usize]| subject.covered_by(&self.terms_of(cited.iter().copied())) > share;
        if holds(&claim.cited) {
            return true;
        }
        let mut unexplained = subject.clone();
        claim.cited.clear();
        while claim.cited.len() < GUESSED_SOURCES && !holds(&claim.cited) {
            let overlap = |place: &usize| unexplained.shared(&self.terms[*place]);
            let Some(best) = (0..self.lines.len()).max_by_key(overlap) else { break };
            claim.cited.push(best);
            unexplained = unexplained.without(&self.terms[best]);
        }
        claim.cited.sort_unstable();
        holds(&claim.cited)
    }

    pub fn sources(&self, claim: &Claim<'_>) -> Vec<MemorySource> {
        claim.cited.iter().filter_map(|place| self.lines[*place].source.clone()).collect()
    }

    /// The claim's date, which is that of its last line, and its text with relative words dated.
    /// `None` if it names a day that cannot be.
    pub fn dated(&self, claim: &Claim<'_>, now: Timestamp) -> Option<(String, String)> {
        let last = &self.lines[*claim.cited.last()?];
        let zone = zone_of(last).tz();
        let findings = check_dates(&claim.text, now, zone, None);
        if findings.iter().any(|finding| finding.kind != FindingKind::RelativeWord) {
            return None;
        }
        // "Yesterday" may be the model's own word for the line's day. Any other was copied from the line.
        let day = date(&last.date);
        let is_copied = |words: &str| last.text.to_lowercase().contains(&words.to_lowercase());
        let as_of_now = findings.iter().all(|it| {
            it.dates.is_some_and(|dates| dates.contains(day))
                && !is_copied(&claim.text[it.range.clone()])
        });
        let written = if as_of_now { now } else { time_of(last) };
        Some((last.date.clone(), dated_line(&claim.text, written, zone, MAX_ENTRY)))
    }

    /// Every line has its number and time, and changes of date are marked.
    pub fn render(&self, now: Timestamp) -> String {
        let Situation { agent, name, language, .. } = self.situation;
        let spoken = self.lines.iter().zip(1..).map(|(fragment, number)| {
            let speaker = match kind_of(fragment) {
                SourceKind::Utterance => name.clone(),
                SourceKind::Thought => {
                    format!("{agent}{}", language.pick(" (thought)", "（想法）"))
                }
                SourceKind::Task => format!("{agent}{}", language.pick(" (task)", "（任务）")),
                _ => agent.clone(),
            };
            (time_of(fragment), format!("#{number} {speaker}"), dated_text(fragment))
        });
        let spoken: Vec<_> = spoken.collect();
        let lines: Vec<_> =
            spoken.iter().map(|(at, speaker, text)| Line { at: *at, speaker, text }).collect();
        let zone = self.lines.last().map_or(self.situation.tz(), |last| zone_of(last).tz());
        Transcript { lines: &lines, now, zone, language: *language }.render()
    }
}
