//! Calls of the team's tools.
//!
//! An action is a row that only its docket's commits write: the docket of whom it touches, else its
//! agent's. While held it waits for the docket's timer, and after that it has a timer of its own.

mod calls;
pub mod docket;
mod run;
mod tools;

use std::sync::Arc;

use crate::{
    gate::Gate,
    ledger::{ACTIONS, DOCKETS},
};

const SLOTS: usize = 256;

pub fn register(gate: &Arc<Gate>) {
    let this = gate.clone();
    gate.runtime.on_timer(DOCKETS, SLOTS, move |person| this.clone().review_docket(person));
    let this = gate.clone();
    gate.runtime.on_timer(ACTIONS, SLOTS, move |id| this.clone().attend_action(id));
}
