//! Metrics and traces. They hold no arguments, no check waits for them, and they cost next to nothing when off.

mod environment;
mod instruments;
mod metrics;
mod observation;
mod otlp;

use std::sync::Arc;

use opentelemetry::propagation::Extractor;
use opentelemetry_sdk::trace::SdkTracer;

pub use self::{
    metrics::{ErrorSource, Metrics},
    observation::Observation,
    otlp::Exporters,
};

#[derive(Clone)]
pub struct Telemetry {
    pub metrics: Arc<Metrics>,
    tracer: Option<SdkTracer>,
    joins_callers: bool,
}

impl Telemetry {
    pub fn new(exporters: &Exporters, is_scraped: bool) -> Self {
        let metrics = Metrics::new(is_scraped, exporters.meter()).into();
        Self { metrics, tracer: exporters.tracer(), joins_callers: exporters.joins_callers }
    }

    /// `method` is the RPC's full name.
    pub fn observe(&self, method: &'static str, headers: &dyn Extractor) -> Observation<'_> {
        Observation::start(self, method, headers)
    }
}
