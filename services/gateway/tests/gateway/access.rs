use daybeat_runtime::Table;
use serde_json::json;

use crate::support::{SCRAPER, Server};

#[tokio::test]
async fn a_token_is_shown_once_stored_hashed_and_revoked_at_once() {
    let server = Server::start().await;
    let (id, secret) = server.token(json!({"scope": "viewer", "note": "wall display"})).await;
    assert_eq!(server.call_as(&secret, "GET /v1/server", "").await.1["scope"], "VIEWER");
    assert_eq!(server.status_as(&id, "GET /v1/server", "").await, 401);

    let listed = server.ok("GET /v1/tokens", "").await;
    assert_eq!(listed["tokens"][0]["note"], "wall display");
    let rows = server.runtime.store().list(Table::hot("tokens"), 0, 10).await.unwrap();
    let kept = format!("{listed} {} {:?}", rows[0].key, rows[0].row.value);
    assert!(!kept.contains(&secret), "{kept}");

    server.ok(&format!("DELETE /v1/tokens/{id}"), "").await;
    assert_eq!(server.status_as(&secret, "GET /v1/server", "").await, 401);
    server.refusal(404, &format!("DELETE /v1/tokens/{id}"), "").await;
}

#[tokio::test]
async fn tokens_are_listed_in_pages() {
    let server = Server::start().await;
    let mut made = Vec::new();
    for _ in 0..3 {
        made.push(server.token(json!({"scope": "ADMIN"})).await.0);
    }
    let first = server.ok("GET /v1/tokens?page_size=2", "").await;
    let next = first["next_page_token"].as_str().unwrap();
    let rest = server.ok(&format!("GET /v1/tokens?page_size=2&page_token={next}"), "").await;
    assert_eq!(first["tokens"][1]["id"], made[1]);
    assert_eq!(rest["tokens"][0]["id"], made[2]);
    assert!(rest.get("next_page_token").is_none());
}

#[tokio::test]
async fn a_token_needs_one_holder_that_exists() {
    let server = Server::with_team().await;
    for (status, request) in [
        (400, json!({})),
        (400, json!({"scope": "AGENT"})),
        (400, json!({"scope": "ADMIN", "agent": "scout"})),
        (400, json!({"person": "mei", "agent": "scout"})),
        (400, json!({"scope": "ADMIN", "secret": "mine"})),
        (404, json!({"person": "nobody"})),
        (404, json!({"agent": "daybeat"})),
    ] {
        server.refusal(status, "POST /v1/tokens", request).await;
    }
}

#[tokio::test]
async fn only_admins_manage_the_server() {
    let server = Server::with_team().await;
    let (admin_id, admin) = server.token(json!({"scope": "ADMIN"})).await;
    assert_eq!(server.status_as(&admin, "GET /v1/tokens", "").await, 200);
    assert_eq!(server.status_as("", "GET /metrics", "").await, 401);
    assert_eq!(server.status_as(SCRAPER, "GET /metrics", "").await, 200);
    assert_eq!(server.status_as(SCRAPER, "GET /v1/people", "").await, 401);

    let revoke_admin = format!("DELETE /v1/tokens/{admin_id}");
    for (holder, metrics) in [
        (json!({"scope": "VIEWER"}), 200),
        (json!({"person": "mei"}), 403),
        (json!({"agent": "scout"}), 403),
    ] {
        let (id, secret) = server.token(holder).await;
        for route in [
            "GET /v1/tokens",
            "POST /v1/tokens",
            &revoke_admin,
            "POST /v1/clock/advance",
            "POST /v1/config/reload",
            "DELETE /v1/people/mei",
            "DELETE /v1/agents/scout",
        ] {
            assert_eq!(server.status_as(&secret, route, "").await, 403, "{route}");
        }
        assert_eq!(server.status_as(&secret, "GET /metrics", "").await, metrics);
        assert_eq!(server.status_as(&secret, &format!("DELETE /v1/tokens/{id}"), "").await, 200);
    }
}

#[tokio::test]
async fn an_agent_reaches_the_people_it_is_granted_now() {
    let server = Server::with_team().await;
    let (_, scout) = server.token(json!({"agent": "scout"})).await;
    let (mei, ana) = ("POST /v1/people/mei/activity", "POST /v1/people/ana/activity");
    assert_eq!(server.status_as(&scout, mei, "").await, 200);
    assert_eq!(server.status_as(&scout, ana, "").await, 403);

    server.ok("PUT /v1/agents/scout", json!({"owner": "ana"})).await;
    assert_eq!(server.status_as(&scout, mei, "").await, 403);
    server.ok("PUT /v1/agents/scout", json!({"owner": "ana", "may_speak_to": ["mei"]})).await;
    assert_eq!(server.status_as(&scout, mei, "").await, 200);
    assert_eq!(server.status_as(&scout, ana, "").await, 200);
}

#[tokio::test]
async fn tokens_go_with_their_holder_and_do_not_come_back() {
    let server = Server::with_team().await;
    let (_, scout) = server.token(json!({"agent": "scout"})).await;
    let (_, mei) = server.token(json!({"person": "mei"})).await;
    let (_, ana) = server.token(json!({"person": "ana"})).await;

    assert!(server.refusal(409, "DELETE /v1/people/mei", "").await.contains("(scout)"));
    assert_eq!(server.status_as(&mei, "GET /v1/server", "").await, 200);

    server.ok("DELETE /v1/agents/scout", "").await;
    server.ok("DELETE /v1/people/mei", "").await;
    server.ok("PUT /v1/people/mei", json!({"time_zone": "UTC"})).await;
    server.ok("PUT /v1/agents/scout", json!({"owner": "mei"})).await;
    for (token, status) in [(scout, 401), (mei, 401), (ana, 200)] {
        assert_eq!(server.status_as(&token, "GET /v1/server", "").await, status);
    }
}

#[tokio::test]
async fn a_token_made_by_alias_is_the_persons_and_goes_with_them() {
    let server = Server::start().await;
    server.ok("PUT /v1/people/bob", json!({"time_zone": "UTC", "aliases": ["bobby"]})).await;
    let (_, token) = server.token(json!({"person": "bobby"})).await;
    assert_eq!(server.status_as(&token, "GET /v1/people/bob", "").await, 200);

    server.ok("POST /v1/people/bob/erase", "").await;
    server.ok("PUT /v1/people/bobby", json!({"time_zone": "UTC"})).await;
    assert_eq!(server.status_as(&token, "GET /v1/people/bobby", "").await, 401);
}

#[tokio::test]
async fn an_alias_is_not_erased_or_exported_as_if_it_were_nobody() {
    let server = Server::start().await;
    server.ok("PUT /v1/people/bob", json!({"time_zone": "UTC", "aliases": ["bobby"]})).await;
    for route in ["POST /v1/people/Bobby/erase", "GET /v1/people/Bobby/export"] {
        assert!(server.refusal(400, route, "").await.contains("Bobby is an alias of bob"));
    }
    server.ok("GET /v1/people/bob", "").await;
}
