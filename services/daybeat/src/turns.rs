//! What those who wait for an agent's turn agree on.

use daybeat_proto::v1::{Turn, TurnOutcome};

/// Whether it has ended, and the gate has judged what it said.
pub fn is_over(turn: &Turn) -> bool {
    match turn.outcome() {
        TurnOutcome::Pending => false,
        TurnOutcome::Spoke => !(turn.message.is_empty() && turn.message_explanation.is_empty()),
        _ => true,
    }
}
