//! What agents do: tasks, jobs, turns, memory, dreams and anchoring.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use daybeat_tests::{Endpoint, eventually};
use serde_json::{Value, json};

use super::{
    inputs::{by_scout, transcript},
    table::{
        Feature,
        Size::{Among, Of},
        feature,
    },
    world::{World, fill},
};
use crate::prose::{MARK, paragraph, sentence, title};

/// `scout` has open tasks. `runner` has a log of the tasks that it did.
pub async fn work(world: &World) -> Result<Vec<Feature<'_>>> {
    let (api, tasks, turns) = (world.api(), 40 * world.scale, 10 * world.scale);
    let task =
        |number| json!({"agent": "scout", "title": title(number), "details": paragraph(number)});
    fill(api, 0..tasks, |number| ("POST /v1/agents/scout/tasks", task(number))).await;
    let target = Endpoint::saying(&sentence(0)).await;
    let runner = json!({"owner": "mei", "target": target.webhook(), "budget": {"calls": 100_000}});
    api.put("/v1/agents/runner", runner).await;
    let previous = RefCell::new(Value::Null);
    let turn_ends = async move |_| {
        let ended = async || {
            let log = api.get("/v1/agents/runner/turns?page_size=1").await;
            let turn = &log["turns"][0];
            (turn["id"] != *previous.borrow() && turn["outcome"] != "PENDING").then(|| turn.clone())
        };
        let turn = eventually("the turn to end", ended).await;
        previous.replace(turn["id"].clone());
        let outcome = &turn["outcome"];
        ensure!(outcome == "SPOKE" || outcome == "REPEATED", "the turn was {outcome}");
        Ok(())
    };
    let wake = |number| json!({"id": "runner", "prompt": sentence(number)});
    for number in 0..turns {
        api.post("/v1/agents/runner/wake", wake(number)).await;
        turn_ends(number).await?;
    }

    let job = |id, number| json!({"id": id, "every": "14400s", "prompt": sentence(number)});
    let (among, logged) = (Among(tasks, "tasks"), Among(turns, "turns"));
    Ok(vec![
        feature("tasks, a page", among)
            .expect(MARK, 10)
            .rpc("ListTasks", |_| json!({"agent": "scout", "page_size": 40}))
            .mcp("tasks", |_| json!({"action": "list"}))
            .command(|_| "task|list|scout")
            .page("/agents/scout/tasks"),
        feature("update a task", among)
            .at_most(50)
            .expect(MARK, 1)
            .rpc("UpdateTask", |serial| by_scout(json!({"id": 1, "note": sentence(serial)})))
            .mcp("tasks", |serial| json!({"action": "update", "id": 1, "note": sentence(serial)}))
            .command(|serial| format!("task|update|1|-a|scout|--note|{}", sentence(serial))),
        // An agent can have 20 tasks of its own making.
        feature("add a task", among)
            .at_most(15)
            .expect(MARK, 1)
            .rpc("AddTask", move |serial| task(tasks + serial))
            .mcp("tasks", move |serial| json!({"action": "add", "title": title(tasks + serial)}))
            .command(move |serial| format!("task|add|-a|scout|{}", title(tasks + serial))),
        feature("save a job", among)
            .expect("brief", 1)
            .rpc("PutJob", move |serial| by_scout(job("brief", serial)))
            .command(|serial| {
                let prompt = sentence(serial);
                format!("agent|jobs|add|brief|{prompt}|--every|4h|--replace|-a|scout")
            })
            .mcp("schedule_job", move |serial| job("own-brief", serial)),
        feature("log, a page", logged)
            .expect("turn_", 10)
            .rpc("ListTurns", |_| json!({"id": "runner", "page_size": 10}))
            .expect(MARK, 1)
            .command(|_| "agent|log|runner|-v")
            .page("/agents/runner"),
        feature("a turn", logged)
            .at_most(20)
            .until(turn_ends)
            .expect("turn_", 1)
            .rpc("WakeAgent", wake)
            .command(|_| "agent|wake|runner|--json")
            .expect("wake", 1)
            .form("wake", |_| "id=runner".to_owned()),
    ])
}

/// `scout` has memories. Each dream is that of an agent of its own.
pub async fn memory(world: &World) -> Vec<Feature<'_>> {
    let (api, memories, lines) = (world.api(), 100 * world.scale, 50 * world.scale);
    let memory = |number| json!({"agent": "scout", "text": title(number)});
    // What an admin adds is pinned, and only 500 can be.
    fill(&world.scout, 0..memories, |number| ("POST /v1/agents/scout/memories", memory(number)))
        .await;
    let target = Endpoint::saying(r#"{"memories": [{"text": "Staging moved to Dublin"}]}"#).await;
    api.put("/v1/people/talker", json!({"time_zone": "UTC"})).await;
    let dreamer = json!({"owner": "talker", "preset": "WORKER", "target": target.webhook()});
    fill(api, 0..4, |number| (format!("PUT /v1/agents/dreamer{number}"), dreamer.clone())).await;
    let said = |number| json!({"text": format!("Staging moved to Dublin. {}", sentence(number))});
    fill(api, 0..lines, |number| ("POST /v1/people/talker/activity", said(number))).await;
    let dream_ends = async move |serial| {
        let latest = async || {
            let dream =
                api.get(&format!("/v1/agents/dreamer{serial}/mind")).await["dreams"][0].clone();
            dream.get("finished_at").is_some().then_some(dream)
        };
        let dream = eventually("the dream to end", latest).await;
        ensure!(
            dream["state"] == "DONE" && dream["distilled"].as_u64() >= Some(lines.into()),
            "{dream}"
        );
        Ok(())
    };

    let (among, query) = (Among(memories, "memories"), |serial: u32| {
        ["staging dublin", "数据库", "blocked contract"][serial as usize % 3]
    });
    vec![
        feature("search memory", among)
            .expect(MARK, 1)
            .rpc(
                "ListMemories",
                move |serial| json!({"agent": "scout", "query": query(serial), "page_size": 10}),
            )
            .mcp("search_memory", move |serial| json!({"query": query(serial)}))
            .command(move |serial| format!("memory|search|-a|scout|{}", query(serial)))
            .page("/agents/scout/memory?q=staging+dublin"),
        feature("memory, a page", among)
            .expect(MARK, 10)
            .rpc("ListMemories", |_| json!({"agent": "scout"}))
            .mcp("search_memory", |_| json!({}))
            .command(|_| "memory|list|-a|scout")
            .page("/agents/scout/memory"),
        feature("export", Of(memories, "memories"))
            .expect(MARK, memories)
            .rpc("ExportMemory", |_| json!({"id": "scout"}))
            .expect("exported", 1)
            .command(|_| "memory|export|exported|--force|-a|scout"),
        feature("add a memory", among)
            .at_most(20)
            .expect(MARK, 1)
            .rpc("AddMemory", move |serial| memory(memories + serial))
            .command(move |serial| {
                format!("memory|add|--json|-a|scout|{}", title(memories + serial))
            })
            .expect("memory", 1)
            .mcp("record", move |serial| json!({"kind": "fact", "text": title(memories + serial)})),
        feature("anchor, with history", among)
            .expect(MARK, 5)
            .rpc("GetAnchor", |_| json!({"agent": "scout"}))
            .mcp("get_time", |_| json!({}))
            .command(|_| "anchor|-a|scout"),
        feature("dream", Of(lines, "utterances"))
            .at_most(1)
            .until(dream_ends)
            .expect("dream", 1)
            .rpc("StartDream", |serial| json!({"id": format!("dreamer{serial}")}))
            .command(|serial| format!("dream|now|-a|dreamer{serial}"))
            .form("dream", |serial| format!("id=dreamer{serial}")),
    ]
}

pub fn anchoring(world: &World) -> Vec<Feature<'_>> {
    let (lines, sentences) = (500 * world.scale, 60 * world.scale);
    let conversation = transcript(lines);
    let as_lines: String = conversation.iter().map(|line| format!("{line}\n")).collect();
    let report =
        (0..sentences).map(sentence).collect::<Vec<_>>().join(" ") + " It ends on 2027-02-30.";
    let (request, arguments) = (json!({"person": "mei", "text": report}), json!({"text": report}));
    vec![
        feature("anchor a transcript", Of(lines, "lines"))
            .file("transcript", move |_| as_lines.clone())
            .expect(MARK, lines)
            .rpc("AnchorTranscript", move |_| json!({"person": "mei", "lines": conversation}))
            .command(|_| "anchor|mei|--transcript|<transcript"),
        feature("check the dates", Of(sentences, "sentences"))
            .file("report", move |_| report.clone())
            .expect("2027-02-30", 1)
            .rpc("CheckDates", move |_| request.clone())
            .command(|_| "check-dates|-p|mei|<report")
            .expect("yesterday", 1)
            .mcp("check_dates", move |_| arguments.clone()),
    ]
}
