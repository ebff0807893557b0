//! The rules, with no I/O: what a profile may say, the tier table, calendars and rotations.

pub mod activity;
pub mod calendars;
pub mod change;
pub mod channels;
pub mod feed;
pub mod numbers;
pub mod occurrences;
pub mod presence;
pub mod profile;
pub mod rotation;
pub mod sheet;
pub mod sight;
pub mod terms;
pub mod tiers;
pub mod time_off;
pub mod timeline;
