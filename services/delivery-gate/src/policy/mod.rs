//! Every decision of the gate, as pure functions of a person's desk, their outlook and the time.

pub mod actions;
pub mod admit;
pub mod arguments;
pub mod attempt;
pub mod buttons;
pub mod digest;
pub mod document;
pub mod escalation;
pub mod explain;
pub mod grants;
pub mod guests;
pub mod observe;
pub mod oncall;
pub mod page_story;
pub mod release;
pub mod rules;
pub mod shadow;
pub mod story;
pub mod time;
pub mod view;
