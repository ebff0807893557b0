//! Heartbeat where it meets the gateway: metrics, and approval by a link.

use daybeat_tests::{Answer, Endpoint, Server, text};
use serde_json::json;

#[tokio::test]
async fn metrics_count_wakes_skips_tokens_budgets_and_breakers() {
    let server = Server::on_test_clock("2027-08-10T10:00:00Z").await;
    let api = &server.api;
    api.add_pair("mei").await;
    api.put("/v1/fleet", json!({"budget": {"calls": 50}})).await;
    let (working, revoked) = (Endpoint::saying("").await, Endpoint::saying("").await);
    revoked.answer(Answer::Fail(401));
    for (id, target, calls) in [("thrifty", &working, 2), ("broken", &revoked, 3)] {
        let agent = json!({
            "owner": "mei",
            "target": target.webhook(),
            "budget": {"calls": calls},
            "checklist": [{"text": "Look.", "every": "5m"}],
        });
        api.put(&format!("/v1/agents/{id}"), agent).await;
    }
    api.advance("2027-08-10T10:20:00Z").await;

    let tokens = api.get("/v1/agents/thrifty").await["status"]["usage"]["tokens"].clone();
    let metrics = api.request("GET /metrics").unwrap().send().await.unwrap().text().await.unwrap();
    for line in [
        r#"daybeat_wakes_total{kind="CHECK",reason="CHECKLIST"} 5"#,
        r#"daybeat_wake_skips_total{kind="CHECK",reason="BUDGET"} 1"#,
        r#"daybeat_wake_skips_total{kind="CHECK",reason="BREAKER"} 1"#,
        r#"daybeat_turns_total{kind="CHECK",outcome="FAILED"} 3"#,
        &format!(r#"daybeat_agent_tokens_total{{kind="CHECK"}} {}"#, text(&tokens)),
        r#"daybeat_fleet_spent{unit="calls"} 5"#,
        r#"daybeat_fleet_budget{unit="calls"} 50"#,
        "daybeat_breakers_opened_total 1",
    ] {
        assert!(metrics.lines().any(|each| each == line), "{line} is not in:\n{metrics}");
    }
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(metrics.contains(&format!("# HELP {name} ")), "{name} has no help text");
    }
}

#[tokio::test]
async fn a_link_approves_or_rejects_a_task_and_opening_it_does_neither() {
    let server = Server::on_test_clock("2027-08-10T10:00:00Z").await;
    let api = &server.api;
    api.put("/v1/team", json!({"public_url": api.url()})).await;
    let (sink, agent) = (api.add_pair("mei").await, Endpoint::saying("Paid.").await);
    api.put("/v1/agents/mei", json!({"owner": "mei", "target": agent.webhook()})).await;
    api.post("/v1/people/mei/activity", json!({})).await;

    for (id, label, outcome) in [(1, "Reject", "REJECTED"), (2, "Approve", "DONE")] {
        api.post("/v1/agents/mei/tasks", json!({"title": "Pay", "needs_confirmation": true})).await;
        api.advance("2027-08-10T10:00:00Z").await;
        let question = sink.posts().pop().unwrap();
        let buttons = question.data()["buttons"].as_array().unwrap();
        let button = buttons.iter().find(|button| button["label"] == label).unwrap();
        let path = text(&button["url"]).strip_prefix(&api.url()).unwrap();
        for (method, state) in [("GET", "AWAITING_APPROVAL"), ("POST", outcome)] {
            let request = api.with_token("").request(&format!("{method} {path}")).unwrap();
            assert_eq!(request.send().await.unwrap().status(), 200);
            api.advance("2027-08-10T10:00:00Z").await;
            assert_eq!(api.get(&format!("/v1/agents/mei/tasks/{id}")).await["state"], state);
        }
    }
    assert_eq!(agent.posts().len(), 1);
}
