//! Warns of an allow that can never take effect, because a deny always wins. It warns only when that is certain.

use super::{problem::Problems, rules::WrittenRule};
use crate::policy::{
    Effect,
    index::Index,
    matcher::{Glob, Matchers, OperationMatchers, PathPattern, ToolPattern},
    rule::Rule,
};

pub fn warn(rules: &[&WrittenRule], problems: &mut Problems) {
    let is_unconditional = |rule: &&Rule| {
        let Matchers { after, scope, .. } = &rule.matchers;
        !rule.is_shadow
            && rule.unless.is_empty()
            && !rule.matchers.has_conditions()
            && after.is_empty()
            && scope.is_none()
    };
    let denies = rules.iter().map(|written| &*written.rule).filter(|rule| rule.effect == Effect::Deny);
    let denies: Vec<_> = denies.filter(is_unconditional).collect();
    let mut index = Index::default();
    for (position, deny) in denies.iter().enumerate() {
        let programs: Vec<_> = programs(&deny.matchers).collect();
        if programs.is_empty() {
            index.insert(position, deny.matchers.tools.iter().flat_map(ToolPattern::keys));
        } else {
            index.insert(position, programs);
        }
    }
    for WrittenRule { rule: allow, location } in rules.iter().filter(|written| written.rule.effect == Effect::Allow) {
        let tools = allow.matchers.tools.iter().map(Some).chain(allow.matchers.tools.is_empty().then_some(None));
        for tool in tools {
            let program = programs(&allow.matchers).next().flatten();
            let keys =
                [Some(tool.and_then(|tool| tool.keys().next().flatten()).unwrap_or_default()), program.as_deref()];
            let mut candidates =
                keys.into_iter().flatten().flat_map(|key| index.candidates(key)).filter_map(|at| denies.get(at));
            if let Some(deny) = candidates.find(|deny| covers(&deny.matchers, &allow.matchers, tool)) {
                let what = tool.map_or("these calls".into(), |tool| format!("`{}`", tool.text()));
                let message =
                    format!("this allow is dead for {what}: `{}` at {} always denies it", deny.id, deny.origin);
                let help = "a deny wins in any order; remove the allow, or give the deny an `unless`";
                problems.warning(location, message).help(help);
            }
        }
    }
}

/// Returns true only if the deny, which has no conditions, matches every call to `tool` that the allow does.
fn covers(deny: &Matchers, allow: &Matchers, tool: Option<&ToolPattern>) -> bool {
    let Matchers {
        tools,
        agents,
        users,
        risks,
        operations,
        arguments: _,
        context: _,
        workspaces: _,
        when: _,
        scope: _,
        after: _,
        side: _,
        has_defaults: _,
    } = deny;
    let covers_tool = |denied: &ToolPattern| tool.map_or(denied.text() == "*", |tool| denied.covers(tool));
    (tools.is_empty() || tools.iter().any(covers_tool))
        && covers_list(agents, &allow.agents, Glob::covers)
        && covers_list(users, &allow.users, Glob::covers)
        && covers_list(risks, &allow.risks, PartialEq::eq)
        && operations.as_ref().is_none_or(|deny| covers_operations(deny, allow))
}

fn programs(matchers: &Matchers) -> impl Iterator<Item = Option<String>> {
    matchers.operations.iter().flat_map(|operations| operations.run.keys())
}

fn covers_operations(deny: &OperationMatchers, allow: &Matchers) -> bool {
    let Some(allow) = allow.operations.as_deref() else { return false };
    let OperationMatchers {
        run,
        within: _,
        read_only,
        read,
        contents_only: _,
        write,
        delete,
        hosts,
        sql,
        unbounded,
        tables,
    } = allow;
    let has_statements = *unbounded || !sql.is_empty() || !tables.is_empty();
    let paths = |wide: &[PathPattern], narrow: &PathPattern| wide.iter().any(|wide| wide.covers(narrow));
    run.all().iter().all(|narrow| deny.run.all().iter().any(|wide| wide.covers(narrow)))
        && deny.within.is_empty()
        && read.iter().all(|narrow| paths(&deny.read, narrow))
        && write.iter().all(|narrow| paths(&deny.write, narrow))
        && delete.iter().all(|narrow| paths(&deny.write, narrow) || paths(&deny.delete, narrow))
        && hosts.iter().all(|narrow| deny.hosts.iter().any(|wide| wide.covers(narrow)))
        && sql.iter().all(|kind| deny.sql.contains(kind))
        && (!has_statements || (deny.tables.is_empty() && (tables.is_empty() || !sql.is_empty())))
        && (deny.read_only || !read_only)
        && (deny.unbounded || !unbounded)
}

/// An empty list matches everything.
fn covers_list<T>(wide: &[T], narrow: &[T], covers: impl Fn(&T, &T) -> bool) -> bool {
    wide.is_empty() || (!narrow.is_empty() && narrow.iter().all(|entry| wide.iter().any(|other| covers(other, entry))))
}
