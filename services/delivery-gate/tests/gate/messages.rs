//! What senders and people can do with single messages.

use daybeat_proto::{
    records::v1::Desk,
    v1::{Rule, State},
};
use daybeat_runtime::Table;
use futures::future::join_all;
use jiff::SignedDuration;
use serde_json::json;
use tonic::Code;

use crate::world::{World, by_id, mei};

#[tokio::test]
async fn a_key_names_one_message() {
    let world = World::at_start("01-05 03:00").await;
    let keyed = json!({"idempotency_key": "k"});
    let firsts = join_all((0..20).map(|_| world.try_send(keyed.clone()))).await;
    let first = firsts[0].clone().unwrap();
    assert!(firsts.iter().all(|again| again.as_ref().unwrap().id == first.id));
    assert_eq!(
        world.try_send(json!({"idempotency_key": "k", "text": "other"})).await.unwrap_err().code(),
        Code::AlreadyExists
    );
    assert_ne!(world.send(json!({"idempotency_key": "k", "agent": "clerk"})).await.id, first.id);
    world.go_to("01-07 10:00").await;
    assert_eq!(
        world.send(json!({"idempotency_key": "k", "urgency": "routine"})).await.state(),
        State::Delivered
    );
    assert_eq!(world.timeline(), ["01-05 09:00 x2"]);
}

#[tokio::test]
async fn silence_is_dropped_and_text_beside_it_is_kept() {
    let world = World::at_start("01-05 10:00").await;
    for text in ["", " \n", "NO_REPLY", "**heartbeat_ok**"] {
        let message = world.send(json!({"text": text})).await;
        assert_eq!(world.fate(&message).await, (State::Dropped, Rule::Silent));
    }
    world.send(json!({"text": "Disk is full. HEARTBEAT_OK"})).await;
    let [post] = &world.delivered()[..] else { panic!("one delivery") };
    assert_eq!(
        (post.text(), post.each("text")),
        ("Disk is full.", vec!["Disk is full. HEARTBEAT_OK"])
    );
}

#[tokio::test]
async fn expired_messages_are_named_in_the_next_digest() {
    let world = World::at_start("01-05 01:00").await;
    let mut last = None;
    for number in 0..110 {
        last = Some(world.send(json!({"text": format!("stale {number}\nmore"), "expires_at": world.time("01-05 02:00")})).await);
    }
    world.go_to("01-05 10:00").await;
    assert_eq!(world.fate(&last.unwrap()).await, (State::Expired, Rule::Expired));
    assert!(world.delivered().is_empty());
    world.send(json!({})).await;
    let text = world.delivered()[0].text().to_owned();
    assert!(
        text.starts_with(
            "news\n\n110 messages expired before they could be sent:\n- scout: stale "
        ),
        "{text}"
    );
    assert!(text.ends_with("- and 100 more") && !text.contains("\nmore"));
    world.go_to("01-05 12:00").await;
    world.send(json!({})).await;
    assert_eq!(world.delivered()[1].text(), "news");
}

#[tokio::test]
async fn a_message_that_expires_as_its_window_opens_stays_behind() {
    let world = World::at_start("01-05 01:00").await;
    world.send(json!({"expires_at": world.time("01-05 09:00")})).await;
    world.send(json!({"expires_at": world.time("01-05 09:01")})).await;
    world.go_to("01-05 10:00").await;
    assert_eq!(world.timeline(), ["01-05 09:00 x1"]);
}

#[tokio::test]
async fn scheduled_messages_come_due_in_order_however_many_there_are() {
    let world = World::new("Asia/Shanghai", "01-05 01:00", json!({})).await;
    let start = world.time("01-05 02:00");
    let minutes = (0..700).map(|number| number * 389 % 700);
    join_all(minutes.map(|minute| {
        let at = start + SignedDuration::from_mins(minute);
        world.try_send(json!({"text": at.to_string(), "requested_at": at}))
    }))
    .await;
    assert_eq!(world.queue(json!({})).await.held, 700);
    world.go_to("01-06 00:00").await;
    let posts = world.delivered();
    assert_eq!(posts.len(), 700);
    assert!(posts.iter().all(|post| post.text() == post.at.to_string()));
}

#[tokio::test]
async fn not_before_is_exact_also_far_ahead() {
    let world = World::at_start("01-05 10:00").await;
    let far = json!({"not_before": world.time("11-06 12:00")});
    assert_eq!(world.held(&world.send(far.clone()).await), (Rule::NotBefore, "11-08 09:00".into()));
    let dry = world.send(json!({"not_before": far["not_before"], "dry_run": true})).await;
    assert_eq!(world.held(&dry).1, "11-08 09:00");
    join_all((0..300).map(|_| world.try_send(json!({"not_before": world.time("01-05 14:00")}))))
        .await;
    world.go_to("12-01 00:00").await;
    assert_eq!(world.timeline(), ["01-05 14:00 x300", "11-08 09:00 x1"]);
}

#[tokio::test]
async fn only_the_last_of_a_collapse_key_is_delivered() {
    let world = World::at_start("01-05 00:00").await;
    let first = world.send(json!({"collapse_key": "pills"})).await;
    world.send(json!({"collapse_key": "pills", "agent": "clerk", "text": "other agent"})).await;
    for hour in 1..8 {
        world.go_to(&format!("01-05 0{hour}:00")).await;
        world.send(json!({"collapse_key": "pills", "text": format!("take {hour}")})).await;
    }
    world.send(json!({"collapse_key": "pills", "text": "NO_REPLY"})).await;
    world.go_to("01-05 10:00").await;
    assert_eq!(world.delivered()[0].each("text"), ["other agent", "take 7"]);
    assert_eq!(world.fate(&first).await, (State::Withdrawn, Rule::Collapsed));
}

#[tokio::test]
async fn activity_cancels_only_what_was_held_before_it() {
    let world = World::at_start("01-05 03:00").await;
    let nudge = json!({"cancel_on_activity": true});
    let nudges = join_all((0..400).map(|_| world.try_send(nudge.clone()))).await;
    let scheduled = world
        .send(json!({"cancel_on_activity": true, "not_before": world.time("01-05 15:00")}))
        .await;
    world.send(json!({"text": "plain"})).await;
    world.go_to("01-05 04:00").await;
    world.send(json!({"cancel_on_activity": true, "text": "newer"})).await;
    world.act(json!({"at": world.time("01-05 03:30")})).await;
    assert_eq!(world.fate(nudges[7].as_ref().unwrap()).await, (State::Withdrawn, Rule::Activity));
    assert_eq!(world.fate(&scheduled).await, (State::Withdrawn, Rule::Activity));
    world.go_to("01-06 00:00").await;
    assert_eq!(
        world.delivered().iter().flat_map(|post| post.each("text")).collect::<Vec<_>>(),
        ["plain", "newer"]
    );
}

#[tokio::test]
async fn a_held_message_can_be_withdrawn_or_released_once() {
    let world = World::at_start("01-05 03:00").await;
    let (unwanted, wanted) = (world.send(json!({})).await, world.send(json!({})).await);
    world.gate.snooze(mei(json!({"until": world.time("01-05 12:00")}))).await.unwrap();
    for _ in 0..2 {
        world.gate.withdraw_message(by_id(&unwanted.id)).await.unwrap();
        world.gate.release_message(by_id(&wanted.id)).await.unwrap();
    }
    world.go_to("01-06 00:00").await;
    assert_eq!(world.timeline(), ["01-05 03:00 x1"]);
    assert_eq!(world.fate(&wanted).await, (State::Delivered, Rule::Released));
    let refusal = world.gate.withdraw_message(by_id(&wanted.id)).await.unwrap_err();
    assert!(
        refusal.message().starts_with("the message is not held: delivered by main"),
        "{refusal}"
    );
    assert!(world.gate.release_message(by_id(&unwanted.id)).await.is_err());
}

#[tokio::test]
async fn a_muted_topic_reaches_only_the_inbox() {
    let world = World::at_start("01-05 03:00").await;
    let before = world.send(json!({"topic": "builds"})).await;
    world.send(json!({"topic": "mail"})).await;
    world.gate.mute(mei(json!({"topic": "builds"}))).await.unwrap();
    let after = world.send(json!({"topic": "builds"})).await;
    for muted in [&before, &after] {
        assert_eq!(world.fate(muted).await, (State::Delivered, Rule::Muted));
    }
    world.send(json!({"topic": "builds", "urgency": "critical"})).await;
    world.gate.unmute(mei(json!({"topic": "builds"}))).await.unwrap();
    world.send(json!({"topic": "builds"})).await;
    world.go_to("01-05 10:00").await;
    assert_eq!(world.timeline(), ["01-05 03:00 x1", "01-05 09:00 x2"]);
    let channels: Vec<_> =
        world.inbox().await.deliveries.into_iter().map(|delivery| delivery.channel).collect();
    assert_eq!(channels, ["main", "main", "inbox", "inbox"]);
}

#[tokio::test]
async fn a_dry_run_changes_nothing() {
    let world = World::at_start("01-05 10:00").await;
    let dry =
        world.send(json!({"dry_run": true, "idempotency_key": "k", "text": "rehearsal"})).await;
    assert_eq!((dry.id.as_str(), dry.state(), dry.rule()), ("", State::Sending, Rule::Open));
    assert!(world.delivered().is_empty() && world.inbox().await.deliveries.is_empty());
    assert_eq!(world.send(json!({"idempotency_key": "k"})).await.state(), State::Sending);
}

#[tokio::test]
async fn the_story_names_every_rule_and_attempt() {
    let world = World::at_start("01-09 03:00").await;
    let message = world.send(json!({})).await;
    let story = async || world.gate.explain_message(by_id(&message.id)).await.unwrap().into_inner();
    assert_eq!(
        story().await.holds.iter().map(|hold| hold.rule()).collect::<Vec<_>>()[..2],
        [Rule::QuietHours, Rule::DayOff]
    );
    world.sink.answer("main", 500, &[]);
    world.go_to("01-11 09:00").await;
    world.sink.answer("main", 204, &[]);
    world.go_to("01-11 09:01").await;
    let steps: Vec<_> = story().await.steps.into_iter().map(|step| step.text).collect();
    let expected = [
        "scout submitted it as routine",
        "held by QUIET_HOURS until Mon 2027-01-11 09:00, Mei's time",
        "let go by OPEN: nothing holds it",
        "an attempt on main failed: it answered 500 Internal Server Error",
        "delivered by main at Mon 2027-01-11 09:00, Mei's time: nothing holds it",
    ];
    assert_eq!(steps, expected);
}

#[tokio::test]
async fn bad_input_names_its_field() {
    let world = World::at_start("01-05 10:00").await;
    let later = world.time("01-06 10:00");
    for (given, start) in [
        (json!({"urgency": "CRITICAL"}), "reason: a critical message needs a reason"),
        (json!({"text": "x".repeat(65537)}), "text: is 65537 bytes long, and the limit is 65536"),
        (json!({"to": "nobody"}), "to: there is no person"),
        (json!({"agent": "nobody"}), "agent: there is no agent"),
        (json!({"channel": "fax"}), "channel: mei has no channel \"fax\"; use one of main, inbox"),
        (json!({"attachments": ["javascript:alert(1)"]}), "attachments[0]: must be an http"),
        (json!({"not_before": later, "expires_at": later}), "expires_at: must be later"),
    ] {
        let refusal = world.try_send(given).await.unwrap_err();
        assert!(refusal.message().starts_with(start), "{refusal}");
    }
    let distant = world.send(json!({"not_before": "8999-01-01T00:00:00Z"})).await;
    assert_eq!(distant.rule(), Rule::NotBefore);
}

#[tokio::test]
async fn a_full_queue_refuses_all_but_critical_messages() {
    let world =
        World::new("Asia/Shanghai", "01-05 03:00", json!({"policy": {"max_held": 2}})).await;
    world.send(json!({"collapse_key": "a"})).await;
    world.send(json!({})).await;
    assert_eq!(world.try_send(json!({})).await.unwrap_err().code(), Code::ResourceExhausted);
    world.send(json!({"collapse_key": "a"})).await;
    for _ in 0..4 {
        world.send(json!({"urgency": "critical"})).await;
    }
    assert_eq!(world.queue(json!({})).await.held, 3);
}

#[tokio::test]
async fn scheduled_messages_past_the_limit_on_threads_come_due_outside_theirs() {
    let world = World::at_start("01-05 03:00").await;
    let scheduled =
        |number| json!({"not_before": world.time("01-05 04:00"), "thread": format!("t{number}")});
    for number in 0..510 {
        world.try_send(scheduled(number)).await.unwrap();
    }
    world.go_to("01-05 05:00").await;
    let desk = world.runtime.get::<Desk>(Table::hot("gate_desks"), "mei").await.unwrap().unwrap();
    let shared = desk.lanes.iter().find(|lane| lane.thread.is_empty()).unwrap();
    assert_eq!((desk.lanes.len(), shared.count), (500, 11));
    assert_eq!(world.queue(json!({})).await.held, 510);
}
