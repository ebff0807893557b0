//! The flags that `people add` and `people set` share.

use std::mem;

use anyhow::Result;
use clap::{Args, builder::BoolishValueParser};
use daybeat_proto::v1::{Channel, Person, ProfileChange, Webhook, channel::Kind};

use crate::client::edit::{self, AnyField, replace};

#[derive(Args)]
pub struct Profile {
    /// How Daybeat refers to them
    #[arg(long)]
    name: Option<String>,
    /// An IANA zone, such as Asia/Shanghai
    #[arg(long, short = 'z', visible_alias = "zone", aliases = ["tz", "timezone"], value_name = "ZONE")]
    time_zone: Option<String>,
    /// For public holidays: CN, US-CA, DE-BY
    #[arg(long)]
    region: Option<String>,
    /// en or zh
    #[arg(long)]
    language: Option<String>,
    /// Such as 23:00-08:00, or none
    #[arg(long, value_name = "HOURS")]
    quiet_hours: Option<String>,
    /// Such as 09:00-18:00
    #[arg(long, value_name = "HOURS")]
    work_hours: Option<String>,
    /// Such as mon-fri
    #[arg(long, value_name = "DAYS")]
    work_days: Option<String>,
    /// With "off" they have no tier and there is no back-off
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    track_presence: Option<bool>,
    /// Add another name for them, such as telegram:4711
    #[arg(long)]
    alias: Vec<String>,
    /// Remove one
    #[arg(long, value_name = "ALIAS")]
    remove_alias: Vec<String>,
    /// Deliver to this URL: adds the channel, or changes its address
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// Its signing secret, best given as env:NAME or file:PATH on the server
    #[arg(long, value_name = "SECRET", requires = "webhook")]
    webhook_secret: Option<String>,
    /// Its name, for a person with several [default: webhook]
    #[arg(long, value_name = "NAME", requires = "webhook")]
    channel_name: Option<String>,
    /// Remove the channel of this name
    #[arg(long, value_name = "NAME")]
    remove_channel: Vec<String>,
    #[command(flatten)]
    any: AnyField,
}

impl Profile {
    pub fn apply(self, person: &mut Person) -> Result<()> {
        replace(&mut person.name, self.name);
        replace(&mut person.time_zone, self.time_zone);
        replace(&mut person.region, self.region);
        replace(&mut person.language, self.language);
        replace(&mut person.quiet_hours, self.quiet_hours);
        replace(&mut person.work_hours, self.work_hours);
        replace(&mut person.work_days, self.work_days);
        replace(&mut person.track_presence, self.track_presence.map(Some));
        edit::remove(&mut person.aliases, "alias", &self.remove_alias, String::as_str)?;
        person.aliases.extend(self.alias);
        edit::remove(&mut person.channels, "channel", &self.remove_channel, |each| &each.name)?;
        if let Some(url) = self.webhook {
            let name = self.channel_name.unwrap_or_else(|| "webhook".to_owned());
            put_webhook(&mut person.channels, name, url, self.webhook_secret);
        }
        self.any.apply(person)
    }
}

/// What turns `before` into `after`, if it is a change that people may make themselves. Unlike saving
/// the whole profile, it also undoes nothing that someone else has changed meanwhile.
pub fn as_change(before: &Person, mut after: Person) -> Option<ProfileChange> {
    let undo =
        |old: &String, new: &mut String| (old != new).then(|| mem::replace(new, old.clone()));
    let mut change = ProfileChange {
        id: before.id.clone(),
        time_zone: undo(&before.time_zone, &mut after.time_zone),
        region: undo(&before.region, &mut after.region),
        language: undo(&before.language, &mut after.language),
        quiet_hours: undo(&before.quiet_hours, &mut after.quiet_hours),
        work_hours: undo(&before.work_hours, &mut after.work_hours),
        work_days: undo(&before.work_days, &mut after.work_days),
        ..ProfileChange::default()
    };
    if let Some(at) = before.channels.iter().position(|old| !after.channels.contains(old)) {
        change.remove_channel.clone_from(&before.channels[at].name);
        after.channels.insert(at, before.channels[at].clone());
    }
    (after == *before).then_some(change)
}

fn put_webhook(channels: &mut Vec<Channel>, name: String, url: String, secret: Option<String>) {
    let known = channels.iter().position(|channel| channel.name.eq_ignore_ascii_case(&name));
    // Dropping the old secret would turn signing off without a word.
    let secret = secret.unwrap_or_else(|| match known.and_then(|at| channels[at].kind.as_ref()) {
        Some(Kind::Webhook(old)) => old.secret.clone(),
        _ => String::new(),
    });
    let channel =
        Channel { name, kind: Some(Kind::Webhook(Webhook { url, secret })), ..Channel::default() };
    match known {
        Some(at) => channels[at] = channel,
        None => channels.push(channel),
    }
}
