//! Draws a call, a plan or a question for a person.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use anstyle::{AnsiColor, Style};

use super::frame::{BOLD, Detail, Frame, NOTICE};
use crate::{
    api::proto::{self, ApprovalState, Effect, Risk, approval::Subject},
    call::{patch, tool_name},
    cli::{
        fields,
        json::{object, word},
    },
    text::{counted, quoted, visible},
};

pub fn draw(approval: &proto::Approval, detail: Detail) -> String {
    let heading = format!("{} RISK", word(approval.risk().as_str_name()).to_uppercase());
    let mut frame = Frame::open(&heading, risk_colour(approval.risk()), detail);
    frame.styled_row("Warning", &approval.warning, AnsiColor::Red.on_default().bold());
    match &approval.subject {
        Some(Subject::Call(call)) => {
            frame.styled_row("Tool", &tool_name(&call.server, &call.tool), BOLD);
            caller(&mut frame, [&call.agent, &call.session, &call.user]);
            place(&mut frame, [&call.cwd, &call.workspace, &call.home], &call.context);
            frame.row("Agent says", &call.note);
            ask_reasons(&mut frame, approval);
            let changes = patch::changes(&object(&call.arguments_json), &object(&approval.effective_arguments_json));
            frame.list("Changed", changes.into_iter());
            frame.members("Arguments", &approval.effective_arguments_json);
            frame.list("Fill in", approval.fields.iter().map(field));
            if approval.external {
                frame.styled_row("External", "The agent will not run this. A reviewer supplies its result.", NOTICE);
                frame.row("Result", &approval.result_json);
            }
        }
        Some(Subject::Plan(plan)) => {
            frame.styled_row("Plan", if plan.title.is_empty() { "(untitled)" } else { &plan.title }, BOLD);
            caller(&mut frame, [&plan.agent, &plan.session, &plan.user]);
            place(&mut frame, [&plan.cwd, &plan.workspace, &plan.home], &plan.context);
            ask_reasons(&mut frame, approval);
            // Steps are never folded away: each is a call that a yes lets through.
            for (index, planned) in plan.steps.iter().enumerate() {
                frame.divide(&format!("Step {} of {}", index + 1, plan.steps.len()));
                step(&mut frame, planned, approval.steps.get(index));
            }
        }
        Some(Subject::Question(question)) => {
            frame.styled_row("Question", &question.prompt, BOLD);
            caller(&mut frame, [&question.agent, &question.session, &question.user]);
            ask_reasons(&mut frame, approval);
            frame.list("Fill in", approval.fields.iter().map(field));
            if !approval.result_json.is_empty() {
                frame.members("Answers", &approval.result_json);
            }
        }
        None => ask_reasons(&mut frame, approval),
    }
    let revision = if approval.revision > 0 { format!(" · revision {}", approval.revision) } else { String::new() };
    frame.close(&format!("{} · {}{revision}", standing(approval), approval.id))
}

fn caller(frame: &mut Frame, [agent, session, user]: [&str; 3]) {
    frame.row("Agent", if agent.is_empty() { "(unnamed)" } else { agent });
    frame.row("Session", session);
    frame.row("User", user);
}

fn place(frame: &mut Frame, [cwd, workspace, home]: [&str; 3], context: &BTreeMap<String, String>) {
    frame.row("Folder", cwd);
    frame.row("Workspace", workspace);
    frame.row("Home", home);
    frame.list("Context", context.iter().map(|(key, value)| format!("{key} = {value}")));
}

/// Why a person is needed, and who.
fn ask_reasons(frame: &mut Frame, approval: &proto::Approval) {
    frame.row("Why", approval.reason.trim_start_matches(&approval.warning).trim_start());
    frame.list("It", approval.operations.iter().cloned());
    if approval.routes.iter().any(|route| route.quorum > 1 || !route.reviewers.is_empty()) || approval.votes_needed > 1
    {
        frame.list("Routes", approval.routes.iter().map(route));
    }
    frame.list("Votes", approval.votes.iter().map(vote));
}

fn step(frame: &mut Frame, step: &proto::PlanStep, judgement: Option<&proto::StepJudgement>) {
    frame.row("Agent says", &step.description);
    if step.tool.is_empty() {
        return frame.row("Tool", "(none: this step lets no call through)");
    }
    frame.styled_row("Tool", &tool_name(&step.server, &step.tool), BOLD);
    if let Some(judged) = judgement {
        let (effect, risk) = (word(judged.effect().as_str_name()), word(judged.risk().as_str_name()));
        let style = if judged.effect() == Effect::Allow { Style::new() } else { risk_colour(judged.risk()) };
        frame.styled_row("Policy", &format!("{effect}, {risk} risk. {}", judged.reason), style);
    }
    let running = judgement.map(|it| &it.arguments_json).filter(|it| !it.is_empty()).unwrap_or(&step.arguments_json);
    frame.list("Changed", patch::changes(&object(&step.arguments_json), &object(running)).into_iter());
    frame.members("Arguments", running);
    frame.list("Open", step.open_arguments.iter().map(|name| format!("any value for `{name}`")));
}

fn field(field: &proto::Field) -> String {
    let labels: Vec<_> = field.choices.iter().map(|choice| choice.label.as_str()).collect();
    let choices = if labels.is_empty() { String::new() } else { format!(": {}", labels.join(", ")) };
    format!("{} ({}{choices}) {}", field.name, fields::kind(field), field.description)
}

fn route(route: &proto::Route) -> String {
    let reviewers = if route.reviewers.is_empty() { "any reviewers".to_owned() } else { route.reviewers.join(", ") };
    format!("{}: {} of {reviewers}{}", route.name, route.quorum, if route.escalated { " (escalated)" } else { "" })
}

fn vote(vote: &proto::Vote) -> String {
    let answer = if vote.approved { "approved" } else { "refused" };
    format!("{} {answer}{}{}", vote.reviewer, if vote.reason.is_empty() { "" } else { ": " }, vote.reason)
}

/// One line, for a list.
pub fn summary(approval: &proto::Approval) -> String {
    let (colour, risk) = (risk_colour(approval.risk()), word(approval.risk().as_str_name()));
    let from = |agent: &str| if agent.is_empty() { String::new() } else { format!(" from {}", quoted(agent)) };
    let subject = match &approval.subject {
        Some(Subject::Call(call)) => {
            let tool = quoted(&tool_name(&call.server, &call.tool));
            format!("{tool}{} {}", from(&call.agent), quoted(&approval.effective_arguments_json))
        }
        Some(Subject::Plan(plan)) => {
            format!("plan {}{}, {}", quoted(&plan.title), from(&plan.agent), counted(plan.steps.len(), "step"))
        }
        Some(Subject::Question(question)) => format!("question {}{}", quoted(&question.prompt), from(&question.agent)),
        None => String::new(),
    };
    let is_open = approval.state() == ApprovalState::Pending;
    let votes =
        if is_open && approval.votes_needed > 1 { format!(" ({})", shortfall(approval)) } else { String::new() };
    let warning = if approval.warning.is_empty() { "" } else { "may match a deny rule: " };
    format!(
        "{}  {colour}{risk:<8}{colour:#}  {:<13}  {warning}{subject}{votes}",
        visible(&approval.id),
        standing(approval)
    )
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

/// A lower bound, because a vote that has been given may be of no use to the route that is still short.
pub fn shortfall(approval: &proto::Approval) -> String {
    let missing = (approval.votes_needed as usize).saturating_sub(approval.votes.len()).max(1);
    format!("needs at least {}", counted(missing, "more vote"))
}

fn standing(approval: &proto::Approval) -> String {
    match approval.state() {
        ApprovalState::Pending => time_left(approval.expire_time),
        state => word(state.as_str_name()),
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
        Risk::Critical | Risk::Unspecified => AnsiColor::Magenta.on_default(),
    }
}

/// What to tell a reviewer whose yes has left the approval like this, if that yes was no vote.
pub fn unvoted(approval: &proto::Approval) -> Option<&'static str> {
    (approval.state() == ApprovalState::Pending && approval.votes.is_empty()).then_some(
        "Your change is applied, but it passes a limit, so you have not voted. Read the request and answer again.",
    )
}
