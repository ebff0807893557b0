//! Whom an agent may reach, and what it may use.

use daybeat_proto::v1::{Guest, Sender};
use daybeat_runtime::{
    Caller, Result,
    access::EVERYONE,
    input::{check_id, invalid},
};

use super::{guests, oncall};

pub fn covers(granted: &[String], name: &str) -> bool {
    granted.iter().any(|each| each == name || each == EVERYONE)
}

/// Refuses an agent whose list `field` does not cover `name`. `deed` is followed by the name.
pub fn require(
    caller: &Caller,
    (field, granted): (&str, &[String]),
    deed: &str,
    name: &str,
) -> Result<()> {
    if caller.is_admin() || covers(granted, name) {
        return Ok(());
    }
    caller.require(false, &format!("{deed} {name}; an admin can add {name} to its {field}"))
}

/// Checks the recipient of a message or action, and gives a guest their id in `to`.
pub fn address(
    caller: &Caller,
    sender: &Sender,
    to: &mut String,
    guest: Option<&mut Guest>,
) -> Result<()> {
    if let Some(guest) = guest {
        if !to.is_empty() {
            return Err(invalid("guest", "stands in place of to; give one of them"));
        }
        if let [only] = &sender.guest_connections[..]
            && guest.connection.is_empty()
            && only != EVERYONE
        {
            guest.connection.clone_from(only);
        }
        if guest.connection.is_empty() {
            let fix = format_args!(
                "is required, unless the guest_connections of {} name exactly one",
                sender.id
            );
            return Err(invalid("guest.connection", fix));
        }
        *to = guests::identify(guest)?;
        let granted = ("guest_connections", &sender.guest_connections[..]);
        return require(caller, granted, "name guests on", &guest.connection);
    }
    if let Some(rotation) = oncall::rotation(to) {
        check_id("to", rotation)?;
        return require(caller, ("may_page", &sender.may_page), "page", rotation);
    }
    check_id("to", to)?;
    if *to == sender.owner {
        return Ok(());
    }
    require(caller, ("may_speak_to", &sender.may_speak_to), "speak to", to)
}
