use std::time::Duration;

use daybeat_gateway::{Patience, public_api};
use daybeat_runtime::Clock;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{ADMIN, Server};

#[tokio::test]
async fn a_message_is_held_at_night_and_delivered_when_the_clock_moves() {
    let server = Server::with_team().await;
    let message = json!({"agent": "scout", "to": "mei", "text": "Hi", "idempotency_key": "k"});
    let held = server.ok("POST /v1/messages", &message).await;
    assert_eq!((&held["state"], &held["rule"]), (&json!("HELD"), &json!("QUIET_HOURS")));
    let other = json!({"agent": "scout", "to": "mei", "text": "Bye", "idempotency_key": "k"});
    server.refusal(409, "POST /v1/messages", other).await;

    let moved = server.ok("POST /v1/clock/advance", json!({"to": held["deliver_at"]})).await;
    assert_eq!(moved["now"], "2027-01-04T01:00:00Z");
    let route = format!("GET /v1/messages/{}", held["id"].as_str().unwrap());
    assert_eq!(server.ok(&route, "").await["state"], "DELIVERED");
    server.refusal(400, "POST /v1/clock/advance", json!({"to": "2027-01-01T00:00:00Z"})).await;
}

#[tokio::test]
async fn the_real_clock_has_no_route_to_move_it() {
    let server = Server::on(Clock::real(), Patience::default()).await;
    server.refusal(404, "POST /v1/clock/advance", json!({"to": "2099-01-01T00:00:00Z"})).await;
}

#[tokio::test]
async fn every_route_fills_only_fields_that_its_request_has() {
    let server = Server::start().await;
    let api = public_api(&server.runtime, &server.services, None);
    let routes: Vec<_> = api.endpoints().filter_map(|endpoint| endpoint.call.route()).collect();
    assert!(routes.len() > 40);
    for (method, pattern) in routes {
        let route = format!("{method} {}", pattern.replace("{id}", "1").replace(['{', '}'], ""));
        assert_eq!(server.status_as("", &route, "").await, 401, "{route}");
        let (status, reply) = server.call_as(ADMIN, &route, "").await;
        let reply = reply.to_string();
        assert!(status < 500 && status != 405, "{route}: {reply}");
        assert!(
            !reply.contains("unknown field") && !reply.contains("no route"),
            "{route}: {reply}"
        );
    }
}

#[tokio::test]
async fn bodies_are_read_as_clients_write_them() {
    let server = Server::with_team().await;
    let channels =
        json!([{"name": null, "webhook": {"url": "http://127.0.0.1:9/", "secret": null}}]);
    let person = json!({"id": "李", "timeZone": "UTC", "region": null, "channels": channels});
    let saved = server.ok("PUT /v1/people/%E6%9D%8E/", format!("\u{feff}{person}")).await;
    assert_eq!((&saved["id"], &saved["time_zone"]), (&json!("李"), &json!("UTC")));

    assert_eq!(server.ok("POST /v1/people/mei/activity", " \n").await["tier"], "ONLINE");
    let page = server.ok("GET /v1/people?page_size=2", "").await;
    assert_eq!(page["people"].as_array().unwrap().len(), 2);
    let message = json!({"agent": "scout", "text": "Hi", "reason": null});
    assert!(server.ok("POST /v1/messages?dry_run=true", message).await.get("id").is_none());
}

#[tokio::test]
async fn bad_requests_are_refused_with_their_cause() {
    let server = Server::with_team().await;
    let deep = format!("{{\"channels\":{}", "[".repeat(40_000));
    let cases = [
        (r#"{"timezone": "UTC"}"#, r#"timezone: unknown field; did you mean "time_zone"?"#),
        (r#"{"Time-Zone": "UTC"}"#, r#"Time-Zone: unknown field; did you mean "time_zone"?"#),
        (r#"{"channels": [{"webhook": {"ulr": ""}}]}"#, "channels[0].webhook.ulr: unknown field"),
        (r#"{"channels": [{"webhook": "hush"}]}"#, "channels[0].webhook: must be an object"),
        (r#"{"channels": {}}"#, "channels: must be a list"),
        (r#"{"track_presence": "hush"}"#, "track_presence: must be true or false"),
        (r#"{"policy": {"hourly_cap": -1}}"#, "policy.hourly_cap: must be a whole number"),
        (r#"{"policy": {"online_for": "soon"}}"#, "policy.online_for: "),
        (r#"{"id": "ana", "time_zone": "UTC"}"#, r#"id: the URL says "mei""#),
        (r#"{"time_zone": "UTC+8"}"#, "time_zone: "),
        ("[]", "the body must be a JSON object"),
        ("time_zone=UTC", "the body is not JSON"),
        (&deep, "the body is nested too deeply"),
    ];
    for (body, expected) in cases {
        let message = server.refusal(400, "PUT /v1/people/mei", body).await;
        assert!(message.starts_with(expected) && !message.contains("hush"), "{message}");
    }

    let two_targets = json!({"owner": "mei", "target": {"pull": {}, "webhook": {}}});
    let message = server.refusal(400, "PUT /v1/agents/a", two_targets).await;
    assert_eq!(message, "target.webhook: cannot stand together with pull; keep one");
    assert!(server.refusal(400, "GET /v1/people?pagesize=1", "").await.contains("page_size"));
    assert!(server.refusal(404, "GET /v1/peple", "").await.contains("did you mean /v1/people?"));
    assert!(
        server.refusal(405, "POST /v1/people/mei", "").await.contains("DELETE, GET, PATCH, PUT")
    );
    assert!(server.refusal(405, "POST /healthz", "").await.contains("GET"));
    assert!(server.refusal(413, "POST /v1/messages", " ".repeat(3 << 20)).await.contains("1 MiB"));
}

#[tokio::test]
async fn probes_need_no_token_and_say_why_they_fail() {
    let server = Server::start().await;
    assert_eq!(server.status_as("", "GET /healthz", "").await, 200);
    assert_eq!(server.refusal(503, "GET /readyz", "").await, "not ready: it is starting");
    server.port.readiness().set(Ok(())).await;
    assert_eq!(server.status_as("", "GET /readyz", "").await, 200);
}

async fn raw_exchange(server: &Server, request: &[u8]) -> String {
    let mut stream = TcpStream::connect(server.address).await.unwrap();
    stream.write_all(request).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

#[tokio::test]
async fn a_body_of_unstated_length_is_bounded_too() {
    let head = format!(
        "POST /v1/messages HTTP/1.1\r\nauthorization: Bearer {ADMIN}\r\nconnection: close\r\n\
         transfer-encoding: chunked\r\n\r\n"
    );
    let request = format!("{head}{}0\r\n\r\n", format!("400\r\n{:1024}\r\n", "").repeat(1025));
    let reply = raw_exchange(&Server::start().await, request.as_bytes()).await;
    assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
}

#[tokio::test]
async fn stalled_clients_are_cut_off() {
    let short = Duration::from_millis(300);
    let patience = Patience { to_begin: short, for_body: short, idle: short, max_age: None };
    let server = Server::on(Clock::real(), patience).await;
    let no_body = format!(
        "POST /v1/messages HTTP/1.1\r\nauthorization: Bearer {ADMIN}\r\ncontent-length: 9\r\n\r\n{{"
    );
    let exchanges = async {
        assert_eq!(raw_exchange(&server, b"").await, "");
        assert_eq!(raw_exchange(&server, b"GET /healthz HTTP/1.1\r\nhost: a").await, "");
        assert!(raw_exchange(&server, no_body.as_bytes()).await.starts_with("HTTP/1.1 408"));
        let idle = raw_exchange(&server, b"GET /healthz HTTP/1.1\r\n\r\n").await;
        assert!(idle.starts_with("HTTP/1.1 200"));
    };
    tokio::time::timeout(Duration::from_secs(30), exchanges).await.unwrap();
}

#[tokio::test]
async fn an_old_connection_is_closed_by_a_reply_that_says_so() {
    let patience = Patience { max_age: Some(Duration::ZERO), ..Patience::default() };
    let server = Server::on(Clock::real(), patience).await;
    let reply = raw_exchange(&server, b"GET /healthz HTTP/1.1\r\n\r\n").await;
    assert!(reply.starts_with("HTTP/1.1 200") && reply.contains("connection: close"), "{reply}");
}

#[tokio::test]
async fn a_time_past_the_year_9000_is_refused_by_its_field() {
    let server = Server::with_team().await;
    let far = "9500-01-01T00:00:00Z";
    for (route, field) in [("POST /v1/messages", "not_before"), ("POST /v1/reminders", "at")] {
        let body = json!({"agent": "scout", "to": "mei", "text": "hi", field: far});
        let message = server.refusal(400, route, body).await;
        assert!(message.starts_with(field) && message.contains("year 9000"), "{message}");
    }
}

#[tokio::test]
async fn a_body_of_very_many_parts_is_refused_before_it_is_read() {
    let server = Server::with_team().await;
    let jobs = format!(r#"{{"owner": "mei", "jobs": [{}{{}}]}}"#, "{},".repeat(50_000));
    let refusal = server.refusal(413, "PUT /v1/agents/scout", &jobs).await;
    assert!(refusal.contains("more than 50000 objects and lists"), "{refusal}");
    let (_, scout) = server.token(json!({"agent": "scout"})).await;
    assert_eq!(server.status_as(&scout, "POST /mcp", &jobs).await, 413);
    server.ok("POST /v1/messages", json!({"agent": "scout", "text": "[".repeat(60_000)})).await;
}

#[tokio::test]
async fn a_number_in_the_path_may_be_repeated_in_the_body() {
    let server = Server::with_team().await;
    server.ok("POST /v1/agents/scout/tasks", json!({"title": "Tidy up"})).await;
    server.refusal(400, "POST /v1/agents/scout/tasks/1", json!({"id": 2, "note": "Begun"})).await;
    server.ok("POST /v1/agents/scout/tasks/1", json!({"id": 1, "note": "Begun"})).await;
}
