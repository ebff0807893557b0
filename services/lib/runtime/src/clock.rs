//! The only place that reads the host's clock.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;

/// The real clock, or a test clock that stands on a whole microsecond until it is moved.
#[derive(Clone, Default)]
pub struct Clock {
    stopped: Option<Arc<Mutex<Timestamp>>>,
    /// Nothing may depend on real time, so that a seed repeats its run.
    is_simulated: bool,
}

impl Clock {
    pub fn real() -> Self {
        Self::default()
    }

    pub fn stopped_at(instant: Timestamp) -> Self {
        Self { stopped: Some(Arc::new(Mutex::new(round_up(instant)))), is_simulated: false }
    }

    pub(crate) fn simulated(start: Timestamp) -> Self {
        Self { is_simulated: true, ..Self::stopped_at(start) }
    }

    pub fn is_test(&self) -> bool {
        self.stopped.is_some()
    }

    pub fn now(&self) -> Timestamp {
        self.stopped.as_ref().map_or_else(Self::wall, |instant| *instant.lock())
    }

    /// The real time even under a test clock, for what outsiders check against theirs: signatures and
    /// `Retry-After` dates.
    #[expect(clippy::disallowed_methods, reason = "this is the clock")]
    pub fn wall() -> Timestamp {
        Timestamp::now()
    }

    /// Waits in real time before something is tried again. A simulation only lets others go first.
    pub async fn pause(&self, length: Duration) {
        if self.is_simulated {
            tokio::task::yield_now().await;
        } else {
            tokio::time::sleep(length).await;
        }
    }

    /// The real time since `started`. In a simulation, work takes none.
    pub fn measure(&self, started: Instant) -> Duration {
        if self.is_simulated { Duration::ZERO } else { started.elapsed() }
    }

    /// Moves a test clock forward without running anything, as downtime does.
    pub fn skip_to(&self, instant: Timestamp) {
        if let Some(stopped) = &self.stopped {
            let mut now = stopped.lock();
            *now = round_up(instant).max(*now);
        }
    }
}

/// Timers are stored in microseconds. One that was rounded down would fire before its handler finds
/// anything due, and on a test clock it would do so for ever.
pub(crate) fn microsecond_up(instant: Timestamp) -> i64 {
    instant.as_microsecond() + i64::from(instant.subsec_nanosecond() % 1000 > 0)
}

/// A Unix microsecond as an instant. One that is out of range is never reached.
pub fn at_microsecond(microsecond: i64) -> Timestamp {
    Timestamp::from_microsecond(microsecond).unwrap_or(Timestamp::MAX)
}

pub(crate) fn round_up(instant: Timestamp) -> Timestamp {
    at_microsecond(microsecond_up(instant))
}
