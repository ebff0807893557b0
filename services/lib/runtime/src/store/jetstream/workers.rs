//! Takes work from JetStream's consumers, never more than there are free slots for.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use async_nats::{StatusCode, Subject, Subscriber, jetstream};
use bytes::Bytes;
use futures::{
    StreamExt,
    future::{BoxFuture, try_join_all},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    JetStream,
    link::{DEADLINE, persist},
    setup::SET_UP_WITHIN,
};
use crate::store::{GRACE, RETRY_AFTER, StoreError};

/// Each pull makes every server write the consumer's state to disk, so it is long. It ends before
/// `ACK_WAIT` does, so work that a frozen replica gives up goes to none that froze with it.
const PULL_FOR: Duration = Duration::from_secs(7);
const ACK_WAIT: Duration = Duration::from_secs(8);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const MAX_PULL: usize = 256;

/// One consumer, which all replicas of a service share.
pub struct Line {
    pub name: String,
    pub subjects: Vec<String>,
    pub slots: usize,
    pub handle: Box<dyn Fn(Job) -> BoxFuture<'static, ()> + Send + Sync>,
}

impl Line {
    fn config(&self) -> Value {
        json!({
            "durable_name": self.name,
            "filter_subjects": self.subjects,
            "deliver_policy": "all",
            "ack_policy": "explicit",
            "ack_wait": ACK_WAIT.as_nanos(),
            "max_ack_pending": -1,
            "max_deliver": -1,
        })
    }
}

/// A message that is this process's own until it answers, drops it or stops renewing it.
pub struct Job {
    pub payload: Bytes,
    reply: Subject,
    workers: Arc<Workers>,
}

impl Job {
    pub async fn done(self) {
        self.answer("+ACK".into()).await;
    }

    pub async fn hand_back(self, after: Duration) {
        self.answer(format!("-NAK {}", json!({ "delay": after.as_nanos() })).into()).await;
    }

    async fn answer(self, answer: Bytes) {
        let (workers, reply) = (self.workers.clone(), self.reply.clone());
        // A renewal after the answer would undo its delay.
        drop(self);
        workers.store.link.tell(reply, answer).await;
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.workers.held.lock().remove(&self.reply);
    }
}

pub struct Workers {
    store: Arc<JetStream>,
    context: jetstream::Context,
    held: Mutex<BTreeSet<Subject>>,
    tasks: TaskTracker,
}

impl Workers {
    pub async fn start(
        store: Arc<JetStream>,
        lines: Vec<Line>,
        stop: CancellationToken,
    ) -> Result<JoinHandle<()>, StoreError> {
        let put = async |line: &Line| store.put_consumer(&line.name, &line.config()).await;
        try_join_all(lines.iter().map(|line| persist(SET_UP_WITHIN, || put(line)))).await?;

        let (context, tasks) = (jetstream::new(store.client().clone()), TaskTracker::new());
        let workers = Arc::new(Self { store, context, held: Mutex::default(), tasks });
        for line in lines {
            let serve = stop.clone().run_until_cancelled_owned(workers.clone().serve(line));
            workers.tasks.spawn(serve);
        }
        workers.tasks.close();
        Ok(tokio::spawn(async move {
            let finish = async {
                stop.cancelled().await;
                if timeout(GRACE, workers.tasks.wait()).await.is_err() {
                    tracing::warn!("stopping with work under way; another replica takes it up");
                }
            };
            tokio::select! {
                () = finish => {}
                () = workers.renew() => {}
            }
            let _ = timeout(DEADLINE, workers.store.client().flush()).await;
        }))
    }

    async fn renew(&self) {
        loop {
            sleep(RENEW_EVERY).await;
            let held: Vec<_> = self.held.lock().iter().cloned().collect();
            for reply in held {
                self.store.link.tell(reply, "+WPI".into()).await;
            }
        }
    }

    async fn serve(self: Arc<Self>, line: Line) {
        let (client, line) = (self.store.client(), Arc::new(line));
        let inbox = client.new_inbox();
        let Ok(mut replies) = client.subscribe(format!("{inbox}.*")).await else { return };
        let slots = Arc::new(Semaphore::new(line.slots));
        for number in 0u64.. {
            let Ok(first) = slots.clone().acquire_owned().await else { return };
            let others = std::iter::from_fn(|| slots.clone().try_acquire_owned().ok());
            let free = [first].into_iter().chain(others).take(MAX_PULL).collect();
            let pull = self.pull(&line, free, format!("{inbox}.{number}"), &mut replies);
            let answered = tokio::select! {
                answered = timeout(PULL_FOR + RETRY_AFTER, pull) => answered.ok().flatten(),
                // A restart of NATS or a broken connection ends a pull without a word.
                () = self.until_reconnected() => None,
            };
            if answered.is_none() {
                sleep(RETRY_AFTER / 4).await;
                self.remake_if_gone(&line).await;
            }
        }
    }

    async fn until_reconnected(&self) {
        let statistics = self.store.client().statistics();
        let connects = || statistics.connects.load(Ordering::Relaxed);
        let at_first = connects();
        while connects() == at_first {
            sleep(RETRY_AFTER).await;
        }
    }

    async fn remake_if_gone(&self, line: &Line) {
        if let Ok(None) = self.store.consumer(&line.name).await {
            tracing::warn!(consumer = line.name, "a consumer is gone and will be made again");
            let _ = self.store.put_consumer(&line.name, &line.config()).await;
        }
    }

    /// Returns `None` if the consumer did not answer as it should.
    async fn pull(
        self: &Arc<Self>,
        line: &Arc<Line>,
        mut free: Vec<OwnedSemaphorePermit>,
        inbox: String,
        replies: &mut Subscriber,
    ) -> Option<()> {
        let subject =
            format!("$JS.API.CONSUMER.MSG.NEXT.{}.{}", self.store.names.records, line.name);
        let request = json!({ "batch": free.len(), "expires": PULL_FOR.as_nanos() }).to_string();
        let client = self.store.link.connected().ok()?;
        client.publish_with_reply(subject, inbox.clone(), request.into()).await.ok()?;

        while !free.is_empty() {
            let message = replies.next().await?;
            match message.status {
                None => self.begin(line, message, free.pop()?)?,
                // The end of an earlier pull.
                _ if *message.subject != inbox => {}
                Some(StatusCode::TIMEOUT) => break,
                Some(_) => return None,
            }
        }
        Some(())
    }

    /// Returns `None` if the message is not a consumer's.
    fn begin(
        self: &Arc<Self>,
        line: &Arc<Line>,
        message: async_nats::Message,
        slot: OwnedSemaphorePermit,
    ) -> Option<()> {
        let delivered = jetstream::Message { message, context: self.context.clone() };
        let sequence = delivered.info().ok()?.stream_sequence;
        let (payload, reply) = (delivered.message.payload, delivered.message.reply?);
        self.held.lock().insert(reply.clone());
        let (job, line) = (Job { payload, reply, workers: self.clone() }, line.clone());
        self.tasks.spawn(async move {
            match job.workers.store.catch_up_with(sequence).await {
                Ok(()) => (line.handle)(job).await,
                Err(_) => job.hand_back(RETRY_AFTER).await,
            }
            drop(slot);
        });
        Some(())
    }
}
