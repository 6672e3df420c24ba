//! The part of a card that a yes stands on. It depends only on the approval's revision, so a click can draw it again
//! to learn what its reviewer saw.

use serde_json::Value;

use super::blocks::Escaped;
use crate::{
    model::view::{CallView, View},
    text::{visible, visible_json},
};

/// With the rest of the card, these stay under 50 blocks and the 13,000 characters that Slack is said to take.
const MOST_BYTES: usize = 7000;
const MOST_SECTIONS: usize = 36;

#[derive(Default)]
pub struct Request {
    pub sections: Vec<Value>,
    pub is_cut: bool,
    bytes: usize,
    lines: Vec<String>,
}

impl Request {
    pub fn of(view: &View) -> Self {
        let mut request = Self::default();
        request.row("Warning", &view.warning);
        request.row(view.kind.label(), &view.title);
        request.row("Why it asks", &view.reason);
        request.end_section();
        request.row("Agent", if view.caller.agent.is_empty() { "(unnamed)" } else { &view.caller.agent });
        for (label, value) in view.facts() {
            request.row(label, value);
        }
        for (name, value) in &view.caller.context {
            request.row(&format!("Context {}", visible(name)), value);
        }
        request.end_section();
        if let Some(call) = view.call() {
            request.call(call);
        }
        for (number, step) in (1..).zip(view.steps()) {
            request.lines.push(format!("Step {number} of {}", view.steps().len()));
            request.step(step);
        }
        view.operations.iter().for_each(|operation| request.row("It", &operation.to_string()));
        view.fields.iter().for_each(|field| request.row("Fill in", &field.name));
        if view.is_external {
            request.row("External", "The agent will not run this. A reviewer supplies its result.");
        }
        request.end_section();
        request
    }

    fn call(&mut self, call: &CallView) {
        self.arguments(call);
        self.end_section();
        for change in &call.changes {
            let label = match (&change.old, &change.new) {
                (Some(_), Some(_)) => "Changed from what the agent sent",
                (Some(_), None) => "Removed from what the agent sent",
                (None, _) => "Added to what the agent sent",
            };
            self.row(label, &change.name);
        }
        self.row("Agent says", &call.note);
    }

    fn step(&mut self, step: &CallView) {
        self.row("Agent says", &step.note);
        if step.tool.is_empty() {
            self.row("Tool", "(none: this step lets no call through)");
        } else {
            self.row("Tool", &step.tool);
            self.row("Policy", &format!("{}, {} risk. {}", step.effect, step.risk, step.reason));
            self.arguments(step);
            step.open.iter().for_each(|name| self.row("Any value for", name));
        }
        self.end_section();
    }

    fn arguments(&mut self, CallView { arguments, .. }: &CallView) {
        self.lines.push(if arguments.is_empty() { "No arguments" } else { "Arguments" }.into());
        for (name, value) in arguments {
            let label = format!("• {}", visible(name));
            match value {
                Value::String(text) if reads_as_text(text) => self.row(&label, text),
                _ => self.lines.push(format!("{label}: {}", visible_json(&value.to_string()))),
            }
        }
    }

    /// Several lines stand behind a bar, so that none can pass for one of the card's own.
    fn row(&mut self, label: &str, value: &str) {
        if value.contains('\n') {
            self.lines.push(format!("{label}:"));
            self.lines.extend(value.split('\n').map(|line| format!("│ {}", visible(line))));
        } else if !value.is_empty() {
            self.lines.push(format!("{label}: {}", visible(value)));
        }
    }

    fn end_section(&mut self) {
        let lines = std::mem::take(&mut self.lines);
        if lines.is_empty() {
            return;
        }
        if self.bytes >= MOST_BYTES || self.sections.len() == MOST_SECTIONS {
            self.is_cut = true;
            return;
        }
        let text = Escaped::new(&lines.join("\n"), MOST_BYTES - self.bytes);
        self.is_cut |= text.is_cut;
        self.bytes += text.text.len();
        self.sections.push(text.section());
    }
}

/// Whether a string needs no quotes to be told from a number or to show its ends.
fn reads_as_text(text: &str) -> bool {
    !text.is_empty() && text.trim_matches(' ') == text && serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()
}
