//! `agent log` and `agent wake`: why an agent woke, or did not, and what it cost.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use daybeat_calendar::format_duration;
use daybeat_proto::v1::{AgentPage, Page, Turn, TurnOutcome, Turns, WakeRequest};
use daybeat_runtime::input::excerpt;

use super::agents::{activity, fetch, status_of};
use crate::client::{
    Action,
    api::Api,
    input,
    output::{BAD, Clock, FAINT, GOOD, Out, PLAIN, STRONG, WAITING, counted, if_so, joined, words},
    pages::{self, Limit, Paged},
};
use crate::turns::is_over;

const POLL: Duration = Duration::from_millis(25);

#[derive(Args)]
pub struct Log {
    /// Which [default: the token's agent, or the only one]
    agent: Option<String>,
    /// Show each answer whole
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    limit: Limit,
}

impl Action for Log {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let agent = fetch(api, self.agent).await?;
        let log = turns(api, &agent.id, self.limit.or(10, out)).await?;
        out.show(&log, |out| {
            let clock = api.clock(&log.time_zone);
            log.mention_rest(out);
            // The newest comes last, where the prompt is.
            for turn in log.turns.iter().rev() {
                out.gap();
                describe(turn, &clock, self.verbose, out);
            }
            out.gap();
            out.styled(STRONG, format!("{} now", agent.id));
            activity(&status_of(&agent), api, out);
            if log.turns.is_empty() {
                out.hint(format!(
                    "Its log is empty. Wake it with `daybeat agent wake {}`.",
                    agent.id
                ));
            }
        })
    }
}

#[derive(Args)]
pub struct Wake {
    /// Which [default: the token's agent, or the only one]
    agent: Option<String>,
    /// Run this job, leaving its schedule as it is [default: check the whole checklist]
    #[arg(long)]
    job: Option<String>,
    /// Something to tell it
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// How long to wait for the turn to end; 0 does not wait
    #[arg(long, default_value = "30s", value_name = "LENGTH", value_parser = input::duration)]
    wait: daybeat_proto::Duration,
}

impl Action for Wake {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let id = api.agent(self.agent).await?;
        let (job, prompt) = (self.job.unwrap_or_default(), self.prompt.unwrap_or_default());
        let request = WakeRequest { id: id.clone(), job, prompt };
        let mut turn = api.heartbeat().wake_agent(request).await?.into_inner();
        let wait = self.wait.get().unsigned_abs();
        tokio::time::timeout(wait, follow(api, &id, &mut turn)).await.unwrap_or(Ok(()))?;
        let clock = api.clock(&status_of(&fetch(api, Some(id.clone())).await?).time_zone);
        out.show(&turn, |out| {
            describe(&turn, &clock, true, out);
            if turn.outcome() == TurnOutcome::Pending {
                out.hint(format!("See how it ends with `daybeat agent log {id}`."));
            }
        })?;
        ensure!(turn.outcome() != TurnOutcome::Failed, "the turn failed: {}", turn.error);
        Ok(())
    }
}

/// Keeps `turn` up to date until it has ended and the gate has judged what it said.
async fn follow(api: &Api, agent: &str, turn: &mut Turn) -> Result<()> {
    // A person is not shown the verdict on what was said to somebody else.
    let own = &api.server.person;
    let is_hidden = |turn: &Turn| !own.is_empty() && !turn.to.is_empty() && turn.to != *own;
    while !is_over(turn) && !is_hidden(turn) {
        tokio::time::sleep(POLL).await;
        let latest = turns(api, agent, 10).await?.turns;
        if let Some(entry) = latest.into_iter().find(|entry| entry.id == turn.id) {
            *turn = entry;
        }
    }
    Ok(())
}

async fn turns(api: &Api, agent: &str, limit: usize) -> Result<Turns> {
    pages::follow(limit, async |Page { page_size, page_token }| {
        api.heartbeat().list_turns(AgentPage { id: agent.to_owned(), page_size, page_token }).await
    })
    .await
}

fn describe(turn: &Turn, clock: &Clock, whole: bool, out: &mut Out) {
    let (style, outcome) = match turn.outcome() {
        TurnOutcome::Pending | TurnOutcome::Unspecified => (WAITING, "under way"),
        TurnOutcome::Spoke => (GOOD, "spoke"),
        TurnOutcome::Silent => (PLAIN, "had nothing to say"),
        TurnOutcome::Repeated => (PLAIN, "repeated itself, so nothing was sent"),
        TurnOutcome::Skipped => (FAINT, "not woken"),
        TurnOutcome::Missed => (WAITING, "missed"),
        TurnOutcome::Failed => (BAD, "failed"),
        TurnOutcome::Interrupted => (BAD, "interrupted"),
    };
    let which = turn.job.clone() + &if_so(turn.task > 0, turn.task.to_string());
    let kind = format!("{} {which}", words(turn.kind().name()));
    let outcome = joined([
        outcome,
        &if_so(turn.times > 1, format!("{} times up to {}", turn.times, clock.at(turn.last_at))),
        &if_so(turn.attempt > 1, format!("attempt {}", turn.attempt)),
    ]);
    out.styled(style, format!("{}  {}: {outcome}", clock.at(turn.at), kind.trim_end()));
    out.field("why", &turn.explanation);
    out.field("was due", if_so(turn.late, clock.at(turn.due_at)));
    out.field("missed", if_so(turn.missed_slots > 0, counted(turn.missed_slots, "run")));
    if turn.calls > 0 {
        let took = turn.took.map(|took| format_duration(took.get())).unwrap_or_default();
        out.field(
            "cost",
            joined([counted(turn.calls, "call"), counted(turn.tokens, "token"), took]),
        );
    }
    out.field("error", &turn.error);
    out.field("thought", &turn.thought);
    if whole {
        out.fields("answer", turn.answer.lines());
    } else if turn.outcome() != TurnOutcome::Silent {
        out.field("answer", excerpt(&turn.answer.replace('\n', " "), 100));
    }
    out.fields("message", [&turn.message, &turn.message_explanation]);
    out.fields("notes", &turn.notes);
}
