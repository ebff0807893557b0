//! One reading of a clock, as typed.

use jiff::civil::Time;

use crate::text::number;

pub(crate) const MINUTES_A_DAY: u16 = 24 * 60;
pub(crate) const NOON: u16 = 12 * 60;

/// A time written as `HH:MM`, and in no other way.
pub fn parse_clock_time(text: &str) -> Option<Time> {
    Time::strptime("%H:%M", text).ok()
}

#[derive(Clone, Copy)]
pub(crate) struct TimeOfDay {
    /// Minutes after midnight, up to and including 24:00.
    pub minute: u16,
    pub second: u8,
    pub notation: Notation,
    /// Written in full, as `HH:MM`.
    pub padded: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Notation {
    /// `9pm`
    TwelveHour,
    /// `21`, `09:00`
    TwentyFourHour,
    /// `9`, `9:00`: read as the morning, though the evening may be meant.
    Either,
}

impl TimeOfDay {
    /// Takes text that has been through [`crate::text::plain`].
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.replace(' ', "").replace(".m.", "m").replace(".m", "m");
        let text = match text.as_str() {
            "noon" => "12pm",
            "midnight" => "00:00",
            other => other,
        };
        let (digits, half_starts) = match (text.strip_suffix("am"), text.strip_suffix("pm")) {
            (Some(digits), _) => (digits, Some(0)),
            (_, Some(digits)) => (digits, Some(12)),
            _ => (text, None),
        };
        let (hour_digits, minute, second) = match *digits.split([':', '.']).collect::<Vec<_>>() {
            [both] if both.len() == 4 => (both.get(..2)?, both.get(2..)?, "00"),
            [hour] => (hour, "00", "00"),
            [hour, minute] => (hour, minute, "00"),
            [hour, minute, second] => (hour, minute, second),
            _ => return None,
        };
        let sixtieth = |digits: &str| number::<u8>(digits).filter(|&n| digits.len() == 2 && n < 60);
        let (minute, second) = (sixtieth(minute)?, sixtieth(second)?);
        let (hour, notation) = match (number::<u8>(hour_digits)?, half_starts) {
            (hour @ 1..=12, Some(start)) => (hour % 12 + start, Notation::TwelveHour),
            (_, Some(_)) => return None,
            (hour @ 1..=12, None) if !hour_digits.starts_with('0') => (hour, Notation::Either),
            (hour, None) => (hour, Notation::TwentyFourHour),
        };
        let minute = u16::from(hour) * 60 + u16::from(minute);
        let padded = hour_digits.len() == 2 && digits.len() > 2;
        ((minute, second) <= (MINUTES_A_DAY, 0)).then_some(Self {
            minute,
            second,
            notation,
            padded,
        })
    }
}
