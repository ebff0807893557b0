//! The timer in a row is the truth, and a firing only says "look at this row".
//!
//! A commit that changes a timer also publishes a firing, or a schedule for one. A firing is done with
//! only once its row has no timer, has a changed one, or has been armed again. So a timer always has a
//! firing or a schedule, whichever of them replace each other, and the rescan is for accidents.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::try_join_all};
use jiff::SignedDuration;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{
    JetStream,
    batch::Outgoing,
    layout::urgency,
    link::persist,
    setup::SET_UP_WITHIN,
    workers::{Job, Line},
};
use crate::{
    Clock, Result,
    store::{
        Commit, RETRY_AFTER, Row, Store, StoreError, Table, Timer, TimerQueue, URGENT_SLOTS, Write,
        note_failure, note_lateness, outcome_of,
    },
};

/// The server's scheduler looks no more often than this, so a nearer timer goes straight to a worker.
const SOON: SignedDuration = SignedDuration::from_millis(250);
/// A schedule is not removed with its timer, so none is set further ahead than this.
const FURTHEST: SignedDuration = SignedDuration::from_hours(30 * 24);
const FIRING_SECONDS: u64 = 24 * 3600;

/// A row for each table with timers, whose own timer starts the next rescan of that table.
pub const RESCANS: Table = Table::new("rescans");
const RESCAN_AFTER_START: Duration = Duration::from_secs(30);
const RESCAN_EVERY: Duration = Duration::from_mins(5);
const RESCAN_PAGE: usize = 500;
const OVERDUE: SignedDuration = SignedDuration::from_mins(1);

/// The timers of rows as they were read. A write that leaves one as it is need not arm it again.
pub struct Armed(quick_cache::sync::Cache<String, (u64, Timer)>);

impl Default for Armed {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(8192))
    }
}

impl Armed {
    pub fn note(&self, subject: String, row: Option<&Row>) {
        if let Some(Row { revision, timer: Some(timer), .. }) = row {
            self.0.insert(subject, (*revision, *timer));
        }
    }

    pub fn covers(&self, subject: &str, write: &Write) -> bool {
        let wanted = write.expect.zip(write.timer.map(Timer::as_stored));
        wanted.is_some() && self.0.get(subject) == wanted
    }
}

impl JetStream {
    /// The message that makes `timer` fire.
    pub(super) fn arming(&self, table: Table, key: &str, timer: Timer) -> Outgoing {
        let (now, firing) = (Clock::wall(), self.names.firing(table, timer.urgent, Some(key)));
        if timer.at <= now + SOON {
            return Outgoing::new(firing, key.to_owned()).expiring(FIRING_SECONDS);
        }
        Outgoing::new(self.names.schedule(table, key), key.to_owned())
            .with("Nats-Schedule", format_args!("@at {}", timer.at.min(now + FURTHEST)))
            .with("Nats-Schedule-Target", firing)
            .with("Nats-Schedule-TTL", FIRING_SECONDS)
    }

    /// Starts a rescan of each table soon, and returns the queue that does them.
    pub(super) async fn plan_rescans(
        self: &Arc<Self>,
        queues: &[TimerQueue],
    ) -> Result<TimerQueue, StoreError> {
        let tables: Vec<_> = queues.iter().map(|queue| queue.table.name).collect();
        persist(SET_UP_WITHIN, || self.rescan_in(RESCAN_AFTER_START, &tables)).await?;
        let store = self.clone();
        let rescan = move |table: String| store.clone().rescan(Table::named(&table)).boxed();
        Ok(TimerQueue { table: RESCANS, slots: 1, handler: Arc::new(rescan) })
    }

    async fn rescan_in(&self, wait: Duration, tables: &[&str]) -> Result<(), StoreError> {
        let at = Clock::wall();
        let plan = |table: &&str| Write {
            value: Some("".into()),
            timer: Some(Timer::at(at + wait)),
            ..Write::delete(RESCANS, *table)
        };
        self.commit(Commit { at, writes: tables.iter().map(plan).collect(), events: Vec::new() })
            .await
    }

    /// Fires the timers of `table` that are long overdue.
    async fn rescan(self: Arc<Self>, table: Table) -> Result<()> {
        let (started, filter) = (Instant::now(), self.names.rows(table));
        let mut cursor = 0;
        loop {
            let page = persist(SET_UP_WITHIN, || self.page(&filter, cursor, RESCAN_PAGE)).await?;
            let mut firings = Vec::new();
            for entry in &page.entries {
                cursor = entry.sequence;
                if let Some((key, Row { timer: Some(timer), .. })) = entry.row()?
                    && timer.at < Clock::wall() - OVERDUE
                {
                    firings.push(self.publish(self.arming(table, &key, timer).into()));
                }
            }
            try_join_all(firings).await?;
            if page.is_last {
                // However large the table, rescans take a hundredth of the time.
                let wait = RESCAN_EVERY.max(started.elapsed() * 100);
                return Ok(self.rescan_in(wait, &[table.name]).await?);
            }
        }
    }
}

/// The ordinary and the urgent consumer of a table.
pub fn lines(store: &Arc<JetStream>, queue: TimerQueue) -> [Line; 2] {
    let runner = Arc::new(Runner { store: store.clone(), queue, running: Mutex::default() });
    [false, true].map(|urgent| {
        let (runner, TimerQueue { table, slots, .. }) = (runner.clone(), &runner.queue);
        Line {
            name: format!("timers_{}_{}", table.name, urgency(urgent)),
            subjects: vec![store.names.firing(*table, urgent, None)],
            slots: if urgent { URGENT_SLOTS } else { *slots },
            handle: Box::new(move |job| runner.clone().take(job, urgent).boxed()),
        }
    })
}

struct Runner {
    store: Arc<JetStream>,
    queue: TimerQueue,
    /// The keys being handled, each with the last firing of either urgency that has come meanwhile.
    running: Mutex<HashMap<String, [Option<Job>; 2]>>,
}

impl Runner {
    async fn take(self: Arc<Self>, job: Job, urgent: bool) {
        let key = String::from_utf8_lossy(&job.payload).into_owned();
        match self.running.lock().entry(key.clone()) {
            // It waits without a slot. A firing that it displaces was replaced in the stream too.
            Entry::Occupied(mut waiting) => {
                return waiting.get_mut()[usize::from(urgent)] = Some(job);
            }
            Entry::Vacant(free) => free.insert([None, None]),
        };
        let outcome = self.look_at(&key).await;
        let waiting = self.running.lock().remove(&key);
        let rest = match outcome {
            Ok(()) => {
                job.done().await;
                Duration::ZERO
            }
            Err(error) => {
                note_failure(self.queue.table, &key, &error);
                job.hand_back(RETRY_AFTER).await;
                RETRY_AFTER
            }
        };
        for job in waiting.into_iter().flatten().flatten() {
            job.hand_back(rest).await;
        }
    }

    async fn timer_of(&self, key: &str) -> Result<Option<(u64, Timer)>> {
        let row = self.store.get(self.queue.table, key).await?;
        Ok(row.and_then(|row| Some((row.revision, row.timer?))))
    }

    async fn look_at(&self, key: &str) -> Result<()> {
        let (store, table) = (&self.store, self.queue.table);
        while let Some((revision, timer)) = self.timer_of(key).await? {
            let wait = timer.at.duration_since(Clock::wall());
            if wait > SOON {
                // A schedule that fires while it is being replaced takes its successor with it.
                let schedule = store.arming(table, key, timer);
                let schedule = schedule.only_if(store.names.row(table, key), revision);
                match store.publish(schedule.into()).await {
                    Err(StoreError::Conflict) => continue,
                    outcome => return Ok(outcome?),
                }
            }
            if wait.is_positive() {
                sleep(wait.unsigned_abs()).await;
                continue;
            }
            note_lateness(table, -wait.as_secs_f64());
            outcome_of((self.queue.handler)(key.to_owned())).await?;
            if self.timer_of(key).await?.is_some_and(|(_, left)| left == timer) {
                store.publish(store.arming(table, key, timer).into()).await?;
            }
            break;
        }
        Ok(())
    }
}
