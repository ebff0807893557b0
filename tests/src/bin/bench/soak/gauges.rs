//! What Daybeat holds during the soak, and whether that grows.

use std::{
    fs,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{deployment::Deployment, percentile};

/// Shares of the run. The early part begins once the kills are over and the caches have filled.
const EARLY: Range<f64> = 0.3..0.5;
const LATE: Range<f64> = 0.8..1.1;
/// The late median may be this many times the early one.
const MOST_GROWTH: f64 = 1.1;
/// For each process, since pooled connections come and go.
const SPARE_HANDLES: f64 = 2.0;
/// For each process, in MiB, since the allocator and a new thread take memory in steps of about that.
const SPARE_MEMORY: f64 = 2.0;
const MIB: f64 = 1024.0 * 1024.0;

struct Sample {
    progress: f64,
    at: Instant,
    cpu_time: Duration,
    memory: f64,
    /// Without the code, which the kernel drops at will, and so could hide a leak.
    own_memory: f64,
    handles: f64,
    disk: f64,
    /// Without SQLite's log, whose size would hide a slow leak.
    records: f64,
}

#[derive(Default)]
pub struct Gauges {
    samples: Vec<Sample>,
    processes: usize,
}

impl Gauges {
    pub async fn sample(&mut self, progress: f64, daybeat: &Deployment) -> Result<()> {
        let processes = daybeat.processes();
        let [disk, records] = stored_bytes(daybeat).await?.map(|bytes| bytes as f64 / MIB);
        let sample = Sample {
            progress,
            at: Instant::now(),
            cpu_time: daybeat.cpu_time(),
            memory: processes.iter().map(|process| process.memory()).sum(),
            own_memory: processes.iter().map(|process| process.own_memory()).sum(),
            handles: processes.iter().map(|process| process.handles() as f64).sum(),
            disk,
            records,
        };
        let Sample { own_memory, handles, .. } = sample;
        eprintln!(
            "{:3.0}%: {own_memory:.1} MiB besides code, {handles} handles, {disk:.2} MiB on disk",
            progress * 100.0
        );
        self.processes = processes.len();
        self.samples.push(sample);
        Ok(())
    }

    pub fn check(&self, has_retention: bool) -> Result<()> {
        let [early, late] = [EARLY, LATE].map(|part| {
            self.samples.iter().filter(|it| part.contains(&it.progress)).collect::<Vec<_>>()
        });
        ensure!(!early.is_empty() && !late.is_empty(), "too few samples: give more --minutes");
        let (first, last) = (early[0], late[late.len() - 1]);
        let load = (last.cpu_time - first.cpu_time).div_duration_f64(last.at - first.at);
        println!("  Daybeat used {:.1}% of one core", load * 100.0);

        println!("  {:<32}{:>10}{:>10}{:>10}", "median", "early", "late", "limit");
        let mut grown = Vec::new();
        let mut judge = |name, gauge: fn(&Sample) -> f64, spare: Option<f64>| {
            let [early, late] = [&early, &late]
                .map(|part| percentile(&part.iter().map(|it| gauge(it)).collect::<Vec<_>>(), 50));
            let limit = spare.map(|spare| early * MOST_GROWTH + spare);
            let shown = limit.map_or("none".to_owned(), |limit| format!("{limit:.2}"));
            println!("  {name:<32}{early:>10.2}{late:>10.2}{shown:>10}");
            grown.extend(limit.filter(|limit| late > *limit).map(|_| name));
        };
        let for_each_process = |spare: f64| Some(spare * self.processes as f64);
        judge("resident memory, MiB", |it| it.memory, for_each_process(SPARE_MEMORY));
        judge("of that not code, MiB", |it| it.own_memory, for_each_process(SPARE_MEMORY));
        judge("open handles", |it| it.handles, for_each_process(SPARE_HANDLES));
        judge("disk, MiB", |it| it.disk, has_retention.then_some(0.0));
        if has_retention {
            judge("of that the database, MiB", |it| it.records, Some(0.0));
        } else {
            println!(
                "  Disk has no limit: history lasts a day at least, and NATS has no test clock."
            );
        }
        ensure!(grown.is_empty(), "these grew: {}", grown.join("; "));
        Ok(())
    }
}

/// The data directory and its database, or for both all the copies of all the streams.
async fn stored_bytes(daybeat: &Deployment) -> Result<[u64; 2]> {
    match daybeat {
        Deployment::OneProcess(server) => {
            let sizes = fs::read_dir(server.data())?.map(|file| Ok(file?.metadata()?.len()));
            Ok([sizes.sum::<Result<_>>()?, fs::metadata(server.data().join("daybeat.db"))?.len()])
        }
        Deployment::Replicated(cluster) => {
            let client = async_nats::connect(cluster.nats.urls()).await?;
            Ok([async_nats::jetstream::new(client).query_account().await?.storage; 2])
        }
    }
}
