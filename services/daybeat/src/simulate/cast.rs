//! The people and agents of a run, with the copies that make a few of them a crowd.

use std::collections::BTreeMap;

use daybeat_calendar::{Zone, closest};
use daybeat_gateway::config::{Entry, Plan, Source};
use daybeat_proto::v1::{Agent, Person};
use daybeat_runtime::{access::EVERYONE, input::excerpt};
use serde_json::Value;

use super::{
    stand_in,
    table::{self, Table},
};

const MAX_COPIES: u64 = 10_000;
/// People and agents, once copies are made.
const MAX_MEMBERS: usize = 50_000;

#[derive(Clone)]
pub struct Member {
    pub id: String,
    /// The one whom they are a copy of, or else themselves.
    pub original: String,
    /// An agent's owner, or the person themselves.
    pub person: String,
    pub zone: Zone,
    /// An agent that has a target.
    pub is_woken: bool,
    pub jobs: Vec<String>,
}

pub struct Cast {
    pub people: Vec<Member>,
    pub agents: Vec<Member>,
}

impl Cast {
    /// Adds the `copies` to a plan that has been rehearsed.
    pub fn assemble(source: &mut Source<'_>, plan: &mut Plan, copies: Option<Value>) -> Self {
        let originals = copies.map(|copies| multiply(source, plan, copies)).unwrap_or_default();
        stand_in::disconnect(plan);
        let original = |kind, id: &String| originals.get(&(kind, id.clone())).unwrap_or(id).clone();
        let home = plan.team.as_ref().map_or("", |team| &team.message.time_zone);
        let zone =
            |person: &Person| Zone::parse(&person.time_zone).unwrap_or_else(|_| Zone::or_utc(home));
        let zones: BTreeMap<_, _> =
            plan.people.iter().map(|entry| (&entry.message.id, zone(&entry.message))).collect();
        let member = |kind, id: &String, person: &String| Member {
            id: id.clone(),
            original: original(kind, id),
            person: person.clone(),
            zone: zones.get(person).cloned().unwrap_or(Zone::utc()),
            is_woken: false,
            jobs: Vec::new(),
        };
        let people = plan.people.iter().map(|entry| &entry.message);
        let agents = plan.agents.iter().map(|entry| &entry.message);
        Self {
            people: people.map(|it| member("person", &it.id, &it.id)).collect(),
            agents: agents
                .map(|it| Member {
                    is_woken: it.target.is_some(),
                    jobs: it.jobs.iter().map(|job| job.id.clone()).collect(),
                    ..member("agent", &it.id, &it.owner)
                })
                .collect(),
        }
    }

    /// A name stands for its copies too, and "*" for everyone.
    pub fn people_named(&self, name: &str) -> Result<Vec<&Member>, String> {
        named(&self.people, "person", name)
    }

    pub fn agents_named(&self, name: &str) -> Result<Vec<&Member>, String> {
        named(&self.agents, "agent", name)
    }

    pub fn person(&self, id: &str) -> Option<&Member> {
        self.people.iter().find(|person| person.id == id)
    }

    /// Reads the key "person" or "agent". It may be left out where there is only one.
    pub fn subjects(&self, table: &mut Table, key: &'static str) -> Vec<&Member> {
        let all = if key == "agent" { &self.agents } else { &self.people };
        let found = table.parse(key, |name| named(all, key, name));
        if !table.had(key) && !all.is_empty() && all.iter().all(|it| it.original == all[0].original)
        {
            return all.iter().collect();
        }
        table.require(key);
        found.unwrap_or_default()
    }
}

fn named<'a>(all: &'a [Member], kind: &str, name: &str) -> Result<Vec<&'a Member>, String> {
    let name = name.trim();
    let is_meant = |it: &&Member| name == EVERYONE || it.id == name || it.original == name;
    let found: Vec<_> = all.iter().filter(is_meant).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let near = closest(name, all.iter().map(|member| member.original.as_str()));
    let hint = near.map_or(String::new(), |near| format!("; did you mean {near:?}?"));
    Err(format!("there is no {kind} {:?}{hint}", excerpt(name, 70)))
}

/// Returns the original of each copy, by its kind and id.
fn multiply(
    source: &mut Source<'_>,
    plan: &mut Plan,
    copies: Value,
) -> BTreeMap<(&'static str, String), String> {
    let mut originals = BTreeMap::new();
    let counts = copies.as_object().cloned().unwrap_or_default();
    let mut table = Table::new(source, "copies".to_owned(), copies);
    for (id, count) in counts {
        let Some(count) = table.parse_item(&id, count, table::count) else { continue };
        let Some(person) = plan.people.iter().find(|person| person.message.id == id).cloned()
        else {
            table.blame(&id, "there is no such person");
            continue;
        };
        if !(1..=MAX_COPIES).contains(&count) {
            table.blame(&id, format!("must be from 1 to {MAX_COPIES}"));
            continue;
        }
        let agents: Vec<_> =
            plan.agents.iter().filter(|it| it.message.owner == id).cloned().collect();
        let added = (count as usize - 1) * (1 + agents.len());
        if plan.people.len() + plan.agents.len() + added > MAX_MEMBERS {
            table.blame(&id, format!("takes the team past {MAX_MEMBERS} people and agents"));
            continue;
        }
        for number in 2..=count {
            let owner = format!("{id}-{number}");
            let mut is_free = plan.named_people.insert(owner.clone());
            originals.insert(("person", owner.clone()), id.clone());
            let message =
                Person { id: owner.clone(), aliases: Vec::new(), ..person.message.clone() };
            plan.people.push(Entry { message, place: person.place.clone() });
            for calendar in plan.calendars.iter_mut().filter(|it| it.message.people.contains(&id)) {
                calendar.message.people.push(owner.clone());
            }
            for Entry { place, message: agent } in &agents {
                let id = format!("{}-{number}", agent.id);
                is_free &= plan.named_agents.insert(id.clone());
                originals.insert(("agent", id.clone()), agent.id.clone());
                let message = Agent { id, owner: owner.clone(), ..agent.clone() };
                plan.agents.push(Entry { message, place: place.clone() });
            }
            if !is_free {
                table.blame(&id, format!("the id {owner}, or that of one of its agents, is taken"));
                break;
            }
        }
    }
    originals
}
