//! Makes the running services agree with a config. Every step can be repeated, by any replica.

use daybeat_proto::{
    records::v1::AppliedConfig,
    v1::{ById, Nothing, Person, Scope},
};
use daybeat_runtime::{
    Caller, Records, Result, Runtime, Table,
    status::{found, unless_gone},
};
use futures::{StreamExt, future::BoxFuture, stream};
use tonic::{Code, Status};

use super::{
    feeds,
    read::{Entry, Plan},
    rehearse::Surroundings,
    source::Source,
    survey::{self, Gone},
};
use crate::{Services, removal::Removal};

const APPLIED: Table = Table::new("applied_config");
const KEY: &str = "config";
/// Calls under way at once, which share commits.
const AT_ONCE: usize = 128;

pub struct Applier {
    services: Services,
    removal: Removal,
    applied: Records<AppliedConfig>,
}

impl Applier {
    pub fn new(runtime: &Runtime, services: &Services) -> Self {
        Self {
            services: services.clone(),
            removal: Removal::new(runtime, services),
            applied: Records::new(runtime, APPLIED),
        }
    }

    /// Compares the plan with what is there, and changes nothing.
    pub async fn survey(
        &self,
        source: &mut Source<'_>,
        plan: &Plan,
    ) -> Result<(Surroundings, Gone)> {
        let (people, gone) = survey::compare(&self.services, source, plan).await?;
        let applied = self.applied.get(KEY).await?.unwrap_or_default();
        let team = if applied.team {
            None
        } else {
            let team = self.services.presence.get_team(Caller::Service.request(Nothing {})).await?;
            Some(team.into_inner())
        };
        // An editor or a failed copy can leave a file like that.
        if source.is_empty() && (applied.team || applied.fleet || !gone.is_empty()) {
            return Err(Status::invalid_argument(format!(
                "{}: has no tables, and would remove all that it set before; if you mean that, \
                 write the one line [people] in it",
                source.file.display()
            )));
        }
        Ok((Surroundings { team, people }, gone))
    }

    pub async fn apply(&self, source: &mut Source<'_>, plan: &Plan, gone: &Gone) -> Result<()> {
        let Services { presence, heartbeat, .. } = &self.services;
        let now = AppliedConfig { team: plan.team.is_some(), fleet: plan.fleet.is_some() };
        let before = self.applied.get(KEY).await?.unwrap_or_default();

        // The team goes first, since people that the API added may still make it unacceptable.
        if now.team || before.team {
            let team = plan.team.as_ref().map(|team| team.message.clone()).unwrap_or_default();
            let saved = presence.put_team(Caller::Config.request(team)).await;
            settle(source, &["team".to_owned()], saved)?;
        }
        if now.fleet || before.fleet {
            let fleet = plan.fleet.as_ref().map(|fleet| fleet.message.clone()).unwrap_or_default();
            let saved = heartbeat.put_fleet(Caller::Config.request(fleet)).await;
            settle(source, &["fleet".to_owned()], saved)?;
        }
        self.applied.edit(KEY, |txn| txn.record = now).await?;

        gone.feeds.make_room(&**presence).await?;
        let (last, first): (Vec<_>, Vec<_>) =
            gone.people.iter().cloned().partition(|id| gone.feeds.last_to_leave.contains(id));
        self.remove(Scope::Person, &first).await?;
        self.put_people(source, &plan.people).await?;
        feeds::put_all(&**presence, source, plan).await?;
        self.remove(Scope::Person, &last).await?;
        // Only now is every owner either gone or in keeping with the new team.
        self.remove(Scope::Agent, &gone.agents).await?;
        self.put_tools(source, plan, gone).await?;
        let agents = each(&plan.agents, |agent| {
            heartbeat.put_agent(Caller::Config.request(agent.message.clone()))
        });
        agents.await.into_iter().try_for_each(|(agent, saved)| settle(source, &agent.place, saved))
    }

    async fn put_tools(&self, source: &mut Source<'_>, plan: &Plan, gone: &Gone) -> Result<()> {
        let gate = &self.services.gate;
        for id in &gone.tools {
            unless_gone(gate.delete_tool(Caller::Config.request(ById { id: id.clone() })).await)?;
        }
        let tools =
            each(&plan.tools, |tool| gate.put_tool(Caller::Config.request(tool.message.clone())));
        tools.await.into_iter().try_for_each(|(tool, saved)| settle(source, &tool.place, saved))
    }

    async fn remove(&self, kind: Scope, ids: &[String]) -> Result<()> {
        let removed =
            each(ids, |id| Box::pin(self.removal.remove(Caller::Config, kind, id.clone())));
        removed.await.into_iter().try_for_each(|(_, removed)| unless_gone(removed).map(drop))
    }

    async fn put_people(&self, source: &mut Source<'_>, people: &[Entry<Person>]) -> Result<()> {
        let presence = &self.services.presence;
        let put = |person| presence.put_person(Caller::Config.request(person));
        let mut waiting = Vec::new();
        for (person, saved) in each(people, |person| put(person.message.clone())).await {
            if saved.as_ref().is_err_and(|refusal| refusal.code() == Code::AlreadyExists) {
                waiting.push(person);
            } else {
                settle(source, &person.place, saved)?;
            }
        }

        // An alias that moves between people is taken until its old holder is saved, and two may swap.
        // So each first lets go of those that the file no longer gives them.
        let mut held = Vec::new();
        for Entry { message: person, .. } in &waiting {
            let by_id = Caller::Config.request(ById { id: person.id.clone() });
            let old = found(presence.get_person(by_id).await)?.unwrap_or_default().aliases;
            let mut aliases = person.aliases.clone();
            aliases.retain(|alias| old.iter().any(|own| own.eq_ignore_ascii_case(alias.trim())));
            let _ = put(Person { aliases, ..person.clone() }).await;
            held.push(old);
        }
        let mut outcome = Ok(());
        for (Entry { place, message: person }, aliases) in waiting.into_iter().zip(held) {
            let saved = put(person.clone()).await;
            if saved.is_err() {
                let _ = put(Person { aliases, ..person.clone() }).await;
                outcome = settle(source, place, saved);
            }
        }
        outcome
    }
}

/// The outcomes of `call` for `items`, up to the first that finds a service unavailable.
async fn each<'a, T: Sync, R>(
    items: &'a [T],
    call: impl Fn(&'a T) -> BoxFuture<'a, Result<R>>,
) -> Vec<(&'a T, Result<()>)> {
    let call = &call;
    let calls = stream::iter(0..items.len())
        .map(|index| async move { (&items[index], call(&items[index]).await.map(drop)) });
    let (mut calls, mut outcomes) = (calls.buffer_unordered(AT_ONCE), Vec::new());
    while let Some((item, outcome)) = calls.next().await {
        let is_down = outcome.as_ref().is_err_and(is_outage);
        outcomes.push((item, outcome));
        if is_down {
            break;
        }
    }
    outcomes
}

/// Gives a refusal its line in the file.
pub(super) fn settle<R>(source: &mut Source, place: &[String], outcome: Result<R>) -> Result<()> {
    match outcome {
        Ok(_) => Ok(()),
        Err(error) if is_outage(&error) => Err(error),
        Err(refusal) => {
            source.blame_refusal(place, &refusal);
            source.finish()
        }
    }
}

fn is_outage(error: &Status) -> bool {
    error.code() == Code::Unavailable
}
