//! Checks at 1,000 a second, with and without a reload of 10,000 rules going on.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    load::{Load, median},
    server::Server,
    usage::mebibytes,
    workload::Rules,
};

const ROUNDS: usize = 7;
const STEADY: Load = Load { clients: 1, pace: Some(Duration::from_millis(1)), length: Duration::from_secs(2) };

pub async fn run() -> Result<()> {
    let rules = Rules::new(10_000);
    let server = Server::askfirst(&rules.toml(), &rules.calls(), &[]).await?;
    let process = Pid::from_raw(server.process.id().try_into()?).context("no process")?;
    let (mut calm, mut reloading) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        calm.push(STEADY.on(&server).await?);
        kill_process(process, Signal::HUP)?;
        reloading.push(STEADY.on(&server).await?);
        let reloads = fs::read_to_string(server.folder.path().join("log"))?.matches("policy reloaded").count();
        ensure!(reloads == round, "the reload took longer than the round");
    }
    println!("\n| 10,000 rules | p50 µs | p99 µs | Slowest µs |\n|---|---|---|---|");
    for (name, rounds) in [("Calm", calm), ("Reloading", reloading)] {
        let (p50, p99) = (median(&rounds, |it| it.p50), median(&rounds, |it| it.p99));
        println!("| {name} | {p50:.0} | {p99:.0} | {:.0} |", median(&rounds, |it| it.slowest));
    }
    println!("\nPeak: {:.0} MiB", mebibytes(server.process.id(), "VmHWM")?);
    Ok(())
}
