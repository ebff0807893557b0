//! Who is calling, and what they may do. The gateway authenticates; each service authorises.

use tonic::{Request, Status};

use crate::Result;

/// The sender of Daybeat's own notices. No agent can have this id.
pub const DAYBEAT: &str = "daybeat";
/// In a list of people, everyone.
pub const EVERYONE: &str = "*";
/// These begin the recipients that are a rotation and a guest. No person's id has a colon.
pub const ON_CALL: &str = "oncall:";
pub const GUEST: &str = "guest:";

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Caller {
    Admin,
    /// Reads everything but secrets, and changes nothing.
    Viewer,
    Person(String),
    /// An agent, with the people that it may speak to.
    Agent {
        id: String,
        people: Vec<String>,
    },
    /// The config file: an admin who may also set local commands.
    Config,
    /// Another of Daybeat's services.
    Service,
}

/// What a call does to an agent. An admin may do all of it.
#[derive(Clone, Copy)]
pub enum Access {
    /// Also its owner, itself and viewers.
    Read,
    /// Also its owner and itself.
    Work,
    /// Also its owner.
    Oversee,
    /// Also itself.
    Act,
}

impl Access {
    /// `owner` is empty if there is no such agent.
    pub fn allows(self, caller: &Caller, agent: &str, owner: &str) -> bool {
        let (is_owner, is_itself) = (caller.is_person(owner), caller.is_agent(agent));
        caller.is_admin()
            || match self {
                Self::Read => is_owner || is_itself || caller.reads_everything(),
                Self::Work => is_owner || is_itself,
                Self::Oversee => is_owner,
                Self::Act => is_itself,
            }
    }
}

impl Caller {
    /// Wraps `message` as a call from this caller.
    pub fn request<T>(self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.extensions_mut().insert(self);
        request
    }

    /// Takes a call apart into its caller and its message.
    pub fn of<T>(request: Request<T>) -> Result<(Self, T)> {
        let (_, mut extensions, message) = request.into_parts();
        let caller = extensions
            .remove()
            .ok_or_else(|| Status::unauthenticated("the call carries no token"))?;
        Ok((caller, message))
    }

    pub fn is_admin(&self) -> bool {
        matches!(self, Self::Admin | Self::Config | Self::Service)
    }

    pub fn reads_everything(&self) -> bool {
        self.is_admin() || *self == Self::Viewer
    }

    pub fn is_person(&self, person: &str) -> bool {
        matches!(self, Self::Person(id) if id == person)
    }

    pub fn is_agent(&self, agent: &str) -> bool {
        self.agent() == Some(agent)
    }

    pub fn agent(&self) -> Option<&str> {
        match self {
            Self::Agent { id, .. } => Some(id),
            _ => None,
        }
    }

    /// Whether the caller is an agent that may speak to `person`.
    pub fn speaks_to(&self, person: &str) -> bool {
        matches!(self, Self::Agent { people, .. } if people.iter().any(|id| id == person || id == EVERYONE))
    }

    /// Whether the caller may see the profile and presence of `person`.
    pub fn sees(&self, person: &str) -> bool {
        self.reads_everything() || self.is_person(person) || self.speaks_to(person)
    }

    /// Refuses with a 403 unless `allowed`. `action` completes "this token may not ...".
    pub fn require(&self, allowed: bool, action: &str) -> Result<()> {
        if allowed {
            return Ok(());
        }
        let holder = match self {
            Self::Viewer => "a viewer's token".to_owned(),
            Self::Person(id) => format!("the token of the person {id}"),
            Self::Agent { id, .. } => format!("the token of the agent {id}"),
            Self::Admin | Self::Config | Self::Service => "an admin's token".to_owned(),
        };
        Err(Status::permission_denied(format!("{holder} may not {action}")))
    }

    pub fn require_admin(&self, action: &str) -> Result<()> {
        self.require(self.is_admin(), action)
    }

    pub fn require_service(&self) -> Result<()> {
        self.require(*self == Self::Service, "make calls that are for Daybeat's own services")
    }
}
