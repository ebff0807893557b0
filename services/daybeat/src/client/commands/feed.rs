//! The flags and the output that `calendar` and `oncall` share.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use daybeat_proto::{
    Duration,
    v1::{Feed, FeedStatus, RefreshFeedRequest},
};

use crate::client::{
    api::Api,
    input,
    output::{Out, counted, or},
};

#[derive(Args)]
pub struct Source {
    /// The iCalendar feed's URL, best given as env:NAME or file:PATH on the server
    #[arg(long, value_name = "URL")]
    feed: Option<String>,
    /// Upload this iCalendar file
    #[arg(long, conflicts_with = "feed")]
    file: Option<PathBuf>,
    /// Keep only the events whose title or categories hold this; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// How often the feed is read
    #[arg(long, value_name = "LENGTH", value_parser = input::duration)]
    refresh_every: Option<Duration>,
}

impl Source {
    pub fn feed(self) -> Result<Feed> {
        Ok(Feed {
            url: self.feed.unwrap_or_default(),
            text: self.file.map(|path| input::file(&path)).transpose()?.unwrap_or_default(),
            only: self.only,
            refresh_every: self.refresh_every,
            ..Feed::default()
        })
    }
}

#[derive(Args)]
pub struct Refresh {
    id: String,
    /// Take the feed even though it has lost all its events
    #[arg(long)]
    accept_empty: bool,
}

impl From<Refresh> for RefreshFeedRequest {
    fn from(Refresh { id, accept_empty }: Refresh) -> Self {
        Self { id, accept_empty }
    }
}

/// Lets a script tell that a refresh failed.
pub fn require_fresh(status: Option<FeedStatus>) -> Result<()> {
    let problem = status.unwrap_or_default().problem;
    anyhow::ensure!(problem.is_empty(), "the feed was not read: {problem}");
    Ok(())
}

pub fn describe_feed(status: &FeedStatus, api: &Api, out: &mut Out) {
    let clock = api.clock("");
    out.field("feed read", or(&clock.at(status.read_at), "never"));
    out.field("holds", counted(status.occurrences, "occurrence"));
    out.field("next refresh", clock.at(status.next_refresh));
    out.field("problem", &status.problem);
}
