use daybeat_proto::v1::{DreamState, Origin, SourceKind, TaskState};
use serde_json::{Value, json};

use crate::team::{Call, DOWN, REFUSE, Team, admin, at, has};

async fn worker(dreaming: Value) -> Team {
    Team::at("08-10 09:00", json!({}), json!({"dreaming": dreaming})).await
}

#[tokio::test]
async fn it_dreams_at_the_owners_times_and_only_on_new_material() {
    let team = worker(json!({})).await;
    team.mei_writes("The launch is tomorrow.").await;
    team.to("08-10 20:00").await;
    team.mei_writes("We chose Postgres.").await;
    team.to("08-12 12:00").await;
    let dreams = team.model.calls("DREAM");
    assert_eq!(
        dreams.iter().map(|it| it.at).collect::<Vec<_>>(),
        [at("08-10 14:00"), at("08-11 02:00")]
    );
    has(&dreams[1].prompt, "2027-08-11T02:00:00+08:00");
    assert_eq!(dreams[1].lines().collect::<Vec<_>>(), [(1, "We chose Postgres.")]);
    let remembered: Vec<_> =
        team.memories().await.into_iter().map(|it| (it.date, it.text)).collect();
    let expected = ["The launch is tomorrow (2027-08-11).", "We chose Postgres."];
    assert_eq!(remembered, expected.map(|text| ("2027-08-10".to_owned(), text.to_owned())));
}

#[tokio::test]
async fn a_time_that_daylight_saving_skips_or_repeats_comes_once() {
    for (start, time, expected) in [
        ("2027-03-13T22:00:00-05:00", "02:00", "2027-03-14T07:00:00Z"),
        ("2027-11-06T22:00:00-04:00", "1:30", "2027-11-07T05:30:00Z"),
    ] {
        let agent = json!({"dreaming": {"times": [time]}});
        let team = Team::at(start, json!({"time_zone": "America/New_York"}), agent).await;
        for hour in 0..8 {
            team.mei_writes(&format!("Note {hour}.")).await;
            team.pass("1h").await;
        }
        assert_eq!(
            team.model.calls("DREAM").iter().map(|it| it.at).collect::<Vec<_>>(),
            [at(expected)]
        );
    }
}

#[tokio::test]
async fn memories_link_to_the_turns_messages_and_tasks_that_they_came_from() {
    let team = worker(json!({})).await;
    team.model.on(
        "CHECK",
        |_| json!({"say": "The disk is nearly full.", "thought": "Logs grow quickly."}),
    );
    team.model.on("TASK", |_| json!("Three were stale."));
    team.next_prompt().await;
    team.heartbeat
        .add_task(admin(json!({"agent": "scout", "title": "Count branches"})))
        .await
        .unwrap();
    team.to("08-10 14:00").await;

    let turns =
        team.heartbeat.list_turns(admin(json!({"id": "scout"}))).await.unwrap().into_inner().turns;
    let [dream, _, check] = &turns[..] else { panic!("{turns:#?}") };
    let memories = team.memories().await;
    assert!(
        memories.len() == 3 && memories.iter().all(|it| it.dream_turn == dream.id),
        "{memories:#?}"
    );
    let source =
        |kind| memories.iter().flat_map(|it| &it.sources).find(|it| it.kind() == kind).unwrap();
    assert_eq!(source(SourceKind::Thought).turn, check.id);
    assert_eq!(
        (&source(SourceKind::Message).turn, &source(SourceKind::Message).message),
        (&check.id, &check.message)
    );
    assert_eq!(source(SourceKind::Task).task, 1);
}

#[tokio::test]
async fn material_beyond_one_prompt_is_distilled_in_stages_and_none_is_cut_off() {
    let team = worker(json!({})).await;
    let long: String = (0..1500).map(|number| format!("Server s{number}x is patched. ")).collect();
    team.presence.report_activity(admin(json!({"id": "mei", "text": long}))).await.unwrap();
    for number in 1500..1750 {
        let activity = json!({"id": "mei", "text": format!("Server s{number}x is patched.")});
        team.presence.report_activity(admin(activity)).await.unwrap();
    }
    team.to("08-10 14:00").await;
    let stages = team.model.calls("DREAM");
    let shown: String = stages.iter().flat_map(Call::lines).map(|(_, text)| text).collect();
    assert!((0..1750).all(|number| shown.matches(&format!("s{number}x")).count() == 1));
    assert!(stages.len() > 5 && stages.iter().all(|stage| stage.prompt.len() < 9400));
    let mind = team.mind().await;
    assert_eq!((mind.waiting, mind.dreams[0].state()), (0, DreamState::Done));
    assert_eq!(mind.dreams[0].stages as usize, stages.len());
}

#[tokio::test]
async fn failure_and_nonsense_consume_nothing_and_damage_no_memory() {
    let team = worker(json!({"diary": "OFF"})).await;
    team.model.on(
        "DREAM",
        |_| json!({"memories": ["Mei uses Postgres"], "concerns": ["Postgres worries Mei"]}),
    );
    team.mei_writes("We use Postgres, and it worries me.").await;
    team.to("08-10 14:00").await;
    let before = team.memories().await;
    assert_eq!(before.len(), 2);

    team.mei_writes("The office moves to Pudong.").await;
    for answer in [
        json!(DOWN),
        json!("As an AI, I cannot dream."),
        json!("{\"memories\": [{\"text\": \"The office"),
        json!({"say": "Hello!"}),
        json!({"concerns": ["My brother has arrived in Pudong from the United States"]}),
        json!({"memories": 7, "tasks": [[]], "settled": [2]}),
        json!({"memories": [{"text": "Bananas orbit Neptune", "sources": [1, 99, -1]}], "settled": [1, 2]}),
        json!({"memories": ["The office moves on 2027-02-30"], "concerns": [{"text": "Mei Mei Mei"}]}),
    ] {
        team.model.on("DREAM", move |_| answer.clone());
        team.dreams.start_dream(admin(json!({"id": "scout"}))).await.unwrap();
        team.pass("1m").await;
        let mind = team.mind().await;
        assert_eq!((mind.dreams[0].state(), mind.waiting), (DreamState::Failed, 1), "{mind:#?}");
        assert_eq!(team.memories().await, before);
    }
    assert!(team.messages().await.is_empty() && team.tasks().await.is_empty());

    let twice = json!({"memories": ["The office moves to Pudong", "the office moves to Pudong.", "Office move: 2027-09-01", "Bananas orbit"]});
    team.model.on("DREAM", move |_| twice.clone());
    team.to("08-11 02:00").await;
    assert_eq!(team.memories().await.len(), 4);
    assert_eq!(team.mind().await.dreams[0].discarded, 1);
}

#[tokio::test]
async fn a_dream_waits_for_the_budget_and_a_pause_and_its_failures_open_the_breaker() {
    let team = Team::at(
        "08-10 09:00",
        json!({}),
        json!({"budget": {"calls": 1}, "dreaming": {"diary": "OFF"}}),
    )
    .await;
    team.mei_writes("We chose Postgres.").await;
    team.next_prompt().await;
    team.to("08-11 01:00").await;
    assert_eq!(team.model.calls("DREAM")[0].at, at("08-11 00:00"));

    team.agent(&team.model, json!({"dreaming": {"diary": "OFF"}})).await;
    team.heartbeat.pause_agent(admin(json!({"id": "scout"}))).await.unwrap();
    team.mei_writes("We dropped Redis.").await;
    team.to("08-11 09:00").await;
    assert_eq!(team.model.calls("DREAM").len(), 1);
    team.model.on("DREAM", |_| json!(DOWN));
    team.heartbeat.resume_agent(admin(json!({"id": "scout"}))).await.unwrap();
    team.to("08-11 14:01").await;
    let times: Vec<_> = team.model.calls("DREAM").iter().skip(1).map(|it| it.at).collect();
    assert_eq!(times, ["08-11 09:00", "08-11 09:15", "08-11 14:00"].map(at));
    let agent = team.heartbeat.get_agent(admin(json!({"id": "scout"}))).await.unwrap().into_inner();
    assert!(agent.status.unwrap().breaker_until.is_some());
}

#[tokio::test]
async fn a_dream_adds_a_few_tasks_whose_results_cause_no_further_dream() {
    let team = worker(json!({})).await;
    team.model.on("TASK", |_| json!("It is done."));
    team.model.on("DREAM", |_| {
        let own = |text| json!({"text": text, "needs_confirmation": false});
        json!({"tasks": [own("Profile the build"), own("Profile the slow build"), "Mail the build team", own("Cache deploy images"), own("Chart deploy times")]})
    });
    team.mei_writes("The build and the deploy are slow.").await;
    team.to("08-12 08:00").await;
    let mut tasks = team.tasks().await;
    tasks.sort_by_key(|task| task.id);
    assert!(tasks.iter().all(|task| task.origin() == Origin::Diary));
    let states: Vec<_> = tasks.iter().map(|task| (task.title.as_str(), task.state())).collect();
    let expected = [
        ("Profile the build", TaskState::Done),
        ("Mail the build team", TaskState::AwaitingApproval),
        ("Cache deploy images", TaskState::Done),
    ];
    assert_eq!((states, team.model.calls("DREAM").len()), (expected.to_vec(), 1));
}

#[tokio::test]
async fn only_workers_and_companions_dream_unless_told_and_bad_settings_are_refused() {
    let team = Team::at("08-10 09:00", json!({}), json!({"preset": "ASSISTANT"})).await;
    team.mei_writes("We chose Postgres.").await;
    team.to("08-10 15:00").await;
    has(
        team.dreams.start_dream(admin(json!({"id": "scout"}))).await.unwrap_err().message(),
        "does not dream",
    );
    team.heartbeat.put_fleet(admin(json!({"dreaming": {"times": ["16:30"]}}))).await.unwrap();
    team.agent(&team.model, json!({"preset": "ASSISTANT", "dreaming": {"enabled": true}})).await;
    team.to("08-10 17:00").await;
    assert_eq!(
        team.model.calls("DREAM").iter().map(|it| it.at).collect::<Vec<_>>(),
        [at("08-10 16:30")]
    );

    for (dreaming, field) in [
        (json!({"times": ["25:00"]}), "dreaming.times[0]"),
        (json!({"material_bytes": 5}), "dreaming.material_bytes"),
        (json!({"enabled": true}), "dreaming.enabled"),
    ] {
        has(
            team.heartbeat
                .put_fleet(admin(json!({"dreaming": dreaming})))
                .await
                .unwrap_err()
                .message(),
            field,
        );
    }
}

#[tokio::test]
async fn opposites_are_both_remembered() {
    let team = worker(json!({})).await;
    let said =
        ["I prefer email to Slack", "I prefer Slack to email", "Bob owes Alice", "Alice owes Bob"];
    for text in said {
        team.mei_writes(text).await;
    }
    team.to("08-10 14:00").await;
    assert_eq!(team.memories().await.into_iter().map(|it| it.text).collect::<Vec<_>>(), said);
}

#[tokio::test]
async fn a_line_that_the_endpoint_refuses_is_passed_over() {
    let team = worker(json!({})).await;
    team.model.on(
        "DREAM",
        |call| if call.prompt.contains("s3x") { json!(REFUSE) } else { call.retold() },
    );
    for number in 0..8 {
        team.mei_writes(&format!("Server s{number}x is patched.")).await;
    }
    team.to("08-10 14:00").await;
    let mind = team.mind().await;
    assert_eq!((mind.memories, mind.waiting, mind.dreams[0].discarded), (7, 0, 1), "{mind:#?}");
}

#[tokio::test]
async fn an_agent_that_cannot_dream_is_asked_ever_more_rarely_and_loses_nothing() {
    for answer in [REFUSE, "All good here."] {
        let agent = json!({"dreaming": {"diary": "OFF"}});
        let team = Team::at("08-10 09:00", json!({"track_presence": false}), agent).await;
        team.model.on("DREAM", move |_| json!(answer));
        team.mei_writes("We chose Postgres.").await;
        team.to("08-17 09:00").await;
        has(&team.model.calls("DREAM")[0].prompt, r#"{"memories": [{"text""#);
        let mind = team.mind().await;
        assert_eq!((mind.dreams.len(), mind.waiting), (5, 1), "{mind:#?}");
        assert_eq!(mind.next_dream.unwrap().get(), at("08-19 14:00"));
        assert!(team.messages().await.is_empty(), "the breaker opened");
    }
}

#[tokio::test]
async fn what_a_dreams_task_says_or_adds_causes_no_further_dream() {
    let team = Team::at("08-10 09:00", json!({"track_presence": false}), json!({})).await;
    team.model.on(
        "DREAM",
        |_| json!({"tasks": [{"text": "Check the server list", "needs_confirmation": false}]}),
    );
    team.model.on("TASK", |call| {
        let mut answer = json!({"say": format!("Found {}", call.at), "task_update": {"done": true, "result": "fine"}});
        if !call.prompt.contains("Sort them") {
            answer["tasks"] = json!([{"title": "Sort them"}]);
        }
        answer
    });
    team.mei_writes("The server list is old.").await;
    team.to("08-13 09:00").await;
    assert!(team.messages().await.iter().any(|it| it.text.starts_with("Found")));
    assert!(team.tasks().await.len() > 1);
    assert_eq!(team.model.calls("DREAM").len(), 1);
}

#[tokio::test]
async fn the_fleets_new_dream_times_hold_at_once() {
    let team = Team::at("08-10 10:00", json!({}), json!({})).await;
    team.mei_writes("The staging database moved to Frankfurt.").await;
    team.pass("30m").await;
    team.heartbeat.put_fleet(admin(json!({"dreaming": {"times": ["11:00"]}}))).await.unwrap();
    team.to("08-10 11:00").await;
    assert_eq!(team.model.calls("DREAM").len(), 1);
}

#[tokio::test]
async fn material_that_no_dream_reads_does_not_outlive_the_teams_history() {
    let team = Team::at("08-10 10:00", json!({}), json!({})).await;
    team.presence.put_team(admin(json!({"history": "2d"}))).await.unwrap();
    team.model.on("DREAM", |_| json!(DOWN));
    team.mei_writes("The staging database moved to Frankfurt.").await;
    team.to("08-12 10:00").await;
    assert_eq!(team.mind().await.waiting, 1);
    team.to("08-13 01:00").await;
    assert_eq!(team.mind().await.waiting, 0);
}
