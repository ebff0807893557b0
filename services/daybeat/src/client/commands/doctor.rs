//! `doctor`: what is wrong with a set-up. It wakes no agent and notifies nobody.

use anyhow::{Result, ensure};
use clap::Args;
use daybeat_proto::v1::{Agent, AgentRuntime, Delivery, Nothing, Page, Person, Scope, State};
use daybeat_runtime::INBOX;
use jiff::{civil::date, tz::TimeZone};
use serde::Serialize;

use super::{
    messages::page_of,
    warnings::{self, is_unconnected},
};
use crate::client::{
    Action,
    api::{Api, NO_AGENTS, NO_PEOPLE, by_id, explain},
    connect::health,
    output::{BAD, GOOD, Out, WAITING, counted, few},
    pages::each,
};

const LATEST: Page = Page { page_size: 10, page_token: String::new() };

#[derive(Args)]
pub struct Doctor {}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    /// Something does not work.
    Fault,
    Warning,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    /// What was checked.
    check: &'static str,
    /// What is wrong and, after a semicolon, what to do.
    text: String,
}

#[derive(Default, Serialize)]
struct Report {
    people: u32,
    agents: u32,
    targets_tried: u32,
    /// The agents whose runtime's plugin is not on this machine.
    plugins_unchecked: Vec<String>,
    findings: Vec<Finding>,
}

impl Action for Doctor {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let may_look = matches!(api.server.scope(), Scope::Admin | Scope::Person);
        ensure!(may_look, "doctor needs an admin's token, or a person's for their own set-up");
        let mut report = Report::default();
        let now = api.server.now.unwrap_or_default().get();
        if let Some(text) = stale_zones(&api.server.zone_data, now) {
            report.add(Level::Warning, "zones", text);
        }
        // One service that is down does not hide what is wrong with the others.
        for (part, outcome) in
            [("people", report.people(api).await), ("agents", report.agents(api).await)]
        {
            if let Err(error) = outcome {
                report.add(
                    Level::Fault,
                    "services",
                    format!("cannot check {part}: {}", explain(&error)),
                );
            }
        }
        report.findings.sort_by_key(|finding| finding.level);
        out.show(&report, |out| report.print(api, out))?;
        let faults = report.findings.iter().filter(|it| it.level == Level::Fault).count();
        ensure!(faults == 0, "found {}", counted(faults as u64, "fault"));
        Ok(())
    }
}

impl Report {
    fn add(&mut self, level: Level, check: &'static str, text: impl Into<String>) {
        self.findings.push(Finding { level, check, text: text.into() });
    }

    fn print(&self, api: &Api, out: &mut Out) {
        let people = if self.people == 1 { "person" } else { "people" };
        out.line(format!(
            "Checked {} {people}, {} and {} at {}.",
            self.people,
            counted(self.agents, "agent"),
            counted(self.targets_tried, "target"),
            api.url
        ));
        for Finding { level, text, .. } in &self.findings {
            match level {
                Level::Fault => out.styled(BAD, format!("fault: {text}")),
                Level::Warning => out.styled(WAITING, format!("warning: {text}")),
            }
        }
        if self.findings.is_empty() {
            out.styled(GOOD, "Nothing is wrong.");
        }
        if !self.plugins_unchecked.is_empty() {
            let ids: Vec<_> = self.plugins_unchecked.iter().map(String::as_str).collect();
            out.line(format!(
                "No plugin was found here for {}; to check one, run this where its runtime is, as its user.",
                few(&ids)
            ));
        }
        out.hint("Channels are judged by their latest deliveries; `daybeat channel test` tries them now.");
    }

    /// Warns of those among `people` of whom something holds.
    fn name(
        &mut self,
        people: &[Person],
        holds: fn(&Person) -> bool,
        check: &'static str,
        text: &str,
    ) {
        if let Some(ids) = warnings::named(people, holds) {
            self.add(Level::Warning, check, format!("{ids}: {text}"));
        }
    }

    async fn people(&mut self, api: &Api) -> Result<()> {
        let people = api.people(usize::MAX).await?.people;
        self.people = people.len() as u32;
        if people.is_empty() {
            self.add(Level::Warning, "people", NO_PEOPLE);
        }
        let advice = "presence is not connected, since no activity has ever been reported; write to \
                      a connected agent or chat, or turn track_presence off";
        self.name(&people, is_unconnected, "presence", advice);
        let advice = "there is no channel, so messages stand in the inbox only; add one, or run \
                      `daybeat connect`";
        self.name(&people, |person| person.channels.is_empty(), "channels", advice);

        let team = api.presence().get_team(Nothing {}).await?.into_inner();
        for warning in warnings::of_calendars(&people, &team.warnings) {
            self.add(Level::Warning, "calendars", warning);
        }

        let reachable = people.iter().filter(|person| !person.channels.is_empty());
        let troubles = each(reachable.map(|person| &person.id), async |id| {
            let inbox = api.gate().get_inbox(page_of(id, "", LATEST)).await?.into_inner();
            Ok(channel_trouble(&inbox.deliveries))
        });
        for (id, trouble) in troubles.await? {
            if let Some((level, trouble)) = trouble {
                self.add(
                    level,
                    "channels",
                    format!("{id}: {trouble}; see `daybeat channel test {id}`"),
                );
            }
        }
        Ok(())
    }

    async fn agents(&mut self, api: &Api) -> Result<()> {
        let agents = api.agents(usize::MAX).await?.agents;
        self.agents = agents.len() as u32;
        if agents.is_empty() {
            self.add(Level::Warning, "agents", NO_AGENTS);
        }
        let woken = agents.iter().filter(|agent| agent.target.is_some());
        let trials = each(woken.map(|agent| &agent.id), async |id| {
            Ok(api.heartbeat().test_target(by_id(id)).await?.into_inner())
        });
        let trials = trials.await?;
        self.targets_tried = trials.values().filter(|trial| trial.tried).count() as u32;
        for agent in &agents {
            self.agent(agent, trials.get(&agent.id).map_or("", |trial| &trial.error));
        }
        let has_work = |agent: &&Agent| !(agent.jobs.is_empty() && agent.checklist.is_empty());
        let unwoken = agents.iter().filter(|agent| agent.target.is_none()).filter(has_work);
        let ids: Vec<_> = unwoken.map(|agent| agent.id.as_str()).collect();
        if !ids.is_empty() {
            let text =
                "it has jobs or a checklist but no target, so it is never woken; give it one";
            self.add(Level::Warning, "targets", format!("{}: {text}", few(&ids)));
        }
        for runtime in [AgentRuntime::Openclaw, AgentRuntime::Hermes] {
            self.plugin(runtime, &agents);
        }
        Ok(())
    }

    fn plugin(&mut self, runtime: AgentRuntime, agents: &[Agent]) {
        let its = agents.iter().filter(|agent| health::runtime_of(agent) == Some(runtime));
        let mut ids: Vec<_> = its.map(|agent| agent.id.as_str()).collect();
        if !ids.is_empty()
            && let Some(health) = health::of_plugin(runtime, &ids)
        {
            ids.retain(|id| *id != health.agent);
            for (level, text) in [(Level::Fault, health.fault), (Level::Warning, health.warning)] {
                if let Some(text) = text {
                    self.add(level, "plugins", format!("{}: {text}", health.agent));
                }
            }
        }
        self.plugins_unchecked.extend(ids.into_iter().map(str::to_owned));
    }

    fn agent(&mut self, agent: &Agent, target_error: &str) {
        let (id, status) = (&agent.id, agent.status.clone().unwrap_or_default());
        if !target_error.is_empty() {
            let text = format!("its target cannot be reached: {target_error}");
            self.add(
                Level::Fault,
                "targets",
                format!("{id}: {text}; see `daybeat agent show {id}`"),
            );
        } else if let Some(text) = warnings::of_failures(agent) {
            self.add(Level::Fault, "targets", text);
        }
        if status.paused {
            let text = format!("{id}: it is paused; `daybeat agent resume {id}` ends that");
            self.add(Level::Warning, "agents", text);
        }
    }
}

/// `deliveries` are newest first.
fn channel_trouble(deliveries: &[Delivery]) -> Option<(Level, String)> {
    let has_failed = |delivery: &&Delivery| delivery.failed_attempts > 0;
    let stuck = deliveries.iter().filter(has_failed).find(|it| it.state() == State::Sending);
    let latest = || deliveries.iter().find(|it| has_failed(it) || it.channel != INBOX);
    let delivery = stuck.or_else(latest).filter(has_failed)?;
    let failures = counted(delivery.failed_attempts, "failed attempt");
    let Delivery { channel, last_error, .. } = delivery;
    Some(match delivery.state() {
        State::Delivered => {
            let text =
                format!("the latest delivery went by {channel} after {failures} ({last_error})");
            (Level::Warning, text)
        }
        _ => (Level::Fault, format!("a channel is failing, with {failures} ({last_error})")),
    })
}

/// Each year's first release of the zone data has come out by the end of April.
fn stale_zones(release: &str, now: jiff::Timestamp) -> Option<String> {
    let year: i16 = release.get(..4)?.parse().ok().filter(|year| (0..9999).contains(year))?;
    (TimeZone::UTC.to_datetime(now).date() >= date(year + 1, 7, 1)).then(|| {
        format!(
            "the server's zone data is release {release}, so some local times may be wrong; upgrade \
             Daybeat, or the host's tzdata"
        )
    })
}
