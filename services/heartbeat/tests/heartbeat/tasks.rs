use daybeat_proto::v1::{Priority, Rule, State, Task, TaskState};
use daybeat_runtime::Caller;
use serde_json::{Value, json};
use tonic::Code;

use crate::team::*;

impl Team {
    async fn add(&self, title: &str, more: Value) -> Task {
        let task = merged(json!({"agent": "scout", "title": title}), more);
        self.heartbeat.add_task(admin(task)).await.unwrap().into_inner()
    }

    async fn task(&self, id: u32) -> Task {
        self.heartbeat
            .get_task(admin(json!({"agent": "scout", "id": id})))
            .await
            .unwrap()
            .into_inner()
    }

    async fn progress(&self, id: u32, progress: u32) {
        let update = json!({"agent": "scout", "id": id, "progress": progress});
        self.heartbeat.update_task(by(&scout_itself(), update)).await.unwrap();
    }

    async fn pause(&self, paused: bool) {
        let id = admin(json!({"id": "scout"}));
        if paused { self.heartbeat.pause_agent(id) } else { self.heartbeat.resume_agent(id) }
            .await
            .unwrap();
    }
}

fn worked_on(stub: &Stub) -> Vec<u64> {
    stub.calls().iter().filter_map(|call| call.body["data"]["task"].as_u64()).collect()
}

/// Gets `step` percent further in each turn.
fn working(step: u32) -> impl Script {
    move |call: &Call| {
        let so_far = call
            .prompt()
            .split_once("So far: ")
            .map_or("0", |(_, rest)| rest.split('%').next().unwrap());
        let progress = (so_far.parse::<u32>().unwrap() + step).min(100);
        text(
            json!({"task_update": {"progress": progress, "result": format!("Result of {}", call.body["data"]["task"])}}),
        )
    }
}

#[tokio::test]
async fn eleven_silent_days_with_a_full_pool() {
    let team = Team::at("08-10 10:00").await;
    let stub = team.hire(json!({}), working(10)).await;
    let refund = team.add("Refund the customer", json!({"needs_confirmation": true})).await.id;
    let own =
        async |title, more| team.add(title, merged(json!({"origin": "diary"}), more)).await.id;

    // Paused, so that standby finds the pool in a known state.
    team.pause(true).await;
    let old = team.add("Sort the backlog", json!({"priority": "low"})).await.id;
    team.to("08-12 09:59").await;
    let urgent = team.add("Renew the certificate", json!({"priority": "urgent"})).await.id;
    let nearly = own("Finish the report", json!({})).await;
    let half = own("Index the wiki", json!({"priority": "high"})).await;
    let background = own("Collect prices", json!({"background": true})).await;
    let idea = own("Try a new layout", json!({})).await;
    for (id, progress) in [(urgent, 90), (nearly, 80), (half, 50)] {
        team.progress(id, progress).await;
    }
    team.to("08-12 09:59:50").await;
    team.pause(false).await;

    team.to("08-16 10:00").await;
    assert_eq!(team.task(idea).await.priority(), Priority::Low);
    assert_eq!(team.task(old).await.waiting_for, "its owner's return from standby");
    team.to("08-21 10:00").await;
    let turns = worked_on(&stub);
    assert_eq!(turns[0], u64::from(urgent), "it overtakes a task that has aged for two days");
    let count = |id: u32| turns.iter().filter(|each| **each == u64::from(id)).count();
    assert_eq!([refund, old, half, idea, nearly, background].map(count), [0, 0, 0, 0, 2, 10]);
    for (id, state) in [
        (refund, TaskState::AwaitingApproval),
        (old, TaskState::Queued),
        (nearly, TaskState::Done),
        (background, TaskState::Done),
        (idea, TaskState::Archived),
        (half, TaskState::Archived),
    ] {
        assert_eq!(team.task(id).await.state(), state, "task {id}");
    }

    let earlier = team.inbox().await;
    team.mei_writes("").await;
    let (at, digest) = team.inbox().await.remove(earlier.len());
    assert_eq!(at, "08-21 10:00");
    for part in [
        "waiting for your approval: Refund the customer",
        "is done: Collect prices",
        "is archived, as nobody took it up: Try a new layout",
        "is archived, as nobody took it up: Index the wiki",
    ] {
        has(&digest, part);
    }
    let all: String = earlier.into_iter().map(|each| each.1).chain([digest]).collect();
    has(&all, "is done: Renew the certificate");
    has(&all, "is done: Finish the report");
    team.pass("10m").await;
    assert_eq!((team.task(old).await.state(), team.task(refund).await.turns), (TaskState::Done, 0));
}

#[tokio::test]
async fn standby_gives_a_nearly_finished_task_three_turns() {
    let team = Team::at("08-10 10:00").await;
    let stub = team.hire(json!({}), working(1)).await;
    team.to("08-13 10:00").await;
    let id = team.add("Report", json!({})).await.id;
    team.progress(id, 80).await;
    team.pass("48h").await;
    assert_eq!((stub.count(), team.task(id).await.progress), (3, 83));
}

#[tokio::test]
async fn a_low_task_does_not_starve_behind_a_stream_of_high_ones() {
    let team = Team::at("08-10 10:00").await;
    let stub = team.hire(json!({"rhythm": {"min_sleep": "1h"}}), |_: &Call| text("Done.")).await;
    team.add("High", json!({"priority": "high"})).await;
    team.settle().await;
    let low = team.add("Low", json!({"priority": "low"})).await.id;
    for _ in 0..14 {
        team.add("High", json!({"priority": "high"})).await;
        team.pass("1h").await;
    }
    assert_eq!(worked_on(&stub).iter().position(|id| *id == u64::from(low)), Some(12));
}

#[tokio::test]
async fn a_result_that_was_asked_for_is_a_reply_and_is_archived() {
    let team = Team::at("08-13 17:50").await;
    let stub = team.hire(json!({}), |_: &Call| text("It is 42.")).await;
    team.to("08-13 18:10").await;
    let asked = json!({"details": "Add the columns.", "idempotency_key": "k"});
    let id = team.add("Find the total", asked.clone()).await.id;
    team.settle().await;
    has(stub.last().prompt(), "[Task #1: Find the total]\nAdd the columns.");
    assert_eq!(
        team.inbox().await,
        [("08-13 18:10".into(), "Task #1 is done: Find the total\n\nIt is 42.".into())]
    );
    assert_eq!(team.messages().await[0].rule(), Rule::Reply);

    let again = team.add("Find the total", asked).await;
    assert_eq!((again.id, &*again.result, &*again.details), (id, "It is 42.", "Add the columns."));
    let closed =
        team.heartbeat.list_tasks(admin(json!({"agent": "scout", "closed": true}))).await.unwrap();
    assert_eq!(closed.into_inner().tasks, [again]);
}

#[tokio::test]
async fn only_the_owner_approves_and_a_held_question_is_taken_back() {
    let team = Team::at("08-10 20:00").await;
    let script = |call: &Call| match call.number {
        0 => text(json!({"tasks": [{"title": "Mail the client", "needs_confirmation": true}]})),
        1 => text(json!({"task_update": {"id": 1, "done": true}})),
        _ => text("Sent."),
    };
    let stub = team.hire(json!({}), script).await;
    team.pass("1h").await;
    team.wake().await;
    team.wake().await;
    has(&team.last_turn().await.notes[0], "awaits its owner's approval");
    let task = json!({"agent": "scout", "id": 1});
    for caller in [scout_itself(), Caller::Viewer, Caller::Person("ana".into())] {
        let refusal = team.heartbeat.approve_task(by(&caller, task.clone())).await.unwrap_err();
        assert_eq!(refusal.code(), Code::PermissionDenied);
    }
    assert!(worked_on(&stub).is_empty());

    team.heartbeat.approve_task(by(&Caller::Person("mei".into()), task)).await.unwrap();
    team.settle().await;
    assert_eq!(team.messages().await[0].state(), State::Withdrawn);
    assert_eq!(team.task(1).await.state(), TaskState::Done);
}

#[tokio::test]
async fn a_question_is_put_at_once_to_an_owner_who_is_online() {
    let team = Team::at("08-14 21:00").await;
    let stub = team.hire(json!({}), silent).await;
    team.add("Pay the invoice", json!({"needs_confirmation": true})).await;
    team.settle().await;
    assert_eq!(team.inbox().await.len(), 1);
    team.heartbeat.reject_task(admin(json!({"agent": "scout", "id": 1}))).await.unwrap();
    team.pass("72h").await;
    assert_eq!(
        (team.task(1).await.state(), stub.count(), team.inbox().await.len()),
        (TaskState::Rejected, 0, 1)
    );
}

#[tokio::test]
async fn an_agents_own_tasks_are_capped_and_not_doubled() {
    let team = Team::at("08-10 10:00").await;
    team.save(json!({})).await;
    let add = async |title: String| {
        let task = json!({"agent": "scout", "title": title, "priority": "urgent"});
        team.heartbeat.add_task(by(&scout_itself(), task)).await.map(tonic::Response::into_inner)
    };
    for number in 1..=20 {
        assert_eq!(add(format!("Idea {number}")).await.unwrap().priority(), Priority::High);
    }
    assert_eq!(add(" idea  7!".into()).await.unwrap().id, 7);
    assert_eq!(add("Idea 21".into()).await.unwrap_err().code(), Code::ResourceExhausted);
    assert_eq!(team.add("From Mei", json!({})).await.id, 21);
}

#[tokio::test]
async fn a_mention_stops_a_task_from_decaying() {
    let team = Team::at("08-10 10:00").await;
    team.save(json!({})).await;
    for title in ["Draft the release notes", "Tidy the wiki"] {
        team.add(title, json!({"origin": "diary"})).await;
    }
    team.pass("48h").await;
    team.mei_writes("How are the release notes going?").await;
    team.pass("48h").await;
    assert_eq!(
        (team.task(1).await.priority(), team.task(2).await.priority()),
        (Priority::Normal, Priority::Low)
    );
}

#[tokio::test]
async fn a_task_that_gets_nowhere_fails_and_says_so() {
    let team = Team::at("08-10 10:00").await;
    let stub = team.hire(json!({}), silent).await;
    team.add("Square the circle", json!({})).await;
    team.pass("24h").await;
    assert_eq!((stub.count(), team.task(1).await.state()), (10, TaskState::Failed));
    has(&team.inbox().await[0].1, "no progress in 10 turns");
}

#[tokio::test]
async fn words_with_no_sign_of_more_to_come_finish_a_task() {
    let team = Team::at("08-10 10:00").await;
    let script = |call: &Call| match call.number {
        0 => text(json!({"say": "Looking into it.", "next_wake": "2h"})),
        _ => text(json!({"say": "It is 42.", "urgency": "routine"})),
    };
    let stub = team.hire(json!({}), script).await;
    team.add("Find the total", json!({})).await;
    team.pass("1h").await;
    assert_eq!((stub.count(), &*team.task(1).await.result), (2, "It is 42."));
}

#[tokio::test]
async fn a_task_that_the_owner_adds_ends_their_standby() {
    let team = Team::at("08-10 10:00").await;
    let stub = team.hire(json!({}), |_: &Call| text("Done.")).await;
    team.to("08-14 21:00").await;
    let task = json!({"agent": "scout", "title": "Book the train"});
    team.heartbeat.add_task(by(&Caller::Person("mei".into()), task)).await.unwrap();
    team.settle().await;
    assert_eq!((stub.count(), &*team.inbox().await[0].0), (1, "08-14 21:00"));
}

#[tokio::test]
async fn background_tasks_do_not_breed_in_standby() {
    let team = Team::at("08-10 10:00").await;
    let breed = |call: &Call| {
        let next = json!({"title": format!("Collect {}", call.number), "background": true});
        text(json!({"task_update": {"done": true}, "tasks": [next]}))
    };
    let stub = team.hire(json!({}), breed).await;
    team.to("08-13 10:00").await;
    team.add("Collect", json!({"background": true})).await;
    team.pass("48h").await;
    assert_eq!(stub.count(), 1);
    assert_eq!(team.task(2).await.waiting_for, "its owner's return from standby");
}

#[tokio::test]
async fn a_key_that_met_a_twin_is_known_for_as_long_as_that_task() {
    let team = Team::at("08-10 10:00").await;
    team.presence.put_team(admin(json!({"history": "1d"}))).await.unwrap();
    team.save(json!({})).await;
    let add = async |title, key: &str| {
        team.add(title, json!({"origin": "agent", "idempotency_key": key})).await.id
    };
    assert_eq!([add("Refund $1.50", "a").await, add("Refund $150", "b").await], [1, 2]);
    assert_eq!(add("refund $150.", "c").await, 2);
    team.progress(2, 100).await;
    assert_eq!(add("refund $150.", "c").await, 2);

    team.to("08-12 12:00").await;
    assert_eq!(team.rows_in("agent_task_keys").await, 1);
    assert_eq!([add("Refund $1.50", "a").await, add("Refund $150", "c").await], [1, 3]);
}

#[tokio::test]
async fn a_refused_result_is_reported_and_a_refused_question_is_put_again() {
    let team = Team::at("08-10 20:00").await;
    team.person(json!({"policy": {"max_held": 1}})).await;
    let stub = team.hire(json!({}), silent).await;
    team.pass("2h").await;
    let held = team.gate.send_message(admin(json!({"agent": "scout", "text": "Hi"}))).await;
    let done = team.add("Tidy the wiki", json!({"origin": "agent"})).await.id;
    team.progress(done, 100).await;
    team.add("Pay the invoice", json!({"needs_confirmation": true})).await;
    team.wake().await;
    has(stub.last().prompt(), "Your message was not sent");
    assert_eq!(team.messages().await.len(), 1);

    team.gate.withdraw_message(admin(json!({"id": held.unwrap().get_ref().id}))).await.unwrap();
    team.pass("2h").await;
    let [_, question] = &team.messages().await[..] else { panic!("one question") };
    has(&question.text, "waiting for your approval: Pay the invoice");
}
