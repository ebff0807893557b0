//! Times as one person reads them.

use daybeat_anchor::{Language, duration_in_words};
use daybeat_calendar::Zone;
use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
};
use maud::{Markup, html};

pub struct Times {
    pub now: Timestamp,
    pub zone: Zone,
    language: Language,
}

impl Times {
    pub fn new(now: Timestamp, zone: &str, language: Language) -> Self {
        Self { now, zone: Zone::or_utc(zone), language }
    }

    pub fn local(&self, at: Timestamp) -> DateTime {
        self.zone.tz().to_datetime(at)
    }

    pub fn today(&self) -> Date {
        self.local(self.now).date()
    }

    /// `09:00`.
    pub fn clock(&self, at: Timestamp) -> String {
        self.local(at).strftime("%H:%M").to_string()
    }

    pub fn weekday(&self, date: Date) -> String {
        let zh = ["周一", "周二", "周三", "周四", "周五", "周六", "周日"];
        let zh = zh[date.weekday().to_monday_zero_offset() as usize];
        self.language.pick(date.strftime("%a").to_string(), zh.to_owned())
    }

    /// `Mon 11 Jan`, with the year unless it is this one.
    pub fn date(&self, date: Date) -> String {
        let (en, zh) = match date.year() == self.today().year() {
            true => ("%a %-d %b", "%-m月%-d日"),
            false => ("%a %-d %b %Y", "%Y年%-m月%-d日"),
        };
        let zh = format!("{} {}", date.strftime(zh), self.weekday(date));
        self.language.pick(date.strftime(en).to_string(), zh)
    }

    /// `today 09:00`, or `Mon 11 Jan 09:00`.
    pub fn words(&self, at: Timestamp) -> String {
        let date = self.local(at).date();
        let day = match date.duration_since(self.today()).as_hours() {
            -24 => self.language.pick("yesterday", "昨天").to_owned(),
            0 => self.language.pick("today", "今天").to_owned(),
            24 => self.language.pick("tomorrow", "明天").to_owned(),
            _ => self.date(date),
        };
        format!("{day} {}", self.clock(at))
    }

    /// Nothing if there is no such time.
    pub fn at(&self, at: Option<daybeat_proto::Timestamp>) -> Markup {
        html! {
            @if let Some(at) = at.map(daybeat_proto::Timestamp::get) {
                time datetime=(format!("{at:.0}")) { (self.words(at)) }
            }
        }
    }

    /// `in 5 hours 46 minutes`, or `2 days ago`.
    pub fn distance(&self, at: daybeat_proto::Timestamp) -> String {
        let minutes = at.get().duration_since(self.now).as_mins();
        let length = duration_in_words(SignedDuration::from_mins(minutes.abs()), self.language);
        match minutes {
            1.. => self.language.pick(format!("in {length}"), format!("{length}后")),
            0 if at.get() > self.now => {
                self.language.pick("within a minute", "一分钟内").to_owned()
            }
            0 => self.language.pick("just now", "刚刚").to_owned(),
            _ => self.language.pick(format!("{length} ago"), format!("{length}前")),
        }
    }
}
