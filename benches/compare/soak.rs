//! Ten minutes of counted calls, each in a session of its own.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use crate::{
    server::Server,
    usage::mebibytes,
    workload::{Call, Rules},
};

const MINUTES: usize = 10;
const CLIENTS: usize = 20;
/// With the above, a million in all.
const EACH_MINUTE: u32 = 5000;

pub async fn run() -> Result<()> {
    let rules = Rules::new(20);
    let mut calls = rules.calls();
    calls.retain(|call| call.is_allowed);
    let server = Server::askfirst(&format!("max_actions = 50\n{}", rules.toml()), &calls, &[]).await?;
    println!("\n| Minute | Sessions | MiB |\n|---|---|---|");
    for minute in 1..=MINUTES {
        let client = async |client: usize| {
            let mut connection = server.protocol.connect(server.address).await?;
            let mut ticks = tokio::time::interval(Duration::from_secs(60) / EACH_MINUTE);
            for (number, call) in (0..EACH_MINUTE).zip(calls.iter().cycle()) {
                ticks.tick().await;
                let call = Call { session: format!("{minute}-{client}-{number}"), ..call.clone() };
                ensure!(connection.is_allowed(server.protocol.encode(&call)).await?, "a call was denied");
            }
            Ok(())
        };
        try_join_all((0..CLIENTS).map(client)).await?;
        let sessions = minute * CLIENTS * EACH_MINUTE as usize;
        println!("| {minute} | {sessions} | {:.1} |", mebibytes(server.process.id(), "VmRSS")?);
    }
    Ok(())
}
