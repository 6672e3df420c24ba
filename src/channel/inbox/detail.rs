//! All that a reviewer is shown of one request.

use serde_json::Value;

use super::shown::{Moment, Room, Text};
use crate::{
    call::{Arguments, Caller, Plan, PlanStep, Risk, Subject, canonical, parse_object, parse_value, patch, tool_name},
    policy::{Effect, Judgement, Route},
    review::{Approval, State},
};

/// A value with more parts than this is shown as JSON.
const MOST_PARTS: usize = 100;
const LONGEST_PATH: usize = 200;
const MOST_LISTED: usize = 50;

pub struct Detail {
    pub id: String,
    pub state: State,
    pub risk: Risk,
    pub kind: &'static str,
    pub title: Text,
    pub agent: Text,
    pub note: Text,
    pub warning: Text,
    pub reason: Text,
    pub operations: Vec<Text>,
    pub is_external: bool,
    pub arguments: Vec<Member>,
    pub changes: Vec<Change>,
    pub steps: Vec<Step>,
    pub result: Vec<Member>,
    pub facts: Vec<(Text, Text)>,
    pub routes: Vec<Text>,
    pub votes: Vec<Vote>,
    pub before: Vec<Earlier>,
    pub revision: u32,
    pub created: Moment,
    /// When it expires, or when it ended.
    pub end: Moment,
    pub is_cut: bool,
}

pub struct Member {
    pub name: Text,
    /// What tells `5` from `"5"`.
    pub kind: &'static str,
    pub value: Text,
}

pub struct Change {
    pub name: Text,
    pub old: Vec<Member>,
    pub new: Vec<Member>,
}

pub struct Step {
    pub description: Text,
    pub tool: Text,
    pub risk: Risk,
    pub asks: bool,
    pub is_changed: bool,
    pub reason: Text,
    pub arguments: Vec<Member>,
    pub open: Text,
}

pub struct Vote {
    pub reviewer: Text,
    pub approved: bool,
    pub reason: Text,
    pub time: Moment,
}

pub struct Earlier {
    pub tool: Text,
    pub summary: Text,
    pub verdict: String,
    pub time: Moment,
}

/// What kind of request it is, and what it is called.
pub fn heading(subject: &Subject) -> (&'static str, String) {
    match subject {
        Subject::Call(call) => ("call", call.name().into()),
        Subject::Plan(plan) if plan.title.is_empty() => ("plan", "Untitled plan".into()),
        Subject::Plan(plan) => ("plan", plan.title.clone()),
        Subject::Question(question) => ("question", question.prompt.clone()),
    }
}

pub fn end(approval: &Approval) -> Moment {
    approval.end_time.map_or_else(|| Moment::deadline(approval.expire_time()), Moment::past)
}

/// The arguments that would run. Empty for a plan or a question.
pub fn running(approval: &Approval) -> Arguments {
    match &approval.judgement.arguments {
        Some(json) => parse_object(json, usize::MAX).unwrap_or_default(),
        None => approval.subject.call().map(|call| call.arguments.clone()).unwrap_or_default(),
    }
}

pub fn result(approval: &Approval) -> Option<Value> {
    parse_value(approval.result.as_deref()?, usize::MAX).ok()
}

/// Whether a yes must bring values or a result with it.
pub fn lacks_values(approval: &Approval) -> bool {
    (approval.revision == 0 && !approval.judgement.fields.is_empty())
        || (approval.judgement.is_external() && approval.result.is_none())
}

impl Detail {
    pub fn new(approval: &Approval, whole: bool) -> Self {
        let room = &mut Room::new(whole);
        let Approval { subject, judgement, .. } = approval;
        let ((kind, title), running) = (heading(subject), running(approval));
        let warning = judgement.warning().unwrap_or_default();
        let operations = judgement.operations.as_deref().unwrap_or_default();
        let operations = operations.iter().take(room.items(operations.len(), MOST_LISTED));
        let route = |route: &Route| {
            let members: Vec<_> = route.members().map(String::as_str).collect();
            let who = match route.quorum {
                1 if members.is_empty() => "any reviewer".into(),
                quorum if members.is_empty() => format!("any {quorum} reviewers"),
                quorum => format!("{quorum} of {}", members.join(", ")),
            };
            let escalated = if route.escalated { ", escalated" } else { "" };
            Text::line(&format!("{who} ({} route{escalated})", route.name))
        };
        Self {
            id: approval.id.clone(),
            state: approval.state,
            risk: judgement.risk,
            kind,
            title: if kind == "question" { room.block(&title) } else { room.line(&title) },
            agent: room.line(&subject.caller().agent),
            warning: Text::sentence(&warning),
            reason: room.sentence(judgement.reason.trim_start_matches(&warning).trim_start()),
            operations: operations.filter(|it| *it != "calls the tool").map(|it| room.sentence(it)).collect(),
            is_external: judgement.is_external(),
            arguments: members(&running, room),
            steps: if let Subject::Plan(plan) = subject { steps(plan, judgement, room) } else { vec![] },
            result: match result(approval) {
                Some(Value::Object(values)) if !values.is_empty() => members(&values, room),
                other => other.iter().map(|value| member("", value, room)).collect(),
            },
            changes: subject.call().map(|call| changes(&call.arguments, &running, room)).unwrap_or_default(),
            note: room.block(subject.call().map_or("", |call| &call.note)),
            facts: facts(subject.caller(), room),
            routes: approval.routes.iter().map(route).collect(),
            votes: (approval.votes.iter())
                .map(|vote| Vote {
                    reviewer: Text::line(&vote.reviewer),
                    approved: vote.approved,
                    reason: Text::block(&vote.reason),
                    time: Moment::past(vote.time),
                })
                .collect(),
            before: (approval.before.iter())
                .map(|earlier| Earlier {
                    tool: Text::line(&earlier.tool),
                    summary: Text::line(&earlier.summary),
                    verdict: canonical(&earlier.verdict).trim_matches('"').replace('_', " "),
                    time: Moment::past(earlier.time),
                })
                .collect(),
            revision: approval.revision,
            created: Moment::past(approval.create_time),
            end: end(approval),
            is_cut: room.has_cut,
        }
    }

    pub fn is_pending(&self) -> bool {
        self.state == State::Pending
    }
}

fn facts(caller: &Caller, room: &mut Room) -> Vec<(Text, Text)> {
    let Caller { session, user, cwd, workspace, home, context, .. } = caller;
    let named = [("Session", session), ("User", user), ("Folder", cwd), ("Workspace", workspace), ("Home", home)];
    let named = named.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value));
    let context = context.iter().take(room.items(context.len(), MOST_LISTED));
    let all = named.chain(context.map(|(key, value)| (format!("context.{key}"), value)));
    all.map(|(name, value)| (room.line(&name), room.line(value))).collect()
}

fn steps(plan: &Plan, judgement: &Judgement, room: &mut Room) -> Vec<Step> {
    let step = |(step, judged): (&PlanStep, &Judgement)| Step {
        tool: room.line(&tool_name(&step.server, &step.tool)),
        risk: judged.risk,
        asks: judged.effect != Effect::Allow,
        reason: room.sentence(&judged.reason),
        arguments: match &judged.arguments {
            Some(json) => members(&parse_object(json, usize::MAX).unwrap_or_default(), room),
            None => members(&step.arguments, room),
        },
        is_changed: judged.arguments.is_some(),
        open: room.line(&step.open.join(", ")),
        description: room.block(&step.description),
    };
    plan.steps.iter().zip(&judgement.steps).map(step).collect()
}

fn changes(sent: &Arguments, running: &Arguments, room: &mut Room) -> Vec<Change> {
    let added = running.keys().filter(|name| !sent.contains_key(*name));
    let names: Vec<_> = sent.keys().filter(|name| sent.get(*name) != running.get(*name)).chain(added).collect();
    let shown = names.iter().take(room.items(names.len(), MOST_LISTED));
    let change = |name: &&String| {
        let mut side = |all: &Arguments| all.get(*name).iter().map(|value| member("", value, room)).collect();
        Change { old: side(sent), new: side(running), name: room.line(name) }
    };
    shown.map(change).collect()
}

/// Nested values get a row each, so that a command or a file inside a list is as readable as any other.
fn members(arguments: &Arguments, room: &mut Room) -> Vec<Member> {
    if arguments.len() > MOST_PARTS {
        return vec![Member { name: Text::default(), kind: "JSON", value: room.block(&canonical(arguments)) }];
    }
    let mut rows = Vec::new();
    for (name, value) in arguments {
        let (path, start) = (patch::inside("", name), rows.len());
        if !flatten(path.clone(), value, &mut rows) {
            rows.truncate(start);
            rows.push((path, value));
        }
    }
    rows.truncate(room.items(rows.len(), usize::MAX));
    rows.iter().map(|(path, value)| member(path, value, room)).collect()
}

/// Says whether the parts were few enough.
fn flatten<'a>(path: String, value: &'a Value, rows: &mut Vec<(String, &'a Value)>) -> bool {
    match value {
        _ if rows.len() >= MOST_PARTS || path.len() > LONGEST_PATH => false,
        Value::Object(members) if !members.is_empty() => {
            members.iter().all(|(name, member)| flatten(patch::inside(&path, name), member, rows))
        }
        Value::Array(items) if !items.iter().all(Value::is_number) => {
            items.iter().enumerate().all(|(index, item)| flatten(format!("{path}[{index}]"), item, rows))
        }
        _ => {
            rows.push((path, value));
            true
        }
    }
}

fn member(name: &str, value: &Value, room: &mut Room) -> Member {
    let (kind, value) = match value {
        Value::String(text) => (if text.is_empty() { "empty text" } else { "text" }, room.block(text)),
        Value::Number(number) => ("number", room.block(number.as_str())),
        other => ("JSON", room.block(&canonical(other))),
    };
    Member { name: room.line(name), kind, value }
}
