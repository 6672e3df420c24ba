//! How long it takes to make a grant and to list a session's approvals, beside many of each and beside few.

use std::{env, time::Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tonic::transport::Channel;

use crate::{
    load::{median, micros},
    pb::{self, review_service_client::ReviewServiceClient},
    server::Server,
    waiting::{agents, as_owner},
    workload::Rules,
};

const FEW: usize = 100;
/// This leaves room below the limit on grants for those that are timed.
const MANY: usize = 99_900;
const ROUNDS: usize = 51;

struct Backlog {
    _server: Server,
    reviews: ReviewServiceClient<Channel>,
}

pub async fn run() -> Result<()> {
    let url = env::var("BENCH_DATABASE").context("set BENCH_DATABASE, or use benches/run")?;
    println!("\n| Store | Request | ms among {FEW} | Times that among {MANY} |\n|---|---|---|---|");
    for store in ["SQLite", "PostgreSQL"] {
        let flags =
            |namespace| if store == "SQLite" { vec![] } else { vec!["--database", &url, "--namespace", namespace] };
        let (few, many) = (Backlog::of(FEW, &flags("short")).await?, Backlog::of(MANY, &flags("long")).await?);
        let (mut grants, mut lists) = (Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            grants.push((time(few.grant("label", round)).await?, time(many.grant("label", round)).await?));
            lists.push((time(few.list(round)).await?, time(many.list(round)).await?));
        }
        for (request, rounds) in [("Making a grant", grants), ("Listing a session's approvals", lists)] {
            let (base, ratio) = (median(&rounds, |(few, _)| *few), median(&rounds, |(few, many)| many / few));
            println!("| {store} | {request} | {base:.1} | {ratio:.2} |");
        }
    }
    Ok(())
}

async fn time(request: impl Future<Output = Result<()>>) -> Result<f64> {
    let start = Instant::now();
    request.await?;
    Ok(micros(start.elapsed()) / 1000.0)
}

impl Backlog {
    /// Starts a daemon with so many sessions, each with a grant and a pending approval.
    async fn of(sessions: usize, flags: &[&str]) -> Result<Self> {
        let rules = Rules::new(20);
        let policy = format!("approval.timeout = '1h'\n{}", rules.toml());
        let server = Server::askfirst(&policy, &rules.calls(), flags).await?;
        let (agents, address) = (agents(&server).await?, format!("http://{}", server.second_address));
        let backlog = Self { _server: server, reviews: ReviewServiceClient::connect(address).await? };
        let fill = async |session: usize| {
            backlog.grant("pack", session).await?;
            let (tool, session, wait) = ("ship".into(), session.to_string(), Some(Default::default()));
            agents
                .clone()
                .check_tool_call(pb::CheckToolCallRequest { tool, session, wait, ..Default::default() })
                .await?;
            anyhow::Ok(())
        };
        for first in (0..sessions).step_by(FEW) {
            try_join_all((first..first + FEW).map(fill)).await?;
        }
        Ok(backlog)
    }

    async fn grant(&self, tool: &str, session: usize) -> Result<()> {
        let terms = Some(pb::GrantTerms { any_arguments: true, ..Default::default() });
        let grant = Some(pb::Grant { tool: tool.into(), session: session.to_string(), terms, ..Default::default() });
        self.reviews.clone().create_grant(as_owner(pb::CreateGrantRequest { grant })?).await?;
        Ok(())
    }

    async fn list(&self, session: usize) -> Result<()> {
        let request = pb::ListApprovalsRequest { session: session.to_string(), ..Default::default() };
        let page = self.reviews.clone().list_approvals(as_owner(request)?).await?.into_inner();
        ensure!(page.approvals.len() == 1, "the session's approval is not listed");
        Ok(())
    }
}
