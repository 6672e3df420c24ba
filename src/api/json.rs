//! Messages as the JSON API and `--json` write them.

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::proto::{self, approval::Subject as WireSubject};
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

/// JSON text that is written as it stands, since it can take many times its size once it is parsed.
#[derive(Serialize)]
#[serde(untagged)]
enum Text<'a> {
    Json(&'a RawValue),
    Other(Option<&'a str>),
}

impl<'a> Text<'a> {
    /// Empty text is null.
    fn value(text: &'a str) -> Self {
        serde_json::from_str(text).map_or(Self::Other(Some(text).filter(|text| !text.is_empty())), Self::Json)
    }

    fn object(text: &'a str) -> Self {
        Self::value(if text.is_empty() { "{}" } else { text })
    }
}

#[derive(Serialize)]
pub struct Approval<'a> {
    #[serde(flatten)]
    rest: Value,
    #[serde(flatten)]
    subject: Subject<'a>,
    effective_arguments: Text<'a>,
    result: Text<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Subject<'a> {
    Call(Option<Call<'a>>),
    Plan(Plan<'a>),
    Question(Value),
}

#[derive(Serialize)]
struct Call<'a> {
    #[serde(flatten)]
    rest: Value,
    arguments: Text<'a>,
}

#[derive(Serialize)]
struct Plan<'a> {
    #[serde(flatten)]
    rest: Value,
    steps: Vec<Step<'a>>,
}

#[derive(Serialize)]
struct Step<'a> {
    #[serde(flatten)]
    rest: Value,
    arguments: Text<'a>,
    changed_arguments: Text<'a>,
}

pub fn approval(approval: &proto::Approval) -> Approval<'_> {
    let route = |route: &proto::Route| json!({"name": route.name, "reviewers": route.reviewers, "quorum": route.quorum, "escalated": route.escalated});
    let edit =
        |edit: &proto::Edit| json!({"reviewer": edit.reviewer, "revision": edit.revision, "time": time(edit.time)});
    let outcome = |outcome: &proto::Outcome| {
        let (verdict, cause) = (word(outcome.verdict().as_str_name()), word(outcome.cause().as_str_name()));
        json!({"verdict": verdict, "cause": cause, "reason": outcome.reason, "time": time(outcome.time)})
    };
    let subject = match &approval.subject {
        Some(WireSubject::Call(subject)) => Subject::Call(Some(call(subject))),
        Some(WireSubject::Plan(subject)) => Subject::Plan(plan(subject, &approval.steps)),
        Some(WireSubject::Question(subject)) => Subject::Question(question(subject)),
        None => Subject::Call(None),
    };
    let rest = json!({
        "id": approval.id,
        "state": word(approval.state().as_str_name()),
        "risk": word(approval.risk().as_str_name()),
        "warning": Some(&approval.warning).filter(|warning| !warning.is_empty()),
        "reason": approval.reason,
        "operations": approval.operations,
        "votes": approval.votes.iter().map(vote).collect::<Vec<_>>(),
        "votes_needed": approval.votes_needed,
        "create_time": time(approval.create_time),
        "expire_time": time(approval.expire_time),
        "collect_time": time(approval.collect_time),
        "revision": approval.revision,
        "fields": approval.fields.iter().map(field).collect::<Vec<_>>(),
        "external": approval.external,
        "routes": approval.routes.iter().map(route).collect::<Vec<_>>(),
        "edits": approval.edits.iter().map(edit).collect::<Vec<_>>(),
        "outcome": approval.outcome.as_ref().map(outcome),
        "similar": approval.similar,
        "released_by": approval.released_by,
        "refused_before": approval.refused_before.as_ref().map(vote),
        "can_answer": approval.can_answer,
    });
    let effective_arguments = Text::object(&approval.effective_arguments_json);
    Approval { rest, subject, effective_arguments, result: Text::value(&approval.result_json) }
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

fn plan<'a>(plan: &'a proto::CheckPlanRequest, judgements: &'a [proto::StepJudgement]) -> Plan<'a> {
    let step = |(index, step): (usize, &'a proto::PlanStep)| {
        let judged = judgements.get(index);
        let rest = json!({
            "description": step.description,
            "tool": step.tool,
            "server": step.server,
            "open_arguments": step.open_arguments,
            "effect": judged.map(|judged| word(judged.effect().as_str_name())),
            "risk": judged.map(|judged| word(judged.risk().as_str_name())),
            "reason": judged.map(|judged| &judged.reason),
        });
        let changed_arguments = Text::value(judged.map_or("", |judged| &judged.arguments_json));
        Step { rest, arguments: Text::object(&step.arguments_json), changed_arguments }
    };
    let rest = json!({
        "title": plan.title,
        "agent": plan.agent,
        "session": plan.session,
        "user": plan.user,
        "cwd": plan.cwd,
        "workspace": plan.workspace,
        "home": plan.home,
        "context": plan.context,
    });
    Plan { rest, steps: plan.steps.iter().enumerate().map(step).collect() }
}

fn question(question: &proto::AskHumanRequest) -> Value {
    json!({"prompt": question.prompt, "agent": question.agent, "session": question.session, "user": question.user})
}

fn call(call: &proto::CheckToolCallRequest) -> Call<'_> {
    let rest = json!({
        "tool": call.tool,
        "server": call.server,
        "agent": call.agent,
        "session": call.session,
        "user": call.user,
        "cwd": call.cwd,
        "workspace": call.workspace,
        "home": call.home,
        "call_id": call.call_id,
        "note": call.note,
        "context": call.context,
    });
    Call { rest, arguments: Text::object(&call.arguments_json) }
}
