//! The markup of one request's view, cut to the room that a page has.

use serde_json::Value;

use super::{
    diff::{self, File},
    shown::{Room, Text, has_backticks},
};
use crate::{
    call::{Arguments, canonical, patch},
    model::{
        State,
        diff::Diff,
        view::{CallView, Change, Kind, View},
    },
    operation::Summary,
    policy::Route,
};

/// A value with more parts than this is shown as JSON.
const MOST_PARTS: usize = 100;
const LONGEST_PATH: usize = 200;
const MOST_LISTED: usize = 50;
const LONGEST_HEADING: usize = 80;

/// A template takes the daemon's own words from `view`, and all that an agent wrote from the other fields.
pub struct Detail {
    pub view: View,
    pub title: Text,
    /// The title is too long for a heading.
    pub has_long_title: bool,
    pub agent: Text,
    pub note: Text,
    pub warning: Text,
    pub reason: Text,
    pub stop_reason: Text,
    pub operations: Vec<Text>,
    pub arguments: Values,
    pub changes: Vec<ChangeRow>,
    pub steps: Vec<Step>,
    pub result: Vec<Member>,
    pub facts: Vec<(Text, Text)>,
    pub routes: Vec<Text>,
    pub is_cut: bool,
    /// The reviewer has asked to see all.
    pub is_whole: bool,
}

/// A call's arguments, of which some may be shown as a diff.
#[derive(Default)]
pub struct Values {
    pub members: Vec<Member>,
    pub diff: Vec<File>,
}

pub struct Member {
    pub name: Text,
    /// This tells `5` from `"5"`.
    pub kind: &'static str,
    pub value: Text,
}

pub struct ChangeRow {
    pub name: Text,
    pub old: Option<Member>,
    pub new: Option<Member>,
}

pub struct Step {
    pub description: Text,
    pub tool: Text,
    pub reason: Text,
    pub arguments: Values,
    pub open: Text,
}

impl Detail {
    pub fn new(view: View, whole: bool) -> Self {
        let (room, call, has_backticks) = (&mut Room::new(whole), view.call(), has_backticks(&view));
        let operations = view.operations.iter().take(room.items(view.operations.len(), MOST_LISTED));
        Self {
            title: if view.kind == Kind::Question { room.block(&view.title) } else { room.line(&view.title) },
            has_long_title: view.title.chars().nth(LONGEST_HEADING).is_some() || view.title.contains('\n'),
            agent: room.line(&view.caller.agent),
            warning: Text::sentence(&view.warning),
            reason: room.sentence(&view.reason, has_backticks),
            stop_reason: Text::sentence_about(&view.stop_reason, has_backticks),
            operations: operations.map(|operation| room.sentence(&sentence(operation), has_backticks)).collect(),
            arguments: call.map(|call| values(&call.arguments, room)).unwrap_or_default(),
            steps: view.steps().iter().map(|it| step(it, room, has_backticks)).collect(),
            result: match &view.result {
                Some(Value::Object(values)) if !values.is_empty() => members(values, room),
                other => other.iter().map(|value| member("", value, room)).collect(),
            },
            changes: call.map(|call| changes(&call.changes, room)).unwrap_or_default(),
            note: room.block(call.map_or("", |call| &call.note)),
            facts: facts(&view, room),
            routes: view.routes.iter().map(route).collect(),
            is_cut: room.has_cut,
            is_whole: whole,
            view,
        }
    }

    pub fn is_pending(&self) -> bool {
        self.view.state == State::Pending
    }

    pub fn is(&self, kind: &str) -> bool {
        self.view.kind.to_string() == kind
    }
}

fn sentence(operation: &Summary) -> String {
    let words = operation.to_string();
    words.strip_prefix("step ").map_or_else(|| format!("It {words}"), |rest| format!("Step {rest}"))
}

fn route(route: &Route) -> Text {
    let members: Vec<_> = route.members().map(String::as_str).collect();
    let who = match route.quorum {
        1 if members.is_empty() => "any reviewer".into(),
        quorum if members.is_empty() => format!("any {quorum} reviewers"),
        quorum => format!("{quorum} of {}", members.join(", ")),
    };
    let who = if route.excludes_requester { format!("{who}, but not the requester") } else { who };
    Text::line(&format!("{who} ({} route{})", route.name, if route.escalated { ", escalated" } else { "" }))
}

fn facts(view: &View, room: &mut Room) -> Vec<(Text, Text)> {
    let context = view.caller.context.iter().take(room.items(view.caller.context.len(), MOST_LISTED));
    let named = view.facts().map(|(label, value)| (label.to_owned(), value));
    let all = named.chain(context.map(|(key, value)| (format!("context.{key}"), value.as_str())));
    all.map(|(name, value)| (room.line(&name), room.line(value))).collect()
}

fn step(step: &CallView, room: &mut Room, has_backticks: bool) -> Step {
    Step {
        tool: room.line(&step.tool),
        reason: room.sentence(&step.reason, has_backticks),
        arguments: values(&step.arguments, room),
        open: room.line(&step.open.join(", ")),
        description: room.block(&step.note),
    }
}

fn changes(changes: &[Change], room: &mut Room) -> Vec<ChangeRow> {
    let shown = changes.iter().take(room.items(changes.len(), MOST_LISTED));
    let row = |Change { name, old, new }: &Change| {
        let [old, new] = [old, new].map(|side| side.as_ref().map(|value| member("", value, room)));
        ChangeRow { old, new, name: room.line(name) }
    };
    shown.map(row).collect()
}

fn values(arguments: &Arguments, room: &mut Room) -> Values {
    let Some(diff) = Diff::of(arguments).filter(diff::can_be_drawn) else {
        return Values { members: members(arguments, room), diff: Vec::new() };
    };
    let others = arguments.iter().filter(|(name, _)| !diff.arguments.contains(&name.as_str()));
    let others = others.map(|(name, value)| (name.clone(), value.clone())).collect();
    Values { members: members(&others, room), diff: diff::files(&diff, room) }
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

/// Returns whether the parts were few enough.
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
