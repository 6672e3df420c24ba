//! Spans and metrics, as a collector and Prometheus get them.

mod collector;

use std::net::TcpListener;

use collector::{Collector, attribute};
use rustix::process::Signal;

use crate::support::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";

fn start(variables: &[(&str, &str)]) -> Daemon {
    let sandbox = Sandbox::with_policy(&format!("{POLICY}[[rule]]\nid = 'shipping'\neffect = 'ask'\ntools = ['ship']"));
    let process = Process::spawn(sandbox.serve(&[]).envs(variables.iter().copied()).env("NO_PROXY", "127.0.0.1"));
    Daemon::adopt(process, sandbox)
}

fn stop(mut daemon: Daemon) {
    daemon.process.signal(Signal::TERM);
    daemon.process.finish().assert_exit(0);
}

fn traced(call: Call, traceparent: &str) -> tonic::Request<Call> {
    let mut request = tonic::Request::new(call);
    request.metadata_mut().insert("traceparent", traceparent.parse().unwrap());
    request
}

#[test]
fn a_check_joins_the_callers_trace_and_its_wait_is_a_span() {
    for protocol in ["http/protobuf", "grpc"] {
        let collector = Collector::start();
        let daemon = start(&[(ENDPOINT, &collector.url), (PROTOCOL, protocol)]);
        let ship = call("ship").args(json!({"to": "a private street"})).agent("scout").session("s1");
        let ship = ship.but(|call| (call.wait, call.call_id) = (None, "call_1".into()));
        let waiting = daemon.send(traced(ship, &format!("00-{TRACE}-{PARENT}-01")));
        let id = daemon.owner().next_pending();
        wait_until("the wait", || !daemon.audit("approval").is_empty());
        daemon.owner().approve(&id);
        waiting.answer().assert(Verdict::Allow, Cause::Approved);
        stop(daemon);

        let [wait, check] = &collector.spans()[..] else { panic!("{:#?}", collector.spans()) };
        assert_eq!([&check.trace_id, &wait.trace_id, &check.parent_span_id].map(hex::encode), [TRACE, TRACE, PARENT]);
        assert_eq!((wait.name.as_str(), &wait.parent_span_id), ("wait for a person", &check.span_id));
        assert_eq!(check.name, "askfirst.v1.GateService/CheckToolCall");
        for (key, value) in [
            ("gen_ai.tool.name", "ship"),
            ("gen_ai.tool.call.id", "call_1"),
            ("gen_ai.agent.name", "scout"),
            ("gen_ai.conversation.id", "s1"),
            ("askfirst.verdict", "allow"),
            ("askfirst.cause", "approved"),
            ("askfirst.approval.id", &id),
            ("rpc.response.status_code", "OK"),
        ] {
            assert_eq!(attribute(check, key), value);
        }
        assert_mentions(&attribute(check, "askfirst.rule_ids"), &["shipping"]);
        let sent = format!("{:?}{:?}", collector.traces.lock(), collector.metrics.lock());
        assert_mentions(&sent, &["askfirst.decisions", "askfirst.approval.duration", "StringValue(\"askfirst\")"]);
        assert_omits(&sent, &["private street"]);
    }
}

#[test]
fn the_callers_sampling_holds_and_a_bad_header_starts_a_new_trace() {
    let collector = Collector::start();
    let daemon = start(&[(ENDPOINT, &collector.url)]);
    daemon.send(traced(call("lookup"), &format!("00-{TRACE}-{PARENT}-00"))).answer();
    daemon.send(traced(call("shred").session(&"é".repeat(5000)), "nonsense")).answer();
    daemon.try_check(&call("lookup").args("{")).unwrap_err();
    stop(daemon);
    let [denied, unread] = &collector.spans()[..] else { panic!("{:#?}", collector.spans()) };
    assert!(denied.parent_span_id.is_empty());
    assert_eq!(attribute(denied, "gen_ai.conversation.id").len(), 256);
    assert_eq!(attribute(unread, "rpc.response.status_code"), "INVALID_ARGUMENT");
}

#[test]
fn each_signal_can_be_turned_off() {
    for (variable, sent) in [
        (("OTEL_SDK_DISABLED", "TRUE"), [false, false]),
        (("OTEL_TRACES_EXPORTER", "none"), [false, true]),
        (("OTEL_METRICS_EXPORTER", "none"), [true, false]),
    ] {
        let collector = Collector::start();
        let daemon = start(&[(ENDPOINT, &collector.url), variable]);
        daemon.check(&call("lookup"));
        stop(daemon);
        assert_eq!([!collector.spans().is_empty(), !collector.metrics.lock().is_empty()], sent);
    }
}

#[test]
fn a_setting_that_is_not_supported_gets_a_warning_and_stops_nothing() {
    for (name, value, cause) in [
        (PROTOCOL, "http/json", "using `http/protobuf`"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "only `otlp`"),
        ("OTEL_PROPAGATORS", "b3", "only `tracecontext`"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s", "no number of milliseconds"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "brotli", "brotli"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "missing.crt", "missing.crt"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "18446744073709551615", "using 2048"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "1000000", "using 2048"),
        ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "0", "using 512"),
        ("OTEL_BSP_SCHEDULE_DELAY", "0", "using 5000"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "60s", "using 60000"),
        ("OTEL_SDK_DISABLED", "1", "only `true`"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer hunter2", "NAME=VALUE"),
        (ENDPOINT, "http://me:hunter2@127.0.0.1:1 x", "cannot be used"),
    ] {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let daemon = start(&[(ENDPOINT, &format!("http://{}", silent.local_addr().unwrap())), (name, value)]);
        assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
        assert_mentions(&daemon.log(), &[cause]);
        assert_omits(&daemon.log(), &["hunter2"]);
    }
}

#[test]
fn a_collector_that_never_answers_holds_up_no_check_and_no_stop() {
    for protocol in ["http/protobuf", "grpc"] {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let daemon = start(&[
            (ENDPOINT, &format!("http://{}", silent.local_addr().unwrap())),
            (PROTOCOL, protocol),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"),
            ("OTEL_BSP_MAX_QUEUE_SIZE", "8"),
        ]);
        assert_eq!(daemon.race((0..200).map(|_| call("lookup"))), 200);
        stop(daemon);
    }
}

#[test]
fn prometheus_sees_decisions_approvals_reloads_and_errors() {
    let daemon = Daemon::start_with(POLICY, &["--ops-listen", "127.0.0.1:0", "--max-pending-per-session", "2"]);
    daemon.race(["lookup", "lookup", "shred"].map(|tool| call(tool).agent("scout")));
    daemon.owner().refuse(&daemon.ask(&call("ship")), "");
    daemon.race([call("pack"), call("load")]);
    daemon.try_check(&call("sort")).unwrap_err();
    let text = pb::CheckContentRequest { stage: pb::Stage::Input.into(), text: "Hello.".into(), ..Default::default() };
    daemon.rpc(text, async |client, request| client.check_content(request).await).unwrap();
    daemon.reload(POLICY);
    daemon.expect_log("reload failed", || daemon.sandbox.write("policy.toml", "typo = 1"));
    wait_until("the count", || daemon.ops("/metrics").contains("askfirst_approvals_pending 2\n"));

    let metrics = daemon.ops("/metrics");
    assert_mentions(
        &metrics,
        &[
            "askfirst_decisions_total{verdict=\"allow\",cause=\"allowed_tool\",risk=\"high\"} 2\n",
            "askfirst_decisions_total{verdict=\"deny\",cause=\"blocked_tool\",risk=\"high\"} 1\n",
            "askfirst_check_duration_seconds_count{method=\"CheckToolCall\",status=\"OK\"} 6\n",
            "askfirst_approval_duration_seconds_count{state=\"refused\"} 1\n",
            "askfirst_policy_reloads_total{outcome=\"failed\"} 1\n",
            "askfirst_policy_stale 1\n",
            "askfirst_errors_total{source=\"backlog\"} 1\n",
            "askfirst_errors_total{source=\"store\"} 0\n",
        ],
    );
    assert_omits(&metrics, &["scout", "lookup"]);
    let names = regex::Regex::new(r"askfirst_\w+").unwrap();
    for text in [include_str!("../../../deploy/alerts.yaml"), include_str!("../../../docs/telemetry.md")] {
        names.find_iter(text).for_each(|name| assert_mentions(&metrics, &[name.as_str().trim_end_matches("_total")]));
    }
}
