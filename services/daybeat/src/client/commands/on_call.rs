//! `oncall`.

use anyhow::Result;
use clap::{Args, Subcommand};
use daybeat_proto::{
    Duration,
    v1::{Feed, RefreshFeedRequest, Rotation, RotationOverride},
};

use super::feed::{Refresh, Source, describe_feed, require_fresh};
use crate::client::{
    Action,
    api::{Api, by_id},
    edit::{self, AnyField},
    input,
    output::{Clock, Out, PLAIN, STRONG, Table, if_so, joined},
    pages::{Limit, Paged, follow},
};

#[derive(Args)]
pub struct OnCall {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the rotations and who is on call (the default)
    #[command(alias = "ls")]
    List(Limit),
    /// Show who is in line for a rotation
    Show { rotation: String },
    /// Add a rotation, or replace the one of that id
    Add(Box<Add>),
    /// Have someone cover for whoever would be on call
    Cover {
        rotation: String,
        person: String,
        /// The first day, or a local time such as "2027-08-09 14:00"
        from: String,
        /// The last day, or a local time [default: the one day]
        to: Option<String>,
    },
    /// Change fields of a rotation, and keep the rest
    #[command(arg_required_else_help = true)]
    Set {
        rotation: String,
        #[command(flatten)]
        any: AnyField,
    },
    /// Read a rotation's feed now
    Refresh(Refresh),
    /// Remove a rotation
    #[command(alias = "rm")]
    Remove { rotation: String },
}

#[derive(Args)]
struct Add {
    rotation: String,
    /// Who is last in every line
    #[arg(long, value_name = "PERSON")]
    fallback: String,
    /// The people who take turns, in order
    #[arg(long, value_delimiter = ',', value_name = "A,B,C", requires = "starts")]
    members: Vec<String>,
    /// When the first turn begins, such as "2027-01-05 09:00"
    #[arg(long, value_name = "TIME")]
    starts: Option<String>,
    /// The length of a turn [default: 1w]
    #[arg(long, value_name = "LENGTH", value_parser = input::duration)]
    period: Option<Duration>,
    /// The zone of hand-overs [default: the team's]
    #[arg(long, short = 'z', visible_alias = "zone", value_name = "ZONE")]
    time_zone: Option<String>,
    /// How long the next in line waits for an acknowledgement [default: 10m]
    #[arg(long, value_name = "LENGTH", value_parser = input::duration)]
    escalate_after: Option<Duration>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    any: AnyField,
}

impl Add {
    fn rotation(self) -> Result<Rotation> {
        let mut rotation = Rotation {
            id: self.rotation,
            fallback: self.fallback,
            members: self.members,
            starts: self.starts.unwrap_or_default(),
            period: self.period,
            time_zone: self.time_zone.unwrap_or_default(),
            escalate_after: self.escalate_after,
            feed: Some(self.source.feed()?).filter(|feed| *feed != Feed::default()),
            ..Rotation::default()
        };
        self.any.apply(&mut rotation)?;
        Ok(rotation)
    }
}

impl Action for OnCall {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let fetch =
            async |id: &str| api.presence().get_rotation(by_id(id)).await.map(|it| it.into_inner());
        let changed = match self.command.unwrap_or(Command::List(Limit::default())) {
            Command::List(limit) => return list(api, limit.or(100, out), out).await,
            Command::Show { rotation } => {
                let rotation = fetch(&rotation).await?;
                return out.show(&rotation, |out| describe(&rotation, api, out));
            }
            Command::Refresh(refresh) => {
                let request = RefreshFeedRequest::from(refresh);
                let rotation = api.presence().refresh_rotation(request).await?.into_inner();
                require_fresh(rotation.status.clone())?;
                return out.show(&rotation, |out| describe(&rotation, api, out));
            }
            Command::Remove { rotation } => {
                let Rotation { id, from_config, .. } = fetch(&rotation).await?;
                return out.show(
                    api.presence().delete_rotation(by_id(&id)).await?.get_ref(),
                    |out| {
                        out.line(format!("Removed the rotation {id}."));
                        edit::mention_config(from_config, &id, out);
                    },
                );
            }
            Command::Add(add) => add.rotation()?,
            Command::Cover { rotation, person, from, to } => {
                let mut rotation = fetch(&rotation).await?;
                rotation.overrides.push(RotationOverride {
                    person,
                    from,
                    to: to.unwrap_or_default(),
                });
                rotation
            }
            Command::Set { rotation, any } => {
                let mut rotation = fetch(&rotation).await?;
                any.apply(&mut rotation)?;
                rotation
            }
        };
        let saved = api.presence().put_rotation(changed).await?.into_inner();
        out.show(&saved, |out| {
            describe(&saved, api, out);
            edit::mention_config(saved.from_config, &saved.id, out);
        })
    }
}

async fn list(api: &Api, limit: usize, out: &mut Out) -> Result<()> {
    let all = follow(limit, async |page| api.presence().list_rotations(page).await).await?;
    out.show(&all, |out| {
        if all.rotations.is_empty() {
            return out.line("There are no rotations yet; add one with `daybeat oncall add`.");
        }
        let (mut table, mut warnings) = (Table::new(&["ROTATION", "ON CALL", "THEN"]), Vec::new());
        for on_call in all.rotations.iter().filter_map(|rotation| rotation.on_call.as_ref()) {
            let (first, then) = (on_call.people.iter().take(1), on_call.people.iter().skip(1));
            table.row(PLAIN, &[&on_call.rotation, &joined(first), &joined(then)]);
            warnings.extend(&on_call.warnings);
        }
        table.print(out);
        all.mention_rest(out);
        warnings.iter().for_each(|warning| out.warn(warning));
    })
}

fn describe(rotation: &Rotation, api: &Api, out: &mut Out) {
    let on_call = rotation.on_call.clone().unwrap_or_default();
    let length = |length: Option<Duration>| Clock::length(length.unwrap_or_default().get());
    out.styled(STRONG, format!("oncall:{}", rotation.id));
    out.field("in line", joined(&on_call.people));
    out.field("until", api.clock(&rotation.time_zone).at(on_call.until));
    out.field("escalates", format!("after {}", length(rotation.escalate_after)));
    out.field("members", joined(&rotation.members));
    let turns = format!(
        "{} each, from {} {}",
        length(rotation.period),
        rotation.starts,
        rotation.time_zone
    );
    out.field("turns", if_so(rotation.period.is_some(), turns));
    let cover = |RotationOverride { person, from, to }: &RotationOverride| {
        format!("{person}, {from}{}", if_so(!to.is_empty(), format!(" to {to}")))
    };
    out.fields("cover", rotation.overrides.iter().map(cover));
    rotation.status.iter().for_each(|status| describe_feed(status, api, out));
    on_call.warnings.iter().for_each(|warning| out.warn(warning));
}
