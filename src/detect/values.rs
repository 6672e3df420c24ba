//! Where a secret that follows its name ends, and whether it is one at all.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    Care,
    plain::{after, part, span},
};
use crate::text::built_in_regex;

/// A mask, or a variable that is not likely to be a password that starts with `$`.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"^(?:\[[A-Z_]+\]|\$[A-Z_][A-Z0-9_]*|\$[0-9]|)$"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(concat!(
        r"(?i-u)^(?:\$[a-z_][a-z0-9_]*|\$\{[ -~]*\}|\$\([ -~]*\)|\{[ -~]*\}|<[ -~]*>|%[a-z_]+%?|[*x.?]+|your[-_ ][a-z_ -]*",
        r"|null|nil|none|undefined|true|false|yes|no|str|string|int|bool|any|required|optional|redacted|include|omit)$",
    ))
});

/// Whether the value only stands for a secret.
pub fn stands_in(value: &str, care: Care) -> bool {
    REFERENCE.is_match(value) || (care == Care::Guard && PLACEHOLDER.is_match(value))
}

pub struct Written {
    /// Without its quotes.
    pub range: Range<usize>,
    pub is_quoted: bool,
}

fn is_operator(c: char) -> bool {
    matches!(c, ';' | '|' | '&' | '<' | '>' | '(' | ')')
}

/// The value at `start`. It ends before anything that a shell could run, so that a mask hides no command.
pub fn read(text: &str, start: usize) -> Written {
    let rest = after(text, start);
    let quote = ["\"", "'", "\\\"", "\\'"].into_iter().find(|quote| rest.starts_with(quote));
    let start = start + quote.map_or(0, str::len);
    let (rest, mut end) = (after(text, start), text.len() - start);
    let mut is_escaped = false;
    for (place, c) in rest.char_indices() {
        let ahead = after(rest, place);
        let closes = match quote {
            Some(quote) => !is_escaped && ahead.starts_with(quote),
            None => {
                c.is_whitespace()
                    || is_operator(c)
                    || "\"'，。".contains(c)
                    || ahead.starts_with("\\\"")
                    || ahead.starts_with("\\'")
            }
        };
        if closes || matches!(c, '`' | '\n' | '\r') || ahead.starts_with("$(") || ahead.starts_with("${") {
            end = place;
            break;
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    let mut value = part(rest, 0..end);
    // The quote may close a string and not open one, as in `echo "token="; reboot; echo ""`.
    let is_loose = |c: char| c.is_whitespace() || c == '"' || c == '\'';
    if value.starts_with(is_operator) || (value.contains([';', '|', '&', '>']) && value.contains(is_loose)) {
        value = part(value, 0..span(value, |c| !is_operator(c) && !is_loose(c)));
    }
    if quote.is_none() {
        value = value.trim_end_matches([',', '.', '\\']);
        value = if value.contains(['{', '[']) { value } else { value.trim_end_matches(['}', ']']) };
    }
    Written { range: start..start + value.trim_end().len(), is_quoted: quote.is_some() }
}

/// Whether an unquoted value is an expression, or the next word of a sentence.
pub fn is_code_or_prose(name: &str, separator: &str, value: &str, rest: &str) -> bool {
    let is_path = |text: &str| text.chars().all(|c| c.is_alphabetic() || c == '_' || c == '.');
    let head = value.split('[').next().unwrap_or_default();
    let is_call = rest.starts_with('(') && value.chars().all(|c| c.is_alphanumeric() || "_.:!".contains(c));
    if is_call || (head != value && is_path(head)) {
        return true;
    }
    let ends_line = rest.is_empty() || rest.starts_with(['\n', '\r', '"', '\'']);
    is_path(value)
        && (value == name
            || separator.contains(" =")
            || separator.contains(":=")
            || (value.contains(['.', '_']) && Care::Guard.is_secret_name(value))
            || (!separator.contains('=') && !name.starts_with("--") && !ends_line))
}
