//! What a person who writes a policy is told about its mistakes.

use crate::support::*;

#[track_caller]
fn errors_in(policy: &str) -> String {
    Sandbox::with_policy(policy).validate().assert_exit(1).stderr
}

fn deny(matchers: &str) -> String {
    format!("[[rule]]\nid = 'r'\neffect = 'deny'\n{matchers}")
}

#[test]
fn an_error_shows_the_file_the_line_and_the_text_underlined() {
    let report = errors_in("version = 1\n\nalowed_tools = ['peek']\n");
    assert_mentions(&report, &["policy.toml:3", "allowed_tools"]);

    let mut lines = report.lines().skip_while(|line| !line.contains("alowed_tools = ['peek']"));
    let (source, marks) = (lines.next().unwrap(), lines.next().unwrap());
    let underlined: String =
        source.chars().zip(marks.chars()).filter(|(_, mark)| "^~-─┬".contains(*mark)).map(|(text, _)| text).collect();
    assert_eq!(underlined, "alowed_tools", "{report}");
}

#[test]
fn a_misspelling_gets_the_word_that_was_meant() {
    for (policy, meant) in [
        ("blocked_paterns = ['x']", "blocked_patterns"),
        ("autonomy = 'limted'", "limited"),
        ("tools.peek = 'meduim'", "medium"),
        ("tools.peek = { rsik = 'low' }", "risk"),
        ("agents.scout.max_actons = 1", "max_actions"),
        ("approval.timeuot = '1m'", "timeout"),
        ("[[rule]]\nid = 'r'\neffect = 'alow'\ntools = ['a']", "allow"),
        ("[[rule]]\nid = 'r'\neffect = 'allow'\nagents = ['a']\ntols = ['a']", "tools"),
        ("[[rule]]\nid = 'r'\neffect = 'deny'\nargs.a = { contians = 'x' }", "contains"),
        ("[[rule]]\nid = 'r'\neffect = 'deny'\ntools = ['a']\nunless = { usres = ['a'] }", "users"),
        ("[[test]]\nname = 't'\ntool = 'a'\nexpect = 'ask'\nargumnets = {}", "arguments"),
    ] {
        assert_mentions(&errors_in(policy), &[&format!("did you mean `{meant}`")]);
    }
}

#[test]
fn all_errors_are_reported_together() {
    let lines = [
        "include = ['base.toml']",
        "max_actions = 'many'",
        "autonomie = 'limited'",
        "[[rule]]",
        "id = 'r'",
        "effect = 'forbid'",
        "args.name = { regex = '[a-' }",
        "[approval]",
        "timeout = 'soon'",
    ];
    let policy = Sandbox::with_policy(&lines.join("\n")).file("base.toml", "tools.peek = 'tiny'");
    assert_mentions(
        &policy.validate().assert_exit(1).stderr,
        &["policy.toml:2", "policy.toml:3", "policy.toml:6", "policy.toml:7", "policy.toml:9", "base.toml:1"],
    );
}

#[test]
fn a_policy_that_could_be_misread_is_refused() {
    for (policy, expected) in [
        ("allowed_tools = ['peek'".to_owned(), "policy.toml:1"),
        ("max_actions = 1\nmax_actions = 2".to_owned(), "policy.toml:2"),
        ("version = 3".to_owned(), "version"),
        ("max_actions = 1.5".to_owned(), "max_actions"),
        ("blocked_tools = 'shred'".to_owned(), "blocked_tools"),
        ("blocked_patterns = ['']".to_owned(), "blocked_patterns"),
        ("[agents.scout]\nblocked_patterns = ['vault']".to_owned(), "blocked_patterns"),
        ("agents.scout.token_sha256 = 'abc'".to_owned(), "token_sha256"),
        ("approval.unattended = 'ask'".to_owned(), "unattended"),
        ("[[rule]]\neffect = 'deny'\ntools = ['a']".to_owned(), "`id`"),
        ("[[rule]]\nid = 'r'\ntools = ['a']".to_owned(), "`effect`"),
        ("[[test]]\nname = 't'\ntool = 'a'".to_owned(), "`expect`"),
        (deny(""), r#"tools = ["*"]"#),
        (deny("users = []"), "users"),
        (deny("risk = ['severe']"), "severe"),
        (deny("args.kg = {}"), "policy.toml:4"),
        (deny("args.kg = { gt = 'ten' }"), "policy.toml:4"),
        (deny("args.kg = { gt = nan }"), "policy.toml:4"),
        (deny("args.kg = { one_of = [] }"), "policy.toml:4"),
        (deny("args.kg = { same_as = 'weather' }"), "weather"),
        (deny("tools = ['a']\nunless = {}"), "policy.toml:5"),
    ] {
        assert_mentions(&errors_in(&policy), &[expected]);
    }
}

#[test]
fn a_file_with_no_policy_in_it_is_refused() {
    for content in [&b""[..], b" \n\n", b"# Rules go here.\n", b"\xEF\xBB\xBF", b"max_actions = 1 # \xFF\xFE\n"] {
        let refusal = Sandbox::new().file("policy.toml", content).validate().assert_exit(1);
        assert_mentions(&refusal.stderr, &["policy.toml"]);
    }
    assert_mentions(&Sandbox::new().validate().assert_exit(1).stderr, &["policy.toml"]);
}

#[test]
fn a_byte_order_mark_and_crlf_are_ordinary() {
    let policy = "blocked_tools = ['shred']\nblocked_patterns = ['''open\nvault''']\n\n[tools]\npeek = 'low'\n";
    for (mark, line_end) in [("\u{feff}", "\n"), ("", "\r\n"), ("\u{feff}", "\r\n")] {
        let saved = |text: &str| format!("{mark}{}", text.replace('\n', line_end));
        assert_judged(saved(policy), "deny shred\nallow peek\nask ship\ndeny peek {\"do\": \"open vault\"}");
        assert_mentions(&errors_in(&saved("version = 1\n\nautonomie = 'full'\n")), &["policy.toml:3:1"]);
    }
}

#[test]
fn validate_warns_of_an_allow_that_a_deny_makes_dead() {
    let allow = "[[rule]]\nid = 'melt-ice'\neffect = 'allow'\ntools = ['melt_ice']\n";
    let deny = "[[rule]]\nid = 'no-melting'\neffect = 'deny'\ntools = ['melt_*']\n";
    for policy in [format!("{allow}{deny}"), format!("{deny}{allow}")] {
        let policy = Sandbox::with_policy(&policy);
        assert_mentions(&policy.validate().assert_exit(0).stderr, &["melt_ice", "no-melting"]);
        assert_judged(policy, "deny melt_ice");
    }
    let lists = Sandbox::with_policy("allowed_tools = ['peek', 'shred']\nblocked_tools = ['shred']");
    assert_mentions(&lists.validate().assert_exit(0).stderr, &["shred"]);

    for narrowing in ["args.kg = { gt = 5 }", "unless = { users = ['foundry'] }"] {
        let alive = Sandbox::with_policy(&format!("{allow}{deny}{narrowing}"));
        assert_eq!(alive.validate().assert_exit(0).stderr, "");
    }
}

#[test]
fn a_policy_that_lets_everything_through_warns_at_every_load() {
    for (policy, word) in [("autonomy = 'full'", "full"), ("approval.unattended = 'allow'", "unattended")] {
        let daemon = Daemon::start(policy);
        assert_mentions(&daemon.sandbox.validate().assert_exit(0).stderr, &[word]);
        assert_mentions(&daemon.log(), &[word]);
        daemon.expect_log(word, || daemon.reload(&format!("max_actions = 5\n{policy}")));
    }
}

#[test]
fn an_operation_matcher_that_could_be_misread_is_refused() {
    for (matcher, expected) in [
        ("write = ['src/**']", "./src/**"),
        ("read = ['./a/../b']", "`..`"),
        ("delete = ['/a/**.log']", "stands alone"),
        ("read = ['/a/[b']", "policy.toml:4"),
        ("read = ['@sate']", "policy.toml:4"),
        ("write = []", "write"),
        ("hosts = ['https://a.example']", "no scheme"),
        ("hosts = ['a.example:443']", "no scheme"),
        ("hosts = ['a*.example']", "*.example.com"),
        ("hosts = ['192.0.2.0/33']", "CIDR"),
        ("sql = ['selct']", "did you mean `select`"),
        ("run = ['']", "policy.toml:4"),
        ("read_only = false", "can only be `true`"),
        ("exact = true\ntools = ['a']", "no `run`"),
    ] {
        assert_mentions(&errors_in(&format!("[[rule]]\nid = 'r'\neffect = 'deny'\n{matcher}")), &[expected]);
    }
    assert_mentions(&errors_in("tools.sh.args.line = 'shel'"), &["did you mean `shell`"]);
    assert_mentions(&errors_in("include = ['preset:secret']"), &["secrets"]);
}

#[test]
fn validate_warns_of_operations_that_a_deny_always_takes() {
    for (allowed, denied, is_dead) in [
        ("write = ['~/tools/**']", "write = ['~/**']", true),
        ("write = ['~/**']", "write = ['~/tools/**']", false),
        ("delete = ['./a/*.log']", "write = ['**/*.log']", true),
        ("read = ['/a/**']", "write = ['/a/**']", false),
        ("hosts = ['a.b.example']", "hosts = ['*.b.example']", true),
        ("hosts = ['b.example']", "hosts = ['*.b.example']", false),
        ("hosts = ['192.0.2.7']", "hosts = ['192.0.2.0/24']", true),
        ("run = ['git push origin']", "run = ['git push']", true),
        ("run = ['git push']", "run = ['git push --force']", false),
        ("sql = ['delete']", "sql = ['drop', 'delete']", true),
        ("sql = ['delete']", "sql = ['unbounded']", false),
    ] {
        let allow = format!("[[rule]]\nid = 'yes'\neffect = 'allow'\n{allowed}\n");
        let deny = format!("[[rule]]\nid = 'no'\neffect = 'deny'\n{denied}\n");
        for policy in [format!("{allow}{deny}"), format!("{deny}{allow}")] {
            let warnings = Sandbox::with_policy(&policy).validate().assert_exit(0).stderr;
            assert_eq!(warnings.contains("this allow is dead"), is_dead, "{policy}{warnings}");
        }
    }
}

#[test]
fn slips_of_the_keyboard_are_named() {
    assert_refused(&[
        ("max_actions = '50'", "not the text `50`"),
        ("tools.refund = “low”", "curly quote"),
        ("tools.refund =\u{a0}'low'", "no-break space"),
        ("max_actions = 1\nmax_actions = 2", "`max_actions` is already written"),
    ]);
}

#[test]
fn a_restriction_that_can_never_match_is_refused() {
    let rule = |rest: &str| format!("tools.save.args.path = 'write'\n[[rule]]\nid = 'r'\n{rest}");
    assert_refused(&[
        ("[agents.'support-?']\nmax_actions = 1", "not as a pattern"),
        (&rule("effect = 'deny'\ntools = ['kubectl']\nrun = ['kubectl delete']"), "`kubectl`, which has no `shell`"),
        (&rule("effect = 'ask'\ntools = ['save', 'fetch']\nwrite = ['/etc/**']"), "`fetch`, which has no `write`"),
        (&rule("effect = 'deny'\ntools = ['save']\nsql = ['drop']"), "no `sql` argument"),
        (&rule("effect = 'allow'\ntools = ['save']\nunless.hosts = ['*']"), "no `url` argument"),
        ("limit = [{ id = 'l', max = 1, tools = ['sh'], run = ['rm'] }]", "no `shell` argument"),
        (&rule("effect = 'deny'\nargs.a = { without = { one_of = ['b'] } }"), "`without` is not a condition"),
        (&rule("effect = 'deny'\nargs.a.not.one_of = ['b']"), "`not` is not a condition"),
    ]);
    for accepted in [
        rule("effect = 'deny'\ntools = ['save', 'other_*']\nrun = ['rm']\nwrite = ['/etc/**']"),
        rule("effect = 'deny'\nargs.'a.not' = { equals = 1 }\nargs.b.c = { equals = 1 }"),
        rule("effect = 'deny'\nargs = { a.b = { equals = 1 } }"),
        "tools.'box/sh*'.args.line = 'shell'\nrule = [{ id = 'r', effect = 'deny', tools = ['shell'], run = ['rm'] }]"
            .into(),
    ] {
        Sandbox::with_policy(&accepted).validate().assert_exit(0);
    }
}

#[test]
fn only_the_root_file_may_choose_shadow_mode() {
    let sandbox = Sandbox::with_policy("include = ['team.toml']").file("team.toml", "mode = 'shadow'");
    assert_mentions(&sandbox.validate().assert_exit(1).stderr, &["team.toml:1", "only the root file"]);
}

#[test]
fn a_deny_that_would_not_stop_its_command_gets_a_warning() {
    let warnings = |start: &str, run: &str| {
        let policy = format!("{start}\nrule = [{{ id = 'r', effect = 'deny', run = ['{run}'] }}]");
        Sandbox::with_policy(&policy).validate().assert_exit(0).stderr
    };
    let typed = "tools.sh.args.line = 'shell'";
    assert_mentions(&warnings("tools.sh = 'low'", "git push"), &["policy.toml:2", "no tool has a `shell` argument"]);
    assert_mentions(&warnings(typed, "git push:*"), &["does not match `git push`"]);
    assert_eq!(warnings(typed, "npm run deploy:*"), "");
    assert_eq!(Sandbox::with_policy("include = ['preset:destructive']").validate().assert_exit(0).stderr, "");
}

#[test]
fn a_spelling_from_another_tool_is_refused_with_the_right_one() {
    for (policy, help) in [
        ("blocked_tools = ['Bash(git push:*)']".into(), "only a tool's name"),
        ("blocked_tools = ['mcp__github']".into(), "`github/*`"),
        ("blocked_tools = ['github/']".into(), "`github/*`"),
        ("tools.'delete_.*' = 'critical'".into(), "not a regex"),
        ("agents.scout.blocked_tools = ['{refund, pay}']".into(), "space after a comma"),
        (deny("tools = ['pay|refund']"), "one name"),
        (deny("tools = ['pay,refund']"), "one name"),
        (deny("agents = ['{a, b}']"), "space after a comma"),
        (deny("write = ['**/*.{pem, key}']"), "space after a comma"),
        (deny("hosts = ['192.168.1']"), "all four numbers"),
        (deny("tables = ['audit_%']"), "`*` for `%`"),
        (deny("tables = ['wages, staff']"), "one name"),
        (deny("tables = ['[dbo].[wages]']"), "brackets"),
        (deny("args.a = { lt = 1, gt = 1000 }"), "no number"),
        (deny("args.a = { gte = 5, lt = 5 }"), "no number"),
        (deny(r#"args.a.regex = "\bprod\b""#), "backspace"),
        (deny(r#"when = 'args.a.matches("\bprod")'"#), "backspace"),
        (r#"guard = [{ id = 'g', on = ['input'], patterns.staff = "\bEMP" }]"#.into(), "backspace"),
    ] {
        assert_mentions(&errors_in(&policy), &[help]);
    }
    let sound = deny(
        r#"tools = ['{pay,refund}', 'fs.*', 'mcp__*', 'mcp__a__b', 'Search (web)', 'f\(x\)']
        args.a = { gte = 5, lte = 5, regex = '\bprod\b', glob = ['a, b', '{a,\ b}'] }
        when = 'args.a.matches(r"\bprod")'"#,
    );
    assert_eq!(Sandbox::with_policy(&sound).validate().assert_exit(0).stderr, "");
}

#[test]
fn a_spelling_that_may_be_meant_gets_a_warning() {
    for (entry, warning) in [
        ("rule = [{ id = 'r', effect = 'allow', run = ['curl'], hosts = ['a.example'] }]", "does not narrow `run`"),
        ("rule = [{ id = 'r', effect = 'deny', read = ['~/'] }]", "`~/**`"),
        ("rewrite = [{ id = 'r', tools = ['sh'], set = { args.force = false } }]", "write `force`"),
        ("rewrite = [{ id = 'r', tools = ['sh'], remove = ['args.force'] }]", "write `force`"),
        ("limit = [{ id = 'l', tools = ['sh'], sum = 'args.amount', max = 5 }]", "write `amount`"),
    ] {
        let sandbox = Sandbox::with_policy(&format!("tools.sh.args.line = 'shell'\n{entry}"));
        assert_mentions(&sandbox.validate().assert_exit(0).stderr, &[warning]);
    }
}
