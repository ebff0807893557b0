//! Zones, working windows, holidays, iCalendar and cron, and the forms in which people type them.
//!
//! Nothing here reads a clock or the host's zone. The only I/O is the choice of zone data.

mod cron;
mod dates;
mod duration;
mod error;
mod hours;
pub mod ical;
mod local_time;
mod overlay;
mod period;
mod region;
mod schedule;
mod stretches;
mod text;
mod time_of_day;
mod turns;
mod work_days;
mod zone;

pub use cron::Cron;
pub use dates::{DateRange, parse_date};
pub use duration::{format_duration, parse_duration};
pub use error::Error;
pub use hours::Hours;
pub use local_time::parse_local_time;
pub use overlay::{Exception, Overlay};
pub use period::Period;
pub use region::{Region, SpecialDay};
pub use schedule::{Blackout, Flags, Profile, Schedule, Span};
pub use text::{closest, letters_and_digits, plain};
pub use time_of_day::parse_clock_time;
pub use turns::Turns;
pub use work_days::WorkDays;
pub use zone::{Zone, zone_data_version};
