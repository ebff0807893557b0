//! English numbers, lengths of time, weekdays and months, in lower case.

use jiff::civil::Weekday;

use super::Words;
use crate::dates::meaning::Unit;

/// A length of time that reaches another day. The inner `None` is one that cannot be counted: "a few days".
pub fn amount<'a>(words: Words<'a>) -> Option<(Option<(i64, Unit)>, Words<'a>)> {
    let (count, rest) = match words {
        ["a", "couple", "of", rest @ ..]
        | ["a", "couple" | "few", rest @ ..]
        | ["couple", "of", rest @ ..]
        | ["half", "a", rest @ ..]
        | ["couple" | "few" | "several", rest @ ..] => (None, rest),
        _ => match number(words)? {
            (_, ["-" | "–" | "." | "or" | "to", rest @ ..]) => (None, number(rest)?.1),
            (count, rest) => (Some(count), rest),
        },
    };
    let (size, unit, rest) = match rest.strip_prefix(&["more"]).unwrap_or(rest) {
        ["business" | "working" | "work", "day" | "days", rest @ ..] => return Some((None, rest)),
        ["hours" | "hrs" | "h", rest @ ..] if count >= Some(24) => (1, Unit::Hour, rest),
        ["day" | "days" | "night" | "nights", rest @ ..] => (1, Unit::Day, rest),
        ["fortnight", rest @ ..] => (2, Unit::Week, rest),
        [name, rest @ ..] => (1, calendar_unit(name.strip_suffix('s').unwrap_or(name))?, rest),
        [] => return None,
    };
    match rest {
        // History reads the same on any day.
        _ if unit == Unit::Year && count >= Some(100) => None,
        ["or", "two" | "so", rest @ ..] | ["and", "a", "half", rest @ ..] => Some((None, rest)),
        _ => Some((count.map(|count| (count * size, unit)), rest)),
    }
}

fn number<'a>(words: Words<'a>) -> Option<(i64, Words<'a>)> {
    let (word, rest) = words.split_first()?;
    match (number_named(word)?, rest.first().and_then(|word| number_named(word))) {
        (tens @ 20..=90, Some(ones @ 1..10)) if tens % 10 == 0 => Some((tens + ones, &rest[1..])),
        (number, _) => Some((number, rest)),
    }
}

pub fn number_named(word: &str) -> Option<i64> {
    const SMALL: [&str; 20] = [
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "eleven",
        "twelve",
        "thirteen",
        "fourteen",
        "fifteen",
        "sixteen",
        "seventeen",
        "eighteen",
        "nineteen",
        "twenty",
    ];
    match word {
        "a" => Some(1),
        "thirty" => Some(30),
        "forty" | "fourty" => Some(40),
        "fifty" => Some(50),
        "sixty" => Some(60),
        "seventy" => Some(70),
        "eighty" => Some(80),
        "ninety" => Some(90),
        _ if word.len() <= 3 && word.starts_with(|c| matches!(c, '1'..='9')) => word.parse().ok(),
        _ => SMALL.iter().zip(1..).find_map(|(name, number)| (*name == word).then_some(number)),
    }
}

pub fn calendar_unit(word: &str) -> Option<Unit> {
    match word {
        "week" | "wk" => Some(Unit::Week),
        "weekend" => Some(Unit::Weekend),
        "month" | "mth" => Some(Unit::Month),
        "quarter" | "qtr" => Some(Unit::Quarter),
        "year" | "yr" => Some(Unit::Year),
        _ => None,
    }
}

pub fn weekday_named(word: &str) -> Option<Weekday> {
    match word {
        "monday" | "mon" => Some(Weekday::Monday),
        "tuesday" | "tue" | "tues" => Some(Weekday::Tuesday),
        "wednesday" | "wed" | "weds" => Some(Weekday::Wednesday),
        "thursday" | "thu" | "thur" | "thurs" => Some(Weekday::Thursday),
        "friday" | "fri" => Some(Weekday::Friday),
        "saturday" | "sat" => Some(Weekday::Saturday),
        "sunday" | "sun" => Some(Weekday::Sunday),
        _ => None,
    }
}

pub fn month_named(word: &str) -> Option<i8> {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let is_short = word.len() == 3 || word == "sept";
    MONTHS.iter().zip(1..).find_map(|(name, month)| {
        (*name == word || is_short && name.starts_with(word)).then_some(month)
    })
}
