//! `agent`.

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use daybeat_calendar::format_duration;
use daybeat_proto::v1::{
    self, Agent, AgentStatus, ChecklistItem, Nothing, Observation, Preset, Target, target::Kind,
};
use daybeat_runtime::status::found;

use super::{
    agent_log::{Log, Wake},
    agent_settings::Settings,
    jobs::{self, Jobs},
    warnings,
};
use crate::client::{
    Action,
    api::{Api, NO_AGENTS, by_id},
    edit, input,
    output::{
        BAD, Clock, FAINT, Out, PLAIN, STRONG, Table, counted, if_so, joined, or, sentence, words,
    },
    pages::{Limit, Paged},
};

#[derive(Args)]
pub struct Agents {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the agents (the default)
    #[command(alias = "ls")]
    List(Limit),
    /// Show an agent's settings and what it is doing
    Show {
        /// Which [default: the token's agent, or the only one]
        agent: Option<String>,
    },
    /// Add an agent; with no way to wake it, it only sends
    Add {
        /// Its id: letters, digits, '-', '_', '.' and '@'
        agent: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change what is named, and keep the rest
    #[command(arg_required_else_help = true)]
    Set {
        /// Which [default: the token's agent, or the only one]
        agent: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Remove an agent, with its tasks and log
    #[command(alias = "rm")]
    Remove { agent: String },
    /// Start no turn until it is resumed
    Pause(Which),
    /// End a pause, and close the breaker
    Resume(Which),
    /// Wake an agent now, and show what came of it
    Wake(Wake),
    /// Show why an agent woke, or did not, and what it cost
    #[command(alias = "logs")]
    Log(Log),
    /// List, add and remove an agent's jobs
    #[command(alias = "job")]
    Jobs(Jobs),
    /// Tell an agent of something, for its next check
    Observe(Observe),
}

#[derive(Args)]
struct Which {
    /// Which [default: the token's agent, or the only one]
    agent: Option<String>,
    /// The whole fleet
    #[arg(long, alias = "fleet", conflicts_with = "agent")]
    all: bool,
}

#[derive(Args)]
struct Observe {
    /// What happened [default: standard input]
    text: Option<String>,
    /// Whom to tell [default: the token's agent, or the only one]
    #[arg(long, short)]
    agent: Option<String>,
    /// Where it comes from, such as mail or ci
    #[arg(long)]
    source: Option<String>,
    /// When it happened, with its offset [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<jiff::Timestamp>,
    /// Replace the waiting observation that has this key
    #[arg(long, value_name = "KEY")]
    collapse_key: Option<String>,
}

impl Action for Agents {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        match self.command.unwrap_or(Command::List(Limit::default())) {
            Command::List(limit) => {
                let agents = api.agents(limit.or(100, out)).await?;
                out.show(&agents, |out| table(&agents, api, out))
            }
            Command::Show { agent } => {
                let agent = fetch(api, agent).await?;
                out.show(&agent, |out| describe(&agent, api, out))
            }
            Command::Add { agent: id, mut settings } => {
                ensure!(
                    found(api.heartbeat().get_agent(by_id(&id)).await)?.is_none(),
                    "{id} is already there; change it with `daybeat agent set {id}`"
                );
                let owner = api.person(settings.owner.take()).await.context("--owner")?;
                save(api, Agent { id, owner, ..Agent::default() }, settings, "Added", out).await
            }
            Command::Set { agent, settings } => {
                save(api, fetch(api, agent).await?, settings, "Changed", out).await
            }
            Command::Remove { agent } => {
                let Agent { id, from_config, .. } = fetch(api, Some(agent)).await?;
                let reply = api.heartbeat().delete_agent(by_id(&id)).await?.into_inner();
                out.show(&reply, |out| {
                    out.line(format!("Removed {id}. Its held messages stay held."));
                    edit::mention_config(from_config, &id, out);
                })
            }
            Command::Pause(Which { all: true, .. }) => {
                let fleet = api.heartbeat().pause_fleet(Nothing {}).await?.into_inner();
                out.show(&fleet, |out| out.line("Paused all agents."))
            }
            Command::Resume(Which { all: true, .. }) => {
                let fleet = api.heartbeat().resume_fleet(Nothing {}).await?.into_inner();
                out.show(&fleet, |out| out.line("Resumed all agents but those paused one by one."))
            }
            Command::Pause(Which { agent, .. }) => {
                let id = api.agent(agent).await?;
                let agent = api.heartbeat().pause_agent(by_id(&id)).await?.into_inner();
                out.show(&agent, |out| {
                    out.line(format!("Paused {id} until `daybeat agent resume {id}`."))
                })
            }
            Command::Resume(Which { agent, .. }) => {
                let id = api.agent(agent).await?;
                let agent = api.heartbeat().resume_agent(by_id(&id)).await?.into_inner();
                out.show(&agent, |out| {
                    out.line(format!("Resumed {id}."));
                    activity(&status_of(&agent), api, out);
                })
            }
            Command::Wake(wake) => wake.run(api, out).await,
            Command::Log(log) => log.run(api, out).await,
            Command::Jobs(jobs) => jobs.run(api, out).await,
            Command::Observe(observe) => observe.run(api, out).await,
        }
    }
}

impl Action for Observe {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let observation = Observation {
            agent: api.agent(self.agent).await?,
            text: input::text(self.text)?,
            source: self.source.unwrap_or_default(),
            at: self.at.map(Into::into),
            collapse_key: self.collapse_key.unwrap_or_default(),
        };
        let noted = api.heartbeat().observe(observation).await?.into_inner();
        out.show(&noted, |out| out.line(format!("{} will see it at its next check.", noted.agent)))
    }
}

pub async fn fetch(api: &Api, named: Option<String>) -> Result<Agent> {
    Ok(api.heartbeat().get_agent(by_id(&api.agent(named).await?)).await?.into_inner())
}

pub fn status_of(agent: &Agent) -> AgentStatus {
    agent.status.clone().unwrap_or_default()
}

async fn save(
    api: &Api,
    mut agent: Agent,
    settings: Settings,
    done: &str,
    out: &mut Out,
) -> Result<()> {
    settings.apply(&mut agent)?;
    ensure!(
        !matches!(agent.target, Some(Target { kind: Some(Kind::Command(_)) })),
        "an agent that runs a local command is set only in the config file; edit that, then run `daybeat config reload`"
    );
    let from_config = agent.from_config;
    let agent = api.heartbeat().put_agent(agent).await?.into_inner();
    out.show(&agent, |out| {
        out.line(format!("{done} {}.", agent.id));
        out.gap();
        describe(&agent, api, out);
        edit::mention_config(from_config, &agent.id, out);
    })
}

pub fn table(agents: &v1::Agents, api: &Api, out: &mut Out) {
    if agents.agents.is_empty() {
        return out.line(sentence(NO_AGENTS));
    }
    let mut table = Table::new(&["AGENT", "OWNER", "CALLS", "NEXT WAKE", "STATE"]);
    for agent in &agents.agents {
        let status = status_of(agent);
        let style = match status {
            AgentStatus { paused: true, .. } => FAINT,
            AgentStatus { failures: 1.., .. } => BAD,
            _ => PLAIN,
        };
        let used = status.usage.as_ref().map_or(0, |usage| usage.calls);
        let allowed = status.budget.and_then(|budget| budget.calls);
        let calls = allowed.map_or(used.to_string(), |allowed| format!("{used}/{allowed}"));
        let next = next_wake(&status, &api.clock(&status.time_zone));
        table.row(style, &[&agent.id, &agent.owner, &calls, or(&next, "-"), &status.summary]);
    }
    table.print(out);
    agents.mention_rest(out);
}

fn next_wake(status: &AgentStatus, clock: &Clock) -> String {
    let next = format!("{} {}", words(status.next_kind().name()), clock.at(status.next_wake));
    if_so(status.next_wake.is_some(), next)
}

/// What an agent is doing, and what it has spent today.
pub fn activity(status: &AgentStatus, api: &Api, out: &mut Out) {
    let clock = api.clock(&status.time_zone);
    let (usage, budget) =
        (status.usage.clone().unwrap_or_default(), status.budget.unwrap_or_default());
    let spent = |used: u64, allowed: Option<u32>, noun| match allowed {
        Some(allowed) => format!("{used} of {}", counted(allowed, noun)),
        None => counted(used, noun),
    };
    out.field("state", &status.summary);
    out.field("next wake", next_wake(status, &clock));
    let calls = spent(usage.calls.into(), budget.calls, "call");
    out.field("spent today", joined([calls, spent(usage.tokens, budget.tokens, "token")]));
}

fn describe(agent: &Agent, api: &Api, out: &mut Out) {
    let status = status_of(agent);
    let preset = match agent.preset() {
        Preset::Unspecified => Preset::Assistant,
        preset => preset,
    };
    out.styled(STRONG, format!("{}, {} of {}", agent.id, words(preset.name()), agent.owner));
    activity(&status, api, out);
    out.field("woken by", target(agent));
    out.field(
        "speaks to",
        if_so(
            !agent.may_speak_to.is_empty(),
            joined([&agent.owner].into_iter().chain(&agent.may_speak_to)),
        ),
    );
    out.field("may page", joined(&agent.may_page));
    out.field("guests on", joined(&agent.guest_connections));
    out.field("tools", joined(&agent.tools));
    out.field("shadow mode", if_so(agent.shadow, "on: all that it sends goes at once"));
    out.fields("persona", agent.persona.lines());
    out.fields("goals", &agent.goals);
    out.fields("checklist", agent.checklist.iter().map(checklist_item));
    out.fields("jobs", agent.jobs.iter().map(|job| format!("{}: {}", job.id, jobs::schedule(job))));
    out.field("tasks", if_so(status.open_tasks > 0, format!("{} open", status.open_tasks)));
    out.field(
        "unseen",
        if_so(status.observations > 0, counted(status.observations, "observation")),
    );
    if let Some(drives) = status.drives.filter(|_| preset == Preset::Companion) {
        let v1::Drives { love, curiosity, freedom } = drives;
        out.field(
            "drives",
            format!("love {love:.2}, curiosity {curiosity:.2}, freedom {freedom:.2}"),
        );
    }
    let settings = [
        edit::stated("rhythm", &agent.rhythm),
        edit::stated("decide", &agent.decide),
        edit::stated("sleep", &agent.sleep),
        edit::stated("cheap_model", &agent.cheap_model),
    ];
    out.fields("settings", settings.concat());
    warnings::of_agent(agent).for_each(|warning| out.warn(warning));
}

fn target(agent: &Agent) -> String {
    match agent.target.as_ref().and_then(|target| target.kind.as_ref()) {
        None => "nothing; it only sends".to_owned(),
        Some(Kind::Pull(_)) => "pulling its wakes".to_owned(),
        Some(Kind::Webhook(webhook)) => joined(["a webhook", &webhook.url]),
        Some(Kind::Openai(endpoint)) => {
            let kind = match endpoint.runtime() {
                v1::AgentRuntime::Unspecified => "a model",
                v1::AgentRuntime::Openclaw => "OpenClaw",
                v1::AgentRuntime::Hermes => "Hermes",
            };
            joined([kind, &endpoint.model, &endpoint.base_url])
        }
        Some(Kind::Command(command)) => {
            joined(["a command", &daybeat_runtime::input::excerpt(&command.run.join(" "), 60)])
        }
    }
}

fn checklist_item(item: &ChecklistItem) -> String {
    let every = item.every.map(|every| format!("every {}", format_duration(every.get())));
    match joined([every.unwrap_or_default(), if_so(item.probe.is_some(), "when its probe changes")])
    {
        terms if terms.is_empty() => item.text.clone(),
        terms => format!("{} ({terms})", item.text),
    }
}
