//! The gauges of what is held.

use std::sync::Arc;

use daybeat_proto::records::v1::{Class, Desk};
use daybeat_runtime::Result;

use crate::{gate::Gate, ledger::DESKS, policy::time::SECOND};

const CLASSES: [(Class, &str); 6] = [
    (Class::Routine, "routine"),
    (Class::SameDay, "same_day"),
    (Class::Requested, "requested"),
    (Class::Reply, "reply"),
    (Class::Critical, "critical"),
    (Class::Scheduled, "scheduled"),
];

pub fn register(gate: &Arc<Gate>) {
    let this = gate.clone();
    gate.runtime.on_census(move || count(this.clone()));
}

async fn count(gate: Arc<Gate>) -> Result<()> {
    let now = gate.now();
    let mut totals = CLASSES.map(|_| (0_u64, now));
    let mut cursor = 0;
    while let Some(desks) = gate.runtime.next_rows::<Desk>(DESKS, &mut cursor).await? {
        for lane in desks.iter().flat_map(|(_, desk)| &desk.lanes) {
            if let Some((held, oldest)) = totals.get_mut(lane.class() as usize) {
                *held += u64::from(lane.count);
                *oldest = lane.opened_at.min(*oldest);
            }
        }
    }
    for (class, name) in CLASSES {
        let (held, oldest) = totals[class as usize];
        metrics::gauge!("daybeat_held_messages", "class" => name).set(held as f64);
        metrics::gauge!("daybeat_held_oldest_seconds", "class" => name)
            .set(((now - oldest) / SECOND) as f64);
    }
    Ok(())
}
