//! How long an RPC may be held for a person.

use std::time::Duration;

use tokio::time::Instant;
use tonic::{Status, metadata::MetadataMap};

/// The end of `wait`, or shortly before the RPC's own deadline, so that the answer still arrives.
pub fn of(wait: Option<prost_types::Duration>, metadata: &MetadataMap) -> Result<Option<Instant>, Status> {
    let wait = wait.map(Duration::try_from).transpose().map_err(|_| Status::invalid_argument("`wait` is negative"))?;
    let margin = |timeout: Duration| (timeout / 10).clamp(Duration::from_millis(100), Duration::from_secs(1));
    let rpc = grpc_timeout(metadata).map(|timeout| timeout.saturating_sub(margin(timeout)));
    Ok(wait.into_iter().chain(rpc).min().and_then(|span| Instant::now().checked_add(span)))
}

fn grpc_timeout(metadata: &MetadataMap) -> Option<Duration> {
    let header = metadata.get("grpc-timeout")?.to_str().ok()?;
    let (amount, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(amount.parse().ok()?)
}
