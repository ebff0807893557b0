//! Collects what the `metrics` macros record.

use std::{sync::OnceLock, time::Duration};

use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};

const REQUEST_SECONDS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10.];
/// From a punctual timer to a message held for a week.
const OTHER_SECONDS: [f64; 18] = [
    0.005, 0.025, 0.1, 0.25, 0.5, 1., 2.5, 5., 15., 30., 60., 300., 900., 3600., 14_400., 43_200.,
    86_400., 604_800.,
];

static METRICS: OnceLock<PrometheusHandle> = OnceLock::new();

pub fn start() -> Result<(), String> {
    let requests = Matcher::Prefix("daybeat_request_".to_owned());
    let metrics = PrometheusBuilder::new()
        .set_buckets(&OTHER_SECONDS)
        .and_then(|builder| builder.set_buckets_for_metric(requests, &REQUEST_SECONDS))
        .and_then(PrometheusBuilder::install_recorder)
        .map_err(|error| error.to_string())?;
    let metrics = METRICS.get_or_init(|| metrics);
    super::help::describe();
    metrics::gauge!("daybeat_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);
    // Samples pile up until they are sorted into buckets, which otherwise only a scrape does.
    tokio::spawn(async {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            metrics.run_upkeep();
        }
    });
    Ok(())
}

/// Prometheus's text format.
pub fn render_metrics() -> String {
    METRICS.get().map(PrometheusHandle::render).unwrap_or_default()
}
