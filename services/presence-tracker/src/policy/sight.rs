//! What each caller is shown of a profile and of the team's settings.

use daybeat_proto::v1::channel::Kind;
use daybeat_proto::v1::{Channel, Person, Team};
use daybeat_runtime::{Caller, secret};
use prost::Message;

/// An agent needs to know when a person is away, but not why, nor what they are called elsewhere.
pub fn show_person(caller: &Caller, mut person: Person) -> Person {
    let sees_addresses = caller.is_admin() || caller.is_person(&person.id);
    for channel in &mut person.channels {
        hide_settings(caller, channel);
        if !sees_addresses {
            channel.address.clear();
        }
    }
    if caller.agent().is_some() {
        person.aliases.clear();
        person.time_off.iter_mut().for_each(|period| period.note.clear());
    }
    person
}

/// Only Daybeat's own services get the secrets of connections.
pub fn show_team(caller: &Caller, mut team: Team) -> Team {
    if *caller != Caller::Service {
        team.connections.values_mut().for_each(|each| hide_settings(caller, each));
    }
    team
}

/// Puts back the secrets of channels that were sent as an admin is shown them.
pub fn restore_secrets(given: &mut [Channel], stored: &[Channel]) {
    for Channel { name, kind, .. } in given {
        // Two channels can look alike once redacted, so the one of the same name comes first.
        let candidates = stored.iter().filter(|channel| channel.name == *name).chain(stored);
        if let Some(kind) = kind {
            secret::restore(
                kind,
                candidates.filter_map(|channel| channel.kind.as_ref()),
                hide_secrets,
            );
        }
    }
}

pub fn hide_secrets(kind: &mut Kind) {
    kind.secrets().into_iter().for_each(|(_, given)| secret::redact(given));
    match kind {
        Kind::Webhook(webhook) => secret::redact_url(&mut webhook.url),
        Kind::Slack(slack) if !slack.api_url.is_empty() => secret::redact_url(&mut slack.api_url),
        Kind::Feishu(app) if !app.api_url.is_empty() => secret::redact_url(&mut app.api_url),
        Kind::Telegram(bot) if !bot.api_url.is_empty() => secret::redact_url(&mut bot.api_url),
        Kind::Ntfy(ntfy) => secret::redact_url(&mut ntfy.url),
        Kind::Openclaw(gateway) => secret::redact_url(&mut gateway.url),
        Kind::Hermes(gateway) => secret::redact_url(&mut gateway.url),
        _ => {}
    }
}

/// An admin is shown all but secrets, and anyone else only the kind.
fn hide_settings(caller: &Caller, channel: &mut Channel) {
    if caller.is_admin() {
        return channel.kind.iter_mut().for_each(hide_secrets);
    }
    match &mut channel.kind {
        Some(Kind::Webhook(settings)) => settings.clear(),
        Some(Kind::Slack(settings)) => settings.clear(),
        Some(Kind::Feishu(settings)) => settings.clear(),
        Some(Kind::Telegram(settings)) => settings.clear(),
        Some(Kind::Discord(settings)) => settings.clear(),
        Some(Kind::Smtp(settings)) => settings.clear(),
        Some(Kind::Ntfy(settings)) => settings.clear(),
        Some(Kind::Openclaw(settings)) => settings.clear(),
        Some(Kind::Hermes(settings)) => settings.clear(),
        None => {}
    }
}
