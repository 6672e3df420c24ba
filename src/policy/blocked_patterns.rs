//! `blocked_patterns`: plain text, searched for in every string of a call in one pass.

use aho_corasick::{AhoCorasick, BuildError};
use serde_json::Value;

use crate::{call::Arguments, text::fold};

/// The patterns as the policy writes them, and a searcher that ignores letter case and the amount of white space.
pub struct BlockedPatterns {
    pub written: Vec<String>,
    searcher: AhoCorasick,
}

impl BlockedPatterns {
    pub fn new(written: Vec<String>) -> Result<Self, BuildError> {
        let searcher = AhoCorasick::new(written.iter().map(|pattern| normalise(pattern)))?;
        Ok(Self { written, searcher })
    }

    /// Returns a pattern that the arguments hold, as the policy writes it.
    pub fn find(&self, arguments: &Arguments) -> Option<&str> {
        if self.written.is_empty() {
            return None;
        }
        arguments.values().find_map(|value| self.in_value(value))
    }

    fn in_value(&self, value: &Value) -> Option<&str> {
        match value {
            Value::String(text) => self.in_text(text),
            Value::Object(object) => self.find(object),
            Value::Array(items) => {
                let words = items.iter().filter_map(|item| item.as_str().or(item.as_number().map(|n| n.as_str())));
                let mut nested = items.iter().filter(|item| !item.is_string());
                self.in_text(&words.collect::<Vec<_>>().join(" ")).or_else(|| nested.find_map(|v| self.in_value(v)))
            }
            _ => None,
        }
    }

    fn in_text(&self, text: &str) -> Option<&str> {
        let found = self.searcher.find(&normalise(text))?;
        self.written.get(found.pattern().as_usize()).map(String::as_str)
    }
}

/// Drops letter case, and leaves one space for each run of white space.
fn normalise(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    for character in fold(text).chars() {
        if !character.is_whitespace() {
            normal.push(character);
        } else if !normal.ends_with(' ') {
            normal.push(' ');
        }
    }
    normal
}
