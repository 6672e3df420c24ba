//! Matches tool names: exactly to allow, and in any letter case and on any server to deny or ask.

use std::borrow::Cow;

use super::{Glob, Side};
use crate::{call::Call, text::fold};

/// The name of a call's tool, in the forms that patterns compare.
pub struct ToolName<'a> {
    /// This is `tool` or `server/tool`, as it was sent.
    pub exact: Cow<'a, str>,
    folded: String,
}

impl<'a> ToolName<'a> {
    pub fn of(call: &'a Call) -> Self {
        let tool = fold(call.tool.trim());
        let folded =
            if call.server.is_empty() { tool.into_owned() } else { format!("{}/{tool}", fold(call.server.trim())) };
        Self { exact: call.name(), folded }
    }

    /// Returns the index key, which every literal pattern that matches this name, on either side, has too.
    pub fn key(&self) -> &str {
        last_segment(&self.folded)
    }
}

fn last_segment(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, last)| last)
}

/// A glob over `tool` or `server/tool`.
#[derive(Clone)]
pub struct ToolPattern {
    exact: Glob,
    loose: Glob,
}

impl ToolPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.split('/').any(|part| part.trim() != part) {
            return Err("a tool's name cannot be empty, or start or end with white space".into());
        }
        let exact = if text == "*" { Glob::new(text) } else { Glob::within_segments(text) }?;
        Ok(Self { exact, loose: Glob::new(&fold(text))? })
    }

    pub fn text(&self) -> &str {
        self.exact.text()
    }

    pub fn is_literal(&self) -> bool {
        self.exact.is_literal()
    }

    /// Returns the index key, or `None` for a pattern with a wildcard.
    pub fn key(&self) -> Option<&str> {
        self.loose.is_literal().then(|| last_segment(self.loose.text()))
    }

    /// A greater result means a more specific pattern.
    pub fn specificity(&self) -> (bool, usize) {
        (self.exact.is_literal(), self.exact.literal_characters())
    }

    pub fn matches(&self, name: &ToolName, side: Side) -> bool {
        self.exact.matches(&name.exact) || (side == Side::Strict && self.matches_loosely(&name.folded))
    }

    fn matches_loosely(&self, folded: &str) -> bool {
        if self.loose.text().contains('/') {
            return self.loose.matches(folded);
        }
        // The pattern matches on any server. The tool's own name may hold a slash too.
        self.loose.matches(last_segment(folded))
            || folded.split_once('/').is_some_and(|(_, tool)| self.loose.matches(tool))
    }

    /// Returns true if some call matches both this and a pattern with no wildcard, on the strict side.
    pub fn may_name(&self, literal: &Self) -> bool {
        let name = literal.loose.text();
        let on_some_server = || Glob::new(last_segment(self.loose.text())).is_ok_and(|tool| tool.matches(name));
        self.matches_loosely(name) || (!name.contains('/') && on_some_server())
    }

    /// Returns true only if this pattern, in a strict rule, matches all that `permissive` does.
    pub fn covers(&self, permissive: &Self) -> bool {
        let on_any_server =
            || Glob::new(last_segment(permissive.loose.text())).is_ok_and(|tool| self.loose.covers(&tool));
        if self.loose.text().contains('/') { self.loose.covers(&permissive.loose) } else { on_any_server() }
    }
}
