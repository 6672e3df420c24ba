//! An approved plan lets exactly its steps through, once each.

use pb::Effect;

use crate::support::*;

const HEAVY: &str = "rule = [{ id = 'heavy', effect = 'deny', tools = ['ship'], args.kg = { gt = 100 } }]\n";

fn ship(kg: impl Into<Value>) -> Call {
    call("ship").args(json!({"kg": kg.into()}))
}

#[track_caller]
fn outcome(daemon: &Daemon, plan: &Plan) -> (Verdict, Vec<Effect>) {
    let answer = daemon.check_plan(plan).unwrap();
    (answer.verdict(), answer.steps.iter().map(pb::StepJudgement::effect).collect())
}

fn leaving_open(name: &str, call: &Call) -> Plan {
    let mut plan = plan_of([call]);
    plan.steps[0].open_arguments.push(name.into());
    plan
}

#[test]
fn a_person_sees_a_plan_once_and_each_step_passes_once_across_crashes() {
    let daemon = Daemon::start(POLICY);
    let plan = plan_of([&call("lookup"), &ship(1), &ship(2), &ship(2)]);
    let id = daemon.propose(&plan);
    let daemon = daemon.restart();
    assert_eq!(outcome(&daemon, &plan), (Verdict::Pending, vec![Effect::Allow, Effect::Ask, Effect::Ask, Effect::Ask]));
    assert_eq!(daemon.owner().pending(), [id.as_str()]);
    assert_eq!(daemon.owner().approve(&id).steps.len(), 4);
    let answer = daemon.check_plan(&plan).unwrap();
    assert_eq!((answer.verdict(), answer.cause()), (Verdict::Allow, Cause::Approved));
    assert_eq!(daemon.audit("plan").pop().unwrap()["decision_id"], answer.decision_id);

    let daemon = daemon.restart();
    assert_eq!(daemon.race((0..32).map(|_| ship(2))), 2);
    assert_eq!(daemon.check(&ship(1)).assert(Verdict::Allow, Cause::Plan).approval_id, id);
    assert!(daemon.audit("decision").pop().unwrap()["plan_step"].is_number());
    let daemon = daemon.restart();
    daemon.ask(&ship(1));
    assert_ne!(daemon.propose(&plan), id);
}

#[test]
fn a_call_that_strays_asks_as_usual() {
    let daemon = Daemon::start(POLICY);
    daemon.agree_on(&plan_of([&ship(1)]));
    let strays: &[fn(&mut Call)] = &[
        |call| call.arguments_json = r#"{"kg": 2}"#.into(),
        |call| call.arguments_json = r#"{"kg": 1, "rush": true}"#.into(),
        |call| call.arguments_json.clear(),
        |call| call.tool = "Ship".into(),
        |call| call.server = "dock".into(),
        |call| call.agent = "novice".into(),
        |call| call.session = "s2".into(),
        |call| call.user = "support".into(),
        |call| call.context = [("site".into(), "south".into())].into(),
    ];
    for stray in strays {
        daemon.ask(&ship(1).but(stray));
    }
    daemon.check(&ship(1)).assert(Verdict::Allow, Cause::Plan);
}

#[test]
fn a_step_holds_only_in_the_folders_of_its_plan() {
    let daemon = Daemon::start(POLICY);
    daemon.agree_on(&plan_of([&ship(1), &ship(2)]));
    daemon.ask(&ship(1).but(|call| call.cwd = "/etc".into()));
    daemon.ask(&ship(2).but(|call| call.home = "/root".into()));
}

#[test]
fn a_plan_that_is_denied_pending_refused_or_uncollected_lets_nothing_through() {
    let daemon = Daemon::start(format!("plans.max_steps = 2\n{HEAVY}"));
    let owner = daemon.owner();
    assert_eq!(outcome(&daemon, &plan_of([&ship(1), &ship(500)])), (Verdict::Deny, vec![Effect::Ask, Effect::Deny]));
    let long = daemon.check_plan(&plan_of([&ship(2); 3])).unwrap();
    assert_eq!((long.verdict(), long.cause()), (Verdict::Deny, Cause::Limit));
    assert!(owner.pending().is_empty());

    let [_, refused, uncollected] = [3, 4, 5].map(|kg| daemon.propose(&plan_of([&ship(kg)])));
    owner.refuse(&refused, "");
    owner.approve(&uncollected);
    assert_eq!(outcome(&daemon, &plan_of([&ship(4)])).0, Verdict::Deny);
    assert_eq!(daemon.race((1..=5).map(ship)), 0);
}

#[test]
fn a_plan_that_no_person_saw_lets_nothing_extra_through() {
    for first in [POLICY, "approval.unattended = 'allow'"] {
        let daemon = Daemon::start(first);
        assert_eq!(outcome(&daemon, &plan_of([&call("lookup")])).0, Verdict::Allow);
        daemon.reload("autonomy = 'limited'");
        daemon.ask(&call("lookup"));
    }
}

#[test]
fn prose_and_always_ask_bring_a_person_in() {
    let daemon = Daemon::start(POLICY);
    let mut plan = plan_of([&call("lookup")]);
    plan.steps.push(pb::PlanStep { description: "Then ship it all.".into(), ..Default::default() });
    assert_eq!(outcome(&daemon, &plan), (Verdict::Pending, vec![Effect::Allow, Effect::Ask]));
    daemon.agree_on(&plan);
    daemon.ask(&call("ship"));

    daemon.reload(&format!("plans.always_ask = true\n{POLICY}"));
    assert_eq!(outcome(&daemon, &plan_of([&call("lookup")])), (Verdict::Pending, vec![Effect::Allow]));
}

#[test]
fn an_open_argument_takes_any_value_that_needs_no_further_look() {
    let daemon = Daemon::start(HEAVY);
    daemon.agree_on(&leaving_open("kg", &call("ship").args(json!({"to": "north"}))));
    for (arguments, verdict) in [
        (json!({"to": "north", "kg": 500}), Verdict::Deny),
        (json!({"to": "north", "kg": "500 kg"}), Verdict::Pending),
        (json!({"to": "south", "kg": 5}), Verdict::Pending),
        (json!({"to": "north", "kg": 5, "rush": true}), Verdict::Pending),
        (json!({"to": "north", "kg": 5}), Verdict::Allow),
        (json!({"to": "north", "kg": 6}), Verdict::Pending),
    ] {
        assert_eq!(daemon.verdict(&call("ship").args(&arguments)), verdict, "{arguments}");
    }
}

#[test]
fn an_open_argument_cannot_be_told_so_it_is_never_allowed_unseen() {
    for policy in [
        format!("allowed_tools = ['ship']\n{HEAVY}"),
        "rule = [{ id = 'light', effect = 'allow', args.kg = { lt = 10 } }]".to_owned(),
        "rule = [{ id = 'bare', effect = 'allow', args.kg = { exists = false } }]".to_owned(),
        "tools.ship = { risk = 'low', args = { kg = 'shell' } }".to_owned(),
    ] {
        let daemon = Daemon::start(policy.clone());
        assert_eq!(outcome(&daemon, &leaving_open("kg", &call("ship"))).1, [Effect::Ask], "{policy}");
    }
}

#[test]
fn a_step_answers_nothing_that_its_reviewers_did_not_see() {
    for (later, verdict) in [
        ("blocked_tools = ['ship']", Verdict::Deny),
        ("rule = [{ id = 'new', effect = 'ask', tools = ['ship'] }]", Verdict::Pending),
        ("tools.ship = { external = true }", Verdict::Pending),
        (&format!("approval.quorum = 2{}", reviewers("treasury")), Verdict::Pending),
    ] {
        let daemon = Daemon::start(POLICY);
        daemon.agree_on(&plan_of([&ship(1)]));
        let uncollected = plan_of([&ship(2)]);
        daemon.owner().approve(&daemon.propose(&uncollected));
        daemon.reload(later);
        assert_eq!([daemon.verdict(&ship(1)), outcome(&daemon, &uncollected).0], [verdict; 2], "{later}");
    }
}

#[test]
fn a_plan_answers_neither_input_nor_external_work_nor_a_used_up_count() {
    let tools = "tools = { fare = { external = true }, book = { input = [{ name = 'name', type = 'string' }] } }";
    let daemon = Daemon::start(format!("max_actions = 1\n{POLICY}{tools}"));
    daemon.agree_on(&plan_of([&ship(1), &ship(2), &ship(3), &call("fare"), &call("book")]));
    assert_eq!(daemon.race([call("fare"), call("book")]), 0);
    assert_eq!(daemon.race([ship(1), ship(2)]), 2);
    assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
    daemon.ask(&ship(3));
}

#[test]
fn a_plan_needs_the_routes_of_all_its_steps() {
    let routes = "rule = [{ id = 'dear', effect = 'ask', args.kg = { gt = 10 }, route = 'payments' }]
        routes.payments = { reviewers = ['finance'], quorum = 2 }";
    let daemon = Daemon::start(format!("{routes}{}", reviewers("treasury:finance controller:finance")));
    let open = daemon.propose(&leaving_open("kg", &call("ship")));
    assert_eq!(daemon.owner().get(&open).unwrap().votes_needed, 2);

    let plan = plan_of([&ship(1), &ship(50)]);
    let id = daemon.propose(&plan);
    daemon.owner().assert_turned_down(yes(&id), Code::PermissionDenied, "route");
    for name in ["treasury", "controller"] {
        assert_eq!(daemon.propose(&plan), id);
        daemon.reviewer(name).approve(&id);
    }
    assert_eq!(outcome(&daemon, &plan).0, Verdict::Allow);
    assert_eq!(daemon.race([ship(1), ship(50)]), 2);
}

#[test]
fn a_removed_reviewers_plan_no_longer_spares_the_count() {
    let policy = format!("max_actions = 1\nplans.always_ask = true\n{POLICY}");
    let daemon = Daemon::start(format!("{policy}{}", reviewers("desk")));
    let plan = plan_of([&call("lookup"); 3]);
    daemon.reviewer("desk").approve(&daemon.propose(&plan));
    assert_eq!(outcome(&daemon, &plan).0, Verdict::Allow);
    daemon.check(&call("lookup")).assert(Verdict::Allow, Cause::Plan);
    daemon.reload(&policy);
    assert_eq!(daemon.race([call("lookup"), call("lookup")]), 1);
}

#[test]
fn a_malformed_plan_or_answer_is_refused() {
    let daemon = Daemon::start(POLICY);
    let mistakes: [Mistake<Plan>; 3] = [
        (|plan| plan.steps.clear(), "step"),
        (|plan| plan.steps[0].tool.clear(), "arguments"),
        (|plan| plan.steps[0].arguments_json = "[]".into(), "object"),
    ];
    for (mistake, cause) in mistakes {
        let mut plan = plan_of([&ship(1)]);
        mistake(&mut plan);
        assert_status(daemon.check_plan(&plan), Code::InvalidArgument, cause);
    }
    let id = daemon.propose(&plan_of([&ship(1)]));
    daemon.owner().assert_turned_down(yes(&id).values(json!({"kg": 2})), Code::InvalidArgument, "plan");
    daemon.owner().assert_turned_down(yes(&id).remember(Terms::TOOL), Code::InvalidArgument, "remember");
}

#[test]
fn a_plan_does_not_wait_for_the_worker_of_an_external_step() {
    let daemon = Daemon::start(
        "tools.fare = { risk = 'low', external = true }
        routes.workers = { risk = ['low'], reviewers = ['worker'] }
        reviewers.worker.slack_user = 'U1'",
    );
    daemon.agree_on(&plan_of([&call("fare")]));
    assert_eq!(
        daemon.owner().vote(&daemon.ask(&call("fare")), true, "").unwrap_err().code(),
        tonic::Code::PermissionDenied
    );
}
