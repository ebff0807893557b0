//! `status`: the team at a glance. It asks only about those it shows, so a large team costs no more.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use daybeat_proto::v1::{Agents, Fleet, Nothing, People, Queue, Scope, Sender, Server, Tier};
use serde::Serialize;

use super::{
    agents,
    messages::page_of,
    people::{tier, window},
    preferences::ONE,
    warnings::{self, is_unconnected},
};
use crate::client::{
    Action,
    api::{Api, NO_PEOPLE, by_id, explain},
    output::{Clock, FAINT, GOOD, Out, PLAIN, STRONG, Table, if_so, joined, sentence},
    pages::{Limit, Paged, each},
};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    limit: Limit,
}

/// The replies that the view is made of.
#[derive(Serialize)]
struct Glance<'a> {
    server: &'a Server,
    people: Option<People>,
    /// By person, without their messages.
    queues: BTreeMap<String, Queue>,
    agents: Option<Agents>,
    /// By agent.
    standings: BTreeMap<String, Sender>,
    fleet: Option<Fleet>,
    feed_warnings: Vec<String>,
    /// Why a part is missing. One service that is down does not hide the others.
    errors: Vec<String>,
}

impl Action for Status {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let glance = Glance::take(api, self.limit.or(20, out)).await;
        out.show(&glance, |out| glance.print(api, out))?;
        anyhow::ensure!(glance.errors.is_empty(), "{}", glance.errors.join("; "));
        Ok(())
    }
}

impl<'a> Glance<'a> {
    async fn take(api: &'a Api, limit: usize) -> Self {
        let fleet = async {
            let may_see = matches!(api.server.scope(), Scope::Admin | Scope::Viewer);
            Ok(match may_see {
                true => Some(api.heartbeat().get_fleet(Nothing {}).await?.into_inner()),
                false => None,
            })
        };
        let (people, agents, fleet) = tokio::join!(api.people(limit), api.agents(limit), fleet);
        let mut errors = Vec::new();
        let people = kept(people, "people", &mut errors);
        let agents = kept(agents, "agents", &mut errors);
        let fleet = kept(fleet, "agents", &mut errors).flatten();

        let queues =
            each(people.iter().flat_map(|all| &all.people).map(|one| &one.id), async |id| {
                let queue = api.gate().get_queue(page_of(id, "", ONE)).await?.into_inner();
                Ok(Queue { messages: Vec::new(), next_page_token: String::new(), ..queue })
            });
        let standings =
            each(agents.iter().flat_map(|all| &all.agents).map(|one| &one.id), async |id| {
                Ok(api.gate().get_sender(by_id(id)).await?.into_inner())
            });
        let (queues, standings) = tokio::join!(queues, standings);
        let queues = kept(queues, "held messages", &mut errors).unwrap_or_default();
        let standings = kept(standings, "escalations", &mut errors).unwrap_or_default();
        let team = api.presence().get_team(Nothing {}).await.map_err(Into::into);
        let feed_warnings = kept(team, "people", &mut errors)
            .map(|team| team.into_inner().warnings)
            .unwrap_or_default();
        errors.dedup();
        Self {
            server: &api.server,
            people,
            queues,
            agents,
            standings,
            fleet,
            feed_warnings,
            errors,
        }
    }

    fn print(&self, api: &Api, out: &mut Out) {
        let stopped = format!("test clock at {}", api.clock("UTC").present());
        let heading = format!("Daybeat {} at {}", self.server.version, api.url);
        out.styled(STRONG, joined([heading, if_so(self.server.test_clock, stopped)]));
        if let Some(people) = &self.people {
            out.gap();
            self.print_people(people, api, out);
        }
        if let Some(agents) = &self.agents {
            out.gap();
            agents::table(agents, api, out);
        }
        let warnings = self.warnings(api);
        if !warnings.is_empty() {
            out.gap();
        }
        warnings.iter().for_each(|warning| out.warn(warning));
    }

    fn print_people(&self, people: &People, api: &Api, out: &mut Out) {
        if people.people.is_empty() {
            return out.line(sentence(NO_PEOPLE));
        }
        let mut table = Table::new(&["PERSON", "LOCAL TIME", "TIER", "HELD", "WINDOW"]);
        for person in &people.people {
            let presence = person.presence.clone().unwrap_or_default();
            let clock = api.clock(&presence.time_zone);
            let silence = Clock::length(presence.silence.unwrap_or_default().get());
            let (style, silent) = match presence.tier() {
                Tier::Online => (GOOD, false),
                Tier::Standby => (FAINT, true),
                Tier::Away => (PLAIN, presence.connected),
                Tier::Unspecified => (PLAIN, false),
            };
            let tier = format!("{} {}", tier(&presence), if_so(silent, silence));
            let held = self.queues.get(&person.id).map_or("?".into(), |all| all.held.to_string());
            let window = window(&presence, &clock);
            table.row(style, &[&person.id, &clock.time_of_day(), tier.trim_end(), &held, &window]);
        }
        table.print(out);
        people.mention_rest(out);
    }

    fn warnings(&self, api: &Api) -> Vec<String> {
        let people = self.people.as_ref().map_or(&[][..], |all| &all.people);
        let mut warnings = warnings::of_calendars(people, &self.feed_warnings);
        warnings.extend(warnings::named(people, is_unconnected).map(|ids| {
            format!("no activity has been reported for {ids}; report it with `daybeat active`")
        }));
        for (person, queue) in &self.queues {
            if let Some(until) = queue.preferences.as_ref().and_then(|all| all.snoozed_until) {
                let until = api.clock(&queue.time_zone).at(Some(until));
                warnings.push(format!("{person} has do-not-disturb on until {until}"));
            }
        }
        if self.fleet.as_ref().is_some_and(Fleet::paused) {
            warnings.push("all agents are paused; `daybeat agent resume --all` ends that".into());
        }
        warnings
            .extend(self.agents.iter().flat_map(|all| &all.agents).flat_map(warnings::of_agent));
        let loud = self.standings.values().filter(|sender| sender.over_escalating);
        warnings
            .extend(loud.map(|sender| format!("{} sends too many critical messages", sender.id)));
        warnings
    }
}

fn kept<T>(reply: Result<T>, part: &str, errors: &mut Vec<String>) -> Option<T> {
    reply.map_err(|error| errors.push(format!("cannot show {part}: {}", explain(&error)))).ok()
}
