//! What 10,000 calls that wait for people cost the other checks, and how soon a vote wakes one.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinHandle;
use tonic::transport::Channel;

use crate::{
    load::{Load, median, micros, percentile},
    pb::{self, gate_service_client::GateServiceClient, review_service_client::ReviewServiceClient},
    server::{Server, TOKEN},
    usage::mebibytes,
    workload::Rules,
};

const WAITING: usize = 10_000;
const VOTES: usize = 300;
const ROUNDS: usize = 9;

/// A call that waits for a person.
pub struct Waiter {
    approval_id: String,
    allowed: JoinHandle<Result<Instant>>,
}

pub async fn run() -> Result<()> {
    let rules = Rules::new(20);
    let calm = Server::askfirst(&rules.toml(), &rules.calls(), &[]).await?;
    let crowded = Server::askfirst(&rules.toml(), &rules.calls(), &[]).await?;
    let (mut waiters, agents) = (Vec::new(), agents(&crowded).await?);
    for first in (0..WAITING).step_by(100) {
        let asks = (first..first + 100).map(|number| Waiter::start(agents.clone(), number));
        waiters.extend(futures_util::future::try_join_all(asks).await?);
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push((Load::BUSY.on(&calm).await?, Load::BUSY.on(&crowded).await?));
    }
    println!(
        "\nWith {WAITING} calls waiting, in {:.0} MiB: {:.2} times the CPU, {:.2} times the p50, {:.2} times the p99",
        mebibytes(crowded.process.id(), "VmRSS")?,
        median(&rounds, |(calm, crowded)| crowded.cpu / calm.cpu),
        median(&rounds, |(calm, crowded)| crowded.p50 / calm.p50),
        median(&rounds, |(calm, crowded)| crowded.p99 / calm.p99),
    );
    vote_on(waiters.drain(..VOTES), &crowded, Duration::ZERO).await
}

pub async fn agents(server: &Server) -> Result<GateServiceClient<Channel>> {
    Ok(GateServiceClient::connect(format!("http://{}", server.address)).await?)
}

pub fn as_owner<T>(message: T) -> Result<tonic::Request<T>> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {TOKEN}").parse()?);
    Ok(request)
}

impl Waiter {
    pub async fn start(mut agents: GateServiceClient<Channel>, number: usize) -> Result<Self> {
        let call = pb::CheckToolCallRequest { tool: "ship".into(), session: number.to_string(), ..Default::default() };
        let at_once = pb::CheckToolCallRequest { wait: Some(Default::default()), ..call.clone() };
        let approval_id = agents.check_tool_call(at_once).await?.into_inner().approval_id;
        let allowed = tokio::spawn(async move {
            ensure!(agents.check_tool_call(call).await?.into_inner().verdict() == pb::Verdict::Allow, "no allow");
            Ok(Instant::now())
        });
        Ok(Self { approval_id, allowed })
    }
}

/// Prints the time from sending a vote to its caller's allow. Each vote comes after a random part of `pause`.
pub async fn vote_on(waiters: impl Iterator<Item = Waiter>, inbox: &Server, pause: Duration) -> Result<()> {
    let mut reviews = ReviewServiceClient::connect(format!("http://{}", inbox.second_address)).await?;
    let mut times = Vec::new();
    for Waiter { approval_id: id, allowed } in waiters {
        let vote = as_owner(pb::ResolveApprovalRequest { id, approve: true, ..Default::default() })?;
        tokio::time::sleep(pause.mul_f64(fastrand::f64())).await;
        let voted = Instant::now();
        reviews.resolve_approval(vote).await?;
        times.push(micros(allowed.await??.duration_since(voted)) / 1000.0);
    }
    let [p50, p99] = [50, 99].map(|rank| percentile(&mut times, rank));
    println!("From a vote to its caller's allow: p50 {p50:.1} ms, p99 {p99:.1} ms");
    Ok(())
}
