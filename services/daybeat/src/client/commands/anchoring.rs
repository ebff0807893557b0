//! `anchor` and `check-dates`, for agents that build their own prompts.

use anyhow::{Context, Result, ensure};
use clap::Args;
use daybeat_calendar::Zone;
use daybeat_proto::v1::{AnchorRequest, DateCheckRequest, TranscriptLine, TranscriptRequest};
use serde_json::{Map, Value};

use super::whom::Whom;
use crate::client::{
    Action,
    api::Api,
    input,
    output::{GOOD, Out, WAITING, counted},
};

#[derive(Args)]
pub struct Anchor {
    #[command(flatten)]
    whom: Whom,
    /// Add this agent's measured durations and recent conversation
    #[arg(long, short)]
    agent: Option<String>,
    /// Date a transcript instead, read from standard input as {"at", "speaker", "text"} lines
    #[arg(long)]
    transcript: bool,
}

impl Action for Anchor {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let person = api.person_or_owner(self.whom.named(), self.agent.as_deref()).await?;
        if self.transcript {
            let lines = transcript_lines(&input::text(None)?)?;
            let request = TranscriptRequest { person, lines, ..TranscriptRequest::default() };
            let transcript = api.heartbeat().anchor_transcript(request).await?.into_inner();
            return out.show(&transcript, |out| out.text(&transcript.text));
        }
        let request = AnchorRequest {
            person,
            agent: self.agent.unwrap_or_default(),
            ..AnchorRequest::default()
        };
        let anchoring = api.heartbeat().get_anchor(request).await?.into_inner();
        out.show(&anchoring, |out| {
            out.text(&format!("{}\n\n{}", anchoring.anchor.trim_end(), anchoring.history))
        })
    }
}

/// A chat's export has further keys, and entries with no text.
fn transcript_lines(given: &str) -> Result<Vec<TranscriptLine>> {
    let entries = serde_json::Deserializer::from_str(given).into_iter::<Map<String, Value>>();
    let read = |(entry, number): (serde_json::Result<Map<_, _>>, u32)| {
        let mut fields = entry.context("the transcript is not JSON lines")?;
        ensure!(fields.contains_key("text"), "entry {number} of the transcript has no \"text\"");
        fields.retain(|key: &String, value| {
            ["at", "speaker", "text"].contains(&key.as_str()) && !value.is_null()
        });
        serde_json::from_value(fields.into())
            .with_context(|| format!("entry {number} of the transcript"))
    };
    entries.zip(1..).map(read).collect()
}

#[derive(Args)]
pub struct CheckDates {
    /// In English or Chinese [default: standard input]
    text: Option<String>,
    /// In whose zone [default: the token's person, or the only one]
    #[arg(long, short)]
    person: Option<String>,
    /// In this zone instead
    #[arg(long, short = 'z', alias = "zone", value_name = "ZONE", value_parser = Zone::parse, conflicts_with = "person")]
    time_zone: Option<Zone>,
    /// When it was written, such as "2027-01-05 22:00" [default: now]
    #[arg(long, value_name = "WHEN")]
    written_at: Option<String>,
    /// It sums up this one day, so citing another is a finding
    #[arg(long, value_name = "DATE")]
    day: Option<String>,
    /// Fail if there is any finding
    #[arg(long)]
    strict: bool,
}

impl Action for CheckDates {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let mut request =
            DateCheckRequest { day: self.day.unwrap_or_default(), ..Default::default() };
        let clock = match self.time_zone {
            Some(zone) => {
                zone.name().clone_into(&mut request.time_zone);
                api.clock(zone.name())
            }
            None => {
                request.person = api.person(self.person).await?;
                api.clock_of(&request.person).await?
            }
        };
        request.written_at =
            self.written_at.map(|typed| clock.read(&typed)).transpose().context("--written-at")?;
        let text = input::text(self.text)?;
        request.text.clone_from(&text);
        let check = api.heartbeat().check_dates(request).await?.into_inner();
        out.show(&check, |out| {
            if check.findings.is_empty() {
                return out.styled(GOOD, "No relative, impossible or mismatched dates.");
            }
            for finding in &check.findings {
                out.styled(WAITING, &finding.explanation);
            }
            if check.dated_text != text {
                out.gap();
                out.quote(&check.dated_text);
            }
        })?;
        let findings = counted(check.findings.len() as u64, "finding");
        ensure!(!self.strict || check.findings.is_empty(), "the text has {findings}");
        Ok(())
    }
}
