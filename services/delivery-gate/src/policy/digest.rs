//! A delivery as the person reads it, in their language. No model is involved.

use std::{borrow::Cow, fmt::Write};

use daybeat_anchor::{Language, date_relative_words, local_time, silence};
use daybeat_calendar::Zone;
use daybeat_proto::{
    records::v1::{Desk, StillHeld, StoredDelivery, StoredMessage},
    v1::{Rule, Submission},
};
use daybeat_runtime::{
    access::DAYBEAT,
    input::{excerpt, one_line},
};

use super::{
    admit::{on_time_until, submission},
    document::Document,
    explain::zone_of,
    oncall,
    release::total,
    time::{Micros, instant, micros},
};

/// This many messages in a row from one agent on one topic are rolled up.
const RUN: usize = 3;
/// Of a run, the latest is shown whole and this many before it by their first line.
const RUN_LINES: usize = 5;

/// How a digest makes do with little room.
#[derive(Clone, Copy, Default)]
pub struct Abridgement<'a> {
    /// The most that is shown of each message.
    pub chars: Option<usize>,
    /// Where the whole can be read, besides the inbox.
    pub page: Option<&'a str>,
}

struct Writer<'a> {
    language: Language,
    zone: Zone,
    /// When the person reads it.
    now: Micros,
    abridgement: Abridgement<'a>,
    has_shortened: bool,
    document: Document,
}

pub fn language_of(desk: &Desk) -> Language {
    Language::of(desk.recipient.as_ref().map_or("", |recipient| &recipient.language))
}

pub fn is_bare(desk: &Desk) -> bool {
    desk.recipient.as_ref().is_some_and(|recipient| recipient.bare)
}

pub fn is_single(delivery: &StoredDelivery) -> bool {
    total(delivery) == 1 && delivery.rule() != Rule::Return
}

/// The text without silence tokens.
pub fn spoken(asked: &Submission) -> Cow<'_, str> {
    silence::strip(&asked.text).unwrap_or(Cow::Borrowed(&asked.text))
}

/// What stands over a single message: that it is critical, who speaks, and its subject.
pub fn title(asked: &Submission, rule: Rule, desk: &Desk) -> String {
    let subject = one_line(&asked.subject);
    if is_bare(desk) || rule == Rule::Reply {
        return subject;
    }
    let alarm =
        if rule == Rule::Critical { language_of(desk).pick("Critical", "紧急") } else { "" };
    let agent = if asked.agent == DAYBEAT { "Daybeat" } else { &asked.agent };
    [alarm, agent, &subject]
        .into_iter()
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" · ")
}

/// As plain text. `listed` are the delivery's messages, or as many as fit, in the order of their arrival.
pub fn render(
    delivery: &StoredDelivery,
    listed: &[&StoredMessage],
    desk: &Desk,
    now: Micros,
) -> String {
    compose(delivery, listed, desk, now, Abridgement::default()).text
}

pub fn compose(
    delivery: &StoredDelivery,
    listed: &[&StoredMessage],
    desk: &Desk,
    now: Micros,
    abridgement: Abridgement<'_>,
) -> Document {
    let mut document = Document::default();
    if is_bare(desk) {
        for asked in listed.iter().map(|message| submission(message)) {
            document.paragraph(&spoken(asked));
            asked.attachments.iter().for_each(|link| document.text += &format!("\n{link}"));
        }
        return document;
    }
    let (language, zone) = (language_of(desk), zone_of(desk));
    let mut writer = Writer { language, zone, now, abridgement, has_shortened: false, document };
    match listed {
        [only] if is_single(delivery) => writer.single(only, delivery.rule(), desk),
        _ => writer.digest(delivery, listed, total(delivery) as usize),
    }
    if let Some(losses) = &delivery.losses {
        let (expired, failed) = (losses.expired as usize, losses.failed as usize);
        let en = format!(
            "{} expired before {} could be sent:",
            messages(expired),
            if expired == 1 { "it" } else { "they" }
        );
        writer.losses(
            expired,
            &losses.expired_lines,
            en,
            format!("{expired} 条消息在发出前已过期："),
        );
        let en = format!("{} could not be delivered; see your inbox:", messages(failed));
        writer.losses(
            failed,
            &losses.failed_lines,
            en,
            format!("{failed} 条消息未能送达，请查看收件箱："),
        );
    }
    if delivery.announces_standby {
        writer.document.paragraph(language.pick(
            "Your agents are on standby until you next write.",
            "你的智能体已进入待命，直到你下次发消息。",
        ));
    }
    writer.document
}

/// A digest dates a reminder by when it was due, and any other message by when it was written.
fn listed_at(message: &StoredMessage) -> Micros {
    match micros(submission(message).requested_at) {
        0 => message.created_at,
        due => due,
    }
}

fn messages(count: usize) -> String {
    format!("{count} message{}", if count == 1 { "" } else { "s" })
}

impl Writer<'_> {
    /// A list item. Its later lines are indented, so that no text can pass for another item.
    fn item(&mut self, text: &str) {
        let breaks = ['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];
        for (index, line) in text.lines().flat_map(|line| line.split(breaks)).enumerate() {
            self.document.text.push_str(if index == 0 { "\n- " } else { "\n  " });
            self.document.text.push_str(line);
        }
    }

    fn time(&self, at: Micros) -> String {
        local_time(instant(at), self.zone.tz(), self.language)
    }

    fn is_from_an_earlier_day(&self, message: &StoredMessage) -> bool {
        let day = |at| self.zone.tz().to_datetime(instant(at)).date();
        day(message.created_at) < day(self.now)
    }

    /// The text without silence tokens and, if it was written on an earlier day, with "today" dated.
    fn words<'a>(&self, message: &'a StoredMessage) -> Cow<'a, str> {
        let said = spoken(submission(message));
        if !self.is_from_an_earlier_day(message) {
            return said;
        }
        date_relative_words(&said, instant(message.created_at), self.zone.tz()).into_owned().into()
    }

    fn body(&self, message: &StoredMessage, with_reason: bool) -> String {
        let submission = submission(message);
        let mut body = self.words(message).into_owned();
        for link in &submission.attachments {
            let _ = write!(body, "\n{link}");
        }
        let reason = submission.reason.trim();
        if with_reason && !reason.is_empty() {
            body += &self
                .language
                .pick(format!("\n(Reason: {reason})"), format!("\n（原因：{reason}）"));
        }
        if let Some(paging) = &message.paging {
            body += &oncall::footnote(paging, submission, self.language);
        }
        body
    }

    fn single(&mut self, message: &StoredMessage, rule: Rule, desk: &Desk) {
        let requested_at = micros(submission(message).requested_at);
        if requested_at != 0 {
            if self.now >= on_time_until(message, desk.limits.unwrap_or_default().late_after) {
                let due = self.time(requested_at);
                self.document.text = self.language.pick(
                    format!("[Late: this was due {due}]\n"),
                    format!("[迟到：原定于 {due}]\n"),
                );
            }
        } else if self.is_from_an_earlier_day(message) {
            let written = self.time(message.created_at);
            self.document.text =
                self.language.pick(format!("[Written {written}]\n"), format!("[写于 {written}]\n"));
        }
        // In a conversation, an agent's reason for its urgency is only noise.
        let body = self.body(message, rule != Rule::Reply);
        self.document.text += &body;
    }

    fn digest(&mut self, delivery: &StoredDelivery, listed: &[&StoredMessage], total: usize) {
        let (en, zh) = match delivery.rule() {
            Rule::Return => (
                format!("While you were away: {}", messages(total)),
                format!("你不在的时候：{total} 条消息"),
            ),
            Rule::Critical => {
                (format!("Critical: {}", messages(total)), format!("紧急：{total} 条消息"))
            }
            Rule::Requested => (
                format!("Late: {} that you asked for", messages(total)),
                format!("迟到：你预约的 {total} 条消息"),
            ),
            _ => (messages(total), format!("{total} 条消息")),
        };
        self.document.heading(&self.language.pick(en, zh));

        let (decisions, mut rest): (Vec<&StoredMessage>, Vec<_>) =
            listed.iter().partition(|message| submission(message).needs_decision);
        if !decisions.is_empty() {
            self.document.heading(self.language.pick("Needs your decision", "需要你决定"));
            for message in decisions {
                self.entry(message, &format!(", {}", submission(message).agent));
            }
        }
        rest.sort_by_key(|message| &submission(message).agent);
        for from_agent in
            rest.chunk_by(|one, other| submission(one).agent == submission(other).agent)
        {
            self.document.heading(&submission(from_agent[0]).agent);
            for run in
                from_agent.chunk_by(|one, other| submission(one).topic == submission(other).topic)
            {
                // Nothing critical is shortened.
                if run.len() >= RUN
                    && !submission(run[0]).topic.is_empty()
                    && delivery.rule() != Rule::Critical
                {
                    self.run(run);
                } else {
                    run.iter().for_each(|message| self.entry(message, ""));
                }
            }
        }

        self.point_to_rest(total.saturating_sub(listed.len()));
        if !delivery.still_held.is_empty() {
            self.document.heading(self.language.pick("Still held", "仍在等待"));
            delivery.still_held.iter().for_each(|group| self.still_held(group));
        }
    }

    fn point_to_rest(&mut self, more: usize) {
        let (en, zh) = match (more, self.abridgement.page) {
            (0, _) if !self.has_shortened => return,
            (0, None) => ("The full text is in your inbox.".into(), "全文在收件箱里。".into()),
            (_, None) => {
                (format!("And {more} more in your inbox."), format!("另有 {more} 条在收件箱里。"))
            }
            (0, Some(page)) => (format!("Read it all: {page}"), format!("查看全文：{page}")),
            (_, Some(page)) => (
                format!("And {more} more. Read it all: {page}"),
                format!("另有 {more} 条。查看全文：{page}"),
            ),
        };
        self.document.paragraph(&self.language.pick(en, zh));
    }

    fn entry(&mut self, message: &StoredMessage, after_time: &str) {
        let subject = submission(message).subject.trim();
        let gap = if subject.is_empty() { "" } else { "\n" };
        let mut body = self.body(message, true);
        if let Some((cut, _)) =
            self.abridgement.chars.and_then(|chars| body.char_indices().nth(chars))
        {
            body.replace_range(cut.., "…");
            self.has_shortened = true;
        }
        self.item(&format!("{}{after_time}: {subject}{gap}{body}", self.time(listed_at(message))));
    }

    fn run(&mut self, run: &[&StoredMessage]) {
        let [earlier @ .., latest] = run else { return };
        let (topic, count, since) =
            (excerpt(&submission(latest).topic, 80), run.len(), self.time(listed_at(run[0])));
        self.entry(
            latest,
            &self.language.pick(
                format!(", {topic}, the latest of {count} since {since}"),
                format!("，{topic}，{since} 以来 {count} 条中的最新一条"),
            ),
        );

        let repeats = earlier.chunk_by(|one, other| submission(one).text == submission(other).text);
        let mut unshown = earlier.len();
        for same in repeats.rev().take(RUN_LINES) {
            let [.., last] = same else { continue };
            let times = if same.len() > 1 { format!(" (×{})", same.len()) } else { String::new() };
            let line = excerpt(&self.words(last), 160).replace(char::is_control, " ");
            let _ =
                write!(self.document.text, "\n  - {}{times}: {line}", self.time(listed_at(last)));
            unshown -= same.len();
        }
        if unshown > 0 {
            self.document.text += &self.language.pick(
                format!("\n  - {unshown} earlier in your inbox"),
                format!("\n  - 更早的 {unshown} 条在收件箱里"),
            );
        }
    }

    fn still_held(&mut self, group: &StillHeld) {
        let (en, zh) = match group.rule() {
            Rule::NotBefore => ("set for later", "定时发送"),
            Rule::Snoozed => ("do-not-disturb", "免打扰"),
            Rule::Blackout => ("team blackout", "团队静默期"),
            Rule::Standby => ("until you next write", "等你回来"),
            Rule::QuietHours => ("quiet hours", "安静时段"),
            Rule::TimeOff => ("time off", "休假"),
            Rule::Holiday => ("public holiday", "节假日"),
            Rule::DayOff => ("day off", "休息日"),
            Rule::OffHours => ("outside work hours", "非工作时间"),
            _ => ("to keep interruptions apart", "避免连续打扰"),
        };
        let count = group.count as usize;
        let line = match (group.until != 0).then(|| self.time(group.until)) {
            Some(until) => self.language.pick(
                format!("{} until {until}: {en}", messages(count)),
                format!("{count} 条，到 {until}：{zh}"),
            ),
            None => self
                .language
                .pick(format!("{}: {en}", messages(count)), format!("{count} 条：{zh}")),
        };
        self.item(&line);
    }

    fn losses(&mut self, count: usize, lines: &[String], en: String, zh: String) {
        if count == 0 {
            return;
        }
        self.document.heading(&self.language.pick(en, zh));
        lines.iter().for_each(|line| self.item(line));
        if let more @ 1.. = count.saturating_sub(lines.len()) {
            self.item(&self.language.pick(format!("and {more} more"), format!("另有 {more} 条")));
        }
    }
}
