//! Recipients that an agent names inline.

use std::sync::atomic::Ordering;

use daybeat_proto::v1::{Rule, State};
use serde_json::{Value, json};
use tonic::Code;

use crate::{
    team::{from, scout},
    world::{World, admin},
};

fn to_guest(address: &str, zone: &str, text: &str) -> Value {
    let guest = json!({"connection": "relay", "address": address, "time_zone": zone});
    json!({"to": "", "guest": guest, "text": text})
}

async fn with_relay(start: &str) -> World {
    let world = World::at_start(start).await;
    world.relay().await;
    world
}

#[tokio::test]
async fn a_guest_gets_each_message_alone_and_as_written_from_eight_on_any_day() {
    let world = with_relay("01-08 20:00").await;
    let mut doomed = to_guest("zoe@example.com", "", "gone");
    doomed["expires_at"] = json!(world.time("01-08 21:00"));
    world.send(doomed).await;
    let texts = ["Your refund arrives tomorrow.", "two", "three", "four", "five"];
    for text in texts {
        let mut given = to_guest("zoe@example.com", "", text);
        given["reason"] = "for the team's eyes".into();
        assert_eq!(world.held(&world.send(given).await), (Rule::QuietHours, "01-09 08:00".into()));
    }
    world.go_to("01-09 08:00").await;
    assert_eq!(world.timeline(), ["01-09 08:00 x1"; 5]);
    let posts = world.delivered();
    assert_eq!(posts.iter().map(|post| post.text()).collect::<Vec<_>>(), texts);
    assert_eq!(posts[0].data["address"], "zoe@example.com");
    assert_eq!(world.send(to_guest("zoe@example.com", "", "six")).await.rule(), Rule::Open);

    let people = world.presence.list_people(admin(json!({}), json!({}))).await.unwrap();
    assert_eq!(people.get_ref().people.len(), 1);
}

#[tokio::test]
async fn the_same_address_is_the_same_guest_in_the_zone_last_given() {
    let world = with_relay("01-05 10:00").await;
    let mut dry = to_guest("zoe@example.com", "Asia/Tokyo", "hi");
    dry["dry_run"] = true.into();
    let first = world.send(to_guest("Zoe <ZOE@example.com>", "europe/berlin", "one")).await;
    assert_eq!(world.held(&first).1, "01-05 15:00");
    assert_eq!(world.send(dry).await.time_zone, "Asia/Tokyo");
    let second = world.send(to_guest(" zoe@example.com", "", "two")).await;
    assert_eq!((&second.to, &*second.time_zone), (&first.to, "Europe/Berlin"));
    world.tool("ticket", json!({})).await;
    world.call(json!({"to": "", "guest": second.guest})).await;

    world.send(to_guest("zoe@example.com", "Asia/Dubai", "three")).await;
    world.go_to("01-05 12:00").await;
    let mut posted = world.posted();
    posted.sort();
    assert_eq!(posted[..3], ["01-05 12:00 relay"; 3]);
    assert_eq!(posted[3..], ["01-05 12:00 ticket"]);
}

#[tokio::test]
async fn naming_a_guest_takes_permission_and_a_way_to_reach_them() {
    let world = with_relay("01-05 10:00").await;
    let given = to_guest("+4915100", "", "hi");
    let refusal = world.gate.send_message(from(scout(), given)).await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);
    world.grant(json!({"guest_connections": ["relay"]})).await;
    let short = json!({"guest": {"address": "+4915100"}, "text": "hi"});
    let sent = world.gate.send_message(from(scout(), short)).await.unwrap().into_inner();

    for (given, problem) in [
        (
            json!({"to": "", "guest": {"connection": "fax", "address": "1"}}),
            "guest.connection: the team has no",
        ),
        (json!({"guest": {"connection": "relay", "address": "1"}}), "guest: stands in place of to"),
        (json!({"to": sent.to}), "to: "),
        (to_guest("a\r\nBcc: b", "", "hi"), "guest.address: "),
        (to_guest("a", "CST", "hi"), "guest.time_zone: "),
    ] {
        let refusal = world.try_send(given).await.unwrap_err();
        assert!(refusal.message().starts_with(problem), "{}", refusal.message());
    }
}

#[tokio::test]
async fn a_new_guest_is_held_while_presence_is_down() {
    let world = with_relay("01-05 10:00").await;
    world.presence_down.store(true, Ordering::Relaxed);
    let message = world.send(to_guest("zoe", "", "hi")).await;
    assert_eq!(world.held(&message).0, Rule::PresenceUnknown);
    world.presence_down.store(false, Ordering::Relaxed);
    world.go_to("01-05 10:01").await;
    assert_eq!(world.fate(&message).await, (State::Delivered, Rule::Open));
}

#[tokio::test]
async fn a_failure_goes_to_the_owner_and_the_guest_hears_nothing_of_it() {
    let world = with_relay("01-05 03:00").await;
    let lost = world.send(to_guest("zoe", "", "Your refund is on its way.")).await;
    world.team(json!({})).await;
    // Six days of the guest's twelve hours.
    world.go_to("01-11 09:00").await;
    assert_eq!(world.get(&lost).await.state(), State::Failed);
    assert_eq!(world.posted(), ["01-10 20:00 main"]);
    let notice = "A message from scout did not reach a guest.\nzoe: Your refund is on its way.";
    assert!(world.delivered()[0].text().starts_with(notice), "{}", world.delivered()[0].text());

    world.relay().await;
    world.send(to_guest("zoe", "", "Hello again.")).await;
    assert_eq!(world.delivered()[1].text(), "Hello again.");
}

#[tokio::test]
async fn a_guest_is_forgotten_with_their_history() {
    let world = World::at_start("01-05 10:00").await;
    let relay = json!({"relay": {"webhook": world.webhook("relay")}});
    world.team(json!({"history": "2d", "connections": relay})).await;
    world.tool("ticket", json!({})).await;
    let mut given = to_guest("zoe", "", "hi");
    given["expires_at"] = json!(world.time("2099-01-01 00:00"));
    given["urgency"] = "critical".into();
    let gone = world.send(given).await;
    world.call(json!({"to": "", "guest": gone.guest})).await;
    let mut later = to_guest("yan", "", "hi");
    later["not_before"] = json!(world.time("01-12 10:00"));
    world.send(later).await;
    assert_ne!(world.traces_of(&[&gone.to]).await, [""; 0]);
    world.go_to("01-12 10:00").await;
    assert_eq!(world.traces_of(&[&gone.to, "zoe"]).await, [""; 0]);
    assert_eq!(world.posted().last().unwrap(), "01-12 10:00 relay");
}

#[tokio::test]
async fn a_guest_with_no_connection_is_refused_with_the_fix() {
    let world = with_relay("01-05 10:00").await;
    let refusal = world.try_send(json!({"to": "", "guest": {"address": "zoe"}})).await.unwrap_err();
    assert!(refusal.message().contains("guest_connections of scout"), "{refusal}");
}
