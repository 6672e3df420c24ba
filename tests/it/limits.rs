//! `[[limit]]`: counts and sums that nothing gets round.

use crate::support::*;

/// Refunds are allowed, up to the limit that `keys` complete.
fn limit(keys: &str) -> String {
    format!("allowed_tools = ['refund']\n[[limit]]\nid = 'budget'\ntools = ['refund']\n{}\n", keys.replace("; ", "\n"))
}

const DENYING: &str = "sum = 'amount'; max = 100; effect = 'deny'";
const ASKING: &str = "sum = 'amount'; max = 100";

/// As `limit`, but every refund asks.
fn reviewed(keys: &str) -> String {
    limit(keys).replace("allowed_tools = ['refund']", "")
}

fn refund(amount: u32) -> Call {
    call("refund").args(json!({"amount": amount}))
}

#[test]
fn sixty_concurrent_refunds_of_seven_against_a_hundred_give_fourteen() {
    for keys in [DENYING, ASKING] {
        let daemon = Daemon::start_with(limit(keys), &["--threads", "4"]);
        assert_eq!(daemon.race((0..60).map(|_| refund(7))), 14);
        assert_eq!(daemon.race([refund(2), refund(3)]), 1);
    }
}

#[test]
fn each_per_keeps_its_own_totals() {
    for (per, first, same, other) in [
        ("session", "agent=a session=1", "agent=a session=1 user=u", "agent=b session=1"),
        ("session", "session=1", "session=1", "session=2"),
        ("agent", "agent=a session=1", "agent=a session=2", "agent=b session=1"),
        ("user", "user=u", "user=u agent=b session=2", "user=v"),
        ("context.shop", "context.shop=1", "context.shop=1 agent=b", "context.shop=2"),
        ("args.to", r#"{"to": "Ab"}"#, r#"{"to": " aB"} agent=b"#, r#"{"to": "c"}"#),
        ("args.to", r#"{"to": 7}"#, r#"{"to": "7.0"}"#, r#"{"to": 70}"#),
        ("args.to", r#"{"to": ["a", "b"]}"#, r#"{"to": ["c", "b"]}"#, r#"{"to": "c"}"#),
    ] {
        let table = format!("allow refund {first}\nask:limit refund {same}\nallow refund {other}");
        assert_judged(limit(&format!("max = 1; per = '{per}'")), &table);
    }
    assert_judged(limit("max = 1; per = 'global'"), "allow refund\nask:limit refund agent=b user=u session=2");
    assert_judged(limit("max = 1; per = 'context.shop'"), "ask:limit refund");
    assert_judged(
        limit("max = 1; per = 'args.to'"),
        r#"ask:limit refund
        ask:limit refund {"to": []}
        ask:limit refund {"to": {"id": 1}}
        ask:limit refund {"to": null}"#,
    );
}

#[test]
fn a_window_slides_and_the_deny_says_when_it_frees_up() {
    let daemon = Daemon::start(limit(&format!("{DENYING}; window = '1h'; reason = 'Ask the treasury.'")));
    assert_eq!(daemon.verdict(&refund(100)), Verdict::Allow);
    let denied = daemon.check(&refund(1)).assert(Verdict::Deny, Cause::Limit);
    assert_mentions(&denied.reason, &["100 of 100", "The window frees up in", "Ask the treasury."]);
    assert_eq!(denied.rule_ids, ["budget"]);
    let hopeless = daemon.check(&refund(101)).reason;
    assert!(hopeless.contains("alone is more") && !hopeless.contains("frees up"), "{hopeless}");

    daemon.reload(&limit(&format!("{DENYING}; window = '1s'")));
    let start = std::time::Instant::now();
    for _ in 0..2 {
        wait_until("the window frees up", || daemon.verdict(&refund(100)) == Verdict::Allow);
    }
    assert!(start.elapsed().as_millis() >= 990, "the window freed up early");
}

#[test]
fn a_total_outlasts_its_old_window_once_the_window_is_lengthened() {
    for longer in ["; window = '1h'", ""] {
        let daemon = Daemon::start(limit(&format!("{DENYING}; window = '4s'")));
        assert_eq!(daemon.verdict(&refund(100)), Verdict::Allow);
        let sandbox = daemon.kill9();
        sandbox.write("policy.toml", format!("approval.timeout = '5s'\n{}", limit(&format!("{DENYING}{longer}"))));
        let daemon = Daemon::start(sandbox);
        // The sweep that ends this approval comes after the old window's end.
        let id = daemon.ask(&call("other").but(|call| call.require_approval = true));
        wait_until("a sweep has run", || daemon.owner().state(&id) == ApprovalState::Expired);
        daemon.check(&refund(1)).assert(Verdict::Deny, Cause::Limit);
    }
}

#[test]
fn identical_calls_are_counted_each_on_their_own() {
    assert_judged(
        limit("max = 2; identical = true"),
        r#"allow refund {"a": 1, "b": 2}
        allow     refund {"a": 2}
        allow     refund {"b": 2, "a": 1} call_id=other
        ask:limit refund {"a": 1, "b": 2}
        allow     refund {"a": 2}
        allow     refund {"a": 1, "b": 2} session=2"#,
    );
}

#[test]
fn decimals_add_up_exactly_and_odd_numbers_get_the_effect() {
    assert_judged(
        limit("sum = 'amount'; max = 0.3; effect = 'deny'"),
        r#"deny:limit refund
        deny:limit refund {"amount": -1}
        deny:limit refund {"amount": "0.1"}
        deny:limit refund {"amount": null}
        deny:limit refund {"amount": true}
        deny:limit refund {"amount": [0.1]}
        deny:limit refund {"amount": 1e999999999}
        deny:limit refund {"amount": 1e-999999999}
        deny:limit refund {"Amount": 0.1}
        deny:limit refund {"amount": 0.1, "AMOUNT": 9}
        deny:limit REFUND {"amount": 9}
        deny:limit shop/refund {"amount": 9}
        allow      refund {"amount": 0.1}
        allow      refund {"amount": 2e-1}
        allow      refund {"amount": 0}
        deny:limit refund {"amount": 0.000000000000000000000000000001}"#,
    );
    assert_judged(
        limit("sum = 'lines.*.amount'; max = 10; unless = { users = ['treasury'] }"),
        r#"allow  refund {"lines": [{"amount": 4}, {"amount": 5}]}
        ask:limit refund {"lines": [{"amount": 1}, {}]}
        allow     refund {"lines": [{"amount": 50}]} user=treasury
        ask:limit refund {"lines": [{"amount": 1}, {"amount": 1}]}
        allow     refund {"lines": [{"amount": 1}]}"#,
    );
}

#[test]
fn totals_survive_a_reload_and_a_kill_and_start_afresh_with_another_sum_or_per() {
    let daemon = Daemon::start(limit(DENYING));
    let both = call("refund").args(json!({"amount": 60, "fee": 60}));
    let twice = |daemon: &Daemon| [(); 2].map(|()| daemon.verdict(&both));
    assert_eq!(twice(&daemon), [Verdict::Allow, Verdict::Deny]);
    let daemon = daemon.restart();
    assert_eq!(daemon.verdict(&both), Verdict::Deny);
    for keys in [DENYING.replace("100", "120"), DENYING.replace("amount", "fee"), format!("{DENYING}; per = 'user'")] {
        daemon.reload(&limit(&keys));
        assert_eq!(twice(&daemon), [Verdict::Allow, Verdict::Deny], "{keys}");
    }
}

#[test]
fn a_reset_drops_only_the_totals_of_the_session() {
    for (per, after) in [("session", Verdict::Allow), ("agent", Verdict::Deny)] {
        let daemon = Daemon::start(limit(&format!("{DENYING}; per = '{per}'")));
        let all = refund(100).agent("clerk").session("s1");
        assert_eq!(daemon.verdict(&all), Verdict::Allow);
        daemon.clear(&all, "").unwrap();
        assert_eq!(daemon.verdict(&all), Verdict::Deny);
        daemon.run(&["admin", "reset", "--agent", "clerk", "--session", "s1"]).assert_exit(0);
        assert_eq!(daemon.verdict(&all), after);
    }
}

#[test]
fn the_limits_route_sees_the_usage_and_its_yes_counts_toward_the_total() {
    let route = format!("[routes.money]\nreviewers = ['treasury']\n{}", reviewers("treasury"));
    let daemon = Daemon::start(limit(&format!("{ASKING}; route = 'money'")) + &route);
    assert_eq!(daemon.verdict(&refund(90)), Verdict::Allow);
    let id = daemon.ask(&refund(20));
    daemon.owner().assert_turned_down(yes(&id), Code::PermissionDenied, "route");
    assert_mentions(&daemon.reviewer("treasury").approve(&id).operations.join("\n"), &["adds 20", "90 of 100"]);
    daemon.check(&refund(20)).assert(Verdict::Allow, Cause::Approved);
    assert_mentions(&daemon.check(&refund(1)).assert(Verdict::Pending, Cause::Limit).reason, &["110 of 100"]);
}

#[test]
fn a_limit_is_checked_again_at_collection() {
    for (keys, verdict) in [(DENYING, Verdict::Deny), (ASKING, Verdict::Pending)] {
        let daemon = Daemon::start(reviewed(keys));
        for amount in [60, 70] {
            daemon.owner().approve(&daemon.ask(&refund(amount)));
        }
        daemon.check(&refund(60)).assert(Verdict::Allow, Cause::Approved);
        let late = daemon.check(&refund(70));
        assert_eq!(late.verdict(), verdict);
        assert_mentions(&late.reason, &["60 of 100"]);
    }
}

#[test]
fn no_grant_or_plan_gets_round_a_limit() {
    for (keys, verdict) in [(DENYING, Verdict::Deny), (ASKING, Verdict::Pending)] {
        let daemon = Daemon::start(reviewed(keys));
        let (granted, planned) = (refund(60).session("granted"), refund(60).session("planned"));
        daemon.owner().grant(&granted, Terms::TOOL);
        daemon.agree_on(&plan_of([&planned, &planned]));
        for (call, cause) in [(granted, Cause::Grant), (planned, Cause::Plan)] {
            daemon.check(&call).assert(Verdict::Allow, cause);
            assert_eq!(daemon.verdict(&call), verdict);
        }
    }
    let denied = Daemon::start(limit(DENYING)).check_plan(&plan_of([&refund(1), &refund(101)])).unwrap();
    assert_eq!((denied.verdict(), denied.cause()), (Verdict::Deny, Cause::Limit));
}

#[test]
fn an_edit_is_held_to_the_limit_and_counted_as_edited() {
    let daemon = Daemon::start(reviewed(DENYING));
    let (owner, id) = (daemon.owner(), daemon.ask(&refund(5)));
    for amount in [json!(101), json!("5"), json!(null)] {
        owner.assert_turned_down(yes(&id).values(json!({"amount": amount})), Code::InvalidArgument, "budget");
    }
    owner.cast(yes(&id).values(json!({"amount": 98})));
    daemon.check(&refund(5)).assert(Verdict::AllowChanged, Cause::Approved);
    daemon.check(&refund(3)).assert(Verdict::Deny, Cause::Limit);
}

#[test]
fn an_edit_past_an_asking_limit_is_applied_and_casts_no_vote() {
    let daemon = Daemon::start(reviewed(ASKING));
    let (owner, id) = (daemon.owner(), daemon.ask(&refund(5)));
    let edit = ["approvals", "approve", &id, "--edit", r#"{"amount": 500}"#];
    assert_mentions(&daemon.run(&edit).assert_exit(0).stdout, &["pending", "you have not voted"]);
    assert_eq!((daemon.ask(&refund(5)), daemon.audit("vote").len()), (id.clone(), 0));
    owner.cast(yes(&id).revision(1));
    assert_eq!(
        daemon.check(&refund(5)).assert(Verdict::AllowChanged, Cause::Approved).arguments_json,
        r#"{"amount":500}"#
    );

    let (browser, id) = (Browser::owner(&daemon), daemon.ask(&refund(5).session("inbox")));
    let page = browser.approve(&browser.open(&id), &[("argument.amount", "500"), ("reason", "As agreed.")]).assert(200);
    assert_mentions(&page.text(), &["nobody has approved it yet", "this call adds 500", "As agreed."]);
    browser.approve(&page, &[]).assert(303);
    assert_eq!(owner.state(&id), ApprovalState::Approved);
}

#[test]
fn the_console_asks_again_after_an_edit_past_a_limit() {
    let daemon = Daemon::start(reviewed(ASKING));
    let id = daemon.ask(&refund(5));
    daemon.sandbox.write("editor.sh", r#"echo '{"amount": 500}' > "$1""#);
    let mut command = daemon.sandbox.command(&["review", "--state-dir", "state"]);
    command.env("VISUAL", "sh editor.sh");
    let mut terminal = Terminal::open();
    let _console = terminal.spawn(command);
    for (prompt, line) in [("Approve? [y/N]", "e"), ("Approve with this change?", "y")] {
        terminal.expect(prompt);
        terminal.answer(line);
    }
    let shown = terminal.expect("Approve? [y/N]");
    assert_mentions(&shown, &["you have not voted", "budget"]);
    assert_omits(&shown, &["Approved.", "Recorded"]);
    terminal.answer("y");
    terminal.expect("Approved.");
    assert_eq!(daemon.owner().state(&id), ApprovalState::Approved);
}

#[test]
fn a_filled_in_amount_is_counted_and_the_models_is_not() {
    let daemon = Daemon::start(reviewed(DENYING) + "[tools.refund]\ninput = [{ name = 'amount', type = 'number' }]");
    let (owner, id) = (daemon.owner(), daemon.ask(&refund(999)));
    owner.cast(yes(&id).values(json!({"amount": 60})));
    daemon.check(&refund(999)).assert(Verdict::AllowChanged, Cause::Approved);
    let again = yes(&daemon.ask(&refund(1))).values(json!({"amount": 60}));
    owner.assert_turned_down(again, Code::InvalidArgument, "60 of 100");
}

#[test]
fn a_limit_on_a_command_counts_what_may_hide_it() {
    let policy = "autonomy = 'full'\ntools.Bash.args.command = 'shell'
        limit = [{ id = 'pushes', run = ['git push'], max = 0, effect = 'deny' }]";
    assert_commands(
        policy,
        "allow git status\ndeny:limit sudo git -C a push\ndeny:limit retry git push\ndeny:limit $RUN",
    );
}

#[test]
fn mistakes_are_refused() {
    assert_refused(&[
        (&limit(""), "max"),
        (&limit("max = -1"), "0 or more"),
        (&limit("max = 1.5"), "whole number"),
        (&limit("max = 1; per = 'tenant'"), "`per` takes"),
        (&limit("max = 1; per = 'context.'"), "`per` takes"),
        (&limit("max = 1; window = 'soon'"), "window"),
        (&limit("max = 1; window = '0s'"), "window"),
        (&limit("max = 1; effect = 'allow'"), "allow"),
        (&limit("max = 1; route = 'nobody'"), "nobody"),
        (&limit("max = 1; effect = 'deny'; route = 'nobody'"), "no use for"),
        (&limit("max = 1; [[rule]]; id = 'budget'; effect = 'ask'; tools = ['a']"), "also used"),
        ("limit = [{ id = 'all', max = 1 }]", "no matcher"),
    ]);
}

#[test]
fn explain_names_the_limit_and_does_not_credit_a_rule_with_its_answer() {
    let text = explained(&limit(DENYING), "refund", r#"{"amount": 5}"#);
    assert_mentions(&text, &["▸ allow", "adds 5 to limit `budget`"]);
    let text = explained(&limit(DENYING), "refund", "{}");
    assert_mentions(&text, &["cannot be counted by limit `budget`", "deny"]);
    assert_omits(&text, &["▸"]);
}
