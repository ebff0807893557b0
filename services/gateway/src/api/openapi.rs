//! The OpenAPI description of the HTTP routes, made from the protos and their comments.

use std::collections::{BTreeMap, HashMap};

use daybeat_proto::calls::Call;
use daybeat_runtime::input::one_line;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto,
    field_descriptor_proto::{Label, Type},
};
use serde_json::{Map, Value, json};

use super::descriptors::{files, map_values, message_named, short};

// The numbers of descriptor.proto's fields, by which a comment names what it is about.
const MESSAGES: i32 = 4;
const ENUMS: i32 = 5;
const SERVICES: i32 = 6;
const MEMBERS: i32 = 2;

pub fn describe(mut calls: Vec<Call>) -> Value {
    calls.sort_by_key(|call| call.path);
    let protos = Protos::read();
    let (mut paths, mut tags) = (json!({}), BTreeMap::new());
    for call in calls {
        let Some((method, path)) = call.route() else { continue };
        let service = call.path.split('/').nth(1).map(short).unwrap_or_default();
        tags.insert(service, protos.comment(service));
        paths[path][method.to_lowercase()] = protos.operation(&call, service, method, path);
    }
    let tags = tags.into_iter().map(|(name, about)| json!({"name": name, "description": about}));
    let mut schemas = Map::new();
    protos.define_all_in(&paths, &mut schemas);
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Daybeat",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Gives a team's AI agents a sense of time. Replies leave out fields that \
                            are empty, zero or false.",
        },
        "security": [{"token": []}],
        "tags": tags.collect::<Vec<_>>(),
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Refusal": body("Why the call failed.", json!({
                "type": "object",
                "required": ["code", "message"],
                "properties": {"code": {"type": "string"}, "message": {"type": "string"}},
            }))},
            "schemas": schemas,
        },
    })
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{}", short(name))})
}

fn body(description: &str, schema: Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

fn described(mut schema: Value, comment: &str) -> Value {
    if !comment.is_empty() {
        schema["description"] = comment.into();
    }
    schema
}

/// What only the description needs of the protos, by short names.
#[derive(Default)]
struct Protos {
    enums: HashMap<String, EnumDescriptorProto>,
    /// For "Name" and "Name.member".
    comments: HashMap<String, String>,
}

impl Protos {
    fn read() -> Self {
        let mut protos = Self::default();
        for file in files() {
            for place in file.source_code_info.iter().flat_map(|info| &info.location) {
                let (kind, at, member) = match place.path[..] {
                    [kind, at] => (kind, at as usize, None),
                    [kind, at, MEMBERS, member] => (kind, at as usize, Some(member as usize)),
                    _ => continue,
                };
                let (name, member) = match kind {
                    MESSAGES => {
                        let it = &file.message_type[at];
                        (it.name(), member.map(|member| it.field[member].name()))
                    }
                    ENUMS => {
                        let it = &file.enum_type[at];
                        (it.name(), member.map(|member| it.value[member].name()))
                    }
                    SERVICES => {
                        let it = &file.service[at];
                        (it.name(), member.map(|member| it.method[member].name()))
                    }
                    _ => continue,
                };
                let key =
                    member.map_or_else(|| name.to_owned(), |member| format!("{name}.{member}"));
                protos.comments.insert(key, one_line(place.leading_comments()));
            }
            protos.enums.extend(file.enum_type.into_iter().map(|it| (it.name().to_owned(), it)));
        }
        protos
    }

    fn comment(&self, name: &str) -> &str {
        self.comments.get(name).map_or("", String::as_str)
    }

    fn operation(&self, call: &Call, service: &str, method: &str, path: &str) -> Value {
        let (request, has_body) = (short(call.request), matches!(method, "POST" | "PUT"));
        let fields = &message_named(request).field;
        let in_path =
            |field: &FieldDescriptorProto| path.contains(&format!("{{{}}}", field.name()));
        let parameters = fields.iter().filter(|field| in_path(field) || !has_body).map(|field| {
            let place = if in_path(field) { "path" } else { "query" };
            let (name, schema) = (field.name(), schema_of(field));
            let parameter =
                json!({"name": name, "in": place, "required": in_path(field), "schema": schema});
            described(parameter, self.comment(&format!("{request}.{name}")))
        });
        let mut operation = json!({
            "operationId": call.name,
            "tags": [service],
            "parameters": parameters.collect::<Vec<_>>(),
            "responses": {
                "200": body("It worked.", reference(call.reply)),
                "default": {"$ref": "#/components/responses/Refusal"},
            },
        });
        if has_body && !fields.iter().all(in_path) {
            operation["requestBody"] =
                body("Fields that are in the path may be left out.", reference(request));
        }
        described(operation, self.comment(&format!("{service}.{}", call.name)))
    }

    /// Adds the schemas that `value` refers to, and theirs.
    fn define_all_in(&self, value: &Value, schemas: &mut Map<String, Value>) {
        match value {
            Value::Object(fields) => fields.values().for_each(|it| self.define_all_in(it, schemas)),
            Value::Array(items) => items.iter().for_each(|it| self.define_all_in(it, schemas)),
            Value::String(text) => {
                if let Some(name) = text.strip_prefix("#/components/schemas/")
                    && !schemas.contains_key(name)
                {
                    let schema = match self.enums.get(name) {
                        Some(choices) => self.choices(choices),
                        None => self.object(message_named(name)),
                    };
                    schemas.insert(name.to_owned(), schema.clone());
                    self.define_all_in(&schema, schemas);
                }
            }
            _ => {}
        }
    }

    fn choices(&self, choices: &EnumDescriptorProto) -> Value {
        let prefix = choices.value[0].name().trim_end_matches("UNSPECIFIED");
        let (mut names, mut about) = (Vec::new(), self.comment(choices.name()).to_owned());
        for value in &choices.value {
            let name = value.name().strip_prefix(prefix).unwrap_or(value.name());
            names.push(name);
            match self.comment(&format!("{}.{}", choices.name(), value.name())) {
                "" => {}
                comment => about += &format!("\n- `{name}`: {comment}"),
            }
        }
        described(json!({"type": "string", "enum": names}), about.trim())
    }

    fn object(&self, message: &DescriptorProto) -> Value {
        let mut schema = json!({"type": "object", "properties": {}});
        let mut rivals = BTreeMap::<_, Vec<_>>::new();
        for field in &message.field {
            let comment = self.comment(&format!("{}.{}", message.name(), field.name()));
            let mut property = described(schema_of(field), comment);
            if comment.starts_with("Output only") {
                property["readOnly"] = true.into();
            }
            schema["properties"][field.name()] = property;
            if let Some(choice) = field.oneof_index.filter(|_| !field.proto3_optional()) {
                rivals.entry(choice).or_default().push(field.name());
            }
        }
        let rules = rivals.values().map(|names| format!(" At most one of {}.", names.join(", ")));
        let about = self.comment(message.name()).to_owned() + &rules.collect::<String>();
        described(schema, about.trim())
    }
}

fn schema_of(field: &FieldDescriptorProto) -> Value {
    match map_values(field) {
        Some(values) => json!({"type": "object", "additionalProperties": item(values)}),
        None if field.label() == Label::Repeated => json!({"type": "array", "items": item(field)}),
        None => item(field),
    }
}

fn item(field: &FieldDescriptorProto) -> Value {
    match (field.r#type(), short(field.type_name())) {
        (_, "google.protobuf.Timestamp") => json!({"type": "string", "format": "date-time"}),
        (_, "google.protobuf.Duration") => json!({"type": "string", "examples": ["900s", "15m"]}),
        (_, "Json") => json!({}),
        (Type::Message | Type::Enum | Type::Group, name) => reference(name),
        (Type::String, _) => json!({"type": "string"}),
        (Type::Bytes, _) => json!({"type": "string", "contentEncoding": "base64"}),
        (Type::Bool, _) => json!({"type": "boolean"}),
        (Type::Double | Type::Float, _) => json!({"type": "number"}),
        (Type::Uint32 | Type::Fixed32, _) => json!({"type": "integer", "minimum": 0}),
        (Type::Int32 | Type::Sint32 | Type::Sfixed32, _) => json!({"type": "integer"}),
        (Type::Int64 | Type::Sint64 | Type::Sfixed64 | Type::Uint64 | Type::Fixed64, _) => {
            json!({"type": "string", "pattern": "^-?[0-9]+$"})
        }
    }
}
