use daybeat_proto::v1::DateProblem;
use serde_json::json;

use crate::team::*;

#[tokio::test]
async fn a_prompt_holds_the_time_the_conversation_and_what_became_of_each_message() {
    let team = Team::at("08-10 20:00").await;
    team.person(json!({"id": "ana", "time_zone": "America/Sao_Paulo"})).await;
    let script = |call: &Call| match call.number {
        0 => {
            text(json!({"say": "1. Taxes\n2. The lease ends tomorrow", "thought": "Lease is next"}))
        }
        _ => text(""),
    };
    let stub =
        team.hire(json!({"goals": ["Keep the books"], "may_speak_to": ["ana"]}), script).await;
    team.mei_writes("I filed them today").await;
    team.pass("2h").await;
    team.wake().await;
    team.wake().await;
    has(stub.last().prompt(), "\"1. Taxes\": still held");

    team.to("08-11 09:05").await;
    team.mei_writes("What about the second item?").await;
    team.pass("20m").await;
    team.wake().await;
    let call = stub.last();
    assert!(
        call.prompt().starts_with(
            "[Time anchor]\nNow: 2027-08-11T09:25:00+08:00, Wednesday, Asia/Shanghai."
        )
    );
    for part in [
        "AWAY; mei last spoke Wed 2027-08-11 09:05, silent for 20 minutes",
        "Working day for mei: yes",
        "Local time for ana: Tue 2027-08-10 22:25",
        "Your last turn took",
        "[Tue 2027-08-10 20:00] mei: I filed them today\n--- The date changes",
        "[Wed 2027-08-11 09:00] scout: 1. Taxes\n  | 2. The lease ends tomorrow (2027-08-11)",
        "delivered Wed 2027-08-11 09:00, answered",
        "Lease is next",
    ] {
        has(call.prompt(), part);
    }
    has(call.field("system"), "- Keep the books");
    assert_eq!(
        call.field("system"),
        stub.calls()[0].field("system"),
        "the fixed part stays cacheable"
    );

    let own = team.heartbeat.get_anchor(by(&scout_itself(), json!({}))).await.unwrap().into_inner();
    assert!(call.prompt().starts_with(&format!("{}\n\n{}", own.anchor, own.history)));
}

#[tokio::test]
async fn the_sender_is_told_once_of_a_message_that_expired_or_failed() {
    let team = Team::at("08-10 20:00").await;
    let dead = Stub::start(|_: &Call| Reply::Error(500, "")).await;
    team.person(
        json!({"channels": [{"webhook": {"url": dead.url}}], "policy": {"give_up_after": "1m"}}),
    )
    .await;
    let stub = team.hire(json!({}), silent).await;
    for message in [
        json!({"text": "Lunch?", "expires_at": at("08-10 21:00")}),
        json!({"text": "Fire", "urgency": "same_day"}),
    ] {
        team.gate.send_message(by(&scout_itself(), message)).await.unwrap();
    }
    team.pass("2h").await;
    team.wake().await;
    has(stub.last().prompt(), "expired before it could be delivered: Lunch?");
    has(stub.last().prompt(), "could not be delivered; it stands only in their inbox: Fire");
    team.wake().await;
    assert!(!stub.last().prompt().contains("[From Daybeat]"));
}

#[tokio::test]
async fn prompts_stay_small_however_much_has_happened() {
    let team = Team::at("08-10 10:00").await;
    let script = |call: &Call| {
        let long = format!("{} {}", call.number, "word ".repeat(5000));
        text(json!({"say": long, "thought": long, "concern": long}))
    };
    let stub = team.hire(json!({}), script).await;
    for number in 0..30 {
        team.mei_writes(&"字".repeat(20_000)).await;
        team.observe(&format!("News {number}: {}", "x".repeat(3000))).await;
    }
    team.pass("6h").await;
    assert_eq!(stub.count(), 30, "what did not fit in one prompt came in the next");
    assert!(stub.calls().iter().all(|call| call.prompt().len() < 11_000));
}

#[tokio::test]
async fn templates_follow_the_owners_language_and_can_be_replaced() {
    let team = Team::at("08-10 10:00").await;
    team.person(json!({"language": "zh", "name": "小梅"})).await;
    let settings = json!({"checklist": [{"text": "{{ 7 * 7 }}"}]});
    let stub = team.hire(settings.clone(), silent).await;
    team.wake().await;
    has(stub.last().prompt(), "[检查]\n- {{ 7 * 7 }}\n只有需要小梅关注时才开口");

    let prompts =
        json!({"check_zh": "看看：{{ checklist|length }}", "check_en": "Look", "system": "Team"});
    team.heartbeat.put_fleet(admin(json!({"prompts": prompts}))).await.unwrap();
    team.save(stub.agent(merged(settings, json!({"prompts": {"system": "I am {{ agent }}"}}))))
        .await;
    team.wake().await;
    let call = stub.last();
    assert!(call.prompt().starts_with("[时间锚点]") && call.prompt().ends_with("看看：1"));
    assert_eq!(call.field("system"), "I am scout");
}

#[tokio::test]
async fn transcripts_and_dates_are_offered_to_agents_that_build_their_own_prompts() {
    let team = Team::at("08-12 10:00").await;
    team.save(json!({})).await;
    let lines =
        json!({"lines": [{"at": at("08-10 23:00"), "speaker": "mei", "text": "Done today"}]});
    let transcript = team.heartbeat.anchor_transcript(by(&scout_itself(), lines)).await.unwrap();
    has(
        &transcript.get_ref().text,
        "[Tue 2027-08-10 23:00] mei: Done today\n--- The date changes to Thu 2027-08-12",
    );

    let request = json!({"text": "後天 is not 2027-02-30", "time_zone": "asia/taipei"});
    let check = team.heartbeat.check_dates(admin(request)).await.unwrap().into_inner();
    let found: Vec<_> =
        check.findings.iter().map(|finding| (finding.problem(), &*finding.text)).collect();
    assert_eq!(found, [(DateProblem::Relative, "後天"), (DateProblem::Impossible, "2027-02-30")]);
    has(&check.dated_text, "後天（2027-08-14）");
}

#[tokio::test]
async fn the_prompt_after_a_digest_holds_its_items_in_their_order() {
    let team = Team::at("08-10 20:00").await;
    let items = ["The lease ends.", "The tax form is due.", "The printer is fixed."];
    let script = move |call: &Call| text(items.get(call.number).unwrap_or(&""));
    let stub = team.hire(json!({}), script).await;
    for _ in items {
        team.pass("1h").await;
        team.wake().await;
    }
    team.to("08-11 09:05").await;
    team.mei_writes("What about the second item?").await;
    team.wake().await;

    let (inbox, call) = (team.inbox().await, stub.last());
    assert_eq!((inbox.len(), &*inbox[0].0), (1, "08-11 09:00"));
    assert!(items.map(|item| inbox[0].1.find(item).unwrap()).is_sorted());
    let lines = items.map(|item| format!("[Wed 2027-08-11 09:00] scout: {item}\n")).concat();
    has(call.prompt(), &format!("{lines}[Wed 2027-08-11 09:05] mei: What about the second item?"));
}

#[tokio::test]
async fn the_anchor_says_who_is_on_call() {
    let team = Team::at("08-10 10:00").await;
    for (id, zone) in [("ana", "America/Sao_Paulo"), ("bo", "Europe/Berlin"), ("cy", "UTC")] {
        team.person(json!({"id": id, "time_zone": zone})).await;
    }
    for (id, member) in [("web", "ana"), ("db", "cy")] {
        let turns = json!({"members": [member], "starts": "2027-08-03 09:00", "time_zone": "UTC"});
        let rotation = merged(turns, json!({"id": id, "fallback": "mei"}));
        team.presence.put_rotation(admin(rotation)).await.unwrap();
    }
    let stub = team.hire(json!({"may_speak_to": ["ana", "bo"], "may_page": ["db"]}), silent).await;
    team.wake().await;
    has(
        stub.last().prompt(),
        "Local time for ana: Mon 2027-08-09 23:00, America/Sao_Paulo; on call.\n\
         Local time for bo: Tue 2027-08-10 04:00, Europe/Berlin.\n\
         Local time for oncall:db (cy): Tue 2027-08-10 02:00, UTC; on call.",
    );
}

#[tokio::test]
async fn no_kind_of_line_break_puts_an_observation_at_the_margin() {
    let team = Team::at("08-10 10:00").await;
    let stub = team.hire(json!({}), silent).await;
    team.observe("a\rb\u{2028}c\u{85}d\r\ne").await;
    team.wake().await;
    has(stub.last().prompt(), "a\n  | b\n  | c\n  | d\n  | e");
}
