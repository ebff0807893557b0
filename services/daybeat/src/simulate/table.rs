//! Reads one of a scenario's tables key by key, and notes each problem with its line.

use std::{fmt::Display, mem};

use daybeat_calendar::parse_duration;
use daybeat_gateway::config::{Source, unknown_key};
use daybeat_proto::same_word;
use daybeat_runtime::input::excerpt;
use jiff::SignedDuration;
use serde_json::{Map, Value};

pub struct Table<'s, 'a> {
    source: &'s mut Source<'a>,
    /// Such as `message[2]`. Empty at the top of the file.
    pub path: String,
    fields: Map<String, Value>,
    known: Vec<&'static str>,
    /// The keys that have been read and were there, right or wrong.
    given: Vec<&'static str>,
    is_faulty: bool,
}

impl<'s, 'a> Table<'s, 'a> {
    pub fn new(source: &'s mut Source<'a>, path: String, value: Value) -> Self {
        let fields = match value {
            Value::Object(fields) => fields,
            _ => {
                source.blame(&[], &path, "must be a table, with keys");
                Map::new()
            }
        };
        Self { source, path, fields, known: Vec::new(), given: Vec::new(), is_faulty: false }
    }

    /// Calls `read` for each of the tables `[[name]]`.
    pub fn each(
        source: &mut Source,
        name: &str,
        tables: Vec<Value>,
        mut read: impl FnMut(&mut Table),
    ) {
        for (index, value) in tables.into_iter().enumerate() {
            let mut table = Table::new(source, format!("{name}[{index}]"), value);
            read(&mut table);
            table.close();
        }
    }

    /// Reads the table under `key`.
    pub fn inner<T>(&mut self, key: &'static str, read: impl FnOnce(&mut Table) -> T) -> Option<T> {
        let value = self.value(key)?;
        let mut inner = Table::new(self.source, format!("{}.{key}", self.path), value);
        let read = read(&mut inner);
        self.is_faulty |= inner.is_faulty;
        inner.close();
        Some(read)
    }

    /// Reads the remaining keys afresh for each of `subjects`, up to the first problem. With no
    /// subjects it is read for `anyone`, so that its other problems are found too.
    pub fn for_each<T>(
        &mut self,
        subjects: &[&T],
        anyone: &T,
        mut read: impl FnMut(&mut Self, &T),
    ) {
        let (fields, known, given) = (self.fields.clone(), self.known.len(), self.given.len());
        read(self, subjects.first().unwrap_or(&anyone));
        for subject in subjects.iter().skip(1) {
            if self.is_faulty {
                break;
            }
            self.fields.clone_from(&fields);
            self.known.truncate(known);
            self.given.truncate(given);
            read(self, subject);
        }
    }

    /// An empty `key` blames the table itself.
    pub fn blame(&mut self, key: &str, problem: impl Display) {
        self.is_faulty = true;
        let dot = if self.path.is_empty() || key.is_empty() { "" } else { "." };
        self.source.blame(&[], &format!("{}{dot}{key}", self.path), &problem.to_string());
    }

    pub fn line(&self, key: &str) -> Option<usize> {
        self.source.line_of(&format!("{}.{key}", self.path))
    }

    pub fn had(&self, key: &str) -> bool {
        self.given.contains(&key)
    }

    pub fn require(&mut self, key: &str) {
        if !self.had(key) {
            self.blame(key, "is required");
        }
    }

    pub fn value(&mut self, key: &'static str) -> Option<Value> {
        self.known.push(key);
        let spellings: Vec<_> =
            self.fields.keys().filter(|it| same_word(it, key)).cloned().collect();
        if spellings.len() > 1 {
            self.blame(key, "is given twice, in two spellings; keep one");
        }
        let value = spellings.iter().filter_map(|typed| self.fields.remove(typed)).next_back()?;
        self.given.push(key);
        Some(value)
    }

    /// A single item may stand for a list.
    pub fn list(&mut self, key: &'static str) -> Vec<Value> {
        match self.value(key) {
            Some(Value::Array(items)) => items,
            single => single.into_iter().collect(),
        }
    }

    pub fn parse<T, E: Display>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        let value = self.value(key)?;
        self.parse_item(key, value, parse)
    }

    /// Numbers and truths are parsed from their text, so that quotes around them do no harm.
    pub fn parse_item<T, E: Display>(
        &mut self,
        key: &str,
        value: Value,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        let parsed = match value {
            Value::String(text) => parse(&text),
            Value::Number(_) | Value::Bool(_) => parse(&value.to_string()),
            _ => {
                self.blame(key, "must be one value, not a list or a table");
                return None;
            }
        };
        parsed.map_err(|problem| self.blame(key, problem)).ok()
    }

    /// Empty if it is left out.
    pub fn text(&mut self, key: &'static str) -> String {
        self.parse(key, str::parse).unwrap_or_default()
    }

    pub fn required_text(&mut self, key: &'static str) -> String {
        let text = self.text(key);
        self.require(key);
        text
    }

    pub fn flag(&mut self, key: &'static str) -> bool {
        self.parse(key, |typed| {
            daybeat_gateway::config::truth(typed).ok_or("must be true or false")
        })
        .unwrap_or_default()
    }

    pub fn count(&mut self, key: &'static str) -> Option<u64> {
        self.parse(key, count)
    }

    pub fn length(&mut self, key: &'static str) -> Option<SignedDuration> {
        self.parse(key, parse_duration)
    }

    /// A length at which something repeats.
    pub fn period(&mut self, key: &'static str) -> Option<SignedDuration> {
        let period = self.length(key)?;
        if period.as_secs() < 1 {
            self.blame(key, "must be at least 1s");
            return None;
        }
        Some(period)
    }

    /// 1 if it is left out.
    pub fn chance(&mut self) -> f64 {
        let chance = self.parse("chance", |typed| {
            let (number, whole) =
                typed.trim().strip_suffix('%').map_or((typed, 1.0), |it| (it, 100.0));
            let chance = number.trim().parse::<f64>().ok().map(|number| number / whole);
            chance
                .filter(|it| (0.0..=1.0).contains(it))
                .ok_or("must be from 0 to 1, or such as \"20%\"")
        });
        chance.unwrap_or(1.0)
    }

    /// Blames the keys that nothing has read.
    pub fn close(mut self) {
        for key in mem::take(&mut self.fields).keys() {
            let problem = unknown_key("key", key, self.known.iter().copied());
            self.blame(&excerpt(key, 70), problem);
        }
    }
}

pub fn count(typed: &str) -> Result<u64, &'static str> {
    typed.trim().parse().map_err(|_| "must be a whole number, 0 or more")
}
