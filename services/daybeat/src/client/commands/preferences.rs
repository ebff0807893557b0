//! `snooze`, `mute`, `unmute`, `seen` and `active`: what a person tells Daybeat.

use anyhow::{Context, Result, ensure};
use clap::Args;
use daybeat_proto::v1::{Activity, Page, Preferences, SeenRequest, SnoozeRequest, TopicRequest};

use super::{messages::page_of, people::standing, whom::Whom};
use crate::client::{
    Action,
    api::Api,
    input,
    output::{Clock, Out, counted, if_so},
};

#[derive(Args)]
pub struct Snooze {
    /// How long or until when, in the person's zone: 2h, 15:00, tomorrow 9:00; "off" ends it
    #[arg(required = true)]
    when: Vec<String>,
    /// Who [default: the token's person, or the only one]
    #[arg(long, short)]
    person: Option<String>,
}

impl Action for Snooze {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let id = api.person(self.person).await?;
        let clock = api.clock_of(&id).await?;
        let until = match input::time_phrase(&self.when, &["for", "until", "till"]) {
            phrase if phrase.eq_ignore_ascii_case("off") => None,
            phrase => Some(clock.read_future(&phrase)?),
        };
        let preferences =
            api.gate().snooze(SnoozeRequest { id: id.clone(), until }).await?.into_inner();
        out.show(&preferences, |out| match preferences.snoozed_until {
            None => out.line(format!("Do-not-disturb is off for {id}.")),
            until => {
                out.line(format!("Do-not-disturb is on for {id} until {}.", clock.at(until)));
                out.hint("Critical messages and replies still go out.");
            }
        })
    }
}

#[derive(Args)]
pub struct Mute {
    /// A message's topic, or a job's id
    topic: String,
    /// For whom [default: the token's person, or the only one]
    #[arg(long, short)]
    person: Option<String>,
}

impl Action for Mute {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let request = TopicRequest { id: api.person(self.person).await?, topic: self.topic };
        let preferences = api.gate().mute(request.clone()).await?.into_inner();
        out.show(&preferences, |out| {
            out.line(format!("{:?} now goes only to the inbox of {}.", request.topic, request.id));
        })
    }
}

#[derive(Args)]
pub struct Unmute {
    #[command(flatten)]
    muted: Mute,
}

impl Action for Unmute {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let (id, topic) = (api.person(self.muted.person).await?, self.muted.topic);
        // The gate takes a misspelt topic without a word, and the real one would stay muted.
        let queue = api.gate().get_queue(page_of(&id, "", ONE)).await?.into_inner();
        let muted = queue.preferences.unwrap_or_default().muted_topics;
        ensure!(
            muted.contains(&topic),
            "{id} has not muted {topic:?}; the muted topics are {muted:?}"
        );
        let request = TopicRequest { id: id.clone(), topic: topic.clone() };
        let preferences = api.gate().unmute(request).await?.into_inner();
        out.show(&preferences, |out| out.line(format!("{topic:?} reaches {id} again.")))
    }
}

/// The smallest page of a queue, which still has its count and the preferences.
pub const ONE: Page = Page { page_size: 1, page_token: String::new() };

#[derive(Args)]
pub struct Seen {
    #[command(flatten)]
    whom: Whom,
    /// The delivery that they saw [default: the latest ones]
    #[arg(long, value_name = "ID")]
    delivery: Option<String>,
}

impl Action for Seen {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let id = api.person(self.whom.named()).await?;
        let request = SeenRequest { id: id.clone(), delivery: self.delivery.unwrap_or_default() };
        let preferences = api.gate().mark_seen(request).await?.into_inner();
        out.show(&preferences, |out| out.line(format!("Marked as seen by {id}.")))
    }
}

#[derive(Args)]
pub struct Active {
    #[command(flatten)]
    whom: Whom,
    /// The agent that they were talking to
    #[arg(long, short)]
    agent: Option<String>,
    /// What they wrote, for the agent's next prompts; "-" reads standard input
    #[arg(long)]
    text: Option<String>,
    /// The channel where they wrote, which is where replies then go
    #[arg(long)]
    channel: Option<String>,
    /// The thread there
    #[arg(long)]
    thread: Option<String>,
    /// The shared channel that they were active in, for which it counts too
    #[arg(long, value_name = "ID")]
    shared_channel: Option<String>,
    /// When, with its offset: 2027-01-04T09:00:00+08:00 [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<jiff::Timestamp>,
}

impl Action for Active {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let text = self.text.map(|text| input::text(Some(text))).transpose().context("--text")?;
        let activity = Activity {
            id: api.person_or_owner(self.whom.named(), self.agent.as_deref()).await?,
            at: self.at.map(Into::into),
            agent: self.agent.unwrap_or_default(),
            text: text.unwrap_or_default(),
            channel: self.channel.unwrap_or_default(),
            thread: self.thread.unwrap_or_default(),
            shared_channel: self.shared_channel.unwrap_or_default(),
        };
        let presence = api.presence().report_activity(activity).await?.into_inner();
        out.show(&presence, |out| {
            out.line(format!("Noted the activity of {}.", presence.person));
            standing(&presence, &api.clock(&presence.time_zone), out);
        })
    }
}

pub fn describe(preferences: Option<&Preferences>, clock: &Clock, out: &mut Out) {
    let Some(Preferences { snoozed_until, muted_topics, unanswered }) = preferences else { return };
    out.field("snoozed to", clock.at(*snoozed_until));
    out.field("muted", muted_topics.join(", "));
    out.field("unanswered", if_so(*unanswered > 0, counted(*unanswered, "interruption")));
}
