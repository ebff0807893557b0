//! Following a list from page to page.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use daybeat_proto::v1::{
    Actions, Agents, Audit, Calendars, Delivery, Diaries, Inbox, Memories, Messages, Page, People,
    Proposals, Queue, Rotations, Tasks, Tokens, Tools, Turns,
};
use daybeat_runtime::status::unless_gone;
use futures::{StreamExt, stream};
use tonic::{Response, Status};

use super::output::Out;

const CALLS_AT_ONCE: usize = 32;
pub const LARGEST_PAGE: usize = 1000;

#[derive(Args, Default)]
pub struct Limit {
    /// Show at most this many [default: a screenful, or all with --json]
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Show all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Limit {
    pub fn or(&self, screenful: usize, out: &Out) -> usize {
        match self.limit {
            Some(limit) => limit as usize,
            None if self.all || out.is_json() => usize::MAX,
            None => screenful,
        }
    }
}

pub trait Paged {
    fn count(&self) -> usize;
    fn next_page(&self) -> &str;
    fn append(&mut self, page: Self);

    /// Says so if the list goes on.
    fn mention_rest(&self, out: &mut Out) {
        if !self.next_page().is_empty() {
            out.hint(format!("Only {} shown; add --all for the rest.", self.count()));
        }
    }
}

macro_rules! paged {
    ($($reply:ident . $items:ident),*) => {$(
        impl Paged for $reply {
            fn count(&self) -> usize {
                self.$items.len()
            }

            fn next_page(&self) -> &str {
                &self.next_page_token
            }

            fn append(&mut self, page: Self) {
                self.$items.extend(page.$items);
                self.next_page_token = page.next_page_token;
            }
        }
    )*};
}

paged!(
    Actions.actions,
    Agents.agents,
    Audit.entries,
    Calendars.calendars,
    Delivery.messages,
    Diaries.diaries,
    Inbox.deliveries,
    Memories.memories,
    Messages.messages,
    People.people,
    Proposals.proposals,
    Queue.messages,
    Rotations.rotations,
    Tasks.tasks,
    Tokens.tokens,
    Tools.tools,
    Turns.turns
);

/// Up to `limit` items as one reply, whose `next_page_token` goes on from the last of them.
pub async fn follow<P: Paged>(
    limit: usize,
    fetch: impl AsyncFn(Page) -> Result<Response<P>, Status>,
) -> Result<P> {
    let page = |have: usize, token: &str| Page {
        page_size: (limit - have).min(LARGEST_PAGE) as u32,
        page_token: token.to_owned(),
    };
    let mut whole = fetch(page(0, "")).await?.into_inner();
    while whole.count() < limit && !whole.next_page().is_empty() {
        let next = fetch(page(whole.count(), whole.next_page())).await?;
        whole.append(next.into_inner());
    }
    Ok(whole)
}

/// The replies to one call for each id, several at a time. Those removed meanwhile are left out.
pub async fn each<'a, T>(
    ids: impl Iterator<Item = &'a String>,
    fetch: impl AsyncFn(&str) -> Result<T, Status>,
) -> Result<BTreeMap<String, T>> {
    let calls = stream::iter(ids).map(async |id| (id, fetch(id).await));
    let mut replies = std::pin::pin!(calls.buffer_unordered(CALLS_AT_ONCE));
    let mut found = BTreeMap::new();
    while let Some((id, reply)) = replies.next().await {
        found.extend(unless_gone(reply)?.map(|reply| (id.clone(), reply)));
    }
    Ok(found)
}
