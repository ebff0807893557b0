//! What became of each message that the soak had accepted.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use anyhow::{Result, ensure};
use daybeat_tests::{
    Api, History, Post,
    history::{Attempt, Sighting},
    text,
};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::team::Team;

const AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Ledger {
    open: Vec<Sighting>,
    delivered: Vec<Sighting>,
    /// One that expires between two attempts leaves its delivery.
    expired: BTreeSet<Sighting>,
    endings: BTreeMap<&'static str, usize>,
    /// Those that ended in a way that nobody asked for.
    wronged: Vec<Value>,
}

impl Ledger {
    pub fn open(&mut self, accepted: Vec<Value>) {
        self.open.extend(accepted.iter().map(|message| sighting(message, &message["to"])));
    }

    /// Looks up the messages that had not ended, and returns how many still have not.
    pub async fn audit(&mut self, api: &Api) -> usize {
        let look_up = async |sent: Sighting| {
            (api.insist(&format!("GET /v1/messages/{}", sent.id), &Value::Null).await, sent)
        };
        let found = stream::iter(mem::take(&mut self.open)).map(look_up).buffered(AT_ONCE);
        for (message, sent) in found.collect::<Vec<_>>().await {
            let has = |field| message.get(field).is_some();
            let ending = match text(&message["state"]) {
                "HELD" | "SENDING" => {
                    self.open.push(sent);
                    continue;
                }
                "DELIVERED" => {
                    self.delivered.push(sent);
                    "delivered"
                }
                "EXPIRED" if has("expires_at") => {
                    self.expired.insert(sent);
                    "expired"
                }
                "WITHDRAWN" if has("collapse_key") => "replaced",
                "WITHDRAWN" if has("cancel_on_activity") => "cancelled by activity",
                _ => {
                    self.wronged.push(message);
                    "ended without cause"
                }
            };
            *self.endings.entry(ending).or_default() += 1;
        }
        self.open.len()
    }

    /// What Daybeat calls delivered must have reached that person's webhook, in one delivery.
    pub fn check(self, team: &Team) -> Result<()> {
        let attempt = |post: Post| Attempt {
            members: post
                .messages()
                .iter()
                .map(|it| sighting(it, &post.data()["to"]))
                .filter(|it| !self.expired.contains(it))
                .collect(),
            delivery: post.id,
        };
        let attempts = team.channels.iter().flat_map(|it| it.posts()).map(attempt).collect();
        let report = History { accepted: self.delivered, attempts, ..History::default() }.check();
        println!("  messages: {}, {} left over", tally(&self.endings), self.open.len());
        println!(
            "  at the webhooks: {} deliveries, {} retries",
            report.deliveries, report.repeated_deliveries
        );
        ensure!(report.violations.is_empty(), "{report}");
        ensure!(self.wronged.is_empty(), "a message ended without cause: {}", self.wronged[0]);
        ensure!(self.open.is_empty(), "a message never ended: {}", self.open[0].id);
        Ok(())
    }
}

/// Webhooks are not told a message's key, so its id stands in.
fn sighting(message: &Value, to: &Value) -> Sighting {
    let id = text(&message["id"]).to_owned();
    Sighting { key: id.clone(), id, to: text(to).to_owned() }
}

pub fn tally(counts: &BTreeMap<&str, usize>) -> String {
    counts.iter().map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
}
