//! The people and agents of the soak, and what they do in each step.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use daybeat_tests::{Answer, Api, Endpoint, Post, WEBHOOK_SECRET, always_open, text};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::{Clock, HISTORY, ledger::tally};
use crate::prose::{ZONES, paragraph, sentence, title};

/// Each has one agent. It shares no factor with the periods below, so everyone gets every kind of work.
pub const PEOPLE: u32 = 7;
/// On the test clock `p0` is silent for four days in six, and so goes into standby and returns.
const STEPS_A_DAY: u32 = 144;
/// In each step.
const MESSAGES: u32 = 6;
/// Every text has it, so that a dream that answers with it has ground in any material.
const FACT: &str = "Staging moved to Dublin";

pub struct Team {
    api: Api,
    pub channels: Vec<Endpoint>,
    pub agents: Vec<Endpoint>,
    /// The API as each person.
    owners: Vec<Api>,
    /// Bound and not listening, so the port refuses connections and stays ours.
    _closed: TcpSocket,
}

impl Team {
    pub async fn gather(api: &Api, clock: &Clock) -> Result<Self> {
        let closed = TcpSocket::new_v4()?;
        closed.bind("127.0.0.1:0".parse()?)?;
        let refusing =
            json!({"url": format!("http://{}/", closed.local_addr()?), "secret": WEBHOOK_SECRET});
        let mut policy = json!({"attempt_timeout": "1s"});
        if clock.0.is_none() {
            policy = json!({
                "attempt_timeout": "1s", "retry_after": "1s", "max_retry_after": "10s",
                "spacing_online": "20s", "spacing_away": "20s", "spacing_untracked": "20s",
                "spacing_same_day": "10s", "back_off_after": 0, "hourly_cap": 1000,
                "critical_bundle_wait": "10s",
            });
        }
        let history = format!("{}s", HISTORY.as_secs());
        api.put("/v1/team", json!({"history": history, "policy": policy})).await;

        let (mut channels, mut agents, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        for number in 0..PEOPLE {
            let (channel, agent) = (Endpoint::sink().await, Endpoint::sink().await);
            let mut person = always_open(channel.webhook());
            if clock.0.is_some() {
                let (zone, channels) = (ZONES[number as usize % ZONES.len()], [channel.webhook()]);
                person = json!({"time_zone": zone, "work_days": "mon-sun", "channels": channels});
            }
            if number == 1 {
                person["channels"] =
                    json!([{"name": "closed", "webhook": refusing}, channel.webhook()]);
            }
            api.put(&format!("/v1/people/p{number}"), person).await;
            let settings = json!({
                "owner": format!("p{number}"),
                "preset": if number == 2 { "COMPANION" } else { "WORKER" },
                "target": if number % 2 == 0 { agent.webhook() } else { agent.openai() },
                "checklist": [{"text": "Is the build green?", "every": "4h"}],
                "jobs": [{"id": "brief", "cron": "0 9 * * *", "prompt": "Write the brief."}],
                "rhythm": {"timeout": "1s"},
                "budget": {"calls": 100_000},
            });
            api.put(&format!("/v1/agents/a{number}"), settings).await;
            channels.push(channel);
            agents.push(agent);
            owners.push(api.acting_as(json!({"person": format!("p{number}")})).await);
        }
        Ok(Self { api: api.clone(), channels, agents, owners, _closed: closed })
    }

    /// Returns the messages that were accepted.
    pub async fn work(&self, step: u32, clock: &Clock, agents_are_well: bool) -> Vec<Value> {
        let number = step % PEOPLE;
        let (person, agent) = (format!("/v1/people/p{number}"), format!("/v1/agents/a{number}"));
        if agents_are_well {
            self.agents[number as usize].answer(answer(step));
        }
        let mut accepted = Vec::new();
        for serial in MESSAGES * step..MESSAGES * (step + 1) {
            accepted.push(self.api.insist("POST /v1/messages", &submission(serial, clock)).await);
        }

        if step % STEPS_A_DAY < PEOPLE {
            self.delete_old_diaries(number).await;
        }

        let is_away = number == 0 && step / STEPS_A_DAY % 6 >= 2;
        let (route, body) = match step % 10 {
            0 | 5 if is_away => return accepted,
            0 | 5 => (format!("POST {person}/activity"), json!({"text": grounded(sentence(step))})),
            1 if is_away => return accepted,
            1 => (
                format!("POST {agent}/tasks"),
                json!({"title": title(step), "idempotency_key": step.to_string()}),
            ),
            2 => (
                format!("POST {agent}/observations"),
                json!({"text": sentence(step), "collapse_key": "build"}),
            ),
            3 => (format!("GET {person}/queue"), Value::Null),
            4 => (format!("GET {person}/inbox"), Value::Null),
            6 => (format!("GET {agent}/memories?query=dublin"), Value::Null),
            7 => (format!("GET /v1/anchor?agent=a{number}"), Value::Null),
            8 if step % 40 == 8 && !is_away => (format!("POST {agent}/dream"), json!({})),
            _ => (format!("GET {agent}/turns"), Value::Null),
        };
        self.api.insist(&route, &body).await;
        accepted
    }

    /// An agent's last 1,000 diaries are kept whatever the history, which no soak is long enough to reach.
    async fn delete_old_diaries(&self, number: u32) {
        let (owner, path) =
            (&self.owners[number as usize], format!("/v1/agents/a{number}/diaries"));
        let listed = owner.insist(&format!("GET {path}"), &Value::Null).await;
        for diary in listed["diaries"].as_array().into_iter().flatten().skip(2) {
            // A kill can take the answer, and a second try would then be a 404. The next day's will do.
            let request = owner.request(&format!("DELETE {path}/{}", text(&diary["date"])));
            if let Some(request) = request {
                let _ = request.send().await;
            }
        }
    }

    /// Mends every endpoint, and closes the breakers that they opened.
    pub async fn heal(&self) {
        for (number, (channel, agent)) in self.channels.iter().zip(&self.agents).enumerate() {
            channel.answer(Answer::OK);
            agent.answer(answer(0));
            self.api.insist(&format!("POST /v1/agents/a{number}/resume"), &json!({})).await;
        }
    }

    pub async fn come_back(&self) {
        for number in 0..PEOPLE {
            self.api.insist(&format!("POST /v1/people/p{number}/activity"), &json!({})).await;
        }
    }

    /// A service that did nothing would be flat too, so each kind of work must have been done.
    pub async fn check_work(&self) -> Result<()> {
        let mut done =
            BTreeMap::from(["digests", "memories", "tasks", "turns"].map(|kind| (kind, 0)));
        let mut add = |kind, count| *done.entry(kind).or_default() += count;
        for (number, (channel, agent)) in self.channels.iter().zip(&self.agents).enumerate() {
            let is_digest = |post: &&Post| post.messages().len() > 1;
            add("digests", channel.posts().iter().filter(is_digest).count());
            add("turns", agent.posts().len());
            let found = self.api.get(&format!("/v1/agents/a{number}/memories")).await;
            add("memories", found["memories"].as_array().map_or(0, Vec::len));
            let closed = self.api.get(&format!("/v1/agents/a{number}/tasks?closed=true")).await;
            let tasks = closed["tasks"].as_array().into_iter().flatten();
            add("tasks", tasks.filter(|task| text(&task["state"]) == "DONE").count());
        }
        println!("  work, with only the tasks that are still in the history: {}", tally(&done));
        ensure!(done.values().all(|count| *count > 0), "some kind of work was never done");
        Ok(())
    }
}

fn grounded(text: String) -> String {
    format!("{FACT}. {text}")
}

/// It serves a check, a job, a task, a dream and a diary alike.
fn answer(step: u32) -> Answer {
    let cited = json!([{"text": FACT, "sources": [1]}]);
    let answer = json!({
        "say": grounded(sentence(step)),
        "thought": grounded(sentence(step + 1)),
        "task_update": {"done": true, "result": grounded(sentence(step + 2))},
        "memories": cited,
        "diary": cited,
    });
    Answer::Say(answer.to_string())
}

fn submission(serial: u32, clock: &Clock) -> Value {
    let mut message = match serial % 20 {
        0 => json!({"urgency": "CRITICAL", "reason": "Customers cannot pay."}),
        1..=3 => json!({"urgency": "SAME_DAY"}),
        4 => json!({"reply": true}),
        5 | 6 => json!({"collapse_key": format!("build-{}", serial / 200)}),
        7 => json!({"expires_at": clock.after(12).to_string()}),
        8 => json!({"not_before": clock.after(30).to_string()}),
        9 => json!({"cancel_on_activity": true}),
        10 => json!({"needs_decision": true}),
        _ => json!({"topic": format!("topic-{}", serial / 50)}),
    };
    message["agent"] = format!("a{}", serial % PEOPLE).into();
    message["text"] = grounded(paragraph(serial)).into();
    message["idempotency_key"] = serial.to_string().into();
    message
}
