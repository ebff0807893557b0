//! `google.protobuf.Timestamp` and `Duration`, on jiff.

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// An instant. In JSON it is RFC 3339, written in UTC.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Timestamp {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

/// 9000-01-01, which leaves room to add any [`Duration`] without overflow.
const LAST_SECOND: i64 = 221_845_392_000;
/// A hundred years.
const LONGEST: i64 = 3_155_760_000;
const NANOS: i32 = 1_000_000_000;

impl Timestamp {
    /// The instant, kept between the years 1970 and 9000: gRPC callers can send any two numbers.
    pub fn get(self) -> jiff::Timestamp {
        jiff::Timestamp::constant(
            self.seconds.clamp(0, LAST_SECOND),
            self.nanos.clamp(0, NANOS - 1),
        )
    }

    /// Refuses an instant that [`Self::get`] would bring forward.
    pub fn checked(instant: jiff::Timestamp) -> Result<Self, String> {
        if instant.as_second() > LAST_SECOND {
            return Err(format!("{instant} is too far ahead; give a time before the year 9000"));
        }
        Ok(instant.into())
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(instant: jiff::Timestamp) -> Self {
        let nanos = instant.subsec_nanosecond();
        Self {
            seconds: instant.as_second() + i64::from(nanos.div_euclid(NANOS)),
            nanos: nanos.rem_euclid(NANOS),
        }
    }
}

/// An instant as a field holds it.
pub fn stamp(instant: jiff::Timestamp) -> Option<Timestamp> {
    Some(instant.into())
}

/// Reads a field's instant.
pub trait When: Sized {
    fn when(self) -> Option<jiff::Timestamp>;

    /// One that is not set is long ago.
    fn instant(self) -> jiff::Timestamp {
        self.when().unwrap_or(jiff::Timestamp::UNIX_EPOCH)
    }
}

impl When for Option<Timestamp> {
    fn when(self) -> Option<jiff::Timestamp> {
        self.map(Timestamp::get)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.get())
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let instant = text.trim().parse().map_err(|_| {
            D::Error::custom(format!(
                "{text:?} is not an RFC 3339 time with an offset, such as \"2027-01-04T09:00:00+08:00\""
            ))
        })?;
        Self::checked(instant).map_err(D::Error::custom)
    }
}

/// A length of time. In JSON it is written in seconds ("900s") and read as people type it ("15m").
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Duration {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl Duration {
    pub const fn from_secs(seconds: i64) -> Self {
        Self { seconds, nanos: 0 }
    }

    /// The length, kept between zero and a hundred years.
    pub fn get(self) -> SignedDuration {
        SignedDuration::new(self.seconds.clamp(0, LONGEST), self.nanos.clamp(0, NANOS - 1))
    }
}

impl From<SignedDuration> for Duration {
    fn from(length: SignedDuration) -> Self {
        Self { seconds: length.as_secs(), nanos: length.subsec_nanos() }
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let length = self.get();
        match (length.as_secs(), length.subsec_nanos()) {
            (seconds, 0) => serializer.collect_str(&format_args!("{seconds}s")),
            (seconds, nanos) => serializer.collect_str(&format_args!("{seconds}.{nanos:09}s")),
        }
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a length of time in quotes, such as \"15m\"")]
        enum Typed {
            Text(String),
            Number(f64),
        }
        let text = match Typed::deserialize(deserializer)? {
            Typed::Text(text) => text,
            // The parser's message tells which unit to add.
            Typed::Number(number) => number.to_string(),
        };
        daybeat_calendar::parse_duration(&text).map(Self::from).map_err(D::Error::custom)
    }
}
