//! Explains why a call gets its effect, operation by operation, from the same matches that judge it.

use serde::Serialize;

use super::{
    Effect, Policy, Situation,
    judge::Reading,
    matches::{Match, Source},
};
use crate::call::Call;

/// One operation of a call, with all that matched it.
#[derive(Serialize)]
pub struct Step {
    pub operation: String,
    /// This is `None` for an operation that comes with another one and matches no rule.
    pub effect: Option<Effect>,
    pub met: Vec<StepMatch>,
}

/// A rule that matched, or something that acts like one.
#[derive(Serialize)]
pub struct StepMatch {
    pub effect: Effect,
    pub what: String,
    /// The file and line where the rule is written.
    pub origin: Option<String>,
    /// This is true if its effect is the one that the call gets.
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
        let met = |found: &Match| StepMatch {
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
        let mut steps = vec![step(None, "holds blocked text".into())];
        steps.retain(|step| step.effect.is_some());
        for (position, operation) in reading.operations.iter().enumerate() {
            let step = step(Some(position), operation.to_string());
            if step.effect.is_some() || !operation.is_guess() {
                steps.push(step);
            }
        }
        steps
    }
}
