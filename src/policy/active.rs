//! A policy with the overrides on top of it: all that judges a call, a plan or a question at one moment.

use std::sync::Arc;

use super::{AskReason, Cause, Effect, Judgement, Labels, Overrides, Policy, Situation, judgement::SessionEffects};
use crate::{
    call::{Call, Plan, PlanStep, Question, Risk, Subject},
    operation::Summary,
    time::Timestamp,
};

/// The risk of a question or a step of prose, which have no tool to take one from.
const WORDS_RISK: Risk = Risk::Medium;

/// What is in force. A clone is cheap, and no later reload or override changes it.
#[derive(Clone)]
pub struct ActivePolicy {
    pub policy: Arc<Policy>,
    pub overrides: Arc<Overrides>,
    /// The labels of the session in question, once they have been looked up.
    pub labels: Labels,
    /// This is false in shadow mode.
    pub enforces: bool,
    /// The time at which calls are judged.
    pub now: Option<Timestamp>,
}

#[derive(Clone, Copy)]
pub struct PlanSettings {
    pub always_ask: bool,
    pub max_steps: u64,
}

impl ActivePolicy {
    pub fn new(policy: Arc<Policy>, overrides: Arc<Overrides>) -> Self {
        Self { enforces: !policy.is_shadow, policy, overrides, labels: Labels::default(), now: None }
    }

    /// A policy that never looks at the time does not ask for it.
    pub fn at(self, now: impl FnOnce() -> Timestamp) -> Self {
        Self { now: self.policy.reads_time.then(now), ..self }
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.policy, &other.policy)
            && Arc::ptr_eq(&self.overrides, &other.overrides)
            && self.now == other.now
    }

    pub fn situation(&self) -> Situation<'_> {
        Situation {
            overrides: Some(&self.overrides),
            labels: Some(&self.labels),
            now: self.now,
            ..Situation::default()
        }
    }

    pub fn judge(&self, subject: &Subject) -> Judgement {
        let mut judgement = match subject {
            Subject::Call(call) => self.policy.judge(call, self.situation()),
            Subject::Plan(plan) => self.plan(plan),
            Subject::Question(question) => self.question(question),
        };
        if subject.call().is_none() {
            judgement.teams = self.policy.team_names(&subject.caller().agent);
        }
        if let Some(reason) = self.overrides.freeze(subject.caller()) {
            judgement.deny(Cause::Operator, reason, vec![]);
            let SessionEffects { note_arguments, ignores_folders, .. } = judgement.session_effects;
            judgement.session_effects =
                SessionEffects { is_overridden: true, note_arguments, ignores_folders, ..SessionEffects::default() };
        }
        judgement
    }

    /// Judges a call whose arguments a reviewer has edited or filled in.
    pub fn judge_revised(&self, call: &Call) -> Judgement {
        self.policy.judge(call, Situation { is_filled_in: true, is_shown: true, ..self.situation() })
    }

    fn plan(&self, plan: &Plan) -> Judgement {
        let PlanSettings { always_ask, max_steps } = self.policy.plans;
        let count = plan.steps.len();
        if count as u64 > max_steps {
            let reason = format!("The plan has {count} steps, and `max_steps` is {max_steps}.");
            return Judgement::new(Effect::Deny, Cause::Limit, WORDS_RISK, reason);
        }
        // Each step meets the labels that those before it would earn.
        let mut labels = self.labels.clone();
        let judge = |step| {
            let judgement = self.step(plan, step, &labels);
            labels.add(&judgement.session_effects.labels);
            labels.add(&judgement.session_effects.on_success);
            judgement
        };
        let steps: Vec<_> = plan.steps.iter().map(judge).collect();
        let effect = steps.iter().map(|step| step.effect).max().unwrap_or(Effect::Deny);
        let risk = steps.iter().map(|step| step.risk).max().unwrap_or(WORDS_RISK);
        let deciding = || (1..).zip(&steps).filter(|(_, step)| step.effect == effect);
        let reason = match (effect, deciding().next()) {
            (Effect::Deny, Some((number, step))) => format!("Step {number} is denied, so the plan is. {}", step.reason),
            (Effect::Ask, _) => format!("A person is needed for {} of the plan's {count} steps.", deciding().count()),
            _ => "The policy allows every step of the plan.".to_owned(),
        };
        let cause = deciding().next().map_or(Cause::RiskTier, |(_, step)| step.cause);
        let mut judgement = Judgement::new(effect, cause, risk, reason);
        judgement.rule_ids = deciding().flat_map(|(_, step)| step.rule_ids.iter().cloned()).collect();
        judgement.rule_ids.sort();
        judgement.rule_ids.dedup();
        if always_ask && effect == Effect::Allow {
            judgement.also_ask(AskReason::Plan, Cause::Rule, "The policy shows every plan to a person.", None);
        }
        if judgement.effect == Effect::Ask {
            let lines = (1..).zip(&steps).flat_map(|(number, step)| {
                step.operations.iter().flatten().map(move |operation| Summary::Step(number, operation.clone().into()))
            });
            judgement.operations = Some(lines.collect());
        }
        judgement.session_effects.needs_labels = steps.iter().any(|step| step.session_effects.needs_labels);
        judgement.session_effects.is_overridden = steps.iter().any(|step| step.session_effects.is_overridden);
        judgement.steps = steps;
        judgement.warn_first();
        judgement
    }

    fn step(&self, plan: &Plan, step: &PlanStep, labels: &Labels) -> Judgement {
        let Some(call) = plan.call(step) else {
            let reason = "This step names no tool, so only a person can judge it.";
            return Judgement::asking(AskReason::Plan, Cause::Unreadable, WORDS_RISK, reason);
        };
        self.policy
            .judge(&call, Situation { open: &step.open, labels: Some(labels), is_shown: true, ..self.situation() })
    }

    fn question(&self, question: &Question) -> Judgement {
        if !self.policy.routes.has(&question.route) {
            let reason = "The question's route is no longer in the policy.".to_owned();
            return Judgement::new(Effect::Deny, Cause::Cancelled, WORDS_RISK, reason);
        }
        let ask_reason = AskReason::Question(question.route.as_str().into());
        let asking = Judgement::asking(ask_reason, Cause::Requested, WORDS_RISK, "The agent has a question.");
        Judgement { fields: question.fields.clone(), ..asking }
    }
}
