//! Draws a request for a person. Every line starts with the panel's own border, so that no value can pose as part of
//! the console.

use std::{fmt::Write, time::SystemTime};

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::terminal;
use crate::{
    cli::json::{object, word},
    server::proto::{self, ApprovalState, Risk, approval::Subject},
    text::{quoted, visible},
};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
const NOTICE: Style = AnsiColor::Yellow.on_default();
const LABEL_WIDTH: usize = 12;
const FOLDED_LINES: usize = 8;
const FOLDED_ENTRIES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Folded,
    Whole,
}

pub fn draw(approval: &proto::Approval, detail: Detail) -> String {
    let colour = risk_colour(approval.risk());
    let mut panel = Panel { text: String::new(), colour, width: terminal::width().clamp(40, 140), detail };
    let (badge, risk) = (colour.bold(), word(approval.risk().as_str_name()).to_uppercase());
    let _ = writeln!(panel.text, "{colour}╭─{colour:#} {badge}{risk} RISK{badge:#}");
    if let Some(Subject::Call(call)) = &approval.subject {
        panel.styled_row("Tool", &title(approval), BOLD);
        panel.row("Agent", if call.agent.is_empty() { "(unnamed)" } else { &call.agent });
        let facts = [("Session", &call.session), ("User", &call.user), ("Folder", &call.cwd)];
        let folders = [("Workspace", &call.workspace), ("Home", &call.home)];
        facts.iter().chain(&folders).for_each(|(label, text)| panel.row(label, text));
        panel.list("Context", call.context.iter().map(|(key, value)| format!("{key} = {value}")));
        panel.row("Agent says", &call.note);
    }
    panel.row("Why", &approval.reason);
    panel.list("It", approval.operations.iter().cloned());
    panel.list("Votes", approval.votes.iter().map(vote));
    panel.arguments(&approval.effective_arguments_json);
    let _ = writeln!(panel.text, "{colour}╰─{colour:#} {DIM}{} · {}{DIM:#}", standing(approval), visible(&approval.id));
    panel.text
}

/// One line, for a list.
pub fn summary(approval: &proto::Approval) -> String {
    let (colour, risk) = (risk_colour(approval.risk()), word(approval.risk().as_str_name()));
    let agent = match &approval.subject {
        Some(Subject::Call(call)) if !call.agent.is_empty() => format!(" from {}", quoted(&call.agent)),
        _ => String::new(),
    };
    let (id, tool, arguments) =
        (visible(&approval.id), quoted(&title(approval)), quoted(&approval.effective_arguments_json));
    format!("{id}  {colour}{risk:<8}{colour:#}  {:<13}  {tool}{agent} {arguments}", standing(approval))
}

pub fn outcome(approval: &proto::Approval) -> String {
    let (colour, text) = match approval.state() {
        ApprovalState::Approved => (AnsiColor::Green.on_default(), "Approved."),
        _ => (AnsiColor::Red.on_default(), "Refused."),
    };
    format!("{colour}{text}{colour:#}")
}

fn title(approval: &proto::Approval) -> String {
    match &approval.subject {
        Some(Subject::Call(call)) if call.server.is_empty() => call.tool.clone(),
        Some(Subject::Call(call)) => format!("{}/{}", call.server, call.tool),
        _ => String::new(),
    }
}

fn standing(approval: &proto::Approval) -> String {
    if approval.state() != ApprovalState::Pending {
        return word(approval.state().as_str_name());
    }
    let end = approval.expire_time.and_then(|time| SystemTime::try_from(time).ok());
    let left = end.and_then(|end| end.duration_since(SystemTime::now()).ok()).unwrap_or_default();
    format!("{} left", humantime::format_duration(std::time::Duration::from_secs(left.as_secs())))
}

fn vote(vote: &proto::Vote) -> String {
    let answer = if vote.approved { "approved" } else { "refused" };
    format!("{} {answer}{}{}", vote.reviewer, if vote.reason.is_empty() { "" } else { ": " }, vote.reason)
}

fn risk_colour(risk: Risk) -> Style {
    match risk {
        Risk::Low => AnsiColor::Green.on_default(),
        Risk::Medium => AnsiColor::Yellow.on_default(),
        Risk::High => AnsiColor::Red.on_default(),
        Risk::Critical | Risk::Unspecified => AnsiColor::Magenta.on_default(),
    }
}

struct Panel {
    text: String,
    colour: Style,
    width: usize,
    detail: Detail,
}

impl Panel {
    fn line(&mut self, content: std::fmt::Arguments) {
        let _ = writeln!(self.text, "{0}│{0:#} {content}", self.colour);
    }

    fn row(&mut self, label: &str, text: &str) {
        self.styled_row(label, text, Style::new());
    }

    fn styled_row(&mut self, label: &str, text: &str, style: Style) {
        if text.is_empty() {
            return;
        }
        let lines = wrap(&visible(text), self.width - LABEL_WIDTH - 3, true);
        self.folded("", "lines", FOLDED_LINES, lines, |panel, index, line| {
            let label = if index == 0 { label } else { "" };
            panel.line(format_args!("{DIM}{label:<LABEL_WIDTH$}{DIM:#}{style}{line}{style:#}"));
        });
    }

    fn list(&mut self, label: &str, entries: impl Iterator<Item = String>) {
        self.folded("", "entries", FOLDED_ENTRIES, entries.collect(), |panel, index, entry| {
            panel.row(if index == 0 { label } else { "" }, &entry);
        });
    }

    fn arguments(&mut self, json: &str) {
        let Value::Object(arguments) = object(json) else { return self.row("Arguments", json) };
        if arguments.is_empty() {
            return self.row("Arguments", "(none)");
        }
        self.line(format_args!("{DIM}Arguments{DIM:#}"));
        self.folded("  ", "arguments", FOLDED_ENTRIES, arguments.iter().collect(), |panel, _, (name, value)| {
            panel.argument(name, value);
        });
    }

    fn argument(&mut self, name: &str, value: &Value) {
        let is_plain =
            (1..=24).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(&b));
        let (name, room) = (if is_plain { name.to_owned() } else { Value::from(name).to_string() }, self.width - 9);
        let text = match value {
            Value::String(text) if is_unmistakable(text) => text.clone(),
            _ if value.to_string().len() + name.len() <= room => value.to_string(),
            _ => format!("{value:#}"),
        };
        let (name, lines) =
            (visible(&name), text.split('\n').flat_map(|line| wrap(&visible(line), room, false)).collect::<Vec<_>>());
        if let [line] = lines.as_slice()
            && name.width() + line.width() <= room
        {
            return self.line(format_args!("  {BOLD}{name}{BOLD:#}: {line}"));
        }
        self.folded("  ", "lines", FOLDED_LINES, wrap(&format!("{name}:"), room, false), |panel, _, line| {
            panel.line(format_args!("  {BOLD}{line}{BOLD:#}"));
        });
        self.folded("    ", "lines", FOLDED_LINES, lines, |panel, _, line| {
            panel.line(format_args!("    {DIM}┆{DIM:#} {line}"))
        });
    }

    fn folded<T>(&mut self, indent: &str, unit: &str, most: usize, items: Vec<T>, draw: impl Fn(&mut Self, usize, T)) {
        let hidden = if self.detail == Detail::Folded && items.len() > most + 1 { items.len() - most } else { 0 };
        let shown = items.len() - hidden;
        items.into_iter().take(shown).enumerate().for_each(|(index, item)| draw(self, index, item));
        if hidden > 0 {
            self.line(format_args!("{indent}{NOTICE}… {hidden} more {unit}; v shows all{NOTICE:#}"));
        }
    }
}

/// Whether text can go without quotes and still not be taken for a number, a list or other text.
fn is_unmistakable(text: &str) -> bool {
    let has_clear_ends = text.contains('\n') || (!text.is_empty() && text.trim() == text);
    has_clear_ends && serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()
}

/// Keeps every character, spaces too. Prose breaks between words where it can.
fn wrap(text: &str, width: usize, is_prose: bool) -> Vec<String> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for character in text.chars() {
        let columns = character.width().unwrap_or(1).max(1);
        if used + columns > width {
            let rest = line.rfind(' ').filter(|_| is_prose).map(|space| line.split_off(space + 1)).unwrap_or_default();
            used = rest.width();
            lines.push(std::mem::replace(&mut line, rest));
        }
        line.push(character);
        used += columns;
    }
    lines.push(line);
    lines
}
