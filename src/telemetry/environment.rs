//! The `OTEL_*` variables that the SDK leaves to us, or would ignore without a word.
//!
//! A platform may set them for every container of a pod. So a value that is not supported gets a warning, and stops nothing.

use std::time::Duration;

use crate::{text::quoted, tls::ClientFiles};

pub enum Transport {
    Grpc,
    Http,
}

pub struct Destination {
    pub transport: Transport,
    pub files: ClientFiles,
    pub timeout: Duration,
}

/// How often the exporters send, and how much.
pub struct Batching {
    pub queued_spans: usize,
    pub spans_at_once: usize,
    pub between_spans: Duration,
    pub between_metrics: Duration,
}

pub fn is_disabled() -> bool {
    let value = variable("SDK_DISABLED").map(|value| value.to_lowercase());
    if let Some(other) = value.as_ref().filter(|value| !matches!(value.as_str(), "true" | "false")) {
        tracing::warn!("OTEL_SDK_DISABLED is {}, and only `true` disables; going on as with `false`", quoted(other));
    }
    value.is_some_and(|value| value == "true")
}

/// The SDK would take any number. It allocates its whole queue at once, and with no delay it never rests.
pub fn batching() -> Batching {
    const MOST_SPANS: u32 = 16_384;
    const DAY_IN_MILLIS: u32 = 86_400_000;
    Batching {
        queued_spans: number("BSP_MAX_QUEUE_SIZE", MOST_SPANS, 2048) as usize,
        spans_at_once: number("BSP_MAX_EXPORT_BATCH_SIZE", MOST_SPANS, 512) as usize,
        between_spans: Duration::from_millis(number("BSP_SCHEDULE_DELAY", DAY_IN_MILLIS, 5000).into()),
        between_metrics: Duration::from_millis(number("METRIC_EXPORT_INTERVAL", DAY_IN_MILLIS, 60_000).into()),
    }
}

fn number(name: &str, most: u32, usual: u32) -> u32 {
    let Some(text) = variable(name) else { return usual };
    text.parse().ok().filter(|number| (1..=most).contains(number)).unwrap_or_else(|| {
        tracing::warn!("OTEL_{name} is {}, which is no number from 1 to {most}; using {usual}", quoted(&text));
        usual
    })
}

/// Where `TRACES` or `METRICS` go, if anywhere.
pub fn destination(signal: &str) -> Option<Destination> {
    let option = |name: &str| option(signal, name);
    if !names(&format!("{signal}_EXPORTER"), "otlp").unwrap_or_else(|| option("ENDPOINT").is_some()) {
        return None;
    }
    let transport = match option("PROTOCOL").map(|value| value.to_lowercase()).as_deref() {
        None | Some("http/protobuf") => Transport::Http,
        Some("grpc") => Transport::Grpc,
        Some(other) => {
            tracing::warn!(
                "OTEL_EXPORTER_OTLP_PROTOCOL is {}, which is not supported; using `http/protobuf`",
                quoted(other)
            );
            Transport::Http
        }
    };
    if option("HEADERS").is_some_and(|all| all.split_terminator(',').any(|header| !header.contains('='))) {
        tracing::warn!("a header in OTEL_EXPORTER_OTLP_HEADERS is not written as NAME=VALUE; going on without it");
    }
    let [authorities, certificate, key] =
        ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].map(|name| option(name).map(Into::into));
    Some(Destination { transport, files: ClientFiles { authorities, certificate, key }, timeout: timeout(signal) })
}

pub fn joins_callers() -> bool {
    names("PROPAGATORS", "tracecontext").unwrap_or(true)
}

/// Whether the list in a variable names the one thing that is supported. Returns nothing if it is not set.
fn names(name: &str, supported: &str) -> Option<bool> {
    let list = variable(name)?.to_lowercase();
    let is_named = list.split(',').any(|item| item.trim() == supported);
    if !is_named && list != "none" {
        tracing::warn!(
            "OTEL_{name} is {}, and only `{supported}` is supported; going on as with `none`",
            quoted(&list)
        );
    }
    Some(is_named)
}

pub fn names_the_service() -> bool {
    let is_name = |pair: &str| pair.split_once('=').is_some_and(|(key, _)| key.trim() == "service.name");
    variable("SERVICE_NAME").is_some() || variable("RESOURCE_ATTRIBUTES").is_some_and(|all| all.split(',').any(is_name))
}

fn timeout(signal: &str) -> Duration {
    const USUAL: Duration = Duration::from_secs(10);
    // The exporters need some timeout, so this stands for none.
    const NONE: Duration = Duration::from_secs(365 * 86_400);
    match option(signal, "TIMEOUT").map(|text| text.parse()) {
        None => USUAL,
        Some(Ok(0)) => NONE,
        Some(Ok(millis)) => Duration::from_millis(millis).min(NONE),
        Some(Err(_)) => {
            tracing::warn!("OTEL_EXPORTER_OTLP_TIMEOUT is no number of milliseconds; using {}", USUAL.as_millis());
            USUAL
        }
    }
}

fn option(signal: &str, name: &str) -> Option<String> {
    variable(&format!("EXPORTER_OTLP_{signal}_{name}")).or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
}

/// An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}")).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
