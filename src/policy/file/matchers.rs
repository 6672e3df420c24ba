//! Compiles the matchers of a rule, limit, label or rewrite. A matcher that is dropped would widen an allow, so each
//! function here destructures its keys without `..`, and does not compile until it handles a new one.

use std::{cmp::Ordering, sync::Arc};

use super::{
    habits,
    includes::Surroundings,
    keys::{CallMatcherKeys, ConditionKeys, MatcherKeys, OperationMatcherKeys, SelectorKeys, SessionMatcherKeys},
    node::{Entry, Node},
    problem::Problems,
};
use crate::{
    call::{ArgumentPath, compare_numbers},
    policy::{
        expression::{Expression, Mistake},
        matcher::*,
        selector::Selector,
    },
    text::quoted,
};

/// Other policy languages have these operators. In a path they would be read as names, and the rule could never match.
const OPERATORS: &[&str] =
    &["all", "all_of", "and", "any", "any_of", "each", "every", "none", "none_of", "not", "or", "some", "unless"];

/// Refuses a table that has no matcher. The error points at `name`.
pub fn require_matcher(table: &Node, name: &Node, problems: &mut Problems) {
    if name.is_present() && !MatcherKeys::KEYS.any_in(table) {
        let message = format!("{} has no matcher", quoted(name.text().unwrap_or_default()));
        problems.error(&name.location, message).help("to match every call, write `tools = [\"*\"]`");
    }
}

/// Compiles the matchers of a table, and those of its `unless`, which are on the other side.
pub fn selector(
    table: &Node,
    keys: SelectorKeys<&Node>,
    side: Side,
    own: &Surroundings,
    problems: &mut Problems,
) -> Selector {
    let SelectorKeys { unless, matchers } = keys;
    let mut selector = Selector { matchers: all_matchers(table, matchers, side, own, problems), unless: vec![] };
    for exception in unless.items() {
        if exception.is_table() && exception.entries().is_empty() {
            problems.error(&exception.location, "this `unless` has no matcher").help("add one, or remove it");
        }
        selector.unless.push(all_matchers(exception, MatcherKeys::of(exception), side.flipped(), own, problems));
    }
    selector
}

fn all_matchers(
    table: &Node,
    keys: MatcherKeys<&Node>,
    side: Side,
    own: &Surroundings,
    problems: &mut Problems,
) -> Matchers {
    let MatcherKeys { when, call, session: SessionMatcherKeys { after }, operations } = keys;
    let has_operations = OperationMatcherKeys::KEYS.any_in(table);
    Matchers {
        after: after.items().iter().filter_map(Node::text).map(Arc::from).collect(),
        operations: has_operations.then(|| operation_matchers(operations, side, own, problems).into()),
        when: expression(when, problems).map(Box::new),
        ..call_matchers(call, side, own, problems)
    }
}

fn expression(node: &Node, problems: &mut Problems) -> Option<Expression> {
    let text = node.text()?;
    let report = |Mistake { message, span }| _ = problems.error(&node.location.within(text, span), message);
    Expression::compile(text).map_err(report).ok()
}

pub fn call_matchers(
    keys: CallMatcherKeys<&Node>,
    side: Side,
    own: &Surroundings,
    problems: &mut Problems,
) -> Matchers {
    let CallMatcherKeys { tools, agents, users, risk, args, context, workspaces } = keys;
    for (table, message) in [(args, "`args` names no argument"), (context, "`context` names no key")] {
        if table.is_table() && table.entries().is_empty() {
            problems.error(&table.location, message);
        }
    }
    let (mut arguments, mut facts) = (Vec::new(), Vec::new());
    for (path, entry) in condition_tables(args, problems) {
        let (path, conditions) =
            (problems.check(&entry.location, ArgumentPath::parse(&path)), conditions(&entry.node, side, problems));
        arguments.extend(path.map(|path| ArgumentMatcher { path, conditions }));
    }
    for (key, entry) in condition_tables(context, problems) {
        if key.contains('*') {
            problems.error(&entry.location, "a key of `context` is taken as it is written, and has no wildcard");
        }
        facts.push(ContextMatcher { key, conditions: conditions(&entry.node, side, problems) });
    }
    let workspace = |text: &str| match text.starts_with('.') {
        true => Err("`./` is the workspace itself; start with `/`, `~/` or `**/`".to_owned()),
        false => habits::check_braces(text).and_then(|()| PathPattern::parse(text, side)),
    };
    Matchers {
        side,
        tools: tools.compile(problems, habits::tool_pattern),
        agents: agents.compile(problems, habits::glob),
        users: users.compile(problems, habits::glob),
        risks: risk.choices(),
        arguments,
        context: facts,
        workspaces: workspaces.compile(problems, workspace).into_iter().flatten().collect(),
        scope: own.scope.clone(),
        ..Matchers::default()
    }
}

fn operation_matchers(
    keys: OperationMatcherKeys<&Node>,
    side: Side,
    own: &Surroundings,
    problems: &mut Problems,
) -> OperationMatchers {
    let OperationMatcherKeys { run, exact, within, read_only, read, contents_only, write, delete, hosts, sql, tables } =
        keys;
    for (key, needed, message) in [
        (exact, run, "`exact` is about the words of a command, and there is no `run`"),
        (within, run, "`within` is about where a command works, and there is no `run`"),
        (contents_only, read, "`contents_only` is about how a path is read, and there is no `read`"),
    ] {
        if key.is_present() && !needed.is_present() {
            problems.error(&key.location, message).help("add one, or remove it");
        }
    }
    if read_only.flag() == Some(false) {
        let help = "to pick the other commands, write `run = [\"*\"]` and `unless = { read_only = true }`";
        problems.error(&read_only.location, "`read_only` can only be `true`").help(help);
    }
    habits::warn_of_operations(keys, side, problems);
    let path = |text: &str| {
        habits::check_braces(text)?;
        let texts = match text {
            "@policy" => own.policy.iter().map(String::as_str).collect(),
            "@state" => own.state.iter().map(String::as_str).collect(),
            _ => vec![text],
        };
        texts.into_iter().map(|text| PathPattern::parse(text, side)).collect::<Result<Vec<_>, _>>()
    };
    let mut paths = |list: &Node| list.compile(problems, path).into_iter().flatten().flatten().collect();
    OperationMatchers {
        within: paths(within),
        read: paths(read),
        contents_only: contents_only.is_true(),
        write: paths(write),
        delete: paths(delete),
        run: CommandPatterns::new(run.compile(problems, |text| CommandPattern::parse(text, side, exact.is_true()))),
        read_only: read_only.is_true(),
        hosts: hosts.compile(problems, habits::host_pattern),
        sql: sql.choices(),
        unbounded: sql.items().iter().any(|kind| kind.text() == Some("unbounded")),
        tables: tables.compile(problems, |text| habits::table_pattern(text, side)),
    }
}

/// Returns each table of conditions with its dotted path, which TOML may have turned into nested tables.
pub fn condition_tables<'a>(table: &'a Node, problems: &mut Problems) -> Vec<(String, &'a Entry)> {
    let (mut pending, mut tables) =
        (Vec::from_iter(table.entries().iter().rev().map(|it| (it.key.clone(), it))), Vec::new());
    while let Some((path, entry)) = pending.pop() {
        let is_inline = entry.node.location.written().starts_with('{');
        for inner in entry.node.entries().iter().rev().filter(|inner| inner.node.is_table()) {
            let path = format!("{path}.{}", inner.key);
            // An operator's name in quotes is taken as an argument's.
            if is_inline || OPERATORS.contains(&inner.location.written()) {
                let message = format!("{} is not a condition that holds others", quoted(&inner.key));
                let help =
                    format!("to negate a condition, use `unless`; for a nested argument, write `args.\"{path}\"`");
                problems.error(&inner.location, message).help(help);
            } else {
                pending.push((path, inner));
            }
        }
        if entry.node.entries().iter().any(|inner| !inner.node.is_table()) {
            tables.push((path, entry));
        }
    }
    tables
}

fn conditions<'a>(table: &'a Node, side: Side, problems: &mut Problems) -> Vec<Condition> {
    let ConditionKeys { equals, one_of, contains, glob, regex, gt, gte, lt, lte, exists, email_domain, same_as } =
        ConditionKeys::of(table);
    // A table under a condition's name is a nested argument with that name.
    let value = |node: &'a Node| node.present().filter(|node| !node.is_table());
    let choices = |node: &Node| Condition::OneOf(node.items().iter().filter_map(Node::json).collect());
    let compare = |node: &Node, holds| Some(Condition::Compare(node.number()?.clone(), holds));
    // The cheap conditions come first, because matching stops at the first that fails.
    let all = [
        exists.flag().map(Condition::Exists),
        compare(gt, Ordering::is_gt),
        compare(gte, Ordering::is_ge),
        compare(lt, Ordering::is_lt),
        compare(lte, Ordering::is_le),
        value(equals).map(choices),
        value(one_of).map(choices),
        same_as.compile(problems, Reference::parse).pop().map(Condition::SameAs),
        value(contains).map(|node| Condition::Contains(node.compile(problems, not_empty))),
        value(glob).map(|node| Condition::Glob(node.compile(problems, habits::glob))),
        value(email_domain).map(|node| Condition::EmailDomain(node.compile(problems, domain))),
        value(regex).map(|node| Condition::Regex(node.compile(problems, |text| LazyRegex::new(text, side)))),
    ];
    let conditions: Vec<_> = all.into_iter().flatten().collect();
    if conditions.len() > 1 && conditions.iter().any(|condition| matches!(condition, Condition::Exists(false))) {
        let message = "an absent value meets no other condition, so this can never match";
        problems.error(&table.location, message).help("write one rule for each case");
    }
    if has_empty_range([(gt, false), (gte, true)], [(lt, false), (lte, true)]) {
        let message = "no number is within both of these bounds, so this can never match";
        problems.error(&table.location, message).help("write one rule for each case");
    }
    conditions
}

/// Each bound comes with whether it includes its own number.
fn has_empty_range(lower: [(&Node, bool); 2], upper: [(&Node, bool); 2]) -> bool {
    let excludes = |(low, takes_low): (&Node, bool), (high, takes_high): (&Node, bool)| {
        let order = low.number().zip(high.number()).map(|(low, high)| compare_numbers(low, high));
        order.is_some_and(|order| order.is_gt() || (order.is_eq() && !(takes_low && takes_high)))
    };
    lower.into_iter().any(|low| upper.into_iter().any(|high| excludes(low, high)))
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
