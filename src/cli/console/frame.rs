//! The frame around all that an agent wrote. Every line starts with the frame's own border, so that no value can pose
//! as part of the console.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::terminal;
use crate::{
    call::Arguments,
    model::diff::{Diff, Line, Mark},
    text::visible,
};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
const LABEL_WIDTH: usize = 12;
const FOLDED_LINES: usize = 8;
const FOLDED_ENTRIES: usize = 16;
const FOLDED_DIFF_LINES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Folded,
    Whole,
}

pub struct Frame {
    text: String,
    colour: Style,
    width: usize,
    detail: Detail,
    is_cut: bool,
}

/// A frame that is ready to print.
pub struct Panel {
    pub text: String,
    /// Some of it is folded away.
    pub is_cut: bool,
}

impl Frame {
    pub fn open(heading: &str, colour: Style, detail: Detail) -> Self {
        let text = format!("{colour}╭─{colour:#} {0}{heading}{0:#}\n", colour.bold());
        Self { text, colour, width: terminal::width().clamp(40, 140), detail, is_cut: false }
    }

    /// A frame for a part of a dialogue, where nothing is folded.
    pub fn dialogue(heading: &str) -> Self {
        Self::open(heading, Style::new(), Detail::Whole)
    }

    pub fn divide(&mut self, heading: &str) {
        let _ = writeln!(self.text, "{0}├─{0:#} {BOLD}{heading}{BOLD:#}", self.colour);
    }

    pub fn close(self, footer: &str) -> Panel {
        let text = format!("{}{1}╰─{1:#} {DIM}{2}{DIM:#}\n", self.text, self.colour, visible(footer));
        Panel { text, is_cut: self.is_cut }
    }

    fn line(&mut self, content: std::fmt::Arguments) {
        let _ = writeln!(self.text, "{0}│{0:#} {content}", self.colour);
    }

    pub fn row(&mut self, label: &str, text: &str) {
        self.styled_row(label, text, Style::new());
    }

    pub fn styled_row(&mut self, label: &str, text: &str, style: Style) {
        if text.is_empty() {
            return;
        }
        let lines = wrap(&visible(text), self.width - LABEL_WIDTH - 3, true);
        self.folded("", "lines", FOLDED_LINES, lines, |frame, index, line| {
            let label = if index == 0 { label } else { "" };
            frame.line(format_args!("{DIM}{label:<LABEL_WIDTH$}{DIM:#}{style}{line}{style:#}"));
        });
    }

    pub fn list(&mut self, label: &str, entries: impl Iterator<Item = String>) {
        self.folded("", "entries", FOLDED_ENTRIES, entries.collect(), |frame, index, entry| {
            frame.row(if index == 0 { label } else { "" }, &entry);
        });
    }

    pub fn members(&mut self, label: &str, arguments: &Arguments) {
        if arguments.is_empty() {
            return self.row(label, "(none)");
        }
        self.line(format_args!("{DIM}{label}{DIM:#}"));
        let draw = |frame: &mut Self, _, (name, value): (&String, _)| frame.argument(name, value);
        self.folded("  ", &label.to_lowercase(), FOLDED_ENTRIES, arguments.iter().collect(), draw);
    }

    /// The marks have a column of their own, so that no wrapped line can pose as a removed or an added one.
    pub fn diff(&mut self, diff: &Diff) {
        self.row("Diff of", &if diff.arguments.is_empty() { "its patch".into() } else { diff.arguments.join(", ") });
        let room = self.width - 9;
        let wrapped = |(mark, text): &Line| {
            let mark = *mark;
            wrap(&visible(text), room, false).into_iter().enumerate().map(move |(part, text)| (mark, part > 0, text))
        };
        let lines = diff.lines.iter().flat_map(wrapped).collect();
        self.folded("    ", "lines", FOLDED_DIFF_LINES, lines, |frame, _, (mark, is_continued, text)| {
            let (sign, style) = match mark {
                Mark::File | Mark::Heading => (' ', BOLD),
                Mark::Kept => (' ', Style::new()),
                Mark::Removed => ('-', AnsiColor::Red.on_default()),
                Mark::Added => ('+', AnsiColor::Green.on_default()),
            };
            let border = if is_continued {
                '↪'
            } else if matches!(mark, Mark::File | Mark::Heading) {
                '╡'
            } else {
                '┆'
            };
            frame.line(format_args!("  {style}{sign}{style:#} {DIM}{border}{DIM:#} {style}{text}{style:#}"));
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
        self.folded("  ", "lines", FOLDED_LINES, wrap(&format!("{name}:"), room, false), |frame, _, line| {
            frame.line(format_args!("  {BOLD}{line}{BOLD:#}"));
        });
        self.folded("    ", "lines", FOLDED_LINES, lines, |frame, _, line| {
            frame.line(format_args!("    {DIM}┆{DIM:#} {line}"))
        });
    }

    fn folded<T>(&mut self, indent: &str, unit: &str, most: usize, items: Vec<T>, draw: impl Fn(&mut Self, usize, T)) {
        let hidden = if self.detail == Detail::Folded && items.len() > most + 1 { items.len() - most } else { 0 };
        let shown = items.len() - hidden;
        items.into_iter().take(shown).enumerate().for_each(|(index, item)| draw(self, index, item));
        if hidden > 0 {
            self.is_cut = true;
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
