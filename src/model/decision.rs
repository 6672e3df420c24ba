//! What the caller is told. The policy's own word is a `Judgement`; a decision adds what people, counts and shadow mode
//! make of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Approval, State};
use crate::{
    call::{Risk, Subject},
    policy::{Cause, Effect, Judgement, Labels, Screening, Shadow},
};

/// What the caller is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Allow,
    AllowChanged,
    Handled,
    Deny,
    Pending,
    /// The client is to ask its own user, and to run the call only after a yes.
    AskInHost,
}

/// The answer to one check, as the caller gets it and the log records it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    /// The engine sets this and the policy's version when it logs the decision.
    pub id: String,
    pub policy_version: Arc<str>,
    pub verdict: Verdict,
    pub cause: Cause,
    pub reason: String,
    pub risk: Risk,
    pub rule_ids: Vec<Arc<str>>,
    /// What runs or would run, if it is not what the agent sent.
    pub arguments: Option<Arc<str>>,
    /// With `Handled`, this is a tool's result or the answers to a question.
    pub result: Option<Arc<str>>,
    pub steps: Vec<Judgement>,
    pub approval_id: Option<String>,
    pub grant_id: Option<String>,
    /// The step's number, from 1, in the plan that `approval_id` names.
    pub plan_step: Option<usize>,
    pub shadow: Option<Shadow>,
    /// The policy's effect with `unattended` applied, whatever a person or shadow mode made of it.
    pub policy_effect: Effect,
    pub in_shadow: bool,
    /// The changed arguments that shadow mode withholds.
    pub withheld: Option<Arc<str>>,
    /// Who said yes: by a vote, or with a grant or a plan.
    pub approved_by: Vec<String>,
    /// The labels that depend on how the call ends.
    pub on_success: Labels,
}

impl From<Judgement> for Decision {
    fn from(
        Judgement { effect, cause, risk, reason, rule_ids, arguments, steps, shadow, session_effects, .. }: Judgement,
    ) -> Self {
        let verdict = match effect {
            Effect::Allow if arguments.is_some() => Verdict::AllowChanged,
            Effect::Allow => Verdict::Allow,
            Effect::Ask => Verdict::Pending,
            Effect::Deny => Verdict::Deny,
        };
        Self {
            id: String::new(),
            policy_version: Arc::default(),
            verdict,
            cause,
            reason,
            risk,
            rule_ids,
            arguments,
            result: None,
            steps,
            approval_id: None,
            grant_id: None,
            plan_step: None,
            shadow,
            policy_effect: effect,
            in_shadow: false,
            withheld: None,
            approved_by: Vec::new(),
            on_success: session_effects.on_success,
        }
    }
}

impl From<&Screening> for Verdict {
    fn from(screening: &Screening) -> Self {
        match screening {
            Screening { is_denied: true, .. } => Self::Deny,
            Screening { masked: Some(_), .. } => Self::AllowChanged,
            _ => Self::Allow,
        }
    }
}

impl From<&Approval> for Decision {
    fn from(approval: &Approval) -> Self {
        let asked = &approval.judgement;
        let (effect, cause, reason) = match approval.state {
            State::Pending => {
                let again = if approval.subject.call().is_some() { "call" } else { "request" };
                let reason =
                    format!("{} A person has been asked; send the same {again} again for the answer.", asked.reason);
                (Effect::Ask, asked.cause, reason)
            }
            State::Approved if approval.release.is_some() => {
                (Effect::Allow, Cause::Grant, "A person allowed this with a grant, while it waited.".to_owned())
            }
            State::Approved => {
                let done = match approval.subject {
                    Subject::Question(_) => "A person answered.",
                    _ if asked.is_external() => "A person or a worker has done this; use the result.",
                    _ if asked.arguments.is_some() => "A person approved this, with changed arguments.",
                    _ => "A person approved this.",
                };
                (Effect::Allow, Cause::Approved, format!("{done}{}", approval.remarks(true)))
            }
            State::Refused => {
                (Effect::Deny, Cause::Refused, format!("A person refused this.{}", approval.remarks(false)))
            }
            State::Expired => {
                let timeout = humantime::format_duration(approval.timeout());
                let silence = if approval.votes.is_empty() { "nobody answered" } else { "too few approved" };
                (Effect::Deny, Cause::Expired, format!("A person was asked, and {silence} within {timeout}."))
            }
            State::Cancelled => {
                let why = approval.outcome.as_ref().map_or("", |outcome| &outcome.reason);
                let reason = format!("The request to a person was cancelled. {why}");
                (Effect::Deny, Cause::Cancelled, reason.trim_end().to_owned())
            }
        };
        let mut decision = Self::answering(asked.clone(), effect, cause, reason);
        decision.approval_id = Some(approval.id.clone());
        decision.grant_id = approval.release.as_ref().map(|release| release.grant_id.clone());
        if effect == Effect::Allow {
            decision.approved_by = approval.approvers().reviewers;
        }
        if effect == Effect::Allow && approval.result.is_some() {
            decision.verdict = Verdict::Handled;
            decision.result = approval.result.clone();
        }
        decision
    }
}

impl Decision {
    /// The decision on an ask that a person, a grant, a plan or `unattended` has answered.
    pub fn answering(asked: Judgement, effect: Effect, cause: Cause, reason: String) -> Self {
        let policy_effect = if cause == Cause::Unattended { effect } else { asked.effect };
        Self { policy_effect, ..Judgement { effect, cause, reason, ..asked }.into() }
    }

    /// What shadow mode makes of a judgement: the call goes ahead as it was sent.
    pub fn in_shadow(mut judgement: Judgement, unattended: Option<Effect>) -> Self {
        let policy_effect = judgement.with_nobody_there(unattended);
        let withheld = judgement.arguments.take().filter(|_| judgement.effect != Effect::Deny);
        let would = match judgement.effect {
            Effect::Allow => withheld.as_ref().map(|_| "change"),
            Effect::Ask => Some("ask about"),
            Effect::Deny => Some("deny"),
        };
        if let Some(would) = would {
            judgement.reason = format!("Allowed in shadow mode. The policy would {would} this: {}", judgement.reason);
            let own = Shadow { effect: judgement.effect, rule_ids: judgement.rule_ids.clone() };
            judgement.shadow = judgement.shadow.filter(|by_rule| by_rule.effect > own.effect).or(Some(own));
            judgement.effect = Effect::Allow;
        }
        Self { policy_effect, in_shadow: true, withheld, ..judgement.into() }
    }

    /// Whether the agent may go on to run the tool.
    pub fn lets_run(&self) -> bool {
        matches!(self.verdict, Verdict::Allow | Verdict::AllowChanged | Verdict::AskInHost)
    }

    /// The policy allowed the call as it was sent, with no person and no exception.
    pub fn is_plain_allow(&self) -> bool {
        let is_answered = self.cause == Cause::Unattended || self.approval_id.is_some();
        self.verdict == Verdict::Allow && self.policy_effect == Effect::Allow && !is_answered
    }

    /// The verdict in the policy's three words.
    pub fn effect(&self) -> Effect {
        match self.verdict {
            Verdict::Allow | Verdict::AllowChanged | Verdict::Handled => Effect::Allow,
            Verdict::Pending | Verdict::AskInHost => Effect::Ask,
            Verdict::Deny => Effect::Deny,
        }
    }
}
