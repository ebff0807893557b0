use daybeat_proto::{
    records::v1::AgentRecord,
    v1::{Turn, TurnOutcome, Wake},
};
use daybeat_runtime::Table;
use futures::StreamExt;
use serde_json::json;
use tonic::{Code, Status};

use crate::team::*;

async fn pulling() -> Team {
    let team = Team::at("08-10 10:00").await;
    let jobs = json!([{"id": "brief", "cron": "0 11 * * *", "prompt": "Write."}]);
    team.save(json!({"target": {"pull": {}}, "jobs": jobs})).await;
    team
}

impl Team {
    async fn pull(&self, wait: &str) -> Option<Wake> {
        let request = by(&scout_itself(), json!({"id": "scout", "wait": wait}));
        self.heartbeat.pull_wake(request).await.unwrap().into_inner().wake
    }

    async fn answer(&self, wake: &Wake, answer: &str) -> Result<Turn, Status> {
        let answer = json!({"agent": "scout", "id": wake.id, "answer": answer, "tokens": 7});
        self.heartbeat
            .answer_wake(by(&scout_itself(), answer))
            .await
            .map(tonic::Response::into_inner)
    }
}

#[tokio::test]
async fn a_wake_that_is_not_answered_is_offered_again() {
    let team = pulling().await;
    assert_eq!(team.pull("0s").await, None);
    team.to("08-10 11:20").await;
    let first = team.pull("0s").await.unwrap();
    has(&first.prompt, "Now: 2027-08-10T11:20:00+08:00");
    assert_eq!(team.pull("0s").await, None);

    team.pass("2m").await;
    let second = team.pull("0s").await.unwrap();
    assert_eq!((&second.id, first.attempt, second.attempt), (&first.id, 1, 2));
    for _ in 0..2 {
        let turn = team.answer(&second, "The brief.").await.unwrap();
        assert_eq!((turn.outcome(), turn.tokens), (TurnOutcome::Spoke, 7));
        team.settle().await;
    }
    assert_eq!(team.inbox().await, [("08-10 11:22".into(), "The brief.".into())]);
}

#[tokio::test]
async fn a_waiting_poll_and_a_stream_get_the_wake_as_it_comes() {
    let team = pulling().await;
    let (wake, ()) = tokio::join!(team.pull("30s"), team.to("08-10 11:00"));
    team.answer(&wake.unwrap(), "").await.unwrap();

    let stream = team.heartbeat.stream_wakes(by(&scout_itself(), json!({"id": "scout"}))).await;
    let mut stream = stream.unwrap().into_inner();
    for day in ["08-11 11:00", "08-12 11:00"] {
        let (wake, ()) = tokio::join!(stream.next(), team.to(day));
        team.answer(&wake.unwrap().unwrap(), "").await.unwrap();
    }
    assert_eq!(team.story().await, ["SILENT SCHEDULE"; 3]);
    team.runtime.stop();
    assert!(stream.next().await.is_none());
}

#[tokio::test]
async fn a_wake_is_given_up_if_nobody_pulls_or_answers_it() {
    let team = pulling().await;
    team.to("08-11 11:00").await;
    let mut wakes = Vec::new();
    for _ in 0..4 {
        wakes.extend(team.pull("0s").await);
        team.pass("2m").await;
    }
    assert_eq!(
        (wakes.len(), team.story().await),
        (3, vec!["MISSED TOO_LATE".into(), "FAILED SCHEDULE".into()])
    );
    assert_eq!(team.answer(&wakes[2], "Late.").await.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test]
async fn a_thought_is_not_handed_out_once_the_owner_is_back() {
    let team = Team::at("08-10 10:00").await;
    team.save(json!({"target": {"pull": {}}, "preset": "companion"})).await;
    team.pass("40m").await;
    assert_eq!(team.story().await, ["PENDING IDLE"]);
    team.mei_writes("").await;
    assert_eq!((team.pull("0s").await, team.status().await.usage.unwrap().calls), (None, 0));
}

#[tokio::test]
async fn wakes_that_nobody_pulls_cost_no_budget() {
    let team = Team::at("08-10 10:00").await;
    team.heartbeat.put_fleet(admin(json!({"budget": {"calls": 3}}))).await.unwrap();
    team.save(json!({"target": {"pull": {}}, "checklist": [{"text": "Look."}]})).await;
    team.to("08-10 20:00").await;
    let story = team.story().await;
    assert!(story.len() > 5 && !story.iter().any(|entry| entry.contains("BUDGET")), "{story:?}");
    let fleet = team.heartbeat.get_fleet(admin(json!({}))).await.unwrap().into_inner();
    assert!(fleet.usage.unwrap().calls <= 1 && team.status().await.usage.unwrap().calls <= 1);
}

#[tokio::test]
async fn a_waiting_stream_hears_of_a_time_out_a_resumption_and_its_agents_removal() {
    let team = pulling().await;
    let scout = || admin(json!({"id": "scout"}));
    team.to("08-10 11:00").await;
    let mut stream = team.heartbeat.stream_wakes(scout()).await.unwrap().into_inner();
    let mut next = async || {
        let next = tokio::time::timeout(std::time::Duration::from_secs(30), stream.next());
        next.await.unwrap().unwrap().map(|wake| wake.attempt).map_err(|error| error.code())
    };
    assert_eq!(next().await, Ok(1));
    assert_eq!(tokio::join!(next(), team.pass("2m")).0, Ok(2));

    team.heartbeat.pause_fleet(admin(json!({}))).await.unwrap();
    let resume = async {
        team.pass("5m").await;
        team.heartbeat.resume_fleet(admin(json!({}))).await.unwrap();
        team.settle().await;
    };
    assert_eq!(tokio::join!(next(), resume).0, Ok(3));
    assert_eq!(tokio::join!(next(), team.heartbeat.delete_agent(scout())).0, Err(Code::NotFound));
}

#[tokio::test]
async fn a_wake_that_was_stored_without_its_deadline_stays_in_hand() {
    let team = pulling().await;
    team.to("08-10 11:00").await;
    team.pull("0s").await.unwrap();
    let as_before = |agent: &mut AgentRecord| agent.claim.as_mut().unwrap().in_hand_until = None;
    team.rewrite_rows(Table::hot("agents"), as_before).await;
    team.pass("119s").await;
    assert_eq!(team.pull("0s").await, None);
    let (again, ()) = tokio::join!(team.pull("30s"), team.pass("1s"));
    assert_eq!(again.unwrap().attempt, 2);
}
