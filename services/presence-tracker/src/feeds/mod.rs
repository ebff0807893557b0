//! Keeping calendars and rotations, each with the last good version of its feed.

mod fetch;
mod pagerduty;
mod refresh;
mod settings;

use daybeat_proto::records::v1::{FeedRecord, FeedText};
use daybeat_proto::v1::{Feed, Page};
use daybeat_runtime::input::{cursor_of, excerpt, invalid, page_size};
use daybeat_runtime::store::decode;
use daybeat_runtime::{Caller, Records, Result, Runtime, Table, Timer, Txn, id, topic};
use tonic::Status;

pub use settings::shown;

use crate::policy::feed;
use crate::tracker::Tracker;

const TEXTS: Table = Table::new("feed_texts");
/// Few, since a record can be large.
const PAGE: usize = 50;

/// The calendars, or the rotations.
pub struct Shelf {
    pub table: Table,
    noun: &'static str,
    pub records: Records<FeedRecord>,
}

impl Shelf {
    pub fn new(runtime: &Runtime, table: Table, noun: &'static str) -> Self {
        Self { table, noun, records: Records::new(runtime, table) }
    }

    pub async fn get(&self, id: &str) -> Result<FeedRecord> {
        self.records.get(id).await?.ok_or_else(|| self.unknown(id))
    }

    pub async fn remove(&self, id: &str) -> Result<()> {
        self.change(id, |_| false).await?.then_some(()).ok_or_else(|| self.unknown(id))
    }

    /// Edits a record, and removes it if `keep` says no. Returns whether there was one.
    pub async fn change(
        &self,
        id: &str,
        keep: impl Fn(&mut FeedRecord) -> bool + Sync,
    ) -> Result<bool> {
        let keep = &keep;
        let changed = self.records.update(id, |txn| {
            Box::pin(async move {
                if !txn.exists() {
                    return Ok(false);
                }
                let before = txn.record.clone();
                if !keep(&mut txn.record) {
                    txn.record = FeedRecord::default();
                    txn.delete(TEXTS, &self.text_key(id));
                    txn.delete_record();
                }
                announce(txn, id, &before);
                Ok(true)
            })
        });
        changed.await
    }

    fn text_key(&self, id: &str) -> String {
        format!("{}/{id}", self.noun)
    }

    fn unknown(&self, id: &str) -> Status {
        let (noun, id) = (self.noun, excerpt(id, 70));
        Status::not_found(format!("there is no {noun} {id:?}; add it first, or check the id"))
    }
}

impl Tracker {
    /// Saves `given`, which has its calendar or rotation, and its feed as the caller wrote it.
    pub async fn shelve(
        &self,
        caller: &Caller,
        shelf: &Shelf,
        id: &str,
        mut given: FeedRecord,
    ) -> Result<FeedRecord> {
        let stored = shelf.records.get(id).await?.unwrap_or_default();
        let stored_feed = self.whole_feed(shelf, id, &stored).await?;
        let mut version = None;
        if let Some(mut feed) = given.feed.take() {
            settings::check(caller, &mut feed, &stored_feed, given.rotation.is_some())?;
            // A service that is down must stop neither a start nor an edit of something else.
            let is_known = feed == stored_feed && feed::kind(&given) == feed::kind(&stored);
            if !settings::is_remote(&feed) || !(is_known || *caller == Caller::Config) {
                let read = self.read_feed(&feed, &given).await?;
                version =
                    Some(read.map_err(|failure| invalid(settings::source_field(&feed), failure))?);
            }
            given.feed = Some(feed);
        }
        let text = given.feed.as_mut().map(|feed| &mut feed.text).filter(|text| !text.is_empty());
        let text = text.map(|text| {
            let digest = id::derived("text", &[text]);
            FeedText { text: std::mem::replace(text, digest) }
        });

        let (given, version, text) = (&given, &version, &text);
        let saved = shelf.records.update(id, |txn| {
            Box::pin(async move {
                let before = txn.record.clone();
                if before.feed != given.feed {
                    match text {
                        Some(text) => txn.put(TEXTS, &shelf.text_key(id), text),
                        None => txn.delete(TEXTS, &shelf.text_key(id)),
                    }
                }
                feed::resettle(&mut txn.record, given, txn.now);
                txn.record.from_config = before.from_config || *caller == Caller::Config;
                if let Some(version) = version {
                    // A restart saves the same file again, and must not pass for consent to its emptying.
                    let accept_empty = before.feed != given.feed;
                    feed::take_in(&mut txn.record, Ok(version.clone()), accept_empty, txn.now);
                }
                announce(txn, id, &before);
                Ok(txn.record.clone())
            })
        });
        saved.await
    }

    /// The record's feed, with its uploaded text in place of the digest.
    async fn whole_feed(&self, shelf: &Shelf, id: &str, record: &FeedRecord) -> Result<Feed> {
        let mut feed = record.feed.clone().unwrap_or_default();
        if !feed.text.is_empty() {
            let row = self.runtime.get::<FeedText>(TEXTS, &shelf.text_key(id)).await?;
            feed.text = row.unwrap_or_default().text;
        }
        Ok(feed)
    }

    /// One page of a shelf, and the token of the next. A scan would read too many large records at once.
    pub async fn page_of(&self, shelf: &Shelf, page: &Page) -> Result<(Vec<FeedRecord>, String)> {
        let (cursor, size) = (cursor_of(&page.page_token)?, page_size(page.page_size).min(PAGE));
        let mut rows = self.runtime.store().list(shelf.table, cursor, size + 1).await?;
        let next = rows.get(size).map(|_| rows[size - 1].cursor.to_string()).unwrap_or_default();
        rows.truncate(size);
        let records = rows.iter().map(|listed| decode(shelf.table, &listed.row.value));
        Ok((records.collect::<Result<_>>()?, next))
    }

    /// Every rotation, without its shifts.
    pub async fn all_rotations(&self) -> Result<Vec<FeedRecord>> {
        let (mut page, mut all) = (Page::default(), Vec::new());
        loop {
            let records;
            (records, page.page_token) = self.page_of(&self.rotations, &page).await?;
            all.extend(records.into_iter().map(|it| FeedRecord { occurrences: Vec::new(), ..it }));
            if page.page_token.is_empty() {
                // A row that is written during a walk can be met twice.
                all.sort_by(|a, b| feed::id(a).cmp(feed::id(b)));
                all.dedup_by(|a, b| feed::id(a) == feed::id(b));
                return Ok(all);
            }
        }
    }
}

/// Sets the record's timer and, if people's calendars change with it, gives it a new edition.
fn announce(txn: &mut Txn<'_, FeedRecord>, id: &str, before: &FeedRecord) {
    let next_refresh = txn.record.status.as_ref().and_then(|status| status.next_refresh);
    txn.timer = next_refresh.map(|at| Timer::at(at.get()));
    if txn.record != *before && (before.rotation.is_some() || txn.record.rotation.is_some()) {
        txn.publish(topic::ROTATION_CHANGED, id);
    }
    if feed::differs_for_people(before, &txn.record) {
        txn.record.edition = id::fresh("edition", txn.now);
        txn.publish(topic::CALENDAR_CHANGED, id);
    }
}
