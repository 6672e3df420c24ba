//! The `OTEL_*` variables that the SDK leaves to us, or would ignore without a word.

use std::time::Duration;

use anyhow::{Context, bail};

use crate::{text::quoted, tls::ClientFiles};

pub enum Transport {
    Grpc,
    Http,
}

pub struct Destination {
    pub transport: Transport,
    pub files: ClientFiles,
}

/// Where `TRACES` or `METRICS` go, if anywhere.
pub fn destination(signal: &str) -> anyhow::Result<Option<Destination>> {
    let option = |name: &str| option(signal, name);
    if variable("SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    match variable(&format!("{signal}_EXPORTER")).map(|value| value.to_lowercase()).as_deref() {
        Some("none") => return Ok(None),
        None if option("ENDPOINT").is_none() => return Ok(None),
        None | Some("otlp") => {}
        Some(other) => bail!("OTEL_{signal}_EXPORTER is {}; set it to `otlp` or `none`", quoted(other)),
    }
    let transport = match option("PROTOCOL").map(|value| value.to_lowercase()).as_deref() {
        None | Some("http/protobuf") => Transport::Http,
        Some("grpc") => Transport::Grpc,
        Some(other) => bail!("OTEL_EXPORTER_OTLP_PROTOCOL is {}; set it to `http/protobuf` or `grpc`", quoted(other)),
    };
    let [authorities, certificate, key] =
        ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].map(|name| option(name).map(Into::into));
    Ok(Some(Destination { transport, files: ClientFiles { authorities, certificate, key } }))
}

pub fn joins_callers() -> anyhow::Result<bool> {
    let Some(names) = variable("PROPAGATORS").map(|names| names.to_lowercase()) else { return Ok(true) };
    match names.split(',').any(|name| name.trim() == "tracecontext") {
        false if names != "none" => bail!("askfirst reads only `traceparent`; add `tracecontext` to OTEL_PROPAGATORS"),
        is_named => Ok(is_named),
    }
}

pub fn names_the_service() -> bool {
    let is_name = |pair: &str| pair.split_once('=').is_some_and(|(key, _)| key.trim() == "service.name");
    variable("SERVICE_NAME").is_some() || variable("RESOURCE_ATTRIBUTES").is_some_and(|all| all.split(',').any(is_name))
}

pub fn timeout(signal: &str) -> anyhow::Result<Duration> {
    let millis = option(signal, "TIMEOUT").map_or(Ok(10_000), |text| text.parse());
    millis.map(Duration::from_millis).context("OTEL_EXPORTER_OTLP_TIMEOUT takes a number of milliseconds")
}

fn option(signal: &str, name: &str) -> Option<String> {
    variable(&format!("EXPORTER_OTLP_{signal}_{name}")).or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
}

/// An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}")).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
