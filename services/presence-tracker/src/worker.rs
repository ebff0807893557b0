//! Timers and events: tier changes, feeds, work that a crash cut off, gauges and old utterances.

use std::sync::Arc;

use daybeat_calendar::Region;
use daybeat_proto::records::v1::{PersonRecord, UtteranceRecord};
use daybeat_proto::v1::{Person, Tier};
use daybeat_runtime::history::{Fate, Sweeper};
use daybeat_runtime::store::decode;
use daybeat_runtime::{Result, topic};
use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};

use crate::policy::calendars::lacks_holidays;
use crate::policy::feed;
use crate::tracker::{
    CALENDARS, ERASURES, IMPORTS, PEOPLE, ROTATIONS, Tracker, UTTERANCES, settle_tier, terms_of,
    year_of,
};

const SLOTS: usize = 64;
/// Few, since each can hold a large feed in memory.
const FEED_SLOTS: usize = 4;

pub fn register(tracker: &Arc<Tracker>) {
    let runtime = &tracker.runtime;
    let this = tracker.clone();
    runtime.on_timer(PEOPLE, SLOTS, move |id| review(this.clone(), id));
    let this = tracker.clone();
    runtime.subscribe("presence_tiers", &[topic::TEAM_CHANGED], move |_| {
        review_everyone(this.clone())
    });

    let this = tracker.clone();
    runtime.on_timer(CALENDARS, FEED_SLOTS, move |id| {
        let this = this.clone();
        async move { this.refresh_if_due(&this.calendars, &id).await }
    });
    let this = tracker.clone();
    runtime.on_timer(ROTATIONS, FEED_SLOTS, move |id| {
        let this = this.clone();
        async move { this.refresh_if_due(&this.rotations, &id).await }
    });
    let this = tracker.clone();
    runtime.subscribe("presence_calendars", &[topic::CALENDAR_CHANGED], move |event| {
        let this = this.clone();
        async move { this.bring_into_force(&event.key).await }
    });
    let this = tracker.clone();
    runtime.on_timer(ERASURES, 1, move |prefix| {
        let this = this.clone();
        async move { this.erase_utterances(&prefix).await }
    });
    let this = tracker.clone();
    runtime.on_timer(IMPORTS, 1, move |key| {
        let this = this.clone();
        async move { this.resume_import(&key).await }
    });

    let this = tracker.clone();
    runtime.on_census(move || count_people(this.clone()));
    let this = tracker.clone();
    runtime.on_census(move || count_stale_feeds(this.clone()));

    runtime.keep_history(UTTERANCES, OldUtterances(tracker.clone()));
}

async fn review(tracker: Arc<Tracker>, id: String) -> Result<()> {
    let (id, book) = (&id, &*tracker.rulebook().await?);
    let reviewed = tracker.people.update(id, |txn| {
        Box::pin(async move {
            if !txn.exists() {
                return Ok(());
            }
            match terms_of(book, id, &txn.record) {
                Ok(shared) => settle_tier(txn, id, &shared.terms),
                // Mending the profile or the team reviews the person again.
                Err(problem) => {
                    tracing::warn!(
                        person = id,
                        problem = problem.message(),
                        "cannot work out a tier"
                    );
                    txn.timer = None;
                }
            }
            Ok(())
        })
    });
    reviewed.await
}

/// New settings can move anyone's tier or timer.
async fn review_everyone(tracker: Arc<Tracker>) -> Result<()> {
    let mut cursor = 0;
    while let Some(people) = tracker.runtime.next_rows::<PersonRecord>(PEOPLE, &mut cursor).await? {
        try_join_all(people.into_iter().map(|(id, _)| review(tracker.clone(), id))).await?;
    }
    Ok(())
}

async fn count_people(tracker: Arc<Tracker>) -> Result<()> {
    let mut counts: Vec<_> = Tier::all().map(|tier| (tier, 0_u32)).collect();
    let (book, year) = (tracker.rulebook().await?, year_of(tracker.runtime.now()));
    let (mut cursor, mut unconfirmed) = (0, 0_u32);
    while let Some(people) = tracker.runtime.next_rows::<PersonRecord>(PEOPLE, &mut cursor).await? {
        for (id, record) in &people {
            let region = decode::<Person>(PEOPLE, &record.terms)?.region;
            let region = (!region.is_empty()).then(|| Region::parse(&region).ok()).flatten();
            let calendars = book.team.calendars.applying_to(id, region.as_ref());
            unconfirmed += u32::from(lacks_holidays(region.as_ref(), &calendars, year));
        }
        for (tier, count) in &mut counts {
            *count += people.iter().filter(|(_, record)| record.tier() == *tier).count() as u32;
        }
    }
    for (tier, count) in counts {
        let label = if tier == Tier::Unspecified {
            "untracked".to_owned()
        } else {
            tier.name().to_lowercase()
        };
        metrics::gauge!("daybeat_people", "tier" => label).set(count);
    }
    metrics::gauge!("daybeat_people_with_unconfirmed_holidays").set(unconfirmed);
    Ok(())
}

async fn count_stale_feeds(tracker: Arc<Tracker>) -> Result<()> {
    let (book, rotations) = (tracker.rulebook().await?, tracker.all_rotations().await?);
    for (kind, count) in [
        ("calendar", book.team.calendars.by_id.values().filter(|it| it.is_failing).count()),
        ("rotation", rotations.iter().filter(|it| feed::is_failing(it)).count()),
    ] {
        metrics::gauge!("daybeat_feeds_stale", "kind" => kind).set(count as u32);
    }
    Ok(())
}

struct OldUtterances(Arc<Tracker>);

#[async_trait::async_trait]
impl Sweeper for OldUtterances {
    async fn keep_for(&self) -> Result<SignedDuration> {
        Ok(self.0.rulebook().await?.team.history.get())
    }

    async fn fate(&self, _: &str, value: &[u8], horizon: Timestamp) -> Result<Fate> {
        let stored_at = decode::<UtteranceRecord>(UTTERANCES, value)?.stored_at.unwrap_or_default();
        Ok(if stored_at.get() < horizon { Fate::Remove(Vec::new()) } else { Fate::Young })
    }
}
