//! The small page behind a link. Previews and mail scanners GET links, so only a POST acts.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    response::{Html, IntoResponse, Response},
};
use daybeat_anchor::Language;
use daybeat_calendar::format_duration;
use daybeat_proto::v1::{Link, Person, Press};
use daybeat_runtime::status::is_passing;
use http::{StatusCode, header};
use maud::{DOCTYPE, PreEscaped, html};
use tonic::{Code, Status};

use super::{
    Inbound,
    deeds::{USUAL_SNOOZE, language_of, refusal},
};

const STYLE: &str = ":root{color-scheme:light dark}\
    body{font:1.1rem/1.5 system-ui,sans-serif;max-width:40rem;margin:2rem auto;padding:0 1rem}\
    p{white-space:pre-wrap;overflow-wrap:anywhere}\
    button{font:inherit;width:100%;margin:.3rem 0;padding:.9rem;border:0;border-radius:.5rem;\
    background:#1f5fbf;color:#fff}";

pub async fn show(State(inbound): State<Arc<Inbound>>, Path(token): Path<String>) -> Response {
    match inbound.open(&token).await {
        Ok((link, person)) => offer(&token, &link, &person),
        Err(error) => refuse(&error, None),
    }
}

pub async fn press(State(inbound): State<Arc<Inbound>>, Path(token): Path<String>) -> Response {
    let (link, person) = match inbound.open(&token).await {
        Ok((link, person)) if link.press() == Press::Read => return offer(&token, &link, &person),
        Ok(opened) => opened,
        Err(error) => return refuse(&error, None),
    };
    match inbound.press(&token, &link, &person).await {
        Ok(said) => page(StatusCode::OK, language_of(&person), &said, &[]),
        Err(error) => refuse(&error, Some(language_of(&person))),
    }
}

fn offer(token: &str, link: &Link, person: &Person) -> Response {
    let (language, message) = (language_of(person), link.message.clone().unwrap_or_default());
    let (length, topic) = (format_duration(USUAL_SNOOZE), message.topic);
    let mut buttons = vec![(link.label.as_str(), token)];
    let text = match link.press() {
        Press::Seen => language.pick("Seen, and nothing to say?", "已读，无需回复？").to_owned(),
        Press::Snooze => language.pick(
            format!("Hold your agents' messages for {length}? Critical ones still come."),
            format!("暂停接收消息 {length}？紧急消息照常送达。"),
        ),
        Press::StopTopic => language.pick(
            format!("Send \"{topic}\" only to your inbox from now on?"),
            format!("今后“{topic}”只进收件箱？"),
        ),
        Press::Approve | Press::Reject => message.text,
        Press::Read | Press::Unspecified => {
            buttons =
                link.buttons.iter().map(|it| (it.label.as_str(), it.token.as_str())).collect();
            link.text.clone()
        }
    };
    page(StatusCode::OK, language, &text, &buttons)
}

/// A link that does not open names nobody, so it is refused in both languages.
fn refuse(error: &Status, language: Option<Language>) -> Response {
    let status = match error.code() {
        _ if is_passing(error) => StatusCode::SERVICE_UNAVAILABLE,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::FailedPrecondition => StatusCode::GONE,
        _ => StatusCode::CONFLICT,
    };
    let both = || [Language::En, Language::Zh].map(|language| refusal(error, language)).join("\n");
    let text = language.map_or_else(both, |language| refusal(error, language).to_owned());
    page(status, language.unwrap_or_default(), &text, &[])
}

/// Each button is a label and a token. Its address is relative, so a proxy may add a prefix.
fn page(status: StatusCode, language: Language, text: &str, buttons: &[(&str, &str)]) -> Response {
    let body = html! {
        (DOCTYPE)
        html lang=(language.pick("en", "zh")) {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width,initial-scale=1";
            title { "Daybeat" }
            style { (PreEscaped(STYLE)) }
            p { (text) }
            @for (label, token) in buttons {
                form method="post" action=(token) { button { (label) } }
            }
        }
    };
    let policy =
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::HeaderName::from_static("x-robots-tag"), "noindex"),
    ];
    (status, headers, Html(body.into_string())).into_response()
}
