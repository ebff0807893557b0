//! Messages to a rotation.

use std::sync::atomic::Ordering;

use daybeat_proto::v1::{Escalation, Message, Rule, State};
use daybeat_runtime::Caller;
use serde_json::{Value, json};
use tonic::Code;

use crate::{
    team::{from, scout},
    world::{World, admin, by_id},
};

fn page() -> Value {
    json!({"to": "oncall:payments", "urgency": "critical", "text": "Payments are down."})
}

fn with(mut given: Value, field: &str, value: Value) -> Value {
    given[field] = value;
    given
}

async fn escalation(world: &World, message: &Message) -> Escalation {
    world.get(message).await.escalation.unwrap()
}

fn person(id: &str, message: &str) -> tonic::Request<daybeat_proto::v1::ById> {
    from(Caller::Person(id.into()), json!({"id": message}))
}

#[tokio::test]
async fn an_unanswered_page_goes_down_the_line_to_the_fallback_and_stops() {
    let world = World::with_rotation("01-06 03:14").await;
    let sent = world.send(page()).await;
    assert_eq!((sent.state(), sent.rule()), (State::Sending, Rule::Critical));
    assert_eq!(world.show(sent.escalation.as_ref().unwrap().next_at.unwrap().get()), "01-06 03:24");
    world.go_to("01-06 12:00").await;
    assert_eq!(world.posted(), ["01-06 03:14 ana", "01-06 03:24 ben", "01-06 03:34 main"]);
    assert!(escalation(&world, &sent).await.unanswered);
    let footnote = "(On call for payments; 1 before you did not answer. Say \"seen\" to take it.)";
    assert!(world.delivered()[1].text().ends_with(footnote));
    assert!(!world.gate.get_sender(by_id("scout")).await.unwrap().get_ref().over_escalating);

    let story = world.gate.explain_message(by_id(&sent.id)).await.unwrap().into_inner();
    let steps: Vec<_> = story.steps.iter().map(|step| step.text.as_str()).collect();
    assert_eq!(
        steps[..2],
        ["scout submitted it as critical for oncall:payments", "ana is on call"]
    );
    assert_eq!(steps[4], "nobody has acknowledged it, so ben is next");
    assert_eq!(steps[10..], ["the line has run out, and nobody has acknowledged it"]);
    let late = world.gate.acknowledge_message(person("mei", &sent.id)).await.unwrap();
    assert_eq!(late.into_inner().escalation.unwrap().acknowledged_by, "mei");
}

#[tokio::test]
async fn acknowledging_seeing_or_withdrawing_stops_it() {
    for way in ["original", "copy", "seen", "withdraw"] {
        let world = World::with_rotation("01-06 03:14").await;
        let sent = world.send(page()).await;
        let stranger = world.gate.acknowledge_message(person("ben", &sent.id)).await;
        assert_eq!(stranger.unwrap_err().code(), Code::NotFound);
        let itself = world.gate.acknowledge_message(from(scout(), json!({"id": sent.id}))).await;
        assert_eq!(itself.unwrap_err().code(), Code::PermissionDenied);
        world.go_to("01-06 03:30").await;
        let post = world.delivered().remove(0);
        let gate = &world.gate;
        match way {
            "original" => drop(gate.acknowledge_message(person("ana", &sent.id)).await.unwrap()),
            "copy" => {
                drop(gate.acknowledge_message(person("ana", post.each("id")[0])).await.unwrap())
            }
            "seen" => drop(
                gate.mark_seen(admin(json!({"id": "ana"}), json!({"delivery": post.id})))
                    .await
                    .unwrap(),
            ),
            _ => drop(gate.withdraw_message(from(scout(), json!({"id": sent.id}))).await.unwrap()),
        }
        let at_once = escalation(&world, &sent).await;
        assert_eq!(at_once.next_at, None, "{way}");
        assert_eq!(at_once.acknowledged_by, if way == "withdraw" { "" } else { "ana" });
        world.go_to("01-06 12:00").await;
        assert_eq!(world.posted(), ["01-06 03:14 ana", "01-06 03:24 ben"], "{way}");
        assert_eq!(escalation(&world, &sent).await, at_once);
    }
}

#[tokio::test]
async fn while_one_is_on_holiday_only_their_cover_gets_it() {
    let world = World::with_rotation("01-06 03:14").await;
    world.colleague("ana", json!({"time_off": [{"from": "2027-01-05", "to": "2027-01-08"}]})).await;
    world.colleague("cy", json!({})).await;
    let cover = json!([{"person": "cy", "from": "2027-01-05", "to": "2027-01-08"}]);
    world.rotation(json!({"overrides": cover})).await;
    world.send(page()).await;
    assert_eq!(world.posted(), ["01-06 03:14 cy"]);
    world.go_to("01-06 12:00").await;
    assert!(world.posted().iter().all(|post| !post.ends_with("ana")), "{:?}", world.posted());
}

#[tokio::test]
async fn with_nobody_on_call_the_fallback_gets_it_once() {
    let world = World::with_rotation("01-06 03:14").await;
    world.rotation(json!({"starts": "2027-02-01 09:00"})).await;
    world.send(page()).await;
    world.go_to("01-06 12:00").await;
    assert_eq!(world.posted(), ["01-06 03:14 main"]);
}

#[tokio::test]
async fn repeats_and_downtime_double_nothing() {
    let world = World::with_rotation("01-06 03:14").await;
    let keyed = with(page(), "idempotency_key", "outage".into());
    let sent = futures::future::join_all((0..8).map(|_| world.try_send(keyed.clone()))).await;
    assert!(sent.iter().all(|each| each.as_ref().unwrap().id == sent[0].as_ref().unwrap().id));
    world.settle().await;
    for other in
        [with(keyed.clone(), "text", "other".into()), with(keyed.clone(), "to", "mei".into())]
    {
        assert_eq!(world.try_send(other).await.unwrap_err().code(), Code::AlreadyExists);
    }
    world.down_until("01-06 05:00").await;
    world.send(keyed).await;
    world.go_to("01-06 12:00").await;
    assert_eq!(world.posted(), ["01-06 03:14 ana", "01-06 05:00 ben", "01-06 05:10 main"]);
}

#[tokio::test]
async fn the_first_page_ever_goes_and_escalates_with_presence_down() {
    let world = World::with_rotation("01-04 10:00").await;
    world.go_to("01-06 03:14").await;
    world.presence_down.store(true, Ordering::Relaxed);
    world.send(page()).await;
    let routine = world.send(json!({"to": "oncall:payments"})).await;
    assert_eq!(world.held(&routine).0, Rule::PresenceUnknown);
    world.go_to("01-06 03:25").await;
    assert_eq!(world.posted(), ["01-06 03:14 ana", "01-06 03:24 ben"]);
    world.presence_down.store(false, Ordering::Relaxed);
    world.go_to("01-06 09:00").await;
    assert_eq!(world.posted().last().unwrap(), "01-06 09:00 ana");
}

#[tokio::test]
async fn pages_meet_the_persons_own_limits_and_a_removed_person_is_skipped() {
    let world = World::with_rotation("01-06 03:14").await;
    for _ in 0..3 {
        world.send(json!({"to": "ana", "urgency": "critical"})).await;
    }
    assert_eq!(world.held(&world.send(page()).await), (Rule::Critical, "01-06 03:16".into()));
    world.presence.delete_person(by_id("ben")).await.unwrap();
    world.go_to("01-06 12:00").await;
    assert_eq!(world.posted()[3..], ["01-06 03:16 ana", "01-06 03:24 main"]);
}

#[tokio::test]
async fn a_routine_message_goes_to_whoever_is_on_call_when_it_goes() {
    // The hand-over is at the very instant when both windows open.
    for is_down in [false, true] {
        let world = World::with_rotation("01-05 03:00").await;
        let sent = world.send(json!({"to": "oncall:payments"})).await;
        assert_eq!(sent.escalation.as_ref().unwrap().copies[0].to, "ben");
        if is_down {
            world.down_until("01-05 09:00").await;
        }
        world.go_to("01-05 12:00").await;
        assert_eq!(world.posted(), ["01-05 09:00 ana"]);
        assert_eq!(world.fate(&sent).await, (State::Delivered, Rule::Open));
        assert_eq!(escalation(&world, &sent).await.copies[0].rule(), Rule::HandedOver);
        world.send(json!({"to": "ben"})).await;
        assert_eq!(world.delivered()[1].text(), "news");
    }
}

#[tokio::test]
async fn a_held_message_follows_a_late_override_and_can_be_withdrawn_or_expire() {
    let world = World::with_rotation("01-06 03:00").await;
    let routine = json!({"to": "oncall:payments"});
    world.send(routine.clone()).await;
    let regretted = world.send(routine.clone()).await;
    let brief = world.send(with(routine, "expires_at", json!(world.time("01-06 04:00")))).await;
    world.gate.withdraw_message(by_id(&regretted.id)).await.unwrap();
    world.go_to("01-06 08:58").await;
    world.rotation(json!({"overrides": [{"person": "ben", "from": "2027-01-06"}]})).await;
    world.go_to("01-06 12:00").await;
    assert_eq!(
        (world.posted(), world.timeline()),
        (vec!["01-06 09:00 ben".into()], vec!["01-06 09:00 x1".into()])
    );
    assert_eq!(world.fate(&regretted).await, (State::Withdrawn, Rule::Withdrawn));
    assert_eq!(world.fate(&brief).await, (State::Expired, Rule::Expired));
}

#[tokio::test]
async fn silence_a_dry_run_and_an_expiry_page_nobody_further() {
    let world = World::with_rotation("01-05 08:00").await;
    let silent = world.send(with(page(), "text", "NO_REPLY".into())).await;
    assert_eq!(silent.state(), State::Dropped);
    let dry = world.send(with(page(), "dry_run", true.into())).await;
    assert!(dry.id.is_empty() && dry.explanation.starts_with("to ben, dry run"), "{dry:?}");
    let later = with(page(), "not_before", json!(world.time("01-05 10:00")));
    let later = world.send(with(later, "expires_at", json!(world.time("01-05 10:05")))).await;
    assert_eq!(world.held(&later), (Rule::NotBefore, "01-05 10:00".into()));
    world.go_to("01-05 12:00").await;
    assert_eq!(world.posted(), ["01-05 10:00 ana"]);
}

#[tokio::test]
async fn paging_takes_a_grant_and_a_rotation() {
    let world = World::with_rotation("01-06 03:14").await;
    let given = with(page(), "reason", "it burns".into());
    world.grant(json!({"may_speak_to": ["*"]})).await;
    let refusal = world.gate.send_message(from(scout(), given.clone())).await.unwrap_err();
    assert!(refusal.message().ends_with("an admin can add payments to its may_page"));
    world.grant(json!({"may_page": ["payments"]})).await;
    world.gate.send_message(from(scout(), given)).await.unwrap();
    let unknown = world.try_send(with(page(), "to", "oncall:pay".into())).await;
    assert_eq!(unknown.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn a_message_to_somebody_whose_queue_is_full_waits_for_room_or_the_hand_over() {
    for makes_room in [true, false] {
        let world = World::with_rotation("01-05 03:00").await;
        world.colleague("ben", json!({"policy": {"max_held": 1}})).await;
        let filler =
            world.send(json!({"to": "ben", "not_before": world.time("02-01 10:00")})).await;
        let sent = world.send(json!({"to": "oncall:payments"})).await;
        world.go_to("01-05 04:00").await;
        assert_eq!(escalation(&world, &sent).await.copies, []);
        if makes_room {
            world.gate.withdraw_message(by_id(&filler.id)).await.unwrap();
            world.go_to("01-05 04:05").await;
            assert_eq!(escalation(&world, &sent).await.copies[0].to, "ben");
        }
        world.go_to("01-05 12:00").await;
        assert_eq!(world.posted(), ["01-05 09:00 ana"]);
    }
}
