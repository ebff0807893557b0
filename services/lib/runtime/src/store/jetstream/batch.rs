//! Sends atomic batches. Commits that wait at one time travel as one, since a batch costs a server far
//! more than a message does: a stream without replicas makes a directory for each.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use async_nats::{HeaderMap, Request, header};
use bytes::Bytes;
use futures::FutureExt;
use serde::de::IgnoredAny;
use tokio::{sync::oneshot, time::timeout};

use super::link::{DEADLINE, LATE, Link, Silence, parse};
use crate::store::MAX_WRITES;

const SHARED_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Outgoing {
    subject: String,
    headers: HeaderMap,
    payload: Bytes,
    pub condition: Option<Condition>,
}

#[derive(Clone)]
pub struct Condition {
    pub row: String,
    pub revision: u64,
    /// What the server must find. It differs from `revision` while a deleted row's mark remains.
    pub sequence: u64,
}

impl Outgoing {
    pub fn new(subject: String, payload: impl Into<Bytes>) -> Self {
        Self { subject, headers: HeaderMap::new(), payload: payload.into(), condition: None }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.insert(name, value.to_string());
        self
    }

    pub fn expiring(self, seconds: u64) -> Self {
        self.with("Nats-TTL", seconds)
    }

    pub fn only_if(mut self, row: String, revision: u64) -> Self {
        if row != self.subject {
            self = self.with("Nats-Expected-Last-Subject-Sequence-Subject", &row);
        }
        Self { condition: Some(Condition { row, revision, sequence: revision }), ..self }
    }
}

struct Waiting {
    messages: Arc<Vec<Outgoing>>,
    answer: oneshot::Sender<Result<Bytes, Silence>>,
}

/// Each caller waits for its own commit, so this is no longer than the requests under way.
#[derive(Default)]
pub struct Queue {
    waiting: VecDeque<Waiting>,
    /// One shared batch is under way at a time: more would be smaller, and slower in all.
    is_sending: bool,
}

impl Queue {
    /// The commits at the front that fit in one batch. A batch cannot both write and test a subject.
    fn take_group(&mut self) -> Vec<Waiting> {
        self.waiting.retain(|commit| !commit.answer.is_closed());
        let (mut subjects, mut count, mut bytes) = (HashSet::new(), 0, 0);
        let mut size = 0;
        for commit in &self.waiting {
            let touched = commit.messages.iter().map(|message| match &message.condition {
                Some(condition) => [&message.subject, &condition.row],
                None => [&message.subject; 2],
            });
            let touched = touched.flatten();
            count += commit.messages.len();
            bytes += commit.messages.iter().map(|message| message.payload.len()).sum::<usize>();
            let overlaps = touched.clone().any(|subject| subjects.contains(subject));
            if size > 0 && (overlaps || count > MAX_WRITES || bytes > SHARED_BYTES) {
                break;
            }
            subjects.extend(touched);
            size += 1;
        }
        self.waiting.drain(..size).collect()
    }
}

impl Link {
    /// Like [`Self::send`], in a batch with others. If that is refused, it is as if nobody had heard.
    pub async fn send_shared(
        self: &Arc<Self>,
        messages: Arc<Vec<Outgoing>>,
    ) -> Result<Bytes, Silence> {
        let (answer, answered) = oneshot::channel();
        let was_sending = {
            let mut queue = self.queue.lock();
            queue.waiting.push_back(Waiting { messages, answer });
            std::mem::replace(&mut queue.is_sending, true)
        };
        if !was_sending {
            tokio::spawn(self.clone().send_queued());
        }
        answered.await.unwrap_or_else(|_| Err(Silence::Unknown("Daybeat is stopping".to_owned())))
    }

    async fn send_queued(self: Arc<Self>) {
        loop {
            let group = {
                let mut queue = self.queue.lock();
                let group = queue.take_group();
                if group.is_empty() {
                    queue.is_sending = false;
                    return;
                }
                group
            };
            let messages: Vec<_> = group.iter().flat_map(|commit| &*commit.messages).collect();
            let answer = match timeout(DEADLINE, self.send(&messages, false)).await {
                Ok(Ok(reply))
                    if group.len() > 1 && matches!(parse::<IgnoredAny>(&reply), Ok(Err(_))) =>
                {
                    Err(Silence::Unheard("NATS refused a batch"))
                }
                Ok(answer) => answer,
                Err(_) => Err(Silence::Unknown(LATE.to_owned())),
            };
            for commit in group {
                let _ = commit.answer.send(answer.clone());
            }
        }
    }

    /// The answer to the last message, which is the answer to all. If an earlier one is refused, that
    /// answer only says that the batch is incomplete, and going `stepwise` finds out why.
    pub async fn send(&self, messages: &[&Outgoing], stepwise: bool) -> Result<Bytes, Silence> {
        let Some((last, earlier)) = messages.split_last() else {
            return Err(Silence::Unheard("the batch is empty"));
        };
        let id = format!("{:x}", rand::random::<u64>());
        let headers_of = |message: &Outgoing, place: usize| {
            let mut headers = message.headers.clone();
            if let Some(Condition { sequence, .. }) = &message.condition {
                headers.insert(header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, sequence.to_string());
            }
            if !earlier.is_empty() {
                headers.insert(header::NATS_BATCH_ID, id.as_str());
                headers.insert(header::NATS_BATCH_SEQUENCE, (place + 1).to_string());
            }
            headers
        };

        let turn = self.sending.lock().await;
        let client = self.connected()?;
        for (place, message) in earlier.iter().enumerate() {
            let (subject, payload) = (message.subject.clone(), message.payload.clone());
            let headers = headers_of(message, place);
            if stepwise {
                let reply = client.request_with_headers(subject, headers, payload).await?;
                if !reply.payload.is_empty() {
                    return Ok(reply.payload);
                }
            } else {
                let sent = client.publish_with_headers(subject, headers, payload);
                sent.await.map_err(|error| Silence::Unknown(format!("NATS: {error}")))?;
            }
        }
        let mut headers = headers_of(last, earlier.len());
        if !earlier.is_empty() {
            headers.insert(header::NATS_BATCH_COMMIT, header::NATS_BATCH_COMMIT_FINAL);
        }
        let request = Request::new().headers(headers).payload(last.payload.clone());
        let mut reply = std::pin::pin!(client.send_request(last.subject.clone(), request));
        // The first poll takes a place in the client's queue, ahead of the next batch.
        let early = (&mut reply).now_or_never();
        drop(turn);
        let reply = match early {
            Some(reply) => reply,
            None => reply.await,
        };
        Ok(reply?.payload)
    }
}
