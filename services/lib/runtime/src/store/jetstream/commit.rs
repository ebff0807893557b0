//! A commit is one atomic batch, and each condition is an expected last sequence of a subject.

use std::sync::Arc;

use futures::future::try_join_all;
use prost::Message;
use serde::Deserialize;

use super::{
    JetStream,
    batch::Outgoing,
    layout::{EVENT_SECONDS, TOMBSTONE_SECONDS},
    link::{DEADLINE, Pauses, Silence, code, garbled, in_time, parse},
};
use crate::store::{Commit, StoreError, stored::StoredRow};

pub struct Batch {
    id: u64,
    messages: Arc<Vec<Outgoing>>,
}

impl From<Outgoing> for Batch {
    fn from(message: Outgoing) -> Self {
        Self { id: rand::random(), messages: vec![message].into() }
    }
}

impl JetStream {
    pub(super) fn batch_for(&self, commit: Commit) -> Result<Batch, StoreError> {
        let id: u64 = rand::random();
        let mut messages = Vec::with_capacity(commit.writes.len() + commit.events.len() + 1);
        for write in commit.writes {
            let subject = self.names.row(write.table, &write.key);
            let (expect, deleted) = (write.expect, write.value.is_none());
            let timer = write.timer.filter(|_| !deleted && !self.armed.covers(&subject, &write));
            let timer = timer.map(|timer| self.arming(write.table, &write.key, timer));

            let stored = StoredRow { commit: id, ..StoredRow::of(write, commit.at) };
            let mut row = Outgoing::new(subject.clone(), stored.encode_to_vec());
            if deleted {
                row = row.expiring(TOMBSTONE_SECONDS);
            }
            if let Some(revision) = expect {
                row = row.only_if(subject, revision);
            }
            messages.push(row);
            messages.extend(timer);
        }
        for (place, event) in commit.events.iter().enumerate() {
            let subject = self.names.event(&event.topic, &format!("{id:x}-{place}"));
            let json = serde_json::to_vec(event).map_err(garbled)?;
            messages.push(Outgoing::new(subject, json).expiring(EVENT_SECONDS));
        }
        Ok(Batch { id, messages: messages.into() })
    }

    pub(super) async fn publish(&self, batch: Batch) -> Result<(), StoreError> {
        if batch.messages.is_empty() {
            return Ok(());
        }
        self.publish_at(batch).await.map(|sequence| self.progress.note(sequence))
    }

    /// Returns a sequence that the batch was stored at. It is sent again only when it certainly was
    /// not stored: after silence the answer is `Unavailable`, and never `Conflict`.
    pub(super) async fn publish_at(&self, mut batch: Batch) -> Result<u64, StoreError> {
        #[derive(Deserialize)]
        struct Stored {
            seq: u64,
        }
        in_time(async {
            let mut pauses = Pauses::within(DEADLINE);
            let (mut alone, mut stepwise) = (false, false);
            loop {
                let answer = if std::mem::replace(&mut alone, true) {
                    self.link.send(&Vec::from_iter(&*batch.messages), stepwise).await
                } else {
                    self.link.send_shared(batch.messages.clone()).await
                };
                let refusal = match answer {
                    Ok(reply) => match parse::<Stored>(&reply)? {
                        Ok(stored) => return Ok(stored.seq),
                        Err(refusal) => refusal,
                    },
                    Err(unheard @ Silence::Unheard(_)) => {
                        pauses.wait_or(unheard.into()).await?;
                        continue;
                    }
                    Err(unknown) => return Err(unknown.into()),
                };
                match refusal.code {
                    code::WRONG_SEQUENCE | code::SUBJECT_BUSY => {
                        if let Some(sequence) = self.recheck(&mut batch).await? {
                            return Ok(sequence);
                        }
                    }
                    code::ACCOUNT_FULL | code::SERVER_FULL => {
                        let problem = format!("NATS has no storage left: {}", refusal.description);
                        return Err(StoreError::Unavailable(problem));
                    }
                    code::BATCH_INCOMPLETE => stepwise = true,
                    _ => {}
                }
                pauses.wait_or(refusal.into()).await?;
            }
        })
        .await
    }

    /// Finds out what a wrong sequence meant, since the server also says so about a write that is only
    /// under way, and about a deleted row's mark. Returns a sequence if the batch is stored after all,
    /// which happens when a deposed leader answers before the real one.
    async fn recheck(&self, batch: &mut Batch) -> Result<Option<u64>, StoreError> {
        let messages = Arc::make_mut(&mut batch.messages);
        let conditions = messages.iter_mut().filter_map(|message| message.condition.as_mut());
        let conditions: Vec<_> = conditions.collect();
        let found = try_join_all(conditions.iter().map(|on| self.last_on(&on.row))).await?;
        if let Some((sequence, _)) = found.iter().flatten().find(|(_, row)| row.commit == batch.id)
        {
            return Ok(Some(*sequence));
        }
        for (condition, found) in conditions.into_iter().zip(found) {
            let (sequence, stored) = found.unwrap_or_default();
            if condition.revision != if stored.value.is_some() { sequence } else { 0 } {
                return Err(StoreError::Conflict);
            }
            condition.sequence = sequence;
        }
        Ok(None)
    }
}
