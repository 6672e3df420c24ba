//! Reading and judging a command under the built-in policy, against parsing it alone.
//!
//! `cargo bench --features bench --bench judge -- CALLS.jsonl`, where each line has `arguments.command`.

use std::{
    env, fs,
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::Context;

const ROUNDS: usize = 9;

fn main() -> anyhow::Result<()> {
    let file = env::args().skip(1).find(|word| !word.starts_with('-')).context("name a file of calls")?;
    let prepare = askfirst::bench::built_in_policy()?;
    let mut subjects = Vec::new();
    for line in fs::read_to_string(file)?.lines() {
        let call: serde_json::Value = serde_json::from_str(line)?;
        let command = call.pointer("/arguments/command").and_then(|it| it.as_str()).context("no command")?.to_owned();
        subjects.push((prepare(&command)?, command, Vec::new(), Vec::new()));
    }
    // Interleaved, and never the same command twice in a row, so that neither side gains from a warm cache.
    for _ in 0..ROUNDS {
        for (judge, _, _, times) in &mut subjects {
            times.push(timed(judge));
        }
        for (_, command, times, _) in &mut subjects {
            times.push(timed(|| drop(black_box(shuck_parser::parser::Parser::new(command).parse()))));
        }
    }
    let (mut parsing, mut judging): (Vec<_>, Vec<_>) =
        subjects.iter_mut().map(|(.., parsing, judging)| (percentile(parsing, 50), percentile(judging, 50))).unzip();
    println!("{} commands\n            parse alone   read and judge   ratio", subjects.len());
    for rank in [50, 90, 99] {
        let (parse, judge) = (percentile(&mut parsing, rank), percentile(&mut judging, rank));
        println!("p{rank}       {parse:>13.1?}   {judge:>14.1?}   {:>5.1}", judge.as_secs_f64() / parse.as_secs_f64());
    }
    Ok(())
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn percentile(times: &mut [Duration], rank: usize) -> Duration {
    times.sort();
    times.get(times.len() * rank / 100).copied().unwrap_or_default()
}
