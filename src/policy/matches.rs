//! What gave each operation its effect, and the one judgement that these add up to.

use super::{AskReason, Cause, Effect, Judgement, judge::Reading, matcher::Fit, rule::Rule};
use crate::{
    operation::{Action, Operation},
    text::quoted,
};

/// A reason that names more is no longer read.
const MOST_SENTENCES: usize = 6;

#[derive(Clone, Copy)]
pub struct Match<'a> {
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

pub fn sum_up(reading: &Reading, mut matches: Vec<Match>) -> Judgement {
    let effect = matches.iter().map(|found| found.effect).max().unwrap_or(Effect::Ask);
    matches.retain(|found| found.effect == effect);
    // Any rule may apply to what cannot be read. That binds the approval, and is not worth saying.
    let is_mute = |found: &Match| found.rule().is_some() && found.is_on_unreadable(reading) && found.is_doubt();
    matches.sort_by_key(|found| (is_mute(found), found.is_doubt(), found.cause(), found.rule_id()));
    matches.dedup_by_key(|found| (found.cause(), found.rule_id()));
    let told = || matches.iter().filter(|found| !is_mute(found));
    let most = if effect == Effect::Allow { 1 } else { MOST_SENTENCES };
    let sentences: Vec<_> = told().take(most).map(|found| found.sentence(reading)).collect();
    let mut rule_ids: Vec<_> = told().filter_map(Match::rule_id).collect();
    rule_ids.dedup();
    let cause = matches.first().map_or(Cause::RiskTier, Match::cause);
    Judgement {
        rule_ids: rule_ids.into_iter().map(Into::into).collect(),
        ask_reasons: matches.iter().filter(|_| effect == Effect::Ask).map(Match::ask_reason).collect(),
        ..Judgement::new(effect, cause, reading.context.tier.raised, sentences.join(" "))
    }
}

impl<'a> Match<'a> {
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

    fn ask_reason(&self) -> AskReason {
        match self.source {
            Source::Rule(rule) => AskReason::Rule(rule.id.clone()),
            Source::PossibleRule(rule) if rule.effect == Effect::Deny => AskReason::PossibleDeny(rule.id.clone()),
            Source::PossibleRule(rule) => AskReason::PossibleAsk(rule.id.clone()),
            Source::Unreadable => AskReason::Unreadable,
            Source::Pattern(_) | Source::Tier => AskReason::RiskTier,
        }
    }

    fn sentence(&self, reading: &Reading) -> String {
        let context = &reading.context;
        let tool = quoted(&context.name.exact);
        let verb = match self.effect {
            Effect::Allow => "allows",
            Effect::Ask => "asks a person about",
            Effect::Deny => "denies",
        };
        let operation = self.operation(reading);
        let (sentence, rule) = match (self.source, operation) {
            (Source::Tier, Some(operation)) if self.effect != Effect::Allow => {
                let risk = context.tier.raised;
                return format!(
                    "This call {operation}. No rule allows that, and {tool} is {risk} risk, which the policy {verb}."
                );
            }
            (Source::Tier, _) => return format!("{tool} is {} risk, which the policy {verb}.", context.tier.raised),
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
                let unclear = rule.matchers.fit_arguments(context).find(|(_, fit)| *fit == Fit::Maybe);
                let unclear = unclear.map(|(argument, _)| argument);
                let why = match (unclear, operation) {
                    (Some(argument), _) if argument.path.enters(context.open) => {
                        format!("`{}` is not known yet", argument.path)
                    }
                    (None, None) if !context.open.is_empty() => "an argument is not known yet".to_owned(),
                    (Some(argument), _) if argument.is_absent(&context.call.arguments) => {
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
