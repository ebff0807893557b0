//! What goes at any hour: critical messages and reminders.

use std::sync::atomic::Ordering;

use daybeat_proto::v1::{Rule, State};
use serde_json::{Value, json};

use crate::world::{World, by_id, mei};

#[tokio::test]
async fn a_storm_is_bundled_and_its_agent_is_flagged() {
    let world = World::at_start("01-05 03:14").await;
    world.gate.snooze(mei(json!({"until": world.time("01-06 00:00")}))).await.unwrap();
    let flagged =
        async || world.gate.get_sender(by_id("scout")).await.unwrap().into_inner().over_escalating;
    for _ in 0..3 {
        assert_eq!(world.send(json!({"urgency": "critical"})).await.state(), State::Sending);
    }
    assert!(!flagged().await);
    let fourth = world.send(json!({"urgency": "critical"})).await;
    assert_eq!(world.held(&fourth), (Rule::Critical, "01-05 03:16".into()));
    assert!(fourth.explanation.contains("over-escalating") && flagged().await);
    world.go_to("01-05 03:15").await;
    world.send(json!({"urgency": "critical", "agent": "clerk"})).await;
    world.go_to("01-05 04:14").await;
    assert_eq!(world.timeline()[3..], ["01-05 03:16 x2"]);
    assert_eq!(world.delivered()[0].text(), "news\n(Reason: it burns)");
    assert!(!flagged().await);
}

#[tokio::test]
async fn a_storm_with_a_thread_for_each_alert_is_bundled_and_shuts_nobody_out() {
    let world = World::at_start("01-05 03:14").await;
    for number in 0..520 {
        world.send(json!({"urgency": "critical", "thread": format!("alert {number}")})).await;
    }
    world.send(json!({"urgency": "critical", "thread": "alert 3"})).await;
    world.send(json!({"agent": "clerk"})).await;
    world.go_to("01-05 04:00").await;
    let posts = world.delivered();
    let total_on = |thread: Value| {
        &posts.iter().find(|post| post.data["thread"] == thread).unwrap().data["total"]
    };
    assert_eq!(posts.len(), 3 + 32 + 1);
    assert_eq!([total_on("alert 3".into()), total_on(Value::Null)], [2, 520 - 3 - 32]);
}

#[tokio::test]
async fn critical_messages_space_others_but_are_not_unanswered() {
    let world = World::at_start("01-05 10:00").await;
    for _ in 0..3 {
        world.send(json!({"urgency": "critical"})).await;
    }
    assert_eq!(world.held(&world.send(json!({})).await), (Rule::Spacing, "01-05 11:00".into()));
}

#[tokio::test]
async fn with_presence_down_critical_messages_go_and_the_rest_wait() {
    let world = World::at_start("01-05 10:00").await;
    world.presence_down.store(true, Ordering::Relaxed);
    let routine = world.send(json!({})).await;
    assert_eq!(world.held(&routine), (Rule::PresenceUnknown, String::new()));
    world.send(json!({"urgency": "critical"})).await;
    world.go_to("01-05 10:01").await;
    assert_eq!(world.timeline(), ["01-05 10:00 x1"]);
    world.presence_down.store(false, Ordering::Relaxed);
    world.go_to("01-05 11:00").await;
    assert_eq!(world.fate(&routine).await, (State::Delivered, Rule::Open));
}

#[tokio::test]
async fn reminders_are_on_time_and_interrupt_nothing() {
    let world = World::at_start("01-05 01:00").await;
    world
        .team(json!({"blackouts": [{"from": "2027-01-05 14:00", "to": "2027-01-05 15:11"}]}))
        .await;
    for time in ["01-05 06:30", "01-05 15:00", "01-05 15:00", "01-05 15:10"] {
        let reminder = world.send(json!({"requested_at": world.time(time)})).await;
        assert_eq!(world.held(&reminder).1, time);
    }
    world.go_to("01-05 15:11").await;
    assert_eq!(world.send(json!({})).await.rule(), Rule::Open);
    assert_eq!(
        world.timeline()[..4],
        ["01-05 06:30 x1", "01-05 15:00 x1", "01-05 15:00 x1", "01-05 15:10 x1"]
    );
    assert_eq!(world.delivered()[0].text(), "news");
}

#[tokio::test]
async fn a_missed_reminder_says_so_and_waits_out_quiet_hours() {
    let world = World::at_start("01-08 12:00").await;
    let reminder = world.send(json!({"requested_at": world.time("01-08 22:00")})).await;
    world.down_until("01-09 02:00").await;
    assert_eq!(world.hold(&reminder).await, (Rule::QuietHours, "01-09 08:00".into()));
    world.go_to("01-09 09:00").await;
    assert_eq!(world.fate(&reminder).await, (State::Delivered, Rule::Requested));
    assert_eq!(world.delivered()[0].text(), "[Late: this was due Fri 2027-01-08 22:00]\nnews");
}

#[tokio::test]
async fn a_snooze_holds_a_reminder() {
    let world = World::at_start("01-05 10:00").await;
    world.gate.snooze(mei(json!({"until": world.time("01-05 20:00")}))).await.unwrap();
    let reminder = world.send(json!({"requested_at": world.time("01-05 15:00")})).await;
    assert_eq!(world.held(&reminder).1, "01-05 20:00");
    world.go_to("01-05 16:00").await;
    world.gate.snooze(mei(json!({}))).await.unwrap();
    world.settle().await;
    assert_eq!(world.timeline(), ["01-05 16:00 x1"]);
}
