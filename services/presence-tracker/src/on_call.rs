//! Saving and showing rotations, and finding who is in line.

use daybeat_proto::records::v1::{FeedOccurrence, FeedRecord};
use daybeat_proto::v1::{OnCall, Rotation};
use daybeat_runtime::{Caller, Result};
use jiff::Timestamp;

use crate::feeds;
use crate::policy::feed;
use crate::policy::occurrences::instant;
use crate::policy::profile::mail_alias;
use crate::policy::rotation::{self, Place, VACANT};
use crate::rulebook::Rulebook;
use crate::tracker::{Tracker, terms_of};

impl Tracker {
    pub async fn save_rotation(&self, caller: &Caller, given: Rotation) -> Result<Rotation> {
        let mut rotation = Rotation { from_config: false, status: None, on_call: None, ..given };
        rotation::tidy(&mut rotation, self.rulebook().await?.team.zone.as_ref())?;
        self.require_person("fallback", &mut rotation.fallback).await?;
        for (at, member) in rotation.members.iter_mut().enumerate().filter(|(_, id)| *id != VACANT)
        {
            self.require_person(&format!("members[{at}]"), member).await?;
        }
        for (at, cover) in rotation.overrides.iter_mut().enumerate() {
            self.require_person(&format!("overrides[{at}].person"), &mut cover.person).await?;
        }
        let (id, feed) = (rotation.id.clone(), rotation.feed.take());
        let record = FeedRecord { rotation: Some(rotation), feed, ..FeedRecord::default() };
        self.show_rotation(caller, self.shelve(caller, &self.rotations, &id, record).await?).await
    }

    pub async fn show_rotation(&self, caller: &Caller, record: FeedRecord) -> Result<Rotation> {
        Ok(Rotation {
            on_call: Some(self.on_call(&record).await?),
            feed: record.feed.filter(|_| caller.reads_everything()).map(feeds::shown),
            from_config: record.from_config,
            status: record.status,
            ..record.rotation.unwrap_or_default()
        })
    }

    pub async fn on_call(&self, record: &FeedRecord) -> Result<OnCall> {
        let (rotation, now) = (record.rotation.clone().unwrap_or_default(), self.runtime.now());
        let (places, mut until) = rotation::line(&rotation, &record.occurrences, now)?;
        let mut warnings = feed::warnings(record);
        let mut warn = |what: &str| warnings.push(format!("the rotation {}: {what}", rotation.id));

        let mut named = Vec::new();
        for place in places {
            match place {
                Place::Person(VACANT) => warn("a turn is vacant"),
                Place::Person(id) => named.push(id.to_owned()),
                Place::NextShift(_) if named.is_empty() => {}
                Place::Shift(shift) | Place::NextShift(shift) => {
                    let people = self.people_of(shift).await?;
                    if people.is_empty() {
                        let name = shift.attendees.first().unwrap_or(&shift.title);
                        warn(&format!(
                            "{name:?} in its feed matches nobody; give the person that alias"
                        ));
                    }
                    named.extend(people);
                }
            }
        }

        let (book, mut people) = (self.rulebook().await?, Vec::new());
        for id in named {
            let (is_away, changes) = self.time_off(&book, &id, now).await?;
            until = until.into_iter().chain(changes).min();
            if !is_away && !people.contains(&id) {
                people.push(id);
            }
        }
        if people.is_empty() && record.status.as_ref().is_none_or(|it| it.read_at.is_some()) {
            warn("nobody is on call now, so its fallback is");
        }
        if people.last() != Some(&rotation.fallback) {
            people.push(rotation.fallback);
        }
        Ok(OnCall {
            rotation: rotation.id,
            people,
            until: until.map(Into::into),
            escalate_after: rotation.escalate_after,
            warnings,
        })
    }

    /// Whether the person is away, and until when that is known to hold.
    async fn time_off(
        &self,
        book: &Rulebook,
        id: &str,
        now: Timestamp,
    ) -> Result<(bool, Option<Timestamp>)> {
        let Some(record) = self.people.get(id).await? else { return Ok((true, None)) };
        // A profile that needs mending must not keep an alarm from its person.
        let Ok(shared) = terms_of(book, id, &record) else { return Ok((false, None)) };
        let timeline = book.timeline(&shared, now);
        let spans = timeline.spans_from(now);
        let is_away = spans.first().is_some_and(|span| span.time_off);
        let alike = spans.iter().take_while(|span| span.time_off == is_away);
        Ok((is_away, alike.last().map(|span| instant(span.end))))
    }

    /// Those whom the shift's attendees stand for, or else its title.
    async fn people_of(&self, shift: &FeedOccurrence) -> Result<Vec<String>> {
        let mut people = Vec::new();
        for names in [&shift.attendees, &rotation::names_in_title(&shift.title)] {
            for name in names {
                let found = match self.find_person(name).await? {
                    None if name.contains('@') => self.find_person(&mail_alias(name)).await?,
                    found => found,
                };
                people.extend(found.map(|(id, _)| id));
            }
            if people.is_empty() && !names.is_empty() {
                people = self.directory.people(&self.runtime, names).await?;
            }
            if !people.is_empty() {
                break;
            }
        }
        Ok(people)
    }
}
