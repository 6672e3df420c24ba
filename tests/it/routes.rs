//! Named reviewers, groups, quorums, timeouts and escalation.

use crate::support::*;

const PEOPLE: &str = "treasury:finance controller:finance counsel:finance:legal support oncall";

fn policy(routes: &str, people: &str) -> String {
    let rules = "tools.pay = 'critical'
        rule = [{ id = 'abroad', effect = 'ask', args.abroad = { equals = true }, route = 'legal' }]
        routes.legal = { reviewers = ['legal'], timeout = '10m' }";
    format!("{rules}\n[routes.payments]\nrisk = ['critical']\n{routes}{}", reviewers(people))
}

const TWO_OF_FINANCE: &str = "reviewers = ['finance']\nquorum = 2\ntimeout = '30m'";

fn abroad(tool: &str) -> Call {
    call(tool).args(json!({"abroad": true}))
}

#[test]
fn a_quorum_takes_distinct_members_and_its_votes_survive_a_crash() {
    let daemon = Daemon::start(policy(TWO_OF_FINANCE, PEOPLE));
    let id = daemon.ask(&call("pay"));
    let first = daemon.reviewer("treasury").approve(&id);
    assert_eq!((first.state(), first.votes_needed, &*first.votes[0].reviewer), (ApprovalState::Pending, 2, "treasury"));

    let daemon = daemon.restart();
    for (reviewer, code, cause) in [
        (daemon.owner(), Code::PermissionDenied, "route"),
        (daemon.reviewer("support"), Code::PermissionDenied, "route"),
        (daemon.reviewer("treasury"), Code::FailedPrecondition, "already"),
    ] {
        assert!(!reviewer.get(&id).is_ok_and(|approval| approval.can_answer));
        reviewer.assert_turned_down(yes(&id), code, cause);
        reviewer.assert_turned_down(no(&id), code, cause);
    }
    assert_status(daemon.reviewer("stranger").resolve(yes(&id)), Code::Unauthenticated, "token");
    assert_eq!(daemon.ask(&call("pay")), id);
    assert!(daemon.reviewer("controller").get(&id).unwrap().can_answer);
    daemon.reviewer("controller").approve(&id);
    daemon.check(&call("pay")).assert(Verdict::Allow, Cause::Approved);
    let voters: Vec<_> = daemon.audit("vote").iter().map(|vote| vote["reviewer"].clone()).collect();
    assert_eq!(voters, ["treasury", "controller"]);
}

#[test]
fn one_reviewer_voting_many_times_at_once_counts_once() {
    let daemon = Daemon::start(policy(TWO_OF_FINANCE, PEOPLE));
    let (id, treasury) = (daemon.ask(&call("pay")), daemon.reviewer("treasury"));
    let accepted = std::thread::scope(|scope| {
        let votes = [(); 8].map(|()| scope.spawn(|| treasury.resolve(yes(&id)).is_ok()));
        votes.into_iter().map(|vote| usize::from(vote.join().unwrap())).sum::<usize>()
    });
    assert_eq!((accepted, treasury.state(&id)), (1, ApprovalState::Pending));
}

#[test]
fn one_refusal_ends_an_approval() {
    let daemon = Daemon::start(policy(TWO_OF_FINANCE, PEOPLE));
    let id = daemon.ask(&call("pay"));
    daemon.reviewer("treasury").approve(&id);
    daemon.reviewer("controller").refuse(&id, "");
    daemon.reviewer("counsel").assert_turned_down(yes(&id), Code::FailedPrecondition, "refused");
    daemon.check(&call("pay")).assert(Verdict::Deny, Cause::Refused);
}

#[test]
fn every_route_is_satisfied_by_its_own_reviewers_within_the_shortest_timeout() {
    let daemon = Daemon::start(policy(TWO_OF_FINANCE, PEOPLE));
    for (call, voters, minutes) in [
        (call("ship"), &["support"][..], 5),
        (abroad("ship"), &["counsel"], 10),
        (call("pay"), &["counsel", "treasury"], 30),
        (abroad("pay"), &["counsel", "treasury", "controller"], 10),
        (abroad("pay"), &["controller", "treasury", "counsel"], 10),
        (call("ship").but(|call| call.set_min_risk(Risk::Critical)), &["treasury", "controller"], 30),
    ] {
        let approval = daemon.owner().get(&daemon.ask(&call)).unwrap();
        let [start, end] = [approval.create_time, approval.expire_time].map(|time| time.unwrap().seconds);
        assert_eq!((approval.votes_needed as usize, (end - start) / 60), (voters.len(), minutes), "{call:?}");
        for voter in voters {
            assert_eq!(daemon.ask(&call), approval.id);
            daemon.reviewer(voter).approve(&approval.id);
        }
        daemon.check(&call).assert(Verdict::Allow, Cause::Approved);
    }
}

#[test]
fn a_reason_with_no_route_still_needs_a_default_route_that_names_reviewers() {
    let rules = "approval.reviewers = ['support']
        routes.legal.reviewers = ['legal']
        rule = [
            { id = 'abroad', effect = 'ask', args.abroad = { equals = true }, route = 'legal' },
            { id = 'shipping', effect = 'ask', tools = ['ship'] },
        ]";
    let daemon = Daemon::start(format!("{rules}{}", reviewers(PEOPLE)));
    let id = daemon.ask(&abroad("ship"));
    assert_eq!(daemon.reviewer("counsel").approve(&id).state(), ApprovalState::Pending);
    assert_eq!(daemon.reviewer("support").approve(&id).state(), ApprovalState::Approved);
}

#[test]
fn a_lower_risk_on_the_same_call_does_not_collect_past_a_route() {
    let daemon = Daemon::start(policy(TWO_OF_FINANCE, PEOPLE));
    daemon.owner().approve(&daemon.ask(&call("ship")));
    daemon.ask(&call("ship").but(|call| call.set_min_risk(Risk::Critical)));
}

#[test]
fn a_yes_must_satisfy_the_routes_and_members_of_the_moment_it_is_collected() {
    for later in [
        policy("reviewers = ['finance']\nquorum = 3", PEOPLE),
        policy("reviewers = ['support']", PEOPLE),
        policy(TWO_OF_FINANCE, "treasury controller:finance counsel:finance:legal"),
        policy(TWO_OF_FINANCE, "controller:finance counsel:finance:legal"),
    ] {
        let daemon = Daemon::start(policy(TWO_OF_FINANCE, PEOPLE));
        let id = daemon.ask(&call("pay"));
        for name in ["treasury", "controller"] {
            daemon.reviewer(name).approve(&id);
        }
        daemon.reload(&later);
        assert_ne!(daemon.ask(&call("pay")), id);
    }
}

#[test]
fn a_removed_reviewer_loses_their_token_and_their_vote() {
    let daemon = Daemon::start(policy(TWO_OF_FINANCE, PEOPLE));
    let (id, treasury) = (daemon.ask(&call("pay")), daemon.reviewer("treasury"));
    treasury.approve(&id);
    daemon.reload(&policy(TWO_OF_FINANCE, "controller:finance counsel:finance:legal"));
    assert_status(treasury.get(&id), Code::Unauthenticated, "token");
    assert_eq!(daemon.reviewer("controller").approve(&id).state(), ApprovalState::Pending);
    assert_eq!(daemon.reviewer("counsel").approve(&id).state(), ApprovalState::Approved);
}

#[test]
fn escalation_adds_its_reviewers_once_nobody_has_answered() {
    let escalating = |after| {
        policy(&format!("reviewers = ['treasury']\nescalate = {{ after = '{after}', reviewers = ['oncall'] }}"), PEOPLE)
    };
    let daemon = Daemon::start(escalating("4m"));
    let early = daemon.ask(&call("pay").session("early"));
    daemon.reviewer("oncall").assert_turned_down(yes(&early), Code::PermissionDenied, "route");

    daemon.reload(&escalating("1s"));
    let id = daemon.ask(&call("pay"));
    let daemon = daemon.restart();
    let oncall = daemon.reviewer("oncall");
    wait_until("the escalation is logged", || {
        daemon.audit("approval").iter().any(|line| line["approval_id"] == id && line.get("escalated").is_some())
    });
    let route = oncall.get(&id).unwrap().routes.remove(0);
    assert!(route.escalated && route.reviewers == ["treasury", "oncall"], "{route:?}");

    oncall.cast(yes(&id).remember(Terms::TOOL));
    daemon.check(&call("pay")).assert(Verdict::Allow, Cause::Approved);
    daemon.ask(&call("pay"));
}

#[test]
fn a_policy_whose_people_could_not_answer_is_refused() {
    let desk_token = sha256_hex(&token_of("desk"));
    let input = |fields: &str| format!("tools.book.input = [{fields}]");
    for (policy, expected) in [
        ("rule = [{ id = 'r', effect = 'ask', tools = ['a'], route = 'nowhere' }]", "nowhere"),
        ("routes.r.risk = ['high']\nrule = [{ id = 'r', effect = 'allow', tools = ['a'], route = 'r' }]", "route"),
        ("routes.r.reviewers = ['nobody']", "nobody"),
        ("routes.r.reviewers = []", "reviewers"),
        ("routes.r.quorum = 0", "quorum"),
        ("routes.r.quorum = 3", "quorum"),
        ("routes.r = { reviewers = ['desk', 'front'], quorum = 2 }", "quorum"),
        ("routes.r.risk = ['severe']", "severe"),
        ("routes.r.quorom = 1", "did you mean `quorum`"),
        ("routes.r.channels = ['ops']", "channels"),
        ("routes.default.quorum = 1", "default"),
        ("routes.r = { timeout = '1m', escalate = { after = '1m', reviewers = ['desk'] } }", "after"),
        ("routes.r.escalate = { after = '6m', reviewers = ['desk'] }", "after"),
        ("routes.r.escalate = { after = '1m', reviewers = ['nobody'] }", "nobody"),
        ("routes.r.escalate = { reviewers = ['desk'] }", "after"),
        ("approval.reviewers = ['nobody']", "nobody"),
        ("approval.quorum = 3", "quorum"),
        ("[reviewers.other]\ngroups = ['front']", "token_sha256"),
        ("[reviewers.other]\ntoken_sha256 = 'abc'", "token_sha256"),
        (&format!("[reviewers.other]\ntoken_sha256 = '{desk_token}'"), "token"),
        (&format!("[reviewers.other]\ntoken_sha256 = '{}'", desk_token.to_uppercase()), "token"),
        (&format!("agents.scout.token_sha256 = '{desk_token}'"), "token"),
        (&reviewers("owner"), "owner"),
        ("plans.max_steps = -1", "max_steps"),
        ("plans.always_ask = 'yes'", "always_ask"),
        ("tools.fare.external = 'yes'", "external"),
        (&input(""), "input"),
        (&input("{ type = 'string' }"), "name"),
        (&input("{ name = 'a', type = 'strnig' }"), "did you mean `string`"),
        (&input("{ name = 'seat', type = 'string' }, { name = 'seat', type = 'list' }"), "seat"),
        (&input("{ name = 'a', type = 'integer', choices = ['1'] }"), "choices"),
    ] {
        let refusal = Sandbox::from(format!("{policy}{}", reviewers("desk:front"))).validate();
        assert_eq!(refusal.code, Some(1), "{policy}");
        assert_mentions(&refusal.stderr, &["policy.toml:", expected]);
    }
}

#[test]
fn a_removed_reviewers_vote_is_shown_as_not_counting() {
    let policy = |names| format!("approval = {{ quorum = 2 }}\n{}", reviewers(names));
    let daemon = Daemon::start(policy("dock desk"));
    let id = daemon.ask(&call("ship"));
    daemon.reviewer("dock").approve(&id);
    daemon.reload(&policy("desk"));
    let votes = daemon.reviewer("desk").approve(&id).votes;
    assert_eq!(Vec::from_iter(votes.iter().map(|vote| vote.uncounted)), [true, false]);
    assert_mentions(&Browser::owner(&daemon).get("/").text(), &["1 of 2 votes"]);
    assert_eq!(daemon.owner().approve(&id).state(), ApprovalState::Approved);
}
