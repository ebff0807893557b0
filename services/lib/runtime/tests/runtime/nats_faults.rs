//! Servers and replicas that die or freeze.

use std::{cell::Cell, collections::HashSet, sync::mpsc, thread, time::Duration};

use daybeat_runtime::{
    Records, Runtime, Table,
    store::{Commit, StoreError, Write},
    testing::NatsCluster,
};
use futures::{StreamExt, future::join_all, stream};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tonic::Code;

use crate::{records::count, support::*, work::hold_timers};

async fn healthy_again(runtime: &Runtime) {
    let recover = async { while commit(runtime, [put(NOTES, "probe", "")]).await.is_err() {} };
    timeout(2 * PATIENCE, recover).await.expect("commits to resume");
}

#[tokio::test]
async fn no_change_is_lost_or_made_twice_while_servers_fail() {
    let servers = NatsCluster::start().await;
    let open = async || Runtime::on_nats(servers.options()).await.unwrap();
    let (runtime, other) = (open().await, open().await);
    let (mut fired, mut events) =
        (clear_timers(&runtime), follow(&runtime, "reader", &["thing.made"]));
    runtime.start().await.unwrap();
    let replicas = [Records::new(&runtime, THINGS), Records::new(&other, THINGS)];
    let over = Cell::new(false);

    let caller = async |number: usize| {
        let (mut answers, mut doubtful) = (Vec::new(), 0);
        while !over.get() {
            match count(&replicas[number % 2], "a").await {
                Ok(answer) => answers.push(answer),
                Err(error) if error.code() == Code::Unavailable => doubtful += 1,
                Err(error) => panic!("{error}"),
            }
            sleep(Duration::from_millis(20)).await;
        }
        (answers, doubtful)
    };
    let faults = async {
        for fault in ["kill", "freeze", "restart"] {
            commit(&runtime, [timed(fault, in_millis(2000))]).await.unwrap();
            let leader = servers.leader("DAYBEAT_RECORDS").await;
            match fault {
                "kill" => servers.kill(leader),
                "freeze" => servers.freeze(leader),
                _ => {
                    servers.kill_all();
                    servers.revive().await;
                }
            }
            healthy_again(&runtime).await;
            assert_eq!(fired.next().await, fault);
            publish(&runtime, "thing.made", fault).await;
            while events.next().await != fault {}
            if fault == "freeze" {
                servers.thaw(leader);
            }
            servers.revive().await;
            healthy_again(&runtime).await;
        }
        over.set(true);
    };
    let (callers, ()) = tokio::join!(join_all((0..4).map(caller)), faults);

    let (answers, doubtful): (Vec<_>, Vec<u64>) = callers.into_iter().unzip();
    let (answers, doubtful) = (answers.concat(), doubtful.iter().sum::<u64>());
    let total = replicas[0].get("a").await.unwrap().unwrap();
    assert_eq!(answers.iter().collect::<HashSet<_>>().len(), answers.len());
    assert!(answers.iter().all(|answer| *answer <= total));
    assert!(doubtful > 0 && total <= answers.len() as u64 + doubtful);
}

#[tokio::test]
async fn a_commit_that_timed_out_and_landed_is_not_called_a_conflict() {
    let server = NatsCluster::with(1, "").await;
    let runtime = Runtime::on_nats(server.options()).await.unwrap();
    server.freeze(0);
    let outcome = commit(&runtime, [put(NOTES, "a", ""), expecting(0, put(THINGS, "a", ""))]).await;
    server.thaw(0);
    assert!(matches!(outcome, Err(StoreError::Unavailable(_))), "{outcome:?}");
    healthy_again(&runtime).await;
    assert!(row(&runtime, THINGS, "a").await.is_some());
}

#[tokio::test]
async fn without_nats_calls_fail_promptly_and_leave_nothing_behind() {
    let server = NatsCluster::with(1, "").await;
    let runtime = Runtime::on_nats(server.options()).await.unwrap();
    server.kill_all();
    assert!(!runtime.store().is_healthy().await);
    let calls = join_all((0..2000).map(|_| commit(&runtime, [put(THINGS, "a", "")])));
    let outcomes = timeout(Duration::from_secs(10), calls).await.unwrap();
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(StoreError::Unavailable(_)))));

    server.revive().await;
    healthy_again(&runtime).await;
    assert!(runtime.store().is_healthy().await);
    assert_eq!(row(&runtime, THINGS, "a").await, None);
}

#[tokio::test]
async fn work_leaves_a_frozen_replica_and_stays_with_a_slow_one() {
    let servers = NatsCluster::start().await;
    let slow = Runtime::on_nats(servers.options()).await.unwrap();
    let (mut at_slow, _permits) = hold_timers(&slow, 1);
    slow.start().await.unwrap();
    commit(&slow, [timed("slow", in_millis(0))]).await.unwrap();
    assert_eq!(at_slow.next().await, "slow");

    // This replica has one thread, which its handler blocks.
    let (report, mut at_frozen) = Seen::new();
    let (thaw, thawed) = mpsc::channel::<()>();
    let options = servers.options();
    let frozen = async move {
        let (runtime, thawed) =
            (Runtime::on_nats(options).await.unwrap(), parking_lot::Mutex::new(thawed));
        let own = runtime.clone();
        runtime.on_timer(THINGS, 1, move |key| {
            report.send(key).unwrap();
            let _ = thawed.lock().recv();
            own.stop();
            async { Ok(()) }
        });
        runtime.start().await.unwrap().await.unwrap();
    };
    thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(frozen)
    });
    commit(&slow, [timed("frozen", in_millis(0))]).await.unwrap();
    assert_eq!(at_frozen.next().await, "frozen");
    let froze = Instant::now();

    let spare = Runtime::on_nats(servers.options()).await.unwrap();
    let mut at_spare = clear_timers(&spare);
    spare.start().await.unwrap();
    assert_eq!(at_spare.next().await, "frozen");
    assert!(froze.elapsed() < Duration::from_secs(15));
    commit(&spare, [timed("last", in_millis(0))]).await.unwrap();
    assert_eq!(at_spare.next().await, "last");
    at_spare.assert_no_more();
    drop(thaw);
}

#[tokio::test]
async fn lost_firings_and_consumers_are_made_again() {
    let server = NatsCluster::with(1, "").await;
    let runtime = Runtime::on_nats(server.options()).await.unwrap();
    commit(&runtime, [timed("lost", in_millis(-100_000)), timed("far", in_millis(9_000_000))])
        .await
        .unwrap();
    let firings = json!({ "filter": "daybeat.store.due.>" });
    assert_eq!(operate(&runtime, "STREAM.PURGE.DAYBEAT_RECORDS", firings).await["purged"], 1);
    let mut fired = clear_timers(&runtime);
    runtime.start().await.unwrap();

    let delete = "CONSUMER.DELETE.DAYBEAT_RECORDS.timers_things_ordinary";
    assert_eq!(operate(&runtime, delete, Value::Null).await["success"], true);
    commit(&runtime, [timed("new", in_millis(0))]).await.unwrap();
    assert_eq!(fired.next().await, "new");

    let rescans = Table::new("rescans");
    assert!(row(&runtime, rescans, "things").await.unwrap().timer.is_some());
    commit(&runtime, [Write { table: rescans, ..timed("things", in_millis(0)) }]).await.unwrap();
    assert_eq!(fired.next().await, "lost");
    fired.assert_no_more();
}

#[tokio::test]
async fn a_firing_that_comes_too_early_arms_its_timer_again() {
    let server = NatsCluster::with(1, "").await;
    let runtime = Runtime::on_nats(server.options()).await.unwrap();
    let mut fired = clear_timers(&runtime);
    commit(&runtime, [timed("a", in_millis(0))]).await.unwrap();
    let timer = in_millis(2000);
    commit(&runtime, [timed("a", timer)]).await.unwrap();
    let schedules = json!({ "filter": "daybeat.store.timer.>" });
    assert_eq!(operate(&runtime, "STREAM.PURGE.DAYBEAT_RECORDS", schedules).await["purged"], 1);
    runtime.start().await.unwrap();
    assert_eq!(fired.next().await, "a");
    assert!(runtime.now() >= timer.at);
}

async fn lead_elsewhere(runtime: &Runtime, consumer: &str, unwanted: usize) {
    let name = format!("DAYBEAT_RECORDS.{consumer}");
    let elect = async {
        loop {
            let info = operate(runtime, &format!("CONSUMER.INFO.{name}"), Value::Null).await;
            match info["cluster"]["leader"].as_str() {
                Some(leader) if leader != format!("n{unwanted}") => return,
                Some(_) => {
                    let step_down = format!("CONSUMER.LEADER.STEPDOWN.{name}");
                    operate(runtime, &step_down, Value::Null).await;
                }
                None => {}
            }
            sleep(Duration::from_millis(200)).await;
        }
    };
    timeout(PATIENCE, elect).await.expect("another server to lead the consumer")
}

#[tokio::test(flavor = "multi_thread")]
async fn work_waits_for_a_leader_that_is_behind_its_consumer() {
    const BURST: usize = 2000;
    let servers = NatsCluster::start().await;
    let open = async || Runtime::on_nats(servers.options()).await.unwrap();
    let (writers, worker) = (join_all((0..4).map(|_| open())).await, open().await);
    let ((report, mut found), own) = (Seen::new(), worker.clone());
    worker.subscribe("reader", &["thing.made"], move |event| {
        let (own, report) = (own.clone(), report.clone());
        async move {
            let row = own.store().get(NOTES, &event.key).await?;
            report.send((event.key, row.is_some())).unwrap();
            Ok(())
        }
    });
    worker.start().await.unwrap();
    let leader = servers.leader("DAYBEAT_RECORDS").await;
    lead_elsewhere(&worker, "events_reader", leader).await;

    let make = async |number: usize| {
        let (key, writer) = (number.to_string(), &writers[number % writers.len()]);
        let (writes, events) = (vec![put(NOTES, &key, "")], vec![event("thing.made", &key)]);
        let commit = Commit { at: writer.now(), writes, events };
        while writer.store().commit(commit.clone()).await.is_err() {}
    };
    let burst = stream::iter(0..BURST).for_each_concurrent(64, make);
    // A server applies no commit while it searches its subjects for one of its own clients.
    let at_leader = async_nats::connect(&servers.urls()[leader]).await.unwrap();
    let searches = vec!["daybeat.store.*.*.*.*.absent"; 60];
    let search = json!({ "multi_last": searches }).to_string();
    let hinder = stream::repeat(()).for_each_concurrent(4, async |()| {
        let _ =
            at_leader.request("$JS.API.DIRECT.GET.DAYBEAT_RECORDS", search.clone().into()).await;
    });
    tokio::select! { () = burst => {}, () = hinder => {} }
    let mut handled = HashSet::new();
    while handled.len() < BURST {
        let (key, is_there) = found.next().await;
        assert!(is_there, "the event of {key} came before its row");
        handled.insert(key);
    }
}
