//! Warns of allows that can never take effect, because a deny always wins.

use super::{problem::Problems, rules::WrittenRule};
use crate::policy::{
    Effect,
    index::Index,
    matcher::{Glob, Matchers, ToolPattern},
    rule::Rule,
};

pub fn warn(rules: &[&WrittenRule], problems: &mut Problems) {
    let unconditional =
        |rule: &&Rule| rule.effect == Effect::Deny && rule.unless.is_empty() && rule.matchers.arguments.is_empty();
    let denies: Vec<_> = rules.iter().map(|written| &*written.rule).filter(unconditional).collect();
    let mut index = Index::default();
    for (position, deny) in denies.iter().enumerate() {
        index.insert(position, deny.matchers.tools.iter().map(ToolPattern::key));
    }
    for WrittenRule { rule: allow, place } in
        rules.iter().copied().filter(|written| written.rule.effect == Effect::Allow)
    {
        let tools = allow.matchers.tools.iter().map(Some).chain(allow.matchers.tools.is_empty().then_some(None));
        for tool in tools {
            let mut candidates =
                index.candidates(tool.and_then(ToolPattern::key).unwrap_or_default()).filter_map(|at| denies.get(at));
            if let Some(deny) = candidates.find(|deny| covers(&deny.matchers, &allow.matchers, tool)) {
                let what = tool.map_or("these calls".into(), |tool| format!("`{}`", tool.text()));
                let message =
                    format!("this allow is dead for {what}: `{}` at {} always denies it", deny.id, deny.origin);
                problems
                    .warning(place, message)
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
}

/// An empty list matches everything.
fn covers_list<T>(wide: &[T], narrow: &[T], covers: impl Fn(&T, &T) -> bool) -> bool {
    wide.is_empty() || (!narrow.is_empty() && narrow.iter().all(|entry| wide.iter().any(|other| covers(other, entry))))
}
