use daybeat_proto::v1::{
    ById, Sender, State, Submission, delivery_gate_client::DeliveryGateClient,
    heartbeat_client::HeartbeatClient,
};
use serde_json::json;
use tonic::Code;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::support::{ADMIN, Server, channel, with_token};

#[tokio::test]
async fn public_calls_need_a_token_and_the_others_are_not_offered() {
    let server = Server::with_team().await;
    let mut gate = DeliveryGateClient::new(channel(server.address).await);
    let message = Submission { agent: "scout".into(), text: "Hi".into(), ..Submission::default() };

    assert_eq!(gate.send_message(message.clone()).await.unwrap_err().code(), Code::Unauthenticated);
    let verdict = gate.send_message(with_token(ADMIN, message.clone())).await.unwrap();
    assert_eq!(verdict.get_ref().state(), State::Held);

    let huge = Submission { text: "a".repeat(2 << 20), ..message };
    let refusal = gate.send_message(with_token(ADMIN, huge)).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted, "{refusal}");
    let crowded = Submission { attachments: vec![String::new(); 50_001], ..Submission::default() };
    let refusal = gate.send_message(with_token(ADMIN, crowded)).await.unwrap_err();
    assert!(refusal.message().contains("more than 50000 fields"), "{refusal}");
    let internal = gate.put_sender(with_token(ADMIN, Sender::default())).await.unwrap_err();
    assert_eq!(internal.code(), Code::Unimplemented);
}

#[tokio::test]
async fn health_follows_readiness() {
    let server = Server::start().await;
    let mut health = HealthClient::new(channel(server.address).await);
    let request = HealthCheckRequest { service: "daybeat.v1.DeliveryGate".into() };
    let mut status = async || health.check(request.clone()).await.unwrap().get_ref().status();
    assert_eq!(status().await, ServingStatus::NotServing);
    server.port.readiness().set(Ok(())).await;
    assert_eq!(status().await, ServingStatus::Serving);
}

#[tokio::test]
async fn a_stream_ends_when_its_token_is_revoked() {
    let server = Server::with_team().await;
    let (id, secret) = server.token(json!({"agent": "scout"})).await;
    let mut heartbeat = HeartbeatClient::new(channel(server.address).await);
    let request = with_token(&secret, ById { id: "scout".into() });
    let mut wakes = heartbeat.stream_wakes(request).await.unwrap().into_inner();

    server.ok("POST /v1/agents/scout/wake", "").await;
    assert_eq!(wakes.message().await.unwrap().unwrap().agent, "scout");
    server.ok(&format!("DELETE /v1/tokens/{id}"), "").await;
    assert_eq!(wakes.message().await.unwrap_err().code(), Code::Unauthenticated);
}
