//! Matches tool names: exactly to allow, and in any letter case and on any server to deny or ask.

use std::borrow::Cow;

use super::{Glob, SPECIAL, Side, wildcard::expand_braces};
use crate::{call::Call, text::fold};

/// Claude Code and Codex call an MCP tool `mcp__SERVER__TOOL`.
const JOINED_PREFIX: &str = "mcp__";
const JOINT: &str = "__";
/// They write `_` for some or all of these.
const PUNCTUATION: [char; 4] = ['-', '.', ' ', ':'];
const MOST_SPLITS: usize = 16;

/// The name of a call's tool, in the forms that patterns compare.
pub struct ToolName<'a> {
    /// This is `tool` or `server/tool`, as it was sent.
    pub exact: Cow<'a, str>,
    folded: String,
    key: String,
    /// A joined name as `server/tool`, if it can be split in only one way.
    split: Option<String>,
    /// Each way to split it, without letter case or punctuation.
    loose_splits: Vec<String>,
}

impl<'a> ToolName<'a> {
    pub fn of(call: &'a Call) -> Self {
        let tool = fold(call.tool.trim());
        let folded =
            if call.server.is_empty() { tool.into_owned() } else { format!("{}/{tool}", fold(call.server.trim())) };
        let exact = call.name();
        let split = <[_; 1]>::try_from(splits(&exact)).ok().map(|[only]| only).filter(|_| !exact.contains('/'));
        let loose_splits = splits(&without_punctuation(&folded));
        Self { key: key_of(&folded), exact, folded, split, loose_splits }
    }

    /// Returns the index key, which every literal pattern that matches this name, on either side, has too.
    pub fn key(&self) -> &str {
        &self.key
    }
}

/// Returns a name that is the same for an MCP tool, whether a host has joined its server to it or not.
pub fn joined_tool_name(call: &Call) -> String {
    let (server, tool) = (&call.server, &call.tool);
    let joined = if server.is_empty() { tool.clone() } else { format!("{JOINED_PREFIX}{server}{JOINT}{tool}") };
    without_punctuation(&joined).into_owned()
}

fn splits(name: &str) -> Vec<String> {
    let Some(joined) = name.strip_prefix(JOINED_PREFIX) else { return Vec::new() };
    let split_at = |(at, _)| {
        let (server, rest) = joined.split_at_checked(at)?;
        Some(format!("{server}/{}", rest.strip_prefix(JOINT)?))
    };
    joined.match_indices('_').filter_map(split_at).take(MOST_SPLITS).collect()
}

fn without_punctuation(name: &str) -> Cow<'_, str> {
    // In a glob's class, `-` is a range.
    if name.contains(PUNCTUATION) && !name.contains('[') { name.replace(PUNCTUATION, "_").into() } else { name.into() }
}

/// Keeps the end of the name, which no way of joining or splitting it changes.
fn key_of(folded: &str) -> String {
    let tool = last_segment(folded).replace(PUNCTUATION, "_");
    tool.rsplit_once(JOINT).map_or(tool.as_str(), |(_, last)| last).trim_start_matches('_').to_owned()
}

fn last_segment(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, last)| last)
}

/// A glob over `tool` or `server/tool`.
#[derive(Clone)]
pub struct ToolPattern {
    exact: Glob,
    loose: Glob,
    /// These two are without punctuation, and are absent if that changes nothing.
    for_joined: Option<Box<[Glob; 2]>>,
    /// The index key of each choice of the braces, or `None` for one with a wildcard.
    keys: Vec<Option<String>>,
}

impl ToolPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.split('/').any(|part| part.trim() != part) {
            return Err("a tool's name cannot be empty, or start or end with white space".into());
        }
        let exact = if text == "*" { Glob::new(text) } else { Glob::within_segments(text) }?;
        let loose = Glob::new(&fold(text))?;
        let for_joined = match without_punctuation(text) {
            Cow::Owned(plain) => Some(Box::new([Glob::within_segments(&plain)?, Glob::new(&fold(&plain))?])),
            Cow::Borrowed(_) => None,
        };
        let key = |choice: &String| (!choice.contains(SPECIAL)).then(|| key_of(choice));
        Ok(Self { keys: expand_braces(loose.text())?.iter().map(key).collect(), exact, loose, for_joined })
    }

    pub fn text(&self) -> &str {
        self.exact.text()
    }

    pub fn is_literal(&self) -> bool {
        self.exact.is_literal()
    }

    pub fn keys(&self) -> impl Iterator<Item = Option<&str>> {
        self.keys.iter().map(Option::as_deref)
    }

    /// A greater result means a more specific pattern.
    pub fn specificity(&self) -> (bool, usize) {
        (self.exact.is_literal(), self.exact.literal_characters())
    }

    pub fn matches(&self, name: &ToolName, side: Side) -> bool {
        let [exact, loose] = self.for_joined.as_deref().map_or([&self.exact, &self.loose], <[_; 2]>::each_ref);
        let is_split_name = |split: &String| self.exact.matches(split) || exact.matches(split);
        let may_be = || {
            matches_loosely(&self.loose, &name.folded) || name.loose_splits.iter().any(|it| matches_loosely(loose, it))
        };
        self.exact.matches(&name.exact)
            || name.split.as_ref().is_some_and(is_split_name)
            || (side == Side::Strict && may_be())
    }

    /// Returns true if some call matches both this and a pattern with no wildcard, on the strict side.
    pub fn may_name(&self, literal: &Self) -> bool {
        let name = literal.loose.text();
        let on_some_server = || Glob::new(last_segment(self.loose.text())).is_ok_and(|tool| tool.matches(name));
        matches_loosely(&self.loose, name) || (!name.contains('/') && on_some_server())
    }

    /// Returns true only if this pattern, in a strict rule, matches all that `permissive` does.
    pub fn covers(&self, permissive: &Self) -> bool {
        let on_any_server =
            || Glob::new(last_segment(permissive.loose.text())).is_ok_and(|tool| self.loose.covers(&tool));
        if self.loose.text().contains('/') { self.loose.covers(&permissive.loose) } else { on_any_server() }
    }
}

fn matches_loosely(pattern: &Glob, folded: &str) -> bool {
    if pattern.text().contains('/') {
        return pattern.matches(folded);
    }
    // The pattern matches on any server. The tool's own name may hold a slash too.
    pattern.matches(last_segment(folded)) || folded.split_once('/').is_some_and(|(_, tool)| pattern.matches(tool))
}
