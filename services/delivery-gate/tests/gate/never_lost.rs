//! Retries, fall-over, giving up, downtime and history.

use daybeat_proto::{
    records::v1::Desk,
    v1::{Rule, State},
};
use daybeat_runtime::{Records, Table};
use serde_json::json;

use crate::world::{World, by_id, mei};

pub fn attempts(world: &World) -> Vec<String> {
    world
        .sink
        .posts()
        .iter()
        .map(|post| format!("{} {}", &world.show(post.at)[6..], post.path))
        .collect()
}

pub async fn with_two_channels(start: &str) -> World {
    let world = World::at_start(start).await;
    world
        .profile(json!({"channels": [world.sink.channel("main"), world.sink.channel("spare")]}))
        .await;
    world
}

#[tokio::test]
async fn retries_double_and_go_round_the_channels_under_one_id() {
    let world = with_two_channels("01-05 10:00").await;
    world.sink.answer("main", 500, &[]);
    world.sink.answer("spare", 302, &[("location", "/elsewhere")]);
    let message = world.send(json!({})).await;
    let behind = world.send(json!({"urgency": "same-day"})).await;
    world.go_to("01-05 10:40").await;
    let expected = [
        "10:00 main",
        "10:00:05 main",
        "10:00:15 main",
        "10:00:35 spare",
        "10:01:15 spare",
        "10:02:35 spare",
        "10:05:15 main",
        "10:10:35 main",
        "10:21:15 main",
        "10:36:15 spare",
    ];
    assert_eq!(attempts(&world), expected);
    assert!(
        world
            .sink
            .posts()
            .iter()
            .all(|post| post.id == message.delivery && post.each("id") == [&message.id])
    );
    assert_eq!(world.fate(&message).await, (State::Sending, Rule::Open));
    assert_eq!(world.hold(&behind).await.0, Rule::BehindDelivery);

    world.sink.answer("spare", 200, &[]);
    world.sink.answer("main", 200, &[]);
    world.go_to("01-05 11:00").await;
    assert_eq!(world.timeline(), ["01-05 10:51:15 x1", "01-05 10:51:15 x1"]);
}

#[tokio::test]
async fn a_critical_message_moves_on_at_once_and_waits_behind_nothing() {
    let world = with_two_channels("01-05 10:00").await;
    world.sink.answer("main", 503, &[]);
    world.send(json!({})).await;
    let critical = world.send(json!({"urgency": "critical"})).await;
    assert_eq!(attempts(&world), ["10:00 main", "10:00 main", "10:00 spare"]);
    assert_eq!(world.get(&critical).await.state(), State::Delivered);
}

#[tokio::test]
async fn retry_after_is_obeyed() {
    let world = World::at_start("01-05 10:00").await;
    world.sink.answer("main", 429, &[("retry-after", "1800")]);
    world.send(json!({})).await;
    world.go_to("01-05 10:45").await;
    assert_eq!(attempts(&world), ["10:00 main", "10:30 main"]);
}

#[tokio::test]
async fn an_endpoint_that_is_gone_is_left_alone() {
    let world = with_two_channels("01-05 10:00").await;
    world.sink.answer("main", 410, &[]);
    world.send(json!({})).await;
    world.go_to("01-05 12:00").await;
    world.send(json!({})).await;
    assert_eq!(attempts(&world), ["10:00 main", "10:00:05 spare", "12:00 spare"]);
}

#[tokio::test]
async fn a_retry_does_not_get_past_quiet_hours() {
    let world = World::at_start("01-05 22:59:58").await;
    world.sink.answer("main", 500, &[]);
    let message = world.send(json!({"urgency": "same-day"})).await;
    world.sink.answer("main", 200, &[]);
    world.go_to("01-06 03:00").await;
    assert_eq!(
        world.get(&message).await.explanation,
        "its next attempt waits until Wed 2027-01-06 08:00, Mei's time: quiet hours"
    );
    world.go_to("01-06 09:00").await;
    assert_eq!(world.timeline(), ["01-06 08:00 x1"]);
}

#[tokio::test]
async fn a_restart_does_not_get_past_quiet_hours() {
    let world = World::at_start("01-05 03:00").await;
    world.send(json!({})).await;
    world.down_until("01-06 02:00").await;
    world.go_to("01-06 10:00").await;
    assert_eq!(world.timeline(), ["01-06 09:00 x1"]);
}

#[tokio::test]
async fn a_retry_leaves_out_what_has_expired() {
    let world = World::at_start("01-05 03:00").await;
    let stale = world.send(json!({"expires_at": world.time("01-05 09:00:10")})).await;
    world.send(json!({"text": "lasting"})).await;
    world.sink.answer("main", 500, &[]);
    world.go_to("01-05 09:00:12").await;
    world.sink.answer("main", 200, &[]);
    world.go_to("01-05 09:05").await;
    assert_eq!(world.delivered()[0].each("text"), ["lasting"]);
    assert_eq!(world.fate(&stale).await, (State::Expired, Rule::Expired));
}

#[tokio::test]
async fn after_72_hours_of_attempts_it_fails_and_the_next_delivery_says_so() {
    let world = World::at_start("01-04 10:00").await;
    world.sink.answer("main", 500, &[]);
    let message = world.send(json!({"text": "unlucky"})).await;
    world.go_to("01-13 16:59").await;
    assert_eq!(world.get(&message).await.state(), State::Sending);
    world.go_to("01-14 10:00").await;
    assert_eq!(world.get(&message).await.state(), State::Failed);
    assert_eq!(world.inbox().await.deliveries[0].state(), State::Failed);
    world.sink.answer("main", 200, &[]);
    world.send(json!({})).await;
    assert_eq!(
        world.delivered()[0].text(),
        "news\n\n1 message could not be delivered; see your inbox:\n- scout: unlucky"
    );
}

#[tokio::test]
async fn removing_a_person_keeps_what_is_held() {
    let world = World::at_start("01-05 03:00").await;
    let message = world.send(json!({})).await;
    world.presence.delete_person(by_id("mei")).await.unwrap();
    world.go_to("01-05 12:00").await;
    assert_eq!(world.hold(&message).await.0, Rule::PresenceUnknown);
    world.profile(json!({})).await;
    assert_eq!(world.timeline(), ["01-05 12:00 x1"]);
}

#[tokio::test]
async fn history_ages_out_but_held_messages_never_do() {
    let world = World::at_start("01-04 10:00").await;
    world.act(json!({})).await;
    world.go_to("01-06 11:00").await;
    let delivered = world.send(json!({"collapse_key": "a"})).await;
    let dropped = world.send(json!({"text": ""})).await;
    let held = world.send(json!({"idempotency_key": "k"})).await;
    world.go_to("04-05 00:00").await;
    assert_eq!(world.get(&delivered).await.state(), State::Delivered);
    world.go_to("04-08 00:00").await;
    for old in [&delivered, &dropped] {
        assert_eq!(
            world.gate.get_message(by_id(&old.id)).await.unwrap_err().code(),
            tonic::Code::NotFound
        );
    }
    assert!(world.inbox().await.deliveries.is_empty());
    assert_eq!(world.send(json!({"idempotency_key": "k"})).await.created_at, held.created_at);
    world.act(json!({})).await;
    world.go_to("05-01 00:00").await;
    assert_eq!(world.fate(&held).await, (State::Delivered, Rule::Return));
}

#[tokio::test]
async fn what_waited_for_a_removed_person_ages_out_and_reaches_no_successor() {
    let world = World::at_start("01-05 10:00").await;
    world.team(json!({"history": "2d"})).await;
    world.sink.answer("main", 500, &[]);
    world.send(json!({"text": "secret tried"})).await;
    world.send(json!({"text": "secret alarm", "urgency": "critical"})).await;
    world.send(json!({"text": "secret lost", "expires_at": world.time("01-05 10:05")})).await;
    for _ in 0..40 {
        world.send(json!({"text": "secret held", "not_before": world.time("02-01 10:00")})).await;
    }
    world.presence.delete_person(by_id("mei")).await.unwrap();
    world.go_to("01-07 09:00").await;
    assert_eq!(world.queue(json!({})).await.held, 40);

    world.go_to("01-08 10:00").await;
    let mut traces = world.traces_of(&["secret", "mei", "gate_lane_pages"]).await;
    traces.retain(|trace| !trace.starts_with("gate_senders"));
    assert_eq!(traces, [""; 0]);
    world.sink.answer("main", 200, &[]);
    world.profile(json!({})).await;
    world.send(json!({})).await;
    world.go_to("02-02 00:00").await;
    assert_eq!(world.timeline(), ["01-08 10:00 x1"]);
    assert_eq!(world.delivered()[0].text(), "news");
}

#[tokio::test]
async fn a_desk_too_large_for_one_commit_is_emptied_before_any_of_its_pages_go() {
    let world = World::at_start("01-05 10:00").await;
    world.team(json!({"history": "2d"})).await;
    for _ in 0..40 {
        world.send(json!({"text": "secret", "not_before": world.time("02-01 10:00")})).await;
    }
    world.presence.delete_person(by_id("mei")).await.unwrap();
    world.go_to("01-07 11:00").await;
    // As if 24,000 more had been sent and withdrawn.
    let desks = Records::<Desk>::new(&world.runtime, Table::hot("gate_desks"));
    desks.edit("mei", |txn| txn.record.lanes[0].pages += 1500).await.unwrap();

    world.go_to("01-07 17:00").await;
    assert!(desks.get("mei").await.unwrap().unwrap().lanes.is_empty());
    assert_eq!(world.traces_of(&["gate_lane_pages"]).await.len(), 2);
    world.go_to("01-07 23:00").await;
    let traces = world.traces_of(&["secret", "gate_desks", "gate_lane_pages", "gate_alarm"]).await;
    assert_eq!(traces, [""; 0]);
}

#[tokio::test]
async fn held_actions_age_out_only_once_their_person_has_been_gone_that_long() {
    let world = World::at_start("01-05 10:00").await;
    world.team(json!({"history": "2d"})).await;
    world.tool("ticket", json!({})).await;
    world.gate.snooze(mei(json!({"until": world.time("01-20 00:00")}))).await.unwrap();
    world.call(json!({})).await;
    let action = world.call(json!({})).await;
    world.go_to("01-08 10:00").await;
    world.presence.delete_person(by_id("mei")).await.unwrap();
    world.go_to("01-10 09:00").await;
    assert_eq!(world.action(&action).await.state(), State::Held);

    world.go_to("01-11 10:00").await;
    assert_eq!(world.traces_of(&["gate_actions", "gate_docket"]).await, [""; 0]);
    world.profile(json!({})).await;
    world.go_to("01-21 10:00").await;
    assert_eq!(world.posted(), [""; 0]);
}

#[tokio::test]
async fn a_key_that_is_used_again_after_it_aged_out_is_listed_once() {
    let world = World::at_start("01-05 10:00").await;
    world.team(json!({"history": "1d"})).await;
    world.send(json!({"idempotency_key": "daily"})).await;
    world.go_to("01-08 10:00").await;
    world.send(json!({"text": "between"})).await;
    world.send(json!({"idempotency_key": "daily"})).await;
    for (agent, page_size) in [("", 1), ("", 50), ("scout", 1)] {
        let (mut texts, mut token) = (Vec::new(), String::new());
        for _ in 0..3 {
            let asked = json!({"agent": agent, "page_size": page_size, "page_token": token});
            let page = world.gate.list_messages(mei(asked)).await.unwrap().into_inner();
            texts.extend(page.messages.into_iter().map(|message| message.text));
            token = page.next_page_token;
            if token.is_empty() {
                break;
            }
        }
        assert_eq!(texts, ["news", "between"]);
        assert_eq!(token, "");
    }
}

#[tokio::test]
async fn a_distant_expiry_is_not_kept_longer_than_its_message() {
    let world = World::at_start("01-05 03:00").await;
    world.team(json!({"history": "1d"})).await;
    let expires_at = world.time("2099-01-01 00:00");
    for _ in 0..60 {
        world.send(json!({"expires_at": expires_at, "collapse_key": "a"})).await;
    }
    assert_eq!(world.traces_of(&["gate_alarm"]).await, [""; 0]);
    for _ in 0..200 {
        world.send(json!({"expires_at": expires_at})).await;
    }
    let later = world.send(json!({"not_before": world.time("01-12 10:00")})).await;
    assert_ne!(world.traces_of(&["gate_alarm"]).await, [""; 0]);
    world.go_to("01-08 10:00").await;
    assert_eq!(world.traces_of(&["gate_alarm"]).await, [""; 0]);
    world.go_to("01-12 10:00").await;
    assert_eq!(world.get(&later).await.state(), State::Delivered);
}
