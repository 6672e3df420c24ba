//! One policy in three languages, and calls with the answers that they must get.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

const TOOLS: usize = 30;
const CALLS: usize = 1024;
const COMMAND_BYTES: usize = 199;
const OWN_COMMANDS: &str = include_str!("../../tests/fixtures/agent-commands.txt");

#[derive(Clone)]
pub struct Call {
    pub tool: String,
    pub command: String,
    pub session: String,
    pub is_allowed: bool,
}

/// Thirty tools are allowed, unless the command matches one of the regexes.
pub struct Rules(Vec<(String, String)>);

impl Rules {
    pub fn new(count: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let with_example = |number: usize| {
            let name: String = std::iter::repeat_with(|| random.lowercase()).take(8).collect();
            match number % 4 {
                0 => (format!(r"\b{name}\s+-rf\s+/"), format!("{name} -rf /")),
                1 => (format!(r"(?i)drop\s+table\s+{name}\b"), format!("DROP TABLE {name}")),
                2 => (format!(r"curl\s+\S*{name}\.example"), format!("curl https://{name}.example")),
                _ => (format!(r"git\s+(push|rebase)\s+.*{name}"), format!("git push origin {name}")),
            }
        };
        Self((0..count).map(with_example).collect())
    }

    /// All different, and one in sixteen is denied.
    pub fn calls(&self) -> Vec<Call> {
        let mut words = OWN_COMMANDS.split_whitespace().filter(|word| word.is_ascii()).cycle();
        let mut examples = self.0.iter().cycle().step_by(7);
        let call = |number: usize| {
            let example = (number % 16 == 15).then(|| examples.next()).flatten();
            let mut command = example.map_or(format!("step{number}"), |(_, example)| example.clone());
            while command.len() < COMMAND_BYTES {
                command.extend([" ", words.next().unwrap_or_default()]);
            }
            command.truncate(COMMAND_BYTES);
            Call { tool: tool(number), command, session: session(number), is_allowed: example.is_none() }
        };
        (0..CALLS).map(call).collect()
    }

    pub fn toml(&self) -> String {
        let rule = |(number, (regex, _)): (usize, &(String, String))| {
            format!("[[rule]]\nid = 'block-{number}'\neffect = 'deny'\nargs.command.regex = '{regex}'\n")
        };
        let tools: String = (0..TOOLS).map(|number| format!("tools.{} = 'low'\n", tool(number))).collect();
        format!("{tools}{}", self.0.iter().enumerate().map(rule).collect::<String>())
    }

    pub fn rego(&self) -> String {
        let tools: Vec<_> = (0..TOOLS).map(|number| format!("\"{}\"", tool(number))).collect();
        let blocked = |(regex, _): &(String, String)| format!("blocked if regex.match(`{regex}`, input.command)\n");
        format!(
            "package gate\ndefault allow := false\ntools := {{{}}}\nallow if {{\n input.tool in tools\n not blocked\n}}\n{}",
            tools.join(", "),
            self.0.iter().map(blocked).collect::<String>()
        )
    }

    pub fn cerbos(&self) -> Value {
        let tools: Vec<_> = (0..TOOLS).map(tool).collect();
        let mut rules = vec![json!({"actions": tools, "roles": ["agent"], "effect": "EFFECT_ALLOW"})];
        rules.extend(self.0.iter().map(|(regex, _)| {
            let condition = json!({"match": {"expr": format!("R.attr.command.matches(r'{regex}')")}});
            json!({"actions": ["*"], "roles": ["agent"], "effect": "EFFECT_DENY", "condition": condition})
        }));
        let policy = json!({"resource": "tool", "version": "default", "rules": rules});
        json!({"apiVersion": "api.cerbos.dev/v1", "resourcePolicy": policy})
    }
}

/// Every part of the expression is evaluated, and it is never true.
pub fn rule_with_expression(tool: &str) -> String {
    let when = "size(args.command) * 1.5 > 1000 || now.getHours('Europe/Berlin') > 23";
    format!("[[rule]]\nid = 'when-{tool}'\neffect = 'deny'\ntools = ['{tool}']\nwhen = \"{when}\"\n")
}

/// Rules that each deny one path, glob or host, and calls of which one in sixteen is denied.
pub fn typed_rules(kind: &str, count: usize) -> (String, Vec<Call>) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut name = || std::iter::repeat_with(|| random.lowercase()).take(8).collect::<String>();
    let (typed, matcher, value) = match kind {
        "paths" => {
            (", args.command = 'read'", "read = ['/srv/customers/NAME/**']", "/srv/customers/NAME/orders/2026.csv")
        }
        "hosts" => (", args.command = 'url'", "hosts = ['*.NAME.example']", "https://api.NAME.example/orders/2026"),
        _ => ("", "args.command.glob = 'orders/NAME-*'", "orders/NAME-2026"),
    };
    let names: Vec<_> = (0..count).map(|_| name()).collect();
    let rule = |name: &String| format!("[[rule]]\nid = '{name}'\neffect = 'deny'\n{}\n", matcher.replace("NAME", name));
    let rules: String = names.iter().map(rule).collect();
    let call = |number: usize| {
        let denied = names.get(number % count).filter(|_| number % 16 == 15);
        let command = value.replace("NAME", &denied.cloned().unwrap_or_else(&mut name));
        Call { tool: "fetch".into(), command, session: session(number), is_allowed: denied.is_none() }
    };
    (format!("tools.fetch = {{ risk = 'low'{typed} }}\n{rules}"), (0..CALLS).map(call).collect())
}

/// The shell commands that the built-in policy allows, of those in `BENCH_COMMANDS` or else of the tests' own.
pub fn shell_calls(folder: &Path) -> Result<Vec<Call>> {
    let commands: Vec<String> = match env::var_os("BENCH_COMMANDS") {
        Some(file) => {
            let command = |line| {
                serde_json::from_str::<Value>(line).ok()?.pointer("/arguments/command")?.as_str().map(Into::into)
            };
            fs::read_to_string(file)?.lines().filter_map(command).collect()
        }
        None => OWN_COMMANDS.lines().map(Into::into).collect(),
    };
    let line =
        |command| json!({"tool": "execute_command", "arguments": {"command": command}, "cwd": CWD, "home": HOME});
    let file = folder.join("calls.jsonl");
    fs::write(&file, commands.iter().map(|command| format!("{}\n", line(command))).collect::<String>())?;
    let answers = String::from_utf8(Command::new(crate::server::ASKFIRST).arg("eval").arg(file).output()?.stdout)?;
    ensure!(answers.lines().count() == commands.len(), "`askfirst eval` did not judge every command");
    let is_allow =
        |answer: &str| serde_json::from_str::<Value>(answer).is_ok_and(|it| it.get("effect") == Some(&json!("allow")));
    let allowed = commands.into_iter().zip(answers.lines()).filter(|(_, answer)| is_allow(answer)).enumerate();
    let call = |(number, (command, _))| Call {
        tool: "execute_command".into(),
        command,
        session: session(number),
        is_allowed: true,
    };
    Ok(allowed.map(call).collect())
}

pub const CWD: &str = "/app";
pub const HOME: &str = "/home/agent";

fn tool(number: usize) -> String {
    format!("tool_{}", number % TOOLS)
}

fn session(number: usize) -> String {
    format!("session-{}", number % 32)
}
