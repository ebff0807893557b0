//! Saving the team's settings, if every profile still fits them.

use daybeat_proto::records::v1::PersonRecord;
use daybeat_proto::v1::Team;
use daybeat_runtime::{Caller, Result, topic};

use crate::channel_settings;
use crate::policy::{channels, sight};
use crate::rulebook::Rulebook;
use crate::tracker::{PEOPLE, TEAM_KEY, Tracker, misfit, terms_of};

impl Tracker {
    pub async fn save_team(&self, caller: &Caller, mut team: Team) -> Result<Team> {
        let stored = self.team.get(TEAM_KEY).await?.unwrap_or_default();
        channel_settings::check_team(caller, &mut team, &stored)?;
        let proposed = Rulebook::new(0, &mut team, Default::default())?;
        let mut cursor = 0;
        while let Some(people) = self.runtime.next_rows::<PersonRecord>(PEOPLE, &mut cursor).await?
        {
            for (id, record) in people {
                // The config file saves its team first, and then saves or removes its own people.
                let from_config = record.identity.as_ref().is_some_and(|it| it.from_config);
                if !(from_config && *caller == Caller::Config) {
                    terms_of(&proposed, &id, &record)?;
                    let own = record.identity.unwrap_or_default().channels;
                    channels::check_addresses(&own, &team.connections)
                        .map_err(|problem| misfit(&id, &problem))?;
                }
            }
        }
        let saved = self.team.edit(TEAM_KEY, |txn| {
            if txn.record != team {
                txn.record.clone_from(&team);
                txn.publish(topic::TEAM_CHANGED, TEAM_KEY);
            }
        });
        saved.await?;
        Ok(sight::show_team(caller, proposed.team.shown))
    }
}
