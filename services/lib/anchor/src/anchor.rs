//! The block of facts about time that opens every turn's message.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::Language::{self, En, Zh};
use crate::words::{duration_in_words, iso_time, label, local_time, weekday_name};

/// Lists are cut here, so that the anchor's size is bounded.
const MAX_LISTED: usize = 20;

/// What a model cannot know about time. Start from [`Anchor::new`] and fill in what is known.
#[derive(Debug, Clone)]
pub struct Anchor {
    pub now: Timestamp,
    /// The person's zone. Every time is given in it.
    pub zone: TimeZone,
    /// The person's name; "the person" if empty.
    pub person: String,
    /// `None` if no activity was ever reported.
    pub last_spoke: Option<Timestamp>,
    /// `None` if the person's presence is not tracked, and then nothing is said about their silence.
    pub tier: Option<Tier>,
    pub workday: Workday,
    /// Anyone else that the agent may write to.
    pub others: Vec<Recipient>,
    /// How long the agent's last turn took.
    pub last_turn: Option<SignedDuration>,
    pub tasks: Vec<TaskTime>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Online,
    Away,
    Standby,
}

/// Whether the person works on their current date and, if not, why. Names and reasons may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Workday {
    Working,
    /// Not one of their work days: a weekend, for most.
    DayOff,
    Holiday(String),
    TimeOff,
}

#[derive(Debug, Clone)]
pub struct Recipient {
    pub name: String,
    pub zone: TimeZone,
    /// Those that have ended are not shown.
    pub blackouts: Vec<Blackout>,
    pub on_call: bool,
}

#[derive(Debug, Clone)]
pub struct Blackout {
    pub start: Timestamp,
    pub end: Timestamp,
    pub reason: String,
}

/// The measured time spent on a task.
#[derive(Debug, Clone)]
pub struct TaskTime {
    pub title: String,
    pub spent: SignedDuration,
}

impl Anchor {
    /// The anchor of an unnamed, untracked person on a working day.
    pub fn new(now: Timestamp, zone: TimeZone) -> Self {
        Self {
            now,
            zone,
            person: String::new(),
            last_spoke: None,
            tier: None,
            workday: Workday::Working,
            others: Vec::new(),
            last_turn: None,
            tasks: Vec::new(),
        }
    }

    /// One fact a line, with no line break at the end.
    pub fn render(&self, language: Language) -> String {
        let person = match label(&self.person) {
            name if name.is_empty() => language.pick("the person", "对方").to_owned(),
            name => name,
        };
        let mut lines =
            vec![language.pick("[Time anchor]", "[时间锚点]").to_owned(), self.clock(language)];
        lines.push(self.workday.line(&person, language));
        lines.extend(self.presence(&person, language));
        lines.extend(
            self.others.iter().take(MAX_LISTED).map(|other| self.recipient(other, language)),
        );
        lines.extend(self.last_turn.map(|took| {
            match (duration_in_words(took, language), language) {
                (took, En) => format!("Your last turn took {took} (measured)."),
                (took, Zh) => format!("你的上一轮用时{took}（实测）。"),
            }
        }));
        lines.extend(self.tasks.iter().take(MAX_LISTED).map(|task| task.line(language)));
        lines.join("\n")
    }

    fn clock(&self, language: Language) -> String {
        let now = iso_time(self.now, &self.zone);
        let weekday = weekday_name(self.zone.to_datetime(self.now).weekday(), language);
        let zone = zone_name(&self.zone, self.now);
        match language {
            En => format!("Now: {now}, {weekday}, {zone}."),
            Zh => format!("现在：{now}，{weekday}，{zone}。"),
        }
    }

    fn presence(&self, person: &str, language: Language) -> Option<String> {
        let tier = match self.tier? {
            Tier::Online => language.pick("ONLINE", "ONLINE（在线）"),
            Tier::Away => language.pick("AWAY", "AWAY（离开）"),
            Tier::Standby => language.pick("STANDBY", "STANDBY（待机）"),
        };
        let spoke = self.last_spoke.map(|at| {
            (
                local_time(at, &self.zone, language),
                duration_in_words(self.now.duration_since(at), language),
            )
        });
        Some(match (spoke, language) {
            (Some((at, silence)), En) => {
                format!("Presence: {tier}; {person} last spoke {at}, silent for {silence}.")
            }
            (Some((at, silence)), Zh) => {
                format!("状态：{tier}；{person}上次发言于 {at}，已沉默{silence}。")
            }
            (None, En) => format!("Presence: {tier}; no activity from {person} has been reported."),
            (None, Zh) => format!("状态：{tier}；尚未收到{person}的任何活动。"),
        })
    }

    fn recipient(&self, other: &Recipient, language: Language) -> String {
        let name = label(&other.name);
        let time = local_time(self.now, &other.zone, language);
        let zone = zone_name(&other.zone, self.now);
        let mut facts = vec![match language {
            En => format!("Local time for {name}: {time}, {zone}"),
            Zh => format!("{name}的当地时间：{time}，{zone}"),
        }];
        if other.on_call {
            facts.push(language.pick("on call", "正在值班").to_owned());
        }
        let here = zone_name(&self.zone, self.now);
        for blackout in
            other.blackouts.iter().filter(|blackout| blackout.end > self.now).take(MAX_LISTED)
        {
            let [start, end] =
                [blackout.start, blackout.end].map(|at| local_time(at, &self.zone, language));
            let reason = aside(&blackout.reason, language);
            facts.push(match language {
                En => format!("blackout{reason} from {start} to {end}, {here} time"),
                Zh => format!("禁发时段{reason}：{start} 至 {end}，{here} 时间"),
            });
        }
        facts.join(language.pick("; ", "；")) + language.pick(".", "。")
    }
}

impl Workday {
    fn line(&self, person: &str, language: Language) -> String {
        let (en, zh, detail) = match self {
            Self::Working => ("yes", "是", ""),
            Self::DayOff => ("no, a day off", "否，休息日", ""),
            Self::Holiday(name) => ("no, a public holiday", "否，公共假日", name.as_str()),
            Self::TimeOff => ("no, time off", "否，休假", ""),
        };
        let detail = aside(detail, language);
        match language {
            En => format!("Working day for {person}: {en}{detail}."),
            Zh => format!("是否为{person}的工作日：{zh}{detail}。"),
        }
    }
}

impl TaskTime {
    fn line(&self, language: Language) -> String {
        let (title, spent) = (label(&self.title), duration_in_words(self.spent, language));
        match language {
            En => format!("Task \"{title}\" has taken {spent} so far (measured)."),
            Zh => format!("任务“{title}”目前已用时{spent}（实测）。"),
        }
    }
}

fn zone_name(zone: &TimeZone, now: Timestamp) -> String {
    zone.iana_name().map_or_else(|| format!("UTC{}", zone.to_offset(now)), str::to_owned)
}

/// The text in brackets, or nothing if there is none.
fn aside(text: &str, language: Language) -> String {
    match (label(text), language) {
        (text, _) if text.is_empty() => text,
        (text, En) => format!(" ({text})"),
        (text, Zh) => format!("（{text}）"),
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZoneDatabase;

    use super::*;

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    fn full() -> Anchor {
        let zone = |name| TimeZoneDatabase::bundled().get(name).unwrap();
        let blackout =
            |start, end| Blackout { start: at(start), end: at(end), reason: "launch".into() };
        Anchor {
            person: "Mia".into(),
            last_spoke: Some(at("2027-01-04T05:00Z")),
            tier: Some(Tier::Standby),
            workday: Workday::Holiday("Epiphany".into()),
            others: vec![Recipient {
                name: "Wei".into(),
                zone: zone("Asia/Shanghai"),
                blackouts: vec![
                    blackout("2027-01-05T09:00Z", "2027-01-05T11:00Z"),
                    blackout("2027-01-06T09:00Z", "2027-01-06T11:00Z"),
                ],
                on_call: true,
            }],
            last_turn: Some(SignedDuration::from_secs(42)),
            tasks: vec![TaskTime {
                title: "Index\nlogs".into(),
                spent: SignedDuration::from_mins(5),
            }],
            ..Anchor::new(at("2027-01-06T08:00Z"), zone("Europe/Berlin"))
        }
    }

    #[test]
    fn states_every_fact_in_english() {
        assert_eq!(
            full().render(En),
            "[Time anchor]\n\
             Now: 2027-01-06T09:00:00+01:00, Wednesday, Europe/Berlin.\n\
             Working day for Mia: no, a public holiday (Epiphany).\n\
             Presence: STANDBY; Mia last spoke Mon 2027-01-04 06:00, silent for 2 days 3 hours.\n\
             Local time for Wei: Wed 2027-01-06 16:00, Asia/Shanghai; on call; \
             blackout (launch) from Wed 2027-01-06 10:00 to Wed 2027-01-06 12:00, Europe/Berlin time.\n\
             Your last turn took 42 seconds (measured).\n\
             Task \"Index logs\" has taken 5 minutes so far (measured)."
        );
    }

    #[test]
    fn states_every_fact_in_chinese() {
        assert_eq!(
            full().render(Zh),
            "[时间锚点]\n\
             现在：2027-01-06T09:00:00+01:00，周三，Europe/Berlin。\n\
             是否为Mia的工作日：否，公共假日（Epiphany）。\n\
             状态：STANDBY（待机）；Mia上次发言于 2027-01-04 周一 06:00，已沉默2天3小时。\n\
             Wei的当地时间：2027-01-06 周三 16:00，Asia/Shanghai；正在值班；\
             禁发时段（launch）：2027-01-06 周三 10:00 至 2027-01-06 周三 12:00，Europe/Berlin 时间。\n\
             你的上一轮用时42秒（实测）。\n\
             任务“Index logs”目前已用时5分钟（实测）。"
        );
    }

    #[test]
    fn claims_no_silence_that_was_not_measured() {
        let unheard = Anchor { last_spoke: None, ..full() }.render(En);
        assert!(
            unheard.contains("no activity from Mia has been reported")
                && !unheard.contains("silent")
        );
        assert!(!Anchor { tier: None, ..full() }.render(En).contains("Presence"));
    }

    #[test]
    fn renders_the_ends_of_time() {
        for (now, spoke) in [(Timestamp::MAX, Timestamp::MIN), (Timestamp::MIN, Timestamp::MAX)] {
            assert!(
                Anchor { now, last_spoke: Some(spoke), ..full() }.render(En).contains("silent for")
            );
        }
    }
}
