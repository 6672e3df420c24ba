//! AdminService: overrides that only ever tighten the policy.

use std::time::{Duration, SystemTime};

use pb::scope::Target;
use tonic::Status;

use crate::support::*;

/// Calls an AdminService method with the fields given, and the others unset.
macro_rules! admin {
    ($reviewer:expr, $method:ident, $request:ident { $($field:ident $(: $value:expr)?),* }) => {
        $reviewer.admin(
            #[allow(clippy::needless_update, reason = "some uses give every field")]
            pb::$request { $($field $(: $value)?,)* ..Default::default() },
            async |client, request| client.$method(request).await,
        )
    };
}

fn require(admin: &Reviewer, tool: &str, agent: Option<&str>, risk: Risk) -> Result<pb::Override, Status> {
    let requirement = Some(pb::Requirement { tool: tool.into(), agent: agent.map(Into::into), risk: risk.into() });
    let made = admin!(admin, require_approval, RequireApprovalRequest { requirement, reason: "Audit week.".into() })?;
    Ok(made.r#override.unwrap())
}

fn lift(admin: &Reviewer, tool: &str) -> Result<pb::LiftRequirementResponse, Status> {
    admin!(admin, lift_requirement, LiftRequirementRequest { tool: tool.into() })
}

fn scope(target: &Target) -> Option<pb::Scope> {
    Some(pb::Scope { target: Some(target.clone()) })
}

fn freeze(admin: &Reviewer, target: &Target) -> Result<pb::Override, Status> {
    Ok(admin!(admin, freeze, FreezeRequest { scope: scope(target), reason: "Incident.".into() })?.r#override.unwrap())
}

fn thaw(admin: &Reviewer, target: &Target) -> Result<pb::ThawResponse, Status> {
    admin!(admin, thaw, ThawRequest { scope: scope(target) })
}

fn overrides(admin: &Reviewer) -> Vec<pb::Override> {
    admin!(admin, list_overrides, ListOverridesRequest {}).unwrap().overrides
}

fn scout(tool: &str) -> Call {
    call(tool).agent("scout").session("s1")
}

#[test]
fn only_the_owner_and_the_admin_group_may_use_it() {
    let daemon = Daemon::start(format!("{POLICY}{}", reviewers("ops:admin desk admin-desk:admins")));
    let codes = |who: Reviewer| {
        let all = Target::Everything(true);
        [
            require(&who, "lookup", None, Risk::High).err(),
            lift(&who, "lookup").err(),
            freeze(&who, &all).err(),
            thaw(&who, &all).err(),
            admin!(who, list_overrides, ListOverridesRequest {}).err(),
            admin!(who, clear_overrides, ClearOverridesRequest {}).err(),
            admin!(who, reset_session, ResetSessionRequest {}).err(),
            admin!(who, get_status, GetStatusRequest {}).err(),
        ]
        .map(|error| error.map_or(Code::Ok, |status| status.code()))
    };
    for (who, code) in [
        (daemon.owner(), Code::Ok),
        (daemon.reviewer("ops"), Code::Ok),
        (daemon.reviewer("desk"), Code::PermissionDenied),
        (daemon.reviewer("admin-desk"), Code::PermissionDenied),
        (Reviewer::new(&daemon.review_address, None), Code::Unauthenticated),
        (Reviewer::new(&daemon.address, Some(&daemon.owner_token())), Code::Unimplemented),
    ] {
        assert_eq!(codes(who), [code; 8]);
    }
    assert_eq!(daemon.audit("override").len(), 8);
}

#[test]
fn a_requirement_asks_at_its_risk_until_it_is_lifted_and_never_lifts_a_deny() {
    let routes = "routes.payments = { risk = ['critical'], reviewers = ['treasury'] }";
    let daemon = Daemon::start(format!("{POLICY}{routes}{}", reviewers("treasury")));
    require(&daemon.owner(), "look*", None, Risk::Low).unwrap();
    let made = require(&daemon.owner(), "look*", None, Risk::Critical).unwrap();
    assert_eq!((&*made.reviewer, overrides(&daemon.owner())), ("owner", vec![made.clone()]));

    let daemon = daemon.restart();
    let owner = daemon.owner();
    let asked = daemon.check(&call("lookup")).assert(Verdict::Pending, Cause::Operator);
    assert_eq!(asked.risk(), Risk::Critical);
    assert_mentions(&asked.reason, &["Audit week."]);
    owner.assert_turned_down(yes(&asked.approval_id), Code::PermissionDenied, "route");
    daemon.reviewer("treasury").grant(&scout("lookup"), Terms::TOOL);
    daemon.check(&scout("lookup")).assert(Verdict::Allow, Cause::Grant);
    assert_eq!(daemon.check_plan(&plan_of([&call("lookup")])).unwrap().verdict(), Verdict::Pending);

    lift(&owner, "look*").unwrap();
    daemon.check(&call("lookup")).assert(Verdict::Allow, Cause::AllowedTool);
    for tool in ["look*", "ship", "shred"] {
        assert_eq!(lift(&owner, tool).unwrap_err().code(), Code::NotFound);
    }
    require(&owner, "*", Some("scout"), Risk::Low).unwrap();
    assert_eq!(daemon.verdict(&scout("shred")), Verdict::Deny);
    assert_eq!(daemon.check(&scout("ship")).risk(), Risk::High);
    assert_eq!(
        [scout("lookup").session("s2"), call("lookup")].map(|c| daemon.verdict(&c)),
        [Verdict::Pending, Verdict::Allow]
    );
}

#[test]
fn a_requirement_never_loosens_by_moving_a_call_to_another_tier() {
    let policy = "autonomy = { low = 'allow', medium = 'deny', high = 'ask', critical = 'ask' }
        tools = { wipe = 'medium', peek = 'low', sort = 'low' }
        rule = [{ id = 'no-peeking', effect = 'deny', tools = ['peek'], risk = ['low'] }]
        routes.payments = { risk = ['high'], reviewers = ['treasury'] }";
    let daemon = Daemon::start(format!("{policy}{}", reviewers("treasury")));
    require(&daemon.owner(), "*", None, Risk::Critical).unwrap();
    assert_eq!(["wipe", "peek"].map(|tool| daemon.verdict(&call(tool))), [Verdict::Deny; 2]);
    assert_eq!(daemon.verdict(&call("sort").but(|call| call.set_min_risk(Risk::Medium))), Verdict::Deny);
    for call in [call("pay"), scout("pay").but(|call| call.set_min_risk(Risk::Critical))] {
        daemon.owner().assert_turned_down(yes(&daemon.ask(&call)), Code::PermissionDenied, "route");
    }
}

#[test]
fn a_raised_risk_keeps_the_default_route_only_where_the_call_asked_before() {
    let policy = "approval.quorum = 2\ntools.peek = 'low'\nroutes.payments = { risk = ['critical'] }";
    let daemon = Daemon::start(format!("{policy}{}", reviewers("treasury controller")));
    require(&daemon.owner(), "*", None, Risk::Critical).unwrap();
    let needed = ["ship", "peek"].map(|tool| daemon.owner().get(&daemon.ask(&call(tool))).unwrap().votes_needed);
    assert_eq!(needed, [3, 1]);
}

#[test]
fn with_nobody_there_a_requirement_denies() {
    let daemon = Daemon::start(format!("{POLICY}approval.unattended = 'allow'"));
    require(&daemon.owner(), "lookup", None, Risk::High).unwrap();
    assert_eq!(daemon.verdict(&call("lookup")), Verdict::Deny);
}

#[test]
fn a_freeze_denies_everything_in_its_scope_until_it_is_thawed() {
    let session = Target::Session(pb::Session { agent: "scout".into(), session: "s1".into() });
    let callers = [scout("lookup"), scout("lookup").session("s2"), call("lookup").session("s1")];
    for (target, frozen) in [(session, 1), (Target::Agent("scout".into()), 2), (Target::Everything(true), 3)] {
        let daemon = Daemon::start(POLICY);
        let owner = daemon.owner();
        owner.grant(&scout("pack"), Terms::TOOL);
        daemon.agree_on(&plan_of([&scout("load")]));
        owner.approve(&daemon.ask(&scout("sort")));
        let waiting = daemon.hold(&scout("ship"));
        owner.next_pending();

        freeze(&owner, &target).unwrap();
        assert_mentions(&waiting.answer().assert(Verdict::Deny, Cause::Operator).reason, &["Incident."]);
        let daemon = daemon.restart();
        for (index, call) in callers.iter().enumerate() {
            assert_eq!(daemon.verdict(call), if index < frozen { Verdict::Deny } else { Verdict::Allow });
        }
        for tool in ["pack", "load", "sort"] {
            daemon.check(&scout(tool)).assert(Verdict::Deny, Cause::Operator);
        }
        assert_eq!(daemon.check_plan(&plan_of([&scout("lookup")])).unwrap().cause(), Cause::Operator);
        let question = Question { agent: "scout".into(), session: "s1".into(), ..question("May I?") };
        assert_eq!(daemon.ask_human(&question).unwrap().cause(), Cause::Operator);
        daemon.clear(&scout(""), "").unwrap();
        assert_eq!(thaw(&daemon.owner(), &Target::Agent("novice".into())).unwrap_err().code(), Code::NotFound);
        assert_eq!(daemon.verdict(&callers[0]), Verdict::Deny);

        thaw(&daemon.owner(), &target).unwrap();
        assert_eq!(daemon.restart().verdict(&callers[0]), Verdict::Allow);
    }
}

#[test]
fn overrides_expire_or_are_cleared_and_clearing_all_leaves_freezes() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let lifetime = Duration::from_millis(50).try_into().ok();
    let brief = admin!(owner, freeze, FreezeRequest { scope: scope(&Target::Everything(true)), lifetime }).unwrap();
    let end = SystemTime::try_from(brief.r#override.unwrap().expire_time.unwrap()).unwrap();
    wait_until("the freeze ends", || daemon.verdict(&call("lookup")) == Verdict::Allow);
    assert_eq!((SystemTime::now() >= end, overrides(&owner)), (true, vec![]));

    let frozen = freeze(&owner, &Target::Agent("scout".into())).unwrap();
    for tool in ["lookup", "ship"] {
        require(&owner, tool, None, Risk::High).unwrap();
    }
    let clear = |id: &str| admin!(owner, clear_overrides, ClearOverridesRequest { id: id.into() });
    assert_eq!((clear("").unwrap().overrides_cleared, overrides(&owner)), (2, vec![frozen.clone()]));
    assert_eq!(clear(&frozen.id).unwrap().overrides_cleared, 1);
    assert_eq!(daemon.verdict(&scout("lookup")), Verdict::Allow);
}

#[test]
fn an_override_that_names_nothing_is_refused() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let (everything, lifetime) = (scope(&Target::Everything(true)), Duration::ZERO.try_into().ok());
    for (error, cause) in [
        (require(&owner, "", None, Risk::High).err(), "tool"),
        (admin!(owner, require_approval, RequireApprovalRequest {}).err(), "tool"),
        (freeze(&owner, &Target::Everything(false)).err(), "scope"),
        (admin!(owner, freeze, FreezeRequest {}).err(), "scope"),
        (admin!(owner, freeze, FreezeRequest { scope: everything, lifetime }).err(), "lifetime"),
    ] {
        assert_status(error.map_or(Ok(()), Err), Code::InvalidArgument, cause);
    }
    assert_eq!(overrides(&owner), []);
}

#[test]
fn resetting_a_session_also_drops_its_count() {
    let daemon = Daemon::start(format!("max_actions = 1\n{POLICY}"));
    let lookups = [scout("lookup"), scout("lookup").session("s2")];
    assert_eq!(daemon.race(lookups.clone()), 2);
    daemon.owner().grant(&scout("pack"), Terms::TOOL);
    daemon.ask(&scout("ship"));

    let reset =
        admin!(daemon.owner(), reset_session, ResetSessionRequest { agent: "scout".into(), session: "s1".into() });
    assert_eq!(reset.unwrap(), pb::ResetSessionResponse { grants_dropped: 1, approvals_cancelled: 1 });
    assert_eq!(lookups.map(|call| daemon.verdict(&call)), [Verdict::Allow, Verdict::Pending]);
    assert_eq!(daemon.audit("session").len(), 1);
}

#[test]
fn status_shows_the_policy_its_last_error_and_what_is_open() {
    let daemon = Daemon::start(POLICY);
    let owner = daemon.owner();
    let status = || admin!(owner, get_status, GetStatusRequest {}).unwrap();
    let version = daemon.check(&call("ship")).policy_version;
    owner.grant(&call("pack"), Terms::TOOL);
    require(&owner, "lookup", None, Risk::High).unwrap();
    let before = status();
    assert_eq!((&before.policy_version, &*before.version), (&version, env!("CARGO_PKG_VERSION")));
    assert_eq!((before.pending_approvals, before.grants, before.overrides.len(), &*before.reload_error), (1, 1, 1, ""));

    daemon.expect_log("reload failed", || {
        daemon.sandbox.write("policy.toml", "alowed_tools = []");
        daemon.sighup();
    });
    assert_mentions(&status().reload_error, &["alowed_tools"]);
    assert_eq!((status().policy_version, status().load_time), (version.clone(), before.load_time));
    daemon.reload("autonomy = 'limited'");
    assert!(status().reload_error.is_empty() && status().policy_version != version);
}

#[test]
fn a_description_takes_overrides_into_account() {
    let daemon = Daemon::start(POLICY);
    require(&daemon.owner(), "lookup", None, Risk::Critical).unwrap();
    freeze(&daemon.owner(), &Target::Agent("scout".into())).unwrap();
    let effects = ["novice", "scout"].map(|agent| daemon.describe(agent, &["lookup"]).tools[0].effect());
    assert_eq!(effects, [pb::Effect::Ask, pb::Effect::Deny]);
}

#[test]
fn a_freeze_ignores_white_space_around_a_name_and_a_shorter_one_keeps_the_later_end() {
    let daemon = Daemon::start("allowed_tools = ['lookup']");
    let pending = daemon.ask(&call("ship").agent("rogue"));
    daemon.run(&["admin", "freeze", "--agent", "rogue "]).assert_exit(0);
    assert_eq!(daemon.owner().state(&pending), ApprovalState::Cancelled);
    for name in ["rogue", " rogue"] {
        daemon.check(&call("lookup").agent(name)).assert(Verdict::Deny, Cause::Operator);
    }
    daemon.run(&["admin", "freeze", "--agent", "rogue ", "--for", "1m"]).assert_exit(0);
    assert_eq!(parsed(&daemon.run(&["admin", "overrides", "--json"]).stdout)["expire_time"], json!(null));
}
