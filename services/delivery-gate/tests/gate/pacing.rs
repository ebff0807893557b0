//! Spacing, back-off, the hourly cap, standby, return and replies.

use daybeat_proto::v1::{Rule, State};
use jiff::SignedDuration;
use serde_json::json;

use crate::world::{World, mei};

#[tokio::test]
async fn eleven_silent_days() {
    let world = World::at_start("08-10 10:00").await;
    world.act(json!({})).await;
    let mut last = None;
    for hour in 0..264 {
        world
            .runtime
            .advance(world.time("08-10 10:20") + SignedDuration::from_hours(hour))
            .await
            .unwrap();
        last = Some(world.send(json!({"text": format!("report {hour}")})).await);
    }
    assert_eq!(world.held(&last.unwrap()), (Rule::Standby, String::new()));
    world.go_to("08-21 10:00").await;
    world.act(json!({})).await;

    let expected = [
        "08-10 10:20 x1",
        "08-10 11:20 x1",
        "08-10 12:20 x1",
        "08-10 14:20 x1",
        "08-10 16:20 x2",
        "08-11 09:00 x17",
        "08-11 17:00 x8",
        "08-12 09:00 x16",
        "08-12 17:00 x8",
        "08-21 10:00 x209",
    ];
    assert_eq!(world.timeline(), expected);
    let posts = world.delivered();
    let texts: Vec<_> = posts.iter().flat_map(|post| post.each("text")).collect();
    assert_eq!(texts, (0..264).map(|hour| format!("report {hour}")).collect::<Vec<_>>());
    assert_eq!(posts.iter().filter(|post| post.text().contains("standby")).count(), 1);
    assert!(posts[8].text().ends_with("Your agents are on standby until you next write."));
    assert!(posts[9].text().starts_with("While you were away: 209 messages"));
}

#[tokio::test]
async fn seen_or_activity_ends_the_back_off() {
    for by_writing in [false, true] {
        let world = World::at_start("01-05 09:00").await;
        for hour in ["09", "10", "11"] {
            world.go_to(&format!("01-05 {hour}:00")).await;
            world.send(json!({})).await;
        }
        let fourth = world.send(json!({})).await;
        assert_eq!(world.held(&fourth), (Rule::Spacing, "01-05 13:00".into()));
        if by_writing {
            world.act(json!({})).await;
        } else {
            world.gate.mark_seen(mei(json!({}))).await.unwrap();
        }
        assert_eq!(world.hold(&fourth).await.1, "01-05 12:00");
        world.go_to("01-05 12:30").await;
        assert_eq!(world.timeline()[3], "01-05 12:00 x1");
    }
}

#[tokio::test]
async fn an_untracked_person_has_even_spacing() {
    let world = World::new("Asia/Shanghai", "01-05 09:00", json!({"track_presence": false})).await;
    for _ in 0..6 {
        world.send(json!({})).await;
        world.runtime.advance(world.runtime.now() + SignedDuration::from_mins(30)).await.unwrap();
    }
    assert_eq!(world.timeline().last().unwrap(), "01-05 11:30 x1");
}

#[tokio::test]
async fn the_hourly_cap_holds_whatever_spacing_allows() {
    let world =
        World::new("Asia/Shanghai", "01-05 10:00", json!({"policy": {"spacing_same_day": "1m"}}))
            .await;
    for minute in ["00", "05", "10"] {
        world.go_to(&format!("01-05 10:{minute}")).await;
        world.send(json!({"urgency": "same-day"})).await;
    }
    world.go_to("01-05 10:15").await;
    assert_eq!(
        world.held(&world.send(json!({"urgency": "same-day"})).await),
        (Rule::HourlyCap, "01-05 11:00".into())
    );
}

#[tokio::test]
async fn what_waits_only_for_spacing_rides_along() {
    let world = World::at_start("01-05 10:00").await;
    world.send(json!({})).await;
    let routine = world.send(json!({})).await;
    assert_eq!(world.held(&routine).1, "01-05 11:00");
    world.send(json!({"urgency": "critical"})).await;
    world.send(json!({"urgency": "same-day", "agent": "clerk"})).await;
    assert_eq!(world.hold(&routine).await, (Rule::Spacing, "01-05 10:30".into()));
    world.go_to("01-05 12:00").await;
    assert_eq!(world.timeline(), ["01-05 10:00 x1", "01-05 10:00 x1", "01-05 10:30 x2"]);
}

async fn in_standby_with_one_held() -> (World, daybeat_proto::v1::Message) {
    let world = World::at_start("01-04 10:00").await;
    world.act(json!({})).await;
    world.go_to("01-06 11:00").await;
    world.send(json!({})).await;
    let held = world.send(json!({})).await;
    assert_eq!(held.explanation, "held until Mei is back: standby after 2 days 1 hour of silence");
    (world, held)
}

#[tokio::test]
async fn standby_spaces_same_day_messages_four_hours_apart() {
    let (world, held) = in_standby_with_one_held().await;
    assert_eq!(
        world.held(&world.send(json!({"urgency": "same-day"})).await),
        (Rule::Spacing, "01-06 15:00".into())
    );
    world.go_to("01-07 12:00").await;
    assert_eq!(world.timeline(), ["01-06 11:00 x1", "01-06 15:00 x1"]);
    assert_eq!(world.hold(&held).await.0, Rule::Standby);
}

#[tokio::test]
async fn a_return_at_night_frees_all_but_what_has_its_own_time() {
    let (world, held) = in_standby_with_one_held().await;
    let later = world.send(json!({"not_before": world.time("01-20 10:00")})).await;
    world.go_to("01-09 03:00").await;
    world.act(json!({})).await;
    assert_eq!(world.fate(&held).await, (State::Delivered, Rule::Return));
    assert_eq!(world.hold(&later).await.0, Rule::NotBefore);
    assert!(world.delivered()[1].text().contains("Still held\n- 1 message: set for later"));
    assert_eq!(world.held(&world.send(json!({})).await).0, Rule::QuietHours);
}

#[tokio::test]
async fn a_return_does_not_end_a_snooze() {
    let (world, held) = in_standby_with_one_held().await;
    world.gate.snooze(mei(json!({"until": world.time("01-07 14:00")}))).await.unwrap();
    world.go_to("01-07 03:00").await;
    world.act(json!({})).await;
    assert_eq!(world.hold(&held).await, (Rule::Snoozed, "01-07 14:00".into()));
}

#[tokio::test]
async fn an_old_report_only_lets_the_ordinary_rules_resume() {
    let (world, held) = in_standby_with_one_held().await;
    world.go_to("01-07 03:00").await;
    world.act(json!({"at": world.time("01-06 10:30")})).await;
    assert_eq!(world.hold(&held).await, (Rule::QuietHours, "01-07 09:00".into()));
    world.go_to("01-08 11:00").await;
    assert_eq!(world.send(json!({})).await.state(), State::Sending);
    assert!(world.delivered()[2].text().contains("on standby"));
}

#[tokio::test]
async fn an_answer_goes_at_once_for_an_hour_and_is_same_day_after() {
    let world = World::at_start("01-08 17:50").await;
    world.act(json!({})).await;
    world.go_to("01-08 18:10").await;
    assert_eq!(world.send(json!({"reply": true})).await.rule(), Rule::Reply);
    assert_eq!(world.send(json!({})).await.rule(), Rule::OffHours);
    world.go_to("01-08 23:30").await;
    assert_eq!(
        world.held(&world.send(json!({"reply": true})).await),
        (Rule::QuietHours, "01-09 08:00".into())
    );
    assert_eq!(world.timeline(), ["01-08 18:10 x1"]);
}

#[tokio::test]
async fn only_the_agent_that_the_person_is_online_with_speaks_freely() {
    let world = World::at_start("01-05 03:00").await;
    world.act(json!({"agent": "scout"})).await;
    world.gate.snooze(mei(json!({"until": world.time("01-05 04:00")}))).await.unwrap();
    assert_eq!(world.send(json!({"agent": "clerk"})).await.rule(), Rule::Snoozed);
    for _ in 0..30 {
        assert_eq!(world.send(json!({})).await.state(), State::Sending);
    }
    for _ in 0..2 {
        assert_eq!(world.held(&world.send(json!({})).await), (Rule::Reply, "01-05 03:01".into()));
    }
    world.go_to("01-05 03:15").await;
    assert_eq!(world.timeline()[29..], ["01-05 03:00 x1", "01-05 03:01 x2"]);
    assert_eq!(world.send(json!({})).await.rule(), Rule::Snoozed);
}

#[tokio::test]
async fn the_explanation_names_the_spacing_that_sets_the_time() {
    let world = World::at_start("01-05 10:00").await;
    world.send(json!({})).await;
    world.act(json!({})).await;
    let second = world.send(json!({})).await;
    assert_eq!(world.held(&second), (Rule::Spacing, "01-05 11:00".into()));
    assert!(second.explanation.ends_with("kept 1 hour apart"), "{}", second.explanation);
}
