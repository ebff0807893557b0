//! What only the embedded back end has: a directory, a test clock, and so the sweep of history.

use std::{os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use daybeat_runtime::{
    Clock, Records, Result, Runtime, Timer,
    history::{Fate, Sweeper},
    store::Write,
};
use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use tonic::{Code, Status};

use crate::support::*;

const START: &str = "2027-01-04T00:00:00Z";

fn hour(hours: i64) -> Timestamp {
    START.parse::<Timestamp>().unwrap() + SignedDuration::from_hours(hours)
}

fn refusal(directory: &Path, clock: Clock) -> String {
    Runtime::embedded(directory, clock).err().expect("a refusal").to_string()
}

#[tokio::test]
async fn a_directory_is_private_and_serves_one_server() {
    let parent = TempDir::new().unwrap();
    let directory = parent.path().join("data");
    let first = Runtime::embedded(&directory, Clock::real()).unwrap();
    assert!(refusal(&directory, Clock::real()).contains("another Daybeat is already running"));
    commit(&first, [put(NOTES, "a", "")]).await.unwrap();
    for file in directory.read_dir().unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_runtime_that_never_started_is_freed_by_a_stop() {
    let runtime = Runtime::for_test(START);
    let _reports = (clear_timers(&runtime), follow(&runtime, "reader", &["thing.made"]));
    runtime.keep_history(NOTES, ByHour);
    let store = Arc::downgrade(runtime.store());
    runtime.stop();
    drop(runtime);
    assert!(store.upgrade().is_none());
}

#[test]
fn data_that_cannot_be_read_is_refused() {
    let directory = TempDir::new().unwrap();
    let file = directory.path().join("daybeat.db");
    drop(Runtime::embedded(directory.path(), Clock::real()).unwrap());
    rusqlite::Connection::open(&file).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    assert!(refusal(directory.path(), Clock::real()).contains("format 99"));

    std::fs::write(&file, "not a database ".repeat(100)).unwrap();
    assert!(refusal(directory.path(), Clock::real()).contains("is not Daybeat's"));
}

#[tokio::test]
async fn a_test_clock_keeps_to_its_own_data_and_resumes_at_the_later_time() {
    let (real, rehearsed) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let runtime = Runtime::embedded(real.path(), Clock::real()).unwrap();
    assert_eq!(runtime.advance(hour(1)).await.unwrap_err().code(), Code::FailedPrecondition);
    drop(runtime);
    assert!(refusal(real.path(), Clock::stopped_at(hour(0))).contains("runs on the real clock"));

    let open = |at| Runtime::embedded(rehearsed.path(), Clock::stopped_at(hour(at))).unwrap();
    let runtime = open(0);
    assert_eq!(runtime.advance(hour(5)).await.unwrap_err().code(), Code::FailedPrecondition);
    let running = runtime.start().await.unwrap();
    runtime.advance(hour(5)).await.unwrap();
    assert_eq!(runtime.advance(hour(4)).await.unwrap_err().code(), Code::InvalidArgument);
    runtime.stop();
    running.await.unwrap();
    drop(runtime);

    assert_eq!([1, 9, 1].map(|flag| open(flag).now()), [5, 9, 9].map(hour));
    assert!(refusal(rehearsed.path(), Clock::real()).contains("made under a test clock"));
}

#[tokio::test]
async fn advancing_runs_everything_in_order_at_its_own_instant() {
    let runtime = Runtime::for_test(START);
    let records = Arc::new(Records::<u64>::new(&runtime, THINGS));
    let (report, mut seen) = Seen::new();
    let clock = runtime.clock().clone();
    runtime.subscribe("reader", &["thing.made"], move |event| {
        report.send((event.key, clock.now())).unwrap();
        async { Ok(()) }
    });
    runtime.on_timer(THINGS, 4, move |key| {
        let records = records.clone();
        async move {
            let again = records.update(&key, |txn| {
                txn.publish("thing.made", &key);
                txn.timer = Some(Timer::at(txn.now + SignedDuration::from_hours(3)));
                Box::pin(async { Ok(()) })
            });
            again.await
        }
    });
    runtime.start().await.unwrap();
    let writes = [timed("b", Timer::at(hour(2))), timed("a", Timer::at(hour(0)))];
    commit(&runtime, writes).await.unwrap();

    runtime.advance(hour(6)).await.unwrap();
    for (key, at) in [("a", 0), ("b", 2), ("a", 3), ("b", 5), ("a", 6)] {
        assert_eq!(seen.next().await, (key.to_owned(), hour(at)));
    }
    seen.assert_no_more();
}

#[tokio::test]
async fn a_timer_between_microseconds_does_not_fire_early() {
    let runtime = Runtime::for_test(START);
    let mut fired = clear_timers(&runtime);
    runtime.start().await.unwrap();
    let due = hour(1) + SignedDuration::from_nanos(1);
    commit(&runtime, [timed("a", Timer::at(due))]).await.unwrap();
    runtime.advance(hour(1)).await.unwrap();
    fired.assert_no_more();
    runtime.advance(due).await.unwrap();
    assert_eq!(fired.next().await, "a");
    runtime.advance(Timestamp::MAX).await.unwrap();
}

#[tokio::test]
async fn failing_work_stops_the_test_clock_and_says_why() {
    let runtime = Runtime::for_test(START);
    runtime.on_timer(THINGS, 1, |_| async { Err(Status::unavailable("out of tea")) });
    runtime.start().await.unwrap();
    commit(&runtime, [timed("a", Timer::at(hour(2)))]).await.unwrap();
    assert!(runtime.advance(hour(5)).await.unwrap_err().message().contains("out of tea"));
    assert_eq!(runtime.now(), hour(2));
}

/// Keeps 100 hours. A key is the hour of its row, and each row owns the thing with that key.
struct ByHour;

#[async_trait::async_trait]
impl Sweeper for ByHour {
    async fn keep_for(&self) -> Result<SignedDuration> {
        Ok(SignedDuration::from_hours(100))
    }

    async fn fate(&self, key: &str, value: &[u8], horizon: Timestamp) -> Result<Fate> {
        Ok(match value {
            _ if hour(key.parse().unwrap()) >= horizon => Fate::Young,
            b"needed" => Fate::Keep,
            _ => Fate::Remove(vec![Write::delete(THINGS, key)]),
        })
    }
}

async fn with_history(hours: std::ops::Range<i64>) -> Runtime {
    let runtime = Runtime::for_test(START);
    runtime.keep_history(NOTES, ByHour);
    runtime.start().await.unwrap();
    for key in hours.map(|hour| hour.to_string()) {
        let value = if key == "-400" { "needed" } else { "" };
        commit(&runtime, [put(NOTES, &key, value), put(THINGS, &key, "")]).await.unwrap();
    }
    runtime
}

#[tokio::test]
async fn old_history_goes_with_its_belongings() {
    let runtime = with_history(-600..-90).await;
    runtime.advance(hour(6)).await.unwrap();
    for table in [NOTES, THINGS] {
        assert_eq!(keys(&runtime, table).await, ["-400", "-94", "-93", "-92", "-91"]);
    }
}

/// Each row owns 600 things, and "revived" is written to just after it has been judged.
struct Overtaken(Runtime);

fn things_of(key: &str) -> impl Iterator<Item = String> {
    (0..600).map(move |number| format!("{key} {number}"))
}

#[async_trait::async_trait]
impl Sweeper for Overtaken {
    async fn keep_for(&self) -> Result<SignedDuration> {
        Ok(SignedDuration::ZERO)
    }

    async fn fate(&self, key: &str, value: &[u8], _: Timestamp) -> Result<Fate> {
        if value == b"needed" {
            return Ok(Fate::Keep);
        }
        if key == "revived" {
            commit(&self.0, [put(NOTES, key, "needed")]).await?;
        }
        Ok(Fate::Remove(things_of(key).map(|key| Write::delete(THINGS, key)).collect()))
    }
}

#[tokio::test]
async fn a_row_that_changes_during_the_sweep_keeps_all_its_belongings() {
    let runtime = Runtime::for_test(START);
    runtime.keep_history(NOTES, Overtaken(runtime.clone()));
    runtime.start().await.unwrap();
    for key in ["old", "revived"] {
        let things = things_of(key).map(|key| put(THINGS, &key, ""));
        commit(&runtime, things.chain([put(NOTES, key, "")])).await.unwrap();
    }
    runtime.advance(hour(6)).await.ok();
    assert_eq!(keys(&runtime, NOTES).await, ["revived"]);
    for key in things_of("revived") {
        assert!(row(&runtime, THINGS, &key).await.is_some(), "{key}");
    }
}

#[tokio::test]
async fn a_jump_of_the_clock_purges_nothing_and_real_downtime_is_caught_up() {
    let runtime = with_history(-3..0).await;
    runtime.clock().skip_to(hour(10_000));
    runtime.advance(hour(10_012)).await.unwrap();
    assert_eq!(keys(&runtime, NOTES).await.len(), 3);
    runtime.advance(hour(10_048)).await.unwrap();
    assert!(keys(&runtime, NOTES).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handler_reads_the_cached_rows_of_the_commit_that_fired_it() {
    let runtime = Runtime::for_test(START);
    let ((report, mut found), own) = (Seen::new(), runtime.clone());
    runtime.on_timer(NOTES, 8, move |key| {
        let (own, report) = (own.clone(), report.clone());
        async move {
            if row(&own, NOTES, &key).await.is_some() {
                let _ = report.send(row(&own, THINGS, &key).await.is_some());
            }
            Ok(commit(&own, [Write::delete(NOTES, &key)]).await?)
        }
    });
    runtime.start().await.unwrap();
    for key in (0..500).map(|number| number.to_string()) {
        // This puts its absence in the cache. The filler keeps the writer from mending that at once.
        assert!(row(&runtime, THINGS, &key).await.is_none());
        let filler = (0..20).map(|number| put(THINGS, &format!("filler {number}"), ""));
        let due = Write { timer: Some(Timer::at(hour(0))), ..put(NOTES, &key, "") };
        commit(&runtime, filler.chain([due, put(THINGS, &key, "")])).await.unwrap();
    }
    for _ in 0..500 {
        assert!(found.next().await);
    }
}
