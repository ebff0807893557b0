//! Keeping within a service's rate limits, across all deliveries to one destination.
//!
//! Published limits are in real time, so each process spaces its own posts on the real clock. A wait
//! that a service asks for is stored, so that it binds every replica and outlasts a restart.

use std::{collections::HashMap, sync::Arc, time::Duration};

use daybeat_proto::{records::v1::Respite, v1::Channel};
use daybeat_runtime::{Records, Result, Runtime, Table, Timer, id};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::medium;
use crate::policy::time::{Micros, instant};

const RESPITES: Table = Table::hot("gate_respites");
/// How long a post waits for its turn before it is put off. An urgent one waits longer than any
/// interval plus [`PATIENCE`], so it finds a turn however many ordinary ones want one.
pub const URGENT_PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(1);
/// Idle destinations are forgotten once there are this many.
const REMEMBERED: usize = 4096;

/// `burst` posts at once, then one each `interval`.
pub struct Pace {
    /// A hash, since what names a destination may be secret.
    destination: String,
    interval: Duration,
    burst: u32,
}

impl Pace {
    pub fn new(destination: &[&str], interval_ms: u64, burst: u32) -> Self {
        let interval = Duration::from_millis(interval_ms);
        Self { destination: id::derived("dst", destination), interval, burst }
    }
}

pub struct Pacer {
    /// When each destination will have its whole burst again.
    rested_at: Mutex<HashMap<String, Instant>>,
    respites: Arc<Records<Respite>>,
    /// On a test clock a post that is put off would happen at the wrong instant.
    patient: bool,
}

impl Pacer {
    pub fn new(runtime: &Runtime) -> Self {
        let respites = Arc::new(Records::<Respite>::new(runtime, RESPITES));
        let shared = respites.clone();
        runtime.on_timer(RESPITES, 16, move |key| {
            let respites = shared.clone();
            async move {
                let ended = respites.edit(&key, |txn| {
                    if txn.record.until <= txn.now.as_microsecond() {
                        txn.delete_record();
                    }
                });
                ended.await
            }
        });
        Self { rested_at: Mutex::default(), respites, patient: runtime.clock().is_test() }
    }

    /// Until when the channel's destination has asked to be left alone; 0 if it has not.
    pub async fn respite(&self, channel: &Channel) -> Result<Micros> {
        let Some(pace) = paces(channel).into_iter().next() else { return Ok(0) };
        Ok(self.respites.get(&pace.destination).await?.map_or(0, |respite| respite.until))
    }

    pub async fn grant_respite(&self, channel: &Channel, until: Micros) -> Result<()> {
        let Some(pace) = paces(channel).into_iter().next() else { return Ok(()) };
        let granted = self.respites.edit(&pace.destination, |txn| {
            txn.record.until = until.max(txn.record.until);
            txn.timer = Some(Timer::at(instant(txn.record.until)));
        });
        granted.await
    }

    /// Waits for the turn of a post on the channel, unless that is too far off.
    pub async fn take_turn(&self, channel: &Channel, urgent: bool) -> bool {
        let paces = paces(channel);
        if paces.is_empty() {
            return true;
        }
        let patience = if urgent { URGENT_PATIENCE } else { PATIENCE };
        let Some(turn) = self.book(paces, patience) else { return false };
        tokio::time::sleep_until(turn).await;
        true
    }

    fn book(&self, paces: Vec<Pace>, patience: Duration) -> Option<Instant> {
        let (now, mut rested_at) = (Instant::now(), self.rested_at.lock());
        let wait_for = |pace: &Pace| {
            let busy = rested_at.get(&pace.destination).map_or(Duration::ZERO, |at| *at - now);
            busy.saturating_sub(pace.interval * (pace.burst - 1))
        };
        let wait =
            paces.iter().map(wait_for).max().filter(|wait| self.patient || *wait <= patience)?;
        if rested_at.len() >= REMEMBERED {
            rested_at.retain(|_, at| *at > now);
        }
        for Pace { destination, interval, .. } in paces {
            let at = rested_at.entry(destination).or_insert(now);
            *at = (now + wait).max(*at) + interval;
        }
        Some(now + wait)
    }
}

fn paces(channel: &Channel) -> Vec<Pace> {
    medium(channel).map_or_else(Vec::new, |medium| medium.paces(&channel.address))
}
