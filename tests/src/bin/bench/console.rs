//! The time that each page of the console takes, for a large team with a large backlog.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use daybeat_tests::{Api, Visitor, now, text};
use hyper::Method;
use serde_json::json;

use crate::{
    Figures, Options,
    deployment::Deployment,
    parts::{hold, submit},
    prose::ZONES,
    traffic::{Call, drive},
};

const MOST_FOR_ONE: u32 = 100_000;
/// Critical messages to the busy person, each of which is also a delivery.
const ALARMS: u32 = 300;
const TASKS: u32 = 100;
const MEMORIES: u32 = 300;
const LOADS: usize = 20;

pub async fn pages(options: &Options) -> Result<Figures> {
    let daybeat = Deployment::start(options).await;
    let api = daybeat.api();
    fill(api, options).await?;
    let (admin, person) = (
        Visitor::signed_in(api, json!({})).await,
        Visitor::signed_in(api, json!({"person": "p0"})).await,
    );
    let held = api.get("/v1/people/p0/queue?page_size=50").await;
    let inbox = api.get("/v1/people/p0/inbox?page_size=1").await;
    let people = api.get(&format!("/v1/people?page_size={}", options.console_people / 2)).await;

    let mut figures = Vec::new();
    for (name, visitor, path, expect) in [
        ("team", &admin, "/", "person-p"),
        (
            "team, a later page",
            &admin,
            &format!("/?after={}", text(&people["next_page_token"])),
            "person-p",
        ),
        ("team, one step of a search", &admin, "/?q=nobody", "Nobody"),
        ("person", &person, "/people/p0", "The build is green"),
        (
            "person, a later page",
            &person,
            &format!("/people/p0?after={}", text(&held["next_page_token"])),
            "The build is green",
        ),
        ("inbox", &person, "/people/p0/inbox", "Down."),
        (
            "delivery",
            &person,
            &format!("/deliveries/{}", text(&inbox["deliveries"][0]["id"])),
            "Down.",
        ),
        ("week", &person, "/people/p0/week", "<circle"),
        ("settings", &person, "/people/p0/settings", "quiet_hours"),
        (
            "message",
            &person,
            &format!("/messages/{}", text(&held["messages"][0]["id"])),
            "Rule by rule",
        ),
        ("agents", &admin, "/agents", "agent-a"),
        ("agents of one person", &person, "/agents", "agent-a0"),
        ("agent", &person, "/agents/a0", "Drives"),
        ("tasks", &person, "/agents/a0/tasks", "Tidy up"),
        ("memory", &person, "/agents/a0/memory", "Service"),
        ("memory, a search", &person, "/agents/a0/memory?q=dublin", "Service"),
        ("diary, empty", &person, "/agents/a0/diary", "no diary"),
        ("critical messages", &admin, "/critical", "It is down."),
    ] {
        let mut slowest = Duration::ZERO;
        for _ in 0..LOADS {
            let start = Instant::now();
            let page = visitor.get(path).await;
            slowest = slowest.max(start.elapsed());
            ensure!(
                page.status == 200 && page.body.contains(expect),
                "{path} lacks {expect}: {page:?}"
            );
        }
        figures.push((
            &*format!("{name}, slowest of {LOADS}, ms").leak(),
            slowest.as_secs_f64() * 1e3,
        ));
    }
    Ok(figures)
}

/// Everyone has an agent and held messages. The busy person, `p0`, also has deliveries, memories and tasks.
async fn fill(api: &Api, options: &Options) -> Result<()> {
    let (people, all, connections) =
        (options.console_people, options.console_held, options.connections);
    let put = |path, body: serde_json::Value| Call {
        method: Method::PUT,
        path,
        header: None,
        body: body.to_string(),
        expect: "\"id\"",
    };
    let person = |number| {
        let zone = ZONES[number as usize % ZONES.len()];
        let policy = json!({"critical_burst": ALARMS, "max_held": 2 * MOST_FOR_ONE});
        let mut profile = json!({"name": format!("Person {number}"), "time_zone": zone});
        if number == 0 {
            profile["policy"] = policy;
        }
        put(format!("/v1/people/p{number}"), profile)
    };
    drive(api, connections, 0..people, person).await?;
    let agent = |number| {
        let reach: &[&str] = if number == 0 { &["*"] } else { &[] };
        put(
            format!("/v1/agents/a{number}"),
            json!({"owner": format!("p{number}"), "may_speak_to": reach}),
        )
    };
    drive(api, connections, 0..people, agent).await?;

    let sender = api.acting_as(json!({"agent": "a0"})).await;
    let (deep, due) = (MOST_FOR_ONE.min(all / 10), now() + Duration::from_hours(24));
    hold(&sender, options, 0..deep, 1, due).await?;
    hold(&sender, options, deep..all, people, due)
        .await
        .context("too few people for so many messages")?;
    let alarm =
        json!({"text": "Down.", "urgency": "CRITICAL", "reason": "It is down."}).to_string();
    drive(&sender, 1, 0..ALARMS, |_| submit(alarm.clone(), "CRITICAL")).await?;
    let memory = |number| Call {
        method: Method::POST,
        path: "/v1/agents/a0/memories".to_owned(),
        header: None,
        body: json!({"text": format!("Service {number} moved to Dublin")}).to_string(),
        expect: "Dublin",
    };
    drive(&sender, 1, 0..MEMORIES, memory).await?;
    let task = |number| Call {
        method: Method::POST,
        path: "/v1/agents/a0/tasks".to_owned(),
        header: None,
        body: json!({"title": format!("Tidy up {number}"), "needs_confirmation": true}).to_string(),
        expect: "AWAITING_APPROVAL",
    };
    drive(api, 1, 0..TASKS, task).await.map(drop)
}
