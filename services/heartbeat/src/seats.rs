//! The limit on turns under way at one endpoint: a queue in the process, and leases across replicas.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use daybeat_proto::{
    When,
    records::v1::{EndpointSeat, EndpointSeats},
    stamp,
};
use daybeat_runtime::{Records, Result, Runtime, Table, id};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const SEATS: Table = Table::new("endpoint_seats");
/// Waiting agents hold timer slots, so one stuck endpoint must not have them all.
const MAX_WAITING: usize = 256;
/// The waits between tries for a lease double, since all who wait read one row.
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_millis(800);

pub struct Seats {
    runtime: Runtime,
    /// By endpoint and limit.
    queues: Mutex<HashMap<(u64, u32), Weak<Semaphore>>>,
    leases: Records<EndpointSeats>,
}

pub struct Seat<'a> {
    seats: &'a Seats,
    endpoint: u64,
    /// The name on its lease. A single process needs none.
    holder: Option<String>,
    _permit: OwnedSemaphorePermit,
}

impl Seats {
    pub fn new(runtime: &Runtime) -> Self {
        Self {
            runtime: runtime.clone(),
            queues: Mutex::default(),
            leases: Records::new(runtime, SEATS),
        }
    }

    /// Waits for a seat. `None` if too many are waiting already, or the process is stopping.
    pub async fn take(&self, endpoint: u64, limit: u32) -> Result<Option<Seat<'_>>> {
        let queue = self.queue(endpoint, limit);
        if Arc::strong_count(&queue) > limit as usize + MAX_WAITING {
            return Ok(None);
        }
        let seated = async {
            let Ok(permit) = queue.acquire_owned().await else { return Ok(None) };
            let shared = !self.runtime.store().is_exclusive();
            let holder = shared.then(|| id::fresh("seat", self.runtime.now()));
            let seat = Seat { seats: self, endpoint, holder, _permit: permit };
            let mut wait = FIRST_WAIT;
            while !seat.lease(limit).await? {
                tokio::time::sleep(wait).await;
                wait = LONGEST_WAIT.min(wait * 2);
            }
            Ok(Some(seat))
        };
        tokio::select! {
            seat = seated => seat,
            () = self.runtime.stopping() => Ok(None),
        }
    }

    fn queue(&self, endpoint: u64, limit: u32) -> Arc<Semaphore> {
        let mut queues = self.queues.lock();
        if let Some(queue) = queues.get(&(endpoint, limit)).and_then(Weak::upgrade) {
            return queue;
        }
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
        }
        let queue = Arc::new(Semaphore::new(limit as usize));
        queues.insert((endpoint, limit), Arc::downgrade(&queue));
        queue
    }
}

impl Seat<'_> {
    pub fn endpoint(&self) -> u64 {
        self.endpoint
    }

    pub async fn renew(&self) -> Result<()> {
        self.lease(u32::MAX).await.map(drop)
    }

    /// A lease that cannot be given back runs out by itself.
    pub async fn leave(seat: Option<Self>) {
        if let Some(seat) = seat {
            seat.lease(0).await.ok();
        }
    }

    /// Holds the lease if fewer than `limit` others hold one, and otherwise lets go of it.
    async fn lease(&self, limit: u32) -> Result<bool> {
        let Some(holder) = &self.holder else { return Ok(true) };
        let span = self.seats.runtime.claim_span();
        let key = format!("{:016x}", self.endpoint);
        let leased = self.seats.leases.edit(&key, |txn| {
            let (now, taken) = (txn.now, &mut txn.record.taken);
            taken.retain(|seat| seat.holder != *holder && seat.until.instant() > now);
            let free = taken.len() < limit as usize;
            if free {
                taken.push(EndpointSeat { holder: holder.clone(), until: stamp(now + span) });
            } else if taken.is_empty() {
                txn.delete_record();
            }
            free
        });
        leased.await
    }
}
