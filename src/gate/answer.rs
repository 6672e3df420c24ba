//! What the agent is told.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    call::{Risk, Subject},
    policy::{Cause, Effect, Judgement, Screening, Shadow},
    review::{Approval, State},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Allow,
    AllowChanged,
    Handled,
    Deny,
    Pending,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub verdict: Verdict,
    pub cause: Cause,
    pub reason: String,
    pub risk: Risk,
    pub rule_ids: Vec<Arc<str>>,
    /// What runs or would run, if it is not what the agent sent.
    pub arguments: Option<Arc<str>>,
    /// With `Handled`: a tool's result, or the answers to a question.
    pub result: Option<Arc<str>>,
    pub steps: Vec<Judgement>,
    pub approval_id: Option<String>,
    pub grant_id: Option<String>,
    /// Counted from 1, in the plan that `approval_id` names.
    pub plan_step: Option<usize>,
    pub shadow: Option<Shadow>,
    pub own: Own,
}

/// What the policy says by itself, whatever a person or shadow mode makes of it.
#[derive(Clone, Debug)]
pub struct Own {
    /// With `unattended` applied.
    pub effect: Effect,
    pub in_shadow: bool,
    /// The changed arguments that shadow mode withholds.
    pub withheld: Option<Arc<str>>,
}

impl From<Judgement> for Answer {
    fn from(Judgement { effect, cause, risk, reason, rule_ids, arguments, steps, shadow, .. }: Judgement) -> Self {
        let verdict = match effect {
            Effect::Allow if arguments.is_some() => Verdict::AllowChanged,
            Effect::Allow => Verdict::Allow,
            Effect::Ask => Verdict::Pending,
            Effect::Deny => Verdict::Deny,
        };
        let (result, approval_id, grant_id, plan_step) = Default::default();
        Self {
            verdict,
            cause,
            reason,
            risk,
            rule_ids,
            arguments,
            result,
            steps,
            approval_id,
            grant_id,
            plan_step,
            shadow,
            own: Own { effect, in_shadow: false, withheld: None },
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

impl From<&Approval> for Answer {
    fn from(approval: &Approval) -> Self {
        let asked = &approval.judgement;
        let (effect, cause, reason) = match approval.state {
            State::Pending => {
                let again = if approval.subject.call().is_some() { "call" } else { "request" };
                let reason =
                    format!("{} A person has been asked; send the same {again} again for the answer.", asked.reason);
                (Effect::Ask, asked.cause, reason)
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
            State::Cancelled => (Effect::Deny, Cause::Cancelled, "The request to a person was cancelled.".to_owned()),
        };
        let answer =
            Self { approval_id: Some(approval.id.clone()), ..Self::overruling(asked.clone(), effect, cause, reason) };
        match approval.result.clone().filter(|_| effect == Effect::Allow) {
            None => answer,
            result => Self { verdict: Verdict::Handled, result, ..answer },
        }
    }
}

impl Answer {
    /// For an ask that something has answered.
    pub fn overruling(asked: Judgement, effect: Effect, cause: Cause, reason: String) -> Self {
        let own = if cause == Cause::Unattended { effect } else { asked.effect };
        let answer = Self::from(Judgement { effect, cause, reason, ..asked });
        Self { own: Own { effect: own, ..answer.own }, ..answer }
    }

    /// What shadow mode makes of a judgement: the call goes ahead as it was sent.
    pub fn in_shadow(judgement: Judgement, unattended: Option<Effect>) -> Self {
        let withheld = judgement.arguments.clone().filter(|_| judgement.effect != Effect::Deny);
        let own = Own { effect: judgement.with_nobody_there(unattended), in_shadow: true, withheld };
        Self { own, ..Self::unenforced(judgement) }
    }

    fn unenforced(mut judgement: Judgement) -> Self {
        let would = match judgement.effect {
            Effect::Allow if judgement.arguments.is_none() => return judgement.into(),
            Effect::Allow => "change",
            Effect::Ask => "ask about",
            Effect::Deny => "deny",
        };
        let reason = format!("Allowed in shadow mode. The policy would {would} this: {}", judgement.reason);
        let own = Shadow { effect: judgement.effect, rule_ids: judgement.rule_ids.clone() };
        let shadow = judgement.shadow.take().filter(|by_rule| by_rule.effect > own.effect).or(Some(own));
        Judgement { effect: Effect::Allow, reason, arguments: None, shadow, ..judgement }.into()
    }

    /// What the policy says, with no person's answer to wait for.
    pub fn effect(&self) -> Effect {
        match self.verdict {
            Verdict::Allow | Verdict::AllowChanged | Verdict::Handled => Effect::Allow,
            Verdict::Pending => Effect::Ask,
            Verdict::Deny => Effect::Deny,
        }
    }
}
