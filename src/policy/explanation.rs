//! Why a call gets what it gets, operation by operation.

use serde::Serialize;

use super::{
    Effect, Policy, Situation,
    judge::Reading,
    matches::{Match, Source},
};
use crate::call::Call;

#[derive(Serialize)]
pub struct Step {
    pub operation: String,
    /// Nothing for what comes with another operation, and meets no rule.
    pub effect: Option<Effect>,
    pub met: Vec<Met>,
}

/// A rule, or something that acts like one.
#[derive(Serialize)]
pub struct Met {
    pub effect: Effect,
    pub what: String,
    /// The file and line.
    pub origin: Option<String>,
    /// It has the effect that the call gets.
    pub decides: bool,
}

impl Policy {
    pub fn explain(&self, call: &Call) -> Vec<Step> {
        self.read(call, Situation::default(), |reading| self.steps(reading))
    }

    fn steps(&self, reading: &Reading) -> Vec<Step> {
        let mut matches = self.matches(reading, false);
        matches.retain(|found| !(found.is_doubt() && found.is_on_unreadable(reading)));
        let strictest = matches.iter().map(|found| found.effect).max();
        let met = |found: &Match| Met {
            effect: found.effect,
            what: match found.source {
                Source::Rule(rule) => format!("rule `{}`", rule.id),
                Source::PossibleRule(rule) => format!("rule `{}`, which may or may not apply", rule.id),
                Source::Pattern(text) => format!("blocked pattern `{text}`"),
                Source::Unreadable => "what cannot be read is never allowed".into(),
                Source::Tier => format!("no rule decides, and the tool is {} risk", reading.context.tier.raised),
            },
            origin: found.rule().map(|rule| rule.origin.to_string()),
            decides: Some(found.effect) == strictest,
        };
        let mut matches = matches.iter().peekable();
        let mut step = |position, operation| {
            let met: Vec<_> =
                std::iter::from_fn(|| matches.next_if(|found| found.operation == position)).map(met).collect();
            Step { operation, effect: met.iter().map(|met| met.effect).max(), met }
        };
        let mut steps =
            Vec::from_iter(Some(step(None, "holds blocked text".into())).filter(|step| step.effect.is_some()));
        for (position, operation) in reading.operations.iter().enumerate() {
            let step = step(Some(position), operation.to_string());
            steps.extend((step.effect.is_some() || !operation.is_guess()).then_some(step));
        }
        steps
    }
}
