//! Holds a config against what is there. It keeps only what the config bears on, so that its memory
//! follows the file's size and not the team's.

use std::collections::HashSet;

use daybeat_proto::v1::{Agent, Person, Tool};
use daybeat_runtime::{Caller, Result};
use futures::TryStreamExt;

use super::{
    feeds::{self, FeedChanges},
    read::{Entry, Plan},
    source::Source,
};
use crate::Services;

/// The ids that an earlier config named and this one does not.
pub struct Gone {
    pub people: Vec<String>,
    pub agents: Vec<String>,
    pub tools: Vec<String>,
    pub feeds: FeedChanges,
}

impl Gone {
    pub fn is_empty(&self) -> bool {
        let Self { people, agents, tools, feeds } = self;
        let lists = [people, agents, tools, &feeds.gone_calendars, &feeds.gone_rotations];
        lists.iter().all(|ids| ids.is_empty())
    }
}

/// Returns the people from outside the file whom it relies on or clashes with, as ids with their
/// aliases, and what it removes. What cannot be removed is noted in `source`.
pub async fn compare(
    services: &Services,
    source: &mut Source<'_>,
    plan: &Plan,
) -> Result<(Vec<(String, Vec<String>)>, Gone)> {
    let (mentioned, any_alias) = (names_in(plan), feeds::has_text(plan));
    let is_mentioned = |name: &String| mentioned.contains(&name.to_lowercase());
    let (mut all, mut others, mut people) = (services.people(), Vec::new(), Vec::new());
    while let Some(Person { id, aliases, from_config, .. }) = all.try_next().await? {
        if plan.named_people.contains(&id) {
            continue;
        }
        if from_config {
            people.push(id);
        } else if is_mentioned(&id) || aliases.iter().any(|it| any_alias || is_mentioned(it)) {
            others.push((id, aliases));
        }
    }

    let leaving: HashSet<_> = people.iter().collect();
    let feeds = FeedChanges::survey(services, source, plan, &leaving).await?;
    let agents = gone_agents(services, source, plan, &leaving).await?;
    for Entry { place, message } in &plan.people {
        for alias in message.aliases.iter().filter(|it| feeds.last_to_leave.contains(it.trim())) {
            let problem = format!(
                "{alias:?} stands for a person who is still a rotation's fallback; remove them \
                 first, and add the alias after"
            );
            source.blame(place, "aliases", &problem);
        }
    }

    let (mut all, mut tools) = (services.tools(Caller::Admin), Vec::new());
    while let Some(Tool { id, from_config, .. }) = all.try_next().await? {
        if from_config && !plan.named_tools.contains(&id) {
            tools.push(id);
        }
    }
    Ok((others, Gone { people, agents, tools, feeds }))
}

async fn gone_agents(
    services: &Services,
    source: &mut Source<'_>,
    plan: &Plan,
    leaving: &HashSet<&String>,
) -> Result<Vec<String>> {
    let (mut all, mut gone) = (services.agents(Caller::Admin), Vec::new());
    while let Some(Agent { id, owner, from_config, .. }) = all.try_next().await? {
        if plan.named_agents.contains(&id) {
            continue;
        }
        if from_config {
            gone.push(id);
        } else if leaving.contains(&owner) {
            let problem = format!(
                "is no longer in the file, but still owns the agent {id}; remove that agent or give \
                 it another owner first"
            );
            source.blame(&["people".to_owned(), owner], "", &problem);
        }
    }
    Ok(gone)
}

/// Every id and alias of a person that the plan uses, in lower case as aliases are compared.
fn names_in(plan: &Plan) -> HashSet<String> {
    let agents = plan.agents.iter().map(|agent| &agent.message);
    agents
        .flat_map(|agent| agent.may_speak_to.iter().chain([&agent.owner]))
        .chain(feeds::people_in(plan))
        .chain(&plan.named_people)
        .chain(plan.people.iter().flat_map(|person| &person.message.aliases))
        .map(|name| name.trim().to_lowercase())
        .collect()
}
