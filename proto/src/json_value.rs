//! `daybeat.v1.Json`, which keeps whole numbers exact, as `google.protobuf.Struct` would not.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

/// A JSON value: text in protobuf, and itself in JSON.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct Json {
    #[prost(string, tag = "1")]
    pub text: String,
}

impl Json {
    /// A gRPC caller can send any text.
    pub fn parse(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.text)
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self { text: value.to_string() }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse().unwrap_or_else(|_| self.text.as_str().into()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from(&Value::deserialize(deserializer)?))
    }
}

/// An object's schema in the form that strict endpoints need: every property required, and no others.
pub fn strict_object_schema(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|map| map.keys()).collect();
    json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
}
