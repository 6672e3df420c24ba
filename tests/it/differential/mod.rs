//! Runs generated programs in real bash. Each command that bash runs must be found, or make the call unreadable.
//!
//! `DIFFERENTIAL_PROGRAMS` and `DIFFERENTIAL_SEED` give a longer run, or another one.

mod bash;
mod grammar;

use std::env;

use self::{bash::Bash, grammar::stand_ins};
use crate::support::{Sandbox, Value, eval, json};

const BATCH: usize = 300;

/// The tool `s07` denies only the program `s07`, and the tool `shell` denies nothing.
fn policy() -> Sandbox {
    let rule = |name| format!("[[rule]]\nid = '{name}'\neffect = 'deny'\ntools = ['{name}']\nrun = ['{name}']\n");
    let rules: String = stand_ins().map(rule).collect();
    format!("[tools]\n's*' = {{ risk = 'low', args = {{ command = 'shell' }} }}\n{rules}").into()
}

fn call(tool: &str, program: &str) -> Value {
    json!({"tool": tool, "arguments": {"command": program}})
}

#[derive(Debug, Default)]
struct Tally {
    programs: usize,
    readable: usize,
    commands: usize,
    misses: Vec<String>,
}

fn compare(programs: &[String]) -> Tally {
    let (policy, bash, mut tally) = (policy(), Bash::new(), Tally { programs: programs.len(), ..Tally::default() });
    for batch in programs.chunks(BATCH) {
        let answers = eval(&policy, &batch.iter().map(|program| call("shell", program)).collect::<Vec<_>>());
        let mut ran = Vec::new();
        for (program, _) in batch.iter().zip(answers).filter(|(_, answer)| answer["cause"] != "unreadable") {
            tally.readable += 1;
            ran.extend(bash.run(program).iter().map(|name| call(name, program)));
        }
        tally.commands += ran.len();
        let missed = ran.iter().zip(eval(&policy, &ran)).filter(|(_, answer)| answer["effect"] != "deny");
        tally.misses.extend(missed.map(|(call, _)| format!("{} in {}", call["tool"], call["arguments"]["command"])));
    }
    tally.misses.sort_by_key(String::len);
    println!("{} programs, {} readable, {} commands run", tally.programs, tally.readable, tally.commands);
    assert!(tally.misses.is_empty(), "bash ran what the gate did not find:\n{}", tally.misses.join("\n"));
    tally
}

fn generate(make: fn(&mut fastrand::Rng) -> String) -> Vec<String> {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("DIFFERENTIAL_SEED", 1));
    (0..setting("DIFFERENTIAL_PROGRAMS", 400)).map(|_| make(&mut random)).collect()
}

#[test]
fn what_bash_runs_is_found_and_most_programs_are_readable() {
    let tally = compare(&generate(grammar::program));
    assert!(tally.readable * 3 > tally.programs * 2 && tally.commands > tally.programs, "{tally:?}");
}

#[test]
fn stray_punctuation_hides_no_command() {
    let tally = compare(&generate(grammar::damaged_program));
    assert!(tally.readable * 5 > tally.programs && tally.commands * 4 > tally.programs, "{tally:?}");
}
