use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use daybeat::{backup, client, serve, simulate};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Gives a team's AI agents a sense of time.
#[derive(Parser)]
#[command(name = "daybeat", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(Box<serve::Options>),
    /// Work with the team's config file
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Play a scenario on virtual time, to see what a config would do
    Simulate(simulate::Options),
    /// Copy all the data to a file, even while serving
    Backup(backup::Backup),
    /// Fill an empty data directory or NATS from a backup
    Restore(backup::Options),
    #[command(flatten)]
    Client(Box<client::Command>),
}

#[derive(Subcommand)]
enum ConfigCommand {
    /// List a config file's problems, with no server
    Check {
        #[arg(default_value = "daybeat.toml")]
        file: PathBuf,
    },
    /// Make the running server read its config file again
    Reload(client::Call<client::Reload>),
}

fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Serve(options) => run_on(serve::threads(&options), serve::run(*options)),
        Command::Config(ConfigCommand::Check { file }) => run(serve::check_config(&file)),
        Command::Config(ConfigCommand::Reload(call)) => call.run(),
        Command::Simulate(options) => simulate::run(options),
        Command::Backup(options) => run(backup::take(options)),
        Command::Restore(options) => run(backup::restore(options)),
        Command::Client(command) => client::run(*command, Cli::command),
    }
}

fn run(command: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    run_on(2, command)
}

/// The client does without this pool of threads, which it would only wait for.
fn run_on(threads: usize, command: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    let pool =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    match pool.map_err(anyhow::Error::from).and_then(|pool| pool.block_on(command)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
