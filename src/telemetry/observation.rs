//! One RPC's span and measurements.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use opentelemetry::{
    Context, KeyValue, StringValue, Value,
    propagation::{Extractor, TextMapPropagator},
    trace::{Span as _, SpanBuilder, SpanKind, Status, TraceContextExt},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::Span};

use super::Telemetry;
use crate::{
    call::{Call, Subject},
    detect::mask_sensitive,
    model::{Decision, Verdict},
    policy::Screening,
};

const LONGEST_TEXT: usize = 256;
const MOST_RULES: usize = 32;
const SERVER_ERRORS: [&str; 3] = ["UNKNOWN", "INTERNAL", "UNAVAILABLE"];

/// It is recorded when dropped, so that a caller who hangs up is seen too.
pub struct Observation<'a> {
    telemetry: &'a Telemetry,
    method: &'static str,
    start: Instant,
    /// The time that was spent on people.
    waited: Duration,
    /// There is a span only if the RPC is sampled.
    span: Option<Box<Span>>,
    wait: Option<(Instant, Option<Box<Span>>)>,
    pub status: &'static str,
}

impl Telemetry {
    /// `method` is the RPC's full name.
    pub fn observe(&self, method: &'static str, headers: &dyn Extractor) -> Observation<'_> {
        let span = self.tracer.as_ref().map(|tracer| {
            let caller = self.joins_callers.then(|| TraceContextPropagator::new().extract(headers));
            let attributes = [KeyValue::new("rpc.system.name", "grpc"), KeyValue::new("rpc.method", method)];
            let span = SpanBuilder::from_name(method).with_kind(SpanKind::Server).with_attributes(attributes);
            span.start_with_context(tracer, &caller.unwrap_or_default())
        });
        let (span, start) = (span.filter(Span::is_recording).map(Box::new), Instant::now());
        Observation { telemetry: self, method, start, waited: Duration::ZERO, span, wait: None, status: "CANCELLED" }
    }
}

impl Observation<'_> {
    pub fn concerns(&mut self, subject: &Subject) {
        match subject.call() {
            Some(call) => {
                self.describe([("gen_ai.operation.name", "execute_tool")]);
                self.comes_from(call);
            }
            None => self.names(&subject.caller().agent, &subject.caller().session),
        }
    }

    pub fn comes_from(&mut self, Call { tool, server, call_id, caller, .. }: &Call) {
        self.describe([("gen_ai.tool.name", tool), ("gen_ai.tool.call.id", call_id), ("askfirst.server", server)]);
        self.names(&caller.agent, &caller.session);
    }

    fn names(&mut self, agent: &str, session: &str) {
        self.describe([("gen_ai.agent.name", agent), ("gen_ai.conversation.id", session)]);
    }

    /// The wait lasts until the answer, however often the call wakes to look.
    pub fn waits_for(&mut self, approval_id: &str) {
        self.wait.get_or_insert_with(|| {
            let span = self.span.as_ref().zip(self.telemetry.tracer.as_ref()).map(|(check, tracer)| {
                let id = [KeyValue::new("askfirst.approval.id", approval_id.to_owned())];
                let check = Context::new().with_remote_span_context(check.span_context().clone());
                SpanBuilder::from_name("wait for a person").with_attributes(id).start_with_context(tracer, &check)
            });
            (Instant::now(), span.map(Box::new))
        });
    }

    pub fn decided(&mut self, decision: &Decision) {
        self.end_wait();
        let (verdict, cause, risk) = (decision.verdict.into(), decision.cause.into(), decision.risk.into());
        self.telemetry.metrics.decisions.add(1, [("verdict", verdict), ("cause", cause), ("risk", risk)]);
        let approval_id = decision.approval_id.as_deref().unwrap_or_default();
        self.describe([("askfirst.cause", cause), ("askfirst.risk", risk), ("askfirst.approval.id", approval_id)]);
        self.answered(verdict, &decision.id, &decision.policy_version, &decision.rule_ids);
    }

    pub fn screened(&mut self, id: &str, policy_version: &str, screening: &Screening) {
        let verdict = Verdict::from(screening).into();
        self.telemetry.metrics.screenings.add(1, [("verdict", verdict)]);
        self.answered(verdict, id, policy_version, &screening.rule_ids);
    }

    fn answered(&mut self, verdict: &str, id: &str, version: &str, rule_ids: &[Arc<str>]) {
        self.describe([
            ("askfirst.verdict", verdict),
            ("askfirst.decision.id", id),
            ("askfirst.policy.version", version),
        ]);
        if let Some(span) = &mut self.span {
            let ids: Vec<_> = rule_ids.iter().take(MOST_RULES).cloned().map(StringValue::from).collect();
            span.set_attribute(KeyValue::new("askfirst.rule_ids", Value::Array(ids.into())));
        }
    }

    fn describe<const N: usize>(&mut self, texts: [(&'static str, impl AsRef<str>); N]) {
        let Some(span) = &mut self.span else { return };
        for (name, text) in texts.iter().filter(|(_, text)| !text.as_ref().is_empty()) {
            // Masked before the last cut, which could leave half of a secret unrecognised.
            let text = mask_sensitive(start_of(text.as_ref(), 16 * LONGEST_TEXT));
            span.set_attribute(KeyValue::new(*name, start_of(&text, LONGEST_TEXT).to_owned()));
        }
    }

    fn end_wait(&mut self) {
        self.waited += self.wait.take().map(|(start, _)| start.elapsed()).unwrap_or_default();
    }
}

impl Drop for Observation<'_> {
    fn drop(&mut self) {
        self.end_wait();
        let (metrics, status) = (&self.telemetry.metrics, self.status);
        if metrics.are_read() {
            let method = self.method.rsplit('/').next().unwrap_or_default();
            let working = self.start.elapsed().saturating_sub(self.waited);
            metrics.check_duration.record(working, [("method", method), ("status", status)]);
        }
        self.describe([("rpc.response.status_code", status)]);
        if let Some(span) = self.span.as_mut().filter(|_| SERVER_ERRORS.contains(&status)) {
            span.set_attribute(KeyValue::new("error.type", status));
            // The message may quote what the agent sent.
            span.set_status(Status::error(""));
        }
    }
}

fn start_of(text: &str, bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(bytes)).unwrap_or_default()
}
