//! The gate counts in Unix microseconds, which are small to store and cheap to compare.

use daybeat_proto::{Duration, Timestamp};
pub use daybeat_runtime::at_microsecond as instant;

pub type Micros = i64;

pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

/// 0 if absent. Rounds up, so that nothing goes before its time.
pub fn micros(instant: Option<Timestamp>) -> Micros {
    instant.map_or(0, |instant| {
        let instant = instant.get();
        (instant.as_microsecond() + i64::from(instant.subsec_nanosecond() % 1000 != 0)).max(1)
    })
}

pub fn length(duration: Option<Duration>) -> Micros {
    duration.map_or(0, |duration| duration.get().as_micros() as Micros)
}

/// Absent if 0.
pub fn stamp(at: Micros) -> Option<Timestamp> {
    (at != 0).then(|| instant(at).into())
}
