//! What the agent is told.

use std::sync::Arc;

use serde::Serialize;

use crate::{
    call::Risk,
    policy::{Cause, Effect, Judgement},
    review::{Approval, State},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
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
    pub approval_id: Option<String>,
}

impl From<Judgement> for Answer {
    fn from(Judgement { effect, cause, risk, reason, rule_ids, .. }: Judgement) -> Self {
        let verdict = match effect {
            Effect::Allow => Verdict::Allow,
            Effect::Ask => Verdict::Pending,
            Effect::Deny => Verdict::Deny,
        };
        Self { verdict, cause, reason, risk, rule_ids, approval_id: None }
    }
}

impl From<&Approval> for Answer {
    fn from(approval: &Approval) -> Self {
        let (verdict, cause, reason) = match approval.state {
            State::Pending => {
                let reason =
                    format!("{} A person has been asked; send the same call again for the answer.", approval.reason);
                (Verdict::Pending, approval.cause, reason)
            }
            State::Approved => {
                (Verdict::Allow, Cause::Approved, format!("A person approved this.{}", approval.remarks(true)))
            }
            State::Refused => {
                (Verdict::Deny, Cause::Refused, format!("A person refused this.{}", approval.remarks(false)))
            }
            State::Expired => {
                let timeout = humantime::format_duration(approval.timeout());
                (Verdict::Deny, Cause::Expired, format!("A person was asked, and nobody answered within {timeout}."))
            }
            State::Cancelled => (Verdict::Deny, Cause::Cancelled, "The request to a person was cancelled.".to_owned()),
        };
        let (risk, rule_ids, approval_id) = (approval.risk, approval.rule_ids.clone(), Some(approval.id.clone()));
        Self { verdict, cause, reason, risk, rule_ids, approval_id }
    }
}

impl Answer {
    /// What the policy says, with no person's answer to wait for.
    pub fn effect(&self) -> Effect {
        match self.verdict {
            Verdict::Allow => Effect::Allow,
            Verdict::Pending => Effect::Ask,
            Verdict::Deny => Effect::Deny,
        }
    }
}
