//! Refuses a restriction that can never match, because its tool has no argument of a kind that it looks at. If it names
//! no tool, it gets a warning, since one file of restrictions may serve several policies.

use std::sync::Arc;

use super::{
    entries::ActiveEntry,
    keys::{CallMatcherKeys, MatcherKeys, OperationMatcherKeys},
    merge::Merge,
    node::Node,
};
use crate::{
    operation::ArgumentKind::{self, *},
    policy::{matcher::ToolPattern, tools::Tools},
    text::quoted,
};

/// Returns each operation matcher that is written, with the kinds of argument that it can match, the usual one first.
fn needed_kinds(keys: OperationMatcherKeys<&Node>) -> Vec<(&Node, &'static str, &'static [ArgumentKind])> {
    let OperationMatcherKeys {
        run,
        exact: _,
        within: _,
        read_only,
        read,
        contents_only: _,
        write,
        delete,
        hosts,
        sql,
        tables,
    } = keys;
    let all: [(_, _, &[_]); _] = [
        (run, "run", &[Shell, Shlex]),
        (read_only, "read_only", &[Shell, Shlex]),
        (read, "read", &[Read, Search, Shell, Shlex, Patch, Url]),
        (write, "write", &[Write, Delete, Shell, Shlex, Patch]),
        (delete, "delete", &[Delete, Shell, Shlex, Patch]),
        (hosts, "hosts", &[Url, Shell, Shlex]),
        (sql, "sql", &[Sql, Shell, Shlex]),
        (tables, "tables", &[Sql, Shell, Shlex]),
    ];
    all.into_iter().filter(|(node, ..)| node.is_present()).collect()
}

impl Merge<'_, '_> {
    pub(super) fn refuse_dead_denies(&mut self, tools: &[&Tools], active: &[ActiveEntry]) {
        for ActiveEntry { is_allow, selector, .. } in active {
            // The other matchers of a call work on any tool.
            let CallMatcherKeys { tools: named, agents: _, users: _, risk: _, args: _, context: _, workspaces: _ } =
                selector.matchers.call;
            if !is_allow {
                self.check_kinds(selector.matchers.operations, named.items(), true, tools);
                if !named.is_present() {
                    self.warn_if_no_tool_fits(selector.matchers.operations, tools);
                }
                continue;
            }
            for MatcherKeys { call, operations, .. } in selector.unless.items().iter().map(MatcherKeys::of) {
                // An allow may cover several tools, and its exception may concern only some of them.
                self.check_kinds(operations, call.tools.present().unwrap_or(named).items(), false, tools);
            }
        }
    }

    fn warn_if_no_tool_fits(&mut self, keys: OperationMatcherKeys<&Node>, tools: &[&Tools]) {
        let needs = needed_kinds(keys);
        let Some((node, key, [usual, ..])) = needs.first() else { return };
        let mut arguments = tools.iter().flat_map(|tools| tools.entries()).flat_map(|entry| &entry.arguments);
        let is_preset = self
            .files
            .iter()
            .any(|(_, file)| file.is_preset && Arc::ptr_eq(&file.root.location.source, &node.location.source));
        if !is_preset && !arguments.any(|argument| needs.iter().any(|(.., kinds)| kinds.contains(&argument.kind))) {
            let message = format!("`{key}` can never match, since no tool has a `{usual}` argument");
            let help = format!("include `preset:recommended`, or under `[tools]` write `TOOL.args.NAME = \"{usual}\"`");
            self.problems.warning(&node.location, message).help(help);
        }
    }

    fn check_kinds(&mut self, keys: OperationMatcherKeys<&Node>, named: &[Node], needs_each: bool, tools: &[&Tools]) {
        let needs = needed_kinds(keys);
        let Some((_, key, [usual, ..])) = needs.first() else { return };
        let is_useful = |kind: ArgumentKind| needs.iter().any(|(.., kinds)| kinds.contains(&kind));
        let is_untyped = |item: &&Node| {
            let pattern = item.text().and_then(|text| ToolPattern::new(text).ok()).filter(ToolPattern::is_literal);
            pattern.is_some_and(|pattern| !tools.iter().flat_map(|tools| tools.kinds_of(&pattern)).any(is_useful))
        };
        let untyped: Vec<_> = named.iter().filter(is_untyped).collect();
        if !needs_each && untyped.len() < named.len() {
            return;
        }
        for item in untyped {
            let name = item.text().unwrap_or_default();
            let message = format!("`{key}` can never match {}, which has no `{usual}` argument", quoted(name));
            let help = format!(
                "under `[tools]`, write `\"{name}\".args.NAME = \"{usual}\"`, or take the tool out of this list"
            );
            self.problems.error(&item.location, message).help(help);
        }
    }
}
