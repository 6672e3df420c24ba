//! askfirst beside other servers, on loopback. `benches/run` installs them and starts this.

mod backlog;
mod cost;
mod empty;
mod fleet;
mod inbox;
mod load;
mod memory;
mod protocol;
mod reload;
mod rules;
mod scaling;
mod server;
mod soak;
mod usage;
mod waiting;
mod workload;

#[allow(clippy::all, clippy::restriction, dead_code, reason = "generated")]
mod pb {
    tonic::include_proto!("askfirst.v1");
}

use anyhow::{Result, bail};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut parts: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if parts.is_empty() {
        parts = ["cost", "rules", "reload", "waiting", "memory", "scaling", "backlog", "fleet", "inbox"]
            .map(Into::into)
            .into();
    }
    for part in parts {
        match part.split_once('=').unwrap_or((&part, "")) {
            ("empty", address) => empty::serve(address.parse()?).await?,
            ("cost", only) => cost::run(only).await?,
            ("rules", _) => rules::run().await?,
            ("reload", _) => reload::run().await?,
            ("waiting", _) => waiting::run().await?,
            ("memory", only) => memory::run(only).await?,
            ("backlog", _) => backlog::run().await?,
            ("fleet", _) => fleet::run().await?,
            ("inbox", _) => inbox::run().await?,
            ("scaling", _) => scaling::run().await?,
            ("soak", _) => soak::run().await?,
            _ => {
                bail!(
                    "`{part}` is no part of the benchmark; name cost, rules, reload, waiting, memory, scaling, backlog, fleet, inbox or soak"
                )
            }
        }
    }
    Ok(())
}
