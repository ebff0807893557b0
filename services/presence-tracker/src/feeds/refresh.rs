//! Reading a feed again, on its timer or when asked.

use daybeat_calendar::Zone;
use daybeat_proto::records::v1::FeedRecord;
use daybeat_proto::v1::Feed;
use daybeat_runtime::Result;
use daybeat_runtime::outbound::Failure;
use tonic::Status;

use super::{Shelf, announce, fetch, pagerduty};
use crate::policy::feed::{self, Version};
use crate::policy::occurrences;
use crate::tracker::{Tracker, terms_of};

impl Tracker {
    pub async fn refresh_if_due(&self, shelf: &Shelf, id: &str) -> Result<()> {
        let Some(record) = shelf.records.get(id).await? else { return Ok(()) };
        let next_refresh = record.status.as_ref().and_then(|status| status.next_refresh);
        if next_refresh.is_some_and(|at| at.get() <= self.runtime.now()) {
            self.refresh(shelf, id, &record, false).await?;
        }
        Ok(())
    }

    /// A feed that cannot be read is no error here: it keeps its last good version, and says why.
    pub async fn refresh(
        &self,
        shelf: &Shelf,
        id: &str,
        seen: &FeedRecord,
        accept_empty: bool,
    ) -> Result<()> {
        if seen.feed.is_none() {
            return Err(Status::failed_precondition(format!(
                "the {} {id} has no feed",
                shelf.noun
            )));
        }
        let read = &self.read_feed(&self.whole_feed(shelf, id, seen).await?, seen).await?;
        let refreshed = shelf.records.update(id, |txn| {
            Box::pin(async move {
                // Whoever changed the settings meanwhile has seen to reading under them.
                if !feed::has_same_settings(&txn.record, seen) {
                    return Ok(None);
                }
                let before = txn.record.clone();
                feed::take_in(&mut txn.record, read.clone(), accept_empty, txn.now);
                announce(txn, id, &before);
                Ok(Some((
                    before.status.unwrap_or_default(),
                    txn.record.status.clone().unwrap_or_default(),
                )))
            })
        });
        let kind = shelf.noun;
        match refreshed.await? {
            Some((_, after)) if !after.problem.is_empty() => {
                let problem = after.problem;
                tracing::warn!(kind, id, problem, "a feed fails, and keeps its last good version");
            }
            Some((before, _)) if !before.problem.is_empty() => {
                tracing::info!(kind, id, "a feed works again")
            }
            _ => {}
        }
        Ok(())
    }

    /// The outer error is Daybeat's own, and the inner one the feed's.
    pub(super) async fn read_feed(
        &self,
        feed: &Feed,
        owner: &FeedRecord,
    ) -> Result<Result<Version, Failure>> {
        let now = self.runtime.now();
        if let Some(settings) = &feed.pagerduty {
            return Ok(pagerduty::read(settings, now).await);
        }
        let bytes = match fetch::bytes(feed).await {
            Ok(bytes) => bytes,
            Err(failure) => return Ok(Err(failure)),
        };
        let (feed, kind, home) = (feed.clone(), feed::kind(owner), self.home_zone(owner).await?);
        // The work goes on if its caller hangs up, so it holds the turn itself.
        let turn = self.parsing.clone().lock_owned().await;
        let read = move || {
            let _turn = turn;
            occurrences::read(&bytes, &feed, kind, home.as_ref(), now)
        };
        let read = tokio::task::spawn_blocking(read).await;
        let read =
            read.map_err(|error| Status::internal(format!("reading a feed broke off: {error}")))?;
        Ok(read.map_err(|problem| format!("it {problem}").into()))
    }

    async fn home_zone(&self, owner: &FeedRecord) -> Result<Option<Zone>> {
        let book = self.rulebook().await?;
        if let Some([id]) = owner.calendar.as_ref().map(|calendar| &calendar.people[..])
            && let Some(person) = self.people.get(id).await?
            && let Ok(shared) = terms_of(&book, id, &person)
        {
            return Ok(Some(shared.terms.schedule.zone().clone()));
        }
        let own =
            owner.rotation.as_ref().and_then(|rotation| Zone::parse(&rotation.time_zone).ok());
        Ok(own.or(book.team.zone.clone()))
    }
}
