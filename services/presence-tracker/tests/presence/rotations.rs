use daybeat_proto::v1::{OnCall, Page, Rotation};
use daybeat_runtime::{Caller, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tonic::{Code, Response};

use crate::servers::{Host, PAGERDUTY_KEY, PagerDuty, ics};
use crate::{World, assert_refused, at, by_id, message};

impl World {
    /// Ana, Bo and Cy, and Lee who is their fallback.
    pub async fn with_responders() -> Self {
        let world = Self::empty().await;
        for (id, name) in [("ana", "Ana Lima"), ("bo", "Bo Chen"), ("cy", "Cy"), ("lee", "Lee")] {
            let aliases = [format!("email:{id}@example.com"), format!("pagerduty:P-{id}")];
            let person =
                json!({"id": id, "name": name, "time_zone": "Asia/Shanghai", "aliases": aliases});
            world.put(person).await.unwrap();
        }
        world
    }

    pub async fn put_rotation(&self, mut rotation: Value) -> Result<Rotation> {
        rotation["id"] = json!("pay");
        rotation.as_object_mut().unwrap().entry("fallback").or_insert(json!("lee"));
        self.tracker
            .put_rotation(Caller::Admin.request(message(rotation)))
            .await
            .map(Response::into_inner)
    }

    pub async fn on_call(&self) -> OnCall {
        self.tracker.get_on_call(Caller::Service.request(by_id("pay"))).await.unwrap().into_inner()
    }

    async fn line_at(&self, instant: Timestamp) -> (String, Timestamp) {
        self.runtime.advance(instant).await.unwrap();
        let OnCall { people, until, .. } = self.on_call().await;
        (people.join(" "), until.unwrap().get())
    }
}

pub fn weekly() -> Value {
    json!({"members": ["ana", "bo", "cy"], "starts": "2027-08-10 09:00", "time_zone": "Asia/Shanghai"})
}

#[tokio::test]
async fn the_shift_across_the_autumn_change_lasts_169_hours() {
    let world = World::with_responders().await;
    let mut rotation = weekly();
    rotation["starts"] = json!("2027-01-05 09:00");
    rotation["time_zone"] = json!("America/Chicago");
    let saved = world.put_rotation(rotation).await.unwrap();
    assert_eq!(saved.on_call.unwrap().escalate_after.unwrap().seconds, 600);

    let start: Timestamp = "2027-11-02T09:00-05:00".parse().unwrap();
    let end = start + SignedDuration::from_hours(169);
    let second = SignedDuration::from_secs(1);
    assert_eq!(world.line_at(start - second).await, ("ana bo cy lee".into(), start));
    assert_eq!(world.line_at(start).await, ("bo cy ana lee".into(), end));
    assert_eq!(world.line_at(end - second).await, ("bo cy ana lee".into(), end));
    assert_eq!(world.line_at(end).await.0, "cy ana bo lee");
}

#[tokio::test]
async fn cover_replaces_the_person_on_call_and_time_off_is_skipped() {
    let world = World::with_responders().await;
    let mut rotation = weekly();
    rotation["overrides"] =
        json!([{"person": "email:cy@example.com", "from": "2027-08-11 12:00", "to": "2027-08-11"}]);
    world.put_rotation(rotation).await.unwrap();
    let away = json!([{"from": "2027-08-13", "to": "2027-08-14"}]);
    world.put(json!({"id": "ana", "time_zone": "Asia/Shanghai", "time_off": away})).await.unwrap();

    for (now, line, until) in [
        ("08-10 10:00", "ana bo cy lee", "08-11 12:00"),
        ("08-11 12:00", "cy bo lee", "08-12 00:00"),
        ("08-12 00:00", "ana bo cy lee", "08-13 00:00"),
        ("08-13 00:00", "bo cy lee", "08-15 00:00"),
        ("08-15 00:00", "ana bo cy lee", "08-17 09:00"),
    ] {
        assert_eq!(world.line_at(at(now)).await, (line.into(), at(until)), "{now}");
    }
}

#[tokio::test]
async fn with_nobody_on_call_the_fallback_is_alone_even_on_time_off() {
    let world = World::with_responders().await;
    let away = json!([{"from": "2027-08-10"}]);
    world.put(json!({"id": "lee", "time_zone": "Asia/Shanghai", "time_off": away})).await.unwrap();
    let mut rotation = weekly();
    rotation["starts"] = json!("2027-08-20 09:00");
    world.put_rotation(rotation).await.unwrap();
    assert_eq!(world.line_at(at("08-10 10:00")).await, ("lee".into(), at("08-20 09:00")));
    assert!(world.on_call().await.warnings[0].contains("nobody is on call"));
}

#[tokio::test]
async fn a_feed_names_people_by_address_or_in_its_titles() {
    let world = World::with_responders().await;
    let shift = |day: u8, who: &str| format!("DTSTART:202708{day}T010000Z|DURATION:P1D|{who}");
    let shifts = [
        shift(10, "SUMMARY:On call|ATTENDEE:MAILTO:Ana@exa| mple.com"),
        shift(11, "SUMMARY:On Call - Bo Chen - Payments"),
        shift(12, "ATTENDEE:cy@example.com"),
        shift(13, "ATTENDEE:mailto:gone@example.com"),
        shift(15, "SUMMARY:ana@example.com on-call"),
    ];
    let host = Host::serving(ics(&shifts.each_ref().map(String::as_str))).await;
    world.put_rotation(json!({"feed": {"url": host.url, "refresh_every": "1d"}})).await.unwrap();

    for (now, line, until) in [
        ("08-10 10:00", "ana bo lee", "08-11 09:00"),
        ("08-11 09:00", "bo cy lee", "08-12 09:00"),
        ("08-12 09:00", "cy lee", "08-13 09:00"),
        ("08-13 09:00", "lee", "08-14 09:00"),
    ] {
        assert_eq!(world.line_at(at(now)).await, (line.into(), at(until)), "{now}");
    }
    assert!(
        world.on_call().await.warnings[0]
            .contains("\"gone@example.com\" in its feed matches nobody")
    );
    assert_eq!(world.line_at(at("08-14 09:00")).await.0, "lee");
    assert_eq!(world.line_at(at("08-15 09:00")).await.0, "ana lee");
}

#[tokio::test]
async fn a_name_in_a_feed_follows_changes_to_people_at_once() {
    let world = World::with_responders().await;
    let host = Host::serving(ics(&["DTSTART:20270810T010000Z|DURATION:P1D|SUMMARY:Bo Chen"])).await;
    world.put_rotation(json!({"feed": {"url": host.url}})).await.unwrap();
    assert_eq!(world.on_call().await.people, ["bo", "lee"]);
    world.put(json!({"id": "twin", "name": "Bo Chen", "time_zone": "UTC"})).await.unwrap();
    assert_eq!(world.on_call().await.people, ["lee"]);
    world.tracker.delete_person(Caller::Admin.request(by_id("bo"))).await.unwrap();
    assert_eq!(world.on_call().await.people, ["twin", "lee"]);
}

fn oncall(user: Value, level: u32, hours: Option<[i64; 2]>) -> Value {
    let [start, end] =
        [0, 1].map(|at| Some(crate::at("08-10 10:00") + SignedDuration::from_hours(hours?[at])));
    json!({"user": user, "escalation_level": level, "start": start, "end": end})
}

async fn pagerduty() -> (PagerDuty, Value) {
    let by_mail = |id| json!({"id": "P9", "email": format!("{id}@example.com")});
    let mut oncalls: Vec<_> = (0..240)
        .map(|hour| oncall(by_mail(["ana", "bo"][hour as usize % 2]), 1, Some([hour, hour + 1])))
        .collect();
    oncalls.insert(0, oncall(by_mail("ana"), 3, None));
    oncalls.push(oncall(json!({"id": "P-cy", "email": "other@example.org"}), 2, None));
    let server = PagerDuty::listing(oncalls).await;
    let settings =
        json!({"api_key": PAGERDUTY_KEY, "escalation_policy": "PAY", "base_url": server.url});
    (server, settings)
}

#[tokio::test]
async fn pagerdutys_levels_are_the_line_and_hand_overs_go_on_while_it_fails() {
    let (world, (server, mut settings)) = (World::with_responders().await, pagerduty().await);
    world.put_rotation(json!({"feed": {"pagerduty": settings}})).await.unwrap();
    assert_eq!(world.line_at(at("08-10 10:00")).await, ("ana cy lee".into(), at("08-10 11:00")));

    *server.is_rate_limited.lock() = true;
    assert_eq!(world.line_at(at("08-10 11:00")).await, ("bo cy ana lee".into(), at("08-10 12:00")));
    assert!(world.on_call().await.warnings[0].contains("429"));

    *server.is_rate_limited.lock() = false;
    settings["max_level"] = json!(2);
    world.put_rotation(json!({"feed": {"pagerduty": settings}})).await.unwrap();
    let OnCall { people, warnings, .. } = world.on_call().await;
    assert_eq!((people.join(" "), warnings), ("bo cy lee".into(), vec![]));
}

#[tokio::test]
async fn pagerdutys_key_is_never_shown_and_never_follows_a_new_address() {
    let (world, (server, mut settings)) = (World::with_responders().await, pagerduty().await);
    let saved = world.put_rotation(json!({"feed": {"pagerduty": settings}})).await.unwrap();
    let mut shown = serde_json::to_value(saved).unwrap();
    assert!(!shown.to_string().contains(PAGERDUTY_KEY));

    // Cover can be arranged while PagerDuty is down.
    *server.is_rate_limited.lock() = true;
    shown["time_zone"] = json!("Asia/Shanghai");
    shown["overrides"] = json!([{"person": "bo", "from": "2027-08-10"}]);
    let covered = world.put_rotation(shown.clone()).await.unwrap();
    assert_eq!(covered.on_call.unwrap().people, ["bo", "cy", "ana", "lee"]);

    shown["feed"]["pagerduty"]["base_url"] = json!(format!("{}/elsewhere", server.url));
    assert_refused(world.put_rotation(shown).await, Code::InvalidArgument, "give the secret");
    settings["api_key"] = json!("wrong");
    assert_refused(
        world.put_rotation(json!({"feed": {"pagerduty": settings}})).await,
        Code::InvalidArgument,
        "401",
    );

    let agent = Caller::Agent { id: "scout".into(), people: Vec::new() };
    let listed =
        world.tracker.list_rotations(agent.clone().request(Page::default())).await.unwrap();
    assert_eq!(listed.into_inner().rotations[0].feed, None);
    let removed = world.tracker.delete_rotation(agent.request(by_id("pay"))).await;
    assert_refused(removed, Code::PermissionDenied, "change rotations");
}

#[tokio::test]
async fn a_rotation_that_cannot_work_is_refused_by_field() {
    let world = World::with_responders().await;
    for (field, value, words) in [
        ("fallback", json!(""), "fallback: is required"),
        ("members", json!(["ana", "bob"]), "members[1]: there is no person \"bob\""),
        ("members", json!([]), "either members"),
        ("starts", json!(""), "starts: is required"),
        ("starts", json!("tue 09:00"), "has no date"),
        ("period", json!("5m"), "at least 1 hour"),
        ("time_zone", json!(""), "time_zone: is required"),
        ("escalate_after", json!("0s"), "escalate_after"),
        ("overrides", json!([{"person": "bo", "from": "2027-08-11 12:00"}]), "overrides[0]"),
    ] {
        let mut rotation = weekly();
        rotation[field] = value;
        assert_refused(world.put_rotation(rotation).await, Code::InvalidArgument, words);
    }
    let unknown = world.tracker.get_on_call(Caller::Service.request(by_id("pay"))).await;
    assert_refused(unknown, Code::NotFound, "no rotation \"pay\"");
}
