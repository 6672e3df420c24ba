//! Draws a call, a plan or a question for a person.

use std::time::{Duration, SystemTime};

use anstyle::{AnsiColor, Style};
use serde_json::Value;

use super::frame::{BOLD, Detail, Frame, NOTICE, Panel};
use crate::{
    api::proto::{self, ApprovalState},
    call::{Arguments, Field, Risk, canonical, patch},
    cli::fields,
    model::{
        State, Vote,
        diff::Diff,
        view::{CallView, Change, Kind, View},
    },
    policy::{Effect, Route},
    text::{counted, quoted, visible},
};

pub fn draw(view: &View, detail: Detail) -> Panel {
    let mut frame =
        Frame::open(&format!("{} RISK", view.risk.to_string().to_uppercase()), risk_colour(view.risk), detail);
    frame.styled_row("Warning", &view.warning, AnsiColor::Red.on_default().bold());
    frame.styled_row(view.kind.label(), &view.title, BOLD);
    frame.row("Agent", if view.caller.agent.is_empty() { "(unnamed)" } else { &view.caller.agent });
    for (label, value) in view.facts() {
        frame.row(label, value);
    }
    frame.list("Context", view.caller.context.iter().map(|(key, value)| format!("{key} = {value}")));
    frame.row("Agent says", view.call().map_or("", |call| &call.note));
    frame.row("Why", &view.reason);
    frame.list("It", view.operations.iter().map(ToString::to_string));
    if view.votes_needed > 1 || view.routes.iter().any(|route| !route.reviewers.is_empty()) {
        frame.list("Routes", view.routes.iter().map(route));
    }
    frame.list("Edits", view.edits.iter().map(|edit| format!("{} made revision {}", edit.reviewer, edit.revision)));
    frame.list("Votes", view.votes.iter().map(vote));
    frame.row("Granted by", &view.released_by.join(", "));
    frame.styled_row("Not run", &view.stop_reason, NOTICE);
    if let Some(call) = view.call() {
        arguments(&mut frame, call);
    }
    // Steps are never folded away: each is a call that a yes lets through.
    for (number, planned) in (1..).zip(view.steps()) {
        frame.divide(&format!("Step {number} of {}", view.steps().len()));
        step(&mut frame, planned);
    }
    frame.list("Similar", view.similar.iter().filter(|_| view.state == State::Pending).cloned());
    frame.list("Fill in", view.fields.iter().map(field));
    if view.is_external {
        frame.styled_row("External", "The agent will not run this. A reviewer supplies its result.", NOTICE);
    }
    match &view.result {
        Some(Value::Object(answers)) if view.kind == Kind::Question => frame.members("Answers", answers),
        Some(result) => frame.row("Result", &result.to_string()),
        None => {}
    }
    let revision = if view.revision > 0 { format!(" · revision {}", view.revision) } else { String::new() };
    frame.close(&format!("{} · {}{revision}", status(view), view.id))
}

fn arguments(frame: &mut Frame, call: &CallView) {
    let lines = |Change { name, old, new }: &Change| {
        let [old, new] =
            [old, new].map(|side| Value::Object(side.iter().map(|it| (name.clone(), it.clone())).collect()));
        patch::changes(&old, &new)
    };
    frame.list("Changed", call.changes.iter().flat_map(lines));
    let Some(diff) = Diff::of(&call.arguments) else { return frame.members("Arguments", &call.arguments) };
    let others = call.arguments.iter().filter(|(name, _)| !diff.arguments.contains(&name.as_str()));
    let others: Arguments = others.map(|(name, value)| (name.clone(), value.clone())).collect();
    if !others.is_empty() {
        frame.members("Arguments", &others);
    }
    frame.diff(&diff);
}

fn step(frame: &mut Frame, step: &CallView) {
    frame.row("Agent says", &step.note);
    if step.tool.is_empty() {
        return frame.row("Tool", "(none: this step lets no call through)");
    }
    frame.styled_row("Tool", &step.tool, BOLD);
    let style = if step.effect == Effect::Allow { Style::new() } else { risk_colour(step.risk) };
    frame.styled_row("Policy", &format!("{}, {} risk. {}", step.effect, step.risk, step.reason), style);
    arguments(frame, step);
    frame.list("Open", step.open.iter().map(|name| format!("any value for `{name}`")));
}

fn field(field: &Field) -> String {
    let labels: Vec<_> = field.choices.iter().map(|choice| choice.label.as_str()).collect();
    let choices = if labels.is_empty() { String::new() } else { format!(": {}", labels.join(", ")) };
    format!("{} ({}{choices}) {}", field.name, fields::kind(&field.into()), field.description)
}

fn route(route: &Route) -> String {
    let reviewers = if route.reviewers.is_empty() { "any reviewers".to_owned() } else { route.reviewers.join(", ") };
    format!("{}: {} of {reviewers}{}", route.name, route.quorum, if route.escalated { " (escalated)" } else { "" })
}

fn vote(vote: &Vote) -> String {
    let answer = if vote.approved { "approved" } else { "refused" };
    format!("{} {answer}{}{}", vote.reviewer, if vote.reason.is_empty() { "" } else { ": " }, vote.reason)
}

/// The request in one line, for a list.
pub fn summary(view: &View) -> String {
    let (colour, risk, title) = (risk_colour(view.risk), view.risk.to_string(), quoted(&view.title));
    let from =
        if view.caller.agent.is_empty() { String::new() } else { format!(" from {}", quoted(&view.caller.agent)) };
    let subject = match view.call() {
        Some(call) => format!("{title}{from} {}", quoted(&canonical(&call.arguments))),
        None if view.kind == Kind::Plan => format!("plan {title}{from}, {}", counted(view.steps().len(), "step")),
        None => format!("question {title}{from}"),
    };
    let note = match view.state {
        State::Pending if view.votes_needed > 1 => format!(" ({})", shortfall(view.votes_needed, view.votes_counted)),
        _ if !view.stop_reason.is_empty() => format!(" ({})", visible(&view.stop_reason)),
        _ => String::new(),
    };
    let warning = if view.warning.is_empty() { "" } else { "may match a deny rule: " };
    format!("{}  {colour}{risk:<8}{colour:#}  {:<13}  {warning}{subject}{note}", visible(&view.id), status(view))
}

/// What an answer has led to.
pub fn outcome(state: ApprovalState) -> String {
    let (colour, text) = match state {
        ApprovalState::Approved => (AnsiColor::Green.on_default(), "Approved."),
        ApprovalState::Pending => (NOTICE, "Recorded, but not approved yet: it needs more votes."),
        _ => (AnsiColor::Red.on_default(), "Refused."),
    };
    format!("{colour}{text}{colour:#}")
}

/// This is a lower bound, because a vote that has been given may be of no use to the route that is still short.
pub fn shortfall(needed: usize, given: usize) -> String {
    format!("needs at least {}", counted(needed.saturating_sub(given).max(1), "more vote"))
}

fn status(view: &View) -> String {
    if view.state == State::Pending {
        time_left(Some(SystemTime::from(view.expire_time).into()))
    } else {
        view.status().into()
    }
}

pub fn time_left(end: Option<prost_types::Timestamp>) -> String {
    let Some(end) = end.and_then(|time| SystemTime::try_from(time).ok()) else { return "no end".to_owned() };
    let left = end.duration_since(SystemTime::now()).unwrap_or_default();
    format!("{} left", humantime::format_duration(Duration::from_secs(left.as_secs())))
}

fn risk_colour(risk: Risk) -> Style {
    match risk {
        Risk::Low => AnsiColor::Green.on_default(),
        Risk::Medium => AnsiColor::Yellow.on_default(),
        Risk::High => AnsiColor::Red.on_default(),
        Risk::Critical => AnsiColor::Magenta.on_default(),
    }
}

/// What to tell a reviewer whose yes has left the approval like this, if that yes was no vote.
pub fn unvoted(approval: &proto::Approval) -> Option<&'static str> {
    (approval.state() == ApprovalState::Pending && approval.votes.is_empty()).then_some(
        "Your change is applied, but it passes a limit, so you have not voted. Read the request and answer again.",
    )
}
