//! The part of a card that a yes stands on. It depends only on the approval's revision, so a click can draw it again
//! to learn what its reviewer saw.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::blocks::Escaped;
use crate::{
    call::{Arguments, Call, Caller, Plan, Subject},
    detect::{MASK, MaskedObject, is_secret_name, mask_secrets, mask_sensitive},
    policy::{Judgement, WITHHELD},
    review::Approval,
    text::{visible, visible_json},
};

/// With the rest of the card, these stay under 50 blocks and the 13,000 characters that Slack is said to take.
const MOST_BYTES: usize = 7000;
const MOST_SECTIONS: usize = 36;

/// Why a card offers no Approve button.
#[derive(Clone, Copy)]
pub enum Obstacle {
    NeedsForm,
    CutOff,
    MaskHidesMore,
}

impl Obstacle {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::NeedsForm => "This request needs a form, so it cannot be approved from Slack.",
            Self::CutOff => "This card is cut off, so the request cannot be approved from Slack.",
            Self::MaskHidesMore => {
                "The masked text may hold more than a secret, so the request cannot be approved from Slack."
            }
        }
    }
}

#[derive(Default)]
pub struct Request {
    pub sections: Vec<Value>,
    pub is_masked: bool,
    pub obstacle: Option<Obstacle>,
    bytes: usize,
    lines: Vec<String>,
}

impl Request {
    pub fn of(approval: &Approval) -> Self {
        let (mut request, judgement) = (Self::default(), &approval.judgement);
        if !judgement.fields.is_empty() || judgement.is_external() {
            request.obstacle = Some(Obstacle::NeedsForm);
        }
        let warning = judgement.warning().unwrap_or_default();
        request.row("Warning", &warning);
        match &approval.subject {
            Subject::Call(call) => request.row("Tool", &call.name()),
            Subject::Plan(plan) => request.row("Plan", if plan.title.is_empty() { "(untitled)" } else { &plan.title }),
            Subject::Question(question) => request.row("Question", &question.prompt),
        }
        request.row("Why it asks", judgement.reason.trim_start_matches(&warning).trim_start());
        request.end_section();
        request.caller(approval.subject.caller());
        match &approval.subject {
            Subject::Call(call) => request.call(approval, call),
            Subject::Plan(plan) => request.steps(approval, plan),
            Subject::Question(_) => {}
        }
        judgement.operations.iter().flatten().for_each(|operation| request.row("It", operation));
        judgement.fields.iter().for_each(|field| request.row("Fill in", &field.name));
        if judgement.is_external() {
            request.row("External", "The agent will not run this. A reviewer supplies its result.");
        }
        request.end_section();
        request
    }

    fn caller(&mut self, Caller { agent, session, user, cwd, workspace, home, context }: &Caller) {
        self.row("Agent", if agent.is_empty() { "(unnamed)" } else { agent });
        let rows = [("Session", session), ("User", user), ("Folder", cwd), ("Workspace", workspace), ("Home", home)];
        rows.into_iter().for_each(|(label, value)| self.row(label, value));
        for (name, value) in context {
            self.is_masked |= is_secret_name(name);
            let label = format!("Context {}", self.line(name));
            self.row(&label, if is_secret_name(name) { MASK } else { value });
        }
        self.end_section();
    }

    fn call(&mut self, approval: &Approval, sent: &Call) {
        let Ok(running) = approval.running(sent) else { return self.obstruct(Obstacle::CutOff) };
        self.arguments(&running.arguments);
        self.end_section();
        // A name can hold what a guard masked, too.
        let redacted = approval.judgement.redact(&approval.subject);
        let sent_names = redacted.call().into_iter().flat_map(|call| call.arguments.keys());
        let names: BTreeSet<_> = sent_names.chain(running.arguments.keys()).collect();
        for name in names.into_iter().filter(|name| sent.arguments.get(*name) != running.arguments.get(*name)) {
            let label = match (sent.arguments.contains_key(name), running.arguments.contains_key(name)) {
                (true, true) => "Changed from what the agent sent",
                (true, false) => "Removed from what the agent sent",
                (false, _) => "Added to what the agent sent",
            };
            self.row(label, name);
        }
        self.agent_says(&approval.judgement, &sent.note);
    }

    /// Guards do not read these words, which may well repeat what was masked.
    fn agent_says(&mut self, judgement: &Judgement, words: &str) {
        let is_withheld = !words.is_empty() && judgement.with_steps().any(|it| it.redacted.is_some());
        self.row("Agent says", if is_withheld { WITHHELD } else { words });
    }

    fn steps(&mut self, approval: &Approval, plan: &Plan) {
        for (index, step) in plan.steps.iter().enumerate() {
            self.lines.push(format!("Step {} of {}", index + 1, plan.steps.len()));
            self.agent_says(&approval.judgement, &step.description);
            match plan.call(step) {
                None => self.row("Tool", "(none: this step lets no call through)"),
                Some(call) => {
                    self.row("Tool", &call.name());
                    let judged = approval.judgement.steps.get(index);
                    if let Some(judged) = judged {
                        self.row("Policy", &format!("{}, {} risk. {}", judged.effect, judged.risk, judged.reason));
                    }
                    let rewritten = judged.and_then(|judged| judged.arguments.as_deref());
                    match rewritten.map_or(Ok(call.clone()), |json| call.with_arguments(json)) {
                        Ok(running) => self.arguments(&running.arguments),
                        Err(_) => self.obstruct(Obstacle::CutOff),
                    }
                    step.open.iter().for_each(|name| self.row("Any value for", name));
                }
            }
            self.end_section();
        }
    }

    fn arguments(&mut self, arguments: &Arguments) {
        self.lines.push(if arguments.is_empty() { "No arguments" } else { "Arguments" }.into());
        if arguments.values().any(mask_hides_more) {
            self.obstruct(Obstacle::MaskHidesMore);
        }
        let Value::Object(masked) = json!(MaskedObject(arguments)) else { return self.obstruct(Obstacle::CutOff) };
        self.is_masked |= masked != *arguments;
        for (name, value) in &masked {
            let label = format!("• {}", self.line(name));
            match value {
                Value::String(text) if reads_as_text(text) => self.lines.push(labelled(&label, text)),
                _ => self.lines.push(format!("{label}: {}", visible_json(&value.to_string()))),
            }
        }
    }

    fn line(&mut self, text: &str) -> String {
        visible(&self.masked(text)).into_owned()
    }

    fn masked(&mut self, text: &str) -> String {
        let masked = mask_sensitive(text);
        self.is_masked |= masked != text;
        masked.into_owned()
    }

    fn row(&mut self, label: &str, value: &str) {
        if !value.is_empty() {
            let value = self.masked(value);
            self.lines.push(labelled(label, &value));
        }
    }

    fn end_section(&mut self) {
        let lines = std::mem::take(&mut self.lines);
        if lines.is_empty() {
            return;
        }
        if self.bytes >= MOST_BYTES || self.sections.len() == MOST_SECTIONS {
            return self.obstruct(Obstacle::CutOff);
        }
        let text = Escaped::new(&lines.join("\n"), MOST_BYTES - self.bytes);
        if text.is_cut {
            self.obstruct(Obstacle::CutOff);
        }
        self.bytes += text.text.len();
        self.sections.push(text.section());
    }

    fn obstruct(&mut self, obstacle: Obstacle) {
        self.obstacle.get_or_insert(obstacle);
    }
}

/// Several lines stand behind a bar, so that none can pass for one of the card's own.
fn labelled(label: &str, value: &str) -> String {
    if value.contains('\n') {
        value.split('\n').fold(format!("{label}:"), |text, line| text + "\n│ " + &visible(line))
    } else {
        format!("{label}: {}", visible(value))
    }
}

/// Whether a string needs no quotes to be told from a number or to show its ends.
fn reads_as_text(text: &str) -> bool {
    !text.is_empty() && text.trim_matches(' ') == text && serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()
}

/// `TOKEN="$(other command)"` is masked like any token, and a reviewer would not see what it runs.
fn mask_hides_more(value: &Value) -> bool {
    let syntax = |text: &str| text.matches(|c: char| c.is_whitespace() || "$`;|&<>(){}*'\"\\".contains(c)).count();
    match value {
        Value::String(text) => syntax(text) != syntax(&mask_secrets(text)),
        Value::Array(items) => items.iter().any(mask_hides_more),
        Value::Object(members) => members.values().any(mask_hides_more),
        _ => false,
    }
}
