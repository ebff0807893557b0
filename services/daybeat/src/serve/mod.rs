//! `daybeat serve`.

mod admin_token;
pub mod example;
pub mod locate;
mod options;
mod process;
mod replica;
mod roles;
mod single;

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::{Result, anyhow};
use daybeat_runtime::telemetry::{self, Telemetry};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use options::LogFormat;
pub use options::{Nats, Options};
pub(crate) use process::headcount;
use roles::Role;
pub use roles::assemble;

/// Async threads: one a core, less the core that SQLite's writer keeps busy.
pub fn threads(options: &Options) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    if options.replica.nats.is_given() { cores } else { (cores - 1).max(1) }
}

pub async fn run(options: Options) -> Result<()> {
    let service = match options.replica.roles() {
        [only] => format!("daybeat-{}", only.name()),
        _ => "daybeat".to_owned(),
    };
    let telemetry = Telemetry::start(telemetry::Options {
        service,
        log_filter: &options.log,
        json_logs: options.log_format == LogFormat::Json,
    })
    .map_err(anyhow::Error::msg)?;
    declare_metrics(options.replica.roles());
    allow_many_connections();
    admin_token::warn_if_short();
    let outcome = if options.replica.nats.is_given() {
        replica::serve(&options).await
    } else {
        single::serve(&options).await
    };
    telemetry.finish().await;
    outcome
}

/// `daybeat config check`.
pub async fn check_config(file: &Path) -> Result<()> {
    let report = daybeat_gateway::config::check(file, assemble).await.map_err(refused)?;
    report.warnings.iter().for_each(|warning| say(format!("warning: {warning}")));
    say(format!("{} is valid: {}.", report.file, process::headcount(&report)));
    Ok(())
}

/// Prometheus sees no increase in a counter that first appears at 1, so the rare ones start at 0.
fn declare_metrics(roles: &[Role]) {
    for role in roles {
        metrics::gauge!("daybeat_role", "role" => role.name()).set(1);
    }
    for rare in [
        "daybeat_critical_messages_total",
        "daybeat_over_escalations_total",
        "daybeat_pages_unanswered_total",
        "daybeat_deliveries_failed_total",
        "daybeat_presence_unreachable_total",
        "daybeat_breakers_opened_total",
        "daybeat_breakers_closed_total",
        "daybeat_wakes_deferred_total",
    ] {
        metrics::counter!(rare).increment(0);
    }
}

/// The usual limit of 1,024 open files is less than a busy gateway has connections.
fn allow_many_connections() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(65_536);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

fn refused(status: tonic::Status) -> anyhow::Error {
    anyhow!("{}", status.message())
}

/// Prints for a person. A server goes on when nobody is reading.
fn say(text: String) {
    let _ = writeln!(io::stdout(), "{text}");
}
