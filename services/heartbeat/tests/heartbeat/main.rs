//! Heartbeat as its callers and agents see it, with the real presence-tracker and gate.

mod access;
mod answers;
mod checks;
mod companion;
mod hand_over;
mod jobs;
mod limits;
mod prompts;
mod pull;
mod replanning;
mod replicas;
mod stages;
mod targets;
mod tasks;
mod team;
mod timelines;
