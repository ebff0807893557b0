//! The diary of one day. A model words it; what goes in is decided by that day's fragments alone.

use daybeat_anchor::{Finding, FindingKind, Language, date_relative_words};
use daybeat_proto::{
    When,
    marks::HELD_BACK,
    records::v1::{DiaryDraft, Fragment, MindErrand},
    stamp,
    v1::{Diary, DiaryLine, DiaryMode, Dream, DreamReply, SourceKind, Submission},
};
use jiff::{SignedDuration, civil::Date};
use serde_json::Value;

use super::{
    Psyche,
    claims::{Claim, Material, Window, claims},
    date,
    material::{dated_excerpt, is_output, kind_of, time_of, zone_of},
    memory::add_sources,
    other_days::{
        earlier_days, findings, of_its_day, stands_in, terms_tied_to_earlier_days, without_days,
    },
    prompts::MAX_ITEMS,
    words::Terms,
};

const KEPT_DIARIES: usize = 1000;
/// With these, a diary always fits in one message.
const MAX_LINES: usize = 80;
const MAX_WITHHELD: usize = 30;
const MAX_FINDINGS: usize = 10;
const MAX_FAILURES: u32 = 2;
const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(30);
const LATE: SignedDuration = SignedDuration::from_hours(1);
/// Over this share of a line's terms must be in the day's material.
const GROUND: f64 = 0.4;

/// A date as YYYYMMDD.
pub fn packed(day: Date) -> u32 {
    (i32::from(day.year()) * 10_000 + i32::from(day.month()) * 100 + i32::from(day.day())).max(0)
        as u32
}

/// What a line of a diary is held against, besides the day's material.
struct Elsewhere {
    /// All that memory and other diaries say of nearby days.
    known: Terms,
    /// The part of that which the day's material lacks.
    foreign: Terms,
    /// What the day's material says only together with an earlier day.
    tied: Terms,
}

impl Psyche<'_> {
    /// `earlier` is the day's diary if it has one, as when a late report has reopened the day.
    pub fn diary_stage(&mut self, day: Date, mut window: Window, earlier: Option<&Diary>) {
        let mut draft = self.record.draft.take().unwrap_or_else(|| {
            let blank = Diary {
                agent: self.situation.agent.clone(),
                date: day.to_string(),
                time_zone: self.situation.zone.name().to_owned(),
                ..Diary::default()
            };
            let diary = Some(earlier.cloned().unwrap_or(blank));
            DiaryDraft { diary, next: window.from, ..DiaryDraft::default() }
        });
        draft.retry_at = None;
        let (diary, day) = (draft.diary.get_or_insert_default(), day.to_string());
        let days_own = window.fragments.into_iter().filter(|(_, fragment)| fragment.date == day);
        window.fragments = days_own.collect();
        let mut window = window.fitting(self.situation.settings.material_bytes() as usize);
        for (_, proposal) in
            window.fragments.extract_if(.., |it| kind_of(&it.1) == SourceKind::Proposal)
        {
            if diary.withheld.len() < MAX_WITHHELD && !diary.withheld.contains(&proposal.text) {
                diary.withheld.push(proposal.text);
            }
        }
        window.fragments.iter_mut().for_each(|(_, line)| *line = of_its_day(line));
        window.fragments.retain(|(_, line)| !line.text.trim().is_empty());

        // Thoughts alone are what empty patrols leave.
        let has_news =
            window.fragments.iter().any(|(_, line)| kind_of(line) != SourceKind::Thought);
        // Where a dream has just waited a day for its turn in vain, so would the diary.
        let was_held = |dream: &Dream| {
            dream.error.starts_with(HELD_BACK) && self.now < dream.finished_at.instant() + LATE
        };
        let may_ask = draft.failures < MAX_FAILURES
            && self.may_start_work()
            && !self.record.dreams.iter().any(was_held);
        if diary.lines.len() < MAX_LINES && has_news && may_ask {
            self.ask_for_diary(&window, &day, &draft.to_repair);
            self.record.draft = Some(draft);
        } else {
            compile(diary, window.fragments.iter().map(|(_, line)| line));
            self.advance_diary(draft, window.until);
        }
    }

    /// `lines` are the ask's fragments, and `others` the latest diaries.
    pub fn take_diary(&mut self, reply: &DreamReply, lines: &[Fragment], others: &[Diary]) {
        let until = self.record.ask.take().unwrap_or_default().until;
        let mut draft = self.record.draft.take().unwrap_or_default();
        let Ok(answer) = serde_json::from_str::<Value>(&reply.answer) else {
            draft.failures += if reply.error.starts_with(HELD_BACK) { MAX_FAILURES } else { 1 };
            draft.retry_at =
                stamp(self.now + RETRY_AFTER).filter(|_| draft.failures < MAX_FAILURES);
            self.record.draft = Some(draft);
            return;
        };
        let diary = draft.diary.get_or_insert_default();
        let lines: Vec<_> = lines.iter().map(of_its_day).collect();
        let material = Material::new(self.situation, &lines);
        let known = self.terms_of_other_days(date(&diary.date), others);
        let foreign = known.clone().without(&material.terms_of(0..lines.len()));
        let elsewhere = Elsewhere { known, foreign, tied: terms_tied_to_earlier_days(&lines) };

        let (mut sound, mut faults) = (Vec::new(), Vec::new());
        for (mut claim, place) in claims(&answer, "diary", lines.len()).take(MAX_ITEMS).zip(1..) {
            match self.checked(&mut claim, &material, &elsewhere) {
                Ok(text) => {
                    let mut line = DiaryLine { text, sources: Vec::new() };
                    add_sources(&mut line.sources, &material.sources(&claim));
                    sound.push(line);
                }
                Err(fault) => {
                    let language = self.situation.language;
                    let fault = language
                        .pick(format!("Item {place}: {fault}"), format!("第 {place} 项：{fault}"));
                    faults.push((fault, claim.text));
                }
            }
        }
        if !faults.is_empty() && !std::mem::replace(&mut draft.repaired, true) {
            draft.to_repair =
                faults.iter().map(|(fault, text)| format!("{fault} ({text})")).collect();
            self.record.draft = Some(draft);
            return;
        }
        // The words at fault are not kept, since they may be another day's.
        diary.marked |= !faults.is_empty();
        diary.findings.extend(faults.into_iter().map(|(fault, _)| fault));
        diary.findings.truncate(MAX_FINDINGS);
        if sound.is_empty() {
            compile(diary, &lines);
        }
        sound.into_iter().for_each(|line| add_line(diary, line));
        self.advance_diary(draft, until);
    }

    /// What memory and other diaries say of the two weeks around `day`.
    fn terms_of_other_days(&self, day: Date, diaries: &[Diary]) -> Terms {
        let is_near =
            |other: &str| (1..=14 * 24).contains(&date(other).duration_since(day).as_hours().abs());
        let remembered = self.book.entries.iter().filter(|it| is_near(&it.date)).map(|it| &it.text);
        let written = diaries.iter().filter(|it| is_near(&it.date)).flat_map(|it| &it.lines);
        let texts = remembered.chain(written.map(|line| &line.text));
        Terms::of(&texts.flat_map(|text| [text, "\n"]).collect::<String>())
    }

    /// The line as it may stand, or its fault.
    fn checked(
        &self,
        claim: &mut Claim<'_>,
        material: &Material<'_>,
        Elsewhere { known, foreign, tied }: &Elsewhere,
    ) -> Result<String, String> {
        let language = self.situation.language;
        let subject = self.situation.substance_of(&claim.text);
        let is_borrowed = subject.shared(foreign) >= 2 && subject.covered_by(foreign) >= 0.25;
        let is_grounded = material.ground(claim, GROUND);
        let Some(last) = claim
            .cited
            .last()
            .map(|at| &material.lines[*at])
            .filter(|_| is_grounded && !is_borrowed)
        else {
            let fault = ("The day's material does not say this.", "当天的素材里没有这件事。");
            return Err(language.pick(fault.0, fault.1).to_owned());
        };
        let (day, at, zone) = (date(&last.date), time_of(last), zone_of(last).tz());
        // "Today" is mended here; only what points to another day needs the model again.
        let means_the_day = |finding: &Finding| {
            finding.kind == FindingKind::RelativeWord && finding.dates == Some(day.into())
        };
        if earlier_days(&claim.text, last).is_empty() {
            if subject.covered_by(tied) >= 0.25 {
                let fault = (
                    "The material names an earlier day with this; keep it.",
                    "素材在这件事上提到了更早的日子，请保留。",
                );
                return Err(language.pick(fault.0, fault.1).to_owned());
            }
        } else if self.situation.subject_of(&without_days(&claim.text, last)).covered_by(known)
            >= 1.0
        {
            let fault = ("This only retells an earlier day.", "这只是在复述更早的日子。");
            return Err(language.pick(fault.0, fault.1).to_owned());
        }
        let is_cited = |finding: &Finding| {
            claim.cited.iter().any(|at| stands_in(finding, &claim.text, &material.lines[*at]))
        };
        match findings(&claim.text, last).into_iter().find(|it| !means_the_day(it) && !is_cited(it))
        {
            Some(Finding { kind: FindingKind::RelativeWord, range, .. }) => {
                let words = &claim.text[range];
                Err(language.pick(
                    format!("\"{words}\" points to another day."),
                    format!("“{words}”指的是另一天。"),
                ))
            }
            Some(finding) => Err(finding.explanation),
            None => Ok(date_relative_words(&claim.text, at, zone).into_owned()),
        }
    }

    /// The gate would not take this diary. The owner may have deleted it meanwhile.
    pub fn diary_refused(&mut self, diary: &Diary) {
        if self.record.diaries.contains(&packed(date(&diary.date))) {
            self.effects.diary = Some(Diary { sent: false, ..diary.clone() });
        }
    }

    fn advance_diary(&mut self, mut draft: DiaryDraft, until: u64) {
        (draft.next, draft.to_repair) = (until, Vec::new());
        let (situation, may_send) = (self.situation, self.may_start_work());
        let its_date = draft.diary.as_ref().map(|diary| diary.date.clone()).unwrap_or_default();
        let Some(day) = self.record.days.iter_mut().find(|day| day.date == its_date) else {
            return;
        };
        if until < day.until {
            self.record.draft = Some(draft);
            return;
        }
        day.unwritten = false;
        let mut diary = draft.diary.unwrap_or_default();
        if diary.lines.is_empty() && diary.withheld.is_empty() {
            return;
        }
        diary.written_at = stamp(self.now);
        diary.late = self.now > situation.diary_time(date(&its_date)) + LATE;
        if day.has_output
            && may_send
            && !diary.sent
            && situation.settings.diary() == DiaryMode::Sent
        {
            diary.sent = true;
            let text = message(&diary, situation.language);
            let submission =
                Some(Submission { text, topic: "diary".to_owned(), ..Submission::default() });
            let diary = packed(date(&its_date));
            self.queue(MindErrand { submission, diary, ..MindErrand::default() });
        }
        let (kept, key) = (&mut self.record.diaries, packed(date(&its_date)));
        if let Err(place) = kept.binary_search(&key) {
            kept.insert(place, key);
        }
        self.effects.deleted_diaries.extend(kept.drain(..kept.len().saturating_sub(KEPT_DIARIES)));
        let outcome = match diary {
            Diary { marked: true, .. } => "marked",
            Diary { compiled: true, .. } => "compiled",
            _ => "written",
        };
        self.effects.counts.push(("daybeat_diaries_total", outcome));
        self.effects.diary = Some(diary);
    }
}

fn add_line(diary: &mut Diary, line: DiaryLine) {
    if diary.lines.len() < MAX_LINES && diary.lines.iter().all(|old| old.text != line.text) {
        diary.lines.push(line);
    }
}

/// Without a model, the diary quotes what the agent said and finished.
fn compile<'a>(diary: &mut Diary, lines: impl IntoIterator<Item = &'a Fragment>) {
    for line in lines.into_iter().filter(|line| is_output(kind_of(line))) {
        let sources: Vec<_> = line.source.iter().cloned().collect();
        if diary.lines.last().is_none_or(|last| last.sources != sources) {
            let time = zone_of(line).tz().to_datetime(time_of(line)).strftime("%H:%M");
            let text = format!("{time} {}", dated_excerpt(line, 200));
            add_line(diary, DiaryLine { text, sources });
            diary.compiled = true;
        }
    }
}

fn message(diary: &Diary, language: Language) -> String {
    let day = date(&diary.date);
    let mut text =
        language.pick(format!("Diary of {}", day.strftime("%A %Y-%m-%d")), format!("{day} 的日记"));
    if diary.late {
        text += language.pick(" (written late)", "（补写）");
    }
    text.extend(diary.lines.iter().flat_map(|line| ["\n- ", &line.text]));
    if !diary.withheld.is_empty() {
        text +=
            language.pick("\n\nIdeas that I did not bother you with:", "\n\n没有打扰你的想法：");
        text.extend(diary.withheld.iter().flat_map(|line| ["\n- ", line]));
    }
    if diary.marked {
        text += language.pick(
            "\n\nSome lines were left out, since they did not agree with the day's record.",
            "\n\n有几行与当天的记录不符，已略去。",
        );
    }
    text
}
