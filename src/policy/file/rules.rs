//! Compiles the rules of one file.

use std::{cmp::Ordering, sync::Arc};

use super::{
    includes::OwnPaths,
    keys::{CALL_MATCHERS, SESSION_AND_OPERATIONS},
    node::{Entry, Node},
    operations,
    problem::{Location, Problems},
};
use crate::{
    call::ArgumentPath,
    policy::{
        Cause, Effect,
        matcher::{ArgumentMatcher, Condition, Glob, LazyRegex, Matchers, Reference, Side, ToolPattern},
        rule::Rule,
        selector::Selector,
    },
    text::quoted,
};

/// Operators of other policy languages. In a path they would be read as names, and the rule could never match.
const OPERATORS: &[&str] =
    &["all", "all_of", "and", "any", "any_of", "each", "every", "none", "none_of", "not", "or", "some", "unless"];

pub struct WrittenRule {
    pub rule: Arc<Rule>,
    pub location: Location,
}

pub fn read(document: &Node, own: &OwnPaths, problems: &mut Problems) -> Vec<WrittenRule> {
    let mut rules: Vec<_> = document.items_of("rule").iter().filter_map(|node| rule(node, own, problems)).collect();
    tool_lists(document, None, &mut rules, problems);
    for agent in document.entries_of("agents") {
        if agent.key.contains(['*', '?', '[', '{']) || agent.key.trim() != agent.key {
            let message = format!("{} is taken as one agent's exact name, not as a pattern", quoted(&agent.key));
            let help = "write a table for each agent, or a `[[rule]]` with `agents`, which takes globs";
            problems.error(&agent.location, message).help(help);
        }
        tool_lists(&agent.node, Some(&agent.key), &mut rules, problems);
    }
    rules
}

fn tool_lists(table: &Node, agent: Option<&str>, rules: &mut Vec<WrittenRule>, problems: &mut Problems) {
    let lists =
        [("allowed_tools", Effect::Allow, Cause::AllowedTool), ("blocked_tools", Effect::Deny, Cause::BlockedTool)];
    for (id, effect, cause) in lists {
        for item in table.items_of(id) {
            let tools = item.compile(problems, ToolPattern::new);
            if tools.is_empty() {
                continue;
            }
            let agents = agent.map(Glob::literal).into_iter().collect();
            let matchers = Matchers { tools, agents, ..Matchers::new(Side::of(effect)) };
            let origin = item.location.origin();
            let rule =
                Rule { id: id.into(), effect, cause, reason: None, is_shadow: false, origin, matchers, unless: vec![] };
            rules.push(WrittenRule { rule: rule.into(), location: item.location.clone() });
        }
    }
}

fn rule(node: &Node, own: &OwnPaths, problems: &mut Problems) -> Option<WrittenRule> {
    let effect = node.get("effect").and_then(Node::choice).unwrap_or(Effect::Deny);
    let Selector { mut matchers, mut unless } = selector(node, Side::of(effect), own, problems);
    matchers.doubts_absent_numbers = effect != Effect::Allow;
    // The exception to an allow is a strict rule on the same tools.
    for exception in unless.iter_mut().filter(|_| effect == Effect::Allow) {
        exception.doubts_absent_numbers = true;
        if exception.tools.is_empty() {
            exception.tools.clone_from(&matchers.tools);
        }
    }
    let (id, location) = (node.text_of("id")?, node.get("id")?.location.clone());
    if let Some(route) = node.get("route").filter(|_| effect == Effect::Allow) {
        problems.error(&route.location, "an allow rule asks nobody, so it has no use for a `route`").help("remove it");
    }
    let (reason, is_shadow) = (node.text_of("reason").map(str::to_owned), node.is_set("shadow"));
    let origin = location.origin();
    let rule = Rule { id: id.into(), effect, cause: Cause::Rule, reason, is_shadow, origin, matchers, unless };
    Some(WrittenRule { rule: rule.into(), location })
}

/// The matchers of a table, and those of its `unless`.
pub fn selector(table: &Node, side: Side, own: &OwnPaths, problems: &mut Problems) -> Selector {
    let mut selector = Selector { matchers: matchers(table, side, own, problems), unless: vec![] };
    for exception in table.items_of("unless") {
        if exception.is_table() && exception.entries().is_empty() {
            problems.error(&exception.location, "this `unless` has no matcher").help("add one, or remove it");
        }
        selector.unless.push(matchers(exception, side.flipped(), own, problems));
    }
    let has_matcher = CALL_MATCHERS.iter().chain(SESSION_AND_OPERATIONS).any(|key| table.get(key.name).is_some());
    if let Some(name) = table.get("id").or(table.get("name")).filter(|_| !has_matcher) {
        let message = format!("{} has no matcher", quoted(name.text().unwrap_or_default()));
        problems.error(&name.location, message).help("to match every call, write `tools = [\"*\"]`");
    }
    selector
}

fn matchers(table: &Node, side: Side, own: &OwnPaths, problems: &mut Problems) -> Matchers {
    let mut matchers = Matchers { operations: operations::read(table, side, own, problems), ..Matchers::new(side) };
    for Entry { key, node, .. } in table.entries() {
        match key.as_str() {
            "tools" => matchers.tools = node.compile(problems, ToolPattern::new),
            "agents" => matchers.agents = node.compile(problems, Glob::new),
            "users" => matchers.users = node.compile(problems, Glob::new),
            "after" => matchers.after = node.items().iter().filter_map(Node::text).map(Arc::from).collect(),
            "risk" => matchers.risks = node.items().iter().filter_map(Node::choice).collect(),
            "args" if node.is_table() && node.entries().is_empty() => {
                problems.error(&node.location, "`args` names no argument");
            }
            "args" => node.entries().iter().for_each(|entry| arguments(&entry.key, entry, &mut matchers, problems)),
            _ => {}
        }
    }
    matchers
}

fn arguments(path: &str, entry: &Entry, matchers: &mut Matchers, problems: &mut Problems) {
    let mut conditions = Vec::new();
    for inner in entry.node.entries() {
        if inner.node.is_table() && (entry.node.is_inline() || inner.is_bare_word_of(OPERATORS)) {
            let help = format!(
                "to negate a condition, use `unless`; for a nested argument, write `args.\"{path}.{}\"`",
                inner.key
            );
            problems
                .error(&inner.location, format!("{} is not a condition that holds others", quoted(&inner.key)))
                .help(help);
        } else if inner.node.is_table() {
            arguments(&format!("{path}.{}", inner.key), inner, matchers, problems);
        } else {
            conditions.extend(condition(inner, matchers.side, problems));
        }
    }
    if conditions.len() > 1 && conditions.iter().any(|condition| matches!(condition, Condition::Exists(false))) {
        let message = "an absent argument meets no other condition, so this can never match";
        problems.error(&entry.node.location, message).help("write one rule for each case");
    }
    if let Some(path) = problems.check(&entry.location, ArgumentPath::parse(path)).filter(|_| !conditions.is_empty()) {
        matchers.arguments.push(ArgumentMatcher { path, conditions });
    }
}

fn condition(Entry { key, node, .. }: &Entry, side: Side, problems: &mut Problems) -> Option<Condition> {
    let compare = |holds| Some(Condition::Compare(node.number()?.clone(), holds));
    match key.as_str() {
        "equals" | "one_of" => Some(Condition::OneOf(node.items().iter().filter_map(Node::json).collect())),
        "contains" => Some(Condition::Contains(node.compile(problems, not_empty))),
        "glob" => Some(Condition::Glob(node.compile(problems, Glob::new))),
        "regex" => Some(Condition::Regex(node.compile(problems, |text| LazyRegex::new(text, side)))),
        "gt" => compare(Ordering::is_gt),
        "gte" => compare(Ordering::is_ge),
        "lt" => compare(Ordering::is_lt),
        "lte" => compare(Ordering::is_le),
        "exists" => node.flag().map(Condition::Exists),
        "email_domain" => Some(Condition::EmailDomain(node.compile(problems, domain))),
        "same_as" => node.compile(problems, Reference::parse).pop().map(Condition::SameAs),
        _ => None,
    }
}

pub fn not_empty(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("empty text would match everything; remove it") } else { Ok(text.to_owned()) }
}

fn domain(text: &str) -> Result<String, &'static str> {
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    if text.split('.').all(is_label) {
        return Ok(text.to_ascii_lowercase());
    }
    Err("write a domain like `example.com`: no `@`, no glob, and other scripts in their `xn--` form")
}
