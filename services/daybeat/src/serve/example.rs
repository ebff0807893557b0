//! `daybeat serve --example`: a small team, and the story of its agent's first wake.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use daybeat_gateway::Services;
use daybeat_proto::v1::{AgentPage, ById, State, Turn, WakeRequest};
use daybeat_runtime::Caller;

use super::{locate::TOKEN_FILE, refused, say};
use crate::turns::is_over;

const PERSON: &str = "mei";
const ZONE: &str = "Asia/Shanghai";
const AGENT: &str = "scout";
const JOB: &str = "disk";
const CONFIG_FILE: &str = "example.toml";

/// A config with one person, and a local-command agent that reports this machine's disk usage.
pub fn config(person: &str, zone: &str) -> String {
    // JSON's quoting is also TOML's.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let is_bare =
        person.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    let key = if is_bare { person.to_owned() } else { quoted(person) };
    include_str!("example.toml")
        .replacen("= ZONE", &format!("= {}", quoted(zone)), 1)
        .replacen("= PERSON", &format!("= {}", quoted(person)), 1)
        .replacen(".PERSON]", &format!(".{key}]"), 1)
}

/// Applying the example would remove the people of a real team's config.
pub(super) fn refuse_real_data(data: &Path) -> Result<()> {
    let is_used = [TOKEN_FILE, "daybeat.db"].iter().any(|name| data.join(name).exists());
    if is_used && !data.join(CONFIG_FILE).exists() {
        bail!("{} holds a team's data; give --example a --data folder of its own", data.display());
    }
    Ok(())
}

/// Writes the example's config, unless an earlier start did: it may have been edited since.
pub(super) fn write_config(data: &Path) -> Result<PathBuf> {
    let file = data.join(CONFIG_FILE);
    if !file.exists() {
        fs::write(&file, config(PERSON, ZONE))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(file)
}

pub(super) async fn show(services: Services) -> Result<()> {
    say(format!("\nThe example team is {PERSON}, a person, and {AGENT}, a shell script."));
    let turn = wake(&services).await?;
    if turn.message.is_empty() {
        bail!("{AGENT} was woken and sent nothing. {}{}", turn.error, turn.message_explanation);
    }
    let id = ById { id: turn.message };
    let message = loop {
        let message = services.gate.get_message(Caller::Admin.request(id.clone())).await;
        match message.map_err(refused)?.into_inner() {
            message if message.state() != State::Sending => break message,
            _ => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    };
    let (verdict, place) = match message.state() {
        State::Held => ("held it", format!("It waits in {PERSON}'s queue, safe on disk.")),
        State::Delivered => ("let it through", format!("It is in {PERSON}'s inbox.")),
        other => ("stopped it", format!("It is {}.", other.name().to_lowercase())),
    };
    let urgent =
        format!("daybeat send --agent {AGENT} --to {PERSON} --urgency critical --reason outage");
    say(format!(
        "
  1. Daybeat woke {AGENT} for its job {JOB:?}.
  2. It answered: {text:?}
  3. The gate {verdict}, by the rule {rule}: {explanation}
  4. {place}

Try these in another terminal:

  daybeat status
  daybeat why {id}
  {urgent} \"The site is down\"
  daybeat inbox {PERSON}
  daybeat console (prints a link to all this in a browser)
  daybeat init    (writes a config for your own team)
",
        text = message.text,
        rule = message.rule().name(),
        explanation = message.explanation,
        id = message.id,
    ));
    Ok(())
}

/// Runs the agent's job now, and waits for the end of that turn.
async fn wake(Services { heartbeat, .. }: &Services) -> Result<Turn> {
    let request = WakeRequest { id: AGENT.into(), job: JOB.into(), ..WakeRequest::default() };
    let asked = heartbeat.wake_agent(Caller::Admin.request(request)).await.map_err(refused)?;
    loop {
        tokio::time::sleep(Duration::from_millis(50)).await;
        let page = AgentPage { id: AGENT.into(), ..AgentPage::default() };
        let turns = heartbeat.list_turns(Caller::Admin.request(page)).await.map_err(refused)?;
        let mut turns = turns.into_inner().turns.into_iter();
        if let Some(turn) = turns.find(|turn| turn.id == asked.get_ref().id).filter(is_over) {
            return Ok(turn);
        }
    }
}
