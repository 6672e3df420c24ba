//! Callers that send too much, or read nothing.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use prost::Message;

use crate::support::*;

#[test]
fn a_flood_of_asks_from_one_session_leaves_room_for_the_others() {
    let daemon = Daemon::start(POLICY);
    let ask = |number| daemon.send(tonic::Request::new(call("ship").session("loud").args(json!({"n": number}))));
    let flood: Vec<_> = (0..400).map(ask).collect();
    assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
    let quiet = daemon.ask(&call("ship").session("quiet"));

    let (taken, refused): (Vec<_>, Vec<_>) = flood.into_iter().map(Waiting::result).partition(Result::is_ok);
    assert_eq!(taken.iter().flatten().filter(|answer| answer.verdict() == Verdict::Pending).count(), 100);
    assert_eq!(refused.len(), 300);
    refused.into_iter().for_each(|it| assert_status(it, Code::ResourceExhausted, "--max-pending-per-session"));
    daemon.owner().approve(&quiet);
    assert_eq!(daemon.verdict(&call("ship").session("quiet")), Verdict::Allow);
}

#[test]
fn large_requests_share_a_budget_that_small_ones_do_not_need() {
    let daemon = Daemon::start_with(POLICY, &["--max-buffered-size", "100KiB"]);
    let sized = |tool, kibibytes: usize| call(tool).args(json!({"text": "x".repeat(kibibytes << 10)}));
    let waiting = daemon.hold(&sized("ship", 115));
    let id = daemon.owner().next_pending();
    assert_status(daemon.try_check(&sized("lookup", 18)), Code::ResourceExhausted, "--max-buffered-size");
    assert_eq!(daemon.verdict(&sized("lookup", 15)), Verdict::Allow);
    daemon.owner().approve(&id);
    waiting.answer();
    assert_eq!(daemon.verdict(&sized("lookup", 115)), Verdict::Allow);
}

/// An HTTP/2 frame.
fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Makes an RPC many times with a window of one byte, so that every answer stays with the daemon. Returns once the
/// first has begun.
fn never_reading(address: &str, token: &str, method: &str, message: &impl Message, times: u32) -> TcpStream {
    let literal = |(name, value): (&str, &str)| {
        [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
    };
    let (path, bearer) = (format!("/askfirst.v1.{method}"), format!("Bearer {token}"));
    let headers = [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", &path),
        ("content-type", "application/grpc"),
        ("authorization", &bearer),
    ];
    let body = [&[0][..], &(message.encoded_len() as u32).to_be_bytes(), &message.encode_to_vec()].concat();
    let mut bytes = [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &frame(4, 0, 0, &[0, 4, 0, 0, 0, 1])].concat();
    for stream in (1..2 * times).step_by(2) {
        bytes.extend(frame(1, 4, stream, &headers.map(literal).concat()));
        bytes.extend(body.chunks(16_000).flat_map(|chunk| frame(0, 0, stream, chunk)).chain(frame(0, 1, stream, &[])));
    }
    let (mut deaf, mut heard) = (TcpStream::connect(address).unwrap(), Vec::new());
    deaf.write_all(&bytes).unwrap();
    while !heard.ends_with(&frame(0, 0, 1, &[0])) {
        heard.push(0);
        deaf.read_exact(heard.last_chunk_mut::<1>().unwrap()).unwrap();
    }
    deaf
}

#[test]
fn a_large_answer_that_is_not_read_keeps_its_share_of_the_budget() {
    let daemon = Daemon::start_with(POLICY, &["--max-buffered-size", "50KiB"]);
    let large = call("lookup").args(json!({"text": "x".repeat(30 << 10)}));
    // This fits the window that HTTP/2 starts with.
    let question = pb::DescribePolicyRequest { tools: vec!["x".repeat(60 << 10)], ..Default::default() };
    let deaf = never_reading(&daemon.address, "", "GateService/DescribePolicy", &question, 1);
    assert_status(daemon.try_check(&large), Code::ResourceExhausted, "--max-buffered-size");
    drop(deaf);
    wait_until("room", || daemon.try_check(&large).is_ok());
}

#[test]
fn a_reviewer_who_does_not_read_a_large_approval_holds_one_and_keeps_nobody_from_answering() {
    let daemon = Daemon::start_with(POLICY, &["--max-buffered-size", "1MiB"]);
    let (owner, token) = (daemon.owner(), daemon.owner_token());
    let id = daemon.ask(&call("ship").args(json!({"text": "x".repeat(600 << 10)})));
    let request = pb::GetApprovalRequest { id: id.clone() };
    let deaf = never_reading(&daemon.review_address, &token, "ReviewService/GetApproval", &request, 1);

    let (line, bearer) = (format!("GET /api/v1/approvals/{id}"), format!("authorization: Bearer {token}\r\n"));
    let (status, refusal) = exchange(&daemon.review_address, &line, &bearer, "");
    assert!(status == 429 && refusal.contains("--max-buffered-size"), "{status}");
    assert_status(owner.get(&id).map(drop), Code::ResourceExhausted, "--max-buffered-size");
    assert_eq!(Browser::owner(&daemon).get("/").assert(200).listed(), [id.as_str()]);
    assert_eq!(owner.approve(&id).state(), ApprovalState::Approved);
    drop(deaf);
    wait_until("room", || owner.get(&id).is_ok());
}

#[test]
fn watchers_that_read_nothing_hold_up_no_other_reviewer() {
    let daemon = Daemon::start(POLICY);
    let (owner, token) = (daemon.owner(), daemon.owner_token());
    let large = call("ship").args(json!({"text": "x".repeat(1_100_000)}));
    let ids = [daemon.ask(&call("pack")), daemon.ask(&large)];
    let watch = pb::WatchApprovalsRequest {};
    let _deaf =
        [(); 3].map(|()| never_reading(&daemon.review_address, &token, "ReviewService/WatchApprovals", &watch, 1));
    assert_eq!(ids.map(|id| owner.approve(&id).state()), [ApprovalState::Approved; 2]);
    daemon.check(&large).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn a_log_that_nobody_reads_holds_up_no_check_and_no_stop() {
    let (sandbox, (_reader, mut writer)) = (Sandbox::with_policy(POLICY), std::io::pipe().unwrap());
    let (address, log) = (format!("unix:{}", sandbox.path("gate").display()), writer.try_clone().unwrap());
    std::thread::spawn(move || writer.write_all(&vec![0; 4 << 20]));
    let mut process =
        Process::spawn_with(&mut sandbox.serve(&["--listen", &address]), |command| _ = command.stderr(log));
    wait_until("a check", || sandbox.run(&["check", "lookup", "--addr", &address]).code == Some(0));
    process.signal(rustix::process::Signal::TERM);
    process.finish().assert_exit(0);
}

#[test]
fn a_client_that_never_reads_holds_up_nobody() {
    let mut daemon = Daemon::start(POLICY);
    let _deaf = never_reading(&daemon.address, "", "GateService/CheckToolCall", &call("shred"), 1000);
    wait_until("its calls", || daemon.audit_text().lines().count() > 1000);

    let _unread_watch = daemon.owner().watch().unwrap();
    for number in 0..12 {
        let large = call("ship").args(json!({"n": number, "text": "x".repeat(300_000)}));
        daemon.owner().refuse(&daemon.ask(&large), "");
    }
    assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
    daemon.process.signal(rustix::process::Signal::TERM);
    daemon.process.finish().assert_exit(0);
}

#[test]
fn a_flood_of_idle_connections_shuts_nobody_out() {
    let daemon = Daemon::start_with(POLICY, &["--max-connections", "8"]);
    let waiting = daemon.hold(&call("ship"));
    let id = daemon.owner().next_pending();
    let flood: Vec<_> = (0..100).map(|_| TcpStream::connect(&daemon.address).unwrap()).collect();
    daemon.spawn_check(&["lookup"]).finish().assert_exit(0);
    flood[0].set_read_timeout(Some(PATIENCE)).unwrap();
    (&flood[0]).read_to_end(&mut Vec::new()).unwrap();
    daemon.owner().approve(&id);
    assert_eq!(waiting.answer().verdict(), Verdict::Allow);
}
