//! What one person may read of what an agent did for another.

use daybeat_proto::{
    records::v1::TaskPool,
    v1::{State, Task, TaskState},
};
use daybeat_runtime::{Caller, Table};
use serde_json::{Value, json};
use tonic::Code;

use crate::team::*;

fn person(id: &str) -> Caller {
    Caller::Person(id.into())
}

impl Team {
    async fn add_as(&self, caller: &Caller, title: &str, more: Value) -> Task {
        let task = merged(json!({"agent": "scout", "title": title}), more);
        self.heartbeat.add_task(by(caller, task)).await.unwrap().into_inner()
    }

    /// Open and closed.
    async fn tasks_shown_to(&self, caller: &Caller) -> Vec<Task> {
        let mut tasks = Vec::new();
        for closed in [false, true] {
            let page = by(caller, json!({"agent": "scout", "closed": closed, "page_size": 1000}));
            tasks.extend(self.heartbeat.list_tasks(page).await.unwrap().into_inner().tasks);
        }
        tasks
    }

    async fn add_and_cancel(&self, title: &str, more: Value) {
        let id = self.add_as(&Caller::Admin, title, more).await.id;
        self.heartbeat.cancel_task(admin(json!({"agent": "scout", "id": id}))).await.unwrap();
    }

    async fn export_of(&self, id: &str) -> String {
        let (mut all, mut token) = (String::new(), String::new());
        loop {
            let page = by(&Caller::Service, json!({"id": id, "page_token": token}));
            let page = self.heartbeat.export_share(page).await.unwrap().into_inner();
            all += &format!("{:?}", page.items);
            token = page.next_page_token;
            if token.is_empty() {
                return all;
            }
        }
    }

    async fn erase(&self, id: &str) {
        let mut token = String::new();
        loop {
            let page = by(&Caller::Service, json!({"id": id, "page_token": token}));
            token = self.heartbeat.erase_share(page).await.unwrap().into_inner().next_page_token;
            if token.is_empty() {
                return;
            }
        }
    }
}

#[tokio::test]
async fn a_new_owner_gets_none_of_the_last_ones_tasks_jobs_or_turns() {
    let team = Team::at("08-10 20:00").await;
    let (mei, ana) = (person("mei"), person("ana"));
    team.person(json!({"id": "ana"})).await;
    let stub = team.hire(json!({}), |_: &Call| text(json!({"thought": "SECRET"}))).await;
    team.pass("1h").await;
    let waits = json!({"needs_confirmation": true});
    team.add_as(&Caller::Admin, "SECRET invoice", waits.clone()).await;
    team.wake().await;
    // Or it would start on the next task.
    team.heartbeat.pause_agent(admin(json!({"id": "scout"}))).await.unwrap();
    let done = team.add_as(&mei, "SECRET lawyer", json!({"idempotency_key": "k"})).await.id;
    let twin = json!({"origin": "agent", "idempotency_key": "twin"});
    assert_eq!(team.add_as(&mei, "SECRET lawyer", twin).await.id, done);
    let result = json!({"agent": "scout", "id": done, "result": "SECRET"});
    team.heartbeat.update_task(admin(result)).await.unwrap();
    let job = json!({"agent": "scout", "id": "j", "every": "1h", "prompt": "SECRET"});
    team.heartbeat.put_job(by(&mei, job)).await.unwrap();

    assert_eq!(team.save(stub.agent(json!({"owner": "ana"}))).await.jobs, []);
    team.heartbeat.resume_agent(admin(json!({"id": "scout"}))).await.unwrap();
    team.pass("2h").await;
    assert_eq!(stub.count(), 1);
    assert_ne!(team.messages().await[0].state(), State::Held);
    for caller in [&ana, &scout_itself(), &Caller::Service] {
        assert_eq!(team.tasks_shown_to(caller).await, []);
        let shown = team.heartbeat.get_task(by(caller, json!({"agent": "scout", "id": done})));
        assert_eq!(shown.await.unwrap_err().code(), Code::NotFound);
    }
    let log = team.heartbeat.list_turns(by(&ana, json!({"id": "scout"}))).await.unwrap();
    assert_eq!((log.get_ref().turns.len(), &*team.log().await[0].thought), (0, "SECRET"));
    let states =
        team.tasks_shown_to(&Caller::Viewer).await.iter().map(Task::state).collect::<Vec<_>>();
    assert_eq!(states, [TaskState::Done, TaskState::Cancelled]);

    let keyed = merged(waits, json!({"idempotency_key": "k"}));
    let hers = team.add_as(&ana, "Book a room", keyed.clone()).await;
    assert_eq!(hers.title, "Book a room");
    let (of_mei, of_ana) = (team.export_of("mei").await, team.export_of("ana").await);
    assert!(of_mei.contains("SECRET lawyer") && !of_mei.contains("Book a room"), "{of_mei}");
    assert!(of_ana.contains("Book a room") && !of_ana.contains("SECRET"), "{of_ana}");

    team.erase("mei").await;
    assert_eq!([team.rows_in("agent_tasks").await, team.rows_in("agent_task_keys").await], [1, 1]);
    assert_eq!(team.add_as(&ana, "Book a room", keyed).await.id, hers.id);
}

#[tokio::test]
async fn a_full_pool_is_cancelled_though_one_commit_cannot_take_it() {
    let team = Team::at("08-10 10:00").await;
    team.person(json!({"id": "ana"})).await;
    team.save(json!({})).await;
    for number in 0..500 {
        team.add_as(&Caller::Admin, &number.to_string(), json!({})).await;
    }
    assert_eq!(team.save(json!({"owner": "ana"})).await.status.unwrap().open_tasks, 0);
    team.settle().await;
    let tasks = team.tasks_shown_to(&Caller::Admin).await;
    assert_eq!(tasks.iter().filter(|task| task.state() == TaskState::Cancelled).count(), 500);
}

#[tokio::test]
async fn an_owner_cannot_read_what_their_agent_said_to_somebody_else() {
    let team = Team::at("08-10 10:00").await;
    team.person(json!({"id": "ana"})).await;
    let answer = |call: &Call| match call.number {
        0 => text(json!({"say": "For Ana", "to": "ana"})),
        _ => text("For Mei"),
    };
    team.hire(json!({"may_speak_to": ["ana"]}), answer).await;
    team.wake().await;
    team.wake().await;
    let log = team.heartbeat.list_turns(by(&person("mei"), json!({"id": "scout"}))).await.unwrap();
    let [_, to_ana] = &log.get_ref().turns[..] else { panic!("two turns") };
    assert_eq!([&to_ana.to, &to_ana.message, &to_ana.message_explanation], ["ana", "", ""]);
    for read in [format!("{log:?}"), team.export_of("mei").await] {
        assert!(read.contains("For Mei") && !read.contains("For Ana"), "{read}");
    }
    has(&team.log().await[0].answer, "For Ana");
}

#[tokio::test]
async fn a_message_to_somebody_else_that_expires_is_reported_without_its_words() {
    let team = Team::at("08-10 20:00").await;
    team.person(json!({"id": "ana"})).await;
    team.save(json!({"may_speak_to": ["ana"]})).await;
    let message =
        json!({"agent": "scout", "to": "ana", "text": "SECRET", "expires_at": at("08-10 21:00")});
    team.gate.send_message(admin(message)).await.unwrap();
    team.pass("2h").await;
    let export = team.export_of("mei").await;
    has(&export, "Your message to ana of Tue 2027-08-10 20:00 expired");
    assert!(!export.contains("SECRET"), "{export}");
}

#[tokio::test]
async fn a_new_owner_hears_nothing_of_what_was_held_for_the_last() {
    let team = Team::at("08-10 20:00").await;
    team.person(json!({"id": "ana"})).await;
    let tool = Stub::start(|call: &Call| text(&call.body["data"]["arguments"]["note"])).await;
    let ticket = json!({"id": "ticket", "description": "Files one.", "webhook": {"url": tool.url}});
    team.gate.put_tool(admin(ticket)).await.unwrap();
    let stub = Stub::start(silent).await;
    for (owner, words) in [("mei", "SECRET"), ("ana", "For Ana")] {
        team.save(stub.agent(json!({"owner": owner, "tools": ["ticket"]}))).await;
        let to_owner = |more| merged(json!({"agent": "scout", "to": owner}), more);
        let message = to_owner(json!({"text": words, "expires_at": at("08-11 08:00")}));
        team.gate.send_message(admin(message)).await.unwrap();
        let call = to_owner(json!({"tool": "ticket", "arguments": {"note": words}}));
        team.gate.call_tool(admin(call)).await.unwrap();
        team.pass("1m").await;
    }
    team.to("08-11 08:30").await;
    let export = team.export_of("ana").await;
    team.to("08-11 09:01").await;
    team.wake().await;
    assert_eq!(tool.count(), 2);
    let prompts: String = stub.calls().iter().map(Call::prompt).collect();
    has(&prompts, r#"Result: "For Ana""#);
    for read in [export, prompts] {
        has(&read, "expired before it could be delivered: For Ana");
        assert!(!read.contains("SECRET") && !read.contains("to mei"), "{read}");
    }
}

#[tokio::test]
async fn tasks_that_were_stored_with_no_owner_stay_the_first_owners() {
    let team = Team::at("08-10 10:00").await;
    team.save(json!({})).await;
    team.add_and_cancel("SECRET", json!({})).await;
    team.rewrite_rows(Table::new("agent_tasks"), |task: &mut Task| task.owner.clear()).await;
    for owner in ["mei", "ana", "ben"] {
        team.person(json!({"id": owner})).await;
        team.save(json!({"owner": owner})).await;
        team.erase("zoe").await;
        for reader in ["mei", "ana", "ben"] {
            let export = team.export_of(reader).await;
            assert_eq!(export.contains("SECRET"), reader == "mei", "{reader} under {owner}");
        }
    }
    team.erase("ana").await;
    assert_eq!(team.rows_in("agent_tasks").await, 1);
    team.erase("mei").await;
    assert_eq!(team.rows_in("agent_tasks").await, 0);
    let pool = team.runtime.get::<TaskPool>(Table::new("agent_pools"), "scout").await;
    assert_eq!(pool.unwrap().unwrap().first_owner, "");
}

#[tokio::test]
async fn a_key_that_is_used_again_does_not_hold_up_the_sweep_of_older_ones() {
    let team = Team::at("08-10 10:00").await;
    team.presence.put_team(admin(json!({"history": "2d"}))).await.unwrap();
    team.person(json!({"id": "ana"})).await;
    team.save(json!({})).await;
    for key in ["daily", "once"] {
        team.add_and_cancel(key, json!({"idempotency_key": key})).await;
    }
    team.to("08-12 09:00").await;
    team.save(json!({"owner": "ana"})).await;
    let again =
        async || team.add_as(&Caller::Admin, "New", json!({"idempotency_key": "daily"})).await.id;
    assert_eq!(again().await, 3);
    team.to("08-13 09:00").await;
    assert_eq!((team.rows_in("agent_task_keys").await, again().await), (1, 3));
}

#[tokio::test]
async fn an_owners_export_has_no_result_of_a_call_for_somebody_else() {
    let team = Team::at("08-10 20:00").await;
    team.person(json!({"id": "ana"})).await;
    let tool = Stub::start(|call: &Call| text(&call.body["data"]["arguments"]["note"])).await;
    let ticket = json!({"id": "ticket", "description": "Files one.", "webhook": {"url": tool.url}});
    team.gate.put_tool(admin(ticket)).await.unwrap();
    // Nobody pulls its wakes, so the results wait in its notebook.
    let agent = json!({"id": "scout", "owner": "mei", "may_speak_to": ["ana"], "tools": ["ticket"],
                       "target": {"pull": {}}});
    team.save(agent).await;
    for (to, note) in [("ana", "SECRET"), ("mei", "For Mei")] {
        let call =
            json!({"agent": "scout", "to": to, "tool": "ticket", "arguments": {"note": note}});
        team.gate.call_tool(admin(call)).await.unwrap();
    }
    team.to("08-11 09:00").await;
    assert_eq!(tool.count(), 2);
    let export = team.export_of("mei").await;
    has(&export, "For Mei");
    assert!(!export.contains("SECRET"), "{export}");
}
