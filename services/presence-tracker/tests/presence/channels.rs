//! The team's connections, and people's channels on them.

use daybeat_proto::v1::Nothing;
use daybeat_runtime::Caller;
use serde_json::{Value, json, to_value};
use tonic::Code;

use crate::{World, assert_refused, by_id, message};

fn team() -> Value {
    json!({"time_zone": "UTC", "public_url": " HTTPS://Daybeat.example/ ", "connections": {
        "bot": {"telegram": {"bot_token": "7:hush", "webhook_secret": "hush", "api_url": "http://a:hush@proxy.example"}},
        "mail": {"smtp": {"host": "mail.example", "from": "d@example.org", "username": "d", "password": "hush"}},
        "room": {"slack": {"webhook_url": "https://hooks.example/hush"}},
    }})
}

async fn with_connections() -> World {
    let world = World::empty().await;
    assert_eq!(world.put_team(team()).await.unwrap().public_url, "https://daybeat.example");
    let channels = json!([
        {"connection": "bot", "address": " 4711 "},
        {"discord": {"webhook_url": "https://discord.example/hush"}},
    ]);
    world.put(json!({"id": "mei", "channels": channels})).await.unwrap();
    world
}

#[tokio::test]
async fn only_services_see_secrets_and_what_an_admin_is_shown_can_be_sent_back() {
    let world = with_connections().await;
    let before = world.outlook(&[]).await.recipient.unwrap();
    let joined = json!({"name": "bot", "connection": "bot", "address": "4711", "telegram": team()["connections"]["bot"]["telegram"]});
    assert_eq!(to_value(&before.channels[0]).unwrap(), joined);

    for caller in [Caller::Viewer, Caller::Person("mei".into()), Caller::Admin] {
        let team = world.tracker.get_team(caller.clone().request(Nothing {})).await.unwrap();
        let mei = world.tracker.get_person(caller.clone().request(by_id("mei"))).await.unwrap();
        let shown = json!([team.into_inner(), mei.into_inner()]);
        assert!(!shown.to_string().contains("hush"), "{shown}");
        assert_eq!(shown.to_string().contains("4711"), caller != Caller::Viewer);
        assert_eq!(shown.to_string().contains("mail.example"), caller.is_admin());
        if caller.is_admin() {
            world.put_team(shown[0].clone()).await.unwrap();
            world.put(shown[1].clone()).await.unwrap();
        }
    }
    assert_eq!(world.outlook(&[]).await.recipient.unwrap(), before);
}

#[tokio::test]
async fn a_stored_secret_cannot_be_pointed_at_another_server() {
    let world = with_connections().await;
    let mut shown = to_value(world.put_team(team()).await.unwrap()).unwrap();
    shown["connections"]["mail"]["smtp"]["host"] = "other.example".into();
    let problem = "connections.mail.smtp.password: [redacted] stands for";
    assert_refused(world.put_team(shown).await, Code::InvalidArgument, problem);
}

#[tokio::test]
async fn a_connection_in_use_cannot_be_removed() {
    let removed = with_connections().await.put_team(json!({"time_zone": "UTC"})).await;
    assert_refused(removed, Code::FailedPrecondition, "person mei: channels[0].connection");
}

#[tokio::test]
async fn a_wrong_channel_is_refused_by_its_field() {
    let world = with_connections().await;
    for (channel, problem) in [
        (
            json!({"connection": "fax"}),
            ".connection: the team has no connection \"fax\"; it has bot, mail, room",
        ),
        (json!({"connection": "bot", "address": "mei"}), ".address: must be a Telegram chat id"),
        (
            json!({"connection": "mail", "address": "a@b.example\r\nBcc: c@d.example"}),
            ".address: must be one mail",
        ),
        (
            json!({"connection": "mail", "address": "a@b.example, c@d.example"}),
            ".address: must be one mail",
        ),
        (json!({"connection": "room", "address": "U1"}), ".address: must be left out"),
        (json!({"connection": "room", "slack": {}}), ": has both a connection and a kind"),
        (json!({"slack": {}}), ".slack: needs either webhook_url or bot_token"),
        (
            json!({"slack": {"bot_token": "env:DAYBEAT_UNSET"}}),
            ".slack.bot_token: the environment variable",
        ),
        (json!({"feishu": {"app_id": "cli_1"}}), ".feishu.app_secret: is required"),
        (json!({"telegram": {"bot_token": "hush"}}), ".telegram.bot_token: must be as BotFather"),
        (json!({"telegram": {"bot_token": "7:a", "poll": true}}), ": taking events in belongs"),
        (
            json!({"ntfy": {"url": "https://push.example"}, "address": "a/b"}),
            ".address: must be an ntfy topic",
        ),
        (json!({"smtp": {"host": "mail.example:587"}}), ".smtp.host: must be a host name alone"),
    ] {
        let saved = world.put(json!({"id": "ana", "channels": [channel]})).await;
        assert_refused(saved, Code::InvalidArgument, &format!("channels[0]{problem}"));
    }
    let team = world.put_team(json!({"public_url": "daybeat.example"})).await;
    assert_refused(team, Code::InvalidArgument, "public_url: must be a URL");
}

#[tokio::test]
async fn a_secret_that_has_gone_missing_blocks_only_the_config_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "whsec_Zmlyc3Q=").unwrap();
    let secret = format!("file:{}", file.path().display());
    let hook = |url: &str| json!({"webhook": {"url": url, "secret": secret}});
    let mei = |url| json!({"id": "mei", "time_zone": "UTC", "channels": [hook(url)]});
    let team = |history| json!({"history": history, "connections": {"relay": hook("http://127.0.0.1:9/a")}});
    let world = World::empty().await;
    world.put_team(team("9d")).await.unwrap();
    world.put(mei("http://127.0.0.1:9/a")).await.unwrap();
    drop(file);

    let change = message(json!({"id": "mei", "add_time_off": {"from": "2027-09-01"}}));
    world.tracker.change_profile(Caller::Person("mei".into()).request(change)).await.unwrap();
    world.put_team(team("8d")).await.unwrap();
    assert_refused(
        world.put(mei("http://127.0.0.1:9/b")).await,
        Code::InvalidArgument,
        "cannot read",
    );
    let from_config = Caller::Config.request(message(mei("http://127.0.0.1:9/a")));
    assert_refused(
        world.tracker.put_person(from_config).await,
        Code::InvalidArgument,
        "cannot read",
    );
}
