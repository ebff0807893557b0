use daybeat_proto::v1::{Nothing, Page, Tier};
use daybeat_runtime::Caller;
use serde_json::json;
use tonic::Code;

use crate::{World, assert_refused, by_id, message};

#[tokio::test]
async fn a_profile_is_respelt_and_saving_it_again_changes_nothing() {
    let world = World::empty().await;
    let hook = json!({"url": "http://127.0.0.1:9/hook"});
    let typed = json!({
        "id": "mei", "name": " Mei\nLin ", "time_zone": "asia/shanghai", "region": "cn", "language": "zh-CN",
        "quiet_hours": "11pm – 7am", "work_hours": "9:30 - 18", "work_days": "Monday to Saturday",
        "channels": [{"webhook": hook}, {"webhook": hook}], "aliases": [" telegram:4711", "Telegram:4711"],
    });
    let mut saved = world.put(typed).await.unwrap();
    assert_eq!(saved.presence.take().unwrap().local_time, "2027-08-10T10:00:00+08:00");
    let shown = json!({
        "id": "mei", "name": "Mei Lin", "time_zone": "Asia/Shanghai", "region": "CN", "language": "zh",
        "quiet_hours": "23:00-07:00", "work_hours": "09:30-18:00", "work_days": "mon-sat",
        "channels": [{"name": "webhook", "webhook": hook}, {"name": "webhook-2", "webhook": hook}],
        "aliases": ["telegram:4711"],
    });
    assert_eq!(saved, message(shown.clone()));
    assert_eq!(world.events_until("08-10 10:00").await, ["person.changed mei 08-10 10:00"]);

    world.put(shown).await.unwrap();
    assert!(world.events_until("08-10 10:00").await.is_empty());
}

#[tokio::test]
async fn a_bad_profile_is_refused_by_field_and_the_old_one_stays() {
    let world = World::with_mei(json!({"name": "Mei"})).await;
    let hook = json!({"url": "http://127.0.0.1:9/hook"});
    for (field, value, words) in [
        ("id", json!("mei lin"), "id: "),
        ("time_zone", json!(""), "time_zone: is required"),
        ("time_zone", json!("+08:00"), "time_zone: \"+08:00\" is an offset"),
        ("region", json!("China"), "did you mean CN"),
        ("language", json!("fr"), "language: "),
        ("quiet_hours", json!("08:00-20:00"), "quiet_hours: there is no business window"),
        ("work_hours", json!("none"), "work_hours: there is no business window"),
        ("work_days", json!("x".repeat(300)), "work_days: is 300 bytes"),
        ("time_off", json!([{"from": "01/02/2027"}]), "time_off[0]: "),
        ("time_off", json!(vec![json!({"from": "2027-02-01"}); 201]), "the limit is 200"),
        ("aliases", json!([" "]), "aliases[0]: is blank"),
        ("channels", json!([{"name": "x"}]), "channels[0]: has no kind"),
        ("channels", json!([{"name": "Inbox", "webhook": hook}]), "channels[0].name: "),
        ("channels", json!(vec![json!({"name": "a", "webhook": hook}); 2]), "another channel"),
        ("channels", json!([{"webhook": {"url": "hook"}}]), "channels[0].webhook.url: "),
        ("policy", json!({"hourly_cap": 0}), "policy.hourly_cap: "),
        ("policy", json!({"retry_after": "0s"}), "policy.retry_after: "),
        ("policy", json!({"standby_after": "10m"}), "shorter than online_for (15 min)"),
    ] {
        let mut person = json!({"id": "mei", "time_zone": "UTC"});
        person[field] = value;
        assert_refused(world.put(person).await, Code::InvalidArgument, words);
    }
    assert_eq!(world.outlook(&[]).await.recipient.unwrap().name, "Mei");
}

#[tokio::test]
async fn replacing_a_profile_keeps_presence_and_removing_it_does_not() {
    let world = World::with_mei(json!({})).await;
    world.mei_acts().await;
    let moved = json!({"id": "mei", "time_zone": "Europe/Berlin"});
    assert_eq!(world.put(moved.clone()).await.unwrap().presence.unwrap().tier(), Tier::Online);
    world.events_until("08-10 10:01").await;

    let delete = || world.tracker.delete_person(Caller::Admin.request(by_id("mei")));
    delete().await.unwrap();
    assert_refused(delete().await, Code::NotFound, "no person \"mei\"");
    assert_refused(world.report(json!({"id": "mei"})).await, Code::NotFound, "no person");
    assert_eq!(world.events_until("08-20 10:00").await, ["person.changed mei 08-10 10:01"]);
    assert!(!world.put(moved).await.unwrap().presence.unwrap().connected);
}

#[tokio::test]
async fn an_alias_stands_for_one_person_until_it_is_given_up() {
    let world = World::with_mei(json!({"aliases": ["slack:U12", "lin"]})).await;
    let put = |id, aliases| world.put(json!({"id": id, "time_zone": "UTC", "aliases": aliases}));
    let who =
        async |alias| world.report(json!({"id": alias})).await.map(|presence| presence.person);
    assert_eq!(who("Slack:u12").await.unwrap(), "mei");
    assert_refused(put("ana", json!(["SLACK:U12"])).await, Code::AlreadyExists, "aliases[0]: ");
    assert_refused(put("ana", json!(["mei"])).await, Code::AlreadyExists, "the person mei");
    assert_refused(put("lin", json!([])).await, Code::AlreadyExists, "id: ");

    put("mei", json!(["lin"])).await.unwrap();
    assert_refused(who("slack:U12").await, Code::NotFound, "slack:U12");
    world.tracker.delete_person(Caller::Admin.request(by_id("mei"))).await.unwrap();
    put("ana", json!(["slack:U12", "lin"])).await.unwrap();
    assert_eq!(who("lin").await.unwrap(), "ana");
}

#[tokio::test]
async fn pages_hold_everyone_once() {
    let world = World::empty().await;
    let ids: Vec<_> = (0..520).map(|number| format!("p{number}")).collect();
    for id in &ids {
        world.put(json!({"id": id, "time_zone": "UTC"})).await.unwrap();
    }
    let list = |page_token| {
        world.tracker.list_people(Caller::Viewer.request(Page { page_size: 260, page_token }))
    };
    let first = list(String::new()).await.unwrap().into_inner();
    let second = list(first.next_page_token).await.unwrap().into_inner();
    assert_eq!(second.next_page_token, "");
    assert!(first.people.iter().chain(&second.people).map(|person| &person.id).eq(&ids));
    assert_refused(list("-1".into()).await, Code::InvalidArgument, "page_token");
}

#[tokio::test]
async fn the_team_shows_its_defaults_and_refuses_bad_settings() {
    let world = World::empty().await;
    let team =
        world.tracker.get_team(Caller::Viewer.request(Nothing {})).await.unwrap().into_inner();
    assert_eq!(
        (team.quiet_hours.as_str(), team.work_hours.as_str()),
        ("23:00-08:00", "09:00-18:00")
    );
    assert_eq!(
        (team.history.unwrap().get().as_hours(), team.policy.unwrap().hourly_cap),
        (90 * 24, Some(3))
    );
    for (team, words) in [
        (json!({"history": "1h"}), "history: "),
        (json!({"quiet_hours": "0-24"}), "no business window"),
        (json!({"policy": {"max_held": 0}}), "policy.max_held: "),
        (json!({"blackouts": [{"from": "2027-12-24"}]}), "blackouts[0]: is in no zone"),
    ] {
        assert_refused(world.put_team(team).await, Code::InvalidArgument, words);
    }
}

#[tokio::test]
async fn team_settings_may_not_strand_a_person() {
    let world = World::empty().await;
    world.put_team(json!({"time_zone": "Asia/Tokyo"})).await.unwrap();
    let put_from_config =
        |person| world.tracker.put_person(Caller::Config.request(message(person)));
    assert!(put_from_config(json!({"id": "mei"})).await.unwrap().into_inner().from_config);
    assert_eq!(world.presence().await.time_zone, "Asia/Tokyo");
    assert_refused(
        world.put_team(json!({})).await,
        Code::FailedPrecondition,
        "mei: time_zone: is required",
    );

    // One edit of the config file can move the zone from the team to its people.
    world.tracker.put_team(Caller::Config.request(message(json!({})))).await.unwrap();
    let listed = world
        .tracker
        .list_people(Caller::Config.request(Page::default()))
        .await
        .unwrap()
        .into_inner();
    assert!(listed.people[0].presence.as_ref().unwrap().warnings[0].contains("time_zone"));
    put_from_config(json!({"id": "mei", "time_zone": "UTC"})).await.unwrap();
    assert_eq!(world.presence().await.time_zone, "UTC");
}

#[tokio::test]
async fn the_same_days_off_are_listed_once_however_they_are_spelt() {
    let days =
        json!([{"from": "2027/9/3"}, {"from": "2027-09-03", "to": "2027/9/3", "note": "move"}]);
    let world = World::with_mei(json!({"time_off": days})).await;
    let change = async |change| {
        let changed = world.tracker.change_profile(Caller::Admin.request(message(change))).await;
        json!(changed.unwrap().into_inner().time_off)
    };
    let kept = json!([{"from": "2027-09-03", "to": "2027-09-03", "note": "move"}]);
    assert_eq!(change(json!({"id": "mei"})).await, kept);
    assert_eq!(
        change(json!({"id": "mei", "remove_time_off": {"from": "2027/09/03"}})).await,
        json!([])
    );
}
