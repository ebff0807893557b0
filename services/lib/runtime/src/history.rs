//! Removes old history, a page at a time, and never because the clock jumped.

use std::{collections::HashSet, sync::Arc};

use daybeat_proto::records::v1::SweepProgress;
use jiff::{SignedDuration, Timestamp};

use crate::{
    Records, Result, Runtime,
    store::{Commit, Listed, MAX_WRITES, Store, Table, Timer, Write},
};

const PERIOD: SignedDuration = SignedDuration::from_hours(6);
/// A sweep later than this follows downtime or a jump of the clock, which look the same.
const LATE: SignedDuration = SignedDuration::from_hours(1);
/// More than the period, so that a machine that is often off still catches up.
const MOST_PER_SWEEP: SignedDuration = SignedDuration::from_hours(48);
const PAGE: usize = 200;
const KEY: &str = "sweep";

pub enum Fate {
    /// It was created at or after the horizon, and so were all the rows after it.
    Young,
    /// It is old but still needed.
    Keep,
    /// Delete it and these rows that belong to it in one commit, unless it has changed meanwhile. If they
    /// are [`MAX_WRITES`] or more, some go before that check, so they must never be needed again.
    Remove(Vec<Write>),
}

#[async_trait::async_trait]
pub trait Sweeper: Send + Sync + 'static {
    /// How long history is kept.
    async fn keep_for(&self) -> Result<SignedDuration>;

    async fn fate(&self, key: &str, value: &[u8], horizon: Timestamp) -> Result<Fate>;
}

pub(crate) struct Janitor {
    /// Never empty.
    duties: Vec<(Table, Box<dyn Sweeper>)>,
    progress: Records<SweepProgress>,
    store: Arc<dyn Store>,
}

impl Janitor {
    pub fn register(runtime: &Runtime, duties: Vec<(Table, Box<dyn Sweeper>)>) -> Arc<Self> {
        let own_table = Table::named(&format!("{}_sweep", duties[0].0.name));
        let progress = Records::new(runtime, own_table);
        let janitor = Arc::new(Self { duties, progress, store: runtime.store().clone() });
        let worker = janitor.clone();
        runtime.on_timer(own_table, 1, move |_| worker.clone().sweep());
        janitor
    }

    pub async fn arm(&self) -> Result<()> {
        self.progress
            .update(KEY, |txn| {
                Box::pin(async move {
                    txn.record.trusted_now.get_or_insert(txn.now.into());
                    // A timer that a jumped clock set lies too far ahead.
                    let latest = after(txn.now, PERIOD);
                    txn.timer =
                        Some(Timer::at(txn.timer.map_or(latest, |timer| timer.at.min(latest))));
                    Ok(())
                })
            })
            .await
    }

    async fn sweep(self: Arc<Self>) -> Result<()> {
        let this = &*self;
        // Removing is safe to repeat, so it may happen inside a change that can run twice.
        this.progress
            .update(KEY, |txn| {
                Box::pin(async move {
                    let Some(due) = txn.timer.map(|timer| timer.at).filter(|due| *due <= txn.now)
                    else {
                        return Ok(());
                    };
                    if txn.now.duration_since(due) > LATE {
                        txn.timer = Some(Timer::at(after(txn.now, LATE)));
                        return Ok(());
                    }
                    let mut trusted = txn.record.trusted_now.unwrap_or_default().get();
                    if (txn.record.place, txn.record.cursor) == (0, 0) {
                        trusted = txn.now.min(after(trusted, MOST_PER_SWEEP));
                        txn.record.trusted_now = Some(trusted.into());
                    }
                    for (table, sweeper) in this.duties.iter().skip(txn.record.place as usize) {
                        let keep_for = sweeper.keep_for().await?;
                        let horizon = trusted.checked_sub(keep_for).unwrap_or(Timestamp::MIN);
                        let removed = this.remove_page(
                            *table,
                            &**sweeper,
                            txn.record.cursor,
                            horizon,
                            txn.now,
                        );
                        txn.record.cursor = removed.await?;
                        if txn.record.cursor != 0 {
                            txn.timer = Some(Timer::at(txn.now));
                            return Ok(());
                        }
                        txn.record.place += 1;
                    }
                    txn.record.place = 0;
                    txn.timer = Some(Timer::at(after(txn.now, PERIOD)));
                    Ok(())
                })
            })
            .await
    }

    /// Returns where to go on, or 0 when the sweep is done.
    async fn remove_page(
        &self,
        table: Table,
        sweeper: &dyn Sweeper,
        cursor: u64,
        horizon: Timestamp,
        now: Timestamp,
    ) -> Result<u64> {
        let page = self.store.list(table, cursor, PAGE).await?;
        let mut next = if page.len() == PAGE { page[PAGE - 1].cursor } else { 0 };
        let (mut batches, mut doomed) = (Vec::<Vec<Write>>::new(), HashSet::new());
        for Listed { key, row, .. } in page {
            match sweeper.fate(&key, &row.value, horizon).await? {
                Fate::Young => {
                    next = 0;
                    break;
                }
                Fate::Keep => {}
                Fate::Remove(mut writes) => {
                    // Rows may share a belonging, and a commit writes no row twice.
                    writes.retain(|write| doomed.insert((write.table, write.key.clone())));
                    writes.push(Write { expect: Some(row.revision), ..Write::delete(table, key) });
                    match batches.last_mut() {
                        Some(last) if last.len() + writes.len() <= MAX_WRITES => {
                            last.extend(writes)
                        }
                        _ => batches.push(writes),
                    }
                }
            }
        }
        for writes in batches.iter().flat_map(|batch| batch.chunks(MAX_WRITES)) {
            self.store
                .commit(Commit { at: now, writes: writes.to_vec(), events: Vec::new() })
                .await?;
        }
        Ok(next)
    }
}

fn after(instant: Timestamp, span: SignedDuration) -> Timestamp {
    instant.checked_add(span).unwrap_or(Timestamp::MAX)
}
