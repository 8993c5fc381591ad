//! Where logs and metrics go.

use std::{io::IsTerminal, time::Duration};

use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

const SECONDS: [f64; 16] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];
const COUNTS: [f64; 10] = [1.0, 2.0, 5.0, 10.0, 25.0, 100.0, 250.0, 1_000.0, 2_500.0, 10_000.0];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn start_logs(format: LogFormat, level: Level) {
    // Below errors, libraries log statements and addresses that may hold users' data.
    let targets = Targets::new().with_default(Level::ERROR).with_target("checkgate", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(targets).init();
}

pub fn start_metrics() -> anyhow::Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new()
        .set_buckets(&COUNTS)?
        .set_buckets_for_metric(Matcher::Suffix("_seconds".to_owned()), &SECONDS)?
        .install_recorder()?;
    // Histograms keep every sample until they are folded, scraped or not.
    let upkeep = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            upkeep.run_upkeep();
        }
    });
    metrics::describe_histogram!("checkgate_request_seconds", "Time from a request's head to its response's head");
    metrics::describe_histogram!("checkgate_operation_seconds", "Time from the start of a batch to an outcome");
    metrics::describe_histogram!("checkgate_batch_operations", "Operations in a batch request");
    metrics::describe_counter!("checkgate_failures_total", "Requests and batch operations that failed");
    metrics::describe_gauge!("checkgate_streams", "Open event streams");
    metrics::describe_counter!("checkgate_event_pages_total", "Pages of events read and rendered for streams");
    metrics::describe_gauge!("checkgate_in_flight_bytes", "Bytes of large request and response bodies held");
    Ok(handle)
}
