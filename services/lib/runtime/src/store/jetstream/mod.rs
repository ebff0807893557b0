//! The distributed back end. One stream holds rows, timers and events, so that one atomic batch
//! commits them together. JetStream fires the timers and shares them out among the replicas.

mod batch;
mod commit;
mod events;
mod export;
mod layout;
mod link;
mod options;
mod progress;
mod read;
mod setup;
mod timers;
mod workers;

use std::{mem, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Commit, Listed, Row, Store, StoreError, Subscription, Table, TimerQueue, mailbox};
use layout::Names;
use link::Link;
pub use options::NatsOptions;
use workers::Workers;

/// How many rows one call reads at a time.
const PARALLEL_READS: usize = 64;

pub struct JetStream {
    link: Arc<Link>,
    names: Names,
    armed: timers::Armed,
    hot_reads: read::HotReads,
    progress: progress::Progress,
    queues: Mutex<Vec<TimerQueue>>,
    subscriptions: Mutex<Vec<Subscription>>,
}

impl JetStream {
    /// Connects, makes the streams if they are missing, and checks them.
    pub async fn open(options: &NatsOptions) -> Result<Self, StoreError> {
        let store = Self::connect(options).await?;
        store.ensure_streams(options.replicas).await?;
        Ok(store)
    }

    async fn connect(options: &NatsOptions) -> Result<Self, StoreError> {
        Ok(Self {
            names: Names::new(&options.prefix)?,
            link: Arc::new(Link::new(options.connect().await?)),
            hot_reads: read::HotReads::default(),
            progress: progress::Progress::default(),
            armed: timers::Armed::default(),
            queues: Mutex::default(),
            subscriptions: Mutex::default(),
        })
    }

    pub(crate) async fn is_being_restored(&self) -> Result<bool, StoreError> {
        Ok(link::persist(setup::SET_UP_WITHIN, || self.get(super::RESTORING, "")).await?.is_some())
    }

    pub fn client(&self) -> &async_nats::Client {
        &self.link.client
    }
}

#[async_trait::async_trait]
impl Store for JetStream {
    async fn get(&self, table: Table, key: &str) -> Result<Option<Row>, StoreError> {
        let subject = self.names.row(table, key);
        let read = async {
            Ok(self.last_on(&subject).await?.and_then(|(sequence, stored)| stored.row(sequence)))
        };
        let row = if table.hot { self.hot_reads.share(&subject, read).await? } else { read.await? };
        self.armed.note(subject, row.as_ref());
        Ok(row)
    }

    async fn get_many(
        &self,
        table: Table,
        keys: &[String],
    ) -> Result<Vec<Option<Row>>, StoreError> {
        let reads = stream::iter(0..keys.len()).map(|index| self.get(table, &keys[index]));
        reads.buffered(PARALLEL_READS).try_collect().await
    }

    async fn list(
        &self,
        table: Table,
        cursor: u64,
        limit: usize,
    ) -> Result<Vec<Listed>, StoreError> {
        self.walk(table, cursor, limit).await
    }

    async fn commit(&self, commit: Commit) -> Result<(), StoreError> {
        commit.check()?;
        super::measured(self.publish(self.batch_for(commit)?)).await
    }

    fn is_exclusive(&self) -> bool {
        false
    }

    fn on_timer(&self, queue: TimerQueue) {
        self.queues.lock().push(queue);
    }

    fn subscribe(&self, subscription: Subscription) {
        self.subscriptions.lock().push(subscription);
    }

    fn unregister(&self) {
        self.queues.lock().clear();
        self.subscriptions.lock().clear();
    }

    async fn start(self: Arc<Self>, stop: CancellationToken) -> Result<JoinHandle<()>, StoreError> {
        let mut queues = mem::take(&mut *self.queues.lock());
        let subscriptions = mem::take(&mut *self.subscriptions.lock());
        // A restore leaves the events that were not yet handled in their mailboxes.
        queues.extend(subscriptions.iter().map(|wanted| mailbox::queue(self.clone(), wanted)));
        if !queues.is_empty() {
            let rescans = self.plan_rescans(&queues).await?;
            queues.push(rescans);
        }

        let timers = queues.into_iter().flat_map(|queue| timers::lines(&self, queue));
        let events = subscriptions.into_iter().map(|wanted| events::line(&self.names, wanted));
        let lines = timers.chain(events).collect();
        Workers::start(self, lines, stop).await
    }
}
