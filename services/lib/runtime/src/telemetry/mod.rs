//! Logs, traces and metrics.

mod context;
mod help;
mod otlp;
mod prometheus;

use std::io::{self, IsTerminal};

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

pub(crate) use context::event_span;
pub use context::{continue_trace, link, traceparent};
pub use prometheus::render_metrics;

pub struct Options<'a> {
    /// The `service.name` of spans, unless `OTEL_SERVICE_NAME` is set.
    pub service: String,
    /// A level for Daybeat's own logs, or an `EnvFilter` for those of its libraries too.
    pub log_filter: &'a str,
    pub json_logs: bool,
}

pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// Sets up the process's logs, metrics and traces. Call it once, inside the async runtime.
    pub fn start(options: Options) -> Result<Self, String> {
        // A library's debug output is not vetted for secrets, so a bare level leaves it off.
        let filter = match options.log_filter.parse::<LevelFilter>() {
            Ok(level) => {
                EnvFilter::try_new(format!("{},daybeat={level}", level.min(LevelFilter::WARN)))
            }
            Err(_) => EnvFilter::try_new(options.log_filter),
        };
        let filter = filter.map_err(|error| format!("DAYBEAT_LOG is not a log filter: {error}"))?;
        // Complaining about a closed stderr, on stderr, would panic.
        let logs =
            tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
        let logs = if options.json_logs {
            logs.json().flatten_event(true).boxed()
        } else {
            let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            logs.with_ansi(colour).with_target(false).boxed()
        };
        // Logs ignore spans, so while traces are off no span is even made.
        let logs = logs.with_filter(filter_fn(|site| site.is_event()).and(filter));
        let subscriber = tracing_subscriber::registry().with(logs);

        let traces = otlp::from_environment(options.service);
        match &traces {
            Ok(Some(provider)) => {
                let own_spans = filter_fn(|site| {
                    site.is_span()
                        && site.target().starts_with("daybeat")
                        && *site.level() <= Level::INFO
                });
                let spans = tracing_opentelemetry::layer()
                    .with_tracer(provider.tracer("daybeat"))
                    .with_location(false)
                    .with_threads(false);
                subscriber.with(spans.with_filter(own_spans)).try_init()
            }
            _ => subscriber.try_init(),
        }
        .map_err(|error| error.to_string())?;
        prometheus::start()?;
        let traces = traces.inspect_err(|why| tracing::warn!("traces are off: {why}"));
        Ok(Self { traces: traces.ok().flatten() })
    }

    /// Sends the spans that are still waiting.
    pub async fn finish(self) {
        if let Some(provider) = self.traces {
            let _ = tokio::task::spawn_blocking(move || provider.shutdown()).await;
        }
    }
}
