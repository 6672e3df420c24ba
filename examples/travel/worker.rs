//! Does the external tool `check_fare`. It is a reviewer, so it runs apart from the agent, with its own token.

use std::env;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tonic::{Request, metadata::AsciiMetadataValue};

use crate::{
    gate::dial,
    pb::{
        ResolveApprovalRequest, WatchApprovalsRequest, approval::Subject, review_service_client::ReviewServiceClient,
    },
};

pub async fn run() -> Result<()> {
    let token = env::var("ASKFIRST_REVIEW_TOKEN").context("set ASKFIRST_REVIEW_TOKEN to the worker's token")?;
    let header: AsciiMetadataValue = format!("Bearer {token}").parse()?;
    let channel = dial("ASKFIRST_REVIEW_ADDR", "127.0.0.1:7411").await?;
    let mut reviews = ReviewServiceClient::with_interceptor(channel, move |mut request: Request<()>| {
        request.metadata_mut().insert("authorization", header.clone());
        Ok(request)
    });

    let mut changes = reviews.watch_approvals(WatchApprovalsRequest {}).await?.into_inner();
    eprintln!("waiting for fare checks");
    while let Some(approval) = changes.message().await?.and_then(|change| change.approval) {
        let is_fare_check = matches!(&approval.subject, Some(Subject::Call(call)) if call.tool == "check_fare");
        if !(is_fare_check && approval.external && approval.can_answer) {
            continue;
        }
        let answer = ResolveApprovalRequest { id: approval.id, revision: approval.revision, ..Default::default() };
        let answer = match look_up(&serde_json::from_str(&approval.effective_arguments_json)?) {
            Some(fare) => ResolveApprovalRequest { approve: true, result_json: fare.to_string(), ..answer },
            None => ResolveApprovalRequest { reason: "No flight goes there.".into(), ..answer },
        };
        // One approval that has just expired is no reason to stop.
        if let Err(status) = reviews.resolve_approval(answer).await {
            eprintln!("could not answer: {}", status.message());
        }
    }
    bail!("the daemon has gone")
}

fn look_up(trip: &Value) -> Option<Value> {
    match (trip["from"].as_str()?, trip["to"].as_str()?) {
        ("LIS", "OSL") => Some(json!({"flight": "XX204", "price": 189})),
        ("OSL", "LIS") => Some(json!({"flight": "XX205", "price": 174})),
        _ => None,
    }
}
