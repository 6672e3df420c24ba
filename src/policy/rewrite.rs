//! `[[rewrite]]`: changes a call's arguments before they are judged. A change that cannot be made denies the call.

use std::sync::Arc;

use serde_json::Value;

use super::matcher::Matchers;
use crate::call::{ArgumentPath, Call, Edit};

/// One `[[rewrite]]`: the calls that it applies to, and its changes to their arguments.
pub struct Rewrite {
    pub id: Arc<str>,
    pub matchers: Matchers,
    pub changes: Vec<(ArgumentPath, Change)>,
}

/// What a rewrite does to one argument.
#[derive(PartialEq)]
pub enum Change {
    /// The path is kept inside this absolute folder.
    Confine(String),
    Set(Value),
    Remove,
}

/// Returns the first argument on which two lists of changes differ.
pub fn disagreement<'a>(
    some: &'a [(ArgumentPath, Change)],
    others: &[(ArgumentPath, Change)],
) -> Option<&'a ArgumentPath> {
    let differs = |(path, change): &&(ArgumentPath, Change)| {
        let agree =
            |other: &ArgumentPath, theirs| change == theirs && (*change == Change::Remove || path.len() == other.len());
        others.iter().any(|(other, theirs)| path.overlaps(other) && !agree(other, theirs))
    };
    some.iter().find(differs).map(|(path, _)| path)
}

impl Rewrite {
    /// The error says why the call cannot be made safe.
    pub fn apply(&self, call: &mut Call) -> Result<(), String> {
        for (path, change) in &self.changes {
            let done = match change {
                Change::Set(value) => path.edit(&mut call.arguments, &Edit::Set(value)),
                Change::Remove => path.edit(&mut call.arguments, &Edit::Remove),
                Change::Confine(folder) => {
                    path.edit(&mut call.arguments, &Edit::Map(&|value| confine_all(value, folder, &call.caller.cwd)))
                }
            };
            done.map_err(|why| format!("Rewrite `{}` cannot change `{path}`: {why}.", self.id))?;
        }
        Ok(())
    }
}

fn confine_all(value: &mut Value, folder: &str, cwd: &str) -> Result<(), &'static str> {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter_mut().try_for_each(|item| confine_all(item, folder, cwd))?,
        Value::String(path) if path.contains(|c: char| c == '\\' || c.is_control()) => {
            return Err("tools would not agree on a path with a backslash or a control character");
        }
        Value::String(path) => *path = confine(path, folder, cwd),
        _ => return Err("it is not a path or a list of paths"),
    }
    Ok(())
}

/// The result is always absolute, so that it no longer depends on where the tool runs.
fn confine(path: &str, folder: &str, cwd: &str) -> String {
    let root = parts(folder);
    let is_anchored = path.starts_with(['/', '~']) || !cwd.starts_with('/');
    let whole = if is_anchored { path.to_owned() } else { format!("{cwd}/{path}") };
    let mut confined = parts(&whole);
    if !whole.starts_with('/') || !confined.starts_with(&root) {
        confined = [root, parts(path)].concat();
    }
    let end = if path.ends_with('/') && !confined.is_empty() { "/" } else { "" };
    format!("/{}{end}", confined.join("/"))
}

/// Splits a path into names, with `..` applied. It never goes above the start.
fn parts(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        // A tool that trims its argument would take `.. ` for `..`.
        match part.trim() {
            ".." => drop(parts.pop()),
            "." => {}
            _ => parts.extend(Some(part).filter(|part| !part.is_empty())),
        }
    }
    parts
}
