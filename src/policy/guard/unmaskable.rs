//! Finds what guards object to in JSON but cannot mask: text that spans two names or values, and text in base64.
//!
//! It reads the JSON in a fixed number of forms, none much longer than the JSON, so its time and memory are linear.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Scan, media};
use crate::{detect::is_secret_name, pattern::built_in_regex};

static STRING_OR_NUMBER: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#));

impl Scan<'_> {
    /// Searches the JSON that was `sent`, which the guards of `masking` have turned into `masked`.
    pub fn find_unmaskable(&mut self, sent: &str, masked: &Value, masking: &mut Scan) {
        let mut lines = String::with_capacity(sent.len());
        self.write_lines(masked, "", "\n", &mut lines);
        self.search(&lines, |guard| guard.detect(&lines, None).collect());
        // A pattern may expect `password: …` or `"salary": 1`. Detectors have already read each value with its name.
        if self.guards.iter().any(|guard| !guard.patterns.is_empty()) {
            lines.clear();
            self.write_lines(masked, "", ": ", &mut lines);
            for text in [lines, masking.mask_as_written(sent)] {
                self.search(&text, |guard| guard.match_patterns(&text).collect());
            }
        }
    }

    /// Writes each name, string and number on a line, and searches the base64 text that it meets on the way.
    /// `after_secret` stands between a secret's name and its value.
    fn write_lines(&mut self, value: &Value, name: &str, after_secret: &str, lines: &mut String) {
        if let Some(decoded) = media::encoded_text(name, value) {
            self.mask_once(&decoded, None);
        }
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::String(text) => lines.extend([text, "\n"]),
            Value::Number(number) => lines.extend([number.as_str(), "\n"]),
            Value::Array(items) => items.iter().for_each(|item| self.write_lines(item, name, after_secret, lines)),
            Value::Object(members) => {
                for (name, member) in members.iter().filter(|(name, member)| !media::is_media(name, member)) {
                    let has_text = matches!(member.get(0).unwrap_or(member), Value::String(_) | Value::Number(_));
                    lines.extend([name.as_str(), if has_text && is_secret_name(name) { after_secret } else { "\n" }]);
                    self.write_lines(member, name, after_secret, lines);
                }
            }
        }
    }

    /// Returns JSON in its sender's order and spacing, with each string and number masked, and no escapes or media.
    fn mask_as_written(&mut self, json: &str) -> String {
        let mask = |token: &Captures| {
            let (written, []) = token.extract();
            match serde_json::from_str::<String>(written) {
                Ok(text) if media::holds_media(&text) => "\"\"".into(),
                Ok(text) => format!("\"{}\"", self.text(&text, None).unwrap_or(text)),
                Err(_) => self.text(written, None).unwrap_or_else(|| written.into()),
            }
        };
        STRING_OR_NUMBER.replace_all(json, mask).into_owned()
    }
}
