//! Listing, watching and resolving approvals.

use std::{thread, time::SystemTime};

use crate::support::*;

#[test]
fn an_approval_shows_the_call_and_why_it_asks() {
    let daemon = Daemon::start(
        "tools.ship = 'critical'
        approval.timeout = '7m'
        rule = [{ id = 'heavy', effect = 'ask', args.kg = { gt = 10 }, reason = 'It needs a crane.' }]",
    );
    let sent = call("ship").args(json!({"kg": 12})).agent("scout").session("s1").but(|call| {
        call.user = "support".into();
        call.note = "The buyer is waiting.".into();
        call.context.insert("site".into(), "north".into());
    });
    let answer = daemon.check(&sent).assert(Verdict::Pending, Cause::Rule);
    assert_eq!((answer.risk(), answer.rule_ids), (Risk::Critical, vec!["heavy".to_owned()]));

    let approval = daemon.owner().get(&answer.approval_id).unwrap();
    assert_eq!((approval.state(), approval.risk(), approval.votes_needed), (ApprovalState::Pending, Risk::Critical, 1));
    assert_mentions(&approval.reason, &["It needs a crane."]);
    assert_eq!(json_lines(&approval.effective_arguments_json), [json!({"kg": 12})]);
    assert_eq!(approval.subject, Some(pb::approval::Subject::Call(sent.but(|call| call.wait = None))));
    let [created, expires] = [approval.create_time, approval.expire_time].map(|t| SystemTime::try_from(t.unwrap()));
    assert_eq!(expires.unwrap().duration_since(created.unwrap()).unwrap().as_secs(), 7 * 60);
}

#[test]
fn a_vote_is_recorded_and_an_approval_ends_once() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    for (tool, approve, state) in [("ship", true, ApprovalState::Approved), ("sort", false, ApprovalState::Refused)] {
        let id = daemon.ask(&call(tool));
        let ended = owner.vote(&id, approve, "Checked.").unwrap();
        assert_eq!(ended.state(), state);
        let votes: Vec<_> = ended.votes.iter().map(|vote| (&*vote.reviewer, vote.approved, &*vote.reason)).collect();
        assert_eq!(votes, [("owner", approve, "Checked.")]);

        for again in [true, false] {
            assert_eq!(owner.vote(&id, again, "").unwrap_err().code(), Code::FailedPrecondition);
        }
        assert_eq!(owner.get(&id).unwrap(), ended);
        assert_mentions(&daemon.check(&call(tool)).reason, &["Checked."]);
    }
}

#[test]
fn of_votes_that_race_one_counts() {
    let daemon = Daemon::start(POLICY);
    let (owner, id) = (&daemon.owner(), &daemon.ask(&call("ship")));
    let counted: Vec<_> = thread::scope(|scope| {
        let voters: Vec<_> = (0..8).map(|n| scope.spawn(move || owner.vote(id, n % 2 == 0, ""))).collect();
        voters.into_iter().filter_map(|voter| voter.join().unwrap().ok()).collect()
    });
    assert_eq!(counted, [owner.get(id).unwrap()]);
}

#[test]
fn an_unknown_id_is_not_found() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    daemon.ask(&call("ship"));
    for id in ["no-such-approval", "%"] {
        assert_eq!(owner.get(id).unwrap_err().code(), Code::NotFound);
        assert_eq!(owner.vote(id, true, "").unwrap_err().code(), Code::NotFound);
    }
}

#[test]
fn a_vote_that_cannot_be_honoured_leaves_the_approval_as_it_was() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let id = daemon.ask(&call("ship"));
    let before = owner.get(&id).unwrap();
    let yes = pb::ResolveApprovalRequest { id: id.clone(), approve: true, ..Default::default() };

    let stale = owner.resolve(pb::ResolveApprovalRequest { revision: 1, ..yes.clone() });
    assert_eq!(stale.unwrap_err().code(), Code::Aborted);
    owner.resolve(pb::ResolveApprovalRequest { values_json: "{broken".into(), ..yes.clone() }).unwrap_err();
    owner.resolve(pb::ResolveApprovalRequest { result_json: "{}".into(), ..yes }).unwrap_err();
    assert_eq!(owner.get(&id).unwrap(), before);
}

#[test]
fn a_list_is_narrowed_by_state_agent_and_session() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let [a1, a2, b1, refused] = [("a", "1"), ("a", "2"), ("b", "1"), ("b", "2")]
        .map(|(agent, session)| daemon.ask(&call("ship").agent(agent).session(session)));
    owner.refuse(&refused, "");

    for (state, agent, session, expected) in [
        (ApprovalState::Unspecified, "", "", vec![&a1, &a2, &b1]),
        (ApprovalState::Pending, "a", "", vec![&a1, &a2]),
        (ApprovalState::Pending, "", "1", vec![&a1, &b1]),
        (ApprovalState::Pending, "b", "1", vec![&b1]),
        (ApprovalState::Refused, "", "", vec![&refused]),
        (ApprovalState::Approved, "", "", vec![]),
    ] {
        let (state, agent, session) = (state.into(), agent.into(), session.into());
        let listed = owner.list(pb::ListApprovalsRequest { state, agent, session, ..Default::default() }).unwrap();
        assert_eq!(listed.approvals.iter().map(|approval| &approval.id).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn paging_skips_nothing_while_approvals_are_resolved() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let asked: Vec<_> = (0..5).map(|number| daemon.ask(&call("ship").args(json!({"n": number})))).collect();

    let (mut listed, mut page_token) = (Vec::new(), String::new());
    for size in [2, 2, 1] {
        let page = owner.list(pb::ListApprovalsRequest { page_size: 2, page_token, ..Default::default() }).unwrap();
        assert_eq!(page.approvals.len(), size);
        listed.extend(page.approvals.iter().map(|approval| owner.approve(&approval.id).id));
        page_token = page.next_page_token;
    }
    assert_eq!((listed, page_token.as_str()), (asked, ""));
}

#[test]
fn a_watch_sends_what_is_pending_and_then_each_change() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    owner.refuse(&daemon.ask(&call("pack")), "");
    let earlier = daemon.ask(&call("ship"));
    let mut watch = owner.watch().unwrap();
    let mut expect = |id: &str, state| {
        let approval = watch();
        assert_eq!((approval.id.as_str(), approval.state()), (id, state));
    };

    expect(&earlier, ApprovalState::Pending);
    let later = daemon.ask(&call("sort"));
    expect(&later, ApprovalState::Pending);
    owner.approve(&earlier);
    expect(&earlier, ApprovalState::Approved);
    owner.refuse(&later, "");
    expect(&later, ApprovalState::Refused);
}

#[test]
fn a_watch_reports_an_expiry_that_nobody_waits_for() {
    let daemon = Daemon::start("approval.timeout = '1s'");
    let owner = daemon.owner();
    let mut watch = owner.watch().unwrap();
    let id = daemon.ask(&call("ship"));
    wait_until("the expiry is reported", || watch().state() == ApprovalState::Expired);
    assert_eq!(owner.state(&id), ApprovalState::Expired);
}
