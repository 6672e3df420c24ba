//! Sends spans and metrics to a collector, from threads of their own.

use std::{sync::mpsc, thread, time::Duration};

use opentelemetry::KeyValue;
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::{
    Resource,
    metrics::{PeriodicReader, SdkMeterProvider},
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider},
};
use tokio::runtime::{Builder, Runtime};

use super::environment::{self, Destination, Transport};
use crate::detect::mask_secrets;

const LONGEST_FLUSH: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Exporters {
    pub(super) traces: Option<SdkTracerProvider>,
    pub(super) metrics: Option<SdkMeterProvider>,
    /// Drives gRPC connections.
    runtime: Option<Runtime>,
    pub(super) joins_callers: bool,
}

/// The two exporters' builders are alike, but share no trait. Settings that cannot be used leave the signal off.
macro_rules! exporter {
    ($kind:ty, $destination:expr, $signal:literal) => {{
        let build = |Destination { transport, files, timeout }| -> anyhow::Result<$kind> {
            Ok(match transport {
                Transport::Grpc => {
                    <$kind>::builder().with_tonic().with_tls_config(files.for_grpc()?).with_timeout(timeout).build()?
                }
                Transport::Http => {
                    let client = reqwest::blocking::Client::builder().tls_backend_preconfigured(files.config()?);
                    let builder =
                        <$kind>::builder().with_http().with_protocol(Protocol::HttpBinary).with_timeout(timeout);
                    builder.with_http_client(client.timeout(timeout).build()?).build()?
                }
            })
        };
        let warn = |error| {
            // It may quote an endpoint with its password.
            let cause = mask_secrets(&format!("{error:#}")).into_owned();
            tracing::warn!("no {} are sent, since the OTEL_EXPORTER_OTLP_ variables cannot be used: {cause}", $signal)
        };
        $destination.and_then(|destination| build(destination).map_err(warn).ok())
    }};
}

impl Exporters {
    /// To be called outside any runtime.
    pub fn from_environment() -> anyhow::Result<Self> {
        if environment::is_disabled() {
            return Ok(Self::default());
        }
        let (traces, metrics) = (environment::destination("TRACES"), environment::destination("METRICS"));
        if traces.is_none() && metrics.is_none() {
            return Ok(Self::default());
        }
        crate::tls::choose_provider();
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("otlp").enable_all().build()?;
        let inside = runtime.enter();
        let batching = environment::batching();
        let traces = exporter!(SpanExporter, traces, "traces").map(|exporter| {
            let config = BatchConfigBuilder::default()
                .with_max_queue_size(batching.queued_spans)
                .with_max_export_batch_size(batching.spans_at_once)
                .with_scheduled_delay(batching.between_spans);
            let processor = BatchSpanProcessor::builder(exporter).with_batch_config(config.build()).build();
            SdkTracerProvider::builder().with_resource(resource()).with_span_processor(processor).build()
        });
        let metrics = exporter!(MetricExporter, metrics, "metrics").map(|exporter| {
            let reader = PeriodicReader::builder(exporter).with_interval(batching.between_metrics).build();
            SdkMeterProvider::builder().with_resource(resource()).with_reader(reader).build()
        });
        drop(inside);
        Ok(Self { traces, metrics, runtime: Some(runtime), joins_callers: environment::joins_callers() })
    }

    /// Sends what is left, and does not wait long for a collector that is gone.
    pub fn flush(self) {
        let (flushing, done) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            let _ = self.traces.map(|provider| provider.shutdown());
            let _ = self.metrics.map(|provider| provider.shutdown());
            drop((flushing, self.runtime));
        });
        let _ = done.recv_timeout(LONGEST_FLUSH);
    }
}

fn resource() -> Resource {
    let resource = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    if environment::names_the_service() { resource } else { resource.with_service_name(super::NAME) }.build()
}
