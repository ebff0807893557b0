//! Stretches of time and shares, as SVG. Positions are percentages, so that text keeps its shape at any width.

use std::ops::Range;

use daybeat_proto::v1::{OutlookRequest, Rule, Span, Turn, TurnOutcome};
use daybeat_runtime::Caller;
use jiff::Timestamp;
use maud::{Markup, html};

use super::{times::Times, visit::Visit, words};

pub const HOUR: i64 = 3600;
/// Every zone's offset is a multiple of it.
const QUARTER: i64 = HOUR / 4;
/// What a label covers on a phone, where it would run into the present or the end.
const LABEL_ROOM: i64 = 7 * QUARTER;
/// How much of the past a day's band shows.
pub const HOURS_BACK: i64 = 6;

/// A person's calendar from `from` on, for a visitor who may see them. It is empty if their profile does
/// not fit the team, which their page says.
pub async fn spans_of(v: &Visit, person: &str, from: i64) -> Vec<Span> {
    let also_from = vec![daybeat_proto::Timestamp { seconds: from, nanos: 0 }];
    let request = OutlookRequest { person: person.to_owned(), also_from, ..Default::default() };
    let outlook = v.services().presence.get_outlook(Caller::Service.request(request)).await;
    outlook.map(|outlook| outlook.into_inner().spans).unwrap_or_default()
}

/// What closes the business window at `at`, in the order of the gate's rules.
pub fn closed_by(spans: &[Span], at: Timestamp) -> Option<Rule> {
    let span = spans.iter().find(|span| (span.start..span.end).contains(&at.as_second()))?;
    span.closing_rules().next()
}

fn shade(span: &Span) -> &'static str {
    match span.closing_rules().next() {
        _ if span.quiet => "quiet",
        Some(Rule::DayOff | Rule::OffHours) => "awake",
        Some(_) => "leave",
        None => "open",
    }
}

/// Unix seconds, from left to right.
pub struct Strip(pub Range<i64>);

impl Strip {
    /// 24 hours, of which `hours_back` have passed.
    pub fn day_around(now: Timestamp, hours_back: i64) -> Self {
        let start = now.as_second() / 60 * 60 - hours_back * HOUR;
        Self(start..start + 24 * HOUR)
    }

    pub fn holds(&self, at: Option<daybeat_proto::Timestamp>) -> bool {
        at.is_some_and(|at| self.0.contains(&at.seconds))
    }

    fn share(&self, seconds: i64) -> String {
        format!("{:.2}%", 100.0 * seconds as f64 / (self.0.end - self.0.start) as f64)
    }

    pub fn x(&self, second: i64) -> String {
        self.share(second - self.0.start)
    }

    /// The `x` and `width` of what lies within the strip.
    pub fn place(&self, stretch: Range<i64>) -> Option<(String, String)> {
        let (start, end) = (stretch.start.max(self.0.start), stretch.end.min(self.0.end));
        (start < end).then(|| (self.x(start), self.share(end - start)))
    }

    /// A person's calendar with their local hours on it.
    pub fn band(&self, times: &Times, spans: &[Span], marks: Markup) -> Markup {
        let label = |(second, at): (i64, Timestamp)| {
            let local = times.local(at);
            let text = match local.hour() {
                0 => times.weekday(local.date()),
                hour => format!("{hour:02}"),
            };
            html! { text x=(self.x(second)) dx="4" y="100%" dy="-8" { (text) } }
        };
        let obstacles = [times.now.as_second(), self.0.end];
        let has_room =
            |second: i64| obstacles.iter().all(|at| !(1..LABEL_ROOM).contains(&(at - second)));
        let labels = self.ticks(times).filter(|(second, _)| has_room(*second)).map(label);
        self.draw(times, spans, html! { @for label in labels { (label) } (marks) })
    }

    /// The same without the hours.
    pub fn draw(&self, times: &Times, spans: &[Span], marks: Markup) -> Markup {
        let now = times.now.as_second() / 60 * 60;
        html! {
            svg.band aria-hidden="true" {
                @for span in spans {
                    @if let Some((x, width)) = self.place(span.start..span.end) {
                        rect.(shade(span)) x=(x) width=(width) height="100%" {}
                    }
                }
                @for (second, _) in self.ticks(times) {
                    line.tick x1=(self.x(second)) x2=(self.x(second)) y2="100%" {}
                }
                (marks)
                @if self.0.contains(&now) {
                    line.now x1=(self.x(now)) x2=(self.x(now)) y2="100%" {}
                }
            }
        }
    }

    /// Every third local hour.
    fn ticks(&self, times: &Times) -> impl Iterator<Item = (i64, Timestamp)> {
        let quarters =
            (self.0.start / QUARTER + 1..=(self.0.end - 1) / QUARTER).map(|it| it * QUARTER);
        let instants =
            quarters.filter_map(|second| Some((second, Timestamp::from_second(second).ok()?)));
        instants.filter(|(_, at)| {
            let local = times.local(*at);
            local.minute() == 0 && local.hour() % 3 == 0
        })
    }

    /// A stroke for each turn in which an agent was called.
    pub fn wakes(&self, v: &Visit, times: &Times, turns: &[Turn]) -> Markup {
        html! {
            @for turn in turns.iter().filter(|turn| is_wake(turn) && self.holds(turn.at)) {
                @let at = turn.at.unwrap_or_default();
                rect.wake x=(self.x(at.seconds)) y="5" width="2" height="11" rx="1" {
                    title {
                        (times.clock(at.get()))
                        " · "
                        (turn.agent)
                        " · "
                        (words::wake_kind(v, turn.kind()))
                    }
                }
            }
        }
    }
}

pub fn is_wake(turn: &Turn) -> bool {
    !matches!(turn.outcome(), TurnOutcome::Skipped | TurnOutcome::Missed)
}

/// The shades of a band, after any `marks`, each of which is a class and a label.
pub fn legend(v: &Visit, marks: &[(&str, &str)]) -> Markup {
    let shades = [
        ("open", words::rule(v, Rule::Open)),
        ("awake", v.t("Off work", "非工作时间")),
        ("quiet", words::rule(v, Rule::QuietHours)),
        ("leave", v.t("Time off or holiday", "休假或假日")),
    ];
    html! {
        ul.legend aria-hidden="true" {
            @for (class, label) in marks.iter().copied().chain(shades) { li.(class) { (label) } }
        }
    }
}

/// A bar that is filled to `share`, from 0 to 1.
pub fn meter(class: &str, share: f64) -> Markup {
    html! {
        svg.meter aria-hidden="true" {
            rect.(class) width=(format!("{:.1}%", 100.0 * share.clamp(0.0, 1.0))) height="100%" rx="4" {

            }
        }
    }
}
