//! Words and keys that one service writes and another reads. Stored rows hold them, so they never change.

/// Ends the idempotency key of what an agent says in its work on a dream's task.
pub const DREAMT: &str = "/dreamt";
/// Ends a job's warning that its output will be held. It is for people: such a job goes round the gate.
pub const ON_TIME_ADVICE: &str = "; set on_time to have it delivered at once";

/// How the error of a DREAM turn begins, for the failures that dream-cycle handles apart.
pub const REFUSED: &str = "its prompt was refused";
pub const UNREADABLE: &str = "its answer cannot be read";
pub const HELD_BACK: &str = "the agent was paused or held back";

/// A proposal keeps this many of the latest observations, each up to this many bytes.
pub const PROPOSAL_OBSERVATIONS: usize = 10;
pub const PROPOSAL_OBSERVATION_BYTES: usize = 300;

/// The collapse key of the messages that ask for a task's approval.
pub fn approval_key(task: u32) -> String {
    format!("task/{task}")
}
