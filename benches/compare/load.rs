//! Sends a server its requests, and checks every answer.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use crate::{server::Server, usage};

#[derive(Clone, Copy)]
pub struct Load {
    pub clients: usize,
    /// Between a client's requests. Without it they go back to back.
    pub pace: Option<Duration>,
    pub length: Duration,
}

/// Times are in microseconds.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub count: f64,
    pub cpu: f64,
    pub per_second: f64,
    pub p50: f64,
    pub p99: f64,
    pub slowest: f64,
}

impl Load {
    pub const BUSY: Self = Self { clients: 32, pace: None, length: Duration::from_secs(1) };
    pub const ALONE: Self = Self { clients: 1, pace: None, length: Duration::from_millis(500) };
    pub const PACED: Self = Self { clients: 1, pace: Some(Duration::from_millis(10)), length: Duration::from_secs(1) };

    pub async fn on(self, server: &Server) -> Result<Outcome> {
        let connections = try_join_all((0..self.clients).map(|_| server.protocol.connect(server.address))).await?;
        let (start, cpu_before, sent) = (Instant::now(), usage::cpu(server.process.id())?, &Cell::new(0));
        let clients = connections.into_iter().map(async |mut connection| {
            let (mut times, mut ticks) = (Vec::new(), self.pace.map(tokio::time::interval));
            while start.elapsed() < self.length
                && let Some((body, must_allow)) =
                    server.requests.get(sent.replace(sent.get() + 1) % server.requests.len())
            {
                if let Some(ticks) = &mut ticks {
                    ticks.tick().await;
                }
                let asked = Instant::now();
                ensure!(connection.is_allowed(body.clone()).await? == *must_allow, "a wrong answer to {body:?}");
                times.push(micros(asked.elapsed()));
            }
            Ok(times)
        });
        // Tasks of one set are polled only when woken.
        let clients: futures_util::stream::FuturesUnordered<_> = clients.collect();
        let mut times: Vec<f64> = futures_util::TryStreamExt::try_concat(clients).await?;
        let (count, cpu) = (times.len() as f64, usage::cpu(server.process.id())?.saturating_sub(cpu_before));
        let [p50, p99, slowest] = [50, 99, 100].map(|rank| percentile(&mut times, rank));
        Ok(Outcome {
            count,
            cpu: micros(cpu) / count,
            per_second: count / start.elapsed().as_secs_f64(),
            p50,
            p99,
            slowest,
        })
    }
}

pub fn micros(span: Duration) -> f64 {
    span.as_secs_f64() * 1e6
}

pub fn percentile(values: &mut [f64], rank: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() * rank / 100).or(values.last()).copied().unwrap_or(f64::NAN)
}

pub fn median<T>(rounds: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    percentile(&mut rounds.iter().map(figure).collect::<Vec<_>>(), 50)
}
