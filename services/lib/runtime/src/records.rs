//! Read, change, compare-and-set. Changes to one key queue inside the process and share a commit.

use std::{
    collections::HashMap,
    marker::PhantomData,
    mem,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use prost::Message;
use tonic::Status;

use crate::{
    Clock, Result, Runtime,
    store::{Commit, MAX_VALUE, MAX_WRITES, Row, Store, StoreError, Table, Timer, Write, decode},
    txn::{Staged, Txn},
};

/// Replicas' clocks differ by less than this. A record from further ahead was written by a clock that
/// had jumped, and following it would freeze the record's time.
const MAX_SKEW: SignedDuration = SignedDuration::from_mins(5);
const MAX_CONFLICTS: u32 = 40;
const MAX_SHARED_BYTES: usize = 4 << 20;

type Outcome = Arc<OnceLock<Result<(), StoreError>>>;

/// Changes that will be committed together, with the record as they leave it.
struct Group {
    revision: u64,
    value: Option<Bytes>,
    timer: Option<Timer>,
    at: Timestamp,
    changed: bool,
    staged: Staged,
    outcome: Outcome,
}

#[derive(Default)]
struct Slot {
    open: Option<Group>,
    /// Kept here so that whoever comes next finishes it if its caller hangs up.
    committing: Option<Shared<BoxFuture<'static, ()>>>,
}

type Slots = Mutex<HashMap<String, Arc<tokio::sync::Mutex<Slot>>>>;

/// The records of one table. A process makes one for the table and shares it.
pub struct Records<R> {
    table: Table,
    clock: Clock,
    store: Arc<dyn Store>,
    slots: Slots,
    kind: PhantomData<fn() -> R>,
}

/// A place in a key's queue. The last to leave removes the queue.
struct Ticket<'a> {
    slots: &'a Slots,
    key: &'a str,
    slot: Option<Arc<tokio::sync::Mutex<Slot>>>,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut slots = self.slots.lock();
        if self.slot.take().is_some_and(|slot| Arc::strong_count(&slot) == 2) {
            slots.remove(self.key);
        }
    }
}

impl<R: Message + Default> Records<R> {
    pub fn new(runtime: &Runtime, table: Table) -> Self {
        let (clock, store) = (runtime.clock().clone(), runtime.store().clone());
        Self { table, clock, store, slots: Mutex::default(), kind: PhantomData }
    }

    /// The record as it was last committed.
    pub async fn get(&self, key: &str) -> Result<Option<R>> {
        self.store.get(self.table, key).await?.map(|row| decode(self.table, &row.value)).transpose()
    }

    /// Runs `change` on the record and returns its result once that is on disk. An error stores nothing,
    /// and neither does a change that leaves all as it was, so this also serves for consistent reads.
    ///
    /// After a conflict `change` runs again, so it must act on nothing but its [`Txn`]. It holds up other
    /// changes to the key, so calls to other services belong before it.
    ///
    /// ```ignore
    /// records.update(&id, |txn| Box::pin(async move { txn.record.count += 1; Ok(()) })).await?;
    /// ```
    pub async fn update<'env, T, F>(&self, key: &str, mut change: F) -> Result<T>
    where
        F: for<'t> FnMut(&'t mut Txn<'env, R>) -> BoxFuture<'t, Result<T>>,
    {
        let slot = self.slots.lock().entry(key.to_owned()).or_default().clone();
        let ticket = Ticket { slots: &self.slots, key, slot: Some(slot) };
        let Some(slot) = &ticket.slot else { unreachable!("the ticket was just filled") };

        for conflicts in 0..MAX_CONFLICTS {
            let (result, pending) = self.stage(key, &mut *slot.lock().await, &mut change).await?;
            // The lock is fair, so all who queued meanwhile add their changes before this commits.
            if let Pending::Commit(outcome) = &pending {
                let mut slot = slot.lock().await;
                Self::finish_commit(&mut slot).await;
                if outcome.get().is_none() {
                    self.commit(key, &mut slot).await;
                }
            }
            match pending.outcome() {
                Ok(()) => return result,
                // Replicas that retry in step would collide again.
                Err(StoreError::Conflict) if conflicts > 0 && !self.clock.is_test() => {
                    let ceiling = 1000 << conflicts.min(6);
                    tokio::time::sleep(Duration::from_micros(rand::random_range(0..ceiling))).await;
                }
                Err(StoreError::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Err(Status::unavailable("too many changes to one record at once; try again"))
    }

    /// [`Self::update`] for a change that reads no other row and cannot fail.
    pub async fn edit<'env, T: Send + 'env>(
        &self,
        key: &str,
        mut change: impl FnMut(&mut Txn<'env, R>) -> T,
    ) -> Result<T> {
        self.update(key, |txn| std::future::ready(Ok(change(txn))).boxed()).await
    }

    /// Deletes the record and its timer, and returns whether it was there.
    pub async fn delete(&self, key: &str) -> Result<bool> {
        let deleted = self.edit(key, |txn| {
            txn.delete_record();
            txn.exists()
        });
        deleted.await
    }

    async fn stage<'env, T, F>(
        &self,
        key: &str,
        slot: &mut Slot,
        change: &mut F,
    ) -> Result<(Result<T>, Pending)>
    where
        F: for<'t> FnMut(&'t mut Txn<'env, R>) -> BoxFuture<'t, Result<T>>,
    {
        Self::finish_commit(slot).await;
        // The next change may take half of a commit, and the record and its timer take two more.
        let is_full = |group: &Group| {
            group.staged.len() + 2 > MAX_WRITES / 2 || group.staged.bytes() >= MAX_SHARED_BYTES
        };
        if slot.open.as_ref().is_some_and(is_full) {
            self.commit(key, slot).await;
        }
        let mut group = match slot.open.take() {
            Some(group) => group,
            None => Group::on(self.store.get(self.table, key).await?),
        };

        let clock = self.clock.now();
        let now = if group.at > clock && group.at.duration_since(clock) < MAX_SKEW {
            group.at
        } else {
            clock
        };
        let mut txn = Txn {
            record: group
                .value
                .as_ref()
                .map(|value| decode(self.table, value))
                .transpose()?
                .unwrap_or_default(),
            timer: group.timer,
            now,
            exists: group.value.is_some(),
            deleted: false,
            discarded: false,
            read_rows: false,
            store: self.store.clone(),
            earlier: mem::take(&mut group.staged),
            own: Staged::default(),
            borrows: PhantomData,
        };
        let mut result = change(&mut txn).await;
        group.staged = mem::take(&mut txn.earlier);
        let read_rows = txn.read_rows;
        if result.is_ok()
            && !txn.discarded
            && let Err(refusal) = group.take_in(txn)
        {
            result = Err(refusal);
        }

        // Even an answer that writes nothing may rest on changes that are not on disk yet.
        if group.changed {
            let outcome = group.outcome.clone();
            slot.open = Some(group);
            return Ok((result, Pending::Commit(outcome)));
        }
        // Another replica may have committed between reading the record and reading its rows.
        if read_rows && !self.store.is_exclusive() {
            let revision = self.store.get(self.table, key).await?.map_or(0, |row| row.revision);
            if revision != group.revision {
                return Ok((result, Pending::Stale));
            }
        }
        Ok((result, Pending::Nothing))
    }

    async fn commit(&self, key: &str, slot: &mut Slot) {
        let Some(Group { revision, value, timer, at, staged, outcome, .. }) = slot.open.take()
        else {
            return;
        };
        let (mut writes, events) = staged.into_parts();
        writes.push(Write {
            table: self.table,
            key: key.to_owned(),
            expect: Some(revision),
            value,
            timer,
        });
        let store = self.store.clone();
        let commit = async move {
            let _ = outcome.set(store.commit(Commit { at, writes, events }).await);
        };
        slot.committing = Some(commit.boxed().shared());
        Self::finish_commit(slot).await;
    }

    async fn finish_commit(slot: &mut Slot) {
        if let Some(committing) = slot.committing.clone() {
            committing.await;
            slot.committing = None;
        }
    }
}

/// What stands between a closure's result and its caller.
enum Pending {
    Nothing,
    Stale,
    Commit(Outcome),
}

impl Pending {
    fn outcome(self) -> Result<(), StoreError> {
        match self {
            Self::Nothing => Ok(()),
            Self::Stale => Err(StoreError::Conflict),
            // A caller that hangs up in mid-change takes the uncommitted group with it; the others redo theirs.
            Self::Commit(outcome) => outcome.get().cloned().unwrap_or(Err(StoreError::Conflict)),
        }
    }
}

impl Group {
    fn on(row: Option<Row>) -> Self {
        let (revision, value, timer, at) = match row {
            Some(row) => (row.revision, Some(row.value), row.timer, row.written_at),
            None => (0, None, None, Timestamp::UNIX_EPOCH),
        };
        Self {
            revision,
            value,
            timer,
            at,
            changed: false,
            staged: Staged::default(),
            outcome: Outcome::default(),
        }
    }

    fn take_in<R: Message>(&mut self, txn: Txn<'_, R>) -> Result<()> {
        let encoded = txn.record.encode_to_vec();
        if encoded.len() > MAX_VALUE || txn.own.len() > MAX_WRITES / 2 || !txn.own.fits() {
            return Err(Status::resource_exhausted(
                "the change is larger than one commit can store",
            ));
        }
        let untouched = !txn.exists && encoded.is_empty() && txn.timer.is_none();
        let (value, timer) = if txn.deleted || untouched {
            (None, None)
        } else {
            (Some(Bytes::from(encoded)), txn.timer.map(Timer::as_stored))
        };
        if value != self.value || timer != self.timer || txn.own.len() > 0 {
            (self.value, self.timer, self.at, self.changed) = (value, timer, txn.now, true);
            self.staged.absorb(txn.own);
        }
        Ok(())
    }
}
