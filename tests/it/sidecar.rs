//! What a pod needs: probes, a slow stop, and logs for a collector.

use std::{
    io::{self, pipe},
    thread,
};

use rustix::process::Signal;

use crate::support::*;

fn probe(daemon: &Daemon, path: &str) -> String {
    daemon.ops(path).split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn after_sigterm_it_is_not_ready_and_still_answers() {
    let mut daemon = Daemon::start_with(POLICY, &["--ops-listen", "127.0.0.1:0", "--shutdown-delay", "1h"]);
    let health = |daemon: &Daemon| daemon.sandbox.run(&["health", "--addr", &daemon.address]);
    assert_eq!(["/healthz", "/readyz"].map(|path| probe(&daemon, path)), ["200", "200"]);
    health(&daemon).assert_exit(0);
    let waiting = daemon.hold(&call("ship"));
    daemon.owner().next_pending();

    daemon.expect_log("stopping in 1h", || daemon.process.signal(Signal::TERM));
    assert_eq!(["/healthz", "/readyz"].map(|path| probe(&daemon, path)), ["200", "503"]);
    assert_mentions(&health(&daemon).assert_exit(1).stderr, &["stopping"]);
    assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
    assert!(!waiting.is_answered());

    daemon.process.signal(Signal::TERM);
    assert_eq!(waiting.answer().verdict(), Verdict::Pending);
    daemon.process.finish().assert_exit(0);
    health(&daemon).assert_exit(1);
    assert!(json_lines(&daemon.log()).iter().all(|line| line["level"].is_string() && line["message"].is_string()));
}

#[test]
fn it_stops_by_itself_after_the_delay() {
    let mut daemon = Daemon::start_with(POLICY, &["--shutdown-delay", "200ms", "--audit-stdout"]);
    daemon.check(&call("lookup"));
    daemon.process.signal(Signal::TERM);
    assert_eq!(daemon.process.finish().assert_exit(0).stdout, daemon.audit_text());
}

#[test]
fn while_nothing_reads_the_audit_log_checks_are_refused() {
    let (sandbox, (mut reader, writer)) = (Sandbox::with_policy(POLICY), pipe().unwrap());
    let process = Process::spawn_with(&mut sandbox.serve(&["--audit-stdout"]), |command| _ = command.stdout(writer));
    let daemon = Daemon::adopt(process, sandbox);
    let large = call("lookup").args(json!({"text": "x".repeat(2 << 20)}));
    for call in [&large, &call("lookup")] {
        assert_status(daemon.try_check(call), Code::Unavailable, "standard output");
    }
    thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
    wait_until("a check", || daemon.try_check(&call("lookup")).is_ok());
}
