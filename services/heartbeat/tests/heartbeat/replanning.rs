//! Changes to the team and the fleet, which reach every agent.

use daybeat_runtime::{Caller, Table};
use serde_json::json;

use crate::team::*;

#[tokio::test]
async fn an_owner_who_does_not_fit_the_team_holds_up_nobody_elses_agent() {
    let team = Team::at("08-10 10:00").await;
    let config = |zone: &str| by(&Caller::Config, json!({"time_zone": zone}));
    team.presence.put_team(config("UTC")).await.unwrap();
    team.presence.put_person(by(&Caller::Config, json!({"id": "ana"}))).await.unwrap();
    let job = json!({"jobs": [{"id": "j", "cron": "0 11 * * *", "prompt": "Go."}]});
    let anas = team.hire(merged(job.clone(), json!({"id": "first", "owner": "ana"})), silent).await;
    // Scout comes on a later page of the walk.
    for number in 0..256 {
        team.save(json!({"id": format!("agent-{number}")})).await;
    }
    let stub = team.hire(job, silent).await;
    team.heartbeat.pause_fleet(admin(json!({}))).await.unwrap();
    team.to("08-10 11:10").await;

    team.presence.put_team(config("")).await.unwrap();
    team.heartbeat.resume_fleet(admin(json!({}))).await.unwrap();
    team.to("08-10 19:10").await;
    assert_eq!((stub.times(), anas.count()), (vec!["08-10 11:10".to_owned()], 0));
    team.presence.put_team(config("UTC")).await.unwrap();
    team.settle().await;
    assert_eq!(anas.times(), ["08-10 19:10"]);
}

#[tokio::test]
async fn an_agent_that_only_sends_is_not_rewritten() {
    let team = Team::at("08-10 10:00").await;
    team.save(json!({})).await;
    let revision = async || {
        team.runtime.store().get(Table::named("agents"), "scout").await.unwrap().unwrap().revision
    };
    let before = revision().await;
    team.pass("1h").await;
    team.heartbeat.put_fleet(admin(json!({"endpoint_concurrency": 2}))).await.unwrap();
    team.mei_writes("Hello").await;
    assert_eq!(revision().await, before);
}
