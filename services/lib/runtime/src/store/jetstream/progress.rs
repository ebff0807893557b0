//! Keeps work from running ahead of the rows that it is about.
//!
//! A consumer may be led by another server than its stream, and that one can apply a commit first.
//! A firing would then find no row at the stream's leader, and an event would find the old one.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;
use tokio::sync::Mutex;

use super::{
    JetStream,
    link::{DEADLINE, Pauses, in_time},
};
use crate::store::StoreError;

/// The highest sequence that a leader has answered with. Its successors have that too.
#[derive(Default)]
pub struct Progress {
    applied: AtomicU64,
    /// One answer usually serves all who wait.
    asking: Mutex<()>,
}

impl Progress {
    pub fn note(&self, sequence: u64) {
        self.applied.fetch_max(sequence, Ordering::Relaxed);
    }

    fn covers(&self, sequence: u64) -> bool {
        self.applied.load(Ordering::Relaxed) >= sequence
    }
}

impl JetStream {
    /// Returns once reads see the whole commit that stored `sequence`.
    pub(super) async fn catch_up_with(&self, sequence: u64) -> Result<(), StoreError> {
        if self.progress.covers(sequence) {
            return Ok(());
        }
        in_time(async {
            let _turn = self.progress.asking.lock().await;
            let mut pauses = Pauses::within(DEADLINE);
            while !self.progress.covers(sequence) {
                self.ask_leader(json!({ "last_by_subj": ">", "no_hdr": true })).await?;
                if !self.progress.covers(sequence) {
                    let behind = "the leader of the data is behind the other NATS servers";
                    pauses.wait_or(StoreError::Unavailable(behind.to_owned())).await?;
                }
            }
            Ok(())
        })
        .await
    }
}
