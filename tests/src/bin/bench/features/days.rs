//! What takes days, and so needs the test clock.

use std::time::Duration;

use anyhow::ensure;
use daybeat_tests::{Endpoint, text};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    inputs::message,
    table::{Feature, Size::Of, feature},
    world::{World, fill},
};
use crate::{
    deployment::TEST_TIME,
    prose::{ZONES, sentence},
};

/// By then the messages of [`sweep`] have gone, and are older than the history.
const SWEPT: u32 = 2;

fn advance(days: u32) -> String {
    let start: Timestamp = TEST_TIME.parse().expect("a time");
    format!("clock|advance|--json|{}", start + days * Duration::from_hours(24))
}

pub async fn sweep(world: &World) -> Vec<Feature<'_>> {
    let (api, count) = (world.api(), 1000 * world.scale);
    api.put("/v1/team", json!({"history": "1d"})).await;
    fill(api, 0..count, |number| ("POST /v1/messages", message("mei", number))).await;
    let last = format!("GET /v1/messages/{}", text(&api.send(message("mei", count)).await["id"]));
    let is_gone = async move |_| {
        let reply = api.call(&last, Value::Null).await;
        ensure!(reply.status == 404, "{reply:?}");
        Ok(())
    };
    vec![
        feature("* delivery and ageing out", Of(count, "messages"))
            .at_most(1)
            .until(is_gone)
            .expect("now", 1)
            .command(|_| advance(SWEPT)),
    ]
}

/// Each agent checks, runs a job, dreams and writes its diary.
pub async fn fleet(world: &World) -> Vec<Feature<'_>> {
    let (api, agents) = (world.api(), 2 * world.scale);
    let target = Endpoint::saying(&json!({"say": sentence(0)}).to_string()).await;
    let person = |number| json!({"time_zone": ZONES[number as usize % ZONES.len()]});
    fill(api, 0..agents, |number| (format!("PUT /v1/people/p{number}"), person(number))).await;
    let agent = |number| {
        json!({
            "owner": format!("p{number}"),
            "preset": "WORKER",
            "target": target.webhook(),
            "checklist": [{"text": sentence(number)}],
            "jobs": [{"id": "brief", "cron": "0 9 * * *", "prompt": "Write the brief."}],
        })
    };
    fill(api, 0..agents, |number| (format!("PUT /v1/agents/a{number}"), agent(number))).await;
    let has_worked = async move |_| {
        let jobs = target.posts().iter().filter(|post| post.data()["kind"] == "JOB").count();
        ensure!(jobs == agents as usize, "{jobs} jobs ran");
        Ok(())
    };
    vec![
        feature("* a day", Of(agents, "agents"))
            .at_most(1)
            .until(has_worked)
            .expect("now", 1)
            .command(|_| advance(SWEPT + 1)),
    ]
}
