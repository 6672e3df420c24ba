//! `read`, `write` and `delete` rules.

use crate::support::*;

/// `see` and `drop` run unless a rule objects, and `put` needs an allow.
fn policy(rules: &str) -> String {
    format!(
        "rule = [{rules}]
        tools.see = {{ risk = 'low', args.p = 'read' }}
        tools.put.args.p = 'write'
        tools.drop = {{ risk = 'low', args.p = 'delete' }}
        tools.sh = {{ risk = 'low', args.c = 'shell' }}"
    )
}

#[test]
fn a_deny_meets_every_spelling_of_a_path() {
    assert_judged(
        policy("{ id = 'd', effect = 'deny', read = ['~/diary/**', '**/.keys', './data/*.sql'] }"),
        r#"
        deny  see {"p": "../diary/may.txt"} cwd=/home/u/app home=/home/u
        deny  see {"p": "/home//u/./x/../diary/"} home=/home/u/
        deny  see {"p": "/../../home/u/diary"} home=/home/u
        deny  see {"p": "/HOME/U/Diary/a"} home=/home/u
        deny  see {"p": "~u/diary/a"} home=/home/u
        deny  see {"p": "${HOME}/diary/a"} home=/home/u
        deny  see {"p": "a/b/.KEYS"} cwd=/w
        deny  see {"p": "data/a.sql"} cwd=/w
        deny  sh {"c": "cat data/a.sql"} cwd=/w
        allow see {"p": "data/old/a.sql"} cwd=/w
        allow see {"p": "~/diary2/a"} cwd=/w home=/home/u
        allow see {"p": "/home/v/diary/a"} cwd=/w home=/home/u
        allow see {"p": ".keys.txt"} cwd=/w home=/home/u
        "#,
    );
}

#[test]
fn a_path_that_tools_would_read_differently_asks() {
    assert_judged(
        policy("{ id = 'd', effect = 'deny', read = ['/vault/**', '**/.keys'] }"),
        r#"
        ask   see {"p": "$DIR/a"} cwd=/w
        ask   see {"p": "~other/a"} cwd=/w home=/home/u
        ask   see {"p": "/proc/self/root/vault/a"}
        ask   see {"p": "FILE:/vault/a"} cwd=/w
        ask   see {"p": "a\u0000b"} cwd=/w
        deny  see {"p": " /vault/a"} cwd=/w
        deny  see {"p": "..\\vault\\a"} cwd=/w
        # A search tool takes a glob.
        ask   see {"p": "/v*/a"}
        ask   see {"p": ".{keys,x}"} cwd=/w
        ask   see {"p": "{a,{b,/vault/c}}"} cwd=/w
        ask   see {"p": ".ke[xy]s"} cwd=/w
        ask   see {"p": "[.]keys"} cwd=/w
        allow see {"p": "src/**/*.{ts,tsx}"} cwd=/w
        allow see {"p": "app/[id]/[...rest].tsx"} cwd=/w
        "#,
    );
}

#[test]
fn an_allow_covers_the_workspace_and_no_more() {
    assert_judged(
        policy("{ id = 'a', effect = 'allow', write = ['./**'] }"),
        r#"
        allow put {"p": "/w/a/../b"} cwd=/w
        allow put {"p": "../b"} cwd=/w/src workspace=/w
        allow put {"p": "b"} workspace=/w
        ask   put {"p": "b"} cwd=/tmp workspace=/w
        ask   put {"p": "/w2/b"} cwd=/w
        ask   put {"p": "/W/b"} cwd=/w
        ask   put {"p": "a/../../b"} cwd=/w
        ask   put {"p": "~/b"} cwd=/w
        ask   put {"p": "$OUT"} cwd=/w
        ask   put {"p": "**/../b"} cwd=/w
        ask   put {"p": "..\\b"} cwd=/w
        # The workspace's own name is not a glob.
        ask   put {"p": "/wx/b"} cwd=/w*
        "#,
    );
}

#[test]
fn with_no_cwd_a_relative_path_is_in_the_workspace() {
    assert_judged(
        policy(
            "{ id = 'a', effect = 'allow', write = ['./**'] },
             { id = 'd', effect = 'deny', read = ['/etc/**', './hidden/**'] }",
        ),
        r#"
        allow put {"p": "a/../b"}
        ask   put {"p": "a/../../b"}
        ask   put {"p": "/b"}
        allow see {"p": "etc/hosts"}
        ask   see {"p": "../etc/hosts"}
        deny  see {"p": "hidden/a"}
        ask   see {"p": "/srv/hidden/a"}
        "#,
    );
}

#[test]
fn with_no_home_a_strict_rule_takes_any_home() {
    assert_judged(
        policy(
            "{ id = 'a', effect = 'allow', write = ['~/notes/**'] },
             { id = 'd', effect = 'deny', read = ['~/diary/**', '/home/*/mail/**'] }",
        ),
        r#"
        deny  see {"p": "~/diary/a"}
        deny  see {"p": "/home/v/diary/a"}
        deny  see {"p": "/Users/v/diary/a"}
        deny  see {"p": "/root/diary/a"}
        deny  see {"p": "~/mail/a"}
        allow see {"p": "/srv/diary/a"}
        allow put {"p": "~/notes/a"}
        ask   put {"p": "/home/v/notes/a"}
        "#,
    );
}

#[test]
fn deleting_a_folder_meets_the_rules_below_it() {
    assert_judged(
        policy(
            "{ id = 'w', effect = 'deny', write = ['/srv/db/live/**'] },
             { id = 'd', effect = 'ask', delete = ['/srv/logs/*.log'] },
             { id = 'a', effect = 'allow', write = ['/srv/**'] }",
        ),
        r#"
        deny  drop {"p": "/srv/db/live/a"}
        deny  drop {"p": "/srv/db"}
        deny  drop {"p": "/"}
        deny  sh {"c": "rm -r /srv/db/*"}
        deny  sh {"c": "mv /srv/db /tmp/db"}
        allow drop {"p": "/srv/db/old"}
        ask   drop {"p": "/srv/logs"}
        allow put {"p": "/srv/logs/a.log"}
        "#,
    );
}

#[test]
fn an_exception_takes_the_other_side() {
    assert_judged(
        policy(
            "{ id = 'd', effect = 'deny', write = ['/**'], unless.write = ['./**', '/tmp/**'] },
             { id = 'a', effect = 'allow', write = ['./**'], unless.write = ['./.git/**'] }",
        ),
        r#"
        allow put {"p": "a"} cwd=/w
        ask   put {"p": "/tmp/a"} cwd=/w
        deny  put {"p": "/TMP/a"} cwd=/w
        deny  put {"p": "/tmp/../a"} cwd=/w
        deny  put {"p": ["a", "/a"]} cwd=/w
        ask   put {"p": ".GIT/config"} cwd=/w
        "#,
    );
}

#[test]
fn a_wildcard_matches_a_character_not_a_byte() {
    assert_judged(
        policy(
            "{ id = 'p', effect = 'deny', read = ['/caf?/**', '/[äö]l'] },
             { id = 'v', effect = 'deny', args.word = { glob = ['na?ve', '[éè]t[!a]'] } }",
        ),
        r#"
        deny  see {"p": "/café/a"}
        deny  see {"p": "/Öl"}
        allow see {"p": "/ül"}
        deny  see {"word": "naïve"}
        deny  see {"word": "été"}
        allow see {"word": "naïïve"}
        "#,
    );
}

#[test]
fn the_gates_own_files_have_names() {
    let rules = policy("{ id = 'd', effect = 'deny', write = ['@policy'], read = ['@state'] }");
    let daemon = Daemon::start(
        Sandbox::with_policy(&format!("include = ['more.toml']\n{rules}")).file("more.toml", "version = 1"),
    );
    for (tool, name, verdict) in [
        ("drop", "policy.toml", Verdict::Deny),
        ("drop", "more.toml", Verdict::Deny),
        ("drop", "other.toml", Verdict::Allow),
        ("see", "policy.toml", Verdict::Allow),
        ("see", "state/owner.token", Verdict::Deny),
    ] {
        let path = daemon.sandbox.path("").canonicalize().unwrap().join(name);
        assert_eq!(daemon.verdict(&call(tool).args(json!({"p": path}))), verdict, "{tool} {name}");
    }
}

#[test]
fn a_strict_pattern_that_ends_in_a_slash_covers_what_the_folder_holds() {
    let rules = "{ id = 'd', effect = 'deny', read = ['./private/', '**/{keys,certs}/'], delete = ['~/'] }, \
                 { id = 'a', effect = 'allow', write = ['./**', '/srv/'], unless.write = ['./release/'] }";
    assert_judged(
        policy(rules),
        r#"
        deny  see {"p": "private/a.txt"} cwd=/app home=/home/u
        deny  see {"p": "private"} cwd=/app home=/home/u
        deny  sh {"c": "cat /etc/certs/old/a"} cwd=/app home=/home/u
        allow see {"p": "private-notes"} cwd=/app home=/home/u
        allow put {"p": "src/a"} cwd=/app home=/home/u
        ask   put {"p": "release/a"} cwd=/app home=/home/u
        ask   put {"p": "/srv/a"} cwd=/app home=/home/u
        deny  drop {"p": "/home/u"} cwd=/app home=/home/u
        allow drop {"p": "/home/u/a"} cwd=/app home=/home/u
        "#,
    );
}
