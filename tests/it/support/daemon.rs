//! A running `askfirst serve`, and an agent's connection to it.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::PathBuf,
};

use rustix::process::Signal;
use tokio::task::JoinHandle;
use tonic::{Request, Status, transport::Channel};

use super::{
    Answer, Call, Finished, Process, RUNTIME, Reviewer, Sandbox, Value, Verdict, block_on, connect, eventually,
    json_lines, pb::gate_service_client::GateServiceClient, token_of,
};

pub struct Daemon {
    // First, so that it ends before its folder goes.
    pub process: Process,
    pub sandbox: Sandbox,
    pub address: String,
    pub review_address: String,
    pub channel: Channel,
    flags: Vec<String>,
}

/// An RPC in flight.
pub struct Waiting(JoinHandle<Result<Answer, Status>>);

impl Daemon {
    #[track_caller]
    pub fn start(policy: impl Into<Sandbox>) -> Self {
        Self::start_with(policy, &[])
    }

    #[track_caller]
    pub fn start_with(policy: impl Into<Sandbox>, flags: &[&str]) -> Self {
        let sandbox = policy.into();
        let mut daemon = Self::adopt(Process::spawn(&mut sandbox.serve(flags)), sandbox);
        daemon.flags = flags.iter().map(ToString::to_string).collect();
        daemon
    }

    /// Takes over a `serve` that the test spawned itself.
    #[track_caller]
    pub fn adopt(process: Process, sandbox: Sandbox) -> Self {
        Self::adopt_logging_to(process, sandbox, Process::stderr)
    }

    #[track_caller]
    pub(super) fn adopt_logging_to(mut process: Process, sandbox: Sandbox, log: impl Fn(&Process) -> String) -> Self {
        let (address, review_address) = addresses(&mut process, log);
        Self { channel: connect(&address), process, sandbox, address, review_address, flags: Vec::new() }
    }

    /// Ends the daemon with `kill -9`, and leaves its files.
    pub fn kill9(mut self) -> Sandbox {
        self.process.kill9();
        self.sandbox
    }

    /// `kill -9`, then a new daemon on the same files with the same flags.
    #[track_caller]
    pub fn restart(mut self) -> Self {
        self.restart_in_place();
        self
    }

    #[track_caller]
    pub fn restart_in_place(&mut self) {
        self.process.kill9();
        let flags: Vec<_> = self.flags.iter().map(String::as_str).collect();
        self.process = Process::spawn(&mut self.sandbox.serve(&flags));
        (self.address, self.review_address) = addresses(&mut self.process, Process::stderr);
        self.channel = connect(&self.address);
    }

    pub fn sighup(&self) {
        self.process.signal(Signal::HUP);
    }

    /// Replaces the policy, and returns once it is in force.
    #[track_caller]
    pub fn reload(&self, policy: &str) {
        self.expect_log("policy reloaded", || {
            self.sandbox.write("next.toml", policy);
            fs::rename(self.sandbox.path("next.toml"), self.sandbox.path("policy.toml")).unwrap();
            self.sighup();
        });
    }

    pub fn log(&self) -> String {
        self.process.stderr()
    }

    /// Does `action`, and waits until the log holds `text` once more than it did before.
    #[track_caller]
    pub fn expect_log(&self, text: &str, action: impl FnOnce()) {
        let before = self.log().matches(text).count();
        action();
        eventually(|| {
            let log = self.log();
            (log.matches(text).count() > before).then_some(()).ok_or_else(|| format!("no new {text:?} in:\n{log}"))
        });
    }

    /// The whole reply of the ops listener.
    pub fn ops(&self, path: &str) -> String {
        let address = word_after(&self.log(), "probes connect at ").unwrap();
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\nhost: pod\r\nconnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }

    /// Oldest first.
    pub fn audit_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.sandbox.path("state/audit")).unwrap();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }

    pub fn audit_text(&self) -> String {
        self.audit_files().iter().map(|file| fs::read_to_string(file).unwrap()).collect()
    }

    /// The audit lines of one kind of event.
    pub fn audit(&self, event: &str) -> Vec<Value> {
        json_lines(&self.audit_text()).into_iter().filter(|line| line["event"] == event).collect()
    }

    /// Sends a request, and does not wait for its answer.
    pub fn send(&self, request: Request<Call>) -> Waiting {
        let mut client = GateServiceClient::new(self.channel.clone());
        Waiting(RUNTIME.spawn(async move { Ok(client.check_tool_call(request).await?.into_inner()) }))
    }

    /// Sends a call that waits until its approval ends.
    pub fn hold(&self, call: &Call) -> Waiting {
        self.send(Request::new(call.but(|call| call.wait = None)))
    }

    #[track_caller]
    pub fn try_check(&self, call: &Call) -> Result<Answer, Status> {
        self.send(Request::new(call.clone())).result()
    }

    #[track_caller]
    pub fn check(&self, call: &Call) -> Answer {
        self.try_check(call).unwrap()
    }

    #[track_caller]
    pub fn verdict(&self, call: &Call) -> Verdict {
        self.check(call).verdict()
    }

    /// Sends a call that must be left pending, and returns its approval's id.
    #[track_caller]
    pub fn ask(&self, call: &Call) -> String {
        let answer = self.check(call);
        assert!(answer.verdict() == Verdict::Pending && !answer.approval_id.is_empty(), "{call:?}\n{answer:#?}");
        answer.approval_id
    }

    pub fn owner_token(&self) -> String {
        self.sandbox.read("state/owner.token").trim().to_owned()
    }

    pub fn owner(&self) -> Reviewer {
        Reviewer::new(&self.review_address, Some(&self.owner_token()))
    }

    /// One of the policy's `reviewers(…)`.
    pub fn reviewer(&self, name: &str) -> Reviewer {
        Reviewer::new(&self.review_address, Some(&token_of(name)))
    }

    /// Runs a reviewer's command, which finds this daemon through the state folder.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.sandbox.run(&[arguments, &["--state-dir", "state"]].concat())
    }

    /// Starts `askfirst check` against this daemon.
    pub fn spawn_check(&self, arguments: &[&str]) -> Process {
        Process::spawn(self.sandbox.command(&["check", "--addr", &self.address]).args(arguments))
    }
}

impl Waiting {
    pub fn is_answered(&self) -> bool {
        self.0.is_finished()
    }

    #[track_caller]
    pub fn result(self) -> Result<Answer, Status> {
        block_on(self.0).unwrap()
    }

    #[track_caller]
    pub fn answer(self) -> Answer {
        self.result().unwrap()
    }

    /// Cancels the RPC, whether or not it has been answered.
    pub fn abandon(self) {
        self.0.abort();
    }

    /// Cancels the RPC, as a client that gives up does.
    #[track_caller]
    pub fn hang_up(self) {
        self.0.abort();
        assert!(block_on(self.0).is_err(), "the call had been answered");
    }
}

/// Waits until the daemon has logged where agents and reviewers connect.
#[track_caller]
fn addresses(process: &mut Process, log: impl Fn(&Process) -> String) -> (String, String) {
    eventually(|| {
        let running = process.is_running();
        let log = log(process);
        assert!(running, "the daemon did not start:\n{log}");
        let reviewers =
            word_after(&log, "reviewers connect at ").or(log.contains("no review listener").then(String::new));
        word_after(&log, "agents connect at ").zip(reviewers).ok_or(log)
    })
}

/// Reads only whole lines, because the log may be caught in the middle of one.
fn word_after(log: &str, marker: &str) -> Option<String> {
    let (line, _) = log.split_once(marker)?.1.split_once('\n')?;
    line.split(|c: char| c.is_whitespace() || c.is_control()).next().map(str::to_owned)
}
