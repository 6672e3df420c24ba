//! What the fuzzers run, and what must hold for any input. `cargo test` runs each on its files in fuzz/seeds.
#![expect(clippy::expect_used, reason = "a panic is how a fuzzer learns of a fault")]

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    thread,
};

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::{
    bridge::{hook, mcp::frame},
    call::{Call, Caller},
    detect::mask_secrets,
    engine::load_policy,
    operation::Limits,
    policy::{
        Effect, Policy, STACK_SIZE,
        file::{Environment, Files, Problems},
    },
    text::visible,
};

const TYPED: &str =
    "tools.t = { args = { shell = 'shell', sql = 'sql', patch = 'patch', path = 'write', url = 'url' } }\n";

static RECOMMENDED: LazyLock<Arc<Policy>> =
    LazyLock::new(|| load(&format!("include = ['preset:recommended']\n{TYPED}")).expect("the presets load"));

/// On a stack as large as the daemon's.
pub fn run(target: fn(&str), input: &[u8]) {
    // libFuzzer's hook would abort on a panic that the daemon catches. Any other ends the thread.
    drop(std::panic::take_hook());
    let text = String::from_utf8_lossy(input);
    let passed = thread::scope(|scope| {
        let runner = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || target(&text));
        runner.is_ok_and(|runner| runner.join().is_ok())
    });
    assert!(passed, "{text:?}");
}

pub fn shell(text: &str) {
    nothing_hides("shell", "rm -rf /\n", text);
}

pub fn sql(text: &str) {
    nothing_hides("sql", "DROP TABLE t;\n", text);
}

pub fn patch(text: &str) {
    static SYSTEM: LazyLock<Arc<Policy>> = LazyLock::new(|| {
        let rules = "rule = [{ id = 'a', effect = 'allow', write = ['/app/**'] }, { id = 'd', effect = 'deny', write = ['/etc/**'] }]";
        load(&format!("{TYPED}{rules}")).expect("the policy loads")
    });
    if judge(&SYSTEM, json!({"patch": text})) == Effect::Allow {
        let more = format!("{text}\n--- /etc/hosts\n+++ /etc/hosts\n@@ -1 +1 @@\n-a\n+b\n");
        assert_ne!(judge(&SYSTEM, json!({"patch": more})), Effect::Allow);
    }
}

/// A line with a pattern, and then a value. What a pattern allows, the same pattern in a deny must not let through.
pub fn patterns(text: &str) {
    let (pattern, value) = text.split_once('\n').unwrap_or((text, text));
    let matchers = [("run", "shell"), ("write", "path"), ("hosts", "url"), ("args.x.glob", "x"), ("args.x.regex", "x")];
    for (key, argument) in matchers {
        let rule = |(id, effect)| format!("[[rule]]\nid = '{id}'\neffect = '{effect}'\n{key} = [{}]\n", json!(pattern));
        let Some(allowing) = load(&format!("{TYPED}{}", rule(("a", "allow")))) else { continue };
        let call = json!({argument: value});
        let is_allowed = judge(&allowing, call.clone()) == Effect::Allow;
        // Enough denies for an index of arguments.
        let rules = [("a", "allow"), ("b", "deny"), ("c", "deny"), ("d", "deny"), ("e", "deny")].map(rule).concat();
        if let Some(denying) = is_allowed.then(|| load(&format!("{TYPED}{rules}"))).flatten() {
            assert_ne!(judge(&denying, call), Effect::Allow, "{key}");
        }
    }
}

/// The text is tried as a policy, and as an expression. An expression allows exactly what it would deny.
pub fn policy(text: &str) {
    let call = json!({"shell": "cat a > b", "x": [1, "a@example.com"], "n": 2.5});
    load(text).inspect(|policy| _ = judge(policy, call.clone()));
    let effect = |effect: &str| {
        let policy =
            load(&format!("tools.t = 'high'\n[[rule]]\nid = 'a'\neffect = '{effect}'\nwhen = {}\n", json!(text)))?;
        Some(judge(&policy, call.clone()))
    };
    assert_eq!(effect("allow") == Some(Effect::Allow), effect("deny") == Some(Effect::Deny));
}

pub fn hook(text: &str) {
    let Ok(event) = hook::Event::read(text) else { return };
    for host in hook::Host::value_variants() {
        if let Ok(request) = event.call(*host, &Default::default()) {
            mask_secrets(&request.arguments_json);
            crate::api::read_call(&request, 64).map(|call| RECOMMENDED.judge(&call, Default::default())).ok();
        }
    }
}

/// No line that a server would read as a tool call is passed on unjudged.
pub fn mcp(text: &str) {
    for message in frame::read_client_line(text.as_bytes()) {
        match message {
            frame::FromClient::Call(call) => _ = call.with_arguments(Some(&call.arguments)).expect("they were read"),
            frame::FromClient::Invalid(_) => {}
            frame::FromClient::Other(_, line) | frame::FromClient::Cancel(_, line) => {
                let sent: Value = serde_json::from_slice(&line).unwrap_or_default();
                let mut messages = sent.as_array().into_iter().flatten().chain([&sent]);
                assert!(messages.all(|message| message.get("method") != Some(&json!("tools/call"))));
            }
        }
    }
}

/// No text that follows a danger gets it allowed.
fn nothing_hides(argument: &str, danger: &str, text: &str) {
    if judge(&RECOMMENDED, json!({argument: text})) == Effect::Allow {
        assert_ne!(judge(&RECOMMENDED, json!({argument: format!("{danger}{text}")})), Effect::Allow);
    }
    mask_secrets(text);
}

fn judge(policy: &Policy, arguments: Value) -> Effect {
    let caller = Caller { cwd: "/app".into(), home: "/home/agent".into(), ..Caller::default() };
    let arguments = arguments.as_object().cloned().unwrap_or_default();
    let situation = crate::policy::Situation { now: Some(crate::time::Timestamp(0)), ..Default::default() };
    let judgement = policy.judge(&Call { tool: "t".into(), arguments, caller, ..Call::default() }, situation);
    judgement.operations.iter().flatten().for_each(|line| assert_eq!(visible(&line.to_string()), line.to_string()));
    judgement.effect
}

pub(crate) fn load(text: &str) -> Option<Arc<Policy>> {
    let mut problems = Problems::default();
    let loaded = load_policy(Some(Path::new("policy.toml")), &mut OneFile(text), &mut problems);
    assert!(problems.sorted().iter().take(3).all(|problem| !problem.to_string().is_empty()));
    assert_eq!(loaded.is_none(), problems.has_errors());
    loaded.map(|(policy, _)| policy)
}

struct OneFile<'a>(&'a str);

impl Files for OneFile<'_> {
    fn limits(&self) -> Limits {
        Limits { bytes: 1 << 20, depth: 32 }
    }

    fn environment(&self) -> Option<Environment> {
        None
    }

    fn state_folder(&self) -> Option<PathBuf> {
        Some("/state".into())
    }

    fn names(&self, path: &Path) -> Vec<PathBuf> {
        vec![Path::new("/policy").join(path)]
    }

    fn identity(&mut self, path: &Path) -> PathBuf {
        path.into()
    }

    fn read(&mut self, path: &Path) -> io::Result<String> {
        (path == Path::new("policy.toml")).then(|| self.0.into()).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn glob(&mut self, _: &Path, _: &str) -> io::Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
}

#[test]
fn every_seed_passes() {
    let targets: [fn(&str); 7] = [shell, sql, patch, patterns, policy, hook, mcp];
    for (name, target) in ["shell", "sql", "patch", "patterns", "policy", "hook", "mcp"].into_iter().zip(targets) {
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(name).read_dir().expect(name) {
            run(target, &std::fs::read(file.expect(name).path()).expect(name));
        }
    }
}
