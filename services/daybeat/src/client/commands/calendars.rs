//! `calendar`.

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use daybeat_proto::v1::{Calendar, CalendarKind, Feed, FeedStatus, RefreshFeedRequest};

use super::feed::{Refresh, Source, describe_feed, require_fresh};
use crate::client::{
    Action,
    api::{Api, by_id},
    edit,
    output::{BAD, Out, PLAIN, STRONG, Table, joined, or, words},
    pages::{Limit, Paged, follow},
};

#[derive(Args)]
pub struct Calendars {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the calendars and how their feeds are doing (the default)
    #[command(alias = "ls")]
    List(Limit),
    /// Show a calendar and its feed's status
    Show { calendar: String },
    /// Add a calendar, or replace the one of that id
    Add {
        calendar: String,
        #[arg(long)]
        kind: Kind,
        /// Whom it applies to; may be repeated
        #[arg(long, short)]
        person: Vec<String>,
        /// For holidays: everyone in this region; may be repeated
        #[arg(long)]
        region: Vec<String>,
        /// For times that are in no zone
        #[arg(long, short = 'z', visible_alias = "zone", value_name = "ZONE")]
        time_zone: Option<String>,
        #[command(flatten)]
        source: Source,
    },
    /// Read a calendar's feed now
    Refresh(Refresh),
    /// Remove a calendar
    #[command(alias = "rm")]
    Remove { calendar: String },
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Holidays,
    TimeOff,
    Blackouts,
}

impl Action for Calendars {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let mut presence = api.presence();
        let calendar = match self.command.unwrap_or(Command::List(Limit::default())) {
            Command::List(limit) => return list(api, limit.or(100, out), out).await,
            Command::Show { calendar } => {
                presence.get_calendar(by_id(&calendar)).await?.into_inner()
            }
            Command::Add {
                calendar: id,
                kind,
                person: people,
                region: regions,
                time_zone,
                source,
            } => {
                let feed = Feed { time_zone: time_zone.unwrap_or_default(), ..source.feed()? };
                anyhow::ensure!(
                    !feed.url.is_empty() || !feed.text.is_empty(),
                    "give the calendar with --feed URL, or with --file and a file that is not empty"
                );
                let mut calendar =
                    Calendar { id, people, regions, feed: Some(feed), ..Calendar::default() };
                calendar.set_kind(match kind {
                    Kind::Holidays => CalendarKind::Holidays,
                    Kind::TimeOff => CalendarKind::TimeOff,
                    Kind::Blackouts => CalendarKind::Blackouts,
                });
                let saved = presence.put_calendar(calendar).await?.into_inner();
                edit::mention_config(saved.from_config, &saved.id, out);
                saved
            }
            Command::Refresh(refresh) => {
                let calendar = presence
                    .refresh_calendar(RefreshFeedRequest::from(refresh))
                    .await?
                    .into_inner();
                require_fresh(calendar.status.clone())?;
                calendar
            }
            Command::Remove { calendar } => {
                let Calendar { id, from_config, .. } =
                    presence.get_calendar(by_id(&calendar)).await?.into_inner();
                return out.show(presence.delete_calendar(by_id(&id)).await?.get_ref(), |out| {
                    out.line(format!("Removed the calendar {id}."));
                    edit::mention_config(from_config, &id, out);
                });
            }
        };
        out.show(&calendar, |out| {
            out.styled(STRONG, &calendar.id);
            out.field("kind", words(calendar.kind().name()));
            out.field("for", whom(&calendar));
            let status = calendar.status.clone().unwrap_or_default();
            describe_feed(&status, api, out);
            status.warnings.iter().for_each(|warning| out.warn(warning));
        })
    }
}

async fn list(api: &Api, limit: usize, out: &mut Out) -> Result<()> {
    let all = follow(limit, async |page| api.presence().list_calendars(page).await).await?;
    out.show(&all, |out| {
        if all.calendars.is_empty() {
            return out.line("There are no calendars yet; add one with `daybeat calendar add`.");
        }
        let mut table = Table::new(&["CALENDAR", "KIND", "FOR", "READ", "PROBLEM"]);
        for calendar in &all.calendars {
            let FeedStatus { read_at, problem, .. } = calendar.status.clone().unwrap_or_default();
            let (kind, read) = (words(calendar.kind().name()), api.clock("").at(read_at));
            let cells =
                [&calendar.id, &kind, &whom(calendar), or(&read, "never"), or(&problem, "-")];
            table.row(if problem.is_empty() { PLAIN } else { BAD }, &cells);
        }
        table.print(out);
        all.mention_rest(out);
    })
}

fn whom(calendar: &Calendar) -> String {
    or(&joined(calendar.regions.iter().chain(&calendar.people)), "everyone").to_owned()
}
