//! Whom a token or a sign-in link is for.

use daybeat_proto::v1::{Scope, Token};
use daybeat_runtime::{Result, input::invalid};

/// The scope that a request for a token states or implies.
pub fn scope_of(token: &Token) -> Result<Scope> {
    let stated = Scope::try_from(token.scope).map_err(|_| invalid("scope", "is not a scope"))?;
    let implied = match (token.person.is_empty(), token.agent.is_empty()) {
        (false, false) => return Err(invalid("agent", "a token is for a person or an agent")),
        (false, true) => Some(Scope::Person),
        (true, false) => Some(Scope::Agent),
        (true, true) => None,
    };
    match (stated, implied) {
        (Scope::Unspecified, None) => {
            Err(invalid("scope", "is required: ADMIN or VIEWER, or give a person or an agent"))
        }
        (Scope::Unspecified, Some(scope)) | (scope, None) => Ok(scope),
        (stated, Some(implied)) if stated == implied => Ok(stated),
        (stated, Some(implied)) => {
            let holder = implied.name().to_lowercase();
            Err(invalid(holder, format_args!("does not go with the scope {}", stated.name())))
        }
    }
}
