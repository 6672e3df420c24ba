//! What `--json` prints.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use crate::{
    call::parse_object,
    gate::Answer,
    server::proto::{self, approval::Subject},
    text::visible_json,
};

pub fn write_line(output: &mut impl Write, value: &Value) -> io::Result<()> {
    writeln!(output, "{}", visible_json(&value.to_string()))
}

/// An enum's value in lower case, without its prefix.
pub fn word(name: &str) -> String {
    let name = name.strip_prefix("APPROVAL_").unwrap_or(name);
    name.split_once('_').map_or(name, |(_, value)| value).to_ascii_lowercase()
}

pub fn object(text: &str) -> Value {
    parse_object(text, usize::MAX).map_or_else(|_| text.into(), Value::Object)
}

pub fn time(time: Option<prost_types::Timestamp>) -> Value {
    time.map(|time| time.to_string()).into()
}

pub fn offline_answer(answer: &Answer) -> Map<String, Value> {
    let fields = [
        ("effect", json!(answer.effect())),
        ("cause", json!(answer.cause)),
        ("risk", json!(answer.risk)),
        ("rule_ids", json!(answer.rule_ids)),
        ("reason", json!(answer.reason)),
    ];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

pub fn decision(response: &proto::CheckToolCallResponse) -> Value {
    json!({
        "verdict": word(response.verdict().as_str_name()),
        "cause": word(response.cause().as_str_name()),
        "reason": response.reason,
        "risk": word(response.risk().as_str_name()),
        "rule_ids": response.rule_ids,
        "approval_id": response.approval_id,
        "decision_id": response.decision_id,
        "policy_version": response.policy_version,
    })
}

pub fn approval(approval: &proto::Approval) -> Value {
    let vote = |vote: &proto::Vote| json!({"reviewer": vote.reviewer, "approved": vote.approved, "reason": vote.reason, "time": time(vote.time)});
    let (kind, subject) = match &approval.subject {
        Some(Subject::Call(subject)) => ("call", call(subject)),
        _ => ("call", Value::Null),
    };
    json!({
        "id": approval.id,
        "state": word(approval.state().as_str_name()),
        kind: subject,
        "risk": word(approval.risk().as_str_name()),
        "reason": approval.reason,
        "operations": approval.operations,
        "votes": approval.votes.iter().map(vote).collect::<Vec<_>>(),
        "votes_needed": approval.votes_needed,
        "create_time": time(approval.create_time),
        "expire_time": time(approval.expire_time),
        "collect_time": time(approval.collect_time),
        "effective_arguments": object(&approval.effective_arguments_json),
        "revision": approval.revision,
    })
}

fn call(call: &proto::CheckToolCallRequest) -> Value {
    json!({
        "tool": call.tool,
        "server": call.server,
        "arguments": object(&call.arguments_json),
        "agent": call.agent,
        "session": call.session,
        "user": call.user,
        "cwd": call.cwd,
        "workspace": call.workspace,
        "home": call.home,
        "call_id": call.call_id,
        "note": call.note,
        "context": call.context,
    })
}
