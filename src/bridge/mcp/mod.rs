//! Proxies a stdio MCP server. It gates `tools/call`, screens results, and passes the rest on as it came.

mod calls;
mod defaults;
pub mod frame;
mod opaque;
mod proxy;
mod tools;

use std::{
    io::{self, BufRead, BufReader, Read},
    process::{Command, ExitCode, Stdio},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};

use self::proxy::Proxy;
use super::{Checker, MOST_BYTES};
use crate::api::proto::CheckToolCallRequest;

/// Once either side has ended, open checks have this long to finish, and the server to answer and exit.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(10);

pub fn run(checker: Checker, caller: CheckToolCallRequest, mut command: Command) -> anyhow::Result<ExitCode> {
    checker.client.runtime.block_on(checker.describe(&caller.agent, vec![]))?;
    let server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut server = server.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let (to_server, from_server) = server.stdin.take().zip(server.stdout.take()).context("the server has no pipes")?;
    let proxy = Arc::new(Proxy::new(checker, caller, to_server));
    let (server_report, outcomes) = mpsc::sync_channel(2);
    let (serving, served) = mpsc::sync_channel(1);
    let (own, client_report) = (proxy.clone(), server_report.clone());
    // Each side reports before it closes: closing can block, and it makes the other side end without an error.
    thread::Builder::new().spawn(move || {
        let outcome = each_line(io::stdin().lock(), |line| own.on_client_line(line));
        let _ = client_report.send(outcome.context("cannot read the client"));
        own.close();
    })?;
    thread::Builder::new().spawn(move || {
        let outcome = each_line(BufReader::new(from_server), |line| proxy.on_server_line(line));
        let _ = server_report.send(outcome.context("cannot read the server"));
        proxy.tools.close();
        proxy.close();
        serving.send(())
    })?;
    let first = outcomes.recv()?;
    let deadline = Instant::now() + LONGEST_SHUTDOWN;
    let _ = served.recv_timeout(LONGEST_SHUTDOWN);
    let outcome = outcomes.try_iter().fold(first, Result::and);
    while outcome.is_ok() && server.try_wait()?.is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
    server.kill()?;
    let code = server.wait()?.code().and_then(|code| u8::try_from(code).ok());
    outcome.map(|()| code.map_or(ExitCode::FAILURE, ExitCode::from))
}

fn each_line(mut input: impl BufRead, mut handle: impl FnMut(&[u8])) -> anyhow::Result<()> {
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(MOST_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        line.pop_if(|last| *last == b'\n');
        ensure!(line.len() <= MOST_BYTES, "a message is longer than {} MiB", MOST_BYTES >> 20);
        if !line.trim_ascii().is_empty() {
            handle(line.trim_ascii());
        }
    }
}
