//! `ClearApprovals`, and answering many approvals at once.

use crate::support::*;

fn scout(tool: &str) -> Call {
    call(tool).agent("scout").session("s1")
}

#[test]
fn clearing_starts_one_session_afresh() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let neighbours = [scout("pack").session("s2"), scout("pack").agent("novice")];
    for call in neighbours.iter().chain([&scout("pack")]) {
        owner.grant(call, Terms::TOOL);
    }
    owner.grant(&scout("weigh"), Terms::TOOL.everywhere());
    daemon.agree_on(&plan_of([&scout("load")]));
    let uncollected = owner.approve(&daemon.ask(&scout("sort"))).id;
    let pending = daemon.ask(&scout("label"));
    let elsewhere = daemon.ask(&scout("label").session("s2"));
    let waiting = daemon.hold(&scout("ship"));
    wait_until("the call waits", || owner.pending().len() == 3);

    assert_eq!(daemon.clear(&scout(""), "").unwrap(), (1, 3));
    waiting.answer().assert(Verdict::Deny, Cause::Cancelled);
    let daemon = daemon.restart();
    assert_eq!(daemon.owner().pending(), [elsewhere]);
    assert_eq!(daemon.owner().state(&pending), ApprovalState::Cancelled);
    for tool in ["pack", "load", "sort", "label", "ship"] {
        assert!(![&uncollected, &pending].contains(&&daemon.ask(&scout(tool))));
    }
    for call in neighbours.iter().chain([&scout("weigh")]) {
        daemon.check(call).assert(Verdict::Allow, Cause::Grant);
    }
    assert_eq!(daemon.audit("session").len(), 1);
}

#[test]
fn clearing_one_approval_leaves_the_rest() {
    let daemon = Daemon::start(POLICY);
    daemon.owner().grant(&scout("pack"), Terms::TOOL);
    let plan = daemon.agree_on(&plan_of([&scout("load")]));
    let [cancelled, kept] = ["ship", "sort"].map(|tool| daemon.ask(&scout(tool)));
    for (caller, id) in [(scout("").session("s2"), &*kept), (scout("").agent("novice"), &kept), (scout(""), "none")] {
        assert_eq!(daemon.clear(&caller, id).unwrap_err().code(), Code::NotFound);
    }
    assert_eq!(daemon.clear(&scout(""), &cancelled).unwrap(), (0, 1));
    daemon.clear(&scout(""), &plan).unwrap();

    assert_eq!(daemon.owner().pending(), [kept]);
    daemon.check(&scout("pack")).assert(Verdict::Allow, Cause::Grant);
    daemon.ask(&scout("load"));
}

#[test]
fn an_agent_cannot_clear_away_its_count_or_a_refusal() {
    let daemon = Daemon::start(format!("max_actions = 1\n{POLICY}"));
    daemon.owner().refuse(&daemon.ask(&scout("ship")), "");
    assert_eq!(daemon.verdict(&scout("lookup")), Verdict::Allow);
    daemon.clear(&scout(""), "").unwrap();
    daemon.check(&scout("lookup")).assert(Verdict::Pending, Cause::Limit);
    daemon.check(&scout("ship")).assert(Verdict::Deny, Cause::Refused);
}

#[test]
fn each_answer_of_a_batch_succeeds_or_fails_on_its_own() {
    let daemon = Daemon::start(POLICY);
    let calls = ["ship", "sort", "pack"].map(scout);
    let [ship, sort, pack] = calls.each_ref().map(|call| daemon.ask(call));
    let resolve = |answers| {
        let request = pb::ResolveApprovalsRequest { answers };
        daemon.owner().rpc(request, async |client, request| client.resolve_approvals(request).await)
    };
    assert_status(resolve(vec![yes(&pack); 1001]), Code::InvalidArgument, "000");

    let answers = vec![yes(&ship), yes("none"), yes(&pack).values("[]"), no(&sort), no(&ship)];
    let resolutions = resolve(answers.clone()).unwrap().resolutions;
    let codes: Vec<_> = resolutions.iter().map(|resolution| Code::from(resolution.code)).collect();
    assert_eq!(codes, [Code::Ok, Code::NotFound, Code::InvalidArgument, Code::Ok, Code::FailedPrecondition]);
    for (resolution, answer) in resolutions.iter().zip(answers) {
        assert_eq!((&resolution.id, resolution.error.is_empty()), (&answer.id, resolution.code == 0));
    }
    assert_eq!(resolutions[3].state(), ApprovalState::Refused);
    assert_eq!(calls.map(|call| daemon.verdict(&call)), [Verdict::Allow, Verdict::Deny, Verdict::Pending]);
}
