//! The gateway's own calls, and the API that it offers.

use std::sync::Arc;

use daybeat_proto::v1::{
    self, Advance, ById, ConfigReport, Erasure, ErasureRequest, Nothing, Page, PersonalData,
    PersonalPage, Scope, Server, SignIn, Token, gateway_server::Gateway,
};
use daybeat_runtime::{
    Caller, Result, Runtime,
    input::{MAX_LABEL, check_id, check_size, excerpt, invalid},
};
use tonic::{Request, Response, Status};

use crate::{
    Api, Services, auth::TokenId, config::Config, passes::Passes, policy::scope::scope_of,
    privacy::Privacy, removal::Removal, tokens::Tokens,
};

/// All that a gateway offers to callers with a token.
pub fn public_api(runtime: &Runtime, services: &Services, config: Option<Arc<Config>>) -> Api {
    let own = FrontDoor {
        runtime: runtime.clone(),
        services: services.clone(),
        tokens: Tokens::new(runtime),
        privacy: Privacy::new(runtime, services),
        passes: Passes::new(runtime),
        config,
    };
    let mut api = Api::default();
    api.offer::<dyn Gateway>(&(Arc::new(own) as _));
    services.offer_to(&mut api);

    let removal = Arc::new(Removal::new(runtime, services));
    api.divert("DeletePerson", &removal, |removal, id| Box::pin(removal.delete_person(id)));
    api.divert("DeleteAgent", &removal, |removal, id| Box::pin(removal.delete_agent(id)));
    api.retain(|call| call.name != "AdvanceClock" || runtime.clock().is_test());
    api
}

struct FrontDoor {
    runtime: Runtime,
    services: Services,
    tokens: Tokens,
    privacy: Privacy,
    passes: Passes,
    config: Option<Arc<Config>>,
}

impl FrontDoor {
    fn describe(&self, caller: Caller) -> Response<Server> {
        let none = String::new;
        let (scope, person, agent) = match caller {
            Caller::Person(id) => (Scope::Person, id, none()),
            Caller::Agent { id, .. } => (Scope::Agent, none(), id),
            Caller::Viewer => (Scope::Viewer, none(), none()),
            Caller::Admin | Caller::Config | Caller::Service => (Scope::Admin, none(), none()),
        };
        Response::new(Server {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            now: Some(self.runtime.now().into()),
            test_clock: self.runtime.clock().is_test(),
            zone_data: daybeat_calendar::zone_data_version().to_owned(),
            scope: scope.into(),
            person,
            agent,
        })
    }

    /// The holder must exist. A person may be named by an alias, but what is made for them is tied to
    /// their id, so that it goes when they do.
    async fn find_holder(&self, token: &mut Token) -> Result<()> {
        let by_id = |id: &str| Caller::Admin.request(ById { id: id.to_owned() });
        match token.scope() {
            Scope::Person => {
                check_id("person", &token.person)?;
                let person = self.services.presence.get_person(by_id(&token.person)).await?;
                token.person = person.into_inner().id;
            }
            Scope::Agent => {
                check_id("agent", &token.agent)?;
                self.services.heartbeat.get_agent(by_id(&token.agent)).await?;
            }
            _ => {}
        }
        Ok(())
    }
}

#[async_trait::async_trait]
#[deny(clippy::missing_trait_methods, reason = "a call left out would answer UNIMPLEMENTED")]
impl Gateway for FrontDoor {
    async fn create_token(&self, request: Request<Token>) -> Result<Response<Token>> {
        let (caller, mut token) = Caller::of(request)?;
        caller.require_admin("make tokens")?;
        if !token.secret.is_empty() {
            return Err(invalid("secret", "Daybeat makes the secret; leave it out"));
        }
        check_size("note", &token.note, MAX_LABEL)?;
        token.set_scope(scope_of(&token)?);
        self.find_holder(&mut token).await?;
        let token = self.tokens.create(token).await?;
        tracing::info!(token = token.id, scope = token.scope().name(), "made a token");
        Ok(Response::new(token))
    }

    async fn list_tokens(&self, request: Request<Page>) -> Result<Response<v1::Tokens>> {
        let (caller, page) = Caller::of(request)?;
        caller.require_admin("list tokens")?;
        self.tokens.list(&page).await.map(Response::new)
    }

    async fn revoke_token(&self, request: Request<ById>) -> Result<Response<Nothing>> {
        let own = request.extensions().get::<TokenId>();
        let is_own = own.is_some_and(|TokenId(own)| *own == request.get_ref().id);
        let (caller, ById { id }) = Caller::of(request)?;
        caller.require(caller.is_admin() || is_own, "revoke other tokens")?;
        // What was given in place of an id may be a secret, so it is not repeated.
        if !id.starts_with("tok_") || id.len() > MAX_LABEL {
            return Err(Status::not_found("there is no such token; a token's id begins with tok_"));
        }
        let unknown = || Status::not_found(format!("there is no token {:?}", excerpt(&id, 70)));
        self.tokens.revoke(&self.tokens.get(&id).await?.ok_or_else(unknown)?).await?;
        tracing::info!(token = id, "revoked a token");
        Ok(Response::new(Nothing {}))
    }

    async fn create_sign_in(&self, request: Request<SignIn>) -> Result<Response<SignIn>> {
        let token = request.extensions().get::<TokenId>().map(|TokenId(id)| id.clone());
        let (caller, SignIn { scope, person, .. }) = Caller::of(request)?;
        let own = self.describe(caller.clone()).into_inner();
        let mut holder = Token { scope, person, ..Token::default() };
        if holder == Token::default() {
            (holder.scope, holder.person) = (own.scope, own.person.clone());
        }
        holder.set_scope(scope_of(&holder)?);
        let is_own = holder.scope == own.scope && holder.person == own.person;
        caller.require(
            caller.agent().is_none() && (caller.is_admin() || is_own),
            "make this sign-in link",
        )?;
        if holder.scope() == Scope::Agent {
            return Err(invalid("scope", "the console is for ADMIN, VIEWER and PERSON"));
        }
        self.find_holder(&mut holder).await?;
        let team = self.services.presence.get_team(Caller::Service.request(Nothing {})).await?;
        let link = self.passes.make_link(holder.scope(), &holder.person, token).await?;
        let url = match team.get_ref().public_url.as_str() {
            "" => String::new(),
            public_url => format!("{public_url}{}", link.path),
        };
        Ok(Response::new(SignIn { url, ..link }))
    }

    async fn get_server(&self, request: Request<Nothing>) -> Result<Response<Server>> {
        Ok(self.describe(Caller::of(request)?.0))
    }

    async fn advance_clock(&self, request: Request<Advance>) -> Result<Response<Server>> {
        let (caller, Advance { to }) = Caller::of(request)?;
        caller.require_admin("move the clock")?;
        self.runtime.advance(to.ok_or_else(|| invalid("to", "is required"))?.get()).await?;
        Ok(self.describe(caller))
    }

    async fn export_person(
        &self,
        request: Request<PersonalPage>,
    ) -> Result<Response<PersonalData>> {
        let (caller, page) = Caller::of(request)?;
        self.privacy.export(caller, page).await.map(Response::new)
    }

    async fn erase_person(&self, request: Request<ErasureRequest>) -> Result<Response<Erasure>> {
        let (caller, asked) = Caller::of(request)?;
        self.privacy.erase(caller, asked).await.map(Response::new)
    }

    async fn reload_config(&self, request: Request<Nothing>) -> Result<Response<ConfigReport>> {
        Caller::of(request)?.0.require_admin("reload the config")?;
        let config = self.config.as_ref().ok_or_else(|| {
            Status::failed_precondition("this server was started without --config")
        })?;
        config.apply().await.map(Response::new)
    }
}
