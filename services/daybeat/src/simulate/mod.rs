//! `daybeat simulate`: the real services on virtual time, with scripted people and agents.
//!
//! A `scenario` is read into a `cast`, a `script` and what to `expect`. `play` runs it, with a `stand_in`
//! for all that lies outside, and keeps a `journal`. `text` and `page` tell what the journal holds.

mod answers;
mod cast;
mod expect;
mod journal;
mod page;
mod picture;
mod play;
mod progress;
mod scenario;
mod script;
mod stand_in;
mod table;
mod tally;
mod text;
mod timeline;
mod when;

use std::{fs, path::PathBuf, process::ExitCode};

use daybeat_gateway::config::{self, Plan, Source};
use daybeat_runtime::{Result, input::invalid};
use tonic::Status;

use crate::client::output::{self, Out};
use expect::Check;
use journal::Journal;
use play::Stage;
use scenario::Scenario;

const UNMET: u8 = 1;
const NOT_RUN: u8 = 2;

#[derive(clap::Args, Default)]
pub struct Options {
    #[arg(value_name = "SCENARIO.toml")]
    scenario: PathBuf,
    /// Also write one self-contained page with the picture
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The team's config, in place of the one that the scenario names
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// In place of the scenario's seed
    #[arg(long)]
    seed: Option<u64>,
    /// Show only this person's timeline and picture; may be repeated
    #[arg(long, short)]
    person: Vec<String>,
    /// Show the whole timeline and every person, however many
    #[arg(long)]
    all: bool,
}

/// All that there is to tell of a run.
struct Report {
    scenario: Scenario,
    journal: Journal,
    checks: Vec<Check>,
    /// The config's warnings, and what the simulation could not take from it.
    notes: Vec<String>,
}

/// One thread, so that nothing but the seed decides the order of things.
#[tokio::main(flavor = "current_thread")]
pub async fn run(options: Options) -> ExitCode {
    let outcome = simulate(&options).await.and_then(|report| {
        let Some(file) = &options.html else { return Ok(report) };
        fs::write(file, page::render(&report, &options)).map(|()| report).map_err(|error| {
            Status::invalid_argument(format!("cannot write {}: {error}", file.display()))
        })
    });
    let printed = output::print(false, |out: &mut Out| {
        match &outcome {
            Ok(report) => text::tell(out, report, &options),
            Err(error) => {
                error.message().lines().for_each(|line| out.aside(format!("error: {line}")))
            }
        }
        Ok(())
    });
    match outcome {
        Ok(report) if report.checks.iter().any(|check| !check.held) => UNMET.into(),
        Ok(_) if printed == ExitCode::SUCCESS => printed,
        _ => NOT_RUN.into(),
    }
}

/// A scenario that has been read and found sound.
pub struct Prepared {
    scenario: Scenario,
    plan: Plan,
    cast: cast::Cast,
    script: script::Script,
    answers: answers::Answers,
    expectations: Vec<expect::Expectation>,
    notes: Vec<String>,
}

pub async fn prepare(source: &mut Source<'_>, options: &Options) -> Result<Prepared> {
    let mut notes = Vec::new();
    let (scenario, mut plan, parts) = Scenario::read(source, options, &mut notes).await?;

    let cast = cast::Cast::assemble(source, &mut plan, parts.copies);
    let script = script::Script::read(source, &scenario, &cast, parts.steps);
    let answers = answers::Answers::read(source, &scenario, &cast, parts.answers);
    let expectations = expect::read(source, &scenario, &cast, parts.expectations);
    source.finish()?;
    for person in &options.person {
        cast.people_named(person).map_err(|problem| invalid("--person", problem))?;
    }
    Ok(Prepared { scenario, plan, cast, script, answers, expectations, notes })
}

async fn simulate(options: &Options) -> Result<Report> {
    let text = config::load_scenario(&options.scenario)?;
    let mut source = Source::parse(&options.scenario, &text)?;
    let Prepared { scenario, plan, cast, script, answers, expectations, notes } =
        prepare(&mut source, options).await?;

    let stage = Stage::set(&mut source, &scenario, plan, answers).await?;
    let journal = stage.play(&mut source, &scenario, &cast, &script).await?;
    let checks = expectations.iter().flat_map(|it| it.check(&journal)).collect();
    Ok(Report { scenario, journal, checks, notes })
}
