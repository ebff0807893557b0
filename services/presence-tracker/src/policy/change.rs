//! A change to part of a profile. The result is checked as any whole profile is.

use daybeat_proto::v1::{Channel, Person, ProfileChange};
use daybeat_runtime::Result;
use daybeat_runtime::input::{excerpt, invalid};

use super::time_off;

pub fn apply(person: &mut Person, change: ProfileChange, by_admin: bool) -> Result<()> {
    for (field, given) in [
        (&mut person.time_zone, change.time_zone),
        (&mut person.region, change.region),
        (&mut person.language, change.language),
        (&mut person.quiet_hours, change.quiet_hours),
        (&mut person.work_hours, change.work_hours),
        (&mut person.work_days, change.work_days),
    ] {
        if let Some(given) = given {
            *field = given;
        }
    }

    // Adding a period again replaces it, so a form that is sent twice adds one.
    for period in change.remove_time_off.iter().chain(&change.add_time_off) {
        time_off::remove(&mut person.time_off, period);
    }
    person.time_off.extend(change.add_time_off);

    let channels = &mut person.channels;
    if !change.remove_channel.is_empty() {
        let at = position(channels, "remove_channel", &change.remove_channel)?;
        channels.remove(at);
    }
    if let Some(new) = change.add_channel {
        let is_same = |old: &Channel| {
            old.connection == new.connection
                && old.address == new.address.trim()
                && old.kind == new.kind
        };
        if !channels.iter().any(is_same) {
            channels.push(Channel { self_added: !by_admin, ..new });
        }
    }
    if !change.prefer_channel.is_empty() {
        let at = position(channels, "prefer_channel", &change.prefer_channel)?;
        channels[..=at].rotate_right(1);
    }
    Ok(())
}

fn position(channels: &[Channel], field: &str, name: &str) -> Result<usize> {
    let unknown = || invalid(field, format_args!("there is no channel {:?}", excerpt(name, 70)));
    channels.iter().position(|channel| channel.name == name).ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::profile::other_names;

    #[test]
    fn an_address_names_a_person_only_if_an_admin_added_it() {
        for by_admin in [true, false] {
            let (connection, address) = ("mail".into(), "ana@example.com".into());
            let add_channel = Some(Channel { connection, address, ..Channel::default() });
            let mut person = Person::default();
            apply(&mut person, ProfileChange { add_channel, ..Default::default() }, by_admin)
                .unwrap();
            assert_eq!(other_names(&person).any(|name| name == "ana@example.com"), by_admin);
        }
    }
}
