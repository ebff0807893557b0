//! Reading the records stream: from its leader where it matters, and in bulk from any replica.

use std::sync::{Arc, Weak};

use async_nats::{StatusCode, header};
use data_encoding::BASE64;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use super::{
    JetStream, PARALLEL_READS,
    layout::Entry,
    link::{code, garbled, in_time},
};
use crate::store::{Listed, Row, StoreError, Table, stored::StoredRow};

const PAGE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// The replica that answered has nothing further.
    pub is_last: bool,
}

/// When the last read of a row was begun, and what it found.
type LastRead = Mutex<Option<(Instant, Option<Row>)>>;

/// Callers that want one row share a read, but only one begun after they asked, so none gets a stale row.
pub struct HotReads(quick_cache::sync::Cache<String, Weak<LastRead>>);

impl Default for HotReads {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(1024))
    }
}

impl HotReads {
    pub async fn share(
        &self,
        subject: &str,
        read: impl Future<Output = Result<Option<Row>, StoreError>>,
    ) -> Result<Option<Row>, StoreError> {
        let asked = Instant::now();
        let last = self.0.get(subject).and_then(|last| last.upgrade()).unwrap_or_else(|| {
            let last = Arc::default();
            self.0.insert(subject.to_owned(), Arc::downgrade(&last));
            last
        });
        in_time(async {
            let mut last = last.lock().await;
            if let Some((_, row)) = last.as_ref().filter(|(begun, _)| *begun > asked) {
                return Ok(row.clone());
            }
            Ok(last.insert((Instant::now(), read.await?)).1.clone())
        })
        .await
    }
}

impl JetStream {
    pub(super) async fn ask_leader(&self, request: Value) -> Result<Option<Entry>, StoreError> {
        #[derive(Deserialize)]
        struct Reply {
            message: Message,
        }
        #[derive(Deserialize)]
        struct Message {
            seq: u64,
            subject: String,
            #[serde(default)]
            data: String,
        }
        let call = format!("STREAM.MSG.GET.{}", self.names.records);
        let Message { seq, subject, data } = match self.link.api::<Reply>(&call, &request).await? {
            Err(refusal) if refusal.code == code::NO_SUCH_MESSAGE => return Ok(None),
            answer => answer?.message,
        };
        self.progress.note(seq);
        let payload = BASE64.decode(data.as_bytes()).map_err(garbled)?.into();
        Ok(Some(Entry { sequence: seq, subject, payload }))
    }

    /// A row or the mark of a deleted one, with its sequence.
    pub(super) async fn last_on(
        &self,
        subject: &str,
    ) -> Result<Option<(u64, StoredRow)>, StoreError> {
        let entry = self.ask_leader(json!({ "last_by_subj": subject, "no_hdr": true })).await?;
        entry.map(|entry| Ok((entry.sequence, entry.stored()?))).transpose()
    }

    /// Up to `limit` messages on `filter` after a sequence, as some replica has them at one moment.
    pub(super) async fn page(
        &self,
        filter: &str,
        after: u64,
        limit: usize,
    ) -> Result<Page, StoreError> {
        let request = json!({
            "seq": after.saturating_add(1),
            "next_by_subj": filter,
            "batch": limit,
            "max_bytes": PAGE_BYTES,
        });
        let lost = |why: &dyn std::fmt::Display| StoreError::Unavailable(format!("NATS: {why}"));
        in_time(async {
            let client = self.link.connected()?;
            let inbox = client.new_inbox();
            let mut replies =
                client.subscribe(inbox.clone()).await.map_err(|error| lost(&error))?;
            let subject = format!("$JS.API.DIRECT.GET.{}", self.names.records);
            let sent = client.publish_with_reply(subject, inbox, request.to_string().into());
            sent.await.map_err(|error| lost(&error))?;

            let mut entries: Vec<Entry> = Vec::new();
            while let Some(reply) = replies.next().await {
                if reply.status == Some(StatusCode::NOT_FOUND) {
                    return Ok(Page { entries, is_last: true });
                }
                let text = |name| {
                    let value = reply.headers.as_ref().and_then(|all| all.get_last(name));
                    value.map(|value| value.as_str()).ok_or_else(|| lost(&"no replica can be read"))
                };
                let number = |name| text(name)?.parse::<u64>().map_err(garbled);
                // Each reply names the one before it, so a lost one shows.
                if number(header::NATS_LAST_SEQUENCE)? != entries.last().map_or(0, |at| at.sequence)
                {
                    break;
                }
                if reply.status.is_some() {
                    let pending = number(header::HeaderName::from_static("Nats-Num-Pending"))?;
                    return Ok(Page { entries, is_last: pending == 0 });
                }
                let sequence = number(header::NATS_SEQUENCE)?;
                let subject = text(header::NATS_SUBJECT)?.to_owned();
                entries.push(Entry { sequence, subject, payload: reply.payload });
            }
            Err(lost(&"a read broke off"))
        })
        .await
    }

    /// The leader gives out one message at a time. A replica's page, which may be stale, says where the
    /// rows are, so that the leader can be asked for what follows each of them at once.
    pub(super) async fn walk(
        &self,
        table: Table,
        mut cursor: u64,
        limit: usize,
    ) -> Result<Vec<Listed>, StoreError> {
        let filter = self.names.rows(table);
        let mut rows = Vec::new();
        while rows.len() < limit {
            let wanted = limit - rows.len();
            let hints = self.page(&filter, cursor, wanted).await?.entries;
            let starts = [cursor].into_iter().chain(hints.iter().map(|entry| entry.sequence));
            let starts: Vec<_> = starts.take(wanted).collect();
            let next_after = |start: u64| {
                let seq = start.saturating_add(1);
                self.ask_leader(json!({ "seq": seq, "next_by_subj": filter, "no_hdr": true }))
            };
            let mut found = stream::iter(starts).map(next_after).buffered(PARALLEL_READS);
            while let Some(entry) = found.try_next().await? {
                let Some(entry) = entry else { return Ok(rows) };
                if entry.sequence > cursor {
                    cursor = entry.sequence;
                    rows.extend(entry.row()?.map(|(key, row)| Listed { cursor, key, row }));
                }
            }
        }
        Ok(rows)
    }
}
