//! The API's protos as data.

use std::{collections::HashMap, mem, sync::LazyLock};

use prost::Message;
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet};

const PACKAGE: &str = "daybeat.v1";

/// By their short names. Comments are left out, since this stays in memory.
static MESSAGES: LazyLock<HashMap<String, DescriptorProto>> = LazyLock::new(|| {
    let mut scopes: Vec<_> = files().map(|file| (String::new(), file.message_type)).collect();
    let mut messages = HashMap::new();
    while let Some((scope, inside)) = scopes.pop() {
        for mut message in inside {
            let name = format!("{scope}{}", message.name());
            scopes.push((format!("{name}."), mem::take(&mut message.nested_type)));
            messages.insert(name, message);
        }
    }
    messages
});

pub fn files() -> impl Iterator<Item = FileDescriptorProto> {
    let all = FileDescriptorSet::decode(daybeat_proto::DESCRIPTOR).expect("the build's own");
    all.file.into_iter().filter(|file| file.package() == PACKAGE)
}

/// A name without the API's package.
pub fn short(name: &str) -> &str {
    let name = name.trim_start_matches('.');
    name.strip_prefix(PACKAGE).map_or(name, |rest| rest.trim_start_matches('.'))
}

/// # Panics
/// If the API has no message of this name, full or short.
pub fn message_named(name: &str) -> &'static DescriptorProto {
    &MESSAGES[short(name)]
}

/// A field's type, if it is one of the API's messages.
pub fn message_of(field: &FieldDescriptorProto) -> Option<&'static DescriptorProto> {
    MESSAGES.get(short(field.type_name()))
}

/// What describes the values of a field that is a map.
pub fn map_values(field: &FieldDescriptorProto) -> Option<&'static FieldDescriptorProto> {
    let entry = message_of(field)?;
    entry.options.as_ref()?.map_entry().then(|| &entry.field[1])
}
