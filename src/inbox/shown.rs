//! Text as a page shows it. All that an agent wrote reaches a page as a [`Text`].

use std::fmt::{self, Write};

use askama::filters::{Escaper, Html, HtmlSafe};

use super::writing;
use crate::{
    call::canonical,
    model::view::{CallView, View},
    text::visible,
};

const LONGEST_LINE: usize = 200;
const LONGEST_SENTENCE: usize = 2000;
const LONGEST_VALUE: usize = 8000;
const MOST_LINES: usize = 200;
const PAGE_BYTES: usize = 100_000;
/// Markup can be twenty times as long as its text, so even a page that shows all has an end.
const WHOLE_PAGE_BYTES: usize = 16 << 20;
const LONGEST_EDITED: usize = 4 << 20;
const MEASURED_PART: usize = 64 << 10;

/// Escaped markup in which hidden characters are marked escapes.
#[derive(Default)]
pub struct Text {
    html: String,
    /// How many bytes were left out.
    pub omitted: usize,
}

impl HtmlSafe for Text {}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.html)?;
        if self.omitted > 0 { f.write_char('…') } else { Ok(()) }
    }
}

impl Text {
    fn new(text: &str, most: usize, keeps_lines: bool) -> Self {
        let (start, rest) = text.split_at(text.floor_char_boundary(most));
        let mut html = String::with_capacity(start.len());
        for (phrase, is_right_to_left) in writing::by_direction(start) {
            html.push_str(if is_right_to_left { r#"<bdi dir="rtl">"# } else { "" });
            for (part, is_joined) in writing::by_joining(phrase) {
                if is_joined {
                    _ = Html.write_escaped_str(&mut html, part)
                } else {
                    escape(part, keeps_lines, &mut html)
                }
            }
            html.push_str(if is_right_to_left { "</bdi>" } else { "" });
        }
        Self { html, omitted: rest.len() }
    }

    pub fn line(text: &str) -> Self {
        Self::new(text, LONGEST_LINE, false)
    }

    pub fn list(names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self::line(&names.into_iter().map(|name| name.as_ref().to_owned()).collect::<Vec<_>>().join(", "))
    }

    pub fn block(text: &str) -> Self {
        Self::new(text, LONGEST_VALUE, true)
    }

    /// A sentence of the daemon's own.
    pub fn sentence(text: &str) -> Self {
        Self::sentence_about(text, false)
    }

    /// The same, about a request that may have backticks of its own.
    pub fn sentence_about(text: &str, has_backticks: bool) -> Self {
        Self::new(text, LONGEST_SENTENCE, false).with_code(has_backticks)
    }

    /// Sets what is in backticks as code. Where some may be an agent's, they all stay, since they make a shell run things.
    fn with_code(self, may_be_agents: bool) -> Self {
        let (open, close) = match self.html.matches('`').count() {
            count if count % 2 == 1 => return self,
            count if may_be_agents && (count > 2 || self.omitted > 0) => ("<code>`", "`</code>"),
            _ => ("<code>", "</code>"),
        };
        let parts = self.html.split('`').zip([false, true].into_iter().cycle());
        let html = parts.flat_map(|(part, is_code)| if is_code { [open, part, close] } else { ["", part, ""] });
        Self { html: html.collect(), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.html.is_empty() && self.omitted == 0
    }
}

/// A line must not break after a flag's dashes, since `-- force` is another command than `--force`.
fn escape(text: &str, keeps_lines: bool, html: &mut String) {
    for (part, starts_flag) in writing::by_flags(text) {
        html.push_str(if starts_flag { r#"<span class="flag">"# } else { "" });
        mark_hidden(part, keeps_lines, html);
        html.push_str(if starts_flag { "</span>" } else { "" });
    }
}

fn mark_hidden(text: &str, keeps_lines: bool, html: &mut String) {
    let mut is_marking = false;
    for letter in text.split_inclusive(|_| true) {
        let shown = if keeps_lines && matches!(letter, "\n" | "\t") { letter.into() } else { visible(letter) };
        if is_marking != (shown != letter) {
            is_marking = !is_marking;
            html.push_str(if is_marking { "<mark>" } else { "</mark>" });
        }
        let _ = Html.write_escaped_str(&mut *html, &shown);
    }
    html.push_str(if is_marking { "</mark>" } else { "" });
}

/// Whether a sentence about the request may quote a backtick.
pub fn has_backticks(view: &View) -> bool {
    let in_call = |call: &CallView| call.tool.contains('`') || canonical(&call.arguments).contains('`');
    view.calls.iter().any(in_call) || view.facts().any(|(_, value)| value.contains('`'))
}

/// What is left of the room for one request.
pub struct Room {
    left: usize,
    /// The reviewer has asked to see all.
    is_whole: bool,
    pub has_cut: bool,
}

impl Room {
    pub fn new(is_whole: bool) -> Self {
        Self { left: if is_whole { WHOLE_PAGE_BYTES } else { PAGE_BYTES }, is_whole, has_cut: false }
    }

    fn take(&mut self, text: &str, most: usize, keeps_lines: bool) -> Text {
        // Short names stay readable after the room has run out.
        let most = if self.is_whole && self.fits(text, keeps_lines) { usize::MAX } else { most.min(self.left.max(40)) };
        let shown = Text::new(text, most, keeps_lines);
        self.left = self.left.saturating_sub(shown.html.len());
        self.has_cut |= shown.omitted > 0;
        shown
    }

    /// Measures the markup in parts, so that it is never all there if it is too long.
    fn fits(&self, mut text: &str, keeps_lines: bool) -> bool {
        let mut bytes = 0;
        while !text.is_empty() && bytes <= self.left {
            let part = Text::new(text, MEASURED_PART, keeps_lines);
            bytes += part.html.len();
            text = text.split_at(text.len() - part.omitted).1;
        }
        bytes <= self.left
    }

    pub fn line(&mut self, text: &str) -> Text {
        self.take(text, LONGEST_SENTENCE, false)
    }

    pub fn sentence(&mut self, text: &str, has_backticks: bool) -> Text {
        self.line(text).with_code(has_backticks)
    }

    /// One line of a file, whose tabs stay.
    pub fn code(&mut self, text: &str) -> Text {
        self.take(text, LONGEST_VALUE, !text.contains('\n'))
    }

    pub fn block(&mut self, text: &str) -> Text {
        let lines = text.match_indices('\n').nth(MOST_LINES).map_or(usize::MAX, |(end, _)| end);
        self.take(text, lines.min(LONGEST_VALUE), true)
    }

    /// How many of `count` items to show.
    pub fn items(&mut self, count: usize, most: usize) -> usize {
        let shown = match self.left {
            0 => 0,
            _ if self.is_whole => count,
            _ => count.min(most),
        };
        self.has_cut |= shown < count;
        shown
    }

    /// Whether a control may hold this text, which cannot be cut.
    pub fn holds(&mut self, text: &str) -> bool {
        let fits = text.len() <= self.left.min(if self.is_whole { LONGEST_EDITED } else { LONGEST_VALUE });
        self.left -= if fits { text.len() } else { 0 };
        fits
    }
}
