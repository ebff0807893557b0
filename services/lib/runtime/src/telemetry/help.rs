//! The help text of every metric. It is in one place, so that no hot path has to repeat it.

const COUNTERS: &[(&str, &str)] = &[
    ("daybeat_action_attempts_total", "Attempts at actions"),
    ("daybeat_actions_total", "Calls of tools"),
    ("daybeat_agent_calls_total", "Calls to agents' targets"),
    ("daybeat_agent_tokens_total", "Tokens that agents have used"),
    ("daybeat_attempts_total", "Attempts at deliveries, by kind of channel"),
    ("daybeat_breakers_closed_total", "Agents' circuit breakers that closed again"),
    ("daybeat_breakers_opened_total", "Agents' circuit breakers that opened"),
    ("daybeat_chat_events_total", "Events from chat services"),
    ("daybeat_critical_messages_total", "Critical messages that were taken"),
    ("daybeat_deliveries_failed_total", "Deliveries that were given up"),
    ("daybeat_deliveries_total", "Deliveries as they begin"),
    ("daybeat_diaries_total", "Diaries, by how they came about"),
    ("daybeat_dreams_total", "Dreams that have ended"),
    ("daybeat_over_escalations_total", "Critical messages from agents past their allowance"),
    ("daybeat_pages_unanswered_total", "Critical messages that a whole rotation let pass"),
    ("daybeat_presence_unreachable_total", "Times that the gate could not ask presence-tracker"),
    ("daybeat_presses_total", "Links and buttons that were acted on"),
    ("daybeat_proposals_total", "Proposals as they are made, and again as they are answered"),
    ("daybeat_requests_total", "Calls that were answered"),
    ("daybeat_store_commits_total", "Commits to the store"),
    ("daybeat_tasks_total", "Tasks, by the state that they entered"),
    ("daybeat_timer_failures_total", "Timers whose work failed"),
    ("daybeat_turns_total", "Agents' turns that have ended"),
    ("daybeat_verdicts_total", "Messages as they are submitted"),
    ("daybeat_wake_skips_total", "Wakes that were skipped"),
    ("daybeat_wakes_deferred_total", "Wakes put off because their endpoint was busy"),
    ("daybeat_wakes_total", "Wakes of agents"),
];

const GAUGES: &[(&str, &str)] = &[
    ("daybeat_build_info", "Always 1, with the version"),
    ("daybeat_feeds_stale", "Feeds whose last refresh failed"),
    ("daybeat_fleet_budget", "Today's budget of calls and tokens"),
    ("daybeat_fleet_paused", "1 while the fleet is paused"),
    ("daybeat_fleet_spent", "Calls and tokens spent today"),
    ("daybeat_held_messages", "Messages that are held"),
    ("daybeat_held_oldest_seconds", "How long the oldest held messages have been held"),
    ("daybeat_nats_backlog", "Due timers and events that no replica has taken"),
    ("daybeat_nats_bytes", "The size of one copy of a stream"),
    ("daybeat_nats_copies_current", "Servers that hold a stream up to date"),
    ("daybeat_nats_copies_wanted", "Servers that should hold a stream"),
    ("daybeat_nats_messages", "Messages in one copy of a stream"),
    ("daybeat_nats_up", "1 while JetStream answers this process"),
    ("daybeat_people", "People by presence tier"),
    ("daybeat_people_with_unconfirmed_holidays", "People whose holiday data ends before this year"),
    ("daybeat_ready", "1 while /readyz is 200"),
    ("daybeat_replicas_known", "Processes that this one hears on NATS, itself included"),
    ("daybeat_role", "1 for each role that the process plays"),
];

const HISTOGRAMS: &[(&str, &str)] = &[
    ("daybeat_memory_search_seconds", "How long searches of memory take"),
    ("daybeat_request_duration_seconds", "How long calls take to answer"),
    ("daybeat_store_commit_seconds", "How long commits take"),
    ("daybeat_timer_lateness_seconds", "How late timers fire"),
    ("daybeat_turn_seconds", "How long agents' turns take"),
    ("daybeat_wake_lateness_seconds", "How late agents are woken"),
];

pub fn describe() {
    for &(name, help) in COUNTERS {
        metrics::describe_counter!(name, help);
    }
    for &(name, help) in GAUGES {
        metrics::describe_gauge!(name, help);
    }
    for &(name, help) in HISTOGRAMS {
        metrics::describe_histogram!(name, help);
    }
}
