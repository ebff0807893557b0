//! What every Daybeat service stands on: a clock, a store with timers and events, and access rules.
//!
//! A service keeps one record per invariant and changes it through [`Records::update`]. The commit
//! that changes a record also stores its side rows, its timer and its events, so a crash leaves all
//! of them or none. Timers and events come back through [`Runtime::on_timer`] and
//! [`Runtime::subscribe`], at least once.

pub mod access;
pub mod backup;
mod census;
mod clock;
pub mod history;
pub mod html;
pub mod id;
pub mod input;
pub mod outbound;
pub mod personal;
mod records;
mod scan;
pub mod secret;
pub mod simulation;
pub mod status;
pub mod store;
pub mod telemetry;
pub mod testing;
pub mod topic;
mod txn;

use std::{path::Path, sync::Arc};

use daybeat_proto::v1::Event;
use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use access::Caller;
pub use clock::{Clock, at_microsecond};
pub use records::Records;
pub use store::{Table, Timer, jetstream::NatsOptions};
pub use txn::Txn;

use history::{Janitor, Sweeper};
use store::{Store, StoreError, Subscription, TimerQueue, jetstream::JetStream, sqlite::Sqlite};

/// Services speak gRPC's error type throughout, since every error ends as a reply or a log line.
pub type Result<T, E = tonic::Status> = std::result::Result<T, E>;

/// The channel that every person has.
pub const INBOX: &str = "inbox";

#[derive(Clone)]
pub struct Runtime {
    clock: Clock,
    store: Arc<dyn Store>,
    nats: Option<async_nats::Client>,
    stop: CancellationToken,
    janitors: Arc<Mutex<Vec<Arc<Janitor>>>>,
    census: Arc<census::Census>,
}

impl Runtime {
    pub fn new(clock: Clock, store: Arc<dyn Store>) -> Self {
        Self {
            clock,
            store,
            nats: None,
            stop: CancellationToken::new(),
            janitors: Arc::default(),
            census: Arc::default(),
        }
    }

    /// One process on SQLite in `directory`. A test clock moves on to the stored time if that is later.
    pub fn embedded(directory: &Path, clock: Clock) -> Result<Self, StoreError> {
        let store = Sqlite::open(directory, clock.clone())?;
        if store.is_being_restored()? {
            return Err(backup::unfinished());
        }
        Ok(Self::new(clock, Arc::new(store)))
    }

    /// One of any number of processes on NATS JetStream, on the real clock. It waits a while for NATS to
    /// come up, and makes its streams if they are missing.
    pub async fn on_nats(options: NatsOptions) -> Result<Self, StoreError> {
        let store = JetStream::open(&options).await?;
        if store.is_being_restored().await? {
            return Err(backup::unfinished());
        }
        let nats = Some(store.client().clone());
        Ok(Self { nats, ..Self::new(Clock::real(), Arc::new(store)) })
    }

    /// The connection of a runtime on NATS. Subjects under `PREFIX.store` and `PREFIX.v1` are taken.
    pub fn nats(&self) -> Option<&async_nats::Client> {
        self.nats.as_ref()
    }

    /// Keeps nothing. For rehearsing a config, for simulations and for tests.
    pub fn in_memory(clock: Clock) -> Result<Self, StoreError> {
        Ok(Self::new(clock.clone(), Arc::new(Sqlite::in_memory(clock)?)))
    }

    /// In memory, with time stopped at the RFC 3339 instant `start`.
    ///
    /// # Panics
    /// If `start` is not such an instant.
    pub fn for_test(start: &str) -> Self {
        let clock = Clock::stopped_at(start.parse().expect("an RFC 3339 instant"));
        Self::in_memory(clock).expect("an in-memory store")
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Reads a row as it was last committed, without queueing behind writers.
    pub async fn get<M: prost::Message + Default>(
        &self,
        table: Table,
        key: &str,
    ) -> Result<Option<M>> {
        self.store.get(table, key).await?.map(|row| store::decode(table, &row.value)).transpose()
    }

    /// How long a claim on outside work (an attempt, a turn) outlasts the last sign of life.
    ///
    /// It is zero in a single process. There one handler at a time runs for a key, so any claim that a
    /// handler finds was left by a crash.
    pub fn claim_span(&self) -> SignedDuration {
        if self.store.is_exclusive() { SignedDuration::ZERO } else { SignedDuration::from_secs(12) }
    }

    /// Calls `handler` with the key of each row in `table` whose timer is due, `slots` at a time, with
    /// further slots kept for urgent timers.
    ///
    /// A timer is a hint: it may fire early or twice, and it keeps firing until the handler moves or
    /// clears it. A process runs one handler at a time for a key. A failed one is tried again.
    pub fn on_timer<F>(
        &self,
        table: Table,
        slots: usize,
        handler: impl Fn(String) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.store.on_timer(TimerQueue {
            table,
            slots,
            handler: Arc::new(move |key| handler(key).boxed()),
        });
    }

    /// Calls `handler` for events on `topics`, in one replica of `consumer`, until it succeeds. Events
    /// with one topic and key may be merged into one call.
    pub fn subscribe<F>(
        &self,
        consumer: &'static str,
        topics: &'static [&'static str],
        handler: impl Fn(Event) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let handler = Arc::new(move |event| {
            let span = telemetry::event_span(consumer, &event);
            handler(event).instrument(span).boxed()
        });
        self.store.subscribe(Subscription { consumer, topics, handler });
    }

    /// Has `sweeper` remove the old rows of `table` from time to time.
    pub fn keep_history(&self, table: Table, sweeper: impl Sweeper) {
        self.keep_histories([(table, sweeper)]);
    }

    /// The same for several tables, which are swept in this order on one timer.
    pub fn keep_histories<S: Sweeper, const N: usize>(&self, duties: [(Table, S); N]) {
        const { assert!(N > 0) };
        let duties = duties.map(|(table, sweeper)| (table, Box::new(sweeper) as _));
        self.janitors.lock().push(Janitor::register(self, duties.into()));
    }

    /// Has `count` set gauges when the metrics are read. Every replica reports the whole team's figure.
    pub fn on_census<F>(&self, count: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.census.counters.lock().push(Arc::new(move |()| count().boxed()));
    }

    /// Brings the counted gauges up to date, unless that was done a moment ago.
    pub async fn take_census(&self) {
        self.census.take(self.clock.is_test()).await;
    }

    /// Starts timers and events; call it once, after every service has registered its own. The task
    /// ends after [`Self::stop`], when the handlers under way have finished or had their time.
    pub async fn start(&self) -> Result<tokio::task::JoinHandle<()>> {
        let janitors = std::mem::take(&mut *self.janitors.lock());
        for janitor in janitors {
            janitor.arm().await?;
        }
        Ok(self.store.clone().start(self.stop.clone()).await?)
    }

    /// Ends timers and events. Call it on a runtime that was never started too: its handlers hold it,
    /// so it is not freed until then.
    pub fn stop(&self) {
        self.stop.cancel();
        self.janitors.lock().clear();
        self.census.counters.lock().clear();
        self.store.unregister();
    }

    /// Resolves once the process is shutting down.
    pub async fn stopping(&self) {
        self.stop.cancelled().await;
    }

    /// Moves the test clock to `to`, running all that falls due on the way, each at its own instant.
    /// At one instant, queues take turns in the order in which they were registered.
    pub async fn advance(&self, to: Timestamp) -> Result<()> {
        self.store.advance(to).await
    }
}
