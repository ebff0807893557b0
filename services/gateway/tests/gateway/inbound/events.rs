//! Presence and conversation from chat, and what is refused.

use futures::future::join_all;
use serde_json::json;

use super::{
    Office, on_each,
    posts::{ANA, Deed, Event, Post, SECRET, Service},
};

const GROUP: &str = "-1001";

#[tokio::test]
async fn what_a_person_writes_reaches_their_agent_whose_reply_comes_back() {
    on_each(async |office| {
        let (server, service, text) = (&office.server, office.service, "Is a<b && 构建 green?");
        office.write(text).await;
        assert!(office.is_online("mei").await && !office.is_online("ana").await, "{service:?}");

        server.ok("POST /v1/agents/scout/wake", "{}").await;
        server.pass("0s").await;
        let pulled = server.ok("POST /v1/agents/scout/pull", "{}").await;
        assert!(pulled["wake"]["prompt"].as_str().unwrap().contains(text), "{service:?}: {pulled}");

        assert_eq!(office.send(json!({"text": "It is.", "reply": true})).await["rule"], "REPLY");
        assert!(office.last_sent().to_string().contains("It is."), "{service:?}");
    })
    .await;
}

#[tokio::test]
async fn a_forged_event_is_refused() {
    on_each(async |office| {
        let service = office.service;
        let payload = service.payload(&office.event(Deed::Writes("snooze")), &office.chat.base);
        let genuine = service.sign(&payload, SECRET, 0);
        let mut forgeries = vec![
            service.sign(&payload, "another secret", 0),
            service.sign(&payload, "", 0),
            Post { headers: Vec::new(), body: payload.to_string() },
        ];
        // These two sign the body, and the others show a token.
        if matches!(service, Service::Slack | Service::FeishuEncrypted) {
            forgeries.push(Post { body: format!("{} ", genuine.body), ..genuine.clone() });
            forgeries.push(Post { headers: Vec::new(), ..genuine.clone() });
        }
        if service == Service::FeishuEncrypted {
            forgeries.push(Service::Feishu.sign(&payload, SECRET, 0));
        }
        for (number, forgery) in forgeries.iter().enumerate() {
            assert_eq!(office.post(forgery).await.0, 401, "{service:?} {number}");
        }
        assert!(!office.is_online("mei").await, "{service:?}");
        assert!(office.preferences().await["snoozed_until"].is_null(), "{service:?}");

        // A forgery has not used up the event's id.
        assert_eq!(office.post(&genuine).await.0, 200);
        assert!(office.preferences().await["snoozed_until"].is_string(), "{service:?}");
    })
    .await;
}

#[tokio::test]
async fn a_replayed_event_has_no_effect() {
    on_each(async |office| {
        let (service, post) = (office.service, office.signed(&office.event(Deed::Writes("Hello"))));
        // While one copy is being handled, the others are told to come again.
        let answers = join_all([(); 4].map(|()| office.post(&post))).await;
        assert!(answers.iter().all(|(status, _)| [200, 503].contains(status)), "{answers:?}");

        office.server.pass("30h").await;
        assert_eq!(office.post(&post).await.0, 200);
        assert_eq!(office.heard_from("mei").await, ["Hello"], "{service:?}");
        assert!(!office.is_online("mei").await, "{service:?}");
    })
    .await;
}

#[tokio::test]
async fn an_expired_event_is_refused_and_a_late_one_counts_from_its_own_time() {
    on_each(async |office| {
        let service = office.service;
        let aged = |age| Event { age, ..office.event(Deed::Writes("Hello")) };
        assert_eq!(office.post(&office.signed(&aged(37 * 3600))).await.0, 401, "{service:?}");
        if service == Service::Slack {
            for age in [330, -330] {
                let post = service.sign(&service.payload(&aged(0), ""), SECRET, age);
                assert_eq!(office.post(&post).await.0, 401);
            }
        }
        assert_eq!(office.heard_from("mei").await, [""; 0], "{service:?}");

        office.happen(&aged(3600)).await;
        assert_eq!(office.heard_from("mei").await, ["Hello"], "{service:?}");
        assert!(!office.is_online("mei").await, "{service:?}");
    })
    .await;
}

#[tokio::test]
async fn bots_and_strangers_do_not_count_and_a_reaction_does() {
    on_each(async |office| {
        let service = office.service;
        office.happen(&Event { is_bot: true, ..office.event(Deed::Writes("Beep")) }).await;
        office.happen(&Event { user: "5", ..office.event(Deed::Writes("Hello")) }).await;
        assert!(!office.is_online("mei").await, "{service:?}");

        office.happen(&office.event(Deed::Reacts)).await;
        assert!(office.is_online("mei").await, "{service:?}");
        assert_eq!(office.heard_from("mei").await, [""; 0], "{service:?}");
    })
    .await;
}

#[tokio::test]
async fn in_a_group_only_what_is_said_to_the_bot_is_heard() {
    on_each(async |office| {
        let service = office.service;
        let in_group = |deed| Event { group: Some(GROUP), ..office.event(deed) };
        office.happen(&in_group(Deed::Writes("Lunch?"))).await;
        assert!(office.is_online("mei").await, "{service:?}");
        office.happen(&in_group(Deed::Asks("Any news?"))).await;
        assert_eq!(office.heard_from("mei").await, ["Any news?"], "{service:?}");
        // The group is not hers, so the answer must not be given there.
        office.send(json!({"text": "Private.", "reply": true})).await;
        assert!(!office.last_sent().to_string().contains(GROUP), "{service:?}");

        office.seat("room", GROUP).await;
        office.happen(&Event { user: ANA, ..in_group(Deed::Asks("Who is on call?")) }).await;
        assert_eq!(office.heard_from("room").await, ["Who is on call?"], "{service:?}");
        assert!(office.is_online("room").await && office.is_online("ana").await, "{service:?}");
    })
    .await;
}

#[tokio::test]
async fn a_challenge_is_answered_only_for_the_service() {
    for service in [Service::Slack, Service::Feishu, Service::FeishuEncrypted] {
        let office = Office::on(service).await;
        let challenge = json!({"type": "url_verification", "challenge": "abc"});
        let answer = office.post(&service.sign(&challenge, SECRET, 0)).await;
        assert_eq!(answer, (200, json!({"challenge": "abc"})), "{service:?}");
        assert_eq!(office.post(&service.sign(&challenge, "wrong", 0)).await.0, 401, "{service:?}");
    }
}

#[tokio::test]
async fn a_connection_without_a_secret_takes_no_events() {
    let office = Office::on(Service::Slack).await;
    let payload = Service::Slack.payload(&office.event(Deed::Writes("Hello")), "");
    let oversized = Service::Slack.sign(&json!("x".repeat(1 << 20)), SECRET, 0);
    assert_eq!(office.post(&oversized).await.0, 413);
    office.connect(json!({"slack": {"bot_token": "xoxb-1", "api_url": office.chat.base}})).await;
    assert_eq!(office.post(&Service::Slack.sign(&payload, "", 0)).await.0, 404);
    assert_eq!(office.server.status_as("", "POST /events/other", payload).await, 404);
}

#[tokio::test]
async fn in_slack_a_preview_is_no_activity_and_a_mention_is_heard_once() {
    let (office, slack) = (Office::on(Service::Slack).await, Service::Slack);
    let mut payload =
        slack.payload(&Event { group: Some("C1"), ..office.event(Deed::Asks("Hi")) }, "");
    for subtype in ["message_changed", "channel_join"] {
        let mut notice = payload.clone();
        notice["event"]["subtype"] = subtype.into();
        assert_eq!(office.post(&slack.sign(&notice, SECRET, 0)).await.0, 200);
    }
    assert!(!office.is_online("mei").await);

    for kind in ["message", "app_mention"] {
        (payload["event"]["type"], payload["event_id"]) = (kind.into(), kind.into());
        assert_eq!(office.post(&slack.sign(&payload, SECRET, 0)).await.0, 200);
    }
    assert_eq!(office.heard_from("mei").await, ["Hi"]);
}

#[tokio::test]
async fn in_telegram_start_tells_the_alias_and_an_away_message_is_no_activity() {
    let (office, telegram) = (Office::on(Service::Telegram).await, Service::Telegram);
    office.happen(&Event { user: "5", ..office.event(Deed::Writes("/start")) }).await;
    assert!(office.last_sent()["text"].as_str().unwrap().contains("telegram:5"));

    let mut away = telegram.payload(&office.event(Deed::Writes("I am away.")), "");
    away["message"]["is_from_offline"] = true.into();
    assert_eq!(office.post(&telegram.sign(&away, SECRET, 0)).await.0, 200);
    assert!(!office.is_online("mei").await);
}
