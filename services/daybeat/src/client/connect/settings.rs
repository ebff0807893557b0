//! The plugins' `settings.json`.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    step::{self, Step},
    team::Team,
};
use crate::{
    client::{api::Api, output::or},
    serve::locate::Connection,
};

pub const FILE: &str = "settings.json";

/// A chat's key. Its id may name the platform again, and OpenClaw also calls Telegram `tg`.
pub fn address(platform: &str, id: &str) -> String {
    let spelt_out = |name: &str| match name.trim().to_lowercase() {
        name if name == "tg" => "telegram".to_owned(),
        name => name,
    };
    let platform = spelt_out(platform);
    match id.split_once(':') {
        Some((prefix, id)) if spelt_out(prefix) == platform => address(&platform, id),
        _ => format!("{platform}:{}", id.trim()),
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    pub url: String,
    pub agent: String,
    /// Empty until one is made.
    pub token: String,
    urgency: String,
    /// By "PLATFORM:ID".
    pub chats: BTreeMap<String, Chat>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Chat {
    pub person: String,
    /// The name of the person's channel that leads there.
    channel: String,
    language: String,
}

impl Settings {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        serde_json::from_str(or(&step::read(&path)?, "{}"))
            .with_context(|| format!("{} is damaged; mend or remove it", path.display()))
    }

    /// Takes in the team's chat, and says which chats that disconnects. The token stays only if it
    /// still acts as the team's agent.
    pub async fn update(&mut self, api: &Api, team: &Team, urgency: Option<&str>) -> Vec<String> {
        let before = self.chats.clone();
        let connection = Connection { address: api.url.clone().into(), token: self.token.clone() };
        if !Api::connect(connection).await.is_ok_and(|own| own.server.agent == team.agent.id) {
            self.token.clear();
        }
        if self.agent != team.agent.id {
            self.chats.clear();
        }
        (self.url, self.agent) = (api.url.clone(), team.agent.id.clone());
        self.urgency = urgency.unwrap_or(or(&self.urgency, "routine")).to_owned();
        let chat = Chat {
            person: team.person.id.clone(),
            channel: team.channel.name.clone(),
            language: or(&team.person.language, "en").to_owned(),
        };
        self.chats.retain(|_, old| (&old.person, &old.channel) != (&chat.person, &chat.channel));
        self.chats.insert(team.channel.address.clone(), chat);
        let dropped = before.iter().filter(|(chat, _)| !self.chats.contains_key(*chat));
        dropped
            .map(|(chat, Chat { person, .. })| {
                format!(
                    "disconnect {person}'s chat {chat}, so that messages to it are no longer held"
                )
            })
            .collect()
    }

    pub fn step(&self, folder: &Path) -> Result<Step> {
        let details = vec![format!("the server {}, the token, and who is in which chat", self.url)];
        Ok(Step::write(folder.join(FILE), serde_json::to_string_pretty(self)? + "\n", details))
    }
}
