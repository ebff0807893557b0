//! People's channels and the team's connections: joining them, and which addresses suit them.

use std::collections::HashMap;

use daybeat_proto::v1::channel::Kind;
use daybeat_proto::v1::{Channel, Guest};
use daybeat_runtime::Result;
use daybeat_runtime::input::{MAX_LABEL, check_size, excerpt, invalid, is_name};
use lettre::message::Mailbox;

type Connections = HashMap<String, Channel>;

/// The channel with the settings of its connection, if it names one that exists.
pub fn joined(mut channel: Channel, connections: &Connections) -> Channel {
    if let Some(connection) = connections.get(&channel.connection) {
        channel.kind.clone_from(&connection.kind);
    }
    channel
}

/// A guest's one channel, or why they cannot be reached.
pub fn of_guest(guest: &Guest, connections: &Connections) -> Result<Channel, String> {
    let Guest { connection, address, .. } = guest.clone();
    let channel = Channel { name: connection.clone(), connection, address, ..Channel::default() };
    let is_webhook = |it: &Channel| matches!(it.kind, Some(Kind::Webhook(_)));
    // A webhook is told the address, and finds the guest itself.
    if !connections.get(&channel.connection).is_some_and(is_webhook) {
        check_addresses(std::slice::from_ref(&channel), connections)
            .map_err(|problem| problem.message().replacen("channels[0]", "guest", 1))?;
    }
    Ok(joined(channel, connections))
}

/// Checks that each channel's connection exists, and that its address suits its kind.
pub fn check_addresses(channels: &[Channel], connections: &Connections) -> Result<()> {
    for (at, channel) in channels.iter().enumerate() {
        let connection = connections.get(&channel.connection).unwrap_or(channel);
        let Some(kind) = &connection.kind else {
            let mut known: Vec<_> = connections.keys().map(String::as_str).collect();
            known.sort_unstable();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            let name = excerpt(&channel.connection, 70);
            return Err(invalid(
                format_args!("channels[{at}].connection"),
                format_args!("the team has no connection {name:?}; it has {known}"),
            ));
        };
        let field = format!("channels[{at}].address");
        check_size(&field, &channel.address, MAX_LABEL)?;
        if let Some(problem) = address_problem(kind, &channel.address) {
            return Err(invalid(field, problem));
        }
    }
    Ok(())
}

fn address_problem(kind: &Kind, address: &str) -> Option<&'static str> {
    let (fits, problem) = match kind {
        Kind::Slack(slack) if slack.webhook_url.is_empty() => (
            is_name(address) || (address.len() > 1 && address.starts_with('#')),
            "must be a Slack member or channel id, such as U012AB3CD",
        ),
        Kind::Feishu(feishu) if feishu.webhook_url.is_empty() => (
            is_name(address) || is_mail(address),
            "must be an open id (ou_...), a chat id (oc_...), a user id or a mail address",
        ),
        Kind::Telegram(_) => (
            address.parse::<i64>().is_ok() || address.strip_prefix('@').is_some_and(is_name),
            "must be a Telegram chat id, such as 4711, or a channel's @name",
        ),
        Kind::Smtp(_) => (is_mail(address), "must be one mail address, such as mei@example.com"),
        Kind::Ntfy(_) => {
            (is_name(address), "must be an ntfy topic: up to 64 letters, digits, '-' and '_'")
        }
        Kind::Openclaw(_) | Kind::Hermes(_) => (
            address
                .split_once(':')
                .is_some_and(|(platform, id)| is_name(platform) && !id.is_empty()),
            "must be a platform and a chat on it, such as telegram:4711",
        ),
        _ => (address.is_empty(), "must be left out, since a webhook's URL is its address"),
    };
    (!fits).then_some(problem)
}

pub fn is_mail(address: &str) -> bool {
    !address.contains(char::is_control) && address.parse::<Mailbox>().is_ok()
}
