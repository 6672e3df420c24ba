//! Waits, expiry and retention in the running daemon. The engine's own tests move a clock through the deadlines.

use std::time::Duration;

use crate::support::*;

fn timing_out_after(timeout: &str) -> String {
    format!("{POLICY}[approval]\ntimeout = '{timeout}'")
}

#[test]
fn a_wait_that_runs_out_leaves_the_approval_open() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&call("ship").wait_for(Duration::from_millis(100)));
    daemon.owner().approve(&id);
    daemon.check(&call("ship")).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn the_answer_comes_before_the_rpcs_own_deadline() {
    let daemon = Daemon::start(POLICY);
    let id = daemon.ask(&call("ship"));
    let mut request = tonic::Request::new(call("ship").but(|call| call.wait = None));
    request.set_timeout(Duration::from_secs(3));

    let answer = daemon.send(request).answer();
    assert_eq!((answer.verdict(), &answer.approval_id), (Verdict::Pending, &id));
}

#[test]
fn an_unanswered_approval_expires_into_a_deny() {
    let daemon = Daemon::start(timing_out_after("1s"));
    let owner = daemon.owner();
    let id = daemon.hold(&call("ship")).answer().assert(Verdict::Deny, Cause::Expired).approval_id;

    assert_eq!(owner.vote(&id, true, "").unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(owner.state(&id), ApprovalState::Expired);
    assert_ne!(daemon.ask(&call("ship")), id);
}

#[test]
fn retention_drops_what_has_ended_or_gone_idle_and_nothing_live() {
    let flags = ["--approval-retention", "1s", "--session-retention", "1s"];
    let daemon = Daemon::start_with(format!("max_actions = 1\n{POLICY}"), &flags);
    let owner = daemon.owner();
    let idle = call("lookup").session("idle");
    assert_eq!(daemon.verdict(&idle), Verdict::Allow);
    let open = daemon.ask(&call("sort"));
    owner.approve(&daemon.ask(&call("pack")));
    let ended = owner.approve(&daemon.ask(&call("ship"))).id;
    assert_eq!(daemon.verdict(&call("ship")), Verdict::Allow);

    wait_until("the ended approval is purged", || owner.get(&ended).is_err());
    assert_eq!(owner.get(&ended).unwrap_err().code(), Code::NotFound);
    assert_eq!(owner.state(&open), ApprovalState::Pending);
    daemon.check(&call("pack")).assert(Verdict::Allow, Cause::Approved);
    daemon.check(&idle).assert(Verdict::Allow, Cause::AllowedTool);
}
