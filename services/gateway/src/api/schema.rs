//! Holds JSON against the protos, to say exactly what is wrong with it and where.
//!
//! No fault repeats a value that may be a secret.

use std::{collections::HashMap, mem};

use daybeat_calendar::closest;
use daybeat_proto::same_word;
use daybeat_runtime::input::excerpt;
use prost_types::{
    DescriptorProto, FieldDescriptorProto,
    field_descriptor_proto::{Label, Type},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::descriptors::{map_values, message_named, message_of};

const MAX_FAULTS: usize = 20;

#[derive(Debug)]
pub struct Fault {
    /// Such as `channels[0].webhook.url`.
    pub path: String,
    pub problem: String,
}

#[derive(Clone, Copy)]
pub enum Style<'a> {
    /// Written by a program.
    Json,
    /// Typed by a person, who may spell keys in any case, leave out the brackets around a single
    /// item, and put quotes where they do not belong. The function sees each text with the name of
    /// its field.
    Config(&'a dyn Fn(&str, &mut String)),
}

/// Reads `value` as `M`, whose full name is `message`. The faults are never empty.
pub fn read<M: DeserializeOwned>(
    mut value: Value,
    message: &str,
    style: Style,
) -> Result<M, Vec<Fault>> {
    let mut check = Check { style, faults: Vec::new() };
    check.message(&mut value, message_named(message), "");
    // What is left are the values that only their own parsers can judge: enums, times and ranges.
    while check.faults.len() < MAX_FAULTS {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(read) if check.faults.is_empty() => return Ok(read),
            Ok(_) => break,
            Err(error) => error,
        };
        check.fault(&error.path().to_string(), excerpt(&error.inner().to_string(), 400));
        if remove(&mut value, error.path()).is_none() {
            break;
        }
    }
    Err(check.faults)
}

pub fn has_field(message: &str, name: &str) -> bool {
    message_named(message).field.iter().any(|field| field.name() == name)
}

/// A path or query parameter as the JSON that its field takes.
pub fn from_parameter(message: &str, name: &str, text: &str) -> Value {
    let field = message_named(message).field.iter().find(|field| is_named(field, name));
    let truth = field.filter(|field| field.r#type() == Type::Bool).and_then(|_| truth(text));
    let value = truth.map_or_else(|| text.into(), Value::Bool);
    if field.is_some_and(|field| field.label() == Label::Repeated) {
        vec![value].into()
    } else {
        value
    }
}

pub fn unknown_key<'a>(
    kind: &str,
    key: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> String {
    match (closest(key, known.clone()), known.collect::<Vec<_>>()) {
        (Some(near), _) => format!("unknown {kind}; did you mean {near:?}?"),
        (None, known) if known.is_empty() => format!("unknown {kind}; this takes none"),
        (None, known) => format!("unknown {kind}; the known ones are {}", known.join(", ")),
    }
}

/// Finds faults and takes them out of the value, so that the rest can still be judged.
struct Check<'a> {
    style: Style<'a>,
    faults: Vec<Fault>,
}

impl Check<'_> {
    fn is_typed(&self) -> bool {
        matches!(self.style, Style::Config(_))
    }

    fn fault(&mut self, path: &str, problem: impl Into<String>) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(Fault { path: path.to_owned(), problem: problem.into() });
        }
    }

    fn message(&mut self, value: &mut Value, message: &DescriptorProto, path: &str) {
        let names = message.field.iter().map(|field| field.name());
        let typed = self.is_typed();
        let Value::Object(given) = mem::replace(value, Map::new().into()) else {
            let kind = if typed { "a table, with keys" } else { "an object, with fields" };
            let examples: Vec<_> = names.take(4).collect();
            return self.fault(path, format!("must be {kind} such as {}", examples.join(", ")));
        };
        let mut chosen = HashMap::new();
        for (key, mut item) in given {
            let dot = if path.is_empty() { "" } else { "." };
            let path = format!("{path}{dot}{}", excerpt(&key, 70));
            let mut fields = message.field.iter();
            let Some(field) = fields
                .find(|field| is_named(field, &key) || typed && same_word(field.name(), &key))
            else {
                let kind = if typed { "key" } else { "field" };
                self.fault(&path, unknown_key(kind, &key, names.clone()));
                continue;
            };
            if item.is_null() {
                continue;
            }
            if value.get(field.name()).is_some() {
                self.fault(&path, "is given twice, in two spellings; keep one");
            } else if let Some(other) =
                field.oneof_index.and_then(|choice| chosen.insert(choice, field.name()))
            {
                self.fault(&path, format!("cannot stand together with {other}; keep one"));
            } else if self.field(&mut item, field, &path) {
                value[field.name()] = item;
            }
        }
    }

    /// Whether the field can stay.
    fn field(&mut self, value: &mut Value, field: &FieldDescriptorProto, path: &str) -> bool {
        let name = field.name();
        if field.label() != Label::Repeated {
            return self.item(value, field, name, path);
        }
        match (map_values(field), &mut *value) {
            (Some(values), Value::Object(items)) => items.retain(|key, item| {
                let path = format!("{path}.{}", excerpt(key, 70));
                !item.is_null() && self.item(item, values, name, &path)
            }),
            (Some(_), _) => {
                self.fault(path, "must be names with their values, between { and }");
                return false;
            }
            (None, Value::Array(items)) => {
                let mut index = 0..;
                items.retain_mut(|item| {
                    let path = format!("{path}[{}]", index.next().unwrap_or_default());
                    self.item(item, field, name, &path)
                });
            }
            (None, _) if self.is_typed() => {
                *value = vec![value.take()].into();
                return self.field(value, field, path);
            }
            (None, _) => {
                self.fault(path, "must be a list, between [ and ]");
                return false;
            }
        }
        true
    }

    fn item(
        &mut self,
        value: &mut Value,
        field: &FieldDescriptorProto,
        name: &str,
        path: &str,
    ) -> bool {
        if field.type_name() == ".daybeat.v1.Json" {
            return true;
        }
        if let Some(message) = message_of(field) {
            self.message(value, message, path);
            return true;
        }
        if let Style::Config(adjust) = self.style {
            match (field.r#type(), &mut *value) {
                (Type::String, Value::String(text)) => adjust(name, text),
                (Type::String, Value::Number(_) | Value::Bool(_)) => {
                    *value = value.to_string().into()
                }
                (Type::Bool, Value::String(text)) => *value = truth(text).into(),
                _ => {}
            }
        }
        let is_word_or_number = value.is_string() || value.is_number();
        let (fits, expected) = match field.r#type() {
            Type::String | Type::Bytes => (value.is_string(), "text, in quotes"),
            Type::Bool => (value.is_boolean(), "true or false"),
            Type::Enum => (is_word_or_number, "the name of a value, in quotes"),
            Type::Message if field.type_name().ends_with("Timestamp") => {
                (value.is_string(), "a time such as \"2027-01-04T09:00:00+08:00\"")
            }
            Type::Message => (is_word_or_number, "a length of time such as \"15m\""),
            Type::Float | Type::Double => (is_word_or_number, "a number"),
            Type::Uint32 | Type::Uint64 => {
                let in_quotes = value.as_str().is_some_and(|text| text.parse::<u64>().is_ok());
                (value.is_u64() || in_quotes, "a whole number, 0 or more")
            }
            _ => (is_word_or_number, "a whole number"),
        };
        if !fits {
            self.fault(path, format!("must be {expected}"));
        }
        fits
    }
}

fn is_named(field: &FieldDescriptorProto, name: &str) -> bool {
    field.name() == name || field.json_name() == name
}

/// An enum's name as part of a sentence: `QUIET_HOURS` is "quiet hours".
pub fn words(name: &str) -> String {
    name.to_lowercase().replace('_', " ")
}

pub fn truth(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Removes the innermost field on `path`.
fn remove(mut value: &mut Value, path: &serde_path_to_error::Path) -> Option<Value> {
    let steps: Vec<_> = path.iter().collect();
    let last = steps.iter().rposition(|step| matches!(step, Segment::Map { .. }))?;
    for (place, step) in steps.into_iter().enumerate() {
        value = match step {
            Segment::Map { key } if place == last => return value.as_object_mut()?.remove(key),
            Segment::Map { key } => value.get_mut(key)?,
            Segment::Seq { index } => value.get_mut(index)?,
            _ => return None,
        };
    }
    None
}
