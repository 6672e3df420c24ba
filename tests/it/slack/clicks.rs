//! Whose clicks count, and for what.

use super::{mock::*, *};

#[test]
fn approve_lets_the_waiting_call_run() {
    let (slack, daemon) = connected("");
    let waiting = daemon.hold(&call("ship"));
    let id = daemon.owner().next_pending();
    let card = slack.card(&id, "Approval needed");
    slack.click("U0SUPPORT", &card, "approve");
    waiting.answer().assert(Verdict::Allow, Cause::Approved);
    assert_eq!(daemon.audit("vote")[0]["reviewer"], "support");
    assert_eq!(slack.card(&id, "Approved by support")["ts"], card["ts"]);
    slack.expect_told("U0TREASURY", "already ended", || slack.click("U0TREASURY", &card, "approve"));
}

#[test]
fn a_plan_that_fits_can_be_approved() {
    let (slack, daemon) = connected("");
    let id = daemon.propose(&plan_of([&call("pack"), &call("ship").args(json!({"kg": 2}))]));
    let card = slack.card(&id, "Step 2 of 2");
    assert_mentions(&shown(&card), &["Tool: pack", "Tool: ship", "• kg: 2"]);
    slack.click("U0SUPPORT", &card, "approve");
    slack.card(&id, "Approved by support");
}

#[test]
fn deny_asks_for_a_reason_which_reaches_the_agent() {
    let (slack, daemon) = connected("");
    for (index, reason) in [Some("Use the staging port"), None].into_iter().enumerate() {
        let waiting = daemon.hold(&call("ship").args(json!({"try": index})));
        let id = daemon.owner().next_pending();
        slack.click("U0SUPPORT", &slack.card(&id, "Approval needed"), "deny");
        let form = slack.call("views.open", index).body["view"].clone();
        slack.expect_told("U0STRANGER", "not a reviewer", || slack.submit("U0STRANGER", &form, reason));
        assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
        slack.submit("U0SUPPORT", &form, reason);
        let answer = waiting.answer().assert(Verdict::Deny, Cause::Refused);
        assert_mentions(&answer.reason, reason.as_slice());
    }
}

#[test]
fn only_mapped_reviewers_on_the_route_count_and_each_once() {
    let (slack, daemon) = connected(PAYMENTS);
    let id = daemon.ask(&call("pay"));
    let card = slack.card(&id, "Votes: 0 of 2");
    slack.click("U0TREASURY", &card, "approve");
    assert_mentions(&shown(&slack.card(&id, "Votes: 1 of 2")), &["Approved by treasury"]);
    for (user, why) in [("U0STRANGER", "not a reviewer"), ("U0SUPPORT", "route"), ("U0TREASURY", "already voted")] {
        for action in ["approve", "deny"] {
            slack.expect_told(user, why, || slack.click(user, &card, action));
        }
    }
    assert!(slack.calls("views.open").is_empty());
    daemon.reload(&policy(&slack, PAYMENTS).replace("U0CONTROLLER", "U0SUCCESSOR"));
    slack.expect_told("U0CONTROLLER", "not a reviewer", || slack.click("U0CONTROLLER", &card, "approve"));
    assert_eq!(daemon.owner().get(&id).unwrap().votes.len(), 1);
    slack.click("U0SUCCESSOR", &card, "approve");
    slack.card(&id, "Approved by controller");
    daemon.check(&call("pay")).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn a_click_or_form_from_before_an_edit_is_stale() {
    let (slack, daemon) = connected("approval.quorum = 2");
    let id = daemon.ask(&call("pay").args(json!({"amount": 5})));
    let old = slack.card(&id, "amount: 5");
    slack.click("U0SUPPORT", &old, "deny");
    let form = slack.call("views.open", 0).body["view"].clone();
    daemon.owner().cast(yes(&id).values(json!({"amount": 900})));
    let new = slack.card(&id, "amount: 900");
    assert_mentions(&shown(&new), &["Changed from what the agent sent: amount"]);
    slack.expect_told("U0SUPPORT", "revision 1", || slack.click("U0SUPPORT", &old, "approve"));
    slack.expect_told("U0SUPPORT", "revision 1", || slack.submit("U0SUPPORT", &form, None));
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
    slack.click("U0SUPPORT", &new, "approve");
    slack.card(&id, "Approved by support");
}

#[test]
fn odd_frames_change_nothing_and_a_slow_api_holds_up_no_acknowledgement() {
    let (slack, daemon) = connected("");
    let id = daemon.ask(&call("ship"));
    let card = slack.card(&id, "Approval needed");
    for frame in ["not JSON", "[]", r#"{"type": "interactive"}"#] {
        slack.order(Order::Send(frame.into()));
    }
    slack.interact(json!(null));
    slack.click("U0SUPPORT", &card, "open");
    slack.press("U0SUPPORT", &card, &json!({"action_id": "approve", "value": id}));
    let unknown = json!({"action_id": "approve", "value": r#"{"id": "other", "revision": 0}"#});
    slack.expect_told("U0SUPPORT", "does not know", || slack.press("U0SUPPORT", &card, &unknown));
    slack.fail("views.open", Fault::Refuse("expired_trigger_id"), 1);
    slack.expect_told("U0SUPPORT", "Refuse again", || slack.click("U0SUPPORT", &card, "deny"));

    // In turn, these would take longer than a test waits.
    slack.fail("views.open", Fault::Hang, usize::MAX);
    (0..4).for_each(|_| slack.click("U0SUPPORT", &card, "deny"));
    slack.call("views.open", 4);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Pending);
    slack.expect_open(&[0]);
}
