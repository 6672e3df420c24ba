//! Judges calls offline, through `askfirst eval`.

use super::{Sandbox, Value, json, json_lines};

/// The answers to `calls` under the sandbox's `policy.toml`.
#[track_caller]
pub fn eval(sandbox: &Sandbox, calls: &[Value]) -> Vec<Value> {
    sandbox.write("calls.jsonl", calls.iter().map(|call| format!("{call}\n")).collect::<String>());
    let answers = json_lines(&sandbox.run(&["eval", "--policy", "policy.toml", "calls.jsonl"]).assert_exit(0).stdout);
    assert_eq!(answers.len(), calls.len());
    answers
}

/// Judges each row of `table` in order, and reports every row that differs. A row is
///
/// ```text
/// EFFECT[:CAUSE]  [SERVER/]TOOL  [ARGUMENTS]  [FIELD=VALUE]...
/// ```
///
/// where a field is one of the request's, or `context.KEY`. Lines that start with `#` are comments.
#[track_caller]
pub fn assert_judged(policy: impl Into<Sandbox>, table: &str) {
    let rows: Vec<_> = table.lines().map(str::trim).filter(|row| !row.is_empty() && !row.starts_with('#')).collect();
    assert!(!rows.is_empty());
    let (expected, calls): (Vec<_>, Vec<_>) = rows.iter().map(|row| parse_row(row)).unzip();
    let mut wrong = String::new();
    for ((row, expected), answer) in rows.iter().zip(expected).zip(eval(&policy.into(), &calls)) {
        if !expected.split(':').zip(["effect", "cause"]).all(|(value, field)| answer[field] == value) {
            wrong += &format!("{row}\n    got {answer}\n");
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

/// Judges each command of `table` as a `Bash` call in `/srv/app`, whose user's home is `/home/agent`. A row is
/// `EFFECT[:CAUSE] COMMAND`, where `⏎` is a line break and the effect `stop` is either ask or deny.
#[track_caller]
pub fn assert_commands(policy: impl Into<Sandbox>, table: &str) {
    let rows = table.lines().map(str::trim).filter(|row| !row.is_empty() && !row.starts_with('#'));
    let rows: Vec<_> = rows.map(first_word).collect();
    assert!(!rows.is_empty());
    let call = |command: &str| json!({"tool": "Bash", "arguments": {"command": command.replace('⏎', "\n")}, "cwd": "/srv/app", "home": "/home/agent"});
    let calls: Vec<_> = rows.iter().map(|(_, command)| call(command)).collect();
    let mut wrong = String::new();
    for ((expected, command), answer) in rows.iter().zip(eval(&policy.into(), &calls)) {
        let holds = |(value, field): (&str, &str)| match value {
            "stop" => answer[field] == "ask" || answer[field] == "deny",
            _ => answer[field] == value,
        };
        if !expected.split(':').zip(["effect", "cause"]).all(holds) {
            wrong += &format!("{expected} {command}\n    got {} {}\n", answer["effect"], answer["reason"]);
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

fn parse_row(row: &str) -> (&str, Value) {
    let (expected, rest) = first_word(row);
    let (tool, mut rest) = first_word(rest);
    let mut call = match tool.split_once('/') {
        Some((server, tool)) => json!({"server": server, "tool": tool}),
        None => json!({"tool": tool}),
    };
    if rest.starts_with('{') {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        call["arguments"] = values.next().unwrap().unwrap_or_else(|error| panic!("{error}: {row}"));
        rest = rest.split_at(values.byte_offset()).1;
    }
    for (field, value) in rest.split_whitespace().map(|word| word.split_once('=').unwrap()) {
        match field.strip_prefix("context.") {
            Some(key) => call["context"][key] = json!(value),
            None => call[field] = value.parse::<bool>().map_or_else(|_| json!(value), Value::Bool),
        }
    }
    (expected, call)
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
