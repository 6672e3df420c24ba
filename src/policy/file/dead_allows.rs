//! Warns of allows that can never take effect, because a deny always wins.

use super::{problem::Problems, rules::WrittenRule};
use crate::policy::{
    Effect,
    index::Index,
    matcher::{CommandPattern, Glob, Matchers, OperationMatchers, PathPattern, ToolPattern},
    rule::Rule,
};

pub fn warn(rules: &[&WrittenRule], problems: &mut Problems) {
    let unconditional = |rule: &&Rule| {
        let Matchers { arguments, after, .. } = &rule.matchers;
        rule.effect == Effect::Deny
            && !rule.is_shadow
            && rule.unless.is_empty()
            && arguments.is_empty()
            && after.is_empty()
    };
    let denies: Vec<_> = rules.iter().map(|written| &*written.rule).filter(unconditional).collect();
    let mut index = Index::default();
    for (position, deny) in denies.iter().enumerate() {
        let programs: Vec<_> = programs(&deny.matchers).collect();
        if programs.is_empty() {
            index.insert(position, deny.matchers.tools.iter().map(ToolPattern::key));
        } else {
            index.insert(position, programs.iter().map(Option::as_deref));
        }
    }
    for WrittenRule { rule: allow, location } in
        rules.iter().copied().filter(|written| written.rule.effect == Effect::Allow)
    {
        let tools = allow.matchers.tools.iter().map(Some).chain(allow.matchers.tools.is_empty().then_some(None));
        for tool in tools {
            let program = programs(&allow.matchers).next().flatten();
            let keys = [Some(tool.and_then(ToolPattern::key).unwrap_or_default()), program.as_deref()];
            let mut candidates =
                keys.into_iter().flatten().flat_map(|key| index.candidates(key)).filter_map(|at| denies.get(at));
            if let Some(deny) = candidates.find(|deny| covers(&deny.matchers, &allow.matchers, tool)) {
                let what = tool.map_or("these calls".into(), |tool| format!("`{}`", tool.text()));
                let message =
                    format!("this allow is dead for {what}: `{}` at {} always denies it", deny.id, deny.origin);
                problems
                    .warning(location, message)
                    .help("a deny wins in any order; remove the allow, or give the deny an `unless`");
            }
        }
    }
}

fn covers(deny: &Matchers, allow: &Matchers, tool: Option<&ToolPattern>) -> bool {
    let covers_tool = |denied: &ToolPattern| tool.map_or(denied.text() == "*", |tool| denied.covers(tool));
    (deny.tools.is_empty() || deny.tools.iter().any(covers_tool))
        && covers_list(&deny.agents, &allow.agents, Glob::covers)
        && covers_list(&deny.users, &allow.users, Glob::covers)
        && covers_list(&deny.risks, &allow.risks, PartialEq::eq)
        && deny
            .operations
            .as_ref()
            .is_none_or(|deny| allow.operations.as_ref().is_some_and(|allow| covers_operations(deny, allow)))
}

fn programs(matchers: &Matchers) -> impl Iterator<Item = Option<String>> {
    matchers.operations.iter().flat_map(|operations| operations.run()).flat_map(CommandPattern::keys)
}

fn covers_operations(deny: &OperationMatchers, allow: &OperationMatchers) -> bool {
    let paths = |wide: &[PathPattern], narrow: &PathPattern| wide.iter().any(|wide| wide.covers(narrow));
    allow.run().iter().all(|narrow| deny.run().iter().any(|wide| wide.covers(narrow)))
        && allow.read.iter().all(|narrow| paths(&deny.read, narrow))
        && allow.write.iter().all(|narrow| paths(&deny.write, narrow))
        && allow.delete.iter().all(|narrow| paths(&deny.write, narrow) || paths(&deny.delete, narrow))
        && allow.hosts.iter().all(|narrow| deny.hosts.iter().any(|wide| wide.covers(narrow)))
        && allow.sql.iter().all(|kind| deny.sql.contains(kind))
        && (!allow.has_statements() || (deny.tables.is_empty() && (allow.tables.is_empty() || !allow.sql.is_empty())))
        && (deny.read_only || !allow.read_only)
        && (deny.unbounded || !allow.unbounded)
}

/// An empty list matches everything.
fn covers_list<T>(wide: &[T], narrow: &[T], covers: impl Fn(&T, &T) -> bool) -> bool {
    wide.is_empty() || (!narrow.is_empty() && narrow.iter().all(|entry| wide.iter().any(|other| covers(other, entry))))
}
