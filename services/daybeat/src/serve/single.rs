//! Every role in one process, on SQLite.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use daybeat_gateway::{Port, PortOptions, check_admin_token, config::Config};
use daybeat_proto::v1::ConfigReport;
use daybeat_runtime::{Clock, Runtime};

use super::{
    LogFormat, Options, admin_token, assemble, example,
    locate::{DEFAULT_DATA, DEFAULT_LISTEN, TOKEN_FILE},
    process::{self, Door, Running, Signals},
    refused, say,
};

pub async fn serve(options: &Options) -> Result<()> {
    let mut signals = Signals::new()?;
    let data = match &options.data {
        Some(data) => data.clone(),
        None if options.example => Path::new(DEFAULT_DATA).join("example"),
        None => PathBuf::from(DEFAULT_DATA),
    };
    if options.example {
        example::refuse_real_data(&data)?;
    }
    let runtime =
        Runtime::embedded(&data, options.test_clock.map_or_else(Clock::real, Clock::stopped_at))?;
    let config_file =
        if options.example { Some(example::write_config(&data)?) } else { options.config.clone() };
    let token = admin_token::from_environment().map_or_else(|| admin_token::kept_in(&data), Ok)?;
    check_admin_token(&runtime, &token).await.map_err(refused)?;
    let Door { listener, tls, address } = Door::open(options, DEFAULT_LISTEN)?;

    let services = assemble(&runtime);
    let config =
        config_file.map(|file| Arc::new(Config::new(&file, &runtime, &services, assemble)));
    process::reload_on_hangup(tls, config.clone())?;
    // Timers start after the config, so that an agent that it removes is not woken first.
    let report = match &config {
        Some(config) => Some(config.apply().await.map_err(refused)?),
        None => None,
    };

    let port = PortOptions {
        metrics_token: options.metrics_token.clone(),
        open_metrics: options.open_metrics,
        ..PortOptions::gateway(&runtime, &services, &token, config)
    };
    let port = Port::new(&runtime, port).await;
    port.readiness().set(Ok(())).await;
    let mut running = Running::start(&runtime, listener, port).await?;
    let signpost = process::put_up_signpost(&data, &address, true)?;
    let url = address.url;

    match options.log_format {
        LogFormat::Text => greet(&url, &data, report.as_ref(), &runtime),
        LogFormat::Json => tracing::info!(url, data = %data.display(), "ready"),
    }
    if options.example {
        tokio::spawn(async move {
            if let Err(error) = example::show(services).await {
                tracing::warn!("the example cannot be shown: {error}");
            }
        });
    }

    let outcome = running.until_stopped(&mut signals, std::future::pending()).await;
    drop(signpost);
    running.stop(&mut signals, Duration::ZERO).await;
    outcome
}

fn greet(url: &str, data: &Path, report: Option<&ConfigReport>, runtime: &Runtime) {
    let token = match admin_token::from_environment() {
        Some(_) => "from DAYBEAT_TOKEN".to_owned(),
        None => format!("{} (the daybeat command finds it)", data.join(TOKEN_FILE).display()),
    };
    let config = match report {
        Some(report) => format!("{}, with {}", report.file, process::headcount(report)),
        None => "none; `daybeat init` writes one".to_owned(),
    };
    let version = env!("CARGO_PKG_VERSION");
    let mut lines = format!(
        "Daybeat {version} is ready at {url}\n  data    {}\n  token   {token}\n  config  {config}",
        data.display()
    );
    lines += "\n  console `daybeat console` prints a link that signs you in";
    if runtime.clock().is_test() {
        lines += &format!("\n  clock   a test clock, stopped at {}", runtime.now());
    }
    say(lines);
}
