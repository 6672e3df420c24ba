//! A step of an approved plan, until its call is made.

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

/// A step lets one call through within an hour, and is then gone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApprovedStep {
    pub approval_id: String,
    /// The step's number, from 1.
    pub step: usize,
    /// A digest of the caller and the tool.
    pub key: Digest,
    pub session: Digest,
    /// A digest of the arguments that are not open.
    arguments: Digest,
    /// A digest of the arguments that would run, if the reviewers saw them changed.
    changed: Option<Digest>,
    pub open: Vec<String>,
    /// The reasons to ask that the reviewers saw for this step.
    #[serde(rename = "grounds")]
    pub(super) ask_reasons: BTreeSet<AskReason>,
    #[serde(rename = "backers")]
    pub approvers: Approvers,
    pub expire_time: Timestamp,
}

impl ApprovedStep {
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

    /// Whether a call that has its key also has its arguments.
    pub fn is_for(&self, call: &Call) -> bool {
        self.arguments == fixed_arguments(&call.arguments, &self.open)
    }

    /// Whether the policy changes the call's arguments as it did when the reviewers saw them.
    pub(super) fn would_run(&self, judgement: &Judgement) -> bool {
        changed_arguments(judgement, &self.open).unwrap_or(self.arguments) == self.changed.unwrap_or(self.arguments)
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
