//! `askfirst replay`, on logs that a daemon has written.

use std::time::Duration;

use crate::support::*;

const FULL: &str = "autonomy = 'full'\n";

fn replay(sandbox: &Sandbox, policy: &str, flags: &[&str]) -> Finished {
    sandbox.write("new.toml", policy);
    sandbox.run(&[&["replay", "--policy", "new.toml", "--state-dir", "state"], flags].concat())
}

/// Each group as `FINDING FROM>TO RULES COUNT`, and the exit code with `--fail-on-loosening`.
#[track_caller]
fn assert_changes(sandbox: &Sandbox, policy: &str, expected: &[&str], code: i32) -> Value {
    // The comment makes it another version, so that nothing is taken on trust.
    let finished = replay(sandbox, &format!("# new\n{policy}"), &["--json", "--fail-on-loosening"]);
    assert!(!finished.stdout.is_empty(), "{}", finished.stderr);
    let report = parsed(&finished.stdout);
    let line = |it: &Value| {
        format!("{} {}>{} {} {}", it["finding"], it["from"], it["to"], it["rule_ids"], it["count"]).replace('"', "")
    };
    let groups: Vec<_> = report["groups"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(groups, expected, "{report:#}");
    finished.assert_exit(code);
    report
}

fn refund(amount: u32) -> Call {
    call("refund").args(json!({"amount": amount}))
}

fn budget(max: u32, more: &str) -> String {
    format!("{FULL}[[limit]]\nid = 'budget'\ntools = ['refund']\nsum = 'amount'\nmax = {max}\n{more}\n")
}

fn rule(id: &str, effect: &str, more: &str) -> String {
    format!("[[rule]]\nid = '{id}'\neffect = '{effect}'\n{more}\n")
}

#[test]
fn changes_are_grouped_by_transition_and_rule() {
    let sized = |ask, deny| {
        let over = |amount| format!("args.amount = {{ gt = {amount} }}");
        [FULL, &rule("large", "ask", &over(ask)), &rule("huge", "deny", &over(deny))].concat()
    };
    let daemon = Daemon::start(sized(100, 1000));
    for amount in [5, 60, 70, 200, 200, 200, 600, 2000] {
        daemon.check(&refund(amount));
    }
    assert_eq!(assert_changes(&daemon.sandbox, &sized(100, 1000), &[], 0)["calls"], 6, "polls are one call");
    assert_changes(
        &daemon.sandbox,
        &sized(50, 500),
        &["stricter allow>ask [large] 2", "stricter ask>deny [huge] 1"],
        0,
    );
    assert_changes(&daemon.sandbox, &sized(300, 5000), &["looser ask>allow [large] 1", "looser deny>ask [huge] 1"], 3);
    let unattended = sized(100, 1000) + "[approval]\nunattended = 'allow'\n";
    assert_changes(&daemon.sandbox, &unattended, &["looser ask>allow [large] 2"], 3);

    let text = replay(&daemon.sandbox, &sized(50, 5000), &["--examples", "1"]).assert_exit(0).stdout;
    assert_mentions(
        &text,
        &["Stricter: allow to ask, by `large`: 2", r#"refund {"amount":60}"#, "1 looser, 2 stricter"],
    );
    assert_omits(&text, &[r#"{"amount":70}"#]);
}

#[test]
fn approved_calls_count_as_edited_and_refused_ones_do_not() {
    let policy = |max| budget(max, "effect = 'deny'") + &rule("large", "ask", "args.amount = { gt = 20 }");
    let daemon = Daemon::start(policy(100));
    daemon.owner().refuse(&daemon.ask(&refund(90)), "No.");
    daemon.check(&refund(90)).assert(Verdict::Deny, Cause::Refused);
    let waiting = daemon.hold(&refund(95));
    daemon.owner().cast(yes(&daemon.owner().next_pending()).values(json!({"amount": 70})));
    assert_eq!(waiting.answer().verdict(), Verdict::AllowChanged);
    let late = daemon.ask(&refund(25));
    daemon.owner().approve(&late);
    assert_eq!(
        [20, 25, 10, 1].map(|it| daemon.verdict(&refund(it))),
        [Verdict::Allow, Verdict::Deny, Verdict::Allow, Verdict::Deny]
    );

    assert_eq!(assert_changes(&daemon.sandbox, &policy(100), &[], 0)["calls"], 6);
    assert_changes(&daemon.sandbox, &policy(101), &["looser deny>allow [budget] 1"], 3);
    assert_changes(&daemon.sandbox, &policy(115), &["looser deny>ask [budget] 1", "stricter allow>deny [budget] 1"], 3);
}

#[test]
fn grants_plans_labels_resets_and_overrides_are_accounted_for() {
    let policy = |first: &str| {
        let label = "[[label]]\nname = 'web'\ntools = ['fetch']\n";
        let mail = rule("tainted", "deny", "tools = ['mail']\nafter = ['web']");
        ["max_actions = 3\n", FULL, label, first, &mail].concat()
    };
    let asking = policy(&rule("outside", "ask", "tools = ['fetch']"));
    let daemon = Daemon::start(asking.as_str());
    let [fetch, mail, look] =
        ["fetch", "mail", "look"].map(|tool| move |session| call(tool).agent("a").session(session));
    let admin = |words: &[&str]| {
        let flags = ["--state-dir", "state", "--addr", &daemon.review_address];
        daemon.sandbox.run(&[&["admin"], words, &flags].concat()).assert_exit(0)
    };
    daemon.owner().grant_rules(&fetch("granted"), &["outside"]);
    daemon.check(&fetch("granted")).assert(Verdict::Allow, Cause::Grant);
    daemon.agree_on(&plan_of([&fetch("planned"), &look("planned")]));
    daemon.check(&fetch("planned")).assert(Verdict::Allow, Cause::Plan);
    daemon.owner().approve(&daemon.ask(&fetch("approved")));
    daemon.check(&fetch("approved")).assert(Verdict::Allow, Cause::Approved);
    for session in ["granted", "planned", "approved"] {
        assert_eq!(daemon.verdict(&mail(session)), Verdict::Deny);
        for _ in 0..8 {
            let answer = daemon.check(&look(session));
            if answer.verdict() == Verdict::Pending {
                daemon.owner().approve(&answer.approval_id);
            }
        }
    }
    admin(&["reset", "--agent", "a", "--session", "granted"]);
    assert_eq!(daemon.verdict(&mail("granted")), Verdict::Allow);
    admin(&["require", "look"]);
    daemon.check(&look("required")).assert(Verdict::Pending, Cause::Operator);
    admin(&["freeze", "--agent", "a"]);
    daemon.check(&mail("frozen")).assert(Verdict::Deny, Cause::Operator);

    assert_changes(&daemon.sandbox, &asking, &[], 0);
    let text = replay(&daemon.sandbox, &policy(""), &[]).stdout;
    assert_mentions(
        &text,
        &["Looser: granted to allow, was by `outside`: 2", "Looser: ask to allow, was by `outside`: 2"],
    );
}

#[test]
fn concurrent_calls_are_replayed_in_the_order_in_which_they_were_counted() {
    let daemon = Daemon::start(budget(100, "effect = 'deny'"));
    assert_eq!(daemon.race((0..60).map(|_| refund(7))), 14);
    // The worst that racing could do to the lines.
    let mut lines = json_lines(&daemon.audit_text());
    lines[1..].reverse();
    let renumbered = lines.iter_mut().zip(1..).map(|(line, seq)| {
        line["seq"] = seq.into();
        format!("{line}\n")
    });
    std::fs::write(&daemon.audit_files()[0], renumbered.collect::<String>()).unwrap();
    assert_changes(&daemon.sandbox, &budget(100, "effect = 'deny'"), &[], 0);
    assert_changes(&daemon.sandbox, &budget(70, "effect = 'deny'"), &["stricter allow>deny [budget] 4"], 0);
}

#[test]
fn windows_run_on_the_recorded_clock() {
    let daemon = Daemon::start(budget(10, "effect = 'deny'\nwindow = '1s'"));
    daemon.check(&refund(10));
    wait_until("the window frees up", || {
        std::thread::sleep(Duration::from_millis(100));
        daemon.verdict(&refund(10)) == Verdict::Allow
    });
    assert_changes(&daemon.sandbox, &budget(10, "effect = 'deny'\nwindow = '1s'"), &[], 0);
    assert_changes(
        &daemon.sandbox,
        &budget(10, "effect = 'deny'\nwindow = '1h'"),
        &["stricter allow>deny [budget] 1"],
        0,
    );
}

#[test]
fn a_shadow_log_counts_as_what_would_have_happened_and_entering_shadow_mode_is_looser() {
    let enforced = budget(100, "effect = 'deny'");
    let shadow = format!("mode = 'shadow'\n{enforced}");
    let record = |policy: &str| {
        let daemon = Daemon::start(policy);
        [60, 60, 30].iter().for_each(|amount| drop(daemon.check(&refund(*amount))));
        daemon.kill9()
    };
    let log = record(&shadow);
    assert_changes(&log, &shadow, &[], 0);
    assert_changes(&log, &enforced, &[], 0);
    assert_changes(&log, &budget(120, "effect = 'deny'"), &["looser deny>allow [budget] 1"], 3);
    assert_changes(&record(&enforced), &shadow, &["looser deny>allow [budget] 1"], 3);
    assert_eq!(assert_changes(&record(FULL), &shadow, &[], 3)["enters_shadow"], true);
}

#[test]
fn a_changed_rewrite_is_a_change() {
    let setting = |value| format!("{FULL}[[rewrite]]\nid = 'dry'\ntools = ['deploy']\nset.dry_run = {value}\n");
    let daemon = Daemon::start(setting(true));
    daemon.check(&call("deploy"));
    assert_changes(&daemon.sandbox, &setting(true), &[], 0);
    assert_changes(&daemon.sandbox, FULL, &["looser allow>allow [dry] 1"], 3);
    let text = replay(&daemon.sandbox, &setting(false), &[]).stdout;
    assert_mentions(&text, &["with other arguments", r#"was: {"dry_run":true}"#, r#"now: {"dry_run":false}"#]);
}

#[test]
fn a_masked_call_is_judged_only_where_the_mask_cannot_matter() {
    let weak = [FULL, &rule("weak", "deny", "tools = ['login']\nargs.password = { one_of = ['hunter2'] }")].concat();
    let daemon = Daemon::start(weak.as_str());
    for tool in ["login", "other"] {
        daemon.check(&call(tool).args(json!({"password": "hunter2"})));
    }
    assert_mentions(&replay(&daemon.sandbox, &weak, &["--fail-on-loosening"]).assert_exit(0).stdout, &["no change"]);
    assert_changes(&daemon.sandbox, &weak, &["not_judged deny>null [weak] 1"], 4);
    assert_changes(&daemon.sandbox, FULL, &["looser deny>allow [weak] 1"], 3);
    assert_changes(
        &daemon.sandbox,
        &(weak + &rule("all", "deny", "tools = ['*']")),
        &["stricter allow>deny [all] 1"],
        0,
    );

    let guarded = format!("{FULL}[[guard]]\nid = 'pii'\non = ['arguments']\ndetect = ['email']\n");
    let daemon = Daemon::start(guarded.as_str());
    assert_eq!(daemon.verdict(&call("post").args(json!({"text": "to a@example.com"}))), Verdict::Deny);
    assert_changes(&daemon.sandbox, &guarded, &["not_judged deny>null [pii] 1"], 4);
    assert_changes(&daemon.sandbox, FULL, &["looser deny>allow [pii] 1"], 3);
}

#[test]
fn an_agents_text_stays_text() {
    let daemon = Daemon::start(FULL);
    let nasty = "\u{1b}[2J\n\u{202e}\u{9b}";
    daemon.check(&call(&format!("x{nasty}")).args(json!({nasty: nasty})).agent(nasty).session(nasty));
    for flags in [&[][..], &["--json"]] {
        let text = replay(&daemon.sandbox, "autonomy = 'limited'", flags).assert_exit(0).stdout;
        assert_mentions(&text, &["[2J"]);
        assert_omits(&text, &["\u{1b}", "[2J\n", "\u{202e}", "\u{9b}"]);
    }
}

#[test]
fn a_log_that_is_damaged_empty_or_partial_never_passes_in_silence() {
    let daemon = Daemon::start(FULL);
    daemon.check(&refund(1));
    let text = daemon.audit_text();
    let (start, rest) = text.split_once('\n').unwrap();
    let run = |log: String| {
        daemon.sandbox.write("copy.jsonl", log);
        replay(&daemon.sandbox, FULL, &["--fail-on-loosening", "copy.jsonl"])
    };
    assert_mentions(&run(format!("{start}\n{{}}\n{rest}")).assert_exit(1).stderr, &["copy.jsonl:2", "audit verify"]);
    assert_mentions(&run(format!("{start}\n")).assert_exit(1).stderr, &["no call"]);
    assert_mentions(&run(rest.into()).assert_exit(0).stdout, &["Lines are missing"]);
    assert_mentions(&run(format!("{text}{{\"v\"")).assert_exit(0).stderr, &["unfinished"]);
}
