//! Time anchoring: what a model needs to be told about time, and checks on what it says about time.
//!
//! Nothing here does I/O or reads a clock. Instants and zones are inputs.

mod anchor;
mod dates;
mod language;
pub mod silence;
mod transcript;
mod words;

pub use anchor::{Anchor, Blackout, Recipient, TaskTime, Tier, Workday};
pub use dates::{
    DateRange, Finding, FindingKind, check_dates, date_relative_words, require_absolute_date,
    without_date_notes,
};
pub use language::Language;
pub use transcript::{Line, Transcript, indented};
pub use words::{duration_in_words, iso_time, local_time};
