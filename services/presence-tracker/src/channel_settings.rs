//! Checking the settings of channels and connections, which means reading the secrets that they name.
//!
//! Settings that stay as they are stored are passed over, so that a secret that has gone missing blocks
//! no other change. The config file has all of its settings checked.

use std::fmt::Display;

use daybeat_proto::v1::channel::Kind;
use daybeat_proto::v1::{Channel, Smtp, Team};
use daybeat_runtime::input::{MAX_LABEL, check_id, check_size, invalid};
use daybeat_runtime::{Caller, Result, outbound, secret};
use prost::Message;

use crate::policy::channels::is_mail;
use crate::policy::profile::check_count;
use crate::policy::sight::hide_secrets;

const MAX_CONNECTIONS: usize = 64;
/// A person's channels are copied into the gate's record of them.
const MAX_SETTINGS: usize = 8192;

/// Checks the settings that a person's channels have of their own.
pub fn check_own(caller: &Caller, channels: &[Channel], stored: &[Channel]) -> Result<()> {
    for (at, channel) in channels.iter().enumerate() {
        let field = format!("channels[{at}]");
        let only_for_teams = "belongs on one of the team's connections";
        if !channel.agent.is_empty() {
            return Err(invalid(format_args!("{field}.agent"), only_for_teams));
        }
        let Some(kind) = &channel.kind else { continue };
        if !channel.connection.is_empty() {
            return Err(invalid(field, "has both a connection and a kind; keep one"));
        }
        if kind.listens() {
            return Err(invalid(field, format_args!("taking events in {only_for_teams}")));
        }
        if *caller == Caller::Config || stored.iter().all(|it| it.kind != channel.kind) {
            check_settings(&field, kind)?;
        }
    }
    Ok(())
}

/// Checks the team's public URL and connections, after putting back the secrets that it was shown.
pub fn check_team(caller: &Caller, team: &mut Team, stored: &Team) -> Result<()> {
    if !team.public_url.trim().is_empty() {
        check_size("public_url", &team.public_url, MAX_LABEL)?;
        let url = outbound::url(team.public_url.trim())
            .map_err(|problem| invalid("public_url", problem))?;
        if url.query().or(url.fragment()).or(url.password()).is_some() || !url.username().is_empty()
        {
            return Err(invalid("public_url", "must have no user, query or fragment"));
        }
        team.public_url = url.into();
    }
    team.public_url = team.public_url.trim().trim_end_matches('/').to_owned();

    check_count("connections", team.connections.len(), MAX_CONNECTIONS)?;
    for (name, connection) in &mut team.connections {
        check_id("connections", name)?;
        let field = format!("connections.{name}");
        if [&connection.name, &connection.connection, &connection.address] != [""; 3] {
            let problem = "takes no name, connection or address; those go on a person's channel";
            return Err(invalid(field, problem));
        }
        if !connection.agent.is_empty() {
            check_id(&format!("{field}.agent"), &connection.agent)?;
        }
        let Some(kind) = &mut connection.kind else {
            return Err(invalid(field, "has no kind, such as slack, feishu, telegram or smtp"));
        };
        let before = stored.connections.get(name).and_then(|before| before.kind.as_ref());
        secret::restore(kind, before, hide_secrets);
        if *caller == Caller::Config || before != Some(kind) {
            check_settings(&field, kind)?;
        }
    }
    Ok(())
}

fn check_settings(parent: &str, kind: &Kind) -> Result<()> {
    let parent = format!("{parent}.{}", kind.name());
    let refuse = |field: &str, problem: &dyn Display| invalid(format!("{parent}.{field}"), problem);
    let url = |field, given| outbound::url(given).map(drop).map_err(|why| refuse(field, &why));
    let require = |field, holds: bool, problem: &str| {
        if holds { Ok(()) } else { Err(refuse(field, &problem)) }
    };
    let either = |hook: &str, other: &str, bot: &str| {
        if hook.is_empty() == bot.is_empty() {
            return Err(invalid(&parent, format_args!("needs either webhook_url or {other}")));
        }
        Ok(!hook.is_empty())
    };
    if let Kind::Webhook(webhook) = kind {
        return outbound::check_webhook(&parent, webhook);
    }
    if (Channel { kind: Some(kind.clone()), ..Channel::default() }).encoded_len() > MAX_SETTINGS {
        let problem = format_args!("is over {MAX_SETTINGS} bytes; give long values as file:PATH");
        return Err(invalid(&parent, problem));
    }
    for (field, given) in kind.clone().secrets() {
        let value = secret::resolve(given).map_err(|problem| refuse(field, &problem))?;
        let is_clean = field == "password" || !value.contains(char::is_whitespace);
        require(field, is_clean, "has a space or a line break in it")?;
    }
    match kind {
        Kind::Webhook(_) => Ok(()),
        Kind::Slack(slack) if either(&slack.webhook_url, "bot_token", &slack.bot_token)? => {
            url("webhook_url", &slack.webhook_url)
        }
        Kind::Slack(slack) => url("api_url", slack.api()),
        Kind::Feishu(feishu) if either(&feishu.webhook_url, "app_id", &feishu.app_id)? => {
            require(
                "verification_token",
                !kind.listens(),
                "needs an app; a custom bot only sends",
            )?;
            url("webhook_url", &feishu.webhook_url)
        }
        Kind::Feishu(feishu) => {
            require("app_secret", !feishu.app_secret.is_empty(), "is required with app_id")?;
            let is_whole = feishu.encrypt_key.is_empty() || kind.listens();
            require("verification_token", is_whole, "is required with encrypt_key")?;
            url("api_url", feishu.api())
        }
        Kind::Telegram(telegram) => {
            let token = secret::resolve(&telegram.bot_token).unwrap_or_default();
            let is_token = token.split_once(':').is_some_and(|(id, _)| id.parse::<u64>().is_ok());
            require(
                "bot_token",
                is_token,
                "must be as BotFather gave it: digits, ':' and letters",
            )?;
            let is_one = !telegram.poll || telegram.webhook_secret.is_empty();
            require("poll", is_one, "cannot go with webhook_secret; Telegram allows one of them")?;
            url("api_url", telegram.api())
        }
        Kind::Discord(discord) => url("webhook_url", &discord.webhook_url),
        Kind::Ntfy(ntfy) => url("url", &ntfy.url),
        Kind::Openclaw(gateway) => url("url", &gateway.url),
        Kind::Hermes(gateway) => {
            require("secret", !gateway.secret.is_empty(), "is required")?;
            url("url", &gateway.url)
        }
        Kind::Smtp(Smtp { host, port, security, username, password, from, ca_certificate }) => {
            let is_host = host.parse::<std::net::Ipv6Addr>().is_ok()
                || !(host.is_empty() || host.contains([':', '/', '@', ' ']));
            require("host", is_host, "must be a host name alone, such as smtp.example.com")?;
            require("port", u16::try_from(*port).is_ok(), "must be at most 65535")?;
            let is_known = ["", "starttls", "tls", "none"].contains(&&*security.to_lowercase());
            require("security", is_known, "must be starttls, tls or none")?;
            require("password", username.is_empty() == password.is_empty(), "goes with username")?;
            require("from", is_mail(from), "must be such as \"Daybeat <daybeat@example.com>\"")?;
            let pem = secret::resolve(ca_certificate);
            let pem = pem.map_err(|problem| refuse("ca_certificate", &problem))?;
            let is_pem = pem.is_empty() || pem.contains("-----BEGIN CERTIFICATE-----");
            require("ca_certificate", is_pem, "must be PEM, or file:PATH")
        }
    }
}
