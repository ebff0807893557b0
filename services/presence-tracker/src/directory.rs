//! Who goes by a name or a mail address that is no alias. Finding out takes a walk over everyone, so
//! calls share walks, and the answers are kept for a while.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};

use daybeat_proto::records::v1::PersonRecord;
use daybeat_runtime::{Result, Runtime};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use crate::policy::profile::{alias_key, other_names};
use crate::tracker::PEOPLE;

/// How long another replica's change to a person can go unnoticed.
const KEPT_FOR: SignedDuration = SignedDuration::from_mins(1);

/// At most two people for each name.
type Holders = HashMap<String, Vec<String>>;

#[derive(Default)]
pub struct Directory {
    /// The names that calls are waiting for.
    wanted: Mutex<HashSet<String>>,
    has_changed: AtomicBool,
    /// Only names that were asked for, and since when. It is held during a walk.
    known: tokio::sync::Mutex<(Holders, Timestamp)>,
}

impl Directory {
    pub fn note_change(&self) {
        self.has_changed.store(true, Ordering::SeqCst);
    }

    /// The people whom `names` stand for. A name that two people share stands for neither.
    pub async fn people(&self, runtime: &Runtime, names: &[String]) -> Result<Vec<String>> {
        let keys: Vec<_> = names.iter().map(|name| alias_key(name)).collect();
        self.wanted.lock().extend(keys.iter().cloned());
        let (known, since) = &mut *self.known.lock().await;
        let now = runtime.now();
        if self.has_changed.swap(false, Ordering::SeqCst)
            || now.duration_since(*since).abs() >= KEPT_FOR
        {
            (*known, *since) = (Holders::new(), now);
        }
        let mut wanted = std::mem::take(&mut *self.wanted.lock());
        wanted.extend(keys.iter().cloned());
        wanted.retain(|key| !known.contains_key(key));
        if !wanted.is_empty() {
            known.extend(look_up(runtime, wanted).await?);
        }
        let holders = keys.iter().filter_map(|key| known.get(key));
        Ok(holders.filter(|ids| ids.len() == 1).flatten().cloned().collect())
    }
}

async fn look_up(runtime: &Runtime, wanted: HashSet<String>) -> Result<Holders> {
    let mut found: Holders = wanted.into_iter().map(|key| (key, Vec::new())).collect();
    let mut cursor = 0;
    while let Some(people) = runtime.next_rows::<PersonRecord>(PEOPLE, &mut cursor).await? {
        for (id, record) in people {
            for name in other_names(&record.identity.unwrap_or_default()) {
                if let Some(holders) = found.get_mut(&alias_key(name))
                    && holders.len() < 2
                    && !holders.contains(&id)
                {
                    holders.push(id.clone());
                }
            }
        }
    }
    Ok(found)
}
