//! What is measured.

use std::time::Duration;

use opentelemetry::metrics::Meter;
use prometheus_client::{encoding::text::encode, registry::Registry};
use strum::{IntoStaticStr, VariantArray};

use super::instruments::{Counter, Gauge, Info, Instruments, Seconds};

const CHECK_BOUNDS: &[f64] = &[0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5];
const PEOPLE_BOUNDS: &[f64] = &[1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 14400.0, 86400.0];

#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ErrorSource {
    Store,
    Audit,
    Channel,
    Backlog,
    Size,
    Internal,
}

pub struct Metrics {
    pub(super) decisions: Counter<3>,
    pub(super) screenings: Counter<1>,
    pub(super) check_duration: Seconds<2>,
    approval_duration: Seconds<1>,
    reloads: Counter<1>,
    errors: Counter<1>,
    policy_stale: Gauge,
    pub policy_info: Info,
    pub pending: Gauge,
    pub waiting: Gauge,
    pub failing_channels: Gauge,
    instruments: Instruments,
}

impl Metrics {
    pub(super) fn new(is_scraped: bool, meter: Option<Meter>) -> Self {
        let mut make = Instruments { registry: is_scraped.then(Registry::default), meter };
        let metrics = Self {
            decisions: make.counter("askfirst.decisions", "Answers to calls, plans and questions"),
            screenings: make.counter("askfirst.screenings", "Answers to texts"),
            check_duration: make.seconds("askfirst.check.duration", "A check, less its wait for people", CHECK_BOUNDS),
            approval_duration: make.seconds("askfirst.approval.duration", "From an ask to its end", PEOPLE_BOUNDS),
            reloads: make.counter("askfirst.policy.reloads", "Reloads of the policy"),
            errors: make.counter("askfirst.errors", "Failures, by their source"),
            policy_stale: make.gauge("askfirst.policy.stale", "1 while the last reload has failed"),
            policy_info: make.info("askfirst.policy.info", "1, with the version of the policy in force"),
            pending: make.gauge("askfirst.approvals.pending", "Approvals that wait for people"),
            waiting: make.gauge("askfirst.calls.waiting", "Calls that are held open for people"),
            failing_channels: make.gauge("askfirst.channels.failing", "Channels whose last send failed"),
            instruments: make,
        };
        // An alert cannot see the first rise of a series that did not start at zero.
        ErrorSource::VARIANTS.iter().for_each(|source| metrics.errors.add(0, [("source", source.into())]));
        ["loaded", "failed"].into_iter().for_each(|outcome| metrics.reloads.add(0, [("outcome", outcome)]));
        metrics.policy_stale.set(0);
        metrics
    }

    pub fn are_read(&self) -> bool {
        self.instruments.registry.is_some() || self.instruments.meter.is_some()
    }

    pub fn failed(&self, source: ErrorSource) {
        self.errors.add(1, [("source", source.into())]);
    }

    pub fn reloaded(&self, is_loaded: bool) {
        self.reloads.add(1, [("outcome", if is_loaded { "loaded" } else { "failed" })]);
        self.policy_stale.set(!is_loaded);
    }

    pub fn approval_ended(&self, state: &'static str, after: Duration) {
        self.approval_duration.record(after, [("state", state)]);
    }

    /// The metrics in the OpenMetrics text format.
    pub fn text(&self) -> String {
        let mut text = String::new();
        self.instruments.registry.iter().for_each(|registry| _ = encode(&mut text, registry));
        text
    }
}
