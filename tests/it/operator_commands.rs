//! `grants`, `clear`, `admin` and `token`.

use crate::{
    support::*,
    team::{self, listed, run, run_as},
};

#[test]
fn grants_are_created_listed_and_revoked() {
    let daemon = Daemon::start(POLICY);
    let ship = call("ship").args(r#"{"id":90071992547409930001}"#).agent("scout").session("s1");
    for wrong in ["ship", "ship {} --any-arguments", "ship {} --session s1 --any-session"] {
        run(&daemon, &format!("grants create {wrong}")).assert_exit(2);
    }
    let line = format!("grants create ship {} --agent scout --session s1 --uses 5", ship.arguments_json);
    let id = listed(&daemon, &line)[0]["id"].as_str().unwrap().to_owned();
    run(&daemon, "grants create sort --any-arguments --any-session").assert_exit(0);
    daemon.check(&ship).assert(Verdict::Allow, Cause::Grant);
    daemon.check(&call("sort").args(json!({"by": "size"})).session("s9")).assert(Verdict::Allow, Cause::Grant);

    let scouts = listed(&daemon, "grants list --agent scout");
    assert_eq!((scouts.len(), &scouts[0]["uses"], &scouts[0]["max_uses"]), (1, &json!(1), &json!(5)));
    assert_mentions(&run(&daemon, &format!("grants revoke no-such {id}")).assert_exit(1).stderr, &["no-such"]);
    daemon.ask(&ship);
}

#[test]
fn clear_and_reset_start_a_session_afresh() {
    let daemon = Daemon::start(POLICY);
    let session = ["--agent", "scout", "--session", "s1"];
    for command in [&["clear", "--addr", &daemon.address][..], &["admin", "reset", "--state-dir", "state"]] {
        run(&daemon, "grants create sort {} --agent scout --session s1").assert_exit(0);
        let id = daemon.ask(&call("ship").agent("scout").session("s1"));
        let printed = daemon.sandbox.run(&[command, &session].concat()).assert_exit(0).stdout;
        assert_eq!(printed, "Dropped 1 grant and cancelled 1 request.\n");
        assert_eq!(daemon.owner().state(&id), ApprovalState::Cancelled);
    }
}

#[test]
fn a_requirement_asks_until_it_is_lifted_or_cleared() {
    let daemon = Daemon::start(POLICY);
    let lookup = call("lookup").agent("scout");
    for removal in ["admin lift lookup --agent scout", "admin clear --requirements", "admin clear ID"] {
        run(&daemon, "admin require lookup --agent scout --risk high --reason Audit. --for 1h").assert_exit(0);
        assert_eq!(daemon.check(&lookup).assert(Verdict::Pending, Cause::Operator).risk(), Risk::High);
        assert_eq!(daemon.verdict(&call("lookup")), Verdict::Allow);
        assert_mentions(&run(&daemon, "admin overrides").stdout, &["`lookup`", "`scout`", "high", "Audit.", "left"]);

        let id = listed(&daemon, "admin overrides")[0]["id"].as_str().unwrap().to_owned();
        run(&daemon, &removal.replace("ID", &id)).assert_exit(0);
        assert_eq!(daemon.verdict(&lookup), Verdict::Allow);
    }
    run(&daemon, "admin lift lookup").assert_exit(1);
    run(&daemon, "admin clear").assert_exit(2);
    daemon.run(&["admin", "clear", ""]).assert_exit(2);
}

#[test]
fn a_freeze_holds_exactly_the_scope_that_was_named() {
    let daemon = Daemon::start(POLICY);
    for vague in ["", "--session s1", "--everything --agent scout", "--everything --session s1"] {
        run(&daemon, &format!("admin freeze {vague}")).assert_exit(2);
    }
    let calls = [("scout", "s1"), ("scout", "s2"), ("clerk", "s1")].map(|(a, s)| call("lookup").agent(a).session(s));
    let denied = || calls.iter().filter(|call| daemon.verdict(call) == Verdict::Deny).count();
    for (scope, count) in [("--agent scout --session s1", 1), ("--agent scout", 2), ("--everything", 3)] {
        assert_eq!(listed(&daemon, &format!("admin freeze {scope}"))[0]["freeze"]["everything"], count == 3);
        assert_eq!(denied(), count);
        run(&daemon, &format!("admin thaw {scope}")).assert_exit(0);
        assert_eq!(denied(), 0);
    }
}

#[test]
fn status_shows_a_failed_reload_and_only_to_an_admin() {
    let daemon = Daemon::start(team::policy());
    let version = daemon.check(&call("ship")).policy_version;
    daemon.sandbox.write("policy.toml", "autonomie = 'full'");
    daemon.sighup();
    wait_until("the error shows", || run(&daemon, "admin status").stdout.contains("autonomie"));

    let status = &listed(&daemon, "admin status")[0];
    assert_eq!((&status["policy_version"], &status["pending_approvals"]), (&json!(version), &json!(1)));
    assert_mentions(&run_as("day", &daemon, &["admin", "status"]).assert_exit(1).stderr, &["admin"]);
}

#[test]
fn token_prints_an_entry_that_admits_its_token() {
    let sandbox = Sandbox::new();
    sandbox.run(&["token", "owner"]).assert_exit(1);
    sandbox.run(&["token", "scout", "--agent", "--group", "ops"]).assert_exit(2);
    let lead = sandbox.run(&["token", "release-lead", "--group", "ops", "--group", "admin"]).assert_exit(0);
    let lead_token = lead.stderr.split_once("ASKFIRST_REVIEW_TOKEN=").unwrap().1.trim();
    assert_omits(&lead.stdout, &[lead_token]);
    let agent: Value = sandbox.run(&["token", "scout \"1.0\"", "--agent", "--json"]).stdout.parse().unwrap();

    let daemon = Daemon::start(format!("{POLICY}{}{}", lead.stdout, agent["entry"].as_str().unwrap()));
    let mut status = daemon.sandbox.command(&["admin", "status", "--state-dir", "state"]);
    Process::spawn(status.env("ASKFIRST_REVIEW_TOKEN", lead_token)).finish().assert_exit(0);
    let mut check = daemon.sandbox.command(&["check", "lookup", "--agent", "scout \"1.0\"", "--addr", &daemon.address]);
    Process::spawn(&mut check).finish().assert_exit(2);
    Process::spawn(check.env("ASKFIRST_AGENT_TOKEN", agent["token"].as_str().unwrap())).finish().assert_exit(0);
}

#[test]
fn a_glob_is_refused_where_a_name_is_taken_exactly() {
    let daemon = Daemon::start(POLICY);
    for line in ["freeze --agent sc*", "freeze --agent scout --session s?", "require ship --agent sc*"] {
        assert_mentions(&run(&daemon, &format!("admin {line}")).assert_exit(1).stderr, &["not as a pattern"]);
    }
    assert!(listed(&daemon, "admin overrides").is_empty());
    assert_mentions(&daemon.sandbox.run(&["token", "sc*", "--agent"]).assert_exit(1).stderr, &["exact name"]);
}

#[test]
fn a_grants_rule_allows_its_arguments_and_no_other_values() {
    let daemon = Daemon::start(POLICY);
    let granted =
        json!({"to": ["a\"é"], "ids": [], "filter": {}, "box": {"kg": 1.5, "tag": null}, "a.b": 1, "rush": true});
    let id = listed(&daemon, &format!("grants create ship {granted}"))[0]["id"].as_str().unwrap().to_owned();
    let with_rule = Daemon::start(run(&daemon, &format!("grants rule {id}")).assert_exit(0).stdout);
    with_rule.check(&call("ship").args(granted.clone())).assert(Verdict::Allow, Cause::Rule);
    let others =
        json!({"to": ["a\"é", "b"], "ids": ["all"], "filter": {"x": 1}, "box": {"kg": 1.5}, "a.b": 2, "rush": false});
    for (name, value) in others.as_object().unwrap() {
        let mut arguments = granted.clone();
        arguments[name] = value.clone();
        with_rule.ask(&call("ship").args(arguments));
    }
}

#[test]
fn a_grants_rule_loads_whatever_signs_the_tools_name_has() {
    let (daemon, name) = (Daemon::start(POLICY), "^a(b|c,d)$");
    let id = listed(&daemon, &format!("grants create {name} {{}}"))[0]["id"].as_str().unwrap().to_owned();
    let with_rule = Daemon::start(run(&daemon, &format!("grants rule {id}")).assert_exit(0).stdout);
    with_rule.check(&call(name)).assert(Verdict::Allow, Cause::Rule);
}

#[test]
fn a_remembered_calls_rule_holds_only_in_its_folder() {
    const TYPED: &str = "tools.sh.args.line = 'shell'\n";
    let wipe = |folder: &str| call("sh").args(json!({"line": "./wipe.sh"})).but(|it| it.cwd = folder.into());
    let daemon = Daemon::start(TYPED);
    run(&daemon, &format!("approvals approve {} --remember call", daemon.ask(&wipe("/scratch")))).assert_exit(0);
    let rule = run(&daemon, &format!("grants rule {}", daemon.owner().grants()[0].id)).assert_exit(0).stdout;
    let with_rule = Daemon::start(format!("{TYPED}{rule}"));
    with_rule.check(&wipe("/scratch")).assert(Verdict::Allow, Cause::Rule);
    with_rule.ask(&wipe("/srv"));
}

#[test]
fn no_rule_is_written_for_a_value_that_a_guards_own_pattern_masked() {
    for name in ["staff-id", "2fa", "_pin", "番号"] {
        let guard = format!("id = 'g', on = ['arguments'], patterns.'{name}' = 'EMP-7', effect = 'mask'");
        let daemon = Daemon::start(format!("guard = [{{ {guard} }}]"));
        let id = listed(&daemon, r#"grants create ship {"to":"EMP-7"}"#)[0]["id"].as_str().unwrap().to_owned();
        assert_mentions(&run(&daemon, &format!("grants rule {id}")).assert_exit(1).stderr, &["hold a mask"]);
    }
}

#[test]
fn what_a_guard_masks_stays_out_of_a_grant_and_its_audit_line() {
    let daemon = Daemon::start("guard = [{ id = 'g', on = ['arguments'], detect = ['email'], effect = 'mask' }]");
    let made = run(&daemon, r#"grants create ship {"to":"a@example.com"}"#).assert_exit(0).stdout;
    assert_mentions(&daemon.audit("grant")[0].to_string(), &["[EMAIL]"]);
    assert_omits(&format!("{made}{}", daemon.audit_text()), &["a@example.com"]);
    assert_eq!(daemon.check(&call("ship").args(json!({"to": "a@example.com"}))).cause(), Cause::Grant);
    let rule = run(&daemon, &format!("grants rule {}", daemon.owner().grants()[0].id));
    assert_mentions(&rule.assert_exit(1).stderr, &["hold a mask"]);
}
