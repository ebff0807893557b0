use daybeat_proto::v1::{Proposal, ProposalState, TaskState};
use daybeat_runtime::{
    Caller, Table,
    store::{Commit, Write},
};
use serde_json::json;

use crate::team::{Team, admin, by, has};

async fn proposals(team: &Team, labelled: bool) -> Vec<Proposal> {
    let page = team.dreams.list_proposals(admin(json!({"id": "mei", "labelled": labelled}))).await;
    page.unwrap().into_inner().proposals.into_iter().rev().collect()
}

async fn propose(team: &Team, text: &str) -> Proposal {
    let proposal = json!({"agent": "scout", "text": text, "idempotency_key": text});
    let proposal = team.dreams.propose(admin(proposal)).await.unwrap().into_inner();
    team.pass("0s").await;
    proposal
}

async fn answer(team: &Team, id: u32, accept: bool) {
    let answer = json!({"person": "mei", "id": id, "accept": accept});
    team.dreams.answer_proposal(by(Caller::Person("mei".into()), answer)).await.unwrap();
    team.pass("1m").await;
}

async fn assistant(start: &str) -> Team {
    let team = Team::at(start, json!({}), json!({"preset": "ASSISTANT"})).await;
    team.model.on("TASK", |_| json!("Done."));
    team
}

#[tokio::test]
async fn an_observation_brings_a_proposal_and_approving_it_runs_it_and_is_its_label() {
    let team = assistant("08-10 10:00").await;
    team.model.on("CHECK", |call| {
        has(&call.prompt, "\"propose\"");
        json!({"propose": "Draft a reply to the landlord"})
    });
    let seen =
        json!({"agent": "scout", "source": "mail", "text": "The landlord asks about the lease."});
    team.heartbeat.observe(admin(seen)).await.unwrap();
    team.pass("5m").await;
    let [proposal] = &proposals(&team, false).await[..] else { panic!("one proposal") };
    assert_eq!(proposal.observations, ["mail The landlord asks about the lease."]);
    has(&team.messages().await[0].text, "approval: Draft a reply to the landlord");
    assert!(proposals(&team, true).await.is_empty() && team.model.calls("TASK").is_empty());

    team.heartbeat
        .approve_task(admin(json!({"agent": "scout", "id": proposal.task})))
        .await
        .unwrap();
    team.pass("5m").await;
    has(&team.model.calls("TASK")[0].prompt, "asks about the lease");
    assert_eq!(proposals(&team, true).await[0].state(), ProposalState::Accepted);
}

#[tokio::test]
async fn only_a_proposal_that_reached_the_person_can_be_ignored() {
    let team = assistant("08-13 19:00").await;
    team.person(json!({"track_presence": false})).await;
    team.to("08-13 21:00").await;
    assert_eq!(propose(&team, "Tidy the wiki").await.id, propose(&team, "Tidy the wiki").await.id);
    team.to("08-17 08:59").await;
    assert_eq!(proposals(&team, false).await[0].state(), ProposalState::Offered);
    team.to("08-17 09:00").await;
    assert_eq!(proposals(&team, true).await[0].state(), ProposalState::Ignored);
    assert_eq!(team.tasks().await[0].state(), TaskState::Rejected);

    team.gate.snooze(admin(json!({"id": "mei", "until": "2027-09-30T00:00:00Z"}))).await.unwrap();
    propose(&team, "Sort the photos").await;
    team.to("08-25 09:00").await;
    assert_eq!(proposals(&team, false).await[1].state(), ProposalState::Lapsed);
    assert_eq!(proposals(&team, true).await.len(), 1);
}

#[tokio::test]
async fn what_they_keep_rejecting_goes_to_the_diary_and_can_still_be_accepted() {
    let team = assistant("08-10 10:00").await;
    for topic in ["rent", "taxes", "travel"] {
        answer(&team, propose(&team, &format!("Draft a reply about {topic}")).await.id, true).await;
    }
    for topic in ["Monday", "March"] {
        answer(
            &team,
            propose(&team, &format!("Tidy the old bookmarks of {topic}")).await.id,
            false,
        )
        .await;
    }
    let asked = team.messages().await.len();
    let withheld = propose(&team, "Tidy your bookmarks").await;
    assert_eq!((withheld.state(), team.messages().await.len()), (ProposalState::Withheld, asked));
    assert_eq!(propose(&team, "Draft a reply to Ana").await.state(), ProposalState::Offered);
    has(&team.next_prompt().await, "others like them]\n- [2027-08-10] Tidy your bookmarks");

    team.to("08-11 09:00").await;
    let [diary] = &team.diaries().await[..] else { panic!("one diary") };
    assert!(
        diary.withheld == ["Tidy your bookmarks"]
            && !diary.sent
            && team.model.calls("DIARY").is_empty()
    );
    answer(&team, withheld.id, true).await;
    has(&team.model.calls("TASK").pop().unwrap().prompt, "Tidy your bookmarks");
}

#[tokio::test]
async fn a_new_owner_gets_nothing_that_was_seen_or_proposed_for_the_last() {
    let team = assistant("08-10 10:00").await;
    team.model.on("CHECK", |_| json!({"propose": "Reply to the divorce lawyer"}));
    let observe = async |text: &str| {
        team.heartbeat.observe(admin(json!({"agent": "scout", "text": text}))).await.unwrap();
    };
    observe("A letter about the divorce").await;
    team.pass("5m").await;
    assert_eq!(proposals(&team, false).await.len(), 1);
    observe("Another letter about the divorce").await;
    team.person(json!({"id": "ana", "name": "Ana"})).await;
    team.agent(&team.model, json!({"preset": "ASSISTANT", "owner": "ana"})).await;
    team.model.on("CHECK", |_| json!({"propose": "Tidy the wiki"}));
    let prompt = team.next_prompt().await;
    team.pass("5m").await;

    let ana = json!({"id": "ana"});
    let proposed = team.dreams.list_proposals(admin(ana.clone())).await.unwrap().into_inner();
    let messages = team.gate.list_messages(admin(ana)).await.unwrap().into_inner();
    let all = format!("{prompt}{proposed:?}{messages:?}");
    assert!(all.contains("Tidy the wiki") && !all.contains("divorce"), "{all}");
}

#[tokio::test]
async fn a_proposal_whose_task_was_cancelled_can_still_be_accepted() {
    let team = assistant("08-10 10:00").await;
    let id = propose(&team, "Tidy the wiki").await.id;
    team.heartbeat.cancel_task(admin(json!({"agent": "scout", "id": 1}))).await.unwrap();
    team.pass("1m").await;
    assert_eq!(proposals(&team, false).await[0].state(), ProposalState::Lapsed);
    answer(&team, id, true).await;
    has(&team.model.calls("TASK")[0].prompt, "Tidy the wiki");
}

#[tokio::test]
async fn other_agents_old_messages_are_not_read_again_for_material_or_for_an_answer() {
    let settings = json!({"dreaming": {"ignored_after": "5m"}});
    let team = Team::at("08-10 10:00", json!({}), settings).await;
    // Too many senders for the gate to keep track of each, and more than a page of messages.
    for number in 0..110 {
        let agent = format!("bot{}", number % 20);
        let sender = by(Caller::Service, json!({"id": agent, "owner": "mei"}));
        team.gate.put_sender(sender).await.unwrap();
        let message = json!({"agent": agent, "text": number.to_string(), "reply": true});
        team.gate.send_message(admin(message)).await.unwrap();
    }
    // A change to her profile sets off a round of reading.
    let read_anew = async |name: &str| {
        team.person(json!({"name": name})).await;
        team.pass("1m").await;
    };
    read_anew("Mei L").await;
    // From here on, whatever reads back as far as the oldest fails.
    let oldest = team.messages().await.remove(0).id;
    let damage = Write {
        table: Table::new("gate_messages"),
        key: oldest,
        expect: None,
        value: Some(vec![0xff].into()),
        timer: None,
    };
    let commit = Commit { at: team.runtime.now(), writes: vec![damage], events: Vec::new() };
    team.runtime.store().commit(commit).await.unwrap();

    team.mei_writes("The staging database moved to Frankfurt.").await;
    read_anew("Mei Lin").await;
    assert_eq!(team.mind().await.waiting, 1);
    team.mei_writes("").await;
    propose(&team, "Tidy the wiki").await;
    team.pass("6m").await;
    assert_eq!(proposals(&team, false).await[0].state(), ProposalState::Ignored);
}
