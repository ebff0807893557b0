//! The replicas that have been heard from lately.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Once},
    time::Duration,
};

use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};

use super::{Announcement, PeerKey, dial, health::Health, key};

/// Beats of silence after which a replica is a last resort, and after which it is gone.
const DOUBTFUL: u8 = 2;
const GONE: u8 = 5;

pub struct Replica {
    pub channel: Channel,
    pub key: PeerKey,
    pub health: Health,
    /// Ends the calls that are waiting for it.
    pub gone: CancellationToken,
}

struct Listing {
    said: Announcement,
    silent_beats: u8,
    /// Each call under way holds a clone.
    replica: Arc<Replica>,
}

pub struct Roster {
    token: String,
    tls: ClientTlsConfig,
    by_url: RwLock<HashMap<String, Listing>>,
    warned: Once,
}

impl Roster {
    pub fn new(token: String, tls: ClientTlsConfig) -> Self {
        Self { token, tls, by_url: RwLock::default(), warned: Once::new() }
    }

    /// Returns whether the replica is new.
    pub fn hear(&self, said: Announcement) -> bool {
        if said.proof != key::proof(&self.token, &said) {
            let warn =
                || tracing::warn!(url = said.url, "ignoring a replica with another DAYBEAT_TOKEN");
            self.warned.call_once(warn);
            return false;
        }
        if let Some(known) = self.by_url.write().get_mut(&said.url)
            && known.said.nonce == said.nonce
        {
            (known.said, known.silent_beats) = (said, 0);
            return false;
        }
        let channel = match self.channel_to(&said.url) {
            Ok(channel) => channel,
            Err(error) => {
                tracing::warn!(url = said.url, ?error, "cannot use a replica's address");
                return false;
            }
        };
        tracing::debug!(url = said.url, "found a replica");
        let key = PeerKey::new(&self.token, &said);
        let replica =
            Replica { channel, key, health: Health::default(), gone: CancellationToken::new() };
        let listing = Listing { said, silent_beats: 0, replica: Arc::new(replica) };
        // Answering a replica that took over an address could go on for ever, if two claim it.
        self.by_url.write().insert(listing.said.url.clone(), listing).is_none()
    }

    pub fn beat(&self) {
        let mut by_url = self.by_url.write();
        by_url.retain(|url, listing| {
            listing.silent_beats += 1;
            if listing.silent_beats < GONE {
                return true;
            }
            if !listing.said.services.is_empty() {
                tracing::warn!(url, "a replica has gone silent");
            }
            listing.replica.gone.cancel();
            false
        });
        metrics::gauge!("daybeat_replicas_known").set(by_url.len() as f64);
    }

    /// A replica of `service`. For one `record` every process picks the same, and only that record's
    /// share moves when replicas come and go. Otherwise it is the one with the fewest calls under way.
    /// Either way, one that is not answering is a last resort.
    pub fn pick(
        &self,
        service: &str,
        record: Option<&str>,
        tried: &[Arc<Replica>],
    ) -> Option<Arc<Replica>> {
        let by_url = self.by_url.read();
        let able = by_url.values().filter(|listing| {
            listing.said.services.iter().any(|offered| offered == service)
                && !tried.iter().any(|tried| Arc::ptr_eq(tried, &listing.replica))
        });
        let best = able.min_by_key(|Listing { replica, silent_beats, said }| {
            let is_doubtful = replica.health.is_doubtful() || *silent_beats > DOUBTFUL;
            let hasher = BuildHasherDefault::<DefaultHasher>::new();
            match record {
                Some(record) => (is_doubtful, 0, hasher.hash_one((record, &said.url))),
                None => (is_doubtful, Arc::strong_count(replica), rand::random()),
            }
        });
        best.map(|listing| listing.replica.clone())
    }

    fn channel_to(&self, url: &str) -> Result<Channel, tonic::transport::Error> {
        let mut endpoint = Endpoint::from_shared(url.to_owned())?
            .http2_keep_alive_interval(Duration::from_secs(5))
            .keep_alive_timeout(Duration::from_secs(5));
        if url.starts_with("https:") {
            endpoint = endpoint.tls_config(self.tls.clone())?;
        }
        Ok(dial::lazily(&endpoint))
    }
}
