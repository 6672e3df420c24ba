//! From a tool's arguments to its operations.

use crate::support::*;

const TYPED: &str = r#"
allowed_tools = ["open_*"]
rule = [
  { id = "work", effect = "allow", write = ["./**"], run = ["echo"] },
  { id = "vault", effect = "deny", read = ["/vault/**"], write = ["/vault/**"], run = ["halt"] },
]
[tools]
"{open_,}save" = { args = { path = "write", dir = "cwd" } }
"{open_,}sh" = { args = { line = "shell", dir = "cwd" } }
save = "high"
batch = { args = { "edits.*.path" = "write" } }
carry = { args = { from = ["read", "delete"], to = "write" } }
peek = { risk = "low", args = { path = "read" } }
"#;

#[test]
fn every_typed_value_is_judged() {
    assert_judged(
        TYPED,
        r#"
        allow save {"path": ["a", "b"]} cwd=/w
        deny  save {"path": ["a", "/vault/b"]} cwd=/w
        allow batch {"edits": [{"path": "a"}, {"path": "b"}]} cwd=/w
        ask   batch {"edits": [{"path": "a"}, {"path": "/b"}]} cwd=/w
        deny  batch {"edits": [{"path": "a"}, {"path": "/vault/b"}]} cwd=/w
        allow carry {"from": "a", "to": "b"} cwd=/w
        ask   carry {"from": "/a", "to": "b"} cwd=/w
        deny  carry {"from": "/vault/a", "to": "b"} cwd=/w
        # A list of words is one command, with no shell.
        allow sh {"line": ["echo", "a; halt"]}
        deny  sh {"line": "echo a; halt"}
        "#,
    );
}

#[test]
fn a_missing_or_mistyped_argument_asks_though_the_tool_is_allowed() {
    assert_judged(
        TYPED,
        r#"
        ask:unreadable open_save {}
        ask:unreadable open_save {"dir": "/w"}
        ask:unreadable open_save {"path": null}
        ask:unreadable open_save {"path": []}
        ask:unreadable open_save {"path": 7}
        ask:unreadable open_save {"path": ["a", 7]}
        ask:unreadable open_save {"path": {"name": "a"}}
        ask:unreadable open_save {"path": "a", "dir": 7} cwd=/w
        ask:unreadable open_sh {"line": []}
        ask:unreadable batch {"edits": "a"}
        # A tool that only reads may have a default.
        allow peek {}
        ask:unreadable peek {"path": true}
        "#,
    );
}

#[test]
fn a_loosely_named_tool_or_argument_meets_only_strict_rules() {
    assert_judged(
        TYPED,
        r#"
        ask  SAVE {"path": "a"} cwd=/w
        deny SAVE {"path": "/vault/a"} cwd=/w
        ask  other/save {"path": "a"} cwd=/w
        deny other/save {"path": "/vault/a"} cwd=/w
        ask  save {"Path": "a"} cwd=/w
        deny save {"path": "a", "PATH": "/vault/a"} cwd=/w
        deny peek {"Path": "/vault/a"}
        "#,
    );
}

#[test]
fn a_cwd_argument_moves_the_paths_but_not_the_workspace() {
    assert_judged(
        TYPED,
        r#"
        allow save {"path": "a", "dir": "src"} cwd=/w
        ask   save {"path": "a", "dir": "/tmp"} cwd=/w
        ask   save {"path": "a", "dir": ".."}
        ask   save {"path": "a", "Dir": "/tmp"} cwd=/w
        ask   save {"path": "a", "dir": ["/tmp", "src"]} cwd=/w
        deny  save {"path": "a", "dir": "../vault"} cwd=/w
        deny  sh {"line": "echo > a", "dir": "/vault"} cwd=/w
        "#,
    );
}

#[test]
fn what_is_unreadable_is_denied_where_the_tier_denies() {
    assert_judged(
        format!("autonomy.high = 'deny'\n{TYPED}"),
        r#"
        allow sh {"line": "echo a"}
        deny  sh {"line": "echo 'a"}
        "#,
    );
}

#[test]
fn with_nobody_there_what_may_hide_a_deny_is_denied() {
    assert_judged(
        format!("approval.unattended = 'allow'\n{TYPED}"),
        r#"
        allow:unattended sh {"line": "make"}
        deny:unattended  sh {"line": "$NEXT"}
        deny:unattended  sh {"line": "echo > $OUT"}
        deny:unattended  save {"path": 7}
        "#,
    );
    assert_judged(
        "approval.unattended = 'allow'
        rule = [
          { id = 'heavy', effect = 'deny', args.kg = { gt = 9 } },
          { id = 'long', effect = 'ask', args.cm = { gt = 9 } },
        ]",
        r#"
        deny:unattended  ship {"kg": "ten"}
        allow:unattended ship {"cm": "ten"}
        "#,
    );
}

#[test]
fn a_command_or_query_past_a_limit_asks_and_names_the_flag() {
    let sandbox = Sandbox::new();
    for (tool, arguments, flag, value) in [
        ("Bash", json!({"command": "echo one two three"}), "--max-command-size", "10B"),
        ("Bash", json!({"command": "( ( ( ( ( ls ) ) ) ) )"}), "--max-nesting", "3"),
        ("execute_query", json!({"query": "SELECT 1, 2, 3, 4"}), "--max-command-size", "10B"),
        ("execute_query", json!({"query": "SELECT (((((1)))))"}), "--max-nesting", "3"),
    ] {
        let answer = |flags: &[&str]| {
            let output = sandbox.run(&[&["explain", "--json", tool, &arguments.to_string()], flags].concat());
            json_lines(&output.assert_exit(0).stdout).remove(0)
        };
        assert_eq!(answer(&[])["effect"], "allow", "{arguments}");
        let limited = answer(&[flag, value]);
        assert_eq!(limited["effect"], "ask", "{arguments}");
        assert_mentions(limited["reason"].as_str().unwrap(), &[flag]);
    }
}

#[test]
fn a_line_that_its_tool_splits_is_judged_as_the_tool_would_run_it() {
    assert_judged(
        "include = ['preset:read-only', 'preset:secrets']\ntools.run = { args = { line = 'shlex', env = 'env' } }",
        r#"ask run {"line": "cat a # .env"}
        ask   run {"line": "find . -name #x -o -exec touch m {} +"}
        ask   run {"line": "find . -printf >/dev/null -delete"}
        ask   run {"line": "sed -n 1p a | grep -i x"}
        ask   run {"line": "cat a | grep .env"}
        ask   run {"line": "echo '$API_TOKEN'"}
        ask   run {"line": "git status", "env": {"GIT_CONFIG_COUNT": "1"}}
        ask:unreadable run {"line": "ls", "env": ["A=b"]}
        allow run {"line": "git status", "env": {"NO_COLOR": "1"}}
        allow run {"line": "grep -n '#include' a.c"}
        allow run {"line": "ps aux | grep nginx | awk '{print $NF}' | sort | uniq -c | head -20"}"#,
    );
}

#[test]
fn a_line_is_also_judged_unwrapped_and_from_the_home_folder() {
    assert_judged(
        "include = ['preset:recommended']",
        r#"deny execute_command {"command": "\"rm -rf /\""} cwd=/srv/app
        ask   execute_command {"command": "cat .aws/credentials", "cwd": "absent"} cwd=/srv/app
        ask   execute_command {"command": "cat .local/state/askfirst/owner.token", "cwd": "absent"} cwd=/srv/app
        allow execute_command {"command": "cat README.md", "cwd": "docs"} cwd=/srv/app"#,
    );
}

#[test]
fn a_path_is_also_judged_as_a_tool_that_decodes_it_would_open_it() {
    assert_judged(
        "tools.save.args = { path = 'write', in = 'cwd' }
        rule = [{ id = 'own', effect = 'allow', write = ['./**'] }, { id = 'keys', effect = 'deny', write = ['**/*.pem', './ci/**'] }]",
        r#"deny save {"path": "server.%70em"} cwd=/srv/app
        deny  save {"path": "server.%2570em"} cwd=/srv/app
        deny  save {"path": "@ci/x"} cwd=/srv/app
        ask   save {"path": "@/etc/hosts"} cwd=/srv/app
        ask   save {"path": "%2e%2e/x"} cwd=/srv/app
        ask   save {"path": "x", "in": "%2fetc"} cwd=/srv/app
        allow save {"path": "@types/a%20b 100%.d.ts"} cwd=/srv/app"#,
    );
}
