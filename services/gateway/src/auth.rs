//! Turns a bearer token into a [`Caller`].

use std::sync::Arc;

use daybeat_proto::v1::{ById, Scope, delivery_gate_server::DeliveryGate};
use daybeat_runtime::{Caller, Result, Runtime, status::found};
use http::{Extensions, HeaderMap, header::AUTHORIZATION};
use tonic::Status;

use crate::tokens::{self, Tokens};

/// The id of the token behind a call. The admin token of the server itself has none.
#[derive(Clone)]
pub(crate) struct TokenId(pub String);

pub struct Auth {
    /// Hashes are compared, so the time that takes tells nothing about the token.
    admin: String,
    tokens: Tokens,
    gate: Arc<dyn DeliveryGate>,
}

impl Auth {
    pub fn new(runtime: &Runtime, admin_token: &str, gate: Arc<dyn DeliveryGate>) -> Self {
        let admin = tokens::id_of(admin_token);
        Self { admin, tokens: Tokens::new(runtime), gate }
    }

    /// The context for a call with these headers. It holds the [`Caller`].
    pub async fn admit(&self, headers: &HeaderMap) -> Result<Extensions> {
        let id = tokens::id_of(bearer(headers)?);
        let mut context = Extensions::new();
        if id == self.admin {
            context.insert(Caller::Admin);
        } else {
            context.insert(self.holder(&id).await?);
            context.insert(TokenId(id));
        }
        Ok(context)
    }

    pub(crate) async fn holder(&self, id: &str) -> Result<Caller> {
        let unknown = || Status::unauthenticated("the token is unknown here, or has been revoked");
        let token = self.tokens.get(id).await?.ok_or_else(unknown)?;
        Ok(match token.scope() {
            Scope::Admin => Caller::Admin,
            Scope::Viewer => Caller::Viewer,
            Scope::Person => Caller::Person(token.person),
            Scope::Agent => {
                let request = Caller::Service.request(ById { id: token.agent });
                let sender = found(self.gate.get_sender(request).await)?.ok_or_else(unknown)?;
                let mut people = sender.may_speak_to;
                people.push(sender.owner);
                Caller::Agent { id: sender.id, people }
            }
            Scope::Unspecified => return Err(unknown()),
        })
    }
}

/// `DAYBEAT_TOKEN` is the client's variable too, so a server may be started with a token that was made
/// for someone else, who would then be an admin.
pub async fn check_admin_token(runtime: &Runtime, secret: &str) -> Result<()> {
    let Some(token) = Tokens::new(runtime).get(&tokens::id_of(secret)).await? else {
        return Ok(());
    };
    let holder = match token.scope() {
        Scope::Admin => return Ok(()),
        Scope::Agent => format!("the agent {}", token.agent),
        Scope::Person => format!("the person {}", token.person),
        Scope::Viewer | Scope::Unspecified => "a viewer".to_owned(),
    };
    Err(Status::failed_precondition(format!(
        "DAYBEAT_TOKEN is the token of {holder}, and serving would make it the admin token; unset \
         it, or set it to the admin token"
    )))
}

pub(crate) fn bearer(headers: &HeaderMap) -> Result<&str> {
    let given = headers.get(AUTHORIZATION).and_then(|value| str::from_utf8(value.as_bytes()).ok());
    match given.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Status::unauthenticated(
            "this needs a token, in the header \"Authorization: Bearer TOKEN\"",
        )),
    }
}
