use daybeat_proto::v1::PersonalPage;
use daybeat_runtime::{Caller, Table};
use serde_json::{Value, json};

use crate::team::{Team, admin, by, has};

async fn tell(team: &Team, mut entry: Value) {
    entry["agent"] = json!("scout");
    let scout = Caller::Agent { id: "scout".into(), people: vec!["mei".into()] };
    team.dreams.add_memory(by(scout, entry)).await.unwrap();
}

#[tokio::test]
async fn what_the_owner_speaks_of_brings_old_memory_back_and_their_changes_count_at_once() {
    let team = Team::at("08-10 09:00", json!({}), json!({})).await;
    tell(&team, json!({"text": "The staging cluster runs in Frankfurt", "date": "2027-03-01"}))
        .await;
    tell(&team, json!({"text": "梅的猫叫豆豆", "date": "2027-03-02"})).await;
    for number in 0..15 {
        tell(&team, json!({"text": format!("Ticket {number} was closed")})).await;
    }
    assert!(!team.next_prompt().await.contains("Frankfurt"));
    team.mei_writes("Is staging down? 猫也不见了").await;
    let prompt = team.next_prompt().await;
    has(
        &prompt,
        "[From your memory]\n- [2027-03-01] The staging cluster runs in Frankfurt\n- [2027-03-02] 梅的猫叫豆豆",
    );

    let mei = || Caller::Person("mei".into());
    let corrected = json!({"agent": "scout", "id": 1, "text": "Staging runs in Dublin"});
    assert!(team.dreams.correct_memory(by(mei(), corrected)).await.unwrap().get_ref().pinned);
    team.dreams.delete_memory(by(mei(), json!({"agent": "scout", "id": 2}))).await.unwrap();
    let prompt = team.next_prompt().await;
    assert!(prompt.contains("Dublin") && !prompt.contains("Frankfurt") && !prompt.contains("豆豆"));
    assert!(team.search(json!({"query": "豆豆"})).await.is_empty());

    for (entry, field) in [
        (json!({"agent": "scout", "text": " "}), "text: is required"),
        (json!({"agent": "scout", "text": "x".repeat(501)}), "the limit is 500"),
        (json!({"agent": "scout", "text": "x", "date": "2027-08-11"}), "date: "),
        (json!({"agent": "nobody", "text": "x"}), "no agent"),
    ] {
        has(team.dreams.add_memory(admin(entry)).await.unwrap_err().message(), field);
    }
}

#[tokio::test]
async fn an_open_question_reaches_a_later_thought() {
    let team = Team::at("08-10 13:00", json!({}), json!({"preset": "COMPANION"})).await;
    team.model.on("DREAM", |_| json!({"questions": ["Why is the build slow?"]}));
    team.mei_writes("The build is slow.").await;
    team.to("08-10 23:00").await;
    assert!(
        team.model
            .calls("THOUGHT")
            .iter()
            .any(|it| it.prompt.contains("open question: Why is the build"))
    );
}

#[tokio::test]
async fn days_roll_up_into_weeks_and_the_export_has_a_file_for_each() {
    let team = Team::at("08-10 09:00", json!({}), json!({})).await;
    tell(&team, json!({"text": "# <b>Big</b> ![x](http://example.com)\n*news*", "importance": 3}))
        .await;
    tell(&team, json!({"text": "Mei likes tables", "kind": "PREFERENCE"})).await;
    let export = async || {
        let files = team
            .dreams
            .export_memory(admin(json!({"id": "scout"})))
            .await
            .unwrap()
            .into_inner()
            .files;
        files.into_iter().map(|file| (file.path, file.text)).unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let line = "- 2027-08-10: # \\<b\\>Big\\</b\\> !\\[x\\](http://example.com) \\*news\\*\n";
    team.to("08-29 23:59").await;
    let (paths, texts) = export().await;
    assert_eq!(paths, ["MEMORY.md", "memory/2027-08-10.md"]);
    has(
        &texts[0],
        &format!("## Preferences\n\n- 2027-08-10: Mei likes tables\n\n## Important\n\n{line}"),
    );
    assert_eq!(texts[1], format!("# 2027-08-10\n\n{line}"));

    team.to("08-30 00:00").await;
    let (paths, texts) = export().await;
    assert_eq!(
        (paths[1].as_str(), &texts[1]),
        ("memory/2027-W32.md", &format!("# 2027-W32\n\n{line}"))
    );
}

/// With memory, a diary, material that no dream has read, and a proposal.
async fn with_a_past() -> Team {
    let team = Team::at("08-10 09:00", json!({}), json!({})).await;
    team.mei_writes("My sister lives in Oslo.").await;
    team.to("08-11 09:00").await;
    team.mei_writes("She has twins.").await;
    team.dreams.propose(admin(json!({"agent": "scout", "text": "Book a flight"}))).await.unwrap();
    team.pass("0s").await;
    team
}

async fn rows(team: &Team, tables: &[&'static str]) -> usize {
    let mut count = 0;
    for table in tables {
        count += team.runtime.store().list(Table::new(table), 0, 100).await.unwrap().len();
    }
    count
}

const OF_A_MIND: [&str; 5] =
    ["minds", "mind_books", "mind_fragments", "mind_diaries", "mind_rosters"];

#[tokio::test]
async fn a_new_owner_or_a_new_agent_under_the_old_id_inherits_nothing() {
    let team = with_a_past().await;
    team.person(json!({"id": "jonas"})).await;
    team.agent(&team.model, json!({"owner": "jonas"})).await;
    assert!(team.memories().await.is_empty() && team.diaries().await.is_empty());
    assert!(!team.next_prompt().await.contains("Oslo"));
    assert_eq!(rows(&team, &OF_A_MIND[1..4]).await, 0);

    let team = with_a_past().await;
    team.heartbeat.delete_agent(admin(json!({"id": "scout"}))).await.unwrap();
    team.pass("0s").await;
    assert_eq!(rows(&team, &OF_A_MIND).await, 0);
}

#[tokio::test]
async fn a_person_is_exported_and_erased() {
    let team = with_a_past().await;
    let step = |page_token| Caller::Service.request(PersonalPage { id: "mei".into(), page_token });
    let (mut kinds, mut token) = (Vec::new(), Some(String::new()));
    while let Some(next) = token {
        let page = team.dreams.export_share(step(next)).await.unwrap().into_inner();
        kinds.extend(page.items.into_iter().map(|item| item.kind));
        token = Some(page.next_page_token).filter(|next| !next.is_empty());
    }
    assert_eq!(kinds, ["memory", "material", "diary", "proposal"]);

    let (mut erased, mut token) = (0, Some(String::new()));
    while let Some(next) = token {
        let page = team.dreams.erase_share(step(next)).await.unwrap().into_inner();
        erased += page.erased.values().sum::<u32>();
        token = Some(page.next_page_token).filter(|next| !next.is_empty());
    }
    assert_eq!(
        (erased, rows(&team, &OF_A_MIND).await, rows(&team, &["tastes", "proposals"]).await),
        (3, 0, 0)
    );
}

#[tokio::test]
async fn an_entry_that_a_roll_up_would_drop_at_once_is_refused() {
    let team = Team::at("08-10 10:00", json!({}), json!({})).await;
    let add = async |text: &str, date: &str, importance: u32| {
        let scout = daybeat_runtime::Caller::Agent { id: "scout".into(), people: Vec::new() };
        let entry = json!({"agent": "scout", "text": text, "date": date, "importance": importance});
        let added = team.dreams.add_memory(crate::team::by(scout, entry)).await;
        added.map(|added| added.get_ref().id).map_err(|refusal| refusal.code())
    };
    for number in 1..=20 {
        assert_eq!(add(&format!("Fixed bug {number}"), "2027-06-02", 2).await, Ok(number));
    }
    assert_eq!(add("Had lunch", "2027-06-02", 2).await, Err(tonic::Code::ResourceExhausted));
    assert_eq!(add("Fixed bug 3", "2027-06-01", 2).await, Ok(3));
    let id = add("Signed the lease", "2027-06-02", 3).await.unwrap();
    assert!(team.memories().await.iter().any(|entry| entry.id == id));
}
