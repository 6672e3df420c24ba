//! What gave each operation its effect, and the one judgement that these add up to.

use super::{Cause, Effect, Ground, Judgement, judge::Reading, matcher::Fit, rule::Rule};
use crate::{
    operation::{Action, Operation},
    text::quoted,
};

/// A reason that names more is no longer read.
const MOST_SENTENCES: usize = 6;

#[derive(Clone, Copy)]
pub struct Finding<'a> {
    pub effect: Effect,
    pub source: Source<'a>,
    /// Its position, unless this is about the whole call.
    pub operation: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Rule(&'a Rule),
    /// A strict rule that may or may not match.
    PossibleRule(&'a Rule),
    Pattern(&'a str),
    Unreadable,
    Tier,
}

pub fn sum_up(reading: &Reading, mut findings: Vec<Finding>) -> Judgement {
    let effect = findings.iter().map(|finding| finding.effect).max().unwrap_or(Effect::Ask);
    findings.retain(|finding| finding.effect == effect);
    // Any rule may apply to what cannot be read. That binds the approval, and is not worth saying.
    let is_mute =
        |finding: &Finding| finding.rule().is_some() && finding.is_on_unreadable(reading) && finding.is_doubt();
    findings.sort_by_key(|finding| (is_mute(finding), finding.is_doubt(), finding.cause(), finding.rule_id()));
    findings.dedup_by_key(|finding| (finding.cause(), finding.rule_id()));
    let told = || findings.iter().filter(|finding| !is_mute(finding));
    let most = if effect == Effect::Allow { 1 } else { MOST_SENTENCES };
    let sentences: Vec<_> = told().take(most).map(|finding| finding.sentence(reading)).collect();
    let mut rule_ids: Vec<_> = told().filter_map(Finding::rule_id).collect();
    rule_ids.dedup();
    let cause = findings.first().map_or(Cause::RiskTier, Finding::cause);
    Judgement {
        rule_ids: rule_ids.into_iter().map(Into::into).collect(),
        grounds: findings.iter().filter(|_| effect == Effect::Ask).map(Finding::ground).collect(),
        ..Judgement::new(effect, cause, reading.subject.tier.raised, sentences.join(" "))
    }
}

impl<'a> Finding<'a> {
    fn cause(&self) -> Cause {
        match self.source {
            Source::Rule(rule) => rule.cause,
            Source::PossibleRule(_) | Source::Unreadable => Cause::Unreadable,
            Source::Pattern(_) => Cause::BlockedPattern,
            Source::Tier => Cause::RiskTier,
        }
    }

    pub fn rule(&self) -> Option<&'a Rule> {
        if let Source::Rule(rule) | Source::PossibleRule(rule) = self.source { Some(rule) } else { None }
    }

    pub fn is_doubt(&self) -> bool {
        matches!(self.source, Source::PossibleRule(_))
    }

    pub fn is_on_unreadable(&self, reading: &Reading) -> bool {
        self.operation(reading).is_some_and(|operation| matches!(operation.action, Action::Unreadable(_)))
    }

    fn rule_id(&self) -> Option<&'a str> {
        if let Source::Pattern(_) = self.source { Some("blocked_patterns") } else { self.rule().map(|rule| &*rule.id) }
    }

    fn operation<'r>(&self, reading: &'r Reading) -> Option<&'r Operation> {
        reading.operations.get(self.operation?).filter(|operation| !matches!(operation.action, Action::Call))
    }

    fn ground(&self) -> Ground {
        match self.source {
            Source::Rule(rule) => Ground::Rule(rule.id.clone()),
            Source::PossibleRule(rule) if rule.effect == Effect::Deny => Ground::PossibleDeny(rule.id.clone()),
            Source::PossibleRule(rule) => Ground::PossibleAsk(rule.id.clone()),
            Source::Unreadable => Ground::Unreadable,
            Source::Pattern(_) | Source::Tier => Ground::RiskTier,
        }
    }

    fn sentence(&self, reading: &Reading) -> String {
        let subject = &reading.subject;
        let tool = quoted(&subject.name.exact);
        let verb = match self.effect {
            Effect::Allow => "allows",
            Effect::Ask => "asks a person about",
            Effect::Deny => "denies",
        };
        let operation = self.operation(reading);
        let (sentence, rule) = match (self.source, operation) {
            (Source::Tier, Some(operation)) if self.effect != Effect::Allow => {
                let risk = subject.tier.raised;
                return format!(
                    "This call {operation}. No rule allows that, and {tool} is {risk} risk, which the policy {verb}."
                );
            }
            (Source::Tier, _) => return format!("{tool} is {} risk, which the policy {verb}.", subject.tier.raised),
            (Source::Unreadable, _) => {
                return operation.map(|operation| format!("This call {operation}.")).unwrap_or_default();
            }
            (Source::Pattern(text), _) => {
                return format!("The arguments hold {}, which the policy blocks.", quoted(text));
            }
            (Source::Rule(rule), _) if rule.cause != Cause::Rule => {
                return format!("The policy {verb} the tool {tool}.");
            }
            (Source::Rule(rule), Some(operation)) if rule.matchers.operations.is_some() || !rule.unless.is_empty() => {
                (format!("Rule `{}` {verb} this call, which {operation}.", rule.id), rule)
            }
            (Source::Rule(rule), _) => (format!("Rule `{}` {verb} this call to {tool}.", rule.id), rule),
            (Source::PossibleRule(rule), _) => {
                let unclear = rule.matchers.fit_arguments(subject).find(|(_, fit)| *fit == Fit::Maybe);
                let unclear = unclear.map(|(argument, _)| argument);
                let why = match (unclear, operation) {
                    (Some(argument), _) if argument.path.enters(subject.open) => {
                        format!("`{}` is not known yet", argument.path)
                    }
                    (None, None) if !subject.open.is_empty() => "an argument is not known yet".to_owned(),
                    (Some(argument), _) if argument.is_absent(&subject.call.arguments) => {
                        format!("`{}` is absent, so the tool would choose it", argument.path)
                    }
                    (Some(argument), _) => format!("`{}` is not a value that it can compare", argument.path),
                    (None, operation) => {
                        operation.map(|operation| format!("this call {operation}")).unwrap_or_default()
                    }
                };
                (format!("Rule `{}` may apply: {why}.", rule.id), rule)
            }
        };
        rule.reason.iter().fold(sentence, |sentence, reason| format!("{sentence} {reason}"))
    }
}
