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

/// Where `TRACES` or `METRICS` go, if anywhere.
pub fn destination(signal: &str) -> Option<Destination> {
    let option = |name: &str| option(signal, name);
    if variable("SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return None;
    }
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
