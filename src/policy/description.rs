//! Tells a client what it can learn of the policy without making a call.

use super::{
    ActivePolicy, Effect, Stage,
    matcher::{Fit, MatchContext, Matchers, Side, ToolName, ToolPattern},
    rule::Rule,
    tools::Tools,
};
use crate::{
    call::{Call, Caller, Risk},
    operation::{Action, Certainty, Operation},
};

/// Something that a client must be able to do for the policy to hold.
#[derive(Clone, Copy)]
pub enum Duty {
    ApplyChangedArguments,
    UseHandledResults,
    CheckInput,
    CheckOutput,
    CheckResults,
}

impl ActivePolicy {
    pub fn duties(&self, agent: &str) -> Vec<Duty> {
        let all = [&self.policy.tools].into_iter().chain(self.policy.teams_of(agent).map(|team| &team.tools));
        let tools: Vec<_> = all.flat_map(Tools::entries).collect();
        let guards = |stage| self.policy.guards.iter().filter(move |guard| guard.applies(stage, agent, None));
        let changes = tools.iter().any(|tool| !tool.input.is_empty())
            || self.policy.rewrites.iter().any(|it| it.matchers.scope.as_ref().is_none_or(|scope| scope.has(agent)))
            || guards(Stage::Arguments).any(|guard| guard.masks);
        let duties = [
            (Duty::ApplyChangedArguments, changes),
            (Duty::UseHandledResults, tools.iter().any(|tool| tool.external == Some(true))),
            (Duty::CheckInput, guards(Stage::Input).next().is_some()),
            (Duty::CheckOutput, guards(Stage::Output).next().is_some()),
            (Duty::CheckResults, guards(Stage::Result).next().is_some()),
        ];
        duties.into_iter().filter_map(|(duty, is_needed)| is_needed.then_some(duty)).collect()
    }

    /// Returns true only if no arguments, user, time or label could save a call of the tool by this agent.
    pub fn always_denies(&self, agent: &str, tool: &str) -> bool {
        let call = bare_call(agent, tool);
        let name = ToolName::of(&call);
        let tool = self.policy.tool(&name, agent, None, None);
        let context = MatchContext::new(&call, name, tool.tier);
        let may_match = |matchers: &Matchers| {
            let names = |pattern: &ToolPattern| pattern.matches(&context.name, Side::Strict);
            (matchers.tools.is_empty() || matchers.tools.iter().any(names))
                && (matchers.agents.is_empty() || matchers.agents.iter().any(|glob| glob.matches(agent)))
                && (matchers.operations.is_none() || !tool.typed.is_empty())
        };
        let denies = |rule: &Rule| {
            let is_unconditional = !rule.matchers.has_conditions() && rule.matchers.users.is_empty();
            (rule.effect == Effect::Deny && !rule.is_shadow && is_unconditional)
                && rule.matchers.fit_call(&context) == Fit::Yes
                && !rule.unless.iter().any(may_match)
        };
        let may_decide = |rule: &Rule| rule.effect != Effect::Deny && may_match(&rule.matchers);
        let by_tier = || self.policy.by_tier(&context) == Effect::Deny && !self.policy.rules.all().any(may_decide);
        self.enforces && (self.policy.rules.for_tool(&context.name).any(denies) || by_tier())
    }

    /// Returns the tool's risk, and what a call gets when no rule about its arguments applies.
    pub fn describe(&self, agent: &str, tool: &str) -> (Risk, Effect) {
        let call = bare_call(agent, tool);
        let name = ToolName::of(&call);
        let requirement = self.overrides.requirement(&name, &call.caller);
        let tool = self.policy.tool(&name, agent, None, requirement.and_then(|requirement| requirement.risk));
        let context = MatchContext::new(&call, name, tool.tier);
        let operation = Operation::new(Action::Call, Certainty::Own);
        let applies = |rule: &&Rule| {
            !rule.concerns_arguments()
                && !rule.is_shadow
                && (rule.matchers.scope.is_none() || !self.policy.is_denied_by_root(&context))
                && rule.matchers.fit_call(&context) == Fit::Yes
                && !rule.excepts(&context, &operation)
        };
        let by_rule = self.policy.rules.for_tool(&context.name).filter(applies).map(|rule| rule.effect).max();
        let least = if self.overrides.freeze(&call.caller).is_some() {
            Effect::Deny
        } else if requirement.is_some() || tool.external || !tool.input.is_empty() {
            Effect::Ask
        } else {
            Effect::Allow
        };
        (tool.tier.raised, by_rule.unwrap_or_else(|| self.policy.by_tier(&context)).max(least))
    }
}

fn bare_call(agent: &str, tool: &str) -> Call {
    Call { tool: tool.to_owned(), caller: Caller { agent: agent.to_owned(), ..Caller::default() }, ..Call::default() }
}
