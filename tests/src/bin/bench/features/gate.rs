//! The gate's features: sending, listing, digests and the return from standby.

use std::time::Duration;

use anyhow::ensure;
use daybeat_tests::{Endpoint, always_open, now, text};
use serde_json::{Value, json};

use super::{
    inputs::{by_scout, message},
    table::{
        Feature,
        Size::{Among, Of},
        feature,
    },
    world::{World, fill},
};
use crate::prose::{MARK, paragraph, sentence};

const SEND: &str = "POST /v1/messages";

async fn snooze(world: &World, person: &str) {
    let until = json!({"until": (now() + Duration::from_hours(24)).to_string()});
    world.api().post(&format!("/v1/people/{person}/snooze"), until).await;
}

/// `mei` has held messages and actions, and `lee` has had critical ones.
pub async fn messages(world: &World) -> Vec<Feature<'_>> {
    let (api, held, alarms) = (world.api(), 500 * world.scale, 100 * world.scale);
    snooze(world, "mei").await;
    api.post("/v1/people/mei/activity", json!({})).await;
    fill(api, 0..held, |number| (SEND, message("mei", number))).await;
    let policy = json!({"critical_burst": 1000, "critical_period": "1s"});
    api.put("/v1/people/lee", json!({"time_zone": "Europe/Berlin", "policy": policy})).await;
    let alarm = |number| {
        let text = paragraph(number);
        by_scout(json!({"to": "lee", "text": text, "urgency": "CRITICAL", "reason": "It is down."}))
    };
    fill(api, 0..alarms, |number| (SEND, alarm(number))).await;
    api.put("/v1/tools/ticket", Endpoint::sink().await.webhook()).await;
    let latest = text(&api.send(message("mei", held)).await["id"]).to_owned();

    let (among, delivered) = (Among(held, "held"), Among(alarms, "deliveries"));
    let first = |id: &'static str| move |_| json!({"id": id});
    let all = |id: &'static str| move |_| json!({"id": id, "page_size": 1000, "page_token": ""});
    let (id, page) = (latest.clone(), format!("/messages/{latest}"));
    vec![
        feature("queue, a page", among)
            .expect(MARK, 20)
            .rpc("GetQueue", first("mei"))
            .page("/people/mei")
            .expect("msg_", 10)
            .command(|_| "queue|mei"),
        feature("queue, all", Of(held, "held"))
            .expect("msg_", held)
            .rpc("GetQueue", all("mei"))
            .command(|_| "queue|mei|--all"),
        feature("history, a page", among).expect("msg_", 50).rpc("ListMessages", first("mei")),
        feature("history, all", Of(held, "messages"))
            .expect("msg_", held)
            .rpc("ListMessages", all("mei")),
        feature("inbox, a page", delivered)
            .expect(MARK, 5)
            .rpc("GetInbox", first("lee"))
            .command(|_| "inbox|lee")
            .page("/people/lee/inbox"),
        feature("inbox, all", Of(alarms, "deliveries"))
            .expect(MARK, alarms)
            .rpc("GetInbox", all("lee"))
            .command(|_| "inbox|lee|--all"),
        feature("week, a chart", Of(alarms, "deliveries"))
            .expect("<circle", 1)
            .page("/people/lee/week"),
        feature("audit, a page", delivered)
            .expect("It is down.", 10)
            .rpc("GetAudit", |_| json!({}))
            .command(|_| "audit")
            .page("/critical"),
        feature("why", among)
            .expect(MARK, 1)
            .rpc("ExplainMessage", move |_| json!({"id": id}))
            .command(move |_| format!("why|{latest}"))
            .page(page),
        feature("send", among)
            .at_most(50)
            .expect("msg_", 1)
            .rpc("SendMessage", move |serial| message("mei", held + 1 + serial))
            .mcp("send_message", |serial| json!({"text": paragraph(serial), "urgency": "routine"}))
            .command(|serial| format!("send|-a|scout|{}", paragraph(serial))),
        feature("remind", among)
            .at_most(50)
            .expect("msg_", 1)
            .rpc("SetReminder", |serial| by_scout(reminder(serial)))
            .mcp("remind", reminder)
            .command(|serial| format!("remind|-a|scout|2h|{}", sentence(serial))),
        feature("call a tool", among)
            .at_most(50)
            .expect("act_", 1)
            .rpc("CallTool", |serial| by_scout(tool_call(serial)))
            .mcp("call_team_tool", tool_call)
            .command(|serial| format!("action|call|ticket|{}|-a|scout|-t|mei", ticket(serial))),
        feature("report activity", among)
            .at_most(50)
            .expect("ONLINE", 1)
            .rpc("ReportActivity", |serial| json!({"id": "mei", "text": sentence(serial)}))
            .command(|serial| format!("active|mei|--json|--text|{}", sentence(serial))),
    ]
}

fn reminder(number: u32) -> Value {
    json!({"to": "mei", "at": "2h", "text": sentence(number)})
}

fn tool_call(number: u32) -> Value {
    json!({"tool": "ticket", "to": "mei", "arguments": ticket(number)})
}

fn ticket(number: u32) -> Value {
    json!({"title": sentence(number), "due": "2030-01-08"})
}

/// Each call frees the messages of a person of its own, and is timed until their webhook has them.
pub async fn digests(world: &World) -> Vec<Feature<'_>> {
    let (api, count) = (world.api(), 100 * world.scale);
    let add = async |id: &str| {
        let sink = Endpoint::sink().await;
        api.put(&format!("/v1/people/{id}"), always_open(sink.webhook())).await;
        sink
    };
    let (mut snoozers, mut absentees) = (Vec::new(), Vec::new());
    for id in (0..4).map(|number| format!("snoozer{number}")) {
        snoozers.push(add(&id).await);
        snooze(world, &id).await;
        fill(api, 0..count, |number| (SEND, message(&id, number))).await;
    }
    let last_seen = json!({"at": (now() - Duration::from_hours(72)).to_string()});
    for id in (0..3).map(|number| format!("absent{number}")) {
        let sink = add(&id).await;
        api.post(&format!("/v1/people/{id}/activity"), last_seen.clone()).await;
        // Standby lets one last delivery through.
        api.wait_for_state(&api.send(message(&id, count)).await, "DELIVERED").await;
        fill(api, 0..count, |number| (SEND, message(&id, number))).await;
        absentees.push(sink);
    }

    let arrival = move |sinks: Vec<Endpoint>, place: usize, rule: &'static str| {
        async move |serial: u32| {
            let post = sinks[serial as usize].wait_for(place + 1).await.remove(place);
            let (total, found) = (&post.data()["total"], &post.data()["rule"]);
            ensure!(total == count && found == rule, "{total} messages came, by the rule {found}");
            Ok(())
        }
    };
    vec![
        feature("digest", Of(count, "messages"))
            .at_most(1)
            .until(arrival(snoozers, 0, "OPEN"))
            .expect("{", 1)
            .rpc("Snooze", |serial| json!({"id": format!("snoozer{serial}")}))
            .command(|serial| format!("snooze|off|--json|-p|snoozer{serial}"))
            .expect("end-snooze", 1)
            .form("end-snooze", |serial| format!("id=snoozer{serial}")),
        feature("return from standby, a digest", Of(count, "messages"))
            .at_most(1)
            .until(arrival(absentees, 1, "RETURN"))
            .expect("ONLINE", 1)
            .rpc("ReportActivity", |serial| json!({"id": format!("absent{serial}")}))
            .command(|serial| format!("active|absent{serial}|--json")),
    ]
}
