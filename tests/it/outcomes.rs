//! What became of a request is stored, logged and shown, and a freeze or a changed route reaches the open ones.

use crate::support::*;

/// The outcome as it is stored, which must be as it was logged last.
#[track_caller]
fn stopped(daemon: &Daemon, id: &str) -> (ApprovalState, Cause, String) {
    let approval = daemon.owner().get(id).unwrap();
    let outcome = approval.outcome.clone().unwrap();
    let line = daemon.audit("approval").into_iter().rfind(|line| line["approval_id"] == id).unwrap();
    assert_eq!((outcome.verdict(), &line["outcome"]["reason"]), (Verdict::Deny, &json!(outcome.reason)));
    (approval.state(), outcome.cause(), outcome.reason)
}

#[test]
fn a_freeze_ends_the_requests_of_an_agent_that_only_polls() {
    let daemon = Daemon::start(POLICY);
    let (owner, [ship, pack]) = (daemon.owner(), ["ship", "pack"].map(|tool| call(tool).agent("scout")));
    let (pending, approved, other) =
        (daemon.ask(&ship), owner.approve(&daemon.ask(&pack)).id, daemon.ask(&call("ship")));
    daemon.run(&["admin", "freeze", "--agent", "scout", "--reason", "It loops"]).assert_exit(0);

    let reason = "An operator has frozen this agent: It loops.".to_owned();
    assert_eq!(stopped(&daemon, &pending), (ApprovalState::Cancelled, Cause::Operator, reason.clone()));
    assert_eq!(stopped(&daemon, &approved), (ApprovalState::Approved, Cause::Operator, reason));
    assert_eq!(owner.pending(), [other]);
    assert_eq!(owner.vote(&pending, true, "").unwrap_err().code(), Code::FailedPrecondition);

    daemon.run(&["admin", "thaw", "--agent", "scout"]).assert_exit(0);
    assert_ne!(daemon.ask(&ship), pending);
    assert_ne!(daemon.ask(&pack), approved);
    for view in [&["approvals", "show", &approved][..], &["approvals", "list", "--state", "approved"]] {
        assert_mentions(&daemon.run(view).stdout, &["approved, not run", "It loops"]);
    }
    assert_eq!(parsed(&daemon.run(&["approvals", "show", "--json", &approved]).stdout)["outcome"]["cause"], "operator");
    let browser = Browser::owner(&daemon);
    assert_mentions(&browser.open(&approved).text(), &["approved, not run", "It loops"]);
    assert_mentions(&browser.get("/history").text(), &["Approved by owner, then stopped", "Did not run", "It loops"]);
}

#[test]
fn a_reload_that_ends_a_request_is_named_as_its_cause() {
    let daemon = Daemon::start(POLICY);
    let waiting = daemon.hold(&call("ship"));
    let ship = daemon.owner().next_pending();
    let sort = daemon.owner().approve(&daemon.ask(&call("sort"))).id;
    daemon.reload("blocked_tools = ['ship']\nrule = [{ id = 'new', effect = 'ask', tools = ['sort'] }]");
    waiting.answer().assert(Verdict::Deny, Cause::BlockedTool);
    assert_ne!(daemon.ask(&call("sort")), sort);

    let ends = [ship, sort].map(|id| stopped(&daemon, &id)).map(|(state, cause, _)| (state, cause));
    assert_eq!(ends, [(ApprovalState::Cancelled, Cause::BlockedTool), (ApprovalState::Approved, Cause::Cancelled)]);
}

#[test]
fn a_new_deny_ends_the_requests_of_an_agent_that_only_polls() {
    let daemon = Daemon::start(POLICY);
    let ids = [daemon.ask(&call("ship")), daemon.owner().approve(&daemon.ask(&call("pack"))).id];
    daemon.reload("rule = [{ id = 'no', effect = 'deny', tools = ['ship', 'pack'] }]");
    wait_until("both end", || {
        daemon.audit("approval").iter().filter(|line| line["outcome"]["cause"] == "rule").count() == 2
    });
    assert_eq!(ids.map(|id| stopped(&daemon, &id).0), [ApprovalState::Cancelled, ApprovalState::Approved]);
}

#[test]
fn a_rule_that_is_renamed_does_not_leave_its_requests_to_any_reviewer() {
    let policy = |id: &str| {
        let rule = format!("rule = [{{ id = '{id}', effect = 'ask', tools = ['pay', 'ship'], route = 'days' }}]");
        format!("{rule}\ntools.pay.external = true\nroutes.days.reviewers = ['day']\n{}", reviewers("day night"))
    };
    let daemon = Daemon::start(policy("old"));
    let [pay, ship] = ["pay", "ship"].map(|tool| daemon.ask(&call(tool)));
    daemon.reload(&policy("new"));
    assert_eq!(daemon.reviewer("night").vote(&ship, true, "").unwrap_err().code(), Code::PermissionDenied);
    wait_until("the external request ends", || daemon.owner().state(&pay) == ApprovalState::Cancelled);
}

#[test]
fn a_changed_route_reaches_an_open_request() {
    let policy = |route: &str| format!("[approval]\n{route}\n{}", reviewers("day night"));
    let daemon = Daemon::start(policy("reviewers = ['day']"));
    let id = daemon.ask(&call("ship"));

    daemon.reload(&policy("reviewers = ['night', 'owner']\nquorum = 2"));
    assert_eq!(daemon.reviewer("day").vote(&id, true, "").unwrap_err().code(), Code::PermissionDenied);
    assert!(daemon.reviewer("night").get(&id).unwrap().can_answer);
    assert_eq!(daemon.reviewer("night").approve(&id).state(), ApprovalState::Pending);

    let waiting = daemon.hold(&call("ship"));
    daemon.reload(&policy("reviewers = ['night']"));
    assert_eq!(waiting.answer().assert(Verdict::Allow, Cause::Approved).approval_id, id);
}

#[test]
fn each_edit_is_stored_and_logged_with_its_author() {
    let daemon = Daemon::start(format!("approval.quorum = 2\n{}", reviewers("day night")));
    let id = daemon.ask(&call("ship"));
    daemon.reviewer("day").cast(yes(&id).values(json!({"kg": 1})));
    daemon.reviewer("night").cast(yes(&id).revision(1).values(json!({"kg": 2})));
    let approval = daemon.owner().cast(yes(&id).revision(2));

    let stored: Vec<_> = approval.edits.iter().map(|edit| json!([edit.reviewer, edit.revision])).collect();
    assert_eq!(stored, [json!(["day", 1]), json!(["night", 2])]);
    let logged: Vec<_> =
        daemon.audit("edit").iter().map(|line| json!([line["reviewer"], line["arguments"]["kg"]])).collect();
    assert_eq!(logged, stored);
    assert_mentions(&daemon.run(&["approvals", "show", &id]).stdout, &["day made revision 1"]);
}
