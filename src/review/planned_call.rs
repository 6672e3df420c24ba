//! A step of an approved plan, until its call is made. This is also its stored form.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::Approval;
use crate::{
    call::{Arguments, Call, Digest, Plan, canonical, parse_object},
    policy::{Approvers, AskReason, Judgement},
    time::Timestamp,
};

const LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedCall {
    pub approval_id: String,
    /// Counted from 1.
    pub step: usize,
    /// A digest of the caller and the tool.
    pub key: Digest,
    pub session: Digest,
    /// A digest of the arguments that are not open.
    arguments: Digest,
    /// The same for those that would run, if the reviewers saw them changed.
    changed: Option<Digest>,
    pub open: Vec<String>,
    /// The reasons to ask that the reviewers saw for this step.
    #[serde(rename = "grounds")]
    ask_reasons: BTreeSet<AskReason>,
    #[serde(rename = "backers")]
    pub approvers: Approvers,
    pub expire_time: Timestamp,
}

impl PlannedCall {
    pub fn of(plan: &Plan, approval: &Approval, now: Timestamp) -> impl Iterator<Item = Self> {
        (1..).zip(&plan.steps).zip(&approval.judgement.steps).filter_map(move |((number, step), shown)| {
            let call = plan.call(step)?;
            Some(Self {
                approval_id: approval.id.clone(),
                step: number,
                key: Self::key(&call),
                session: call.caller.session_digest(),
                arguments: fixed_arguments(&call.arguments, &step.open),
                changed: changed_arguments(shown, &step.open),
                open: step.open.clone(),
                ask_reasons: shown.ask_reasons.clone(),
                approvers: approval.approvers(),
                expire_time: now + LIFETIME,
            })
        })
    }

    pub fn key(call: &Call) -> Digest {
        call.caller.digest(&["step", &call.server, &call.tool])
    }

    /// For a call that has its key.
    pub fn is_for(&self, call: &Call) -> bool {
        self.arguments == fixed_arguments(&call.arguments, &self.open)
    }

    /// Whether the reviewers saw all that the call asks about, or saw that it might.
    pub fn answers(&self, judgement: &Judgement) -> bool {
        let is_open = !self.open.is_empty();
        let running = |changed: Option<Digest>| changed.unwrap_or(self.arguments);
        if running(changed_arguments(judgement, &self.open)) != running(self.changed) {
            return false;
        }
        judgement.ask_reasons.iter().all(|ask_reason| match ask_reason {
            // It was shown as allowed, perhaps for a label that an earlier step was to earn.
            AskReason::RiskTier if self.ask_reasons.is_empty() && judgement.session_effects.needs_labels => false,
            // A step cannot carry this flag, nor `min_risk`, and a person is what they ask for.
            AskReason::Requested | AskReason::RiskTier => true,
            _ if is_open && ask_reason.is_doubt() => false,
            AskReason::Rule(id) if self.ask_reasons.contains(&AskReason::PossibleAsk(id.clone())) => true,
            _ => self.ask_reasons.contains(ask_reason),
        })
    }
}

fn changed_arguments(judgement: &Judgement, open: &[String]) -> Option<Digest> {
    let json = judgement.arguments.as_deref()?;
    Some(parse_object(json, usize::MAX).map_or_else(|_| Digest::of([json]), |it| fixed_arguments(&it, open)))
}

fn fixed_arguments(arguments: &Arguments, open: &[String]) -> Digest {
    let fixed: BTreeMap<_, _> = arguments.iter().filter(|(name, _)| !open.contains(name)).collect();
    Digest::of([canonical(&fixed).as_str()])
}
