use daybeat_proto::v1::Diary;
use serde_json::json;

use crate::team::{Call, DOWN, Team, admin, at, has};

fn texts(diary: &Diary) -> Vec<&str> {
    diary.lines.iter().map(|line| line.text.as_str()).collect()
}

#[tokio::test]
async fn tuesdays_work_is_never_in_thursdays_diary() {
    // Each Tuesday and Thursday is five minutes from another day. Cairo's clocks change at midnight.
    for (zone, tuesday, thursday) in [
        ("Asia/Shanghai", "2027-08-10T23:55:00+08:00", "2027-08-12T00:05:00+08:00"),
        ("Pacific/Kiritimati", "2027-08-10T00:05:00+14:00", "2027-08-12T23:55:00+14:00"),
        ("Pacific/Pago_Pago", "2027-08-10T23:55:00-11:00", "2027-08-12T00:05:00-11:00"),
        ("Africa/Cairo", "2027-04-27T23:55:00+02:00", "2027-04-29T23:55:00+02:00"),
        ("Africa/Cairo", "2027-10-26T23:55:00+03:00", "2027-10-28T23:55:00+02:00"),
    ] {
        let team = Team::at(tuesday, json!({"time_zone": zone}), json!({})).await;
        let (tuesday_date, thursday_date) = (&tuesday[..10], &thursday[..10]);
        team.mei_writes("Today I migrated the billing database.").await;
        team.scout_says("The billing database is migrated.").await;
        team.to(thursday).await;
        team.mei_writes("Thanks for the billing database two days ago. Please fix the login page.")
            .await;
        team.scout_says("The login page is fixed.").await;
        team.model.on("DIARY", move |_| {
            json!({"diary": [
                "Today the login page was fixed",
                {"text": "Migrated the billing database today", "sources": [1, 2]},
                "Fixed the login page and migrated the billing database",
                format!("Fixed the login page, as on {tuesday_date}"),
                "Fixed the login page yesterday",
            ]})
        });
        team.pass("25h").await;

        let calls = team.model.calls("DIARY");
        let [_, first, repair] = &calls[..] else { panic!("{zone}: {} calls", calls.len()) };
        assert!(!first.prompt.contains("billing"), "{}", first.prompt);
        has(&repair.prompt, &format!("but it cites {tuesday_date}"));
        let [on_tuesday, on_thursday] = &team.diaries().await[..] else { panic!("{zone}") };
        assert_eq!(
            (on_tuesday.date.as_str(), on_thursday.date.as_str()),
            (tuesday_date, thursday_date)
        );
        has(texts(on_tuesday)[0], &format!("Today ({tuesday_date}) I migrated"));
        assert_eq!(
            texts(on_thursday),
            [format!("Today ({thursday_date}) the login page was fixed")]
        );
        assert!(on_thursday.marked && on_thursday.findings.len() == 4 && !on_thursday.late);
        let sent = team.messages().await.pop().unwrap().text;
        has(&sent, &format!("Diary of Thursday {thursday_date}"));
        assert!(!format!("{on_thursday:?}{sent}").contains("billing"));
    }
}

#[tokio::test]
async fn a_chinese_diary_that_is_repaired_is_not_marked() {
    let team = Team::at("08-10 10:00", json!({"language": "zh"}), json!({})).await;
    team.scout_says("账单数据库迁移完成。").await;
    team.to("08-12 09:00").await;
    team.mei_writes("").await;
    team.scout_says("登录页面修好了。").await;
    team.model.on("DIARY", |call| match call.prompt.contains("上次回答的问题") {
        true => json!({"diary": ["修好了登录页面"]}),
        false => json!({"diary": ["今天完成了账单数据库迁移", "前天修好了登录页面"]}),
    });
    team.to("08-13 01:00").await;
    let diary = team.diaries().await.pop().unwrap();
    assert_eq!((texts(&diary), diary.marked), (vec!["修好了登录页面"], false));
    assert_eq!(team.messages().await.pop().unwrap().text, "2027-08-12 的日记\n- 修好了登录页面");
}

#[tokio::test]
async fn a_day_of_empty_patrols_is_silent_and_one_of_only_talk_is_kept_but_not_sent() {
    let agent = json!({"checklist": [{"text": "Is the build green?", "every": "6h"}]});
    let team = Team::at("08-10 00:30", json!({}), agent).await;
    team.model.on("CHECK", |_| json!({"thought": "Nothing new."}));
    team.to("08-11 09:00").await;
    assert!(team.model.calls("CHECK").len() > 3 && team.model.calls("DIARY").is_empty());
    team.mei_writes("We chose Postgres.").await;
    team.to("08-12 12:00").await;
    let [diary] = &team.diaries().await[..] else { panic!("one diary") };
    assert_eq!((diary.date.as_str(), diary.sent), ("2027-08-11", false));
    assert!(team.messages().await.is_empty());
}

#[tokio::test]
async fn a_missed_diary_is_written_late_once_and_arrives_in_working_hours() {
    let team = Team::on_disk("08-10 10:00", json!({})).await;
    team.scout_says("The release notes are drafted.").await;
    let team = team.restart("08-11 05:00").await;
    team.pass("0s").await;
    let team = team.restart("08-11 06:00").await;
    team.to("08-12 09:00").await;
    let [diary] = &team.diaries().await[..] else { panic!("one diary") };
    assert!(diary.late && diary.sent && team.model.calls("DIARY").len() == 1);
    let [_, sent] = &team.messages().await[..] else { panic!("two messages") };
    assert_eq!(
        sent.text,
        "Diary of Tuesday 2027-08-10 (written late)\n- The release notes are drafted."
    );
    assert_eq!(sent.finished_at.unwrap().get(), at("08-11 09:00"));
}

#[tokio::test]
async fn without_a_model_the_diary_quotes_the_record_and_a_late_report_adds_to_it() {
    let team = Team::at("08-10 10:00", json!({}), json!({})).await;
    team.model.on("DIARY", |_| json!(DOWN));
    team.scout_says("The release notes are drafted.").await;
    team.to("08-11 09:00").await;
    let diary = team.diaries().await.pop().unwrap();
    assert_eq!(
        (texts(&diary), diary.compiled),
        (vec!["10:00 The release notes are drafted."], true)
    );

    team.model.on("DIARY", Call::retold);
    let late =
        json!({"id": "mei", "text": "I approved them.", "at": at("08-10 18:00").to_string()});
    team.presence.report_activity(admin(late)).await.unwrap();
    team.to("08-11 14:00").await;
    assert_eq!(
        texts(&team.diaries().await[0]),
        ["10:00 The release notes are drafted.", "I approved them."]
    );
    assert_eq!(team.messages().await.len(), 2);

    let id = json!({"agent": "scout", "date": "2027-08-10"});
    team.dreams.delete_diary(admin(id.clone())).await.unwrap();
    has(team.dreams.get_diary(admin(id)).await.unwrap_err().message(), "no diary of 2027-08-10");
}

#[tokio::test]
async fn the_days_work_may_name_other_days_but_retelling_is_left_out() {
    let team = Team::at("08-10 10:00", json!({}), json!({})).await;
    team.scout_says("Started the billing migration. Rotated the keys. Patched the mailer.").await;
    team.to("08-11 10:00").await;
    team.mei_writes("").await;
    for text in [
        "Finished the billing migration that started yesterday.",
        "Booked the venue for tomorrow.",
        "Yesterday I rotated the keys.",
        "I patched the mailer yesterday.",
    ] {
        team.scout_says(text).await;
    }
    team.model.on("DIARY", |call| {
        let mut answer = call.retold();
        answer["diary"].as_array_mut().unwrap().push(json!("Patched the mailer"));
        answer
    });
    team.to("08-12 01:00").await;
    has(&team.model.calls("DIARY")[0].prompt, r#"{"diary": [{"text""#);
    assert_eq!(
        texts(&team.diaries().await[1]),
        [
            "Finished the billing migration that started yesterday (2027-08-10).",
            "Booked the venue for tomorrow (2027-08-12).",
        ]
    );
}

#[tokio::test]
async fn a_paused_agents_diary_is_still_written() {
    let team = Team::at("08-10 09:00", json!({"track_presence": false}), json!({})).await;
    team.scout_says("The release notes are drafted.").await;
    team.heartbeat.pause_agent(admin(json!({"id": "scout"}))).await.unwrap();
    team.to("08-11 16:00").await;
    let [diary] = &team.diaries().await[..] else { panic!("{:#?}", team.mind().await) };
    assert_eq!(texts(diary), ["09:00 The release notes are drafted."]);
}

#[tokio::test]
async fn a_diary_that_the_gate_refuses_is_not_called_sent() {
    let team = Team::at("08-10 21:00", json!({"policy": {"max_held": 1}}), json!({})).await;
    team.to("08-10 23:30").await;
    team.scout_says("The login page is fixed.").await;
    team.to("08-11 01:00").await;
    assert_eq!((team.diaries().await[0].sent, team.messages().await.len()), (false, 1));
}
