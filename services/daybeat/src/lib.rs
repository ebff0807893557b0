//! The `daybeat` program.

pub mod backup;
pub mod client;
pub mod serve;
pub mod simulate;
mod turns;
