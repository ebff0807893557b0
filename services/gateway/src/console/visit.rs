//! One request: who makes it, what they typed, and how they like their pages.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Form, RequestExt,
    extract::{Path, Request},
    response::{IntoResponse, Response},
};
use cookie::{Cookie, SameSite};
use daybeat_anchor::Language;
use daybeat_proto::v1::{ById, Nothing, Scope, Team};
use daybeat_runtime::{Caller, Result};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tonic::{Code, Status};
use url::form_urlencoded;

use super::{Console, guard, times::Times};
use crate::port::body::FOR_STRANGERS;
use crate::{Services, passes::Holder};

pub const SESSION_COOKIE: &str = "daybeat-session";
pub const LANGUAGE_COOKIE: &str = "daybeat-language";
pub const THEME_COOKIE: &str = "daybeat-theme";
/// Browsers take a cookie with this prefix only from this very host, and only over TLS.
const HOST_ONLY: &str = "__Host-";
/// The parameter that names what a form has just done.
pub const DONE: &str = "done";
/// The parameter that holds a list's page token.
pub const AFTER: &str = "after";
const TIME_TO_SEND: Duration = Duration::from_secs(10);
const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'@');

pub struct Visit {
    pub console: Arc<Console>,
    /// `None` until they sign in.
    pub caller: Option<Caller>,
    /// That of the person who is signed in.
    pub name: String,
    pub language: Language,
    pub now: Timestamp,
    /// The route's parameter.
    pub id: String,
    /// Like every address here, it is relative to the console's root, so a proxy may add a prefix.
    pub path: String,
    query: String,
    /// Of the query, or of a posted form.
    fields: HashMap<String, String>,
    headers: HeaderMap,
}

/// The address of one person, agent, message or delivery.
pub fn address(kind: &str, id: &str) -> String {
    format!("{kind}/{}", utf8_percent_encode(id, IN_SEGMENT))
}

/// `address` with its parameter `name` set to `value`, or taken out if that is empty.
pub fn with_parameter(address: &str, name: &str, value: &str) -> String {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let mut changed = form_urlencoded::Serializer::new(String::new());
    changed
        .extend_pairs(form_urlencoded::parse(query.as_bytes()).filter(|(other, _)| other != name));
    if !value.is_empty() {
        changed.append_pair(name, value);
    }
    let query = changed.finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

impl Visit {
    pub fn new(console: Arc<Console>, request: &Request) -> Self {
        let wanted = request.headers().get(header::ACCEPT_LANGUAGE).and_then(|it| it.to_str().ok());
        let mut visit = Self {
            now: console.runtime.now(),
            console,
            caller: None,
            name: String::new(),
            language: Language::of(wanted.and_then(|it| it.split([',', ';']).next()).unwrap_or("")),
            id: String::new(),
            path: format!(".{}", request.uri().path()),
            query: request.uri().query().unwrap_or_default().to_owned(),
            fields: HashMap::new(),
            headers: request.headers().clone(),
        };
        visit.language = visit.chosen_language().unwrap_or(visit.language);
        visit
    }

    /// Finds out who it is, and reads the rest of the request.
    pub async fn admit(&mut self, mut request: Request) -> Result<()> {
        if request.method() == Method::POST && !guard::is_same_origin(&self.headers) {
            return Err(Status::permission_denied(
                "the form was not sent from a page of this console",
            ));
        }
        if let Some(session) = self.cookie(SESSION_COOKIE) {
            let Console { passes, admin_token, .. } = &*self.console;
            let holder = passes.holder_of_session(&session, admin_token).await?;
            self.caller = self.rights_of(holder).await?;
        }
        if let Some(id) = self.own_id().map(str::to_owned) {
            // Pages that do not need presence-tracker still open while it is down.
            let person =
                self.services().presence.get_person(self.ask(ById { id: id.clone() })).await;
            self.name = id;
            if let Ok(person) = person.map(tonic::Response::into_inner) {
                self.language = self.chosen_language().unwrap_or(Language::of(&person.language));
                self.name = person.name;
            }
        }
        self.id = request.extract_parts().await.map(|Path(id)| id).unwrap_or_default();
        self.fields = if request.method() == Method::POST {
            let received = FOR_STRANGERS.read(request.body_mut(), TIME_TO_SEND).await;
            let received = received.map_err(|refusal| match refusal.status {
                busy if busy.code() == Code::Unavailable => busy,
                wrong => Status::invalid_argument(wrong.message()),
            })?;
            *request.body_mut() = received.bytes.clone().into();
            let form = request.extract::<Form<_>, _>().await;
            form.map_err(|why| Status::invalid_argument(why.body_text()))?.0
        } else {
            form_urlencoded::parse(self.query.as_bytes()).into_owned().collect()
        };
        Ok(())
    }

    /// A link or session lapses with the token that made it.
    pub async fn rights_of(&self, holder: Option<Holder>) -> Result<Option<Caller>> {
        let Some(Holder { scope, person, token }) = holder else { return Ok(None) };
        if !token.is_empty() && self.console.tokens.get(&token).await?.is_none() {
            return Ok(None);
        }
        Ok(match scope {
            Scope::Admin => Some(Caller::Admin),
            Scope::Viewer => Some(Caller::Viewer),
            Scope::Person => Some(Caller::Person(person)),
            Scope::Agent | Scope::Unspecified => None,
        })
    }

    fn chosen_language(&self) -> Option<Language> {
        self.cookie(LANGUAGE_COOKIE).map(|tag| Language::of(&tag))
    }

    pub fn services(&self) -> &Services {
        &self.console.services
    }

    /// A call with the visitor's rights. Services refuse one that has no caller.
    pub fn ask<T>(&self, message: T) -> tonic::Request<T> {
        match self.caller.clone() {
            Some(caller) => caller.request(message),
            None => tonic::Request::new(message),
        }
    }

    /// A call about what the route names.
    pub fn ask_by_id(&self) -> tonic::Request<ById> {
        self.ask(ById { id: self.id.clone() })
    }

    /// With its secrets, which no page may show.
    pub async fn team(&self) -> Result<Team> {
        Ok(self
            .services()
            .presence
            .get_team(Caller::Service.request(Nothing {}))
            .await?
            .into_inner())
    }

    /// The id of the person who is signed in.
    pub fn own_id(&self) -> Option<&str> {
        match &self.caller {
            Some(Caller::Person(id)) => Some(id),
            _ => None,
        }
    }

    pub fn is_admin(&self) -> bool {
        self.caller.as_ref().is_some_and(Caller::is_admin)
    }

    pub fn acts_for(&self, person: &str) -> bool {
        self.is_admin() || self.own_id() == Some(person)
    }

    pub fn sees(&self, person: &str) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.sees(person))
    }

    /// Whichever of the two is in the visitor's language.
    pub fn t<T>(&self, en: T, zh: T) -> T {
        self.language.pick(en, zh)
    }

    pub fn times(&self, zone: &str) -> Times {
        Times::new(self.now, zone, self.language)
    }

    pub fn given(&self, name: &str) -> Option<String> {
        self.fields.get(name).cloned()
    }

    /// Empty if it was not given.
    pub fn field(&self, name: &str) -> String {
        self.given(name).unwrap_or_default()
    }

    /// This page's own address.
    pub fn here(&self) -> String {
        with_parameter(&format!("{}?{}", self.path, self.query), DONE, "")
    }

    /// The way from this page to the console's root.
    pub fn root(&self) -> String {
        format!("./{}", "../".repeat(self.path.matches('/').count() - 1))
    }

    /// Whatever `to` says, it is taken as a path on this host.
    pub fn redirect(&self, to: &str) -> Response {
        let location =
            HeaderValue::try_from(self.root() + to).unwrap_or(HeaderValue::from_static("/"));
        (StatusCode::SEE_OTHER, [(header::LOCATION, location)]).into_response()
    }

    pub fn cookie(&self, name: &str) -> Option<String> {
        let find = |name: &str| {
            let lines = self.headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes);
            let mut cookies =
                lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line))).flatten();
            cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
        };
        find(&format!("{HOST_ONLY}{name}")).or_else(|| find(name))
    }

    /// For the answer to a form. Zero `seconds` removes the cookie.
    pub fn set_cookie(&self, response: &mut Response, name: &str, value: &str, seconds: i64) {
        let is_secure = guard::is_secure(&self.headers);
        let cookie =
            Cookie::build((format!("{}{name}", if is_secure { HOST_ONLY } else { "" }), value))
                .path("/")
                .http_only(true)
                .secure(is_secure)
                .same_site(SameSite::Lax)
                .max_age(cookie::time::Duration::seconds(seconds));
        response
            .headers_mut()
            .extend(cookie.to_string().parse().map(|it: HeaderValue| (header::SET_COOKIE, it)));
    }
}
