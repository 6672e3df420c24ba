//! Block Kit's pieces. All text is `plain_text`, in which Slack reads no markup, mention or link.

use serde_json::{Value, json};

/// Slack takes 3,000 characters in one text, and no character is shorter than a byte.
pub const LONGEST_TEXT: usize = 2900;

/// Text with Slack's three control characters escaped.
pub struct Escaped {
    pub text: String,
    pub is_cut: bool,
}

impl Escaped {
    /// Takes at most `most` bytes, and an ellipsis if that is not all.
    pub fn new(raw: &str, most: usize) -> Self {
        let (mut text, mut buffer) = (String::new(), [0; 4]);
        for character in raw.chars() {
            let written = match character {
                '&' => "&amp;",
                '<' => "&lt;",
                '>' => "&gt;",
                _ => character.encode_utf8(&mut buffer),
            };
            if text.len() + written.len() > most.min(LONGEST_TEXT) {
                return Self { text: text + "…", is_cut: true };
            }
            text.push_str(written);
        }
        Self { text, is_cut: false }
    }

    pub fn plain(&self) -> Value {
        json!({"type": "plain_text", "text": self.text, "emoji": false})
    }

    /// Expanded, so that no part waits behind "see more".
    pub fn section(&self) -> Value {
        json!({"type": "section", "text": self.plain(), "expand": true})
    }

    pub fn small_print(&self) -> Value {
        json!({"type": "context", "elements": [self.plain()]})
    }
}

pub fn text(raw: &str) -> Escaped {
    Escaped::new(raw, LONGEST_TEXT)
}
