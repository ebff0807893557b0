//! Bad input gets a 4xx that names the cause, and changes nothing.

use daybeat_tests::{Api, Reply};
use serde_json::{Value, json};

on_every_shape! {
    a_bad_value_is_refused_by_name,
    a_bad_body_is_refused,
    a_missing_or_wrong_token_is_refused,
}

async fn a_bad_value_is_refused_by_name(api: &Api) {
    api.add_pair("strict").await;
    let settings = async || {
        let mut agent = api.get("/v1/agents/strict").await;
        agent["status"].take();
        agent
    };
    let agent_before = settings().await;
    let person = ("PUT /v1/people/strict", json!({"time_zone": "Asia/Tokyo"}));
    let agent = ("PUT /v1/agents/strict", json!({"owner": "strict"}));
    let message = ("POST /v1/messages", json!({"agent": "strict", "to": "strict", "text": "Hi."}));
    let cases = [
        (&person, "time_zone", json!("+08:00"), 400, "Asia/Shanghai"),
        (&person, "time_zone", json!("UTC+8"), 400, "time_zone"),
        (&person, "time_zone", json!("CST"), 400, "America/Chicago"),
        (&person, "time_zone", json!(8), 400, "time_zone"),
        (&person, "quiet_huors", json!("23:00-08:00"), 400, "quiet_huors"),
        (&person, "quiet_hours", json!("25:00-08:00"), 400, "quiet_hours"),
        (&person, "region", json!("XX"), 400, "region"),
        (
            &person,
            "channels",
            json!([{"webhook": {"url": "hook"}}]),
            400,
            "channels[0].webhook.url",
        ),
        (&person, "channels", json!([{"webhook": {"uri": "hook"}}]), 400, "uri"),
        (&agent, "jobs", json!([{"id": "j", "cron": "61 9 * * *", "prompt": "p"}]), 400, "cron"),
        (&agent, "jobs", json!([{"id": "j", "cron": "at nine", "prompt": "p"}]), 400, "cron"),
        (&agent, "preset", json!("BUTLER"), 400, "ASSISTANT"),
        (&agent, "target", json!({"command": {"run": ["true"]}}), 400, "config"),
        (&message, "urgency", json!("CRITICAL"), 400, "reason"),
        (&message, "urgency", json!("SOON"), 400, "SAME_DAY"),
        (&message, "urgncy", json!("ROUTINE"), 400, "urgncy"),
        (&message, "not_before", json!("tomorrow"), 400, "not_before"),
        (&message, "text", json!("x".repeat(64 * 1024 + 1)), 400, "64 KiB"),
        (&message, "to", json!("nobody"), 404, "nobody"),
        (&message, "agent", json!("nobody"), 404, "nobody"),
    ];
    for ((route, good), field, value, status, cause) in cases {
        let mut body = good.clone();
        body[field] = value;
        api.call(route, body).await.refused(status, cause);
    }
    api.call("GET /v1/messages/msg_none", Value::Null).await.refused(404, "msg_none");
    api.call("GET /v1/peeple", Value::Null).await.refused(404, "/v1/peeple");
    api.call("GET /v1/people?page_size=many", Value::Null).await.refused(400, "page_size");

    assert_eq!(api.get("/v1/people/strict").await["time_zone"], "UTC");
    assert_eq!(settings().await, agent_before);
    assert_eq!(api.get("/v1/people/strict/messages").await["messages"][0], Value::Null);
}

async fn a_bad_body_is_refused(api: &Api) {
    let nested = |open: &str| format!(r#"{{"attachments":{}"#, open.repeat(40_000)).into_bytes();
    let cases = [
        (br#"{"text": "Hi.""#.to_vec(), 400, "line 1"),
        (b"text=Hi".to_vec(), 400, "line 1"),
        (b"{\"text\": \"\xff\"}".to_vec(), 400, "unicode"),
        (br#"{"text": "a", "text": "b"}"#.to_vec(), 400, "duplicate field `text`"),
        (nested("["), 400, "nested too deeply"),
        (nested(r#"{"a":"#), 400, "nested too deeply"),
        (format!(r#"{{"urgency":{}"#, "[".repeat(40_000)).into_bytes(), 400, "nested too deeply"),
        (json!({"text": "x".repeat(1 << 20)}).to_string().into_bytes(), 413, "1 MiB"),
    ];
    for (body, status, cause) in cases {
        let request = api.request("POST /v1/messages").unwrap().body(body);
        let reply = Reply::to(request.header("content-type", "application/json")).await;
        reply.unwrap().refused(status, cause);
    }
    api.get("/v1/server").await;
}

async fn a_missing_or_wrong_token_is_refused(api: &Api) {
    let almost = &api.token()[..api.token().len() - 1];
    for token in ["", "wrong", almost, &format!("{}0", api.token())] {
        api.with_token(token).call("GET /v1/people", Value::Null).await.refused(401, "token");
    }
}
