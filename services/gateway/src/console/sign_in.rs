//! Signing in with a one-time link, and out. Previews and mail scanners GET links, so only a POST spends one.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use daybeat_anchor::Language;
use daybeat_proto::v1::{ById, Secret};
use daybeat_runtime::{Caller, Result};
use http::StatusCode;
use maud::{Markup, html};
use tonic::Status;

use super::{
    Console,
    frame::{Page, Section},
    visit::{SESSION_COOKIE, Visit},
    words,
};
use crate::policy::passbook::SESSION_SECONDS;

fn door(v: &Visit, title: &str, content: Markup) -> Response {
    let body = html! {
        section.card.lone {
            img src="assets/icon.svg" alt="" width="48" height="48";
            h1 { (title) }
            (content)
        }
    };
    Page { title, section: Section::Outside, live: false, body }.show(v)
}

pub async fn explain(v: &Visit) -> Result<Response> {
    if v.caller.is_some() {
        return Ok(v.redirect(""));
    }
    if v.given("sent").is_some() {
        let content = html! {
            p { (v.t(
                "If that name has a channel, a link is on its way there. It works once, within 15 minutes.",
                "如果这个名字设有渠道，登录链接正发往那里。链接只能用一次，15 分钟内有效。",
            )) }
            p.soft { (v.t(
                "Links go a minute apart, and three a day until one is used. An admin can always make you one.",
                "链接每分钟最多发一条；未使用时，每天最多三条。管理员随时可以为你生成。",
            )) }
        };
        return Ok(door(v, v.t("Look for your link", "请查收链接"), content));
    }
    Ok(door(v, v.t("Sign in", "登录"), ways_in(v).await?))
}

async fn ways_in(v: &Visit) -> Result<Markup> {
    let can_send = !v.team().await?.public_url.is_empty();
    Ok(html! {
        @if can_send {
            form.fields method="post" action="sign-in" {
                label {
                    (v.t("Your id or alias", "你的 ID 或别名"))
                    input name="name" required autocomplete="username" autocapitalize="none" spellcheck="false";
                }
                button.primary { (v.t("Send me a link", "给我发送链接")) }
            }
            p.soft { (v.t("Or have the command line print one:", "也可以用命令行生成：")) }
        } @else {
            p {
                (v.t(
                    "There is no password. This command prints a link that signs you in:",
                    "不需要密码。这条命令会生成登录链接：",
                ))
            }
        }
        pre.command { code { "daybeat console" } }
        p.soft {
            (v.t("For one person's own pages, add their id: ", "只看某个人自己的页面，请加上 ID："))
            code { "daybeat console mei" }
        }
    })
}

/// Answers at once and alike for every name, so that it tells a stranger nothing.
pub async fn send_link(v: &Visit) -> Result<Response> {
    let slot = v.console.sending.clone().try_acquire_owned();
    let slot =
        slot.map_err(|_| Status::resource_exhausted("too many links are being sent; try again"))?;
    let (console, public_url, name) =
        (v.console.clone(), v.team().await?.public_url, v.field("name"));
    if public_url.is_empty() {
        return Err(Status::failed_precondition(
            "links can be sent only if the team has a public_url",
        ));
    }
    tokio::spawn(async move {
        if let Err(error) = send(console, name.trim(), &public_url).await {
            tracing::debug!(code = ?error.code(), "no sign-in link was sent");
        }
        drop(slot);
    });
    Ok(v.redirect("sign-in?sent"))
}

async fn send(console: Arc<Console>, name: &str, public_url: &str) -> Result<()> {
    let request = Caller::Service.request(ById { id: name.to_owned() });
    let person = console.services.presence.get_person(request).await?.into_inner();
    if person.shared || person.channels.is_empty() {
        return Err(Status::failed_precondition("there is no channel of their own"));
    }
    let path = console.passes.make_link_to_send(&person.id).await?.path;
    let words = Language::of(&person.language).pick(
        "This link signs you in to Daybeat, once, within 15 minutes. If you did not ask for it, ignore it.",
        "用这个链接登录 Daybeat。只能用一次，15 分钟内有效。如果不是你申请的，请忽略。",
    );
    let secret = Secret { id: person.id.clone(), text: format!("{words}\n{public_url}{path}") };
    let tried = console.services.gate.send_secret(Caller::Service.request(secret)).await?;
    for failed in tried.get_ref().results.iter().filter(|result| !result.error.is_empty()) {
        tracing::warn!(
            person = person.id,
            channel = failed.channel,
            "a channel did not take a sign-in link"
        );
    }
    Ok(())
}

pub async fn offer(v: &Visit) -> Result<Response> {
    let Some(caller) = v.rights_of(v.console.passes.holder_of_link(&v.id).await?).await? else {
        return spent(v).await;
    };
    let content = html! {
        p {
            (v.t("This link signs you in as ", "这个链接的登录身份："))
            strong { (words::role(v, &caller)) }
            (v.t(".", ""))
        }
        form.fields method="post" action=(v.path) {
            button.primary autofocus { (v.t("Sign in", "登录")) }
        }
    };
    Ok(door(v, v.t("Welcome to Daybeat", "欢迎使用 Daybeat"), content))
}

pub async fn enter(v: &Visit) -> Result<Response> {
    let Some(session) = v.console.passes.redeem(&v.id, &v.console.admin_token).await? else {
        return spent(v).await;
    };
    end_session(v).await?;
    let mut response = v.redirect("");
    v.set_cookie(&mut response, SESSION_COOKIE, &session, SESSION_SECONDS);
    Ok(response)
}

async fn spent(v: &Visit) -> Result<Response> {
    let title = v.t("This link is used or too old", "链接已用过或已过期");
    Ok((StatusCode::GONE, door(v, title, ways_in(v).await?)).into_response())
}

pub async fn leave(v: &Visit) -> Result<Response> {
    end_session(v).await?;
    let mut response = v.redirect("sign-in");
    v.set_cookie(&mut response, SESSION_COOKIE, "", 0);
    Ok(response)
}

async fn end_session(v: &Visit) -> Result<()> {
    let session = v.cookie(SESSION_COOKIE).unwrap_or_default();
    v.console.passes.end_session(&session, &v.console.admin_token).await
}
