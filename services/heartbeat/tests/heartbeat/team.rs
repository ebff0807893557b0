//! The three services on a test clock, and agents on loopback that answer as a test tells them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse,
};
use daybeat_heartbeat::Options;
use daybeat_proto::v1::{
    delivery_gate_server::DeliveryGate, heartbeat_server::Heartbeat,
    presence_tracker_server::PresenceTracker, *,
};
use daybeat_runtime::{
    Caller, Clock, Runtime, Table,
    store::{Commit, Listed, Write},
};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tonic::Request;

pub fn by<T: serde::de::DeserializeOwned>(caller: &Caller, message: Value) -> Request<T> {
    caller.clone().request(serde_json::from_value(message).unwrap())
}

pub fn admin<T: serde::de::DeserializeOwned>(message: Value) -> Request<T> {
    by(&Caller::Admin, message)
}

pub fn scout_itself() -> Caller {
    Caller::Agent { id: "scout".into(), people: vec!["mei".into()] }
}

pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Mei's own time, in Shanghai, in 2027: "08-10 10:00". The 10th of August is a Tuesday.
pub fn at(local: &str) -> Timestamp {
    local.parse().or_else(|_| format!("2027-{local}+08:00").parse()).unwrap()
}

pub fn local(instant: Timestamp) -> String {
    (instant + SignedDuration::from_hours(8)).to_string()[5..16].replace('T', " ")
}

/// Waits, in real time, for something that happens beside the test clock.
pub async fn until(mut happened: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never happened");
}

pub struct Team {
    pub runtime: Runtime,
    pub presence: Arc<dyn PresenceTracker>,
    pub gate: Arc<dyn DeliveryGate>,
    pub heartbeat: Arc<dyn Heartbeat>,
    work: JoinHandle<()>,
    directory: Option<TempDir>,
}

impl Team {
    /// With Mei, who has just been active.
    pub async fn at(start: &str) -> Self {
        Self::on(Runtime::for_test(&at(start).to_string()), Options::default())
            .await
            .with_mei()
            .await
    }

    pub async fn on_disk(start: &str) -> Self {
        Self::open(TempDir::new().unwrap(), start).await.with_mei().await
    }

    async fn open(directory: TempDir, start: &str) -> Self {
        let runtime = Runtime::embedded(directory.path(), Clock::stopped_at(at(start))).unwrap();
        Self { directory: Some(directory), ..Self::on(runtime, Options::default()).await }
    }

    pub async fn on(runtime: Runtime, options: Options) -> Self {
        let presence = daybeat_presence_tracker::start(&runtime);
        let gate = daybeat_delivery_gate::start(&runtime, presence.clone());
        let heartbeat =
            daybeat_heartbeat::start_with(&runtime, presence.clone(), gate.clone(), options);
        let work = runtime.start().await.unwrap();
        Self { runtime, presence, gate, heartbeat, work, directory: None }
    }

    pub async fn with_mei(self) -> Self {
        self.person(json!({})).await;
        self.mei_writes("").await;
        self
    }

    /// Stops cleanly, and starts again at `back`.
    pub async fn restart(mut self, back: &str) -> Self {
        self.runtime.stop();
        (&mut self.work).await.unwrap();
        self.crash_copy(back).await
    }

    /// What a restart at `back` would find if the process were killed now.
    pub async fn crash_copy(&self, back: &str) -> Self {
        let copy = TempDir::new().unwrap();
        for file in std::fs::read_dir(self.directory.as_ref().unwrap()).unwrap().flatten() {
            std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
        }
        Self::open(copy, back).await
    }

    pub async fn to(&self, local: &str) {
        self.runtime.advance(at(local)).await.unwrap();
    }

    pub async fn pass(&self, length: &str) {
        self.runtime
            .advance(self.runtime.now() + length.parse::<SignedDuration>().unwrap())
            .await
            .unwrap();
    }

    /// Lets all that is due now happen.
    pub async fn settle(&self) {
        if self.runtime.clock().is_test() {
            self.pass("0s").await;
        }
    }

    pub async fn person(&self, more: Value) {
        let person = merged(json!({"id": "mei", "time_zone": "Asia/Shanghai"}), more);
        self.presence.put_person(admin(person)).await.unwrap();
    }

    pub async fn mei_writes(&self, text: &str) {
        self.presence.report_activity(admin(json!({"id": "mei", "text": text}))).await.unwrap();
        self.settle().await;
    }

    /// Saves Mei's agent, scout unless `settings` says otherwise, as the config file would.
    pub async fn save(&self, settings: Value) -> Agent {
        let agent = merged(json!({"id": "scout", "owner": "mei"}), settings);
        self.heartbeat.put_agent(by(&Caller::Config, agent)).await.unwrap().into_inner()
    }

    /// Saves an agent with a webhook that answers as `script` does.
    pub async fn hire(&self, settings: Value, script: impl Script) -> Stub {
        let stub = Stub::start(script).await;
        self.save(stub.agent(settings)).await;
        stub
    }

    pub async fn status(&self) -> AgentStatus {
        let agent = self.heartbeat.get_agent(admin(json!({"id": "scout"}))).await.unwrap();
        agent.into_inner().status.unwrap()
    }

    pub async fn wake(&self) {
        self.heartbeat.wake_agent(admin(json!({"id": "scout"}))).await.unwrap();
        self.settle().await;
    }

    pub async fn observe(&self, text: &str) {
        self.heartbeat.observe(admin(json!({"agent": "scout", "text": text}))).await.unwrap();
    }

    /// Oldest first.
    pub async fn log_of(&self, agent: &str) -> Vec<Turn> {
        let page = self.heartbeat.list_turns(admin(json!({"id": agent, "page_size": 1000}))).await;
        page.unwrap().into_inner().turns.into_iter().rev().collect()
    }

    pub async fn log(&self) -> Vec<Turn> {
        self.log_of("scout").await
    }

    pub async fn last_turn(&self) -> Turn {
        self.log().await.pop().unwrap()
    }

    /// Each entry as "OUTCOME REASON".
    pub async fn story(&self) -> Vec<String> {
        let words = |turn: &Turn| format!("{} {}", turn.outcome().name(), turn.reason().name());
        self.log().await.iter().map(words).collect()
    }

    pub async fn rows_in(&self, table: &str) -> usize {
        self.runtime.store().list(Table::named(table), 0, 1000).await.unwrap().len()
    }

    /// Changes a table's rows, to make them as an earlier release wrote them.
    pub async fn rewrite_rows<M: prost::Message + Default>(&self, table: Table, edit: fn(&mut M)) {
        let (store, mut writes) = (self.runtime.store(), Vec::new());
        for Listed { key, row, .. } in store.list(table, 0, 1000).await.unwrap() {
            let mut message = M::decode(row.value).unwrap();
            edit(&mut message);
            let value = Some(message.encode_to_vec().into());
            writes.push(Write { table, key, expect: None, value, timer: row.timer });
        }
        store.commit(Commit { at: self.runtime.now(), writes, events: Vec::new() }).await.unwrap();
    }

    /// All messages to Mei, oldest first.
    pub async fn messages(&self) -> Vec<Message> {
        let page = self.gate.list_messages(admin(json!({"id": "mei", "page_size": 1000}))).await;
        page.unwrap().into_inner().messages.into_iter().rev().collect()
    }

    /// When Mei got something, and what, oldest first.
    pub async fn inbox(&self) -> Vec<(String, String)> {
        let page = self.gate.get_inbox(admin(json!({"id": "mei", "page_size": 1000}))).await;
        let deliveries = page.unwrap().into_inner().deliveries.into_iter().rev();
        deliveries.map(|each| (local(each.created_at.unwrap().get()), each.text)).collect()
    }
}

#[derive(Clone)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    pub raw: Bytes,
    pub body: Value,
    /// How many calls came before it.
    pub number: usize,
}

impl Call {
    pub fn field(&self, name: &str) -> &str {
        self.body["data"][name].as_str().unwrap_or_default()
    }

    pub fn prompt(&self) -> &str {
        self.field("prompt")
    }

    pub fn at(&self) -> Timestamp {
        self.body["timestamp"].as_str().unwrap().parse().unwrap()
    }
}

pub enum Reply {
    Text(String),
    /// A status, and a `Retry-After` unless it is empty.
    Error(u16, &'static str),
    /// An empty answer after this many milliseconds.
    Slow(u64),
    Hang,
}

pub fn text(text: impl ToString) -> Reply {
    Reply::Text(text.to_string())
}

pub fn silent(_: &Call) -> Reply {
    text("HEARTBEAT_OK")
}

/// As OpenAI's reference describes a chat completion.
pub fn completion(content: impl ToString) -> Reply {
    let message = json!({"role": "assistant", "content": content.to_string()});
    text(json!({
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100},
    }))
}

pub trait Script: Fn(&Call) -> Reply + Send + Sync + 'static {}
impl<F: Fn(&Call) -> Reply + Send + Sync + 'static> Script for F {}

pub struct Stub {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    /// Slow calls under way, and the most that there have been.
    busy: Arc<[AtomicUsize; 2]>,
}

impl Stub {
    pub async fn start(script: impl Script) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let stub = Self { url, calls: Arc::default(), busy: Arc::default() };
        let (calls, busy, script) = (stub.calls.clone(), stub.busy.clone(), Arc::new(script));
        let handle = move |uri: Uri, headers: HeaderMap, raw: Bytes| async move {
            let body = serde_json::from_slice(&raw).unwrap_or_default();
            let call =
                Call { path: uri.to_string(), headers, raw, body, number: calls.lock().len() };
            calls.lock().push(call.clone());
            match script(&call) {
                Reply::Text(text) => text.into_response(),
                Reply::Error(status, "") => StatusCode::from_u16(status).unwrap().into_response(),
                Reply::Error(status, wait) => {
                    (StatusCode::from_u16(status).unwrap(), [("retry-after", wait)]).into_response()
                }
                Reply::Slow(millis) => {
                    busy[1].fetch_max(busy[0].fetch_add(1, SeqCst) + 1, SeqCst);
                    tokio::time::sleep(Duration::from_millis(millis)).await;
                    busy[0].fetch_sub(1, SeqCst);
                    ().into_response()
                }
                Reply::Hang => std::future::pending().await,
            }
        };
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(handle)).await });
        stub
    }

    /// `settings` with this as the webhook target.
    pub fn agent(&self, settings: Value) -> Value {
        merged(json!({"target": {"webhook": {"url": self.url}}}), settings)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }

    pub fn count(&self) -> usize {
        self.calls.lock().len()
    }

    pub fn last(&self) -> Call {
        self.calls().pop().unwrap()
    }

    pub fn of_kind(&self, kind: &str) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.field("kind") == kind).collect()
    }

    pub fn times(&self) -> Vec<String> {
        self.calls().iter().map(|call| local(call.at())).collect()
    }

    /// The seconds between calls.
    pub fn gaps(&self) -> Vec<i64> {
        self.calls()
            .windows(2)
            .map(|pair| pair[1].at().duration_since(pair[0].at()).as_secs())
            .collect()
    }

    pub fn most_at_once(&self) -> usize {
        self.busy[1].load(SeqCst)
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
