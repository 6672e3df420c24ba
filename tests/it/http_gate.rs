//! An agent with nothing but HTTP/1.1 and JSON.

use crate::support::*;

const JSON: &str = "content-type: application/json\r\n";
const CHECK: &str = "POST /api/v1/check";
const LOOKUP: &str = r#"{"tool": "lookup"}"#;

fn post(daemon: &Daemon, route: &str, body: impl ToString) -> (u16, Value) {
    let (status, body) = exchange(&daemon.address, &format!("POST /api/v1/{route}"), JSON, &body.to_string());
    (status, parsed(&body))
}

#[test]
fn only_a_plain_allow_has_status_200() {
    let daemon = Daemon::start(POLICY);
    let ship = r#"{"tool": "ship", "arguments": {"id": 9007199254740993, "n": 1.50}}"#;
    let verdict = |body: &str| {
        let (status, answer) = post(&daemon, "check", body);
        format!("{status} {}", answer["verdict"].as_str().unwrap())
    };
    assert_eq!([LOOKUP, r#"{"tool": "shred"}"#, ship].map(verdict), ["200 allow", "403 deny", "409 pending"]);
    daemon.owner().cast(yes(&daemon.owner().next_pending()).values(json!({"rush": true})));
    let (status, answer) = post(&daemon, "check", ship);
    assert_eq!((status, &answer["verdict"]), (409, &json!("allow_changed")));
    assert_eq!(answer["arguments"].to_string(), r#"{"id":9007199254740993,"n":1.50,"rush":true}"#);
    assert_eq!(verdict(ship), "409 pending");
}

#[test]
fn a_check_waits_when_asked_to_and_shares_its_approval_with_grpc() {
    let daemon = Daemon::start(POLICY);
    let waiting =
        send_request(&daemon.address, CHECK, JSON, r#"{"tool": "ship", "arguments": {"n": 1}, "wait": "5m"}"#);
    let id = daemon.owner().next_pending();
    assert_eq!(daemon.ask(&call("ship").args(json!({"n": 1}))), id);
    daemon.owner().approve(&id);
    let (status, body) = read_response(waiting);
    assert_eq!((status, &parsed(&body)["approval_id"]), (200, &json!(id)));
    assert_ne!(daemon.ask(&call("ship").args(json!({"n": 1}))), id);
}

#[test]
fn a_caller_that_hangs_up_withdraws_its_request_if_it_asked_for_that() {
    let daemon = Daemon::start(POLICY);
    let waiting =
        send_request(&daemon.address, CHECK, JSON, r#"{"tool": "ship", "wait": "5m", "withdraw_on_cancel": true}"#);
    let id = daemon.owner().next_pending();
    drop(waiting);
    wait_until("the withdrawal", || daemon.owner().state(&id) == ApprovalState::Cancelled);
}

#[test]
fn a_request_is_withdrawn_even_if_its_caller_hangs_up_while_it_is_stored() {
    let daemon = Daemon::start_with(POLICY, &["--max-pending-per-session", "1000"]);
    // The pauses only spread the hang-ups over the time that a commit takes. Any of them must leave nothing pending.
    for round in 0..200 {
        let body = json!({"tool": "ship", "arguments": {"n": round}, "wait": "5m", "withdraw_on_cancel": true});
        let waiting = send_request(&daemon.address, CHECK, JSON, &body.to_string());
        std::thread::sleep(std::time::Duration::from_micros(50 * round));
        drop(waiting);
    }
    wait_until("all are withdrawn", || daemon.owner().pending().is_empty());
}

#[test]
fn a_body_that_cannot_be_read_is_never_judged() {
    let daemon = Daemon::start_with(POLICY, &["--max-request-size", "2KiB"]);
    for (body, cause) in [
        (r#"{"tool": "lookup", "argument": {}}"#, "unknown field `argument`"),
        (r#"{"tool": "lookup", "time": "2026-03-29T09:30:00Z"}"#, "unknown field `time`"),
        (r#"{"tool": "shred", "tool": "lookup"}"#, "duplicate field `tool`"),
        (r#"{"tool": "lookup", "arguments": {}, "arguments_json": "{}"}"#, "duplicate field"),
        (r#"{"tool": "lookup", "arguments": {"a": 1, "a": 2}}"#, "arguments cannot be read"),
        (r#"{"tool": "lookup", "arguments": null}"#, "arguments cannot be read"),
        (r#"{"tool": "lookup", "min_risk": "hihg"}"#, "unknown variant `hihg`"),
        (r#"{"tool": "lookup", "wait": 30}"#, "30s"),
        (r#"{"tool": "lookup"} {"tool": "shred"}"#, "trailing"),
        (r#"["lookup"]"#, "not a JSON object"),
        ("", "not a JSON object"),
    ] {
        let (status, answer) = post(&daemon, "check", body);
        assert_eq!(status, 400, "{body}");
        assert_mentions(answer["error"].as_str().unwrap(), &[cause]);
    }
    let (status, answer) = post(&daemon, "check", json!({"tool": "lookup", "note": "x".repeat(3000)}));
    assert_eq!(status, 413);
    assert_mentions(&answer.to_string(), &["--max-request-size"]);
    assert!(daemon.audit("decision").is_empty());
    assert_eq!(post(&daemon, "check", format!("\u{feff}{LOOKUP}\r\n")).0, 200);
    assert_eq!([post(&daemon, "chek", LOOKUP).0, exchange(&daemon.address, "GET /api/v1/check", "", "").0], [404, 405]);
}

#[test]
fn no_request_that_a_web_page_can_make_gets_through() {
    let daemon = Daemon::start_with(POLICY, &["--allow-host", "gate.example"]);
    let status = |headers: &str| exchange(&daemon.address, CHECK, headers, LOOKUP).0;
    assert_eq!(status(&format!("{JSON}origin: http://{}\r\n", daemon.address)), 403);
    assert_eq!(status(&format!("{JSON}host: rebound.example\r\n")), 403);
    assert_eq!(["", "content-type: text/plain; x=application/json\r\n"].map(status), [415; 2]);
    let framed = "\0\0\0\0\x08\x0a\x06lookup";
    for kind in ["text/plain", "application/grpc"] {
        let line = "POST /askfirst.v1.GateService/CheckToolCall";
        assert_eq!(exchange(&daemon.address, line, &format!("content-type: {kind}\r\n"), framed).0, 415);
    }
    assert!(daemon.audit("decision").is_empty());
    assert_eq!(["localhost:1", "Gate.example:443"].map(|host| status(&format!("{JSON}host: {host}\r\n"))), [200; 2]);
}

#[test]
fn an_agents_token_counts_as_over_grpc() {
    let daemon = Daemon::start(format!("{POLICY}agents.clerk.token_sha256 = '{}'\n", sha256_hex(&token_of("clerk"))));
    let status = |token: &str| {
        let headers = format!("{JSON}authorization: Bearer {token}\r\n");
        exchange(&daemon.address, CHECK, &headers, r#"{"tool": "lookup", "agent": "clerk"}"#).0
    };
    assert_eq!([status(&token_of("other")), status(&token_of("clerk"))], [401, 200]);
}

#[test]
fn a_tool_is_always_denied_only_if_nothing_could_save_a_call() {
    let policy = "blocked_tools = ['shred']\nautonomy = { critical = 'deny' }\n\
        tools = { wipe = 'critical', purge = 'critical' }\n\
        rule = [{ id = 'small', effect = 'allow', tools = ['purge'], args.n.lt = 5 },\n\
                { id = 'large', effect = 'deny', tools = ['refund'], args.n.gt = 5 },\n\
                { id = 'staff', effect = 'deny', tools = ['export'], unless.users = ['admin'] }]\n";
    let daemon = Daemon::start(policy);
    let always_denied = || {
        let tools = post(&daemon, "describe", json!({"tools": ["crm/shred", "wipe", "purge", "refund", "export"]})).1;
        let denied = tools["tools"].as_array().unwrap().iter().filter(|tool| tool["always_denied"] == true);
        Vec::from_iter(denied.map(|tool| tool["tool"].as_str().unwrap())).join(" ")
    };
    daemon.run(&["admin", "freeze", "--everything"]).assert_exit(0);
    assert_eq!(always_denied(), "crm/shred wipe");
    daemon.reload(&format!("mode = 'shadow'\n{policy}"));
    assert_eq!(always_denied(), "");
}

#[test]
fn a_client_that_sends_its_whole_body_first_gets_the_refusal() {
    let daemon = Daemon::start_with(POLICY, &["--max-request-size=1MiB", "--max-parsed-size=128KiB"]);
    let text = "x".repeat(8 << 20);
    for (rows, flag) in [(0, "--max-request-size"), (2000, "--max-parsed-size")] {
        let rows = "{},".repeat(rows);
        let body = format!(r#"{{"tool": "lookup", "arguments": {{"rows": [{rows}"{text}"]}}}}"#);
        let (status, answer) = post(&daemon, "check", body);
        assert_eq!(status, 413);
        assert_mentions(&answer.to_string(), &[flag]);
    }
}
