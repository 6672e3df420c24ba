//! What a policy's author, a model and a reviewer are told about a call's operations.

use crate::support::*;

const RULES: &str = "tools.sh.args.line = 'shell'
[[rule]]
id = 'chatter'
effect = 'allow'
run = ['echo']
[[rule]]
id = 'vault'
effect = 'deny'
write = ['/vault/**']
";

fn explain(line: &str, flags: &[&str]) -> String {
    let arguments = json!({"line": line}).to_string();
    let command = [&["explain", "--policy", "policy.toml", "sh", &arguments], flags].concat();
    Sandbox::with_policy(RULES).run(&command).assert_exit(0).stdout
}

#[test]
fn each_operation_is_shown_with_its_rules_and_what_decided() {
    let text = explain("make; echo a > b", &["--cwd", "/vault"]);
    assert_mentions(&text, &["ask   runs `make`", "allow runs `echo a`", "deny  writes `/vault/b`"]);
    assert_mentions(&text, &["  allow: rule `chatter` at policy.toml:", "▸ deny: rule `vault` at policy.toml:"]);
    assert_eq!(text.matches('▸').count(), 1, "{text}");
    assert_mentions(text.lines().last().unwrap(), &["deny", "`/vault/b`"]);
}

#[test]
fn the_json_form_adds_the_operations_to_the_answer_of_eval() {
    let mut answer = json_lines(&explain("echo a > /vault/b", &["--json"])).remove(0);
    let operations = answer.as_object_mut().unwrap().remove("operations").unwrap();
    let call = json!({"tool": "sh", "arguments": {"line": "echo a > /vault/b"}});
    assert_eq!([answer], *eval(&RULES.into(), &[call]));
    let write = operations.as_array().unwrap().iter().find(|it| it["operation"] == "writes `/vault/b`").unwrap();
    assert_eq!((&write["effect"], &write["met"][0]["decides"]), (&json!("deny"), &json!(true)));
}

#[test]
fn control_characters_do_not_reach_the_terminal_and_bad_arguments_are_an_error() {
    assert_omits(&explain("make '\u{1b}[2J\u{202e}'", &[]), &["\u{1b}", "\u{202e}"]);
    assert_mentions(&Sandbox::new().run(&["explain", "sh", "[]"]).assert_exit(1).stderr, &["object"]);
}

#[test]
fn a_reviewer_sees_the_operations() {
    let daemon = Daemon::start(RULES);
    let id = daemon.ask(&call("sh").args(json!({"line": "cd /tmp && make > log"})));
    let operations = daemon.owner().get(&id).unwrap().operations.join("\n");
    let expected = ["runs `make`", "writes `/tmp/log`"];
    assert_mentions(&operations, &expected);
    assert_mentions(&daemon.run(&["approvals", "show", &id]).assert_exit(0).stdout, &expected);
    let mut terminal = Terminal::open();
    let _console = terminal.review(&daemon);
    assert_mentions(&terminal.panel(), &expected);
}
