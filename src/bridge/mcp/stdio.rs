//! Serves one client on standard input and output.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{ChildStdin, Command, ExitCode, Stdio},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{
    Caller, LONGEST_SHUTDOWN, Remote,
    proxy::{Proxy, Server},
};
use crate::bridge::MOST_BYTES;

impl Server for ChildStdin {
    fn send(&mut self, message: &[u8], _: &[Value]) -> io::Result<()> {
        write_line(self, message)
    }
}

pub fn run_with_remote(caller: Arc<Caller>, remote: &Arc<Remote>) -> anyhow::Result<ExitCode> {
    let proxy = Proxy::new(caller, Box::new(print), |proxy| remote.connect(proxy));
    let outcome = each_line(io::stdin().lock(), |line| proxy.on_client_line(line));
    proxy.close();
    outcome.context("cannot read the client").map(|()| ExitCode::SUCCESS)
}

pub fn run_with_command(caller: Arc<Caller>, mut command: Command) -> anyhow::Result<ExitCode> {
    let server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut server = server.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let (to_server, from_server) = server.stdin.take().zip(server.stdout.take()).context("the server has no pipes")?;
    let proxy = Proxy::new(caller, Box::new(print), |_| Box::new(to_server));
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
        proxy.server_gone.cancel();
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

/// A client that has gone is noticed by the thread that reads it.
fn print(message: &[u8]) {
    let _ = write_line(&mut io::stdout().lock(), message);
}

fn write_line(output: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    output.write_all(&[bytes, b"\n"].concat())
}
