//! The ops listener: what a kubelet and Prometheus ask for. It needs no token, and tells no secret.

use axum::{Router, http::StatusCode, routing::get};
use tokio_util::sync::CancellationToken;

/// A database that is down leaves the daemon ready, since checks that need no state go on.
pub fn router(draining: CancellationToken) -> Router {
    let ready = async move || match draining.is_cancelled() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        false => (StatusCode::OK, "ready\n"),
    };
    Router::new().route("/healthz", get(async || "alive\n")).route("/readyz", get(ready))
}
