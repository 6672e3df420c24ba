//! Compiles the `[[rewrite]]`s and `[[guard]]`s of one file.

use regex::Regex;

use super::{
    includes::OwnPaths,
    node::{Entry, Node},
    problem::Problems,
    rules::selector,
};
use crate::{
    call::ArgumentPath,
    policy::{
        Stage,
        guard::Guard,
        matcher::{Glob, Side, ToolPattern, regex::invalid},
        rewrite::{Change, Rewrite, disagreement},
    },
};

pub fn rewrite(node: &Node, own: &OwnPaths, problems: &mut Problems) -> Option<Rewrite> {
    let matchers = selector(node, Side::Strict, own, problems).matchers;
    let removed = node.compile_of("remove", problems, ArgumentPath::parse);
    let mut changes: Vec<_> = removed.into_iter().map(|path| (path, Change::Remove)).collect();
    for (path, entry) in leaves(node.entries_of("set")) {
        let path = problems.check(&entry.location, ArgumentPath::parse(&path));
        changes.extend(path.zip(entry.node.json().map(Change::Set)));
    }
    for (path, entry) in leaves(node.entries_of("confine")) {
        let path = problems.check(&entry.location, ArgumentPath::parse(&path));
        changes.extend(path.zip(entry.node.compile(problems, folder).pop()));
    }
    let id = node.get("id")?;
    if ["confine", "set"].iter().all(|key| node.entries_of(key).is_empty()) && node.get("remove").is_none() {
        problems.error(&id.location, "this rewrite changes nothing").help("add `confine`, `set` or `remove`");
    }
    if let Some(path) = disagreement(&changes, &changes) {
        problems.error(&id.location, format!("this rewrite changes `{path}` in two ways")).help("keep one of them");
    }
    Some(Rewrite { id: id.text()?.into(), matchers, changes })
}

/// An unquoted dotted path arrives as nested tables.
fn leaves(entries: &[Entry]) -> Vec<(String, &Entry)> {
    let below = |entry| {
        let Entry { key, node, .. }: &Entry = entry;
        let inner: Vec<_> =
            leaves(node.entries()).into_iter().map(|(path, leaf)| (format!("{key}.{path}"), leaf)).collect();
        if inner.is_empty() { vec![(key.clone(), entry)] } else { inner }
    };
    entries.iter().flat_map(below).collect()
}

fn folder(text: &str) -> Result<Change, &'static str> {
    if !text.starts_with('/') || text.contains(['*', '\\']) || text.split('/').any(|part| part == "..") {
        return Err("`confine` takes an absolute folder with no glob and no `..`, such as \"/tmp/safe\"");
    }
    Ok(Change::Confine(text.trim_end_matches('/').to_owned()))
}

pub fn guard(node: &Node, problems: &mut Problems) -> Option<Guard> {
    let mut patterns = Vec::new();
    for Entry { key, location, node } in node.entries_of("patterns") {
        if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
            problems
                .error(location, "a pattern's name becomes its mask, so it takes only letters, digits, `_` and `-`");
        }
        for pattern in node.compile(problems, |text| Regex::new(text).map_err(|error| invalid(text, &error))) {
            if pattern.is_match("") {
                problems.error(&node.location, "this pattern matches empty text").help("write `+` for `*`");
            }
            patterns.push((key.clone(), pattern));
        }
    }
    let stages: Vec<_> = node.items_of("on").iter().filter_map(Node::choice).collect();
    let has_tool = stages.iter().any(|stage| matches!(stage, Stage::Arguments | Stage::Result));
    if let Some(tools) = node.get("tools").filter(|_| !has_tool) {
        problems.error(&tools.location, "a run's input and output have no tool").help("remove `tools`, or add to `on`");
    }
    let (tools, agents) =
        (node.compile_of("tools", problems, ToolPattern::new), node.compile_of("agents", problems, Glob::new));
    let id = node.get("id")?;
    if node.get("detect").is_none() && node.entries_of("patterns").is_empty() {
        problems.error(&id.location, "this guard looks for nothing").help("add `detect` or `patterns`");
    }
    let detectors = node.items_of("detect").iter().filter_map(Node::choice).collect();
    let masks = node.text_of("effect") == Some("mask");
    Some(Guard { id: id.text()?.into(), stages, tools, agents, detectors, patterns, masks })
}
