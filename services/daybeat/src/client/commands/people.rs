//! `people`.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use daybeat_proto::v1::{Nothing, Period, Person, Presence, ProfileChange, Team, Tier};
use daybeat_runtime::status::found;

use super::{
    import::Import,
    privacy::{Erase, Export},
    profile::{Profile, as_change},
};
use crate::client::{
    Action,
    api::{Api, NO_PEOPLE, by_id},
    edit,
    output::{Clock, Out, PLAIN, STRONG, Table, if_so, joined, or, sentence, words},
    pages::{Limit, Paged},
};

#[derive(Args)]
pub struct People {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List everyone (the default)
    #[command(alias = "ls")]
    List(Limit),
    /// Show a person's profile and presence
    Show {
        /// Who [default: the token's person, or the only one]
        person: Option<String>,
    },
    /// Add a person
    Add {
        /// Their id: letters, digits, '-', '_', '.' and '@'
        person: String,
        #[command(flatten)]
        profile: Profile,
    },
    /// Change what is named, and keep the rest
    #[command(arg_required_else_help = true)]
    Set {
        /// Who [default: the token's person, or the only one]
        person: Option<String>,
        #[command(flatten)]
        profile: Profile,
    },
    /// Remove a person
    #[command(alias = "rm")]
    Remove { person: String },
    /// List, add or remove a person's time off
    TimeOff(TimeOff),
    /// Add and update people from a CSV file: all its rows, or none
    Import(Import),
    /// Print all that is held about a person or a guest, as JSON lines
    Export(Export),
    /// Delete all that is held about a person or a guest
    Erase(Erase),
}

#[derive(Args)]
struct TimeOff {
    /// The first day, or a local time such as "2027-08-09 14:00" [default: only list]
    from: Option<String>,
    /// The last day, or a local time [default: the one day]
    to: Option<String>,
    /// What it is for
    #[arg(long, requires = "from")]
    note: Option<String>,
    /// Remove the period with this number in the list
    #[arg(long, value_name = "N", conflicts_with = "from")]
    remove: Option<usize>,
    /// Whose [default: the token's person, or the only one]
    #[arg(long, short)]
    person: Option<String>,
}

impl Action for People {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        match self.command.unwrap_or(Command::List(Limit::default())) {
            Command::List(limit) => list(api, limit.or(100, out), out).await,
            Command::Show { person } => {
                let (person, team) = (fetch(api, person).await?, team(api).await?);
                out.show(&person, |out| describe(&person, &team, api, out))
            }
            Command::Add { person: id, profile } => {
                ensure!(
                    found(api.presence().get_person(by_id(&id)).await)?.is_none(),
                    "{id} is already there; change them with `daybeat people set {id}`"
                );
                let mut person = Person { id, ..Person::default() };
                profile.apply(&mut person)?;
                let saved = api.presence().put_person(person).await?;
                confirm("Added", saved.get_ref(), api, out).await
            }
            Command::Set { person, profile } => {
                let before = fetch(api, person).await?;
                let mut after = before.clone();
                profile.apply(&mut after)?;
                let saved = match as_change(&before, after.clone()) {
                    Some(change) => api.presence().change_profile(change).await?,
                    None => api.presence().put_person(after).await?,
                };
                confirm("Changed", saved.get_ref(), api, out).await
            }
            Command::Remove { person } => {
                let Person { id, from_config, .. } = fetch(api, Some(person)).await?;
                let reply = api.presence().delete_person(by_id(&id)).await?.into_inner();
                out.show(&reply, |out| {
                    out.line(format!("Removed {id}."));
                    edit::mention_config(from_config, &id, out);
                })
            }
            Command::Import(import) => import.run(api, out).await,
            Command::Export(export) => export.run(api, out).await,
            Command::Erase(erase) => erase.run(api, out).await,
            Command::TimeOff(time_off) => time_off.run(api, out).await,
        }
    }
}

impl Action for TimeOff {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let mut person = fetch(api, self.person).await?;
        let changes = self.from.is_some() || self.remove.is_some();
        let mut change = ProfileChange { id: person.id.clone(), ..ProfileChange::default() };
        if let Some(from) = self.from {
            let (to, note) = (self.to.unwrap_or_default(), self.note.unwrap_or_default());
            change.add_time_off = Some(Period { from, to, note });
        }
        if let Some(number) = self.remove {
            ensure!(
                (1..=person.time_off.len()).contains(&number),
                "there is no period {number}; `daybeat people time-off` lists their numbers"
            );
            change.remove_time_off = Some(person.time_off.remove(number - 1));
        }
        if changes {
            person = api.presence().change_profile(change).await?.into_inner();
        }
        out.show(&person, |out| {
            if person.time_off.is_empty() {
                out.line(format!("{} has no time off.", person.id));
                out.hint("Add some with `daybeat people time-off FIRST_DAY LAST_DAY`.");
            } else {
                out.styled(STRONG, format!("Time off for {}", person.id));
            }
            for (number, each) in (1..).zip(&person.time_off) {
                out.line(format!("{number:>3}  {}", period(each)));
            }
            edit::mention_config(changes && person.from_config, &person.id, out);
        })
    }
}

async fn fetch(api: &Api, named: Option<String>) -> Result<Person> {
    Ok(api.presence().get_person(by_id(&api.person(named).await?)).await?.into_inner())
}

async fn team(api: &Api) -> Result<Team> {
    Ok(api.presence().get_team(Nothing {}).await?.into_inner())
}

async fn confirm(done: &str, person: &Person, api: &Api, out: &mut Out) -> Result<()> {
    let team = team(api).await?;
    out.show(person, |out| {
        out.line(format!("{done} {}.", person.id));
        out.gap();
        describe(person, &team, api, out);
        edit::mention_config(person.from_config, &person.id, out);
    })
}

async fn list(api: &Api, limit: usize, out: &mut Out) -> Result<()> {
    let (people, team) = (api.people(limit).await?, team(api).await?);
    out.show(&people, |out| {
        if people.people.is_empty() {
            return out.line(sentence(NO_PEOPLE));
        }
        let mut table = Table::new(&["PERSON", "NAME", "ZONE", "REGION", "WORK HOURS", "CHANNELS"]);
        for person in &people.people {
            let zone = person.presence.as_ref().map_or("", |presence| &presence.time_zone);
            let hours = or(&person.work_hours, &team.work_hours);
            let (region, channels) = (or(&person.region, "-"), channels(person));
            table.row(PLAIN, &[&person.id, &person.name, zone, region, hours, &channels]);
        }
        table.print(out);
        people.mention_rest(out);
    })
}

fn describe(person: &Person, team: &Team, api: &Api, out: &mut Out) {
    let presence = person.presence.clone().unwrap_or_default();
    let clock = api.clock(&presence.time_zone);
    let name = if_so(person.name != person.id, format!(" ({})", person.name));
    out.styled(STRONG, format!("{}{name}", person.id));
    out.field("local time", clock.present());
    standing(&presence, &clock, out);
    out.field("work hours", joined([or(&person.work_hours, &team.work_hours), &person.work_days]));
    out.field("quiet hours", or(&person.quiet_hours, &team.quiet_hours));
    out.field("region", &person.region);
    out.field("language", &person.language);
    out.fields("time off", person.time_off.iter().map(period));
    out.field("channels", channels(person));
    out.field("aliases", person.aliases.join(", "));
    out.fields("settings", edit::stated("policy", &person.policy));
    presence.warnings.iter().for_each(|warning| out.warn(warning));
}

/// Whether someone is around, and whether their window is open.
pub fn standing(presence: &Presence, clock: &Clock, out: &mut Out) {
    let next =
        format!("{} from {}", words(presence.next_tier().name()), clock.at(presence.next_tier_at));
    out.field("presence", joined([tier(presence), if_so(presence.next_tier_at.is_some(), next)]));
    out.field("last active", or(&clock.at(presence.last_activity), "never reported"));
    out.field("window", window(presence, clock));
}

pub fn tier(presence: &Presence) -> String {
    match presence.tier() {
        Tier::Unspecified => "untracked".to_owned(),
        tier => words(tier.name()),
    }
}

pub fn window(presence: &Presence, clock: &Clock) -> String {
    match (presence.closed_for.as_str(), presence.next_window) {
        // The profile no longer fits the team's settings, and a warning says so.
        _ if presence.time_zone.is_empty() => "unknown".to_owned(),
        ("", _) => "open".to_owned(),
        (cause, None) => format!("closed: {cause}"),
        (cause, opens) => format!("opens {}; {cause}", clock.at(opens)),
    }
}

fn channels(person: &Person) -> String {
    or(&joined(person.channels.iter().map(|channel| &channel.name)), "inbox only").to_owned()
}

fn period(Period { from, to, note }: &Period) -> String {
    joined([&format!("{from}{}", if_so(!to.is_empty(), format!(" to {to}"))), note])
}
