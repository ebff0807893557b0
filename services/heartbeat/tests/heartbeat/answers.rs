use daybeat_proto::v1::{TurnOutcome, Urgency};
use serde_json::json;

use crate::team::*;

async fn answering(answer: impl ToString) -> Team {
    let (team, answer) = (Team::at("08-10 10:00").await, answer.to_string());
    team.hire(json!({"may_speak_to": ["ana"]}), move |_: &Call| text(&answer)).await;
    team.person(json!({"id": "ana", "time_zone": "America/Sao_Paulo"})).await;
    team.wake().await;
    team
}

#[tokio::test]
async fn the_person_gets_the_real_words_and_nothing_else() {
    for (answer, gets) in [
        ("", None),
        ("NO_REPLY", None),
        ("**no_reply**", None),
        ("[SILENT]", None),
        ("HEARTBEAT_OK.", None),
        ("<think>...</think>NO_REPLY", None),
        ("Disk is full. HEARTBEAT_OK", Some("Disk is full.")),
        (
            "Not HEARTBEAT_OK because the DB is down",
            Some("Not HEARTBEAT_OK because the DB is down"),
        ),
        ("```json\n{\"say\": \"Red.\", \"urgency\": \"routine\"}\n```", Some("Red.")),
    ] {
        let team = answering(answer).await;
        assert_eq!(team.inbox().await.pop().map(|each| each.1).as_deref(), gets, "{answer}");
        let outcome = if gets.is_some() { TurnOutcome::Spoke } else { TurnOutcome::Silent };
        assert_eq!(team.last_turn().await.outcome(), outcome, "{answer}");
    }
}

#[tokio::test]
async fn a_broken_answer_is_kept_as_a_failure_and_reaches_nobody() {
    let team = answering(r#"{"say": "The bui"#).await;
    let turn = team.last_turn().await;
    assert_eq!((turn.outcome(), &*turn.answer), (TurnOutcome::Failed, r#"{"say": "The bui"#));
    has(&turn.error, "its JSON is broken");
    assert!(team.messages().await.is_empty());
}

#[tokio::test]
async fn urgency_needs_a_reason_to_be_critical() {
    for (reason, urgency) in [("the site is down", Urgency::Critical), ("", Urgency::SameDay)] {
        let team =
            answering(json!({"say": "Down.", "urgency": "Critical", "reason": reason})).await;
        let message = team.messages().await.remove(0);
        assert_eq!((message.urgency(), &*message.reason), (urgency, reason));
    }
}

#[tokio::test]
async fn an_answer_reaches_only_those_it_may() {
    let team = answering(json!({"say": "Hello.", "to": "ana"})).await;
    assert!(team.messages().await.is_empty());
    let id = team.last_turn().await.message;
    assert_eq!(team.gate.get_message(admin(json!({"id": id}))).await.unwrap().get_ref().to, "ana");

    let team = answering(json!({"say": "Hello.", "to": "boss"})).await;
    assert_eq!(team.messages().await.len(), 1);
    has(&team.last_turn().await.notes[0], "may not speak to \"boss\"");
}

#[tokio::test]
async fn a_repeated_routine_message_is_recorded_and_not_sent_for_a_day() {
    let team = answering("The build is red.").await;
    for wait in ["23h", "1h"] {
        team.pass(wait).await;
        team.wake().await;
    }
    assert_eq!(team.story().await, ["SPOKE ASKED", "REPEATED ASKED", "SPOKE ASKED"]);
    assert_eq!(team.messages().await.len(), 2);
}

#[tokio::test]
async fn an_answer_sets_a_reminder_only_just_after_the_owner_was_active() {
    let team = answering(json!({"remind": {"at": "23:30", "text": "Pills"}})).await;
    team.pass("1h").await;
    team.wake().await;
    has(&team.last_turn().await.notes[0], "remind: an agent can set a reminder only");
    team.pass("24h").await;
    assert_eq!(team.inbox().await, [("08-10 23:30".into(), "Pills".into())]);
}

#[tokio::test]
async fn a_wrong_weekday_is_pointed_out() {
    let team = answering("The review is on Monday 2027-08-13.").await;
    has(&team.last_turn().await.notes[0], "2027-08-13 is a Friday");
}

#[tokio::test]
async fn a_loosely_named_recipient_does_not_lose_the_message() {
    for to in ["Mei", "the whole team"] {
        let team = Team::at("08-10 10:00").await;
        let script = move |_: &Call| text(json!({"say": "Hello.", "to": to}));
        team.hire(json!({"may_speak_to": ["*"]}), script).await;
        team.wake().await;
        assert_eq!(team.inbox().await, [("08-10 10:00".into(), "Hello.".into())], "{to}");
    }
}

#[tokio::test]
async fn an_agent_hears_that_nobody_answered_its_page() {
    let team = Team::at("08-10 10:00").await;
    let rotation = json!({
        "id": "web", "members": ["mei"], "fallback": "mei", "starts": "2027-08-03 09:00", "time_zone": "UTC",
    });
    team.presence.put_rotation(admin(rotation)).await.unwrap();
    let page =
        json!({"say": "Down.", "to": "oncall:web", "urgency": "critical", "reason": "It is."});
    let stub = team.hire(json!({"may_page": ["web"]}), move |_: &Call| text(&page)).await;
    team.wake().await;
    team.pass("1h").await;
    team.wake().await;
    has(stub.last().prompt(), "oncall:web of Tue 2027-08-10 10:00 was acknowledged by nobody.");
}
