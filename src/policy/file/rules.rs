//! Compiles the rules of one file. Each entry of `allowed_tools` and `blocked_tools` becomes a rule too.

use std::sync::Arc;

use super::{
    habits,
    includes::Surroundings,
    keys::{AgentKeys, PolicyKeys, RuleKeys},
    matchers::{self, require_matcher},
    node::Node,
    problem::{Location, Problems},
};
use crate::{
    policy::{
        Cause, Effect,
        matcher::{Glob, Matchers, Side},
        rule::Rule,
        selector::Selector,
    },
    text::{is_like_a_glob, quoted},
};

/// A rule with its location, for warnings about it.
pub struct WrittenRule {
    pub rule: Arc<Rule>,
    pub location: Location,
}

pub fn read(file: &PolicyKeys<&Node>, own: &Surroundings, problems: &mut Problems) -> Vec<WrittenRule> {
    let mut rules: Vec<_> = file.rule.items().iter().filter_map(|table| rule(table, own, problems)).collect();
    rules.extend(tool_lists(file.allowed_tools, file.blocked_tools, None, own, problems));
    for agent in file.agents.entries() {
        if is_like_a_glob(&agent.key) || agent.key.trim() != agent.key {
            let message = format!("{} is taken as one agent's exact name, not as a pattern", quoted(&agent.key));
            let help = "write a table for each agent, or a `[[rule]]` with `agents`, which takes globs";
            problems.error(&agent.location, message).help(help);
        }
        let keys = AgentKeys::of(&agent.node);
        rules.extend(tool_lists(keys.allowed_tools, keys.blocked_tools, Some(&agent.key), own, problems));
    }
    rules
}

fn tool_lists(
    allowed: &Node,
    blocked: &Node,
    agent: Option<&str>,
    own: &Surroundings,
    problems: &mut Problems,
) -> Vec<WrittenRule> {
    let mut rules = Vec::new();
    for (list, id, effect, cause) in [
        (allowed, "allowed_tools", Effect::Allow, Cause::AllowedTool),
        (blocked, "blocked_tools", Effect::Deny, Cause::BlockedTool),
    ] {
        for item in list.items() {
            let tools = item.compile(problems, habits::tool_pattern);
            if tools.is_empty() {
                continue;
            }
            let agents = agent.map(Glob::literal).into_iter().collect();
            let matchers =
                Matchers { tools, agents, side: Side::of(effect), scope: own.scope.clone(), ..Matchers::default() };
            let origin = item.location.origin();
            let rule =
                Rule { id: id.into(), effect, cause, reason: None, is_shadow: false, origin, matchers, unless: vec![] };
            rules.push(WrittenRule { rule: rule.into(), location: item.location.clone() });
        }
    }
    rules
}

fn rule(table: &Node, own: &Surroundings, problems: &mut Problems) -> Option<WrittenRule> {
    let RuleKeys { id, effect, reason, route, shadow, selector } = RuleKeys::of(table);
    let effect = effect.choice().unwrap_or(Effect::Deny);
    require_matcher(table, id, problems);
    let Selector { mut matchers, mut unless } = matchers::selector(table, selector, Side::of(effect), own, problems);
    matchers.has_defaults = effect != Effect::Allow;
    // The exception to an allow is a strict rule on the same tools.
    for exception in unless.iter_mut().filter(|_| effect == Effect::Allow) {
        exception.has_defaults = true;
        if exception.tools.is_empty() {
            exception.tools.clone_from(&matchers.tools);
        }
    }
    let (id, location) = (id.text()?, id.location.clone());
    if route.is_present() && effect == Effect::Allow {
        problems.error(&route.location, "an allow rule asks nobody, so it has no use for a `route`").help("remove it");
    }
    let (reason, is_shadow, origin) = (reason.text().map(str::to_owned), shadow.is_true(), location.origin());
    let rule = Rule { id: id.into(), effect, cause: Cause::Rule, reason, is_shadow, origin, matchers, unless };
    Some(WrittenRule { rule: rule.into(), location })
}
