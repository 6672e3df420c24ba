//! A reviewer changes a call's arguments, and the changed call is judged again.

use crate::support::*;

fn policy() -> String {
    let rules = "blocked_patterns = ['vault']
        rule = [
            { id = 'heavy', effect = 'deny', tools = ['ship'], args.kg = { gt = 1000 } },
            { id = 'costly', effect = 'ask', tools = ['ship'], args.kg = { gt = 100 }, route = 'payments' },
        ]
        routes.payments = { reviewers = ['finance'], quorum = 2 }";
    format!("{rules}{}", reviewers("treasury:finance controller:finance support"))
}

fn shipment(kg: u32) -> Call {
    call("ship").args(json!({"kg": kg, "to": {"port": "north", "bay": 4}}))
}

#[test]
fn the_agent_gets_the_whole_changed_arguments_once() {
    let daemon = Daemon::start(policy());
    let owner = daemon.owner();
    for (patch, changed) in [
        (r#"{"kg": 5}"#, r#"{"kg": 5, "to": {"port": "north", "bay": 4}}"#),
        (r#"{"to": {"bay": null, "dock": [1]}}"#, r#"{"kg": 12, "to": {"port": "north", "dock": [1]}}"#),
        (r#"{"to": null, "id": 12345678901234567890123}"#, r#"{"kg": 12, "id": 12345678901234567890123}"#),
        (r#"{"to": null, "kg": 0}"#, r#"{"kg": 0}"#),
    ] {
        let id = daemon.ask(&shipment(12));
        let approval = owner.cast(yes(&id).values(patch));
        assert_eq!((approval.revision, parsed(&approval.effective_arguments_json)), (1, parsed(changed)));

        // The yes belongs to the call that asked, not to whoever sends the changed one.
        assert_ne!(daemon.ask(&call("ship").args(changed)), id);
        let answer = daemon.check(&shipment(12)).assert(Verdict::AllowChanged, Cause::Approved);
        assert_eq!((answer.approval_id, parsed(&answer.arguments_json)), (id, parsed(changed)));
        for event in ["vote", "decision"] {
            assert_eq!(daemon.audit(event).pop().unwrap()["arguments"], parsed(changed));
        }
    }
}

#[test]
fn a_patch_that_changes_nothing_is_a_plain_yes() {
    let daemon = Daemon::start(policy());
    for patch in ["{}", r#"{"kg": 12, "absent": null}"#] {
        assert_eq!(daemon.owner().cast(yes(&daemon.ask(&shipment(12))).values(patch)).revision, 0);
        daemon.check(&shipment(12)).assert(Verdict::Allow, Cause::Approved);
    }
}

#[test]
fn a_bad_edit_says_why_and_leaves_the_approval_as_it_was() {
    let daemon = Daemon::start(policy());
    let owner = daemon.owner();
    let id = daemon.ask(&shipment(12));
    for (ballot, cause) in [
        (yes(&id).values(r#"{"kg": 2000}"#), "heavy"),
        (yes(&id).values(r#"{"to": {"port": "the VAULT"}}"#), "vault"),
        (yes(&id).values(r#"{"kg": "#), "JSON"),
        (yes(&id).values("[1]"), "object"),
        (yes(&id).values("null"), "object"),
        (yes(&id).values(r#"{"kg": 1, "kg": 2000}"#), "kg"),
        (yes(&id).values(format!(r#"{{"a": {}{}}}"#, "[".repeat(70), "]".repeat(70))), "64"),
        (yes(&id).result("1"), "result"),
        (no(&id).values(r#"{"kg": 1}"#), "refus"),
        (no(&id).result("1"), "refus"),
        (no(&id).remember(Terms::EXACT), "refus"),
    ] {
        owner.assert_turned_down(ballot, Code::InvalidArgument, cause);
    }
    owner.assert_turned_down(yes(&id).revision(1), Code::Aborted, "revision");
    owner.approve(&id);
    daemon.check(&shipment(12)).assert(Verdict::Allow, Cause::Approved);
}

#[test]
fn an_edit_clears_the_other_votes_even_across_a_crash() {
    let daemon = Daemon::start(policy());
    let id = daemon.ask(&shipment(200));
    daemon.reviewer("treasury").approve(&id);
    let edited = daemon.reviewer("controller").cast(yes(&id).values(json!({"kg": 900})));
    assert_eq!((edited.state(), edited.revision, edited.votes.len()), (ApprovalState::Pending, 1, 1));

    let daemon = daemon.restart();
    assert_eq!(daemon.ask(&shipment(200)), id);
    let treasury = daemon.reviewer("treasury");
    treasury.assert_turned_down(yes(&id), Code::Aborted, "revision");
    daemon.reviewer("controller").assert_turned_down(yes(&id).revision(1), Code::FailedPrecondition, "already");
    treasury.cast(yes(&id).revision(1));

    let answer = daemon.restart().check(&shipment(200)).assert(Verdict::AllowChanged, Cause::Approved);
    assert_eq!(parsed(&answer.arguments_json)["kg"], 900);
}

#[test]
fn an_edit_into_a_stricter_route_needs_that_routes_quorum() {
    let daemon = Daemon::start(policy());
    for (kg, editor, others) in [(1, "support", &["treasury", "controller"][..]), (2, "treasury", &["controller"])] {
        let id = daemon.ask(&shipment(kg));
        assert_eq!(daemon.reviewer(editor).cast(yes(&id).values(json!({"kg": 500}))).votes_needed, 2);
        daemon.owner().assert_turned_down(yes(&id).revision(1), Code::PermissionDenied, "route");
        for other in others {
            assert_eq!(daemon.ask(&shipment(kg)), id);
            daemon.reviewer(other).cast(yes(&id).revision(1));
        }
        daemon.check(&shipment(kg)).assert(Verdict::AllowChanged, Cause::Approved);
    }
}

#[test]
fn an_outsider_cannot_edit_a_call_out_of_its_route() {
    let daemon = Daemon::start(policy());
    let ballot = yes(&daemon.ask(&shipment(200))).values(json!({"kg": 1}));
    daemon.reviewer("support").assert_turned_down(ballot, Code::PermissionDenied, "route");
}

#[test]
fn the_changed_call_is_judged_again_when_it_is_collected() {
    for (effect, verdict) in [("deny", Verdict::Deny), ("ask", Verdict::Pending)] {
        let daemon = Daemon::start(POLICY);
        daemon.owner().cast(yes(&daemon.ask(&shipment(12))).values(json!({"kg": 50})));
        daemon.reload(&format!("rule = [{{ id = 'new', effect = '{effect}', args.kg = {{ gt = 20 }} }}]"));
        assert_eq!(daemon.verdict(&shipment(12)), verdict);
    }
}

#[test]
fn an_edit_does_not_lift_the_limit_on_actions() {
    let daemon = Daemon::start(format!("max_actions = 1\n{POLICY}"));
    let id = daemon.ask(&shipment(12));
    assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
    daemon.owner().cast(yes(&id).values(json!({"kg": 5})));
    daemon.check(&shipment(12)).assert(Verdict::AllowChanged, Cause::Approved);
    daemon.check(&call("lookup")).assert(Verdict::Pending, Cause::Limit);
}

#[test]
fn an_edit_that_may_match_a_deny_is_refused() {
    let daemon = Daemon::start(policy());
    let id = daemon.ask(&shipment(12));
    for (patch, cause) in
        [(r#"{"kg": "2000"}"#, "denies"), (r#"{"kg": "2,000"}"#, "may deny"), (r#"{"kg": null}"#, "may deny")]
    {
        daemon.owner().assert_turned_down(yes(&id).values(patch), Code::InvalidArgument, cause);
    }
}

#[test]
fn a_request_that_may_match_a_deny_says_so_first() {
    const WARNING: &str = "This may match a deny rule: `heavy`.";
    let daemon = Daemon::start(policy());
    let doubtful = call("ship").args(json!({"kg": "2,000"}));
    for id in [daemon.ask(&doubtful), daemon.propose(&plan_of([&doubtful]))] {
        let approval = daemon.owner().get(&id).unwrap();
        assert!(approval.warning == WARNING && approval.reason.starts_with(WARNING), "{approval:?}");
        let panel = daemon.run(&["approvals", "show", &id]).assert_exit(0).stdout;
        assert_mentions(panel.lines().nth(1).unwrap(), &[WARNING]);
        let page = Browser::owner(&daemon).open(&id).text();
        assert!(page.find("may match a deny rule").unwrap() < page.find("Why it asks").unwrap());
    }
    assert_eq!(daemon.owner().get(&daemon.ask(&shipment(12))).unwrap().warning, "");
}
