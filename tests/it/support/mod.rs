//! What the tests share. Everything here blocks, so that a test reads from top to bottom.

mod ballot;
mod browser;
mod call;
mod daemon;
mod eval;
mod gate;
mod plain_http;
mod process;
mod reviewer;
mod sandbox;
mod terminal;

use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

pub use ballot::{Ballot, Terms, no, reviewers, token_of, yes};
pub use browser::{Browser, Page};
pub use call::{Answer, Call, call};
pub use daemon::{Daemon, Waiting};
pub use eval::{assert_commands, assert_judged, eval};
pub use gate::{Plan, Question, plan_of, question};
pub use pb::{ApprovalState, Cause, Risk, Verdict};
pub use plain_http::{exchange, read_response, send_request};
pub use process::{Finished, Process};
pub use reviewer::Reviewer;
pub use sandbox::Sandbox;
pub use serde_json::{Value, json};
pub use terminal::Terminal;
pub use tonic::Code;
use tonic::transport::{Channel, Endpoint};

#[allow(clippy::all, clippy::restriction, dead_code, reason = "generated code")]
pub mod pb {
    tonic::include_proto!("askfirst.v1");
}

/// A way to spoil a request, and a word that its error must hold.
pub type Mistake<T> = (fn(&mut T), &'static str);

/// `lookup` is allowed, `shred` is denied, and every other tool asks.
pub const POLICY: &str = "allowed_tools = ['lookup']\nblocked_tools = ['shred']\n";

/// How long any wait may last. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

#[track_caller]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("no answer came")
}

/// Connects to an address as `serve` logs it: `HOST:PORT` or `unix:PATH`.
#[track_caller]
pub fn connect(address: &str) -> Channel {
    let uri = if address.starts_with("unix:") { address.to_owned() } else { format!("http://{address}") };
    block_on(Endpoint::from_shared(uri).unwrap().connect()).unwrap()
}

pub fn with_token<T>(message: T, token: Option<&str>) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    if let Some(token) = token {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    request
}

/// Polls until `probe` succeeds, and fails with its last complaint.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match probe() {
            Ok(value) => return value,
            Err(complaint) => assert!(Instant::now() < deadline, "gave up waiting: {complaint}"),
        }
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| holds().then_some(()).ok_or_else(|| what.to_owned()));
}

#[track_caller]
pub fn assert_mentions(text: &str, expected: &[&str]) {
    for part in expected {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

#[track_caller]
pub fn assert_omits(text: &str, unwanted: &[&str]) {
    for part in unwanted {
        assert!(!text.contains(part), "{part:?} must not be in:\n{text}");
    }
}

#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

#[track_caller]
pub fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"))
}

/// The RPC failed with `code`, and its message mentions `cause`.
#[track_caller]
pub fn assert_status<T: std::fmt::Debug>(result: Result<T, tonic::Status>, code: Code, cause: &str) {
    let is_expected = matches!(&result, Err(status) if status.code() == code && status.message().contains(cause));
    assert!(is_expected, "expected {code:?} about {cause:?}, got {result:?}");
}

/// Each policy is refused, with an error that holds the words beside it.
#[track_caller]
pub fn assert_refused(policies: &[(&str, &str)]) {
    for (policy, words) in policies {
        assert_mentions(&Sandbox::with_policy(policy).validate().assert_exit(1).stderr, &[words]);
    }
}

#[track_caller]
pub fn explained(policy: &str, tool: &str, arguments: &str) -> String {
    Sandbox::with_policy(policy).run(&["explain", "--policy", "policy.toml", tool, arguments]).assert_exit(0).stdout
}

/// The shape, with each `«part»` of it repeated.
pub fn repeated(shape: &str, count: usize) -> String {
    shape.split(['«', '»']).zip([1, count].into_iter().cycle()).map(|(part, times)| part.repeat(times)).collect()
}

pub fn sha256_hex(text: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}
