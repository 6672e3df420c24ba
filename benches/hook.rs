//! What a coding agent waits for an allowed call: `askfirst hook`, from its start to its exit.
//!
//! `cargo bench --bench hook`

use std::{
    io::Write,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;

const BINARY: &str = env!("CARGO_BIN_EXE_askfirst");
const EVENT: &str = r#"{"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/srv/app", "tool_name": "Bash",
    "tool_input": {"command": "git status && cat src/main.rs | wc -l"}}"#;
const RUNS: usize = 1000;

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let [gate, review] = ["gate", "review"].map(|name| format!("unix:{}/{name}", folder.path().display()));
    let mut daemon = Command::new(BINARY);
    daemon.args(["serve", "--no-console", "--listen", &gate, "--review-listen", &review, "--state-dir"]);
    let mut daemon = daemon.arg(folder.path().join("state")).stderr(Stdio::null()).spawn()?;
    thread::sleep(Duration::from_secs(1));
    let pair = |_| {
        Ok((
            time(Command::new(BINARY).args(["hook", "claude-code", "--addr", &gate]))?,
            time(Command::new("sed").arg("d"))?,
        ))
    };
    let times: anyhow::Result<(Vec<_>, Vec<_>)> = (0..RUNS).map(pair).collect();
    daemon.kill()?;
    let (hook, nothing) = times?;
    for (name, mut times) in [("askfirst hook", hook), ("sed d", nothing)] {
        times.sort();
        let at = |share: usize| times.get(RUNS * share / 100).copied().unwrap_or_default();
        println!("{name:<14} median {:.2?}, 99th percentile {:.2?}", at(50), at(99));
    }
    Ok(())
}

fn time(command: &mut Command) -> anyhow::Result<Duration> {
    let start = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    child.stdin.take().map(|mut input| input.write_all(EVENT.as_bytes())).transpose()?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success() && output.stdout.is_empty(), "the call was not allowed");
    Ok(start.elapsed())
}
