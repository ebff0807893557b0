//! The gateway's decisions. They are pure: state, input and time go in, and the outcome comes back.

pub mod commands;
pub mod meaning;
pub mod passbook;
pub mod scope;
