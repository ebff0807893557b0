//! How a replica has been answering this process. That it announces itself says nothing of that.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A replica that has calls under way and has answered none for this long is a last resort.
const STALL: Duration = Duration::from_secs(1);
/// So is one that has failed, for a time that doubles with each failure in a row.
const FIRST_REST: Duration = Duration::from_secs(5);
const LONGEST_REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    under_way: usize,
    /// Since when it has had calls under way and answered none.
    quiet_since: Option<Instant>,
    /// The start and length of the rest after its last failure, unless it has answered since.
    rest: Option<(Instant, Duration)>,
}

impl State {
    fn is_stalled(&self) -> bool {
        self.quiet_since.is_some_and(|since| since.elapsed() >= STALL)
    }

    fn is_resting(&self) -> bool {
        self.rest.is_some_and(|(since, length)| since.elapsed() < length)
    }

    fn fail(&mut self) {
        if !self.is_resting() {
            let length = self.rest.map_or(FIRST_REST, |(_, last)| LONGEST_REST.min(2 * last));
            self.rest = Some((Instant::now(), length));
        }
    }
}

impl Health {
    pub fn is_doubtful(&self) -> bool {
        let state = self.0.lock();
        state.is_stalled() || state.is_resting()
    }

    /// Counts a call as under way until the result is dropped.
    pub fn await_answer(&self) -> Awaited<'_> {
        let mut state = self.0.lock();
        state.under_way += 1;
        state.quiet_since.get_or_insert_with(Instant::now);
        Awaited(self)
    }

    pub fn note_answer(&self) {
        let mut state = self.0.lock();
        (state.quiet_since, state.rest) = ((state.under_way > 0).then(Instant::now), None);
    }

    pub fn note_failure(&self) {
        self.0.lock().fail();
    }
}

pub struct Awaited<'a>(&'a Health);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        // Its callers giving up must not make a stalled replica look well.
        if state.is_stalled() {
            state.fail();
        }
        state.under_way -= 1;
        if state.under_way == 0 {
            state.quiet_since = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advance(health: &Health, by: Duration) {
        let mut state = health.0.lock();
        state.quiet_since = state.quiet_since.map(|since| since - by);
        state.rest = state.rest.map(|(since, length)| (since - by, length));
    }

    #[test]
    fn a_slow_call_among_answered_ones_is_no_stall_and_an_abandoned_stall_is_a_failure() {
        let health = Health::default();
        let slow = health.await_answer();
        for _ in 0..4 {
            advance(&health, STALL / 2);
            assert!(!health.is_doubtful());
            health.note_answer();
        }
        advance(&health, STALL);
        assert!(health.is_doubtful());
        drop(slow);
        assert!(health.is_doubtful());
        health.note_answer();
        advance(&health, STALL);
        assert!(!health.is_doubtful());
    }

    #[test]
    fn rests_double_up_to_a_minute_and_failures_at_one_time_count_once() {
        let health = Health::default();
        for seconds in [5, 10, 20, 40, 60, 60] {
            health.note_failure();
            health.note_failure();
            advance(&health, Duration::from_secs(seconds - 1));
            assert!(health.is_doubtful());
            advance(&health, Duration::from_secs(1));
            assert!(!health.is_doubtful());
        }
    }
}
