//! Judges a call: each operation gets the strictest rule that matches it, and the call its strictest operation.

use super::{
    Cause, Effect, Ground, Judgement, Policy,
    matcher::{Fit, Subject, ToolName},
    rule::Rule,
};
use crate::{call::Call, operation::Operation, text::quoted};

/// One thing that gave an operation an effect.
#[derive(Clone, Copy)]
struct Finding<'a> {
    effect: Effect,
    source: Source<'a>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Rule(&'a Rule),
    /// A strict rule that may or may not match.
    PossibleRule(&'a Rule),
    Pattern(&'a str),
    Tier,
}

impl Policy {
    pub fn judge(&self, call: &Call) -> Judgement {
        let name = ToolName::of(call);
        let subject = Subject { call, tier: self.tools.tier(&name, call.min_risk), name };
        let mut findings = Vec::new();
        if let Some(pattern) = self.blocked_patterns.find(&call.arguments) {
            findings.push(Finding { effect: Effect::Deny, source: Source::Pattern(pattern) });
        }
        self.judge_operation(&subject, &Operation::Call, &mut findings);
        let mut judgement = sum_up(&subject, findings);
        if call.require_approval {
            judgement.also_ask(Ground::Requested, Cause::Requested, "The agent's program asked for approval.", None);
        }
        judgement
    }

    fn judge_operation<'a>(&'a self, subject: &Subject, _: &Operation, findings: &mut Vec<Finding<'a>>) {
        let mut decided = false;
        for rule in self.rules.for_tool(&subject.name) {
            match rule.fit(subject) {
                Fit::No => {}
                Fit::Maybe => findings.push(Finding { effect: Effect::Ask, source: Source::PossibleRule(rule) }),
                Fit::Yes => {
                    decided = true;
                    findings.push(Finding { effect: rule.effect, source: Source::Rule(rule) });
                }
            }
        }
        if !decided {
            let autonomy = self.agent(&subject.call.caller.agent).autonomy;
            let effect = autonomy.effect(subject.tier.listed).max(autonomy.effect(subject.tier.raised));
            findings.push(Finding { effect, source: Source::Tier });
        }
    }
}

fn sum_up(subject: &Subject, mut findings: Vec<Finding>) -> Judgement {
    let effect = findings.iter().map(|finding| finding.effect).max().unwrap_or(Effect::Ask);
    findings.retain(|finding| finding.effect == effect);
    findings.sort_by_key(|finding| (finding.cause(), finding.rule_id()));
    findings.dedup_by_key(|finding| (finding.cause(), finding.rule_id()));
    let told = if effect == Effect::Allow { 1 } else { findings.len() };
    let sentences: Vec<_> = findings.iter().take(told).map(|finding| finding.sentence(subject)).collect();
    Judgement {
        effect,
        cause: findings.first().map_or(Cause::RiskTier, Finding::cause),
        risk: subject.tier.raised,
        reason: sentences.join(" "),
        rule_ids: findings.iter().filter_map(Finding::rule_id).map(Into::into).collect(),
        grounds: findings.iter().filter(|_| effect == Effect::Ask).map(Finding::ground).collect(),
    }
}

impl<'a> Finding<'a> {
    fn cause(&self) -> Cause {
        match self.source {
            Source::Rule(rule) => rule.cause,
            Source::PossibleRule(_) => Cause::Unreadable,
            Source::Pattern(_) => Cause::BlockedPattern,
            Source::Tier => Cause::RiskTier,
        }
    }

    fn rule_id(&self) -> Option<&'a str> {
        match self.source {
            Source::Rule(rule) | Source::PossibleRule(rule) => Some(&rule.id),
            Source::Pattern(_) => Some("blocked_patterns"),
            Source::Tier => None,
        }
    }

    fn ground(&self) -> Ground {
        self.rule_id().map_or(Ground::RiskTier, |id| Ground::Rule(id.into()))
    }

    fn sentence(&self, subject: &Subject) -> String {
        let tool = quoted(&subject.name.exact);
        let verb = match self.effect {
            Effect::Allow => "allows",
            Effect::Ask => "asks a person about",
            Effect::Deny => "denies",
        };
        let (sentence, rule) = match self.source {
            Source::Tier => return format!("{tool} is {} risk, which the policy {verb}.", subject.tier.raised),
            Source::Pattern(text) => return format!("The arguments hold {}, which the policy blocks.", quoted(text)),
            Source::Rule(rule) if rule.cause != Cause::Rule => return format!("The policy {verb} the tool {tool}."),
            Source::Rule(rule) => (format!("Rule `{}` {verb} this call to {tool}.", rule.id), rule),
            Source::PossibleRule(rule) => {
                let unclear =
                    rule.matchers.arguments.iter().find(|a| a.fit(subject.call, rule.matchers.side) == Fit::Maybe);
                let path = unclear.map(|argument| argument.path.to_string()).unwrap_or_default();
                (format!("Rule `{}` may apply: `{path}` is not a value that it can compare.", rule.id), rule)
            }
        };
        rule.reason.iter().fold(sentence, |sentence, reason| format!("{sentence} {reason}"))
    }
}
