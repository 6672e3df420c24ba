//! What 10,000 rules on paths, globs or hosts cost a decision, against 10.

use anyhow::Result;

use crate::{
    load::{Load, median},
    server::Server,
    workload::typed_rules,
};

const ROUNDS: usize = 9;

pub async fn run() -> Result<()> {
    println!("\n| Rules on | CPU µs with 10 | With 10,000 | Ratio |\n|---|---|---|---|");
    for kind in ["paths", "globs", "hosts"] {
        let start = async |count| {
            let (policy, calls) = typed_rules(kind, count);
            Server::askfirst(&policy, &calls, &[]).await
        };
        let (few, many, mut rounds) = (start(10).await?, start(10_000).await?, Vec::new());
        for _ in 0..ROUNDS {
            rounds.push((Load::BUSY.on(&few).await?.cpu, Load::BUSY.on(&many).await?.cpu));
        }
        let [few, many] = [median(&rounds, |it| it.0), median(&rounds, |it| it.1)];
        println!("| {kind} | {few:.1} | {many:.1} | {:.2} |", median(&rounds, |(few, many)| many / few));
    }
    Ok(())
}
