//! Daybeat's side of a connection: the person, their channel and the agent.

use std::mem;

use anyhow::{Context, Result, bail, ensure};
use daybeat_proto::{
    Duration,
    v1::{Agent, Channel, Person, Rhythm, Target, target},
};
use daybeat_runtime::{access::EVERYONE, input::check_id, status};

use super::{
    Connect, Found,
    config_file::ConfigFile,
    settings::{self, Settings},
    step::Step,
};
use crate::client::{
    api::{Api, by_id},
    commands::init,
    output::or,
};

/// A runtime's turn may run many tools.
const TURN_TIMEOUT: i64 = 600;
const SECRET_FILE: &str = "channel-secret";

pub struct Team {
    /// With the channel.
    pub person: Person,
    pub channel: Channel,
    pub agent: Agent,
    is_new_person: bool,
    is_new_agent: bool,
    /// For a person whom the next reload would put back as the file has them.
    config: Option<ConfigFile>,
}

impl Team {
    pub async fn plan(api: &Api, asked: &Connect, found: &Found, old: &Settings) -> Result<Self> {
        let (mut person, is_new_person) = person(api, asked).await?;
        let usual = found.name.to_lowercase();
        let id = asked.agent.as_deref().unwrap_or(or(&old.agent, &usual));
        check_id("--agent", id)?;
        let stored = status::found(api.heartbeat().get_agent(by_id(id)).await)?;
        let is_new_agent = stored.is_none();
        let mut agent = stored.unwrap_or_else(|| Agent {
            id: id.to_owned(),
            owner: person.id.clone(),
            rhythm: Some(Rhythm {
                timeout: Some(Duration::from_secs(TURN_TIMEOUT)),
                ..Rhythm::default()
            }),
            ..Agent::default()
        });
        ensure!(
            !agent.from_config,
            "the agent {id} comes from the config file; remove it there, or name another with --agent"
        );
        let mut endpoint = found.target.clone();
        if let Some(target::Kind::Openai(old)) = agent.target.and_then(|target| target.kind)
            && old.runtime == endpoint.runtime
        {
            endpoint.model = old.model;
        }
        agent.target = Some(Target { kind: Some(target::Kind::Openai(endpoint)) });
        let reaches = |id: &String| *id == person.id || id == EVERYONE;
        if !reaches(&agent.owner) && !agent.may_speak_to.iter().any(reaches) {
            agent.may_speak_to.push(person.id.clone());
        }

        let address = chat(asked, found, old, &person.id)?;
        // The plugins match chats in any letter case.
        let same = old.chats.iter().filter(|(chat, _)| chat.eq_ignore_ascii_case(&address));
        if let Some(other) = same.map(|(_, chat)| &chat.person).find(|it| **it != person.id) {
            bail!(
                "{address} is {other}'s chat; connect {other} to another first, or remove it from {}",
                found.folder.join(settings::FILE).display()
            );
        }
        let name = format!("{id}-{}", address.split(':').next().unwrap_or_default());
        let mut channel =
            Channel { name, address, kind: Some(found.channel.clone()), ..Channel::default() };
        let mut config = None;
        if person.from_config {
            let reference = format!("file:{}", found.folder.join(SECRET_FILE).display());
            let secrets = channel.kind.iter_mut().flat_map(|kind| kind.secrets());
            secrets.filter(|(_, it)| !it.is_empty()).for_each(|(_, it)| it.clone_from(&reference));
            config = Some(ConfigFile::with_channel(&asked.config, &person.id, &channel)?);
        }
        match person.channels.iter_mut().find(|old| old.name == channel.name) {
            Some(old) => old.clone_from(&channel),
            None => person.channels.push(channel.clone()),
        }
        Ok(Self { person, channel, agent, is_new_person, is_new_agent, config })
    }

    pub fn changes(&self) -> Vec<String> {
        let Self { person, channel, agent, .. } = self;
        let mut changes = Vec::new();
        if self.is_new_person {
            changes.push(format!("add the person {}, in {}", person.id, person.time_zone));
        }
        let place = self.config.as_ref().map(|file| format!(", in {}", file.path.display()));
        changes.push(format!(
            "give {} the channel {}, which leads to {}{}",
            person.id,
            channel.name,
            channel.address,
            place.unwrap_or_default()
        ));
        if let Some(target::Kind::Openai(endpoint)) =
            agent.target.as_ref().and_then(|it| it.kind.as_ref())
        {
            let verb = if self.is_new_agent { "add" } else { "change" };
            changes.push(format!(
                "{verb} the agent {}, so that it may speak to {} and is woken at {}",
                agent.id, person.id, endpoint.base_url
            ));
        }
        changes
    }

    /// The file that the config refers to, which keeps the secret out of it.
    pub fn steps(&self, found: &Found) -> Option<Step> {
        let secret = mem::take(found.channel.clone().secrets().pop()?.1);
        let details = vec!["the channel's secret, for the server to read".to_owned()];
        (self.config.is_some() && !secret.is_empty())
            .then(|| Step::write(found.folder.join(SECRET_FILE), secret, details))
    }

    /// What the token needs to exist.
    pub async fn save(&self, api: &Api) -> Result<()> {
        if self.config.is_none() {
            api.presence().put_person(self.person.clone()).await?;
        }
        api.heartbeat().put_agent(self.agent.clone()).await?;
        Ok(())
    }

    /// What needs [`Self::steps`] to have been taken.
    pub async fn publish(&self, api: &Api) -> Result<()> {
        match &self.config {
            Some(file) => file.publish(api, &self.person.id, &self.channel).await,
            None => Ok(()),
        }
    }
}

/// And whether they are new.
async fn person(api: &Api, asked: &Connect) -> Result<(Person, bool)> {
    let id = match &asked.person {
        None if api.people(1).await?.people.is_empty() => init::user(),
        named => api.person(named.clone()).await?,
    };
    if let Some(person) = status::found(api.presence().get_person(by_id(&id)).await)? {
        ensure!(
            asked.time_zone.as_ref().is_none_or(|zone| zone.name() == person.time_zone),
            "{id} exists, and --time-zone is for a new person; use `daybeat people set`"
        );
        return Ok((person, false));
    }
    check_id("--person", &id)?;
    let zone = asked.time_zone.clone().or_else(init::machine_zone);
    let zone =
        zone.with_context(|| format!("{id} is new here; give their zone with --time-zone"))?;
    Ok((Person { id, time_zone: zone.name().to_owned(), ..Person::default() }, true))
}

/// The one asked for, else the one that the person has, else the only one that nobody has.
fn chat(asked: &Connect, found: &Found, old: &Settings, person: &str) -> Result<String> {
    if let Some(chat) = &asked.chat {
        return match chat.trim().split_once(':') {
            Some((platform, id)) if !platform.is_empty() && !id.is_empty() => {
                Ok(settings::address(platform, id))
            }
            _ => bail!("--chat takes a platform and a chat on it, such as telegram:4711"),
        };
    }
    if let Some((chat, _)) = old.chats.iter().find(|(_, chat)| chat.person == person) {
        return Ok(chat.clone());
    }
    let free = found.chats.iter().filter(|chat| !old.chats.contains_key(*chat));
    match &free.map(String::as_str).collect::<Vec<_>>()[..] {
        [only] => Ok((*only).to_owned()),
        [] => bail!(
            "say where {person} talks to {} in private, such as --chat telegram:4711",
            found.name
        ),
        several => bail!("say with --chat which of these is {person}: {}", several.join(", ")),
    }
}
