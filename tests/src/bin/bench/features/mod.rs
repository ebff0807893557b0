//! Each feature through each interface that offers it, at a usual size and at ten times that.

mod agents;
mod days;
mod gate;
mod inputs;
mod people;
mod rpc;
mod table;
mod world;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use daybeat_tests::Process;

use self::{
    table::{Feature, Size, Way},
    world::World,
};
use crate::{Options, percentile};

const LARGER: u32 = 10;
/// A call is repeated for this long, as far as its feature allows.
const SPELL: Duration = Duration::from_millis(200);

struct Row {
    feature: &'static str,
    interface: &'static str,
    size: Size,
    /// Milliseconds a call.
    time: f64,
    cpu_time: f64,
}

pub async fn run(options: &Options) -> Result<()> {
    let (usual, large) = (measure_all(options, 1).await?, measure_all(options, LARGER).await?);
    println!(
        "{:<50}{:<9}{:>18}{:>9}{:>7}{:>16}{:>9}",
        "Features", "", "median ms, usual", "10x", "ratio", "CPU ms, usual", "10x"
    );
    for (usual, large) in usual.iter().zip(&large) {
        println!(
            "  {:<48}{:<9}{:>18.2}{:>9.2}{:>7.1}{:>16.2}{:>9.2}",
            format!("{} {}", usual.feature, usual.size),
            usual.interface,
            usual.time,
            large.time,
            large.time / usual.time,
            usual.cpu_time,
            large.cpu_time
        );
    }
    println!(
        "The ratio should be 10 at most for a job \"of\" a size, and near 1 for one \"among\" \
         what is stored.\n\
         CPU is Daybeat's servers and command line, without NATS, counted in steps of 10 ms \
         over all repeats.\n\
         Features marked * need the test clock, and so run only on SQLite."
    );
    Ok(())
}

/// On a new server, with every size `scale` times the usual one.
async fn measure_all(options: &Options, scale: u32) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let world = World::start(options, scale).await?;
    // Each stage adds to what is stored, so those that read all of it come last.
    measure(&world, gate::messages(&world).await, &mut rows).await?;
    measure(&world, gate::digests(&world).await, &mut rows).await?;
    measure(&world, agents::work(&world).await?, &mut rows).await?;
    measure(&world, agents::memory(&world).await, &mut rows).await?;
    measure(&world, agents::anchoring(&world), &mut rows).await?;
    measure(&world, people::calendars(&world).await, &mut rows).await?;
    measure(&world, people::team(&world), &mut rows).await?;
    measure(&world, people::data(&world).await, &mut rows).await?;
    drop(world);
    if !options.nats {
        let world = World::on_test_clock(scale).await?;
        measure(&world, days::sweep(&world).await, &mut rows).await?;
        measure(&world, days::fleet(&world).await, &mut rows).await?;
    }
    Ok(rows)
}

async fn measure(world: &World, features: Vec<Feature<'_>>, rows: &mut Vec<Row>) -> Result<()> {
    for feature in &features {
        eprintln!("{} {}", feature.name, feature.size);
        let mut serial = 0;
        for way in &feature.ways {
            let row = time(world, feature, way, &mut serial).await;
            rows.push(row.with_context(|| {
                format!("{} {}, by {}", feature.name, feature.size, way.interface)
            })?);
        }
    }
    Ok(())
}

/// `serial` numbers a feature's calls across all its interfaces.
async fn time(
    world: &World,
    feature: &Feature<'_>,
    way: &Way<'_>,
    serial: &mut u32,
) -> Result<Row> {
    let cpu_time = || world.daybeat.cpu_time() + Process::cpu_time_of_ended();
    let (mut times, began, cpu_before) = (Vec::new(), Instant::now(), cpu_time());
    while times.is_empty() || (times.len() < feature.most_calls && began.elapsed() < SPELL) {
        if let Some((name, content)) = &feature.file {
            std::fs::write(world.path(name), content(*serial))?;
        }
        let (step, start) = ((way.step)(*serial), Instant::now());
        let answer = world.perform(step).await?;
        if let Some(outcome) = &feature.outcome {
            outcome(*serial).await?;
        }
        times.push(start.elapsed().as_secs_f64() * 1e3);
        let (words, wanted) = &way.expect;
        let found = answer.matches(words).count();
        ensure!(
            found >= *wanted as usize,
            "{words:?} is {found} times, not {wanted}, in {answer:.600}"
        );
        *serial += 1;
    }
    Ok(Row {
        feature: feature.name,
        interface: way.interface,
        size: feature.size,
        time: percentile(&times, 50),
        cpu_time: (cpu_time() - cpu_before).as_secs_f64() * 1e3 / times.len() as f64,
    })
}
