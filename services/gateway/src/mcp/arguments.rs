//! A tool's arguments: their schema, and reading them as a request of the API.

use daybeat_calendar::{Zone, parse_local_time};
use daybeat_proto::{same_word, v1::Anchoring};
use daybeat_runtime::{
    Result,
    input::{excerpt, invalid},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tonic::Status;

use crate::api::schema::{self, Style, unknown_key};

pub enum Shape {
    Text,
    Flag,
    Number,
    Object,
    OneOf(&'static [&'static str]),
}

pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    pub about: &'static str,
}

/// Flat, with no references or unions, since some models' providers refuse those.
pub fn schema_of(fields: &[Field]) -> Map<String, Value> {
    let property = |field: &Field| {
        let mut schema = match field.shape {
            Shape::Text => json!({"type": "string"}),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::Number => json!({"type": "integer"}),
            Shape::Object => json!({"type": "object", "additionalProperties": true}),
            Shape::OneOf(choices) => json!({"type": "string", "enum": choices}),
        };
        schema["description"] = field.about.into();
        (field.name.to_owned(), schema)
    };
    let required = fields.iter().filter(|field| field.required).map(|field| field.name);
    Map::from_iter([
        ("type".to_owned(), "object".into()),
        ("properties".to_owned(), Value::Object(fields.iter().map(property).collect())),
        ("required".to_owned(), required.collect()),
        ("additionalProperties".to_owned(), false.into()),
    ])
}

#[derive(Clone)]
pub struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn check(fields: &[Field], mut given: Map<String, Value>) -> Result<Self> {
        // Models fill in what they mean to leave out.
        given.retain(|_, value| !value.is_null() && *value != "" && *value != json!({}));
        for (name, value) in &mut given {
            let Some(field) = fields.iter().find(|field| field.name == name) else {
                let known = fields.iter().map(|field| field.name);
                return Err(invalid(excerpt(name, 70), unknown_key("argument", name, known)));
            };
            let (fits, expected) = match field.shape {
                Shape::Text => (value.is_string(), "text".to_owned()),
                Shape::Flag => (value.is_boolean(), "true or false".to_owned()),
                Shape::Number => (value.is_u64(), "a whole number, 0 or more".to_owned()),
                Shape::Object => (value.is_object(), "an object".to_owned()),
                Shape::OneOf(choices) => {
                    let typed = value.as_str().unwrap_or_default();
                    let choice = choices.iter().find(|choice| same_word(choice, typed));
                    *value = choice.copied().into();
                    (choice.is_some(), format!("one of {}", choices.join(", ")))
                }
            };
            if !fits {
                return Err(invalid(name, format_args!("must be {expected}")));
            }
        }
        match fields.iter().find(|field| field.required && !given.contains_key(field.name)) {
            Some(field) => Err(invalid(field.name, format_args!("is required. {}", field.about))),
            None => Ok(Self(given)),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Empty if it is not given.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// Takes out a text that is the tool's own, and no field of the request.
    pub fn take(&mut self, name: &str) -> String {
        let text = self.text(name).to_owned();
        self.0.remove(name);
        text
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }

    /// Turns a person's local time into an instant.
    pub fn resolve_time(&mut self, name: &str, theirs: &Anchoring) -> Result<()> {
        let zone = Zone::parse(&theirs.time_zone).map_err(|error| invalid(name, error))?;
        let now = theirs.local_time.parse().map_err(|_| Status::internal("the time is unknown"))?;
        let at = parse_local_time(self.text(name), &zone, now).map_err(|why| invalid(name, why))?;
        self.set(name, at.to_string());
        Ok(())
    }

    /// As the API's message `name`, which is `M`. Arguments that it has no field for are left out.
    pub fn read<M: DeserializeOwned>(mut self, name: &str) -> Result<M> {
        let message = format!("daybeat.v1.{name}");
        self.0.retain(|field, _| schema::has_field(&message, field));
        schema::read(self.0.into(), &message, Style::Json)
            .map_err(|faults| invalid(&faults[0].path, &faults[0].problem))
    }
}
