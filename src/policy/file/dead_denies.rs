//! Refuses a restriction that can never match, because its tool has no argument of a kind that it looks at.

use std::collections::BTreeSet;

use super::{merge::Merge, node::Node};
use crate::{
    operation::ArgumentKind::{self, *},
    policy::{matcher::ToolPattern, tools::Tools},
    text::quoted,
};

/// Each operation matcher, with the kinds of argument that give it something to match. The usual kind is first.
const NEEDS: [(&str, &[ArgumentKind]); 8] = [
    ("run", &[Shell, Shlex]),
    ("read_only", &[Shell, Shlex]),
    ("read", &[Read, Search, Shell, Shlex, Patch, Url]),
    ("write", &[Write, Delete, Shell, Shlex, Patch]),
    ("delete", &[Delete, Shell, Shlex, Patch]),
    ("hosts", &[Url, Shell, Shlex]),
    ("sql", &[Sql]),
    ("tables", &[Sql]),
];

impl Merge<'_, '_> {
    pub(super) fn refuse_dead_denies(&mut self, tools: &Tools, disabled: &BTreeSet<&str>) {
        for table in self.in_force(&["rule", "limit", "label"], disabled) {
            let is_allow = table.text_of("effect") == Some("allow");
            let restrictions = if is_allow { table.items_of("unless") } else { std::slice::from_ref(table) };
            for restriction in restrictions {
                let named = restriction.get("tools").or(table.get("tools")).map_or(&[][..], Node::items);
                // An allow may cover several tools, and its exception concern only some.
                self.check_kinds(restriction, named, !is_allow, tools);
            }
        }
    }

    fn check_kinds(&mut self, restriction: &Node, named: &[Node], needs_each: bool, tools: &Tools) {
        let needs: Vec<_> = NEEDS.iter().filter(|(key, _)| restriction.get(key).is_some()).collect();
        let Some((key, [usual, ..])) = needs.first() else { return };
        let is_useful = |kind: ArgumentKind| needs.iter().any(|(_, kinds)| kinds.contains(&kind));
        let is_untyped = |item: &&Node| {
            let pattern = item.text().and_then(|text| ToolPattern::new(text).ok()).filter(ToolPattern::is_literal);
            pattern.is_some_and(|pattern| !tools.kinds_of(&pattern).any(is_useful))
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
