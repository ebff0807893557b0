//! Tries a config on services that keep nothing and wake nobody, so that its rules exist only there.

use daybeat_proto::{
    calls::{Answer, Payload},
    v1::{ById, Person, Team},
};
use daybeat_runtime::{Caller, Clock, Result, Runtime};
use serde_json::Value;
use tonic::{Request, Status};

use super::{
    Assemble,
    read::{Entry, Plan},
    source::{Source, field_and_problem},
};
use crate::Services;

const MAX_WARNINGS: usize = 20;
const ANY_ZONE: &str = "UTC";

/// What was set through the API, as far as a config can rely on it or clash with it.
#[derive(Default)]
pub struct Surroundings {
    pub team: Option<Team>,
    /// Ids, with their aliases.
    pub people: Vec<(String, Vec<String>)>,
}

/// Notes the plan's problems in `source`, and returns its warnings.
pub async fn rehearse(
    source: &mut Source<'_>,
    plan: &Plan,
    surroundings: Surroundings,
    clock: Clock,
    assemble: Assemble,
) -> Result<Vec<String>> {
    let runtime = Runtime::in_memory(clock)?;
    let mut warnings = try_out(source, plan, surroundings, &assemble(&runtime)).await;
    runtime.stop();
    if warnings.len() > MAX_WARNINGS {
        let more = warnings.split_off(MAX_WARNINGS).len();
        warnings.push(format!("and {more} more warnings"));
    }
    Ok(warnings)
}

async fn try_out(
    source: &mut Source<'_>,
    plan: &Plan,
    surroundings: Surroundings,
    Services { presence, gate, heartbeat, .. }: &Services,
) -> Vec<String> {
    // Where a table has problems, a plain one takes its place, so that they cause no further ones.
    let plain_team = Team { time_zone: ANY_ZONE.to_owned(), ..Team::default() };
    if let Some(team) = plan.names_team.then_some(plain_team).or(surroundings.team) {
        // Connections come back with their literal secrets hidden, and cannot be saved like that.
        let unconnected = Team { connections: Default::default(), ..team.clone() };
        for team in [unconnected, team] {
            let _ = presence.put_team(Caller::Config.request(team)).await;
        }
    }
    let add_plain = async |id: String, aliases| {
        let person = Person { id, aliases, time_zone: ANY_ZONE.to_owned(), ..Person::default() };
        let _ = presence.put_person(Caller::Config.request(person)).await;
    };
    for (id, aliases) in surroundings.people {
        add_plain(id, aliases).await;
    }

    if let Some(team) = &plan.team {
        put(source, team, |team| presence.put_team(team)).await;
    }
    if let Some(fleet) = &plan.fleet {
        put(source, fleet, |fleet| heartbeat.put_fleet(fleet)).await;
    }
    let (mut warnings, mut warned) = (Vec::new(), Vec::new());
    let mut missing = plan.named_people.clone();
    for entry in &plan.people {
        if let Some(person) = put(source, entry, |person| presence.put_person(person)).await {
            missing.remove(&person.id);
            warned.extend(person.presence.filter(|it| !it.warnings.is_empty()).map(|it| it.person));
        }
    }
    for id in missing {
        add_plain(id, Vec::new()).await;
    }
    for entry in &plan.calendars {
        let saved = put(source, entry, |calendar| presence.put_calendar(calendar)).await;
        let own = saved.and_then(|calendar| calendar.status).unwrap_or_default().warnings;
        warnings
            .extend(own.iter().map(|warning| format!("calendars.{}: {warning}", entry.message.id)));
    }
    for entry in &plan.rotations {
        let saved = put(source, entry, |rotation| presence.put_rotation(rotation)).await;
        warnings.extend(saved.and_then(|rotation| rotation.on_call).unwrap_or_default().warnings);
    }
    // A calendar may have supplied the holidays that someone lacked.
    for id in warned {
        let now = presence.get_presence(Caller::Config.request(ById { id: id.clone() })).await;
        let own = now.map(|presence| presence.into_inner().warnings).unwrap_or_default();
        warnings.extend(own.iter().map(|warning| format!("people.{id}: {warning}")));
    }
    for entry in &plan.tools {
        put(source, entry, |tool| gate.put_tool(tool)).await;
    }
    for entry in &plan.agents {
        let Some(agent) = put(source, entry, |agent| heartbeat.put_agent(agent)).await else {
            continue;
        };
        let jobs = agent.jobs.iter().filter(|job| !job.warning.is_empty());
        warnings.extend(
            jobs.map(|job| format!("agents.{}, job {}: {}", agent.id, job.id, job.warning)),
        );
    }
    warnings
}

/// A service names only the first problem that it finds, so this tries again without that key.
async fn put<'a, M: Payload>(
    source: &mut Source<'_>,
    entry: &Entry<M>,
    call: impl Fn(Request<M>) -> Answer<'a, M>,
) -> Option<M> {
    let mut refusal = match call(Caller::Config.request(entry.message.clone())).await {
        Ok(saved) => return Some(saved.into_inner()),
        Err(refusal) => refusal,
    };
    let mut rest = serde_json::to_value(&entry.message).ok()?;
    loop {
        source.blame_refusal(&entry.place, &refusal);
        let key = key_of(&refusal);
        let dropped = rest.as_object_mut()?.remove(key)?;
        if key == "time_zone" && dropped != ANY_ZONE {
            rest[key] = Value::from(ANY_ZONE);
        }
        let message = M::deserialize(&rest).ok()?;
        refusal = call(Caller::Config.request(message)).await.err()?;
        rest.get(key_of(&refusal))?;
    }
}

fn key_of(refusal: &Status) -> &str {
    field_and_problem(refusal).0.split(['.', '[']).next().unwrap_or_default()
}
