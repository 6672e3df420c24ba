//! Malformed calls and input past a limit get an error that names the cause, never an allow.

use crate::support::*;

#[track_caller]
fn assert_rejected(daemon: &Daemon, call: &Call, code: Code, cause: &str) {
    let status = daemon.try_check(call).unwrap_err();
    assert_eq!(status.code(), code, "{status}");
    assert_mentions(status.message(), &[cause]);
}

fn nested(depth: usize) -> Call {
    call("lookup").args(format!(r#"{{"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1)))
}

fn sized(tool: &str, bytes: usize) -> Call {
    call(tool).args(format!(r#"{{"text":"{}"}}"#, "x".repeat(bytes)))
}

#[test]
fn malformed_arguments_are_invalid() {
    let daemon = Daemon::start("autonomy = 'full'");
    for (arguments, cause) in [
        (r#"{"kg": 500"#, "JSON"),
        (r#"{"kg": 1} {"kg": 500}"#, "JSON"),
        (r#"{"kg": NaN}"#, "JSON"),
        (r#"{"text": "\ud800"}"#, "JSON"),
        ("null", "object"),
        ("[1]", "object"),
        ("7", "object"),
        (r#""{}""#, "object"),
        (r#"{"weight": 1, "weight": 500}"#, "weight"),
        (r#"{"crates": [{"weight": 1, "\u0077eight": 500}]}"#, "weight"),
    ] {
        assert_rejected(&daemon, &call("ship").args(arguments), Code::InvalidArgument, cause);
    }
    assert_eq!(daemon.verdict(&call("ship")), Verdict::Allow);
}

#[test]
fn a_request_that_makes_no_sense_is_invalid() {
    let daemon = Daemon::start("autonomy = 'full'");
    assert_rejected(&daemon, &call(""), Code::InvalidArgument, "tool");
    assert_rejected(&daemon, &call("ship").but(|call| call.min_risk = 99), Code::InvalidArgument, "min_risk");
    let backwards = prost_types::Duration { seconds: -1, nanos: 0 };
    assert_rejected(&daemon, &call("ship").but(|call| call.wait = Some(backwards)), Code::InvalidArgument, "wait");
}

#[test]
fn the_longest_wait_that_the_wire_can_carry_is_harmless() {
    let daemon = Daemon::start(POLICY);
    let forever = prost_types::Duration { seconds: i64::MAX, nanos: 0 };
    let waiting = daemon.send(tonic::Request::new(call("ship").but(|call| call.wait = Some(forever))));
    let owner = daemon.owner();
    owner.approve(&owner.next_pending());
    waiting.answer().assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn json_depth_is_limited() {
    for (flags, limit) in [(&[][..], 64), (&["--max-json-depth", "3"], 3)] {
        let daemon = Daemon::start_with(POLICY, flags);
        assert_rejected(&daemon, &nested(limit + 1), Code::InvalidArgument, &limit.to_string());
        assert_rejected(&daemon, &nested(200_000), Code::InvalidArgument, &limit.to_string());
        assert_eq!(daemon.verdict(&nested(limit)), Verdict::Allow);
    }
}

#[test]
fn a_requests_size_is_limited() {
    for (flags, limit) in [(&[][..], 12 << 20), (&["--max-request-size", "2KiB"], 2 << 10)] {
        let daemon = Daemon::start_with(POLICY, &[flags, &["--ops-listen", "127.0.0.1:0"]].concat());
        assert_rejected(
            &daemon,
            &sized("lookup", limit),
            Code::OutOfRange,
            &format!("{limit} bytes (--max-request-size)"),
        );
        assert_mentions(&daemon.ops("/metrics"), &["askfirst_errors_total{source=\"size\"} 1\n"]);
        assert_eq!(daemon.verdict(&sized("lookup", limit - 100)), Verdict::Allow);
    }
}

#[test]
fn pending_approvals_are_limited_for_a_session_and_in_all() {
    let daemon = Daemon::start_with(POLICY, &["--max-pending-per-session", "2", "--max-pending", "3"]);
    let first = daemon.ask(&call("ship").session("a"));
    daemon.ask(&call("sort").session("a"));
    assert_rejected(&daemon, &call("pack").session("a"), Code::ResourceExhausted, "session");
    daemon.ask(&call("pack").session("b"));

    let daemon = daemon.restart();
    assert_rejected(&daemon, &call("pack").session("c"), Code::ResourceExhausted, "pending");

    // A full queue evicts nothing, and stops only new questions.
    assert_eq!(daemon.ask(&call("ship").session("a")), first);
    assert_eq!(daemon.verdict(&call("lookup").session("a")), Verdict::Allow);
    daemon.owner().refuse(&first, "");
    daemon.ask(&call("pack").session("a"));
}

#[test]
fn the_size_of_pending_approvals_is_limited() {
    let daemon = Daemon::start_with(POLICY, &["--max-pending-size", "50KiB"]);
    let first = daemon.ask(&sized("ship", 30_000));
    assert_rejected(&daemon, &sized("sort", 30_000), Code::ResourceExhausted, "pending");
    daemon.owner().refuse(&first, "");
    daemon.ask(&sized("sort", 30_000));
}
