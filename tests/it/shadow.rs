//! Shadow mode and shadow rules: say what would happen, and change nothing.

use crate::support::*;

const SHADOW: &str = "mode = 'shadow'
allowed_tools = ['lookup', 'save', 'pay']
blocked_tools = ['shred']
limit = [{ id = 'once', tools = ['pay'], max = 1, effect = 'deny' }]
rewrite = [{ id = 'dry', tools = ['save'], set.dry = true }]
test = [{ name = 'tests see the policy enforced', tool = 'shred', expect = 'deny' }]";

const RULES: &str = "allowed_tools = ['lookup']\nblocked_tools = ['shred']\nrule = [
    { id = 'tighter', effect = 'deny', tools = ['lookup'], shadow = true },
    { id = 'looser', effect = 'allow', tools = ['ship', 'shred'], shadow = true },
]";

/// Each row is a tool, the effect that it gets, and the shadow's. The daemon's log and `eval` must agree.
#[track_caller]
fn assert_shadows(policy: &str, rows: &[(&str, Verdict, Option<&str>)]) -> Daemon {
    let daemon = Daemon::start(policy);
    let offline = eval(&policy.into(), &rows.iter().map(|(tool, ..)| json!({"tool": tool})).collect::<Vec<_>>());
    for ((tool, verdict, shadow), offline) in rows.iter().zip(offline) {
        let answer = daemon.check(&call(tool));
        assert_eq!((answer.verdict(), answer.arguments_json.as_str()), (*verdict, ""), "{tool}");
        let logged = daemon.audit("decision").pop().unwrap();
        assert_eq!(logged["shadow"]["effect"].as_str(), *shadow, "{logged}");
        assert_eq!(offline["shadow"], logged["shadow"]);
        assert_eq!(offline["effect"] == "allow", *verdict == Verdict::Allow);
    }
    daemon
}

#[test]
fn shadow_mode_allows_every_call_as_sent_and_says_what_would_have_happened() {
    let daemon = assert_shadows(
        SHADOW,
        &[
            ("lookup", Verdict::Allow, None),
            ("shred", Verdict::Allow, Some("deny")),
            ("ship", Verdict::Allow, Some("ask")),
            ("save", Verdict::Allow, Some("allow")),
            ("pay", Verdict::Allow, None),
            ("pay", Verdict::Allow, Some("deny")),
        ],
    );
    assert_mentions(&daemon.log(), &["shadow"]);
    assert_eq!(daemon.check_plan(&plan_of([&call("shred"), &call("ship")])).unwrap().verdict(), Verdict::Allow);
    assert!(daemon.owner().pending().is_empty());
    assert_eq!(daemon.ask_human(&question("Which dock?")).unwrap().verdict(), Verdict::Pending);

    // What went ahead has counted, and the plan that nobody saw lets nothing through.
    daemon.reload(&SHADOW.replace("'shadow'", "'enforce'"));
    assert_mentions(&daemon.check(&call("pay")).assert(Verdict::Deny, Cause::Limit).reason, &["2 of 1"]);
    daemon.ask(&call("ship"));
}

#[test]
fn a_shadow_rule_neither_stops_nor_allows_a_call() {
    let rows = [
        ("lookup", Verdict::Allow, Some("deny")),
        ("ship", Verdict::Pending, Some("allow")),
        ("shred", Verdict::Deny, None),
    ];
    assert_eq!(assert_shadows(RULES, &rows).audit("decision")[0]["shadow"]["rule_ids"], json!(["tighter"]));
}

#[test]
fn an_operator_still_binds_in_shadow_mode() {
    let daemon = Daemon::start(SHADOW);
    daemon.run(&["admin", "require", "lookup"]).assert_exit(0);
    daemon.check(&call("lookup")).assert(Verdict::Pending, Cause::Operator);
    daemon.run(&["admin", "freeze", "--agent", "scout"]).assert_exit(0);
    for tool in ["lookup", "shred", "pay"] {
        daemon.check(&call(tool).agent("scout")).assert(Verdict::Deny, Cause::Operator);
    }
    assert_eq!(daemon.check_plan(&plan_of([&call("pay").agent("scout")])).unwrap().verdict(), Verdict::Deny);
}

#[test]
fn a_waiting_call_that_shadow_mode_lets_through_leaves_no_request_behind() {
    let daemon = Daemon::start(POLICY);
    let waiting = daemon.hold(&call("ship"));
    let id = daemon.owner().next_pending();
    daemon.reload(SHADOW);
    assert_eq!(waiting.answer().verdict(), Verdict::Allow);
    assert_eq!(daemon.owner().state(&id), ApprovalState::Cancelled);
}

#[test]
fn mistakes_are_refused() {
    assert_refused(&[
        ("mode = 'shaddow'", "did you mean `shadow`"),
        ("limit = [{ id = 'l', tools = ['a'], max = 1, shadow = true }]", "unknown key"),
    ]);
}

#[test]
fn explain_says_what_would_have_happened() {
    assert_mentions(&explained(SHADOW, "shred", "{}"), &["▸ deny", "Allowed in shadow mode"]);
    assert_mentions(&explained(RULES, "lookup", "{}"), &["would get deny with the shadow rules: tighter"]);
}

#[test]
fn an_operators_requirement_binds_a_plan_in_shadow_mode() {
    let daemon = Daemon::start(format!("mode = 'shadow'\n{POLICY}"));
    daemon.run(&["admin", "require", "lookup"]).assert_exit(0);
    daemon.propose(&plan_of([&call("lookup")]));
}
