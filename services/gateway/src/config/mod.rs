//! The team's config file: read, rehearsed on services that keep nothing, and only then applied.

mod apply;
mod feeds;
mod paths;
mod read;
mod rehearse;
mod source;
mod survey;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use daybeat_proto::v1::ConfigReport;
use daybeat_runtime::{Clock, Result, Runtime};

pub use crate::api::schema::{truth, unknown_key};
use crate::{Services, removal::to_the_end};
use apply::Applier;
pub use read::{Entry, Plan, SECTIONS, plan, plan_of};
use rehearse::Surroundings;
pub use source::{Source, field_and_problem, load, load_scenario};

/// Starts every service on a runtime.
pub type Assemble = fn(&Runtime) -> Services;

/// Judges `file` by itself, with no server. The error lists its problems, one a line.
pub async fn check(file: &Path, assemble: Assemble) -> Result<ConfigReport> {
    let text = source::load(file)?;
    let mut source = Source::parse(file, &text)?;
    let plan = read::plan(&mut source);
    let mut warnings = rehearse_alone(&mut source, &plan, Clock::real(), assemble).await?;
    if source.is_empty() {
        warnings
            .push("the file has no tables, so a server that has a config will refuse it".into());
    }
    Ok(plan.report(file, warnings))
}

/// Returns the plan's warnings, unless it or `source` has problems.
pub async fn rehearse_alone(
    source: &mut Source<'_>,
    plan: &Plan,
    clock: Clock,
    assemble: Assemble,
) -> Result<Vec<String>> {
    let warnings =
        rehearse::rehearse(source, plan, Surroundings::default(), clock, assemble).await?;
    source.finish().map(|()| warnings)
}

/// Makes `services` agree with a plan that has been rehearsed.
pub async fn install(
    source: &mut Source<'_>,
    plan: &Plan,
    runtime: &Runtime,
    services: &Services,
) -> Result<()> {
    let applier = Applier::new(runtime, services);
    let (_, gone) = applier.survey(source, plan).await?;
    applier.apply(source, plan, &gone).await
}

/// A server's config file.
pub struct Config {
    file: PathBuf,
    assemble: Assemble,
    clock: Clock,
    applier: tokio::sync::Mutex<Applier>,
}

impl Config {
    pub fn new(file: &Path, runtime: &Runtime, services: &Services, assemble: Assemble) -> Self {
        let applier = Applier::new(runtime, services).into();
        Self { file: file.to_owned(), assemble, clock: runtime.clock().clone(), applier }
    }

    /// Reads the file and makes it so. A file with problems changes nothing, and is an
    /// `InvalidArgument`. After any other error, applying it again finishes the work.
    pub async fn apply(self: &Arc<Self>) -> Result<ConfigReport> {
        let config = self.clone();
        to_the_end(async move { config.apply_now().await }).await
    }

    async fn apply_now(&self) -> Result<ConfigReport> {
        let applier = self.applier.lock().await;
        let text = source::load(&self.file)?;
        let mut source = Source::parse(&self.file, &text)?;
        let plan = read::plan(&mut source);

        let (surroundings, gone) = applier.survey(&mut source, &plan).await?;
        // A copy of the clock, which the rehearsal's store cannot move.
        let clock = Clock::stopped_at(self.clock.now());
        let warnings =
            rehearse::rehearse(&mut source, &plan, surroundings, clock, self.assemble).await?;
        source.finish()?;

        applier.apply(&mut source, &plan, &gone).await?;
        let report = ConfigReport {
            removed_people: gone.people,
            removed_agents: gone.agents,
            ..plan.report(&self.file, warnings)
        };
        tracing::info!(
            file = report.file,
            people = report.people,
            agents = report.agents,
            removed = report.removed_people.len() + report.removed_agents.len(),
            "applied the config"
        );
        report.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(report)
    }
}
