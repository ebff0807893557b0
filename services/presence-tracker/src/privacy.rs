//! Exporting all that is held about a person, and erasing it.

use daybeat_calendar::Period;
use daybeat_proto::records::v1::{FeedRecord, UtteranceRecord};
use daybeat_proto::v1::{self, Activity, CalendarKind, PresenceExport, Rotation};
use daybeat_runtime::input::{MAX_REQUEST, bad_page_token, cursor_of};
use daybeat_runtime::store::decode;
use daybeat_runtime::{Caller, Result};
use prost::Message;
use tonic::Status;

use crate::activity::{utterance_keys, utterance_prefix};
use crate::calendars;
use crate::policy::activity::active_half_hours;
use crate::policy::feed::leave;
use crate::policy::occurrences::period_of;
use crate::tracker::{Tracker, UTTERANCES};

/// Each can take a copy with it, and a change holds 500 writes.
const UTTERANCES_AT_ONCE: u64 = 200;

impl Tracker {
    pub async fn export(
        &self,
        caller: &Caller,
        id: &str,
        page_token: &str,
    ) -> Result<PresenceExport> {
        let (book, record) = (self.rulebook().await?, self.person(id).await?);
        let (prefix, count) = (utterance_prefix(id, &record), record.utterance_count);
        let mut export = PresenceExport::default();
        let mut left = if page_token.is_empty() { count } else { cursor_of(page_token)? };
        if left > count {
            return Err(bad_page_token());
        }
        if page_token.is_empty() {
            let activity = record.activity.clone().unwrap_or_default();
            export.active_half_hours = active_half_hours(&activity);
            export.reply_routes = activity.reply_routes;
            export.added_at = activity.added_at;
            export.contacts = (activity.contacts.into_iter())
                .map(|it| Activity {
                    id: id.to_owned(),
                    at: it.at,
                    agent: it.agent,
                    ..Activity::default()
                })
                .collect();
            export.person = Some(self.show(caller, &book, record)?);
            for calendar in book.team.calendars.naming(id) {
                let Some(record) = self.calendars.records.get(&calendar.id).await? else {
                    continue;
                };
                export.time_off.extend(time_off_in(&record));
                // Who else it applies to is not this person's data.
                export
                    .calendars
                    .push(v1::Calendar { people: vec![id.to_owned()], ..calendars::shown(record) });
            }
            export.rotations =
                self.rotations_naming(id).await?.into_iter().map(|it| it.id).collect();
        }

        let mut bytes = 0;
        while left > 0 && bytes < MAX_REQUEST {
            let keys = utterance_keys(&prefix, left, UTTERANCES_AT_ONCE);
            for row in self.runtime.store().get_many(UTTERANCES, &keys).await? {
                if bytes >= MAX_REQUEST {
                    break;
                }
                left -= 1;
                let Some(row) = row else { continue };
                let said =
                    decode::<UtteranceRecord>(UTTERANCES, &row.value)?.activity.unwrap_or_default();
                bytes += said.encoded_len();
                export.utterances.push(said);
            }
        }
        export.next_page_token = if left > 0 { left.to_string() } else { String::new() };
        Ok(export)
    }

    /// The person's own row goes after all that names them, so a call that broke off can be repeated.
    pub async fn erase(&self, id: &str) -> Result<()> {
        self.person(id).await?;
        let rotations = self.rotations_naming(id).await?;
        if let Some(rotation) = rotations.iter().find(|rotation| rotation.fallback == id) {
            return Err(Status::failed_precondition(format!(
                "{id} is the fallback of the rotation {}; give it another fallback first",
                rotation.id
            )));
        }
        for rotation in rotations {
            self.rotations.change(&rotation.id, |record| leave(record, id)).await?;
        }
        let book = self.rulebook().await?;
        for calendar in book.team.calendars.naming(id) {
            self.calendars.change(&calendar.id, |record| leave(record, id)).await?;
            self.bring_into_force(&calendar.id).await?;
        }
        self.erase_utterances(&self.remove_person(id).await?).await
    }

    /// Deletes the rows whose keys begin with `prefix`. After a crash, a timer takes the work up again.
    pub async fn erase_utterances(&self, prefix: &str) -> Result<()> {
        loop {
            let batch = self.erasures.update(prefix, |txn| {
                Box::pin(async move {
                    let keys = utterance_keys(prefix, txn.record.left, UTTERANCES_AT_ONCE);
                    let rows = txn.get_many::<UtteranceRecord>(UTTERANCES, &keys).await?;
                    for (key, row) in keys.iter().zip(rows) {
                        let Some(row) = row else { continue };
                        txn.delete(UTTERANCES, key);
                        if !row.copy.is_empty() {
                            txn.delete(UTTERANCES, &row.copy);
                        }
                    }
                    txn.record.left -= keys.len() as u64;
                    if txn.record.left == 0 {
                        txn.delete_record();
                    }
                    Ok(txn.record.left)
                })
            });
            if batch.await? == 0 {
                return Ok(());
            }
        }
    }

    async fn rotations_naming(&self, id: &str) -> Result<Vec<Rotation>> {
        let names = |rotation: &Rotation| {
            let covers = rotation.overrides.iter().map(|cover| &cover.person);
            rotation.members.iter().chain(covers).chain([&rotation.fallback]).any(|each| each == id)
        };
        Ok(self
            .all_rotations()
            .await?
            .into_iter()
            .filter_map(|it| it.rotation)
            .filter(names)
            .collect())
    }
}

fn time_off_in(record: &FeedRecord) -> impl Iterator<Item = v1::Period> {
    let calendar =
        record.calendar.iter().filter(|calendar| calendar.kind() == CalendarKind::TimeOff);
    calendar.flat_map(|calendar| {
        record.occurrences.iter().map(|occurrence| {
            let (from, to) = match period_of(occurrence) {
                Period::Days(days) => (days.first().to_string(), days.last().to_string()),
                Period::Exact(during) => (during.start.to_string(), during.end.to_string()),
            };
            v1::Period { from, to, note: calendar.id.clone() }
        })
    })
}
