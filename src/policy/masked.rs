//! Whether a policy needs the values that the audit log has masked.

use super::{
    Effect, Judgement, Per, Policy, Stage,
    matcher::{MatchContext, Matchers, Side, ToolName},
};
use crate::call::Call;

impl Policy {
    /// `masked` names top-level arguments, and `judgement` is what the call gets with the masks in place.
    /// In doubt, it says yes.
    pub fn needs_masked(&self, call: &Call, masked: &[String], in_context: bool, judgement: &Judgement) -> bool {
        let name = ToolName::of(call);
        let tool = self.tools.look_up(&name, call.min_risk, None);
        let in_operations = tool.typed.iter().any(|(argument, _)| argument.path.enters(masked));
        let context = MatchContext { open: masked, ..MatchContext::new(call, name, tool.tier) };
        let names_tool =
            |it: &Matchers| it.tools.is_empty() || it.tools.iter().any(|it| it.matches(&context.name, Side::Strict));
        let looks = |it: &Matchers| it.concerns_open(&context) || (in_context && !it.arguments.is_empty());
        let reads = |own: &Matchers, unless: &[Matchers]| {
            names_tool(own)
                && unless.iter().chain([own]).any(|it| looks(it) || (in_operations && it.operations.is_some()))
        };

        let mut denying =
            self.rules.all().filter(|it| it.effect == Effect::Deny && judgement.rule_ids.contains(&it.id));
        if judgement.effect == Effect::Deny && denying.any(|rule| !reads(&rule.matchers, &rule.unless)) {
            return false;
        }
        let scans = || {
            let mut guards = self.guards.iter();
            !self.blocked_patterns.is_empty()
                || guards.any(|guard| guard.applies(Stage::Arguments, &call.caller.agent, Some(&context.name)))
        };
        in_operations
            || (!masked.is_empty() && scans())
            || self.rules.all().any(|rule| !rule.is_shadow && reads(&rule.matchers, &rule.unless))
            || self.labels.iter().any(|label| reads(&label.loose.matchers, &label.loose.unless))
            || self
                .rewrites
                .iter()
                .filter(|it| names_tool(&it.matchers))
                .any(|rewrite| looks(&rewrite.matchers) || rewrite.changes.iter().any(|(path, _)| path.enters(masked)))
            || self.limits.iter().filter(|it| names_tool(&it.selector.matchers)).any(|limit| {
                let by_owner = match &limit.per {
                    Per::Argument(path) => path.enters(masked),
                    Per::Context(_) => in_context,
                    _ => false,
                };
                by_owner
                    || (limit.identical && !masked.is_empty())
                    || limit.sum.as_ref().is_some_and(|path| path.enters(masked))
                    || reads(&limit.selector.matchers, &limit.selector.unless)
            })
    }
}
