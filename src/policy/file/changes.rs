//! Compiles the `[[rewrite]]`s and `[[guard]]`s of one file, and refuses one that would do nothing.

use regex::Regex;

use super::{
    habits,
    includes::Surroundings,
    keys::{GuardKeys, RewriteKeys},
    matchers::{call_matchers, require_matcher},
    node::{Entry, Node},
    problem::Problems,
};
use crate::{
    call::ArgumentPath,
    policy::{
        Stage,
        guard::Guard,
        matcher::{
            Side,
            regex::{check_backspace, invalid},
        },
        rewrite::{Change, Rewrite, disagreement},
    },
};

pub fn rewrite(table: &Node, own: &Surroundings, problems: &mut Problems) -> Option<Rewrite> {
    let RewriteKeys { id, confine, set, remove, matchers } = RewriteKeys::of(table);
    require_matcher(table, id, problems);
    let matchers = call_matchers(matchers, Side::Strict, own, problems);
    let listed = remove.items().iter().filter_map(|item| Some((item.text()?.to_owned(), item)));
    let keyed = set.leaves().into_iter().chain(confine.leaves()).map(|(path, entry)| (path, &entry.node));
    listed.chain(keyed).for_each(|(path, node)| habits::warn_of_args_prefix(&path, node, problems));
    let removed = remove.compile(problems, ArgumentPath::parse);
    let mut changes: Vec<_> = removed.into_iter().map(|path| (path, Change::Remove)).collect();
    for (path, entry) in set.leaves() {
        let path = problems.check(&entry.location, ArgumentPath::parse(&path));
        changes.extend(path.zip(entry.node.json().map(Change::Set)));
    }
    for (path, entry) in confine.leaves() {
        let path = problems.check(&entry.location, ArgumentPath::parse(&path));
        changes.extend(path.zip(entry.node.compile(problems, folder).pop()));
    }
    let id = id.present()?;
    if confine.entries().is_empty() && set.entries().is_empty() && !remove.is_present() {
        problems.error(&id.location, "this rewrite changes nothing").help("add `confine`, `set` or `remove`");
    }
    if let Some(path) = disagreement(&changes, &changes) {
        problems.error(&id.location, format!("this rewrite changes `{path}` in two ways")).help("keep one of them");
    }
    Some(Rewrite { id: id.text()?.into(), matchers, changes })
}

fn folder(text: &str) -> Result<Change, &'static str> {
    if !text.starts_with('/') || text.contains(['*', '\\']) || text.split('/').any(|part| part == "..") {
        return Err("`confine` takes an absolute folder with no glob and no `..`, such as \"/tmp/safe\"");
    }
    Ok(Change::Confine(text.trim_end_matches('/').to_owned()))
}

fn regex(text: &str) -> Result<Regex, String> {
    check_backspace(text)?;
    Regex::new(text).map_err(|error| invalid(text, &error))
}

pub fn guard(table: &Node, own: &Surroundings, problems: &mut Problems) -> Option<Guard> {
    let keys = GuardKeys::of(table);
    let mut patterns = Vec::new();
    for Entry { key, location, node } in keys.patterns.entries() {
        if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
            let message = "a pattern's name becomes its mask, so it takes only letters, digits, `_` and `-`";
            problems.error(location, message);
        }
        for pattern in node.compile(problems, regex) {
            if pattern.is_match("") {
                problems.error(&node.location, "this pattern matches empty text").help("write `+` for `*`");
            }
            patterns.push((key.clone(), pattern));
        }
    }
    let stages = keys.on.choices();
    let has_tool = stages.iter().any(|stage| matches!(stage, Stage::Arguments | Stage::Result));
    if let Some(tools) = keys.tools.present().filter(|_| !has_tool) {
        problems.error(&tools.location, "a run's input and output have no tool").help("remove `tools`, or add to `on`");
    }
    let tools = keys.tools.compile(problems, habits::tool_pattern);
    let agents = keys.agents.compile(problems, habits::glob);
    let id = keys.id.present()?;
    if !keys.detect.is_present() && keys.patterns.entries().is_empty() {
        problems.error(&id.location, "this guard looks for nothing").help("add `detect` or `patterns`");
    }
    let masks = keys.effect.text() == Some("mask");
    Some(Guard {
        id: id.text()?.into(),
        stages,
        tools,
        agents,
        scope: own.scope.clone(),
        detectors: keys.detect.choices(),
        patterns,
        masks,
    })
}
