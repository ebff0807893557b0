//! One spelling for a person's days off, so that the same days are not listed twice.

use daybeat_calendar::parse_date;
use daybeat_proto::v1::Period;
use daybeat_runtime::input::MAX_LABEL;

/// Writes dates as 2027-01-05. Of periods with the same ends it keeps the last.
pub fn respell(periods: &mut Vec<Period>) {
    let mut kept = Vec::<Period>::new();
    for Period { from, to, note } in periods.drain(..) {
        let period = Period { from: usual(&from), to: usual(&to), note };
        kept.retain(|earlier| ends(earlier) != ends(&period));
        kept.push(period);
    }
    *periods = kept;
}

/// Takes out the periods that have the ends of `given`, however either is spelt.
pub fn remove(periods: &mut Vec<Period>, given: &Period) {
    let respelt =
        |it: &Period| Period { from: usual(&it.from), to: usual(&it.to), ..Period::default() };
    let given = respelt(given);
    periods.retain(|period| ends(&respelt(period)) != ends(&given));
}

fn usual(end: &str) -> String {
    let date = (end.len() <= MAX_LABEL).then(|| parse_date(end).ok()).flatten();
    date.map_or_else(|| end.trim().to_owned(), |date| date.to_string())
}

fn ends(period: &Period) -> (&str, &str) {
    (&period.from, if period.to.is_empty() { &period.from } else { &period.to })
}
