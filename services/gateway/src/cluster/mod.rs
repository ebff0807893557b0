//! How Daybeat's processes find and call each other.
//!
//! Each replica announces itself on NATS every second, and is forgotten a few seconds after it stops.
//! The roster only says where calls go. No promise rests on it, since any replica can take any call.

mod dial;
mod gauges;
mod health;
mod key;
mod remote;
mod roster;

use std::{sync::Arc, time::Duration};

use daybeat_proto::calls::Service;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::MissedTickBehavior};
use tonic::transport::ClientTlsConfig;

pub use gauges::gauge_nats;
pub use key::PeerKey;
use remote::Remote;
use roster::Roster;

const BEAT: Duration = Duration::from_secs(1);

/// What a replica says of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Announcement {
    url: String,
    /// Drawn at each start.
    nonce: String,
    /// The gRPC services that it can answer now. None once it is leaving.
    services: Vec<String>,
    /// Shows that it knows the cluster's token.
    proof: String,
}

pub struct ClusterOptions {
    /// Where replicas announce themselves.
    pub subject: String,
    /// The admin token, which every process must have.
    pub token: String,
    /// Where the others reach this process.
    pub url: String,
    /// For calling replicas that announce an https URL.
    pub tls: ClientTlsConfig,
}

pub struct Cluster {
    roster: Arc<Roster>,
    own: watch::Sender<Announcement>,
    token: String,
}

impl Cluster {
    /// Starts listening for the other processes. This one offers nothing until [`Self::announce`].
    pub async fn join(nats: async_nats::Client, options: ClusterOptions) -> Result<Self, String> {
        let ClusterOptions { subject, token, url, tls } = options;
        let heard = nats.subscribe(subject.clone()).await;
        let heard = heard.map_err(|error| format!("cannot subscribe to {subject}: {error}"))?;
        let nonce = crate::new_secret();
        let mut own = Announcement { url, nonce, services: Vec::new(), proof: String::new() };
        own.proof = key::proof(&token, &own);
        let (own, to_say) = watch::channel(own);
        let roster = Arc::new(Roster::new(token.clone(), tls));
        tokio::spawn(keep_in_touch(nats, subject, heard, to_say, roster.clone()));
        // The others answer a newcomer at once. Work that began before that would find nobody to call.
        tokio::time::sleep(BEAT / 10).await;
        Ok(Self { roster, own, token })
    }

    /// What the other processes must show to call this one.
    pub fn key(&self) -> PeerKey {
        PeerKey::new(&self.token, &self.own.borrow())
    }

    /// The service `S`, on whichever replicas offer it.
    pub fn remote<S: Service + ?Sized>(&self, role: &'static str) -> Arc<S> {
        S::remote(Remote { roster: self.roster.clone(), service: S::NAME, role })
    }

    pub fn reaches(&self, service: &str) -> bool {
        self.roster.pick(service, None, &[]).is_some()
    }

    /// Tells the others which gRPC services to ask this process for.
    pub fn announce(&self, services: &[&str]) {
        self.own.send_if_modified(|own| {
            let is_news = own.services != services;
            own.services = services.iter().map(ToString::to_string).collect();
            own.proof = key::proof(&self.token, own);
            is_news
        });
    }
}

async fn keep_in_touch(
    nats: async_nats::Client,
    subject: String,
    mut heard: async_nats::Subscriber,
    mut own: watch::Receiver<Announcement>,
    roster: Arc<Roster>,
) {
    // Silence is counted in this loop's own beats, after reading what has arrived, so a process that
    // was held up itself does not take everyone else for gone.
    let mut beats = tokio::time::interval(BEAT);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            Some(message) = heard.next() => {
                // A newcomer is answered at once, so that it need not wait a beat to know everyone.
                let said = serde_json::from_slice(&message.payload);
                if !said.is_ok_and(|said| roster.hear(said)) {
                    continue;
                }
            }
            changed = own.changed() => if changed.is_err() { return },
            _ = beats.tick() => roster.beat(),
        }
        // What is said while NATS is away would be queued, and arrive stale.
        if nats.connection_state() == async_nats::connection::State::Connected {
            let said = serde_json::to_vec(&*own.borrow_and_update()).unwrap_or_default();
            let _ =
                tokio::time::timeout(BEAT / 10, nats.publish(subject.clone(), said.into())).await;
        }
    }
}
