//! What the log's lines say. Secrets are masked here, so that no caller can forget to.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use serde::Serialize;

use crate::{
    call::{Call, Risk},
    detect::{MASK, MaskedObject, is_secret_name, mask_secrets},
    gate::{Decision, Verdict},
    policy::Cause,
    review::{Approval, State, Vote},
};

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    Decision {
        decision_id: &'a str,
        call: LoggedCall<'a>,
        verdict: Verdict,
        cause: Cause,
        risk: Risk,
        reason: Cow<'a, str>,
        rule_ids: &'a [Arc<str>],
        #[serde(skip_serializing_if = "Option::is_none")]
        approval_id: Option<&'a str>,
        policy_version: &'a str,
    },
    /// An approval was opened, or ended without a vote.
    Approval {
        approval_id: &'a str,
        state: State,
        #[serde(skip_serializing_if = "Option::is_none")]
        call: Option<LoggedCall<'a>>,
        risk: Risk,
        rule_ids: &'a [Arc<str>],
    },
    Vote {
        approval_id: &'a str,
        reviewer: &'a str,
        approved: bool,
        reason: Cow<'a, str>,
        state: State,
    },
    /// A load or a reload. `policy_version` is the one in force afterwards.
    Policy {
        loaded: bool,
        policy_version: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a str>,
    },
}

impl<'a> Event<'a> {
    pub fn decision(call: &'a Call, Decision { id, policy_version, answer }: &'a Decision) -> Self {
        Self::Decision {
            decision_id: id,
            call: call.into(),
            verdict: answer.verdict,
            cause: answer.cause,
            risk: answer.risk,
            reason: mask_secrets(&answer.reason),
            rule_ids: &answer.rule_ids,
            approval_id: answer.approval_id.as_deref(),
            policy_version,
        }
    }

    pub fn approval(approval: &'a Approval) -> Self {
        Self::Approval {
            approval_id: &approval.id,
            state: approval.state,
            call: (approval.state == State::Pending).then(|| approval.call.as_ref().into()),
            risk: approval.risk,
            rule_ids: &approval.rule_ids,
        }
    }

    pub fn vote(approval: &'a Approval, vote: &'a Vote) -> Self {
        Self::Vote {
            approval_id: &approval.id,
            reviewer: &vote.reviewer,
            approved: vote.approved,
            reason: mask_secrets(&vote.reason),
            state: approval.state,
        }
    }
}

/// In the form that `askfirst eval` reads.
#[derive(Serialize)]
pub struct LoggedCall<'a> {
    tool: &'a str,
    arguments: MaskedObject<'a>,
    #[serde(flatten, serialize_with = "filled_fields")]
    texts: [(&'static str, Cow<'a, str>); 9],
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    context: BTreeMap<&'a str, Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_risk: Option<Risk>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    require_approval: bool,
}

fn filled_fields<S: serde::Serializer>(fields: &[(&str, Cow<str>)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(fields.iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| (name, text)))
}

impl<'a> From<&'a Call> for LoggedCall<'a> {
    fn from(call: &'a Call) -> Self {
        let caller = &call.caller;
        let masked = |(name, value): (&'a String, &'a String)| {
            (name.as_str(), if is_secret_name(name) { MASK.into() } else { mask_secrets(value) })
        };
        Self {
            tool: &call.tool,
            arguments: MaskedObject(&call.arguments),
            texts: [
                ("server", call.server.as_str().into()),
                ("agent", caller.agent.as_str().into()),
                ("session", caller.session.as_str().into()),
                ("user", caller.user.as_str().into()),
                ("cwd", caller.cwd.as_str().into()),
                ("workspace", caller.workspace.as_str().into()),
                ("home", caller.home.as_str().into()),
                ("call_id", call.call_id.as_str().into()),
                ("note", mask_secrets(&call.note)),
            ],
            context: caller.context.iter().map(masked).collect(),
            min_risk: call.min_risk,
            require_approval: call.require_approval,
        }
    }
}
