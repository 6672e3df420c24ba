//! What the policy says of a call, a plan or a question, before any count or person.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Cause, Charge, Effect, Labels};
use crate::{
    call::{Arguments, Field, Risk, Subject, parse_object},
    operation::Summary,
};

const WITHHELD: &str = "(withheld, because a guard masked part of the request)";

/// What the policy says. An approval stores the judgement that its reviewers are shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    pub effect: Effect,
    pub cause: Cause,
    pub risk: Risk,
    /// The tiers that `risk` was raised from, each with what it gets when no rule decides.
    #[serde(default)]
    pub lower_tiers: Vec<(Risk, Effect)>,
    pub reason: String,
    pub rule_ids: Vec<Arc<str>>,
    /// Every reason to ask. A yes answers only those that the reviewer was shown.
    #[serde(rename = "grounds")]
    pub ask_reasons: BTreeSet<AskReason>,
    /// What the call does. This is worked out only for what a person will see.
    pub operations: Option<Vec<Summary>>,
    /// The canonical arguments that would run, if they are not those that the agent sent.
    pub arguments: Option<Arc<str>>,
    /// What a person has to fill in.
    pub fields: Vec<Field>,
    /// What each step of a plan gets on its own.
    pub steps: Vec<Judgement>,
    /// The arguments that were sent, less what guards found in them.
    pub redacted: Option<Arc<str>>,
    pub shadow: Option<Shadow>,
    /// The teams whose agent calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Arc<str>>,
    #[serde(skip)]
    pub session_effects: SessionEffects,
}

/// What would have happened, if what is in shadow were enforced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shadow {
    pub effect: Effect,
    pub rule_ids: Vec<Arc<str>>,
}

/// What a call would add to its session's totals and labels, and what it needs from the session.
#[derive(Clone, Debug, Default)]
pub struct SessionEffects {
    pub charges: Vec<Charge>,
    /// The labels that the session earns if the call goes ahead.
    pub labels: Labels,
    /// Those that it earns if the call then succeeds, and loses if it fails.
    pub on_success: Labels,
    /// The session's labels could change the judgement.
    pub needs_labels: bool,
    /// An operator's override concerns the call, so shadow mode does not.
    pub is_overridden: bool,
    /// The call's arguments that are only words for people.
    pub note_arguments: Vec<String>,
    /// The tool has no typed path or command.
    pub ignores_folders: bool,
}

/// One reason why a person is needed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AskReason {
    RiskTier,
    Rule(Arc<str>),
    /// It cannot be told whether this rule matches.
    PossibleAsk(Arc<str>),
    PossibleDeny(Arc<str>),
    Unreadable,
    Requested,
    MaxActions,
    Limit(Arc<str>),
    Input,
    External,
    Operator,
    /// The plan has a step of prose, or the policy sets `always_ask`.
    Plan,
    /// The agent asks a question, on the route that it named.
    Question(Arc<str>),
}

impl AskReason {
    pub fn rule_id(&self) -> Option<&str> {
        if let Self::Rule(id) | Self::PossibleAsk(id) | Self::PossibleDeny(id) | Self::Limit(id) = self {
            Some(id)
        } else {
            None
        }
    }

    /// Whether the gate cannot tell what the call does, or whether a rule matches it.
    pub fn is_doubt(&self) -> bool {
        matches!(self, Self::PossibleAsk(_) | Self::PossibleDeny(_) | Self::Unreadable)
    }

    /// Whether no grant or plan can answer it.
    pub fn needs_own_approval(&self) -> bool {
        matches!(self, Self::MaxActions | Self::Limit(_) | Self::Input | Self::External)
    }

    /// Whether `unattended = "allow"` denies it. What may hide a deny is among these.
    pub fn needs_person(&self) -> bool {
        use AskReason::*;
        matches!(self, PossibleDeny(_) | Unreadable | Input | External | Operator | Question(_))
    }
}

impl Judgement {
    pub fn new(effect: Effect, cause: Cause, risk: Risk, reason: String) -> Self {
        let (lower_tiers, rule_ids, ask_reasons, operations, arguments, fields, steps) = Default::default();
        Self {
            effect,
            cause,
            risk,
            lower_tiers,
            reason,
            rule_ids,
            ask_reasons,
            operations,
            arguments,
            fields,
            steps,
            redacted: None,
            shadow: None,
            teams: Vec::new(),
            session_effects: SessionEffects::default(),
        }
    }

    pub fn asking(ask_reason: AskReason, cause: Cause, risk: Risk, reason: &str) -> Self {
        Self { ask_reasons: [ask_reason].into(), ..Self::new(Effect::Ask, cause, risk, reason.to_owned()) }
    }

    pub fn deny(&mut self, cause: Cause, reason: String, rule_ids: Vec<Arc<str>>) {
        (self.effect, self.cause, self.reason, self.rule_ids) = (Effect::Deny, cause, reason, rule_ids);
        self.ask_reasons.clear();
    }

    /// The subject without what guards found in it, as it may be logged or sent.
    pub fn redact(&self, subject: &Subject) -> Subject {
        let mut subject = subject.clone();
        if self.with_steps().all(|judgement| judgement.redacted.is_none()) {
            return subject;
        }
        let redact = |judgement: &Self, arguments: &mut Arguments, words: &mut String| {
            if let Some(redacted) = &judgement.redacted {
                *arguments = parse_object(redacted, usize::MAX).unwrap_or_default();
            }
            // The agent's own words may repeat what was found.
            if !words.is_empty() {
                *words = WITHHELD.into();
            }
        };
        match &mut subject {
            Subject::Call(call) => {
                let call = Arc::make_mut(call);
                redact(self, &mut call.arguments, &mut call.note);
            }
            Subject::Plan(plan) => {
                for (step, judgement) in Arc::make_mut(plan).steps.iter_mut().zip(&self.steps) {
                    redact(judgement, &mut step.arguments, &mut step.description);
                }
            }
            Subject::Question(_) => {}
        }
        subject
    }

    /// Adds a reason to ask that does not come from the rules. A deny stays a deny.
    pub fn also_ask(&mut self, ask_reason: AskReason, cause: Cause, reason: &str, rule_id: Option<&str>) {
        match self.effect {
            Effect::Deny => return,
            Effect::Ask => self.reason = format!("{} {reason}", self.reason),
            Effect::Allow => {
                (self.effect, self.cause, self.reason) = (Effect::Ask, cause, reason.to_owned());
                self.rule_ids.clear();
            }
        }
        self.ask_reasons.insert(ask_reason);
        self.rule_ids.extend(rule_id.map(Arc::from));
    }

    /// Each reason to ask, with each tier at which it asks.
    pub fn asks(&self) -> impl Iterator<Item = (&AskReason, Risk)> {
        self.ask_reasons.iter().flat_map(|ask_reason| {
            let lower = self.lower_tiers.iter().filter(move |(_, by_tier)| match ask_reason {
                AskReason::Operator => false,
                AskReason::RiskTier => *by_tier == Effect::Ask,
                _ => true,
            });
            lower.map(|(risk, _)| *risk).chain([self.risk]).map(move |risk| (ask_reason, risk))
        })
    }

    /// The effect, once the policy's `unattended` has answered an ask.
    pub fn with_nobody_there(&self, unattended: Option<Effect>) -> Effect {
        match (self.effect, unattended) {
            (Effect::Ask, Some(_)) if self.with_steps().flat_map(|it| &it.ask_reasons).any(AskReason::needs_person) => {
                Effect::Deny
            }
            (Effect::Ask, Some(effect)) => effect,
            (effect, _) => effect,
        }
    }

    pub fn with_steps(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.steps)
    }

    /// The sentence that reviewers see first, if a deny rule may match.
    pub fn warning(&self) -> Option<String> {
        const MOST_NAMED: usize = 3;
        let denies =
            self.with_steps().flat_map(|it| &it.ask_reasons).filter(|it| matches!(it, AskReason::PossibleDeny(_)));
        let ids: BTreeSet<_> = denies.filter_map(AskReason::rule_id).collect();
        let named: Vec<_> = ids.iter().take(MOST_NAMED).map(|id| format!("`{id}`")).collect();
        let more = if ids.len() > MOST_NAMED { format!(" and {} more", ids.len() - MOST_NAMED) } else { String::new() };
        (!ids.is_empty()).then(|| format!("This may match a deny rule: {}{more}.", named.join(", ")))
    }

    /// Starts the reason with the warning, for readers who get nothing but the reason.
    pub fn warn_first(&mut self) {
        if let Some(warning) = self.warning().filter(|_| self.effect == Effect::Ask) {
            self.reason = format!("{warning} {}", self.reason);
        }
    }

    /// The rules that ask about this, or that may.
    pub fn asking_rules(&self) -> impl Iterator<Item = &Arc<str>> {
        self.ask_reasons.iter().filter_map(|ask_reason| match ask_reason {
            AskReason::Rule(id) | AskReason::PossibleAsk(id) | AskReason::PossibleDeny(id) => Some(id),
            _ => None,
        })
    }

    pub fn can_be_answered_in_advance(&self) -> bool {
        self.effect != Effect::Deny && !self.ask_reasons.iter().any(AskReason::needs_own_approval)
    }

    pub fn is_external(&self) -> bool {
        self.ask_reasons.contains(&AskReason::External)
    }
}
