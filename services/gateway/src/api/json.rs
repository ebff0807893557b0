//! Reads a request's message from a JSON body, a path and a query.

use std::borrow::Cow;

use daybeat_runtime::{
    Result,
    input::{excerpt, invalid},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tonic::Status;

use super::schema::{self, Style};

#[derive(Default)]
pub struct JsonRequest<'a> {
    pub body: &'a [u8],
    /// Fields given in the path or the query.
    pub parameters: Vec<(Cow<'a, str>, Cow<'a, str>)>,
}

impl JsonRequest<'_> {
    /// `message` is the full name of `Q`.
    pub(super) fn read<Q: DeserializeOwned>(self, message: &str) -> Result<Q> {
        // Most requests need none of the forgiveness or the explanations below.
        let strict_error = match serde_json::from_slice(self.body) {
            Ok(request) if self.parameters.is_empty() => return Ok(request),
            strict => strict.err().map(|error| error.to_string()),
        };
        let fields = self.fields(message)?;
        let request = schema::read(fields.into(), message, Style::Json)
            .map_err(|faults| invalid(&faults[0].path, &faults[0].problem))?;
        // The forgiving reading has kept only the last value of such a field.
        match strict_error.filter(|error| error.starts_with("duplicate field")) {
            Some(error) => Err(Status::invalid_argument(format!("the body has a {error}"))),
            None => Ok(request),
        }
    }

    fn fields(self, message: &str) -> Result<Map<String, Value>> {
        let body = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.body).trim_ascii();
        let mut fields = match serde_json::from_slice(if body.is_empty() { b"{}" } else { body }) {
            Ok(Value::Object(fields)) => fields,
            Ok(Value::Null) => Map::new(),
            Ok(_) => return Err(Status::invalid_argument("the body must be a JSON object")),
            Err(error) if error.to_string().starts_with("recursion limit") => {
                return Err(Status::invalid_argument("the body is nested too deeply"));
            }
            Err(error) => {
                return Err(Status::invalid_argument(format!("the body is not JSON: {error}")));
            }
        };
        for (name, text) in self.parameters {
            let given = schema::from_parameter(message, &name, &text);
            match (fields.entry(&*name).or_insert(Value::Null), given) {
                (Value::Array(earlier), Value::Array(more)) => earlier.extend(more),
                (field, given) if field.is_null() || *field == "" || *field == given => {
                    *field = given;
                }
                (Value::Number(number), _) if number.to_string() == text => {}
                _ => {
                    let problem = format!(
                        "the URL says {:?}, and the request also gives another value; give one",
                        excerpt(&text, 70)
                    );
                    return Err(invalid(excerpt(&name, 70), problem));
                }
            }
        }
        Ok(fields)
    }
}
