//! What a sidecar costs PostgreSQL, and how soon a vote at the inbox wakes a caller in another daemon.

use std::{env, time::Duration};

use anyhow::{Context, Result};
use tokio::time::sleep;

use crate::{
    load::{Load, micros},
    server::Server,
    usage,
    waiting::{Waiter, agents, vote_on},
    workload::Rules,
};

const SIDECARS: usize = 20;
const VOTES: usize = 100;
const WATCHED: Duration = Duration::from_secs(10);
const STEADY: Load = Load { length: Duration::from_secs(4), ..Load::ALONE };

pub async fn run() -> Result<()> {
    let url = env::var("BENCH_DATABASE").context("set BENCH_DATABASE, or use benches/run")?;
    let database: u32 = env::var("BENCH_DATABASE_PID")?.parse()?;
    let spent_since = |before| anyhow::Ok(micros(usage::cpu(database)?.saturating_sub(before)));
    let rules = Rules::new(20);
    let mut calls = rules.calls();
    calls.retain(|call| call.is_allowed);
    let (policy, flags) = (rules.toml(), ["--database", &url, "--review-listen=off", "--no-channels"]);

    println!("\n| A check that is | Database CPU µs | p50 µs | p99 µs |\n|---|---|---|---|");
    for (name, policy) in [
        ("not counted", policy.clone()),
        ("counted by `max_actions`", format!("max_actions = 1000000000\n{policy}")),
        (
            "counted by a limit",
            format!("{policy}[[limit]]\nid = 'all'\ntools = ['*']\nper = 'global'\nmax = 1000000000\n"),
        ),
    ] {
        let sidecar = Server::askfirst(&policy, &calls, &flags).await?;
        let before = usage::cpu(database)?;
        let outcome = STEADY.on(&sidecar).await?;
        println!("| {name} | {:.0} | {:.0} | {:.0} |", spent_since(before)? / outcome.count, outcome.p50, outcome.p99);
    }

    let inbox = Server::askfirst(&policy, &calls, &["--database", &url]).await?;
    let mut sidecars = Vec::new();
    for _ in 0..SIDECARS {
        sidecars.push(Server::askfirst(&policy, &calls, &flags).await?);
    }
    let each_second = async || {
        let before = usage::cpu(database)?;
        sleep(WATCHED).await;
        anyhow::Ok(spent_since(before)? / WATCHED.as_secs_f64() / SIDECARS as f64)
    };
    println!("\nDatabase CPU for an idle sidecar: {:.0} µs a second", each_second().await?);
    let mut waiters = Vec::new();
    for (number, sidecar) in sidecars.iter().cycle().take(VOTES).enumerate() {
        waiters.push(Waiter::start(agents(sidecar).await?, number).await?);
    }
    println!("Database CPU for a sidecar in which calls wait: {:.0} µs a second", each_second().await?);
    vote_on(waiters.into_iter(), &inbox, Duration::from_millis(50)).await
}
