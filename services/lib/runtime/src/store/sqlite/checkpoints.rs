//! Copies the log into the database beside the writer, which would otherwise stop for it.

use std::{
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    time::{Duration, Instant},
};

use super::database::{Database, LOG_PAGES};

/// The writer's own checkpoint at [`LOG_PAGES`] is left with about this much.
const HEAD_START: i64 = 1600;
/// Only a burst gains from a long log. One that fills slowly is kept to about this.
const CALM_PAGES: i64 = 2000;
const BURST: Duration = Duration::from_secs(5);

pub struct Prompter {
    /// Each says whether the log is still short.
    prompts: SyncSender<bool>,
    /// One checkpoint for each filling of the log: more would write the same pages again.
    is_prompted: bool,
    /// When the log was last short, or copied.
    calm_at: Instant,
}

pub struct Checkpointer(Receiver<bool>);

pub fn pair() -> (Prompter, Checkpointer) {
    let (prompts, prompted) = sync_channel(1);
    (Prompter { prompts, is_prompted: false, calm_at: Instant::now() }, Checkpointer(prompted))
}

impl Prompter {
    pub fn after_commit(&mut self, database: &Database) {
        if self.is_due(database.log_pages(), Instant::now()) {
            let _ = self.prompts.try_send(!self.is_prompted);
        }
    }

    fn is_due(&mut self, pages: i64, now: Instant) -> bool {
        let (is_long, is_nearly_full) = (pages >= CALM_PAGES, pages >= LOG_PAGES - HEAD_START);
        let was_prompted = std::mem::replace(&mut self.is_prompted, is_nearly_full);
        let is_due = (is_nearly_full && !was_prompted) || (is_long && now - self.calm_at >= BURST);
        if is_due || !is_long {
            self.calm_at = now;
        }
        is_due
    }
}

impl Checkpointer {
    /// Returns when the prompter is gone.
    pub fn run(self, database: &Database) {
        for is_short in self.0 {
            // Nothing depends on it: what it leaves undone falls to the writer.
            if let Err(error) = database.checkpoint(is_short) {
                tracing::debug!(%error, "a checkpoint failed");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size of the log at its first checkpoint, with a commit each 10 ms.
    fn first_checkpoint(pages_a_commit: i64) -> Option<i64> {
        let (mut prompter, start) = (pair().0, Instant::now());
        let sizes = (0..).map(|commit| (commit * pages_a_commit, commit as u64 * 10));
        let mut sizes = sizes.take_while(|(pages, _)| *pages < LOG_PAGES);
        let due =
            sizes.find(|(pages, at)| prompter.is_due(*pages, start + Duration::from_millis(*at)));
        due.map(|(pages, _)| pages)
    }

    #[test]
    fn only_a_burst_fills_the_log() {
        assert_eq!(first_checkpoint(1), Some(2499));
        assert_eq!(first_checkpoint(400), Some(30_400));
    }
}
