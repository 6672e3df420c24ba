//! The daemon's memory under heavy loads with default settings, and what those loads do to a small check.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::json;
use tokio::{
    runtime::Builder,
    task::{JoinSet, spawn_blocking},
};
use tonic::{Status, transport::Channel};

use crate::{
    load::Load,
    pb::{self, gate_service_client::GateServiceClient, review_service_client::ReviewServiceClient},
    protocol::http_client,
    server::{Server, TOKEN},
    usage::mebibytes,
    waiting::{agents, as_owner},
    workload::{CWD, HOME, Rules},
};

const POLICY: &str = "include = ['preset:recommended']
guard = [{ id = 'mail', on = ['result'], detect = ['email', 'secret'], effect = 'mask' }]";
const SMALL_CHECKS: Load = Load { clients: 1, pace: Some(Duration::from_millis(5)), length: Duration::from_secs(12) };
const REVIEWERS: usize = 8;

#[derive(Clone)]
enum Request {
    /// A tool and its arguments. A call that asks waits until the load ends.
    Call(&'static str, String),
    /// The arguments of a `Write` that is sent as JSON.
    WriteOverHttp(String),
    Result(String),
}

/// Each load with its name, and each of its requests with the number of clients that keep sending it on one connection.
fn loads() -> Vec<(&'static str, Vec<(usize, Request)>)> {
    let rows =
        |row: &str, bytes: usize| format!(r#"{{"rows":[{}0]}}"#, format!("{row},").repeat(bytes / (row.len() + 1)));
    let command = |part: &str, bytes: usize| {
        Request::Call("Bash", json!({"command": part.repeat(bytes / part.len())}).to_string())
    };
    let line = "fn main() { println!(\"a line of a source file, with a call in it\"); }\n";
    let content = line.repeat(10_000_000 / line.len());
    let file = |content: String| json!({"file_path": "big.rs", "content": content}).to_string();
    let (write, over_http) = (Request::Call("Write", file(content.clone())), Request::WriteOverHttp(file(content)));
    let long_rows = Request::Call("Write", rows(&format!(r#"{{"a":"{}"}}"#, "b".repeat(450)), 10_000_000));
    let query = json!({"query": format!("INSERT INTO t VALUES {}(1)", "(1),".repeat(124_000))});
    let query = Request::Call("execute_query", query.to_string());
    let row = r#"{"id":1234567,"name":"A customer","mail":"a@b.example","city":"Berlin","total":120.5,"state":"paid","note":"Left at the door"}"#;
    let (result, objects) =
        (Request::Result(rows(row, 10_000_000)), Request::Call("ship", rows(r#"{"a":1}"#, 175_000)));
    let (words, folders) = (command("a ", 170_000), command("cd a; cat *a*; ", 15_000));
    let small = Request::Call("ship", String::new());
    let large = [&write, &over_http, &long_rows, &result].map(|request| (1, request.clone()));
    let large =
        [&large[..], &[(20, objects.clone()), (2, words.clone()), (2, query.clone()), (2, folders.clone())]].concat();
    vec![
        ("None", vec![]),
        ("8 calls with 4 MB of small objects", vec![(8, Request::Call("ship", rows(r#"{"a":1}"#, 4_000_000)))]),
        ("100 calls with the most small objects that fit", vec![(100, objects.clone())]),
        ("8 writes of 10 MB, half over HTTP", vec![(4, write.clone()), (4, over_http.clone())]),
        ("8 calls with 10 MB in the most objects that fit", vec![(8, long_rows.clone())]),
        ("8 writes of 10 MB of hidden characters", vec![(8, Request::Call("Write", file("\x7f".repeat(10_000_000))))]),
        ("4 tool results of 10 MB, with an address to mask in each row", vec![(4, result.clone())]),
        ("8 commands of 85,000 words", vec![(8, words.clone())]),
        ("8 queries of 500,000 signs", vec![(8, query.clone())]),
        ("8 commands of 15 KB of `cd a; cat *a*`", vec![(8, folders.clone())]),
        ("A mix of the costly ones", large.clone()),
        ("15,000 small calls that ask", vec![(15_000, small.clone())]),
        ("That mix with 4,000 small calls", [&large[..], &[(4000, small.clone())]].concat()),
        ("That mix with 10,000 small calls on 1,000 connections", [&large[..], &vec![(10, small); 1000]].concat()),
    ]
}

/// Runs the loads whose names hold `only`.
pub async fn run(only: &str) -> Result<()> {
    let rules = Rules::new(20);
    println!("\n| Load | Peak MiB | MiB after | A small check's p50 and p99 in ms | Answers |\n|---|---|---|---|---|");
    for (name, load) in loads().into_iter().filter(|(name, _)| name.contains(only)) {
        let server = Server::askfirst(&format!("{POLICY}\n{}", rules.toml()), &rules.calls(), &[]).await?;
        // The small checks have a thread of their own, so that the load's client does not delay them.
        let server = Arc::new(server);
        let probed = server.clone();
        let small = spawn_blocking(move || {
            Builder::new_current_thread().enable_all().build()?.block_on(SMALL_CHECKS.on(&probed))
        });
        let answers = send_all(&server, load).await?;
        let (small, peak) = (small.await??, mebibytes(server.process.id(), "VmHWM")?);
        tokio::time::sleep(Duration::from_secs(5)).await;
        let (after, [p50, p99]) =
            (mebibytes(server.process.id(), "VmRSS")?, [small.p50, small.p99].map(|it| it / 1000.0));
        println!("| {name} | {peak:.0} | {after:.0} | {p50:.1}, {p99:.1} | {answers:?} |");
    }
    Ok(())
}

/// Returns how often each answer came. Reviewers are at work meanwhile.
async fn send_all(server: &Server, load: Vec<(usize, Request)>) -> Result<BTreeMap<String, usize>> {
    let (end, mut clients) = (Instant::now() + SMALL_CHECKS.length, JoinSet::new());
    for (count, request) in load {
        let agents = agents(server).await?.max_decoding_message_size(usize::MAX);
        for _ in 0..count {
            clients.spawn(keep_sending(agents.clone(), server.address, request.clone(), clients.len(), end));
        }
    }
    let reviews = ReviewServiceClient::connect(format!("http://{}", server.second_address)).await?;
    while Instant::now() < end {
        review(reviews.clone(), server.second_address).await?;
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    let mut counts = BTreeMap::new();
    for answer in clients.join_all().await.into_iter().flatten() {
        *counts.entry(answer).or_default() += 1;
    }
    Ok(counts)
}

async fn keep_sending(
    mut agents: GateServiceClient<Channel>,
    address: SocketAddr,
    request: Request,
    number: usize,
    end: Instant,
) -> Vec<String> {
    let mut answers = Vec::new();
    while Instant::now() < end {
        let wait = end.saturating_duration_since(Instant::now());
        let verdict = match request.clone() {
            Request::WriteOverHttp(arguments) => {
                let wait = wait.as_secs_f32();
                let call = format!(
                    r#"{{"tool":"Write","agent":"Write","session":"{number}","wait":"{wait:.3}s","arguments":{arguments}}}"#
                );
                check_over_http(address, call).await
            }
            Request::Call(tool, arguments_json) => {
                let (session, cwd, home) = (number.to_string(), CWD.into(), HOME.into());
                let call = pb::CheckToolCallRequest {
                    tool: tool.into(),
                    agent: tool.into(),
                    arguments_json,
                    session,
                    cwd,
                    home,
                    wait: wait.try_into().ok(),
                    ..Default::default()
                };
                agents.check_tool_call(call).await.map(|it| it.get_ref().verdict())
            }
            Request::Result(text) => {
                let content = pb::CheckContentRequest {
                    stage: pb::Stage::Result.into(),
                    text,
                    is_json: true,
                    ..Default::default()
                };
                agents.check_content(content).await.map(|it| it.get_ref().verdict())
            }
        };
        if verdict.is_err() || verdict.as_ref().is_ok_and(|it| *it == pb::Verdict::Pending) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        answers.push(verdict.map_or_else(|status| format!("{:?}", status.code()), |verdict| format!("{verdict:?}")));
    }
    answers
}

async fn check_over_http(address: SocketAddr, call: String) -> Result<pb::Verdict, Status> {
    let client = http_client().map_err(|error| Status::unknown(error.to_string()))?;
    let request = client.post(format!("http://{address}/api/v1/check")).header("content-type", "application/json");
    match request.body(call).send().await.map(|answer| answer.status().as_u16()) {
        Ok(200) => Ok(pb::Verdict::Allow),
        Ok(409) => Ok(pb::Verdict::Pending),
        Ok(429) => Err(Status::resource_exhausted("")),
        other => Err(Status::unknown(format!("{other:?}"))),
    }
}

/// Lists approvals as a client with default limits does. All reviewers open the first write at once, and one approves it.
async fn review(mut reviews: ReviewServiceClient<Channel>, address: SocketAddr) -> Result<()> {
    reviews.list_approvals(as_owner(pb::ListApprovalsRequest::default())?).await?;
    let writes = pb::ListApprovalsRequest { agent: "Write".into(), ..Default::default() };
    let Some(pb::Approval { id, .. }) = reviews.list_approvals(as_owner(writes)?).await?.into_inner().approvals.pop()
    else {
        return Ok(());
    };
    let open = async |reviewer: usize| -> Result<()> {
        if reviewer.is_multiple_of(2) {
            let mut reviews = reviews.clone().max_decoding_message_size(usize::MAX);
            reviews.get_approval(as_owner(pb::GetApprovalRequest { id: id.clone() })?).await?;
        } else {
            http_client()?
                .get(format!("http://{address}/api/v1/approvals/{id}"))
                .bearer_auth(TOKEN)
                .send()
                .await?
                .bytes()
                .await?;
        }
        Ok(())
    };
    // Some are refused, since there is no room for all those answers at once.
    join_all((0..REVIEWERS).map(open)).await;
    reviews.resolve_approval(as_owner(pb::ResolveApprovalRequest { id, approve: true, ..Default::default() })?).await?;
    Ok(())
}
