//! What a decision costs each server. They take turns, round after round, and each figure is a median of the rounds.

use std::{env, time::Duration};

use anyhow::{Result, bail};

use crate::{
    load::{Load, Outcome, median, micros},
    protocol::Protocol,
    server::{ASKFIRST, Server},
    usage::mebibytes,
    workload::{Rules, rule_with_expression, shell_calls},
};

const ROUNDS: usize = 15;
const STARTS: usize = 5;
const NAMES: [&str; 11] =
    ["empty", "20", "1000", "10000", "when", "when-elsewhere", "recommended", "max_actions", "http", "opa", "cerbos"];
/// These rows run the binary that `BENCH_BASELINE` names, to show what a change has cost.
const BASELINES: [&str; 3] = ["baseline-20", "baseline-recommended", "baseline-max_actions"];

struct Row {
    name: &'static str,
    server: Server,
    start_ups: Vec<Duration>,
    idle: f64,
    rounds: Vec<[Outcome; 3]>,
}

/// `only` may name some rows, with commas.
pub async fn run(only: &str) -> Result<()> {
    let mut rows = Vec::new();
    let baselines = BASELINES.into_iter().filter(|_| env::var("BENCH_BASELINE").is_ok());
    for name in
        NAMES.into_iter().chain(baselines).filter(|name| only.is_empty() || only.split(',').any(|it| it == *name))
    {
        let mut start_ups = Vec::new();
        for _ in 0..STARTS {
            start_ups.push(start(name).await?.start_up);
        }
        let server = start(name).await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        let idle = mebibytes(server.process.id(), "VmRSS")?;
        Load::BUSY.on(&server).await?;
        rows.push(Row { name, server, start_ups, idle, rounds: Vec::new() });
    }
    for _ in 0..ROUNDS {
        for Row { server, rounds, .. } in &mut rows {
            rounds.push([Load::BUSY.on(server).await?, Load::ALONE.on(server).await?, Load::PACED.on(server).await?]);
        }
    }
    report(&rows)
}

async fn start(name: &str) -> Result<Server> {
    let (binary, name) = match name.strip_prefix("baseline-") {
        Some(name) => (env::var("BENCH_BASELINE")?, name),
        None => (ASKFIRST.to_owned(), name),
    };
    let rules = Rules::new(name.parse().unwrap_or(20));
    let protocol = if name == "http" { Protocol::GateOverHttp } else { Protocol::Gate };
    match name {
        "empty" => Server::empty(&rules.calls()).await,
        "opa" => Server::opa(&rules).await,
        "cerbos" => Server::cerbos(&rules).await,
        "recommended" => {
            let calls = shell_calls(tempfile::tempdir()?.path())?;
            Server::binary(&binary, protocol, "include = ['preset:recommended']", &calls, &[]).await
        }
        "when" | "when-elsewhere" => {
            let tools =
                if name == "when" { vec!["*".into()] } else { (0..1000).map(|it| format!("other_{it}")).collect() };
            let policy = rules.toml() + &tools.iter().map(|tool| rule_with_expression(tool)).collect::<String>();
            Server::binary(&binary, protocol, &policy, &rules.calls(), &[]).await
        }
        "max_actions" => {
            Server::binary(
                &binary,
                protocol,
                &format!("max_actions = 1000000000\n{}", rules.toml()),
                &rules.calls(),
                &[],
            )
            .await
        }
        _ => Server::binary(&binary, protocol, &rules.toml(), &rules.calls(), &[]).await,
    }
}

fn report(rows: &[Row]) -> Result<()> {
    let Some(first) = rows.first() else { bail!("name some of {NAMES:?}") };
    println!(
        "\n| Server | CPU µs | Ratio to {} | A second | 32 clients, p50 / p99 µs | Back to back | At 100 a second \
         | Idle / peak MiB | Start ms |\n|---|---|---|---|---|---|---|---|---|",
        first.name
    );
    for Row { name, server, start_ups, idle, rounds } in rows {
        let pairs: Vec<_> = rounds.iter().zip(&first.rounds).collect();
        let latency = |pick: fn(&[Outcome; 3]) -> &Outcome| {
            format!("{:.0} / {:.0}", median(rounds, |it| pick(it).p50), median(rounds, |it| pick(it).p99))
        };
        println!(
            "| {name} | {:.1} | {:.2} | {:.0} | {} | {} | {} | {idle:.0} / {:.0} | {:.0} |",
            median(rounds, |[busy, ..]| busy.cpu),
            median(&pairs, |([own, ..], [floor, ..])| own.cpu / floor.cpu),
            median(rounds, |[busy, ..]| busy.per_second),
            latency(|[busy, ..]| busy),
            latency(|[_, alone, _]| alone),
            latency(|[.., paced]| paced),
            mebibytes(server.process.id(), "VmHWM")?,
            median(start_ups, |span| micros(*span) / 1000.0),
        );
    }
    Ok(())
}
