//! Starts each server in a folder of its own, with its decision log on and going to a file.

use std::{
    env,
    fs::{self, File},
    net::{SocketAddr, TcpListener},
    process::{Child, Command},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use hyper::body::Bytes;
use serde_json::json;
use tempfile::TempDir;

use crate::{
    protocol::Protocol,
    workload::{Call, Rules},
};

pub const ASKFIRST: &str = env!("CARGO_BIN_EXE_askfirst");
pub const TOKEN: &str = "the-token-of-the-benchmark";
const LONGEST_START: Duration = Duration::from_secs(60);

pub struct Server {
    pub process: Running,
    pub folder: TempDir,
    pub protocol: Protocol,
    pub address: SocketAddr,
    pub second_address: SocketAddr,
    /// Each with whether it must be allowed.
    pub requests: Vec<(Bytes, bool)>,
    /// From the start of the process to its first answer.
    pub start_up: Duration,
}

pub struct Running(Child);

impl Running {
    pub fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Server {
    pub async fn empty(calls: &[Call]) -> Result<Self> {
        let calls: Vec<_> = calls.iter().map(|call| Call { is_allowed: true, ..call.clone() }).collect();
        let words = |address, _| vec![format!("empty={address}")];
        Self::start(Protocol::Gate, &calls, Command::new(env::current_exe()?), ("unused", String::new()), words).await
    }

    pub async fn askfirst(policy: &str, calls: &[Call], flags: &[&str]) -> Result<Self> {
        Self::binary(ASKFIRST, Protocol::Gate, policy, calls, flags).await
    }

    /// Any build of askfirst.
    pub async fn binary(path: &str, protocol: Protocol, policy: &str, calls: &[Call], flags: &[&str]) -> Result<Self> {
        let mut command = Command::new(path);
        command.args(["serve", "--policy=policy.toml", "--state-dir=state"]).args(flags);
        command.env("ASKFIRST_REVIEW_TOKEN", TOKEN);
        let has_reviewers = !flags.contains(&"--review-listen=off");
        let words = |address, second| {
            let reviewers = has_reviewers.then(|| format!("--review-listen={second}"));
            reviewers.into_iter().chain([format!("--listen={address}")]).collect()
        };
        Self::start(protocol, calls, command, ("policy.toml", policy.into()), words).await
    }

    pub async fn opa(rules: &Rules) -> Result<Self> {
        let mut command = Command::new("opa");
        command.args(["run", "--server", "--skip-version-check", "--log-level=error", "gate.rego"]);
        command.arg("--set=decision_logs.console=true");
        let words = |address, _| vec![format!("--addr={address}")];
        Self::start(Protocol::Opa, &rules.calls(), command, ("gate.rego", rules.rego()), words).await
    }

    pub async fn cerbos(rules: &Rules) -> Result<Self> {
        let mut command = Command::new("cerbos");
        command.args(["server", "--log-level=error"]).env("CERBOS_NO_TELEMETRY", "1");
        let words = |address, second| {
            let settings = json!({
                "server.grpcListenAddr": address, "server.httpListenAddr": second, "telemetry.disabled": true,
                "storage.driver": "disk", "storage.disk.directory": "policies",
                "audit.enabled": true, "audit.accessLogsEnabled": false, "audit.decisionLogsEnabled": true,
                "audit.backend": "file", "audit.file.path": "decisions.log",
            });
            let flag = |(name, value): (_, &serde_json::Value)| format!("--set={name}={value}").replace('"', "");
            settings.as_object().into_iter().flatten().map(flag).collect()
        };
        let policy = ("policies/tool.json", rules.cerbos().to_string());
        Self::start(Protocol::Cerbos, &rules.calls(), command, policy, words).await
    }

    async fn start(
        protocol: Protocol,
        calls: &[Call],
        mut command: Command,
        (file, policy): (&str, String),
        words: impl FnOnce(SocketAddr, SocketAddr) -> Vec<String>,
    ) -> Result<Self> {
        let folder = TempDir::new()?;
        fs::create_dir(folder.path().join("policies"))?;
        fs::write(folder.path().join(file), policy)?;
        let free = (TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?);
        let (address, second_address) = (free.0.local_addr()?, free.1.local_addr()?);
        drop(free);
        let requests: Vec<_> = calls.iter().map(|call| (protocol.encode(call), call.is_allowed)).collect();
        let (first, _) = requests.first().context("there are no calls")?;
        let log = File::create(folder.path().join("log"))?;
        command.args(words(address, second_address)).current_dir(&folder).stdout(log.try_clone()?).stderr(log);

        let start = Instant::now();
        let mut process = Running(command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?);
        while let Err(error) = async { protocol.connect(address).await?.is_allowed(first.clone()).await }.await {
            let is_hopeful = start.elapsed() < LONGEST_START && process.0.try_wait()?.is_none();
            ensure!(is_hopeful, "no answer: {error}\n{}", fs::read_to_string(folder.path().join("log"))?);
            std::thread::sleep(Duration::from_micros(500));
        }
        Ok(Self { process, folder, protocol, address, second_address, requests, start_up: start.elapsed() })
    }
}
