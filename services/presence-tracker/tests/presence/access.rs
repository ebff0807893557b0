use daybeat_proto::v1::channel::Kind;
use daybeat_proto::v1::{Channel, OutlookRequest, Page, Person, Team, UtterancesRequest, Webhook};
use daybeat_runtime::Caller;
use serde_json::json;
use tonic::{Code, Request};

use crate::{World, assert_refused, by_id, message};

fn agent_of(person: &str) -> Caller {
    Caller::Agent { id: "scout".into(), people: vec![person.into()] }
}

fn webhooks(channels: Vec<Channel>) -> Vec<Webhook> {
    channels
        .into_iter()
        .filter_map(|channel| channel.kind)
        .filter_map(|kind| if let Kind::Webhook(webhook) = kind { Some(webhook) } else { None })
        .collect()
}

#[tokio::test]
async fn each_token_does_only_what_its_scope_allows() {
    let world = World::with_mei(json!({"aliases": ["telegram:4711"]})).await;
    let tracker = &world.tracker;
    for (caller, sees, reports) in [
        (Caller::Viewer, true, false),
        (Caller::Person("mei".into()), true, true),
        (Caller::Person("ana".into()), false, false),
        (agent_of("mei"), true, true),
        (agent_of("ana"), false, false),
    ] {
        let me = || caller.clone();
        assert_eq!(tracker.get_person(me().request(by_id("mei"))).await.is_ok(), sees);
        assert_eq!(tracker.get_presence(me().request(by_id("mei"))).await.is_ok(), sees);
        let listed = tracker.list_people(me().request(Page::default())).await.unwrap().into_inner();
        assert_eq!(listed.people.len(), usize::from(sees));
        let report = message(json!({"id": "telegram:4711"}));
        assert_eq!(tracker.report_activity(me().request(report)).await.is_ok(), reports);

        let denied = Code::PermissionDenied;
        assert_refused(
            tracker.put_person(me().request(Person::default())).await,
            denied,
            "may not",
        );
        assert_refused(tracker.delete_person(me().request(by_id("mei"))).await, denied, "may not");
        assert_refused(tracker.put_team(me().request(Team::default())).await, denied, "may not");
        assert_refused(
            tracker.get_outlook(me().request(OutlookRequest::default())).await,
            denied,
            "may not",
        );
        assert_refused(
            tracker.list_utterances(me().request(UtterancesRequest::default())).await,
            denied,
            "may not",
        );
    }
    assert_refused(
        tracker.get_person(Request::new(by_id("mei"))).await,
        Code::Unauthenticated,
        "no token",
    );
}

#[tokio::test]
async fn an_agent_reports_only_as_itself() {
    let world = World::with_mei(json!({})).await;
    let report =
        |activity| world.tracker.report_activity(agent_of("mei").request(message(activity)));
    assert_refused(
        report(json!({"id": "mei", "agent": "clerk"})).await,
        Code::PermissionDenied,
        "another agent",
    );
    report(json!({"id": "mei"})).await.unwrap();
    assert_eq!(world.outlook(&[]).await.online_with, ["scout"]);
}

#[tokio::test]
async fn secrets_are_never_shown_and_survive_being_sent_back() {
    let hooks = ["whsec_Zmlyc3Q=", "whsec_c2Vjb25k"].map(|secret| Webhook {
        url: "http://127.0.0.1:9/hook?key=k".into(),
        secret: secret.into(),
    });
    let world =
        World::with_mei(json!({"channels": [{"webhook": hooks[0]}, {"webhook": hooks[1]}]})).await;
    let get = async |caller: Caller| {
        world.tracker.get_person(caller.request(by_id("mei"))).await.unwrap().into_inner()
    };
    assert_eq!(
        webhooks(get(Caller::Viewer).await.channels),
        [Webhook::default(), Webhook::default()]
    );

    let shown = json!(get(Caller::Admin).await);
    let text = shown.to_string();
    assert!(
        text.contains("/hook") && !text.contains("whsec_") && !text.contains("key=k"),
        "{text}"
    );
    world.put(shown).await.unwrap();
    assert_eq!(webhooks(world.outlook(&[]).await.recipient.unwrap().channels), hooks);
}

#[tokio::test]
async fn an_agent_sees_when_a_person_is_away_but_not_why_or_their_aliases() {
    let time_off = json!([{"from": "2027-09-01", "note": "surgery"}]);
    let world = World::with_mei(json!({"aliases": ["telegram:4711"], "time_off": time_off})).await;
    for caller in [agent_of("mei"), Caller::Person("mei".into()), Caller::Viewer] {
        let got = world.tracker.get_person(caller.clone().request(by_id("mei"))).await.unwrap();
        let listed =
            world.tracker.list_people(caller.clone().request(Page::default())).await.unwrap();
        for shown in [json!(got.get_ref()).to_string(), json!(listed.get_ref()).to_string()] {
            assert!(shown.contains("2027-09-01"));
            assert_eq!(
                [shown.contains("surgery"), shown.contains("4711")],
                [caller.agent().is_none(); 2]
            );
        }
    }
}

#[tokio::test]
async fn an_agent_pages_through_those_it_may_speak_to() {
    let world = World::with_responders().await;
    let list = async |people: &[&str], page_token| {
        let people = people.iter().map(|&id| id.to_owned()).collect();
        let asked =
            Caller::Agent { id: "scout".into(), people }.request(Page { page_size: 2, page_token });
        let page = world.tracker.list_people(asked).await.unwrap().into_inner();
        (
            page.people.into_iter().map(|it| it.id).collect::<Vec<_>>().join(" "),
            page.next_page_token,
        )
    };
    let granted = ["lee", "ana", "bygone", "cy", "ana"];
    let (first, token) = list(&granted, String::new()).await;
    assert_eq!((&*first, list(&granted, token).await), ("ana cy", ("lee".into(), String::new())));
    assert_eq!(list(&["cy", "*"], String::new()).await.0, "ana bo");
}
