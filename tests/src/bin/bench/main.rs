//! Measures Daybeat with its default settings: auth on, webhooks signed, and an fsync before each reply.

mod agents;
mod console;
mod deployment;
mod features;
mod parts;
mod prose;
mod restate;
mod sink;
mod soak;
mod traffic;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum, value_parser};

#[derive(Parser)]
#[command(name = "tests/bench", about = "Measures Daybeat, and prints the median of several runs")]
struct Options {
    #[arg(default_values = ["idle", "job", "depth"], default_value_if("nats", "true", "job"))]
    parts: Vec<Part>,
    /// For all but idle, agents and backlog: each role in processes of its own, on three NATS servers
    #[arg(long)]
    nats: bool,
    /// With --nats: processes for each role
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u8).range(1..=8))]
    replicas: u8,
    /// How often each part but features and soak runs, each time on a new server
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// HTTP connections, each with one request under way
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    connections: u32,
    /// job: people, each of whom gets one message
    #[arg(long, default_value_t = 30_000, value_parser = value_parser!(u32).range(1..))]
    people: u32,
    /// job: seconds from the first message until all of them are due (45 with --nats)
    #[arg(long, default_value_t = 8, default_value_if("nats", "true", "45"))]
    hold: u32,
    /// depth: messages held for the one person
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(10..=100_000))]
    depth: u32,
    /// backlog: people, each of whom gets ten messages
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=10_000_000))]
    backlog_people: u32,
    /// backlog: seconds from the first message until all of them are due
    #[arg(long, default_value_t = 120)]
    backlog_hold: u32,
    #[command(flatten)]
    fleet: agents::Sizes,
    /// console: people in the team
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(2..))]
    console_people: u32,
    /// console: held messages, of which one person has a tenth (100,000 at most)
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1000..))]
    console_held: u32,
    /// soak: how long the load lasts
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=600))]
    minutes: u32,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// Start-up time, and memory with nothing to do
    Idle,
    /// One keyed message for each person: accepted, held, then posted to a webhook
    Job,
    /// The cost of the last message held for one person beside that of the first
    Depth,
    /// Many agents on 5-20 minute rhythms: how late their wakes are, and memory
    Agents,
    /// A large backlog: memory, restart, accepting, and critical messages during its release
    Backlog,
    /// The job on Daybeat and on Restate in turn, and their ratios
    Restate,
    /// The time to serve each page of the console, for a large team with a large backlog
    Console,
    /// Each feature through each interface that offers it, at a usual size and at ten times that
    Features,
    /// A light load with faults; fails if a message is lost, or memory, handles or disk grow
    Soak,
}

/// What one run measured, by name.
type Figures = Vec<(&'static str, f64)>;

// One thread, since the server needs the cores.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    for &part in &options.parts {
        match part {
            Part::Idle | Part::Agents | Part::Backlog if options.nats => {
                bail!("{part:?} is for one process")
            }
            Part::Idle => repeat(part, &options, async |_| Ok(parts::idle().await)).await,
            Part::Job => repeat(part, &options, parts::job).await,
            Part::Restate => repeat(part, &options, restate::compare).await,
            Part::Console => repeat(part, &options, console::pages).await,
            Part::Depth => repeat(part, &options, parts::depth).await,
            Part::Agents => {
                let run = async |_: &_| agents::run(&options.fleet, options.connections).await;
                repeat(part, &options, run).await
            }
            Part::Backlog => repeat(part, &options, parts::backlog).await,
            Part::Features => features::run(&options).await,
            Part::Soak => soak::run(&options).await,
        }?;
    }
    Ok(())
}

async fn repeat(
    part: Part,
    options: &Options,
    run: impl AsyncFn(&Options) -> Result<Figures>,
) -> Result<()> {
    let mut runs = Vec::new();
    for _ in 0..options.runs {
        runs.push(run(options).await?);
    }
    print(part, &runs);
    Ok(())
}

fn print(part: Part, runs: &[Figures]) {
    let show = |value: f64| format!("{value:.*}", if value < 100.0 { 2 } else { 0 });
    println!("{:<50}{:>10}   runs", format!("{part:?}"), "median");
    for (row, (name, _)) in runs[0].iter().enumerate() {
        let values: Vec<_> = runs.iter().map(|run| run[row].1).collect();
        let each: Vec<_> = values.iter().copied().map(show).collect();
        println!("  {name:<48}{:>10}   {}", show(percentile(&values, 50)), each.join(" "));
    }
}

/// By nearest rank.
fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
