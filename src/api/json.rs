//! Messages as the JSON API and `--json` write them.

use serde_json::{Value, json};

use super::proto::{self, approval::Subject};
use crate::call::{parse_object, parse_value};

/// An enum's value in lower case, without its prefix.
pub fn word(name: &str) -> String {
    let name =
        name.strip_prefix("APPROVAL_").or(name.strip_prefix("FIELD_")).or(name.strip_prefix("RUN_")).unwrap_or(name);
    name.split_once('_').map_or(name, |(_, value)| value).to_ascii_lowercase()
}

pub fn object(text: &str) -> Value {
    parse_object(text, usize::MAX).map_or_else(|_| text.into(), Value::Object)
}

/// Empty text is null.
pub fn value(text: &str) -> Value {
    if text.is_empty() { Value::Null } else { parse_value(text, usize::MAX).unwrap_or_else(|_| text.into()) }
}

pub fn time(time: Option<prost_types::Timestamp>) -> Value {
    time.map(|time| time.to_string()).into()
}

pub fn approval(approval: &proto::Approval) -> Value {
    let route = |route: &proto::Route| json!({"name": route.name, "reviewers": route.reviewers, "quorum": route.quorum, "escalated": route.escalated});
    let edit =
        |edit: &proto::Edit| json!({"reviewer": edit.reviewer, "revision": edit.revision, "time": time(edit.time)});
    let outcome = |outcome: &proto::Outcome| {
        let (verdict, cause) = (word(outcome.verdict().as_str_name()), word(outcome.cause().as_str_name()));
        json!({"verdict": verdict, "cause": cause, "reason": outcome.reason, "time": time(outcome.time)})
    };
    let (kind, subject) = match &approval.subject {
        Some(Subject::Call(subject)) => ("call", call(subject)),
        Some(Subject::Plan(subject)) => ("plan", plan(subject, &approval.steps)),
        Some(Subject::Question(subject)) => ("question", question(subject)),
        None => ("call", Value::Null),
    };
    json!({
        "id": approval.id,
        "state": word(approval.state().as_str_name()),
        kind: subject,
        "risk": word(approval.risk().as_str_name()),
        "warning": Some(&approval.warning).filter(|warning| !warning.is_empty()),
        "reason": approval.reason,
        "operations": approval.operations,
        "votes": approval.votes.iter().map(vote).collect::<Vec<_>>(),
        "votes_needed": approval.votes_needed,
        "create_time": time(approval.create_time),
        "expire_time": time(approval.expire_time),
        "collect_time": time(approval.collect_time),
        "effective_arguments": object(&approval.effective_arguments_json),
        "revision": approval.revision,
        "fields": approval.fields.iter().map(field).collect::<Vec<_>>(),
        "external": approval.external,
        "result": value(&approval.result_json),
        "routes": approval.routes.iter().map(route).collect::<Vec<_>>(),
        "edits": approval.edits.iter().map(edit).collect::<Vec<_>>(),
        "outcome": approval.outcome.as_ref().map(outcome),
        "similar": approval.similar,
        "released_by": approval.released_by,
        "refused_before": approval.refused_before.as_ref().map(vote),
        "can_answer": approval.can_answer,
    })
}

pub fn stored_decision(decision: &proto::Decision) -> Value {
    let result = Some(decision.result()).filter(|result| *result != proto::RunResult::Unspecified);
    json!({
        "time": time(decision.time),
        "decision_id": decision.decision_id,
        "kind": decision.kind,
        "agent": decision.agent,
        "session": decision.session,
        "user": decision.user,
        "tool": decision.tool,
        "arguments": value(&decision.arguments),
        "verdict": word(decision.verdict().as_str_name()),
        "cause": word(decision.cause().as_str_name()),
        "reason": decision.reason,
        "rule_ids": decision.rule_ids,
        "approval_id": decision.approval_id,
        "grant_id": decision.grant_id,
        "votes": decision.votes.iter().map(vote).collect::<Vec<_>>(),
        "approved_by": decision.approved_by,
        "result": result.map(|result| word(result.as_str_name())),
        "daemon": decision.daemon,
        "policy_version": decision.policy_version,
    })
}

fn vote(vote: &proto::Vote) -> Value {
    let proto::Vote { reviewer, groups, approved, reason, .. } = vote;
    let time = time(vote.time);
    let mut json =
        json!({"reviewer": reviewer, "groups": groups, "approved": approved, "reason": reason, "time": time});
    if let Some(members) = json.as_object_mut().filter(|_| vote.uncounted) {
        members.insert("uncounted".into(), true.into());
    }
    json
}

fn field(field: &proto::Field) -> Value {
    let choice = |choice: &proto::Choice| json!({"label": choice.label, "description": choice.description});
    json!({
        "name": field.name,
        "type": word(field.r#type().max(proto::FieldType::String).as_str_name()),
        "description": field.description,
        "choices": field.choices.iter().map(choice).collect::<Vec<_>>(),
        "optional": field.optional,
    })
}

fn plan(plan: &proto::CheckPlanRequest, judgements: &[proto::StepJudgement]) -> Value {
    let step = |(index, step): (usize, &proto::PlanStep)| {
        let judged = judgements.get(index);
        json!({
            "description": step.description,
            "tool": step.tool,
            "server": step.server,
            "arguments": object(&step.arguments_json),
            "changed_arguments": judged.map(|judged| value(&judged.arguments_json)),
            "open_arguments": step.open_arguments,
            "effect": judged.map(|judged| word(judged.effect().as_str_name())),
            "risk": judged.map(|judged| word(judged.risk().as_str_name())),
            "reason": judged.map(|judged| &judged.reason),
        })
    };
    json!({
        "title": plan.title,
        "steps": plan.steps.iter().enumerate().map(step).collect::<Vec<_>>(),
        "agent": plan.agent,
        "session": plan.session,
        "user": plan.user,
        "cwd": plan.cwd,
        "workspace": plan.workspace,
        "home": plan.home,
        "context": plan.context,
    })
}

fn question(question: &proto::AskHumanRequest) -> Value {
    json!({"prompt": question.prompt, "agent": question.agent, "session": question.session, "user": question.user})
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
