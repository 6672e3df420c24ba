//! The ops listener: what a kubelet and Prometheus ask for. It needs no token, and tells no secret.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio_util::sync::CancellationToken;

use crate::telemetry::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A database that is down leaves the daemon ready, since checks that need no state go on.
pub fn router(draining: CancellationToken, metrics: Arc<Metrics>) -> Router {
    let scrape = async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.text());
    let ready = async move || match draining.is_cancelled() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        false => (StatusCode::OK, "ready\n"),
    };
    Router::new().route("/healthz", get(async || "alive\n")).route("/readyz", get(ready)).route("/metrics", get(scrape))
}
