//! The config's calendars and rotations, which name people and so are saved after them.

use std::collections::HashSet;

use daybeat_proto::v1::{ById, Person, presence_tracker_server::PresenceTracker};
use daybeat_runtime::{Caller, Result, status::unless_gone};
use futures::TryStreamExt;

use super::{apply::settle, read::Plan, source::Source};
use crate::Services;

/// What stands between the calendars and rotations that are there and those of a plan.
pub struct FeedChanges {
    pub gone_calendars: Vec<String>,
    pub gone_rotations: Vec<String>,
    /// People who are leaving, and are a fallback until the plan's rotations are saved.
    pub last_to_leave: HashSet<String>,
}

impl FeedChanges {
    pub async fn survey(
        services: &Services,
        source: &mut Source<'_>,
        plan: &Plan,
        leaving: &HashSet<&String>,
    ) -> Result<Self> {
        let (mut calendars, mut gone_calendars) = (services.calendars(), Vec::new());
        while let Some(calendar) = calendars.try_next().await? {
            if calendar.from_config && !plan.named_calendars.contains(&calendar.id) {
                gone_calendars.push(calendar.id);
            }
        }
        let (mut gone_rotations, mut last_to_leave) = (Vec::new(), HashSet::new());
        let mut rotations = services.rotations();
        while let Some(rotation) = rotations.try_next().await? {
            let is_named = plan.named_rotations.contains(&rotation.id);
            if !is_named && rotation.from_config {
                gone_rotations.push(rotation.id);
            } else if is_named && leaving.contains(&rotation.fallback) {
                last_to_leave.insert(rotation.fallback);
            } else if leaving.contains(&rotation.fallback) {
                let problem = format!(
                    "is no longer in the file, but is still the fallback of the rotation {}; give \
                     it another first",
                    rotation.id
                );
                source.blame(&["people".to_owned(), rotation.fallback], "", &problem);
            }
        }
        Ok(Self { gone_calendars, gone_rotations, last_to_leave })
    }

    /// Removes what is gone, and frees the aliases of the last to leave for their successors.
    pub async fn make_room(&self, presence: &dyn PresenceTracker) -> Result<()> {
        let by_id = |id: &String| Caller::Config.request(ById { id: id.clone() });
        for id in &self.gone_calendars {
            unless_gone(presence.delete_calendar(by_id(id)).await)?;
        }
        for id in &self.gone_rotations {
            unless_gone(presence.delete_rotation(by_id(id)).await)?;
        }
        for id in &self.last_to_leave {
            let freed = async {
                let mut person = presence.get_person(by_id(id)).await?.into_inner();
                // The team's zone, which they leaned on, may have left the file with them.
                if person.presence.as_ref().is_some_and(|it| it.time_zone.is_empty()) {
                    "UTC".clone_into(&mut person.time_zone);
                }
                presence
                    .put_person(Caller::Config.request(Person { aliases: Vec::new(), ..person }))
                    .await
            };
            unless_gone(freed.await)?;
        }
        Ok(())
    }
}

pub async fn put_all(
    presence: &dyn PresenceTracker,
    source: &mut Source<'_>,
    plan: &Plan,
) -> Result<()> {
    for calendar in &plan.calendars {
        let saved = presence.put_calendar(Caller::Config.request(calendar.message.clone())).await;
        settle(source, &calendar.place, saved)?;
    }
    for rotation in &plan.rotations {
        let saved = presence.put_rotation(Caller::Config.request(rotation.message.clone())).await;
        settle(source, &rotation.place, saved)?;
    }
    Ok(())
}

/// The people whom the plan's calendars and rotations name.
pub fn people_in(plan: &Plan) -> impl Iterator<Item = &String> {
    let in_rotations = plan.rotations.iter().map(|entry| &entry.message).flat_map(|rotation| {
        let covers = rotation.overrides.iter().map(|cover| &cover.person);
        rotation.members.iter().chain(covers).chain([&rotation.fallback])
    });
    plan.calendars.iter().flat_map(|calendar| &calendar.message.people).chain(in_rotations)
}

/// Whether the plan holds the text of a feed, which may name anyone by an alias.
pub fn has_text(plan: &Plan) -> bool {
    let calendars = plan.calendars.iter().map(|calendar| &calendar.message.feed);
    let rotations = plan.rotations.iter().map(|rotation| &rotation.message.feed);
    calendars.chain(rotations).flatten().any(|feed| !feed.text.is_empty())
}
