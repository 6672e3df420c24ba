//! Policies made of several files, and a policy's own tests.

use crate::support::*;

const NO_MELTING: &str = "[[rule]]\nid = 'no-melting'\neffect = 'deny'\ntools = ['melt']\n";

#[test]
fn lists_and_rules_add_up() {
    let policy = Sandbox::with_policy("include = ['teams/*.toml']\nallowed_tools = ['peek']\nblocked_tools = ['burn']")
        .file("teams/dock.toml", "include = ['../base.toml']\nallowed_tools = ['ship', 'burn']")
        .file("teams/yard.toml", "blocked_tools = ['shred']\nblocked_patterns = ['vault']")
        .file("teams/notes.txt", "not TOML")
        .file("base.toml", NO_MELTING);
    assert_judged(policy, "allow peek\nallow ship\ndeny burn\ndeny shred\ndeny melt\ndeny peek {\"in\": \"vault\"}");
}

#[test]
fn the_including_file_wins_for_single_values() {
    let base = "autonomy = 'limited'
        max_actions = 1
        tools = { sort = 'critical', peek = 'low' }
        agents.scout = { autonomy = 'full', blocked_tools = ['peek'] }";
    let top = "include = ['base.toml']
        autonomy = 'extended'
        max_actions = 2
        tools.sort = 'medium'
        agents.scout.autonomy = 'limited'";
    assert_judged(
        Sandbox::with_policy(top).file("base.toml", base),
        "allow      sort
        allow       peek
        ask:limit   peek
        ask         sort agent=scout
        deny        peek agent=scout",
    );
}

#[test]
fn included_files_that_disagree_are_an_error() {
    for (first, second, subject) in [
        ("max_actions = 1", "max_actions = 2", "max_actions"),
        ("autonomy = 'limited'", "autonomy = 'extended'", "autonomy"),
        ("tools.sort = 'low'", "tools.sort = 'high'", "sort"),
        ("approval.timeout = '1m'", "approval.timeout = '2m'", "timeout"),
    ] {
        let policy =
            Sandbox::with_policy("include = ['a.toml', 'b.toml']").file("a.toml", first).file("b.toml", second);
        assert_mentions(&policy.validate().assert_exit(1).stderr, &[subject, "a.toml", "b.toml"]);
        policy.file("b.toml", first).validate().assert_exit(0);
    }
}

#[test]
fn a_file_reached_by_two_roads_counts_once() {
    let policy = Sandbox::with_policy("include = ['a.toml', 'b.toml']")
        .file("a.toml", "include = ['base.toml']")
        .file("b.toml", "include = ['./base.toml']")
        .file("base.toml", NO_MELTING);
    assert_judged(policy, "deny:rule melt");
}

#[test]
fn disable_switches_off_an_included_rule() {
    let base = format!("{NO_MELTING}[[rule]]\nid = 'no-burning'\neffect = 'deny'\ntools = ['burn']");
    let policy = Sandbox::with_policy("include = ['base.toml']\ndisable = ['no-melting']").file("base.toml", base);
    assert_judged(policy, "ask:risk_tier melt\ndeny:rule burn");
}

#[test]
fn a_broken_set_of_files_is_refused() {
    for (top, base, expected) in [
        ("include = ['base.toml']".to_owned(), "include = ['policy.toml']", "base.toml"),
        ("include = ['policy.toml']".to_owned(), NO_MELTING, "policy.toml:1"),
        ("include = ['nowhere.toml']".to_owned(), NO_MELTING, "nowhere.toml"),
        ("include = ['preset:nothing-such']".to_owned(), NO_MELTING, "nothing-such"),
        (format!("include = ['base.toml']\n{NO_MELTING}"), NO_MELTING, "no-melting"),
        ("include = ['base.toml']\ndisable = ['no-smelting']".to_owned(), NO_MELTING, "no-smelting"),
        ("include = ['base.toml']".to_owned(), "\n\nmax_action = 1", "base.toml:3"),
        ("include = ['base.toml']".to_owned(), "", "base.toml"),
    ] {
        let refusal = Sandbox::with_policy(&top).file("base.toml", base).validate().assert_exit(1);
        assert_mentions(&refusal.stderr, &[expected]);
    }
}

#[test]
fn a_test_takes_a_calls_fields_and_earlier_calls() {
    let policy = |expect: &str| {
        Sandbox::with_policy(&format!(
            "max_actions = 2
            [[rule]]
            id = 'own-crates'
            effect = 'allow'
            tools = ['dock/ship']
            agents = ['scout']
            args.site = {{ same_as = 'context.site' }}

            [[test]]
            name = 'the fields reach the rule'
            tool = 'ship'
            server = 'dock'
            agent = 'scout'
            arguments = {{ site = 'north' }}
            context = {{ site = 'north' }}
            expect = 'allow'

            [[test]]
            name = 'the third call of a session'
            before = [{{ tool = 'peek' }}, {{ tool = 'peek' }}]
            tool = 'peek'
            expect = '{expect}'

            [[test]]
            name = 'each test starts afresh'
            tool = 'peek'
            expect = 'allow'

            [tools]
            peek = 'low'"
        ))
    };
    policy("ask").validate().assert_exit(0);
    let refusal = policy("allow").validate().assert_exit(1);
    assert_mentions(&refusal.stderr, &["the third call of a session", "allow", "ask"]);
    assert_omits(&refusal.stderr, &["the fields reach the rule"]);
}

#[test]
fn a_files_tests_see_only_that_file_and_what_it_includes() {
    let test = "[[test]]\nname = 'melting is fine'\ntool = 'melt'\nexpect = 'allow'";
    let tightened = Sandbox::with_policy(&format!("include = ['base.toml']\n{NO_MELTING}"))
        .file("base.toml", format!("allowed_tools = ['melt']\n{test}"));
    assert_judged(tightened, "deny melt");

    let propped_up = Sandbox::with_policy("include = ['base.toml']\nallowed_tools = ['melt']").file("base.toml", test);
    assert_mentions(&propped_up.validate().assert_exit(1).stderr, &["melting is fine", "base.toml"]);
}
