//! A daemon with named reviewers, and one request of each kind, for the tests of the commands and the console.

use std::process::Command;

use crate::support::{pb::gate_service_client::GateServiceClient, *};

/// `deploy` needs both reviewers of `ops`, `book` needs input, `fare` is external, and over 100 kg is denied.
pub fn policy() -> String {
    let [day, night] = ["day", "night"].map(|name| sha256_hex(&token(name)));
    format!(
        "{POLICY}
        rule = [{{ id = 'heavy', effect = 'deny', args.kg = {{ gt = 100 }}, reason = 'No crane lifts that.' }}]
        tools.deploy = 'critical'
        tools.fare = {{ external = true }}
        tools.book.input = [{{ name = 'passenger', type = 'string' }}, {{ name = 'bags', type = 'integer', optional = true }}]
        routes.pair = {{ risk = ['critical'], reviewers = ['ops'], quorum = 2 }}
        reviewers.day = {{ token_sha256 = '{day}', groups = ['ops'] }}
        reviewers.night = {{ token_sha256 = '{night}', groups = ['ops'] }}\n"
    )
}

fn token(reviewer: &str) -> String {
    format!("a-long-enough-token-for-the-{reviewer}-reviewer")
}

pub fn command_of(reviewer: &str, daemon: &Daemon, arguments: &[&str]) -> Command {
    let mut command = daemon.sandbox.command(&[arguments, &["--state-dir", "state"]].concat());
    command.env("ASKFIRST_REVIEW_TOKEN", token(reviewer));
    command
}

#[track_caller]
pub fn run_as(reviewer: &str, daemon: &Daemon, arguments: &[&str]) -> Finished {
    Process::spawn(&mut command_of(reviewer, daemon, arguments)).finish()
}

/// Runs a command whose words hold no spaces.
#[track_caller]
pub fn run(daemon: &Daemon, line: &str) -> Finished {
    daemon.run(&line.split_whitespace().collect::<Vec<_>>())
}

/// What a command that must succeed prints with `--json`.
#[track_caller]
pub fn listed(daemon: &Daemon, line: &str) -> Vec<Value> {
    json_lines(&run(daemon, &format!("{line} --json")).assert_exit(0).stdout)
}

pub fn field(name: &str, kind: pb::FieldType, labels: &[&str]) -> pb::Field {
    let choices = labels.iter().map(|&label| pb::Choice { label: label.into(), description: format!("about {label}") });
    pb::Field { name: name.into(), r#type: kind.into(), choices: choices.collect(), ..Default::default() }
}

#[track_caller]
pub fn put_question(daemon: &Daemon, prompt: &str, fields: &[pb::Field]) -> pb::AskHumanResponse {
    let (prompt, fields, wait) = (prompt.into(), fields.to_vec(), Some(Default::default()));
    let request = pb::AskHumanRequest { prompt, fields, wait, ..Default::default() };
    block_on(GateServiceClient::new(daemon.channel.clone()).ask_human(request)).unwrap().into_inner()
}

/// A step that is allowed, one that asks and has an open argument, and one of prose.
#[track_caller]
pub fn put_plan(daemon: &Daemon, words: &str) -> pb::CheckPlanResponse {
    let step = |tool: &str| pb::PlanStep { description: words.into(), tool: tool.into(), ..Default::default() };
    let ship =
        pb::PlanStep { arguments_json: r#"{"kg":5}"#.into(), open_arguments: vec!["berth".into()], ..step("ship") };
    let (steps, wait) = (vec![step("lookup"), ship, step("")], Some(Default::default()));
    let request = pb::CheckPlanRequest { title: words.into(), steps, wait, ..Default::default() };
    block_on(GateServiceClient::new(daemon.channel.clone()).check_plan(request)).unwrap().into_inner()
}
