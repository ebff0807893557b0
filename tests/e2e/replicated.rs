//! The roles as separate processes on NATS behave as the one process does.

use daybeat_runtime::testing::NatsCluster;
use daybeat_tests::{Cluster, ROLES, Server, Signal};
use serde_json::json;
use tonic::Code;

use crate::{access, bad_input, calls, console_access, dreams, grpc, http, reach};

#[tokio::test]
async fn two_replicas_of_each_role_pass_the_scenarios_of_one_process() {
    let mut cluster = Cluster::start(2).await;
    http::all(&cluster.api).await;
    grpc::all(&cluster.api).await;
    bad_input::all(&cluster.api).await;
    access::all(&cluster.api).await;
    dreams::all(&cluster.api).await;
    reach::all(&cluster.api).await;
    console_access::all(&cluster.api).await;

    for role in &ROLES[1..] {
        let service = format!("/daybeat.v1.{}/", role.replace('-', ""));
        let own =
            calls::all().into_iter().filter(|call| call.path.to_lowercase().starts_with(&service));
        let caller = cluster.replica(role, 0).api.with_token("wrong");
        let mut codes = Vec::new();
        for call in own {
            codes.push(grpc::code_of(&caller, call.path).await);
        }
        codes.dedup();
        assert_eq!(codes, [Code::Unauthenticated], "{role}");
    }
    for role in ROLES {
        let status = cluster.replica(role, 0).stop(Signal::TERM).await;
        assert!(status.success(), "{role}: {status}");
    }
    let sink = cluster.api.add_pair("last").await;
    cluster.api.send(json!({"agent": "last", "text": "The other replicas go on."})).await;
    sink.wait_for(1).await;
}

#[tokio::test]
async fn nats_without_a_role_runs_them_all_and_takes_no_test_clock() {
    let nats = NatsCluster::with(1, "").await;
    let (mut server, url) = (Server::stopped(), &nats.urls()[0]);
    let refusal = server.refusal(&["--nats", url, "--test-clock", "2027-01-04T03:14:00Z"]).await;
    assert!(refusal.contains("--test-clock") && refusal.contains("--nats"), "{refusal}");

    server.run(&["--nats", url, "--data", "daybeat-data"]).await;
    let sink = server.api.add_pair("mei").await;
    server.api.send(json!({"agent": "mei", "text": "Hello."})).await;
    sink.wait_for(1).await;

    let agent = server.api.acting_as(json!({"agent": "mei"})).await;
    let mut another = server.serve_command(&["--nats", url]);
    another.env("DAYBEAT_TOKEN", agent.token());
    let refusal = server.refusal_of(another).await;
    assert!(refusal.contains("is the token of the agent mei"), "{refusal}");
}
