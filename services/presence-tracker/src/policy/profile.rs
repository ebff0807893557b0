//! The part of a profile that says who someone is and how to reach them.

use std::mem::{swap, take};

use daybeat_proto::v1::{Channel, Person};
use daybeat_runtime::input::{MAX_LABEL, check_id, check_size, excerpt, invalid, one_line};
use daybeat_runtime::{INBOX, Result};

const MAX_CHANNELS: usize = 16;
const MAX_ALIASES: usize = 32;

/// Checks the identity in `person`, fills in its defaults and tidies its spelling.
pub fn tidy(person: &mut Person) -> Result<()> {
    check_id("id", &person.id)?;
    check_size("name", &person.name, MAX_LABEL)?;
    // A name is set into sentences, where a line break could pass for a line of Daybeat's own.
    person.name = one_line(&person.name);
    if person.name.is_empty() {
        person.name.clone_from(&person.id);
    }
    person.language = language(&person.language)?.to_owned();
    person.presence = None;
    tidy_aliases(&mut person.aliases)?;
    name_channels(&mut person.channels)
}

/// Parts a profile into its identity and the rest, which is what `Terms` reads.
pub fn split(mut person: Person) -> (Person, Person) {
    let mut identity = Person::default();
    swap_identity(&mut identity, &mut person);
    (identity, person)
}

pub fn join(mut identity: Person, mut terms: Person) -> Person {
    swap_identity(&mut identity, &mut terms);
    terms
}

fn swap_identity(a: &mut Person, b: &mut Person) {
    swap(&mut a.id, &mut b.id);
    swap(&mut a.name, &mut b.name);
    swap(&mut a.language, &mut b.language);
    swap(&mut a.channels, &mut b.channels);
    swap(&mut a.aliases, &mut b.aliases);
    swap(&mut a.shared, &mut b.shared);
    swap(&mut a.from_config, &mut b.from_config);
}

pub fn check_count(field: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(invalid(field, format_args!("has {count} entries, and the limit is {limit}")));
    }
    Ok(())
}

/// Takes tags such as `zh-CN` and `en_US.UTF-8` for their language.
fn language(typed: &str) -> Result<&'static str> {
    match typed.trim().to_lowercase().split(['-', '_']).next() {
        Some("" | "en" | "english") => Ok("en"),
        Some("zh" | "chinese" | "中文") => Ok("zh"),
        _ => Err(invalid(
            "language",
            format_args!("{:?} is not supported; use en or zh", excerpt(typed, 40)),
        )),
    }
}

/// Aliases match in any letter case, as mail addresses and chat handles do.
pub fn alias_key(alias: &str) -> String {
    alias.trim().to_lowercase()
}

pub fn mail_alias(address: &str) -> String {
    format!("email:{address}")
}

/// What an outside service may call a person who has no alias for it.
pub fn other_names(person: &Person) -> impl Iterator<Item = &str> {
    let addresses = person.channels.iter().filter(|it| !it.self_added).map(|it| &*it.address);
    [&*person.id, &person.name].into_iter().chain(addresses.filter(|address| address.contains('@')))
}

fn tidy_aliases(aliases: &mut Vec<String>) -> Result<()> {
    check_count("aliases", aliases.len(), MAX_ALIASES)?;
    for (at, alias) in take(aliases).into_iter().enumerate() {
        check_size(format_args!("aliases[{at}]"), &alias, MAX_LABEL)?;
        if alias.trim().is_empty() {
            return Err(invalid(
                format_args!("aliases[{at}]"),
                "is blank; write one such as telegram:4711",
            ));
        }
        if !aliases.iter().any(|known| alias_key(known) == alias_key(&alias)) {
            aliases.push(alias.trim().to_owned());
        }
    }
    Ok(())
}

fn name_channels(channels: &mut [Channel]) -> Result<()> {
    check_count("channels", channels.len(), MAX_CHANNELS)?;
    for at in 0..channels.len() {
        channels[at].address = channels[at].address.trim().to_owned();
        let kind = match &channels[at].kind {
            Some(kind) => kind.name(),
            None if !channels[at].connection.is_empty() => &channels[at].connection,
            None => {
                let problem = r#"has no kind or connection; write one such as {"webhook": {"url": "https://..."}}"#;
                return Err(invalid(format_args!("channels[{at}]"), problem));
            }
        };
        let taken = |name: &str| {
            let others = channels.iter().enumerate().filter(|&(other, _)| other != at);
            others
                .map(|(_, channel)| channel.name.trim())
                .chain([INBOX])
                .any(|each| each.eq_ignore_ascii_case(name))
        };
        let mut name = channels[at].name.trim().to_owned();
        if name.is_empty() {
            let numbered = (2..).map(|number| format!("{kind}-{number}"));
            name.extend([kind.to_owned()].into_iter().chain(numbered).find(|name| !taken(name)));
        }
        let field = format!("channels[{at}].name");
        check_size(&field, &name, MAX_LABEL)?;
        if taken(&name) {
            return Err(invalid(
                field,
                format_args!("{name:?} is reserved or names another channel; choose another"),
            ));
        }
        channels[at].name = name;
    }
    Ok(())
}
