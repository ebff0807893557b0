//! An OpenAI-compatible chat endpoint. Only `model` and `messages` are sent unless more is asked for.

use std::time::Duration;

use daybeat_proto::{
    strict_object_schema,
    v1::{OpenAi, TurnReason, Wake, WakeKind},
};
use daybeat_runtime::{
    outbound::{self, Failure},
    secret,
};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{MAX_ANSWER, Reply, estimate_tokens, runtimes};
use crate::policy::model_text::check_brackets;

/// The wake's own schema, or else the parts of an answer that a turn of its kind cannot do without.
pub fn schema_for(wake: &Wake) -> Value {
    if let Some(Ok(schema)) = wake.answer_schema.as_ref().map(|schema| schema.parse()) {
        return schema;
    }
    let text = |length: u32| json!({"type": "string", "maxLength": length});
    let mut properties = json!({
        "say": text(1500),
        "urgency": {"type": "string", "enum": ["routine", "same_day", "critical"]},
        "reason": text(150),
    });
    match wake.kind() {
        _ if wake.reason() == TurnReason::Observation => properties["propose"] = text(200),
        WakeKind::Thought | WakeKind::Explore => properties["thought"] = text(400),
        WakeKind::Task => {
            let progress = json!({"type": "integer", "minimum": 0, "maximum": 100});
            properties["task_update"] =
                strict_object_schema(json!({"progress": progress, "note": text(150)}));
        }
        _ => {}
    }
    strict_object_schema(properties)
}

/// `schema` is used if the model's settings ask for one.
pub async fn chat(
    model: &OpenAi,
    system: &str,
    prompt: &str,
    schema: impl FnOnce() -> Value,
    timeout: Duration,
) -> Reply {
    let system = &*runtimes::instruct(model, system);
    let messages =
        [("system", system), ("user", prompt)].into_iter().filter(|(_, text)| !text.is_empty());
    let messages: Vec<_> =
        messages.map(|(role, text)| json!({"role": role, "content": text})).collect();
    let format = model.json_schema.then(|| {
        let schema = json!({"name": "answer", "strict": true, "schema": schema()});
        json!({"type": "json_schema", "json_schema": schema})
    });
    let mut body = json!({
        "model": model.model,
        "messages": messages,
        "max_tokens": model.max_tokens,
        "max_completion_tokens": model.max_completion_tokens,
        "temperature": model.temperature,
        "response_format": format,
    });
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    match complete(model, &body, timeout).await {
        Err(failure) => Reply { text: Err(failure), tokens: 0 },
        Ok(completion) => {
            let text = content(&completion);
            let estimate =
                || estimate_tokens(&[system, prompt, text.as_deref().unwrap_or_default()]);
            let reported =
                completion["usage"]["total_tokens"].as_u64().filter(|tokens| *tokens > 0);
            Reply { tokens: reported.unwrap_or_else(estimate).min(u32::MAX.into()), text }
        }
    }
}

/// A request for the route `path` of the endpoint, with its key.
pub(super) fn request(
    model: &OpenAi,
    method: Method,
    path: &str,
) -> Result<RequestBuilder, Failure> {
    let mut url = outbound::url(&model.base_url)?;
    let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
    url.set_path(&format!("{base}/{path}"));
    let mut request = outbound::client()?.request(method, url);
    if !model.api_key.is_empty() {
        request = request.bearer_auth(secret::resolve(&model.api_key)?);
    }
    Ok(request)
}

async fn complete(model: &OpenAi, body: &Value, timeout: Duration) -> Result<Value, Failure> {
    let request = request(model, Method::POST, "chat/completions")?.json(body);
    let request = runtimes::in_own_session(model, request);
    let reply = outbound::read_body(outbound::send(request, timeout).await?, MAX_ANSWER).await?;
    check_brackets(&reply)?;
    serde_json::from_slice(&reply).map_err(|_| not_a_completion())
}

fn not_a_completion() -> Failure {
    "its reply is not a chat completion; check base_url".to_owned().into()
}

fn content(completion: &Value) -> Result<String, Failure> {
    let choice = &completion["choices"][0];
    let message = choice.get("message").ok_or_else(not_a_completion)?;
    let text = match &message["content"] {
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            let spoken = parts.iter().filter(|part| part["type"] == "text");
            spoken.filter_map(|part| part["text"].as_str()).collect()
        }
        _ => String::new(),
    };
    // These leave the content empty without meaning "nothing to say".
    let problem = match choice["finish_reason"].as_str() {
        _ if !text.trim().is_empty() => return Ok(text),
        Some("length") => "the model ran out of tokens before it answered",
        Some("content_filter") => "the endpoint's content filter withheld the answer",
        Some("tool_calls") => "the model asked for a tool, and none is offered",
        _ if message["refusal"].is_string() => "the model refused to answer",
        _ => return Ok(text),
    };
    Err(problem.to_owned().into())
}
