//! Turns the file's tables into the API's messages.

use std::{collections::HashSet, path::Path};

use daybeat_proto::{
    same_word,
    v1::{Agent, Calendar, ConfigReport, Fleet, Person, Rotation, Team, Tool},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toml::de::DeValue;

use super::{
    paths::Folder,
    source::{Place, Source},
};
use crate::api::schema::{self, Style, unknown_key};

pub const SECTIONS: [&str; 7] =
    ["team", "people", "calendars", "rotations", "tools", "agents", "fleet"];

#[derive(Clone)]
pub struct Entry<M> {
    pub place: Place,
    pub message: M,
}

/// What the file asks for. A table with problems is left out.
#[derive(Default)]
pub struct Plan {
    pub team: Option<Entry<Team>>,
    pub fleet: Option<Entry<Fleet>>,
    pub people: Vec<Entry<Person>>,
    pub agents: Vec<Entry<Agent>>,
    pub calendars: Vec<Entry<Calendar>>,
    pub rotations: Vec<Entry<Rotation>>,
    pub tools: Vec<Entry<Tool>>,
    /// The rest count tables with problems too.
    pub names_team: bool,
    pub named_people: HashSet<String>,
    pub named_agents: HashSet<String>,
    pub named_calendars: HashSet<String>,
    pub named_rotations: HashSet<String>,
    pub named_tools: HashSet<String>,
}

impl Plan {
    pub fn report(&self, file: &Path, warnings: Vec<String>) -> ConfigReport {
        ConfigReport {
            file: file.display().to_string(),
            people: self.people.len() as u32,
            agents: self.agents.len() as u32,
            warnings,
            ..ConfigReport::default()
        }
    }
}

pub fn plan(source: &mut Source) -> Plan {
    plan_of(source, source.sections(), source.file)
}

/// The same for `sections`, whose paths are from the folder of `file`.
pub fn plan_of(source: &mut Source, sections: Map<String, Value>, file: &Path) -> Plan {
    let mut reader = Reader { folder: Folder::of(file), source };
    let mut plan = Plan::default();
    for (key, value) in sections {
        let place = vec![key.clone()];
        match SECTIONS.into_iter().find(|section| same_word(section, &key)) {
            Some("team") if !plan.names_team => {
                plan.names_team = true;
                plan.team = reader.entry(place, value, "daybeat.v1.Team");
            }
            Some("fleet") if plan.fleet.is_none() => {
                plan.fleet = reader.entry(place, value, "daybeat.v1.Fleet");
            }
            Some("people") => {
                let named = &mut plan.named_people;
                let id: IdOf<Person> = |person| &mut person.id;
                plan.people.extend(reader.entries(key, value, "daybeat.v1.Person", named, id));
            }
            Some("agents") => {
                let named = &mut plan.named_agents;
                let id: IdOf<Agent> = |agent| &mut agent.id;
                plan.agents.extend(reader.entries(key, value, "daybeat.v1.Agent", named, id));
            }
            Some("calendars") => {
                let named = &mut plan.named_calendars;
                let id: IdOf<Calendar> = |calendar| &mut calendar.id;
                plan.calendars.extend(reader.entries(key, value, "daybeat.v1.Calendar", named, id));
            }
            Some("rotations") => {
                let named = &mut plan.named_rotations;
                let id: IdOf<Rotation> = |rotation| &mut rotation.id;
                plan.rotations.extend(reader.entries(key, value, "daybeat.v1.Rotation", named, id));
            }
            Some("tools") => {
                let named = &mut plan.named_tools;
                let id: IdOf<Tool> = |tool| &mut tool.id;
                plan.tools.extend(reader.entries(key, value, "daybeat.v1.Tool", named, id));
            }
            Some(_) => reader.source.blame(&place, "", "is given twice; keep one"),
            None => {
                let problem = match key.to_lowercase().as_str() {
                    "person" => "unknown section; did you mean \"people\"?".to_owned(),
                    "oncall" | "on_call" | "on-call" => {
                        "unknown section; did you mean \"rotations\"?".to_owned()
                    }
                    _ => unknown_key("section", &key, SECTIONS.into_iter()),
                };
                reader.source.blame(&place, "", &problem);
            }
        }
    }
    plan.agents.retain_mut(|agent| {
        let anchored = reader.folder.anchor_commands(&mut agent.message);
        anchored.inspect_err(|refusal| reader.source.blame_refusal(&agent.place, refusal)).is_ok()
    });
    plan
}

type IdOf<M> = fn(&mut M) -> &mut String;

struct Reader<'s, 'a> {
    source: &'s mut Source<'a>,
    folder: Folder,
}

impl Reader<'_, '_> {
    fn entry<M: DeserializeOwned>(
        &mut self,
        place: Place,
        value: Value,
        kind: &str,
    ) -> Option<Entry<M>> {
        let style = Style::Config(&|field, text| self.folder.anchor_reference(field, text));
        match schema::read(value, kind, style) {
            Ok(message) => Some(Entry { place, message }),
            Err(faults) => {
                faults.iter().for_each(|it| self.source.blame(&place, &it.path, &it.problem));
                None
            }
        }
    }

    /// The tables `[section.ID]`.
    fn entries<M: DeserializeOwned>(
        &mut self,
        section: String,
        value: Value,
        kind: &str,
        named: &mut HashSet<String>,
        id_of: IdOf<M>,
    ) -> Vec<Entry<M>> {
        let form = format!("give each one a table of its own, headed [{section}.ID]");
        let Value::Object(tables) = value else {
            self.source.blame(&[section], "", &form);
            return Vec::new();
        };
        let read = |(id, table): (String, Value)| {
            let place = vec![section.clone(), id.clone()];
            if !table.is_object() || !named.insert(id.clone()) {
                self.source.blame(&place, "", &form);
                return None;
            }
            let mut entry = self.entry(place, table, kind)?;
            let stated = std::mem::replace(id_of(&mut entry.message), id.clone());
            if !stated.is_empty() && stated != id {
                self.source.blame(&entry.place, "id", "differs from the heading; leave it out");
                return None;
            }
            Some(entry)
        };
        tables.into_iter().filter_map(read).collect()
    }
}

impl Source<'_> {
    pub fn sections(&self) -> Map<String, Value> {
        if let Value::Object(sections) = json(&self.root) { sections } else { Map::new() }
    }
}

/// TOML's own dates and times become the text that the API takes.
fn json(value: &DeValue) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(truth) => (*truth).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.as_str().into(), Value::from),
        DeValue::Float(number) => (number.as_str().parse().ok())
            .and_then(serde_json::Number::from_f64)
            .map_or_else(|| number.as_str().into(), Value::Number),
        DeValue::Array(items) => items.iter().map(|item| json(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, item)| (key.get_ref().as_ref(), json(item.get_ref()))).collect()
        }
    }
}
