//! Pages of a person's queue, inbox and history. Each is bounded in rows and in bytes.

use daybeat_proto::{
    records::v1::{Desk, Lane, LanePage, StoredDelivery, StoredMessage},
    v1::{Delivery, Inbox, Messages, PersonPage, Queue, State},
};
use daybeat_runtime::{
    Result,
    input::{bad_page_token, page_size},
    status::no_such,
    store::decode,
};
use futures::future::try_join_all;
use prost::Message as _;

use crate::{
    gate::Gate,
    ledger::{DELIVERIES, LANE_PAGES, MESSAGES, lanes},
    policy::{
        admit::{self, submission},
        digest, observe, release,
        story::{Found, Reading, describe},
        time::stamp,
        view::View,
    },
};

/// Keeps a page under gRPC's usual 4 MiB.
const PAGE_BYTES: usize = 1 << 20;
/// A filtered page stops after looking at this many rows, and its token goes on from there.
const MAX_LOOKS: usize = 4000;
const INBOX_MESSAGES: usize = 20;
/// Deliveries whose messages are read together, since on NATS each read is a round trip.
const INBOX_AT_ONCE: usize = 16;

/// A place in a list of lanes: the lane's id, a page, and the last message seen there.
#[derive(Default)]
struct Place {
    lane: String,
    page: u32,
    after: u64,
}

impl Place {
    fn parse(token: &str) -> Result<Self> {
        if token.is_empty() {
            return Ok(Self::default());
        }
        let mut parts = token.split('.');
        let mut place = || {
            Some(Self {
                lane: parts.next()?.to_owned(),
                page: parts.next()?.parse().ok()?,
                after: parts.next()?.parse().ok()?,
            })
        };
        place().ok_or_else(bad_page_token)
    }
}

pub struct Walk<'a> {
    pub token: &'a str,
    /// Empty for all.
    pub agent: &'a str,
    pub rows: usize,
    pub bytes: usize,
}

impl Gate {
    /// Messages of `lanes` in that order, and the token of the next page.
    pub async fn walk_lanes(&self, lanes: &[Lane], walk: Walk<'_>) -> Result<(Vec<Found>, String)> {
        let from = Place::parse(walk.token)?;
        // The desk's lanes are sorted by id, so a walk can go on after one of them has left.
        let first = lanes.iter().position(|lane| lane.id == from.lane);
        let first = first
            .or_else(|| lanes.iter().position(|lane| lane.id > from.lane))
            .unwrap_or(lanes.len());
        let (mut found, mut bytes, mut looks) = (Vec::new(), 0, 0);
        for lane in &lanes[first..] {
            let (first_page, after) =
                if lane.id == from.lane { (from.page, from.after) } else { (0, 0) };
            for page in first_page..=lane.pages {
                let mut after = if page == first_page { after } else { 0 };
                if looks >= MAX_LOOKS {
                    return Ok((found, format!("{}.{page}.{after}", lane.id)));
                }
                let mut messages = self.lane_page(lane, page).await?;
                looks += messages.len().max(1);
                messages.retain(|found| found.message.number > after);
                messages.sort_by_key(|found| found.message.number);
                for next in messages {
                    if found.len() == walk.rows || bytes >= walk.bytes {
                        return Ok((found, format!("{}.{page}.{after}", lane.id)));
                    }
                    after = next.message.number;
                    if walk.agent.is_empty() || submission(&next.message).agent == walk.agent {
                        bytes += next.message.encoded_len();
                        found.push(next);
                    }
                }
            }
        }
        Ok((found, String::new()))
    }

    async fn lane_page(&self, lane: &Lane, page: u32) -> Result<Vec<Found>> {
        let ids = match page == lane.pages {
            true => lane.tail.clone(),
            false => {
                self.runtime
                    .get::<LanePage>(LANE_PAGES, &lanes::page_key(&lane.id, page))
                    .await?
                    .unwrap_or_default()
                    .messages
            }
        };
        let rows = self.runtime.store().get_many(MESSAGES, &ids).await?;
        let mut found = Vec::with_capacity(ids.len());
        for (id, row) in ids.into_iter().zip(rows) {
            let message: Option<StoredMessage> =
                row.map(|row| decode(MESSAGES, &row.value)).transpose()?;
            found.extend(
                message
                    .filter(|message| message.lane == lane.id)
                    .map(|message| Found::new(id, message)),
            );
        }
        Ok(found)
    }

    /// The first messages of a delivery, as many as fit, however many pages expiry has emptied.
    pub async fn members(
        &self,
        delivery: &StoredDelivery,
        rows: usize,
        bytes: usize,
    ) -> Result<Vec<Found>> {
        let mut token = format!("{}.0.0", release::id(delivery));
        loop {
            let (found, next) = self
                .walk_lanes(&delivery.lanes, Walk { token: &token, agent: "", rows, bytes })
                .await?;
            if !found.is_empty() || next.is_empty() {
                return Ok(found);
            }
            token = next;
        }
    }

    async fn read_person(&self, person: &str, found: Vec<Found>) -> Result<Reading> {
        let reading = self.read(person, found).await?;
        if matches!(reading.view, View::Missing) && reading.desk.accepted == 0 {
            return Err(no_such("person", person));
        }
        Ok(reading)
    }

    pub async fn queue(&self, request: &PersonPage) -> Result<Queue> {
        let mut lanes = self.desks.get(&request.id).await?.unwrap_or_default().lanes;
        lanes.sort_by(|one, other| one.id.cmp(&other.id));
        let walk = Walk {
            token: &request.page_token,
            agent: &request.agent,
            rows: page_size(request.page_size),
            bytes: PAGE_BYTES,
        };
        let (mut found, next_page_token) = self.walk_lanes(&lanes, walk).await?;
        found.sort_by_key(|found| found.message.number);

        let reading = self.read_person(&request.id, found).await?;
        let mut messages = reading.messages();
        messages.retain(|message| message.state() == State::Held);
        let Reading { desk, view, now, .. } = &reading;
        let listed = messages.iter().filter_map(|message| message.deliver_at);
        Ok(Queue {
            held: admit::held(desk),
            next_delivery: listed
                .chain(release::next_delivery(desk, view, *now).and_then(stamp))
                .min(),
            preferences: Some(observe::preferences(desk, *now)),
            time_zone: reading.explainer().zone().to_owned(),
            messages,
            next_page_token,
        })
    }

    pub async fn history(&self, request: &PersonPage) -> Result<Messages> {
        let (first, mut below) = match request.page_token.split_once('.') {
            Some((id, number)) => (id, number.parse().map_err(|_| bad_page_token())?),
            None => (request.page_token.as_str(), u64::MAX),
        };
        let mut next = first.to_owned();
        if next.is_empty() {
            observe::head(&self.desks.get(&request.id).await?.unwrap_or_default(), &request.agent)
                .clone_into(&mut next);
        }
        let (mut found, mut bytes) = (Vec::new(), 0);
        for _ in 0..MAX_LOOKS {
            if next.is_empty() || found.len() == page_size(request.page_size) || bytes >= PAGE_BYTES
            {
                break;
            }
            let id = std::mem::take(&mut next);
            let Some(message) = self.runtime.get::<StoredMessage>(MESSAGES, &id).await? else {
                break;
            };
            if submission(&message).to != request.id {
                // A key that aged out may since have been used for someone else.
                return if id == first { Err(bad_page_token()) } else { break };
            }
            // Or for this person, and then its id leads back up the chain.
            if message.number >= below {
                break;
            }
            below = message.number;
            let is_theirs = submission(&message).agent == request.agent;
            next.clone_from(if is_theirs {
                &message.previous_from_agent
            } else {
                &message.previous
            });
            if is_theirs || request.agent.is_empty() {
                bytes += message.encoded_len();
                found.push(Found::new(id, message));
            }
        }
        Ok(Messages {
            messages: self.read_person(&request.id, found).await?.messages(),
            next_page_token: if next.is_empty() { next } else { format!("{next}.{below}") },
        })
    }

    pub async fn inbox(&self, request: &PersonPage) -> Result<Inbox> {
        let reading = self.read_person(&request.id, Vec::new()).await?;
        let mut next = if request.page_token.is_empty() {
            &reading.desk.last_delivery
        } else {
            &request.page_token
        }
        .clone();
        let (mut deliveries, mut bytes) = (Vec::new(), 0);
        let size = page_size(request.page_size);
        while !next.is_empty() && deliveries.len() < size && bytes < PAGE_BYTES {
            let count = INBOX_AT_ONCE.min(size - deliveries.len());
            let run = self.deliveries_from(&request.id, &std::mem::take(&mut next), count).await?;
            let walk =
                || Walk { token: "", agent: "", rows: INBOX_MESSAGES, bytes: PAGE_BYTES / 4 };
            let shown =
                try_join_all(run.iter().map(|it| self.delivery(it, &reading, walk()))).await?;
            for (stored, delivery) in run.into_iter().zip(shown) {
                if bytes >= PAGE_BYTES {
                    break;
                }
                if stored.state() != State::Expired {
                    bytes += delivery.encoded_len();
                    deliveries.push(delivery);
                }
                next = stored.previous;
            }
        }
        Ok(Inbox {
            deliveries,
            next_page_token: next,
            time_zone: reading.explainer().zone().to_owned(),
        })
    }

    /// Up to `count` of a person's deliveries, from `first` back.
    async fn deliveries_from(
        &self,
        person: &str,
        first: &str,
        count: usize,
    ) -> Result<Vec<StoredDelivery>> {
        let (mut run, mut next) = (Vec::new(), first.to_owned());
        while !next.is_empty()
            && run.len() < count
            && let Some(stored) = self.runtime.get::<StoredDelivery>(DELIVERIES, &next).await?
        {
            if stored.to != person {
                return Err(bad_page_token());
            }
            next.clone_from(&stored.previous);
            run.push(stored);
        }
        Ok(run)
    }

    pub async fn delivery_page(
        &self,
        stored: &StoredDelivery,
        agent: &str,
        size: u32,
        token: &str,
    ) -> Result<Delivery> {
        let reading = self.read(&stored.to, Vec::new()).await?;
        self.delivery(
            stored,
            &reading,
            Walk { token, agent, rows: page_size(size), bytes: PAGE_BYTES },
        )
        .await
    }

    /// Its `text` is made of the page's messages.
    async fn delivery(
        &self,
        stored: &StoredDelivery,
        reading: &Reading,
        walk: Walk<'_>,
    ) -> Result<Delivery> {
        let (start, for_agent) = (format!("{}.0.0", release::id(stored)), !walk.agent.is_empty());
        let token = if walk.token.is_empty() { &start } else { walk.token };
        let (mut found, next_page_token) =
            self.walk_lanes(&stored.lanes, Walk { token, ..walk }).await?;
        found.sort_by_key(|found| found.message.number);
        let explainer = reading.explainer();
        Ok(Delivery {
            // The text also names other agents' lost messages.
            text: if for_agent { String::new() } else { text_of(stored, &found, &reading.desk) },
            messages: found
                .iter()
                .map(|found| describe(&found.id, &found.message, Some(stored), &explainer).0)
                .collect(),
            next_page_token,
            ..outline(stored)
        })
    }
}

/// A delivery without its text and messages.
pub fn outline(stored: &StoredDelivery) -> Delivery {
    Delivery {
        id: release::id(stored).to_owned(),
        to: stored.to.clone(),
        state: stored.state,
        rule: stored.rule,
        channel: if stored.state() == State::Delivered {
            stored.channel.clone()
        } else {
            String::new()
        },
        created_at: stamp(stored.created_at),
        finished_at: stamp(stored.finished_at),
        seen_at: stamp(stored.seen_at),
        failed_attempts: stored.failures,
        last_error: stored
            .failed_attempts
            .last()
            .map(|failed| failed.error.clone())
            .unwrap_or_default(),
        next_attempt: stamp(crate::policy::attempt::next_attempt(stored)),
        total: release::total(stored),
        ..Delivery::default()
    }
}

pub fn text_of(delivery: &StoredDelivery, found: &[Found], desk: &Desk) -> String {
    let listed: Vec<_> = found.iter().map(|found| &found.message).collect();
    let read_at = if delivery.state() == State::Delivered {
        delivery.finished_at
    } else {
        delivery.created_at
    };
    digest::render(delivery, &listed, desk, read_at)
}
