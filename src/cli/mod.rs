//! The command line, with a file for each subcommand that has flags of its own. It parses, calls and prints, and shows an
//! agent's text only with its hidden characters escaped.

mod admin;
mod allow;
mod answer;
mod approvals;
mod audit;
mod bridge_args;
mod check;
mod clear;
mod console;
mod doctor;
mod eval;
mod explain;
mod fields;
mod grant_rule;
mod grants;
mod health;
mod hook;
mod init;
mod json;
mod logs;
mod mcp;
mod offered;
mod presets;
mod progress;
mod replay;
mod report;
mod serve;
mod setup;
mod target;
mod terms;
mod token;
mod validate;

use std::{
    io::{self, Write},
    process::ExitCode,
    thread,
};

use clap::Parser;

use crate::{
    api::client,
    policy::{STACK_SIZE, file::json_schema},
    text::visible,
};

/// Allows, denies or asks a person before an AI agent runs a tool.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Gate your coding agents: install their hooks, a policy and the daemon's service
    Setup(setup::Args),
    /// Try the path from each coding agent to the daemon, and name the fix for each fault
    Doctor(doctor::Args),
    /// Run the daemon
    Serve(Box<serve::Args>),
    /// Ask a running daemon about one call, as an agent would. Exits 0 only if it may run
    Check(check::Args),
    /// Say whether a call that was allowed has run, as its agent would
    Report(report::Args),
    /// Gate a coding agent's tool calls, as its hook
    Hook(hook::Args),
    /// Gate the tool calls of an MCP server
    Mcp(Box<mcp::Args>),
    /// Exit 0 if a daemon is serving, for probes
    Health(health::Args),
    /// Drop a session's grants and cancel its open requests, as its agent would
    Clear(clear::Args),
    /// Answer requests as they arrive, in the terminal
    Review(target::ReviewTarget),
    /// List, show, approve and refuse requests, for scripts
    Approvals(approvals::Args),
    /// Stop asking about a command in the current project, unless a rule asks about it or denies it
    Allow(allow::Args),
    /// Create, list and revoke grants, which approve calls ahead of time
    Grants(grants::Args),
    /// Tighten the policy at run time, freeze agents, and show the daemon's status
    Admin(admin::Args),
    /// Verify, read and summarise the audit log, and export decisions
    Audit(audit::Args),
    /// Make a token for a reviewer or an agent, and print its policy entry
    Token(token::Args),
    /// Load a policy and run its tests
    Validate(validate::Args),
    /// Judge calls from JSON Lines, with no daemon and no person
    Eval(eval::Args),
    /// Show what a call does, the rules that it meets, and what decides
    Explain(explain::Args),
    /// Run the audit log through another policy, and show what would change
    Replay(replay::Args),
    /// List the built-in policy files, or print one
    Presets(presets::Args),
    /// Write a short policy to start from
    Init(init::Args),
    /// Print the policy file's JSON Schema, for editors
    Schema,
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

type Outcome = anyhow::Result<ExitCode>;

/// Runs the `askfirst` command with this process's arguments.
pub fn run() -> ExitCode {
    logs::report_panics();
    let name = std::env::args_os().nth(1).unwrap_or_default();
    let is_check = name == "check";
    let failure = ExitCode::from(match name.to_str() {
        Some("check") => check::ERROR,
        Some("hook") => crate::bridge::hook::BLOCK,
        _ => 1,
    });
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(error) => {
            let _ = error.print();
            // `askfirst check "$tool" && run` must not run a tool that is called `--help`.
            return if is_check { failure } else { ExitCode::from(if error.use_stderr() { 2 } else { 0 }) };
        }
    };
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(|| command.run());
    match worker.map_err(Into::into).and_then(|worker| worker.join().unwrap_or(Ok(failure))) {
        Ok(code) => code,
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            failure
        }
        Err(error) => {
            anstream::eprintln!("askfirst: {}", visible(&format!("{error:#}")));
            failure
        }
    }
}

impl Command {
    fn run(self) -> Outcome {
        // In a pod, these commands read large requests within the daemon's memory limit.
        let _high_use = matches!(self, Self::Review(_) | Self::Approvals(_)).then(crate::allocator::HighUse::start);
        match self {
            Self::Setup(args) => setup::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Serve(args) => serve::run(*args),
            Self::Check(args) => check::run(args),
            Self::Report(args) => report::run(args),
            Self::Health(args) => health::run(args),
            Self::Hook(args) => hook::run(args),
            Self::Mcp(args) => mcp::run(*args),
            Self::Review(target) => review(&target),
            Self::Approvals(args) => approvals::run(args),
            Self::Allow(args) => allow::run(args),
            Self::Clear(args) => clear::run(args),
            Self::Grants(args) => grants::run(args),
            Self::Admin(args) => admin::run(args),
            Self::Audit(args) => audit::run(args),
            Self::Token(args) => token::run(&args),
            Self::Validate(args) => validate::run(args),
            Self::Eval(args) => eval::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Presets(args) => presets::run(&args),
            Self::Init(args) => init::run(&args),
            Self::Schema => schema(),
            Self::Completions { shell } => completions(shell),
        }
    }
}

fn review(target: &target::ReviewTarget) -> Outcome {
    anyhow::ensure!(console::has_terminal(), "`askfirst review` needs a terminal; scripts use `askfirst approvals`");
    console::run(&target.connect()?, &console::Screen::default())?;
    Ok(ExitCode::SUCCESS)
}

fn schema() -> Outcome {
    writeln!(io::stdout(), "{:#}", json_schema())?;
    Ok(ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    // The library panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <Command as clap::CommandFactory>::command(), "askfirst", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
