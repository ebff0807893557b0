//! The metrics of an agent's turns, breakers and tasks.

use daybeat_proto::{
    When,
    v1::{Turn, TurnOutcome},
};

use crate::policy::{Dossier, breaker::has_open_breaker};

/// Counts what a change did, once it is committed.
pub fn count_change(dossier: &Dossier, breaker_was_open: bool) {
    dossier.log.iter().for_each(|(_, turn)| count_entry(turn));
    match (breaker_was_open, has_open_breaker(&dossier.record)) {
        (false, true) => {
            metrics::counter!("daybeat_breakers_opened_total").increment(1);
            let agent = &dossier.settings.id;
            tracing::warn!(agent, "repeated failures opened the agent's breaker");
        }
        (true, false) => metrics::counter!("daybeat_breakers_closed_total").increment(1),
        _ => {}
    }
    for task in &dossier.task_rows {
        metrics::counter!("daybeat_tasks_total", "state" => task.state().name()).increment(1);
    }
}

fn count_entry(turn: &Turn) {
    let (kind, reason) = (turn.kind().name(), turn.reason().name());
    match turn.outcome() {
        TurnOutcome::Pending => {
            metrics::counter!("daybeat_wakes_total", "kind" => kind, "reason" => reason)
                .increment(1);
            let late = turn.at.instant().duration_since(turn.due_at.instant());
            metrics::histogram!("daybeat_wake_lateness_seconds", "kind" => kind)
                .record(late.as_secs_f64());
        }
        TurnOutcome::Skipped | TurnOutcome::Missed => {
            metrics::counter!("daybeat_wake_skips_total", "kind" => kind, "reason" => reason)
                .increment(1);
        }
        outcome => {
            metrics::counter!("daybeat_turns_total", "kind" => kind, "outcome" => outcome.name())
                .increment(1);
        }
    }
    if let Some(took) = turn.took {
        metrics::histogram!("daybeat_turn_seconds", "kind" => kind)
            .record(took.get().as_secs_f64());
    }
    metrics::counter!("daybeat_agent_calls_total", "kind" => kind).increment(turn.calls.into());
    metrics::counter!("daybeat_agent_tokens_total", "kind" => kind).increment(turn.tokens);
}
