//! What is amiss with people and agents, for the commands that say so.

use std::collections::BTreeMap;

use daybeat_proto::v1::{Agent, Person, Tier};

use super::agents::status_of;
use crate::client::output::{counted, few};

/// Those of `people`, each once since a region shares its warning about holidays, and the rest of the
/// team's.
pub fn of_calendars(people: &[Person], teams: &[String]) -> Vec<String> {
    let mut shared: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for presence in people.iter().flat_map(|person| &person.presence) {
        for warning in &presence.warnings {
            shared.entry(warning).or_default().push(&presence.person);
        }
    }
    let rest = teams.iter().filter(|warning| !shared.contains_key(warning.as_str())).cloned();
    shared.iter().map(|(warning, ids)| format!("{}: {warning}", few(ids))).chain(rest).collect()
}

/// Names those among `people` of whom something holds, if there are any.
pub fn named(people: &[Person], holds: fn(&Person) -> bool) -> Option<String> {
    let ids: Vec<_> = people.iter().filter(|it| holds(it)).map(|it| it.id.as_str()).collect();
    (!ids.is_empty()).then(|| few(&ids))
}

/// Their presence is tracked, and no activity has ever been reported.
pub fn is_unconnected(person: &Person) -> bool {
    person.presence.as_ref().is_some_and(|it| !it.connected && it.tier() != Tier::Unspecified)
}

pub fn of_failures(agent: &Agent) -> Option<String> {
    let (id, status) = (&agent.id, status_of(agent));
    (status.failures > 0).then(|| {
        let (turns, error) = (counted(status.failures, "turn"), &status.last_error);
        format!("{id} has failed {turns} in a row: {error}; see `daybeat agent log {id}`")
    })
}

pub fn of_agent(agent: &Agent) -> impl Iterator<Item = String> {
    let (id, waiting) = (&agent.id, status_of(agent).awaiting_approval);
    let approvals = (waiting > 0).then(|| {
        let tasks = counted(waiting, "task");
        format!("{id} has {tasks} awaiting approval; see `daybeat task list {id}`")
    });
    of_failures(agent).into_iter().chain(approvals)
}
