//! The parts of an agent's settings that say where to call or what to run, and their secrets.

use daybeat_proto::v1::{Agent, Command, OpenAi, Webhook, probe, target::Kind};
use daybeat_runtime::{
    Caller, Result,
    input::{MAX_LABEL, check_size, invalid},
    outbound, secret,
};

/// A part of the settings that says where to call or what to run.
enum Address<'a> {
    Webhook(&'a mut Webhook),
    Model(&'a mut OpenAi),
    Url(&'a mut String),
    Command(&'a mut Command),
}

/// Each with its path in the request.
fn addresses(agent: &mut Agent) -> Vec<(String, Address<'_>)> {
    let mut found = Vec::new();
    let mut add = |field: &str, address| found.push((field.to_owned(), address));
    match agent.target.as_mut().and_then(|target| target.kind.as_mut()) {
        Some(Kind::Webhook(webhook)) => add("target.webhook", Address::Webhook(webhook)),
        Some(Kind::Openai(model)) => add("target.openai", Address::Model(model)),
        Some(Kind::Command(command)) => add("target.command", Address::Command(command)),
        Some(Kind::Pull(_)) | None => {}
    }
    if let Some(model) = agent.cheap_model.as_mut().filter(|model| !model.base_url.is_empty()) {
        add("cheap_model", Address::Model(model));
    }
    if let Some(webhook) = agent.decide.as_mut().and_then(|decide| decide.webhook.as_mut()) {
        add("decide.webhook", Address::Webhook(webhook));
    }
    if let Some(webhook) = agent.sleep.as_mut().and_then(|sleep| sleep.webhook.as_mut()) {
        add("sleep.webhook", Address::Webhook(webhook));
    }
    for (index, item) in agent.checklist.iter_mut().enumerate() {
        match item.probe.as_mut().and_then(|probe| probe.kind.as_mut()) {
            Some(probe::Kind::Url(url)) => {
                add(&format!("checklist[{index}].probe.url"), Address::Url(url));
            }
            Some(probe::Kind::Command(command)) => {
                add(&format!("checklist[{index}].probe.command"), Address::Command(command));
            }
            None => {}
        }
    }
    found
}

fn redact_model(model: &mut OpenAi) {
    secret::redact_url(&mut model.base_url);
    secret::redact(&mut model.api_key);
}

/// Hides secrets, and from all but an admin addresses too, since a URL's path can be one.
pub fn redact(agent: &mut Agent, for_admin: bool) {
    for (_, address) in addresses(agent) {
        match (address, for_admin) {
            (Address::Webhook(webhook), true) => outbound::redact_webhook(webhook),
            (Address::Model(model), true) => redact_model(model),
            (Address::Url(url), true) => secret::redact_url(url),
            (Address::Command(command), true) => command.env.values_mut().for_each(secret::redact),
            (Address::Webhook(webhook), false) => *webhook = Webhook::default(),
            (Address::Model(model), false) => {
                let (runtime, name) = (model.runtime, std::mem::take(&mut model.model));
                *model = OpenAi { model: name, runtime, ..OpenAi::default() };
            }
            (Address::Url(url), false) => url.clear(),
            (Address::Command(command), false) => *command = Command::default(),
        }
    }
}

/// Puts back the secrets that `given` has as they were shown.
pub(super) fn restore(given: &mut Agent, mut stored: Agent) {
    let mut stored = addresses(&mut stored);
    for (field, address) in addresses(given) {
        // Where two look alike, the one in the same place is meant.
        stored.sort_by_key(|(place, _)| *place != field);
        let old = stored.iter().map(|(_, old)| old);
        match address {
            Address::Webhook(webhook) => {
                let old = old.filter_map(|old| {
                    if let Address::Webhook(old) = old { Some(&**old) } else { None }
                });
                secret::restore(webhook, old, outbound::redact_webhook);
            }
            Address::Model(model) => {
                let access = |model: &OpenAi| (model.base_url.clone(), model.api_key.clone());
                let old: Vec<_> = old
                    .filter_map(|old| {
                        if let Address::Model(old) = old { Some(access(old)) } else { None }
                    })
                    .collect();
                let mut given = access(model);
                secret::restore(&mut given, &old, |(url, key)| {
                    secret::redact_url(url);
                    secret::redact(key);
                });
                (model.base_url, model.api_key) = given;
            }
            Address::Url(url) => {
                let old =
                    old.filter_map(
                        |old| if let Address::Url(old) = old { Some(&**old) } else { None },
                    );
                secret::restore(url, old, secret::redact_url);
            }
            Address::Command(_) => {}
        }
    }
}

pub(super) fn check_addresses(agent: &mut Agent, caller: &Caller) -> Result<()> {
    addresses(agent).iter().try_for_each(|(field, address)| check_address(field, address, caller))
}

fn check_address(field: &str, address: &Address<'_>, caller: &Caller) -> Result<()> {
    let refuse = |name: &str, problem: String| invalid(format_args!("{field}{name}"), problem);
    match address {
        Address::Webhook(webhook) => outbound::check_webhook(field, webhook),
        Address::Url(url) => outbound::url(url).map(drop).map_err(|problem| refuse("", problem)),
        Address::Model(model) => {
            outbound::url(&model.base_url).map_err(|problem| refuse(".base_url", problem))?;
            secret::resolve(&model.api_key).map_err(|problem| refuse(".api_key", problem))?;
            check_model_name(field, model)
        }
        Address::Command(_) if *caller != Caller::Config => {
            Err(refuse("", "a local command can be set only in the config file".into()))
        }
        Address::Command(command) => {
            if command.run.first().is_none_or(|program| program.trim().is_empty()) {
                let example =
                    "needs a program and its arguments, such as [\"python3\", \"agent.py\"]";
                return Err(refuse(".run", example.into()));
            }
            command.env.iter().try_for_each(|(name, value)| {
                secret::resolve(value)
                    .map(drop)
                    .map_err(|problem| refuse(&format!(".env.{name}"), problem))
            })
        }
    }
}

pub(super) fn check_model_name(field: &str, model: &OpenAi) -> Result<()> {
    if model.model.trim().is_empty() {
        return Err(invalid(format_args!("{field}.model"), "is required"));
    }
    check_size(format_args!("{field}.model"), &model.model, MAX_LABEL)
}
