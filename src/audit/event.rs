//! What the log's lines say. Secrets are masked here, so that no caller can forget to.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use serde::Serialize;

use super::{
    Basis,
    subject::{LoggedArguments, LoggedSubject},
};
use crate::{
    call::{Risk, Subject},
    detect::mask_sensitive,
    gate::{Decision, Verdict},
    policy::{Cause, Content, Effect, Override, Screening, Shadow, Stage, Target},
    review::{Approval, Cleared, Clearing, Grant, State},
};

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    /// The answer to a call.
    Decision(Answered<'a>),
    Plan(Answered<'a>),
    Question(Answered<'a>),
    /// The guards' answer to a text, which is never logged.
    Content {
        decision_id: &'a str,
        stage: Stage,
        agent: &'a str,
        session: &'a str,
        tool: Option<Cow<'a, str>>,
        bytes: usize,
        verdict: Verdict,
        detected: &'a [String],
        rule_ids: &'a [Arc<str>],
        shadow: Option<&'a Shadow>,
        policy_version: &'a str,
    },
    /// An edit that did not count as a vote.
    Edit {
        approval_id: &'a str,
        reviewer: &'a str,
        revision: u32,
        arguments: Option<LoggedArguments>,
    },
    /// An approval was opened, escalated, or ended without a vote.
    Approval {
        approval_id: &'a str,
        state: State,
        #[serde(flatten)]
        opening: Option<Opening<'a>>,
        risk: Risk,
        rule_ids: &'a [Arc<str>],
        routes: Vec<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        escalated: Vec<Arc<str>>,
    },
    Vote {
        approval_id: &'a str,
        reviewer: &'a str,
        approved: bool,
        reason: Cow<'a, str>,
        state: State,
        revision: u32,
        /// What the reviewer approved, if it has been edited.
        arguments: Option<LoggedArguments>,
    },
    Grant {
        action: &'static str,
        grant_id: &'a str,
        reviewers: Vec<&'a str>,
        tool: &'a str,
        agent: &'a str,
        user: &'a str,
        /// Absent for any, as are the arguments.
        session: Option<&'a str>,
        arguments: Option<LoggedArguments>,
        #[serde(skip_serializing_if = "BTreeSet::is_empty")]
        rule_ids: &'a BTreeSet<Arc<str>>,
        max_uses: u32,
        expire_time: String,
    },
    Override {
        action: &'static str,
        override_id: &'a str,
        reviewer: &'a str,
        #[serde(flatten)]
        target: &'a Target,
        risk: Option<Risk>,
        reason: Cow<'a, str>,
        expire_time: Option<String>,
    },
    Session {
        action: &'static str,
        agent: &'a str,
        session: &'a str,
        reviewer: Option<&'a str>,
        approval_id: Option<&'a str>,
        grants_dropped: usize,
        approvals_cancelled: usize,
    },
    /// A load or a reload. `policy_version` is the one in force afterwards.
    Policy {
        loaded: bool,
        policy_version: &'a str,
        error: Option<&'a str>,
        /// The denies and asks that the policy before it had, and that this one lacks.
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        removed: &'a [String],
    },
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Answered<'a> {
    decision_id: &'a str,
    #[serde(flatten)]
    subject: LoggedSubject<'a>,
    verdict: Verdict,
    cause: Cause,
    risk: Risk,
    reason: Cow<'a, str>,
    rule_ids: &'a [Arc<str>],
    /// What runs, if it is not what the agent sent.
    arguments: Option<LoggedArguments>,
    approval_id: Option<&'a str>,
    grant_id: Option<&'a str>,
    plan_step: Option<usize>,
    shadow: Option<&'a Shadow>,
    policy_version: &'a str,
    policy_effect: Effect,
    mode: Option<&'static str>,
    /// What would run, if shadow mode did not withhold it.
    prepared: Option<LoggedArguments>,
    #[serde(flatten)]
    basis: Basis<'a>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Opening<'a> {
    #[serde(flatten)]
    subject: LoggedSubject<'a>,
    cause: Cause,
    /// What reviewers are shown, if it is not what the agent sent.
    prepared: Option<LoggedArguments>,
    policy_version: &'a str,
    #[serde(flatten)]
    basis: Basis<'a>,
}

impl<'a> Event<'a> {
    pub fn decision(
        subject: &'a Subject,
        Decision { id, policy_version, answer }: &'a Decision,
        basis: Basis<'a>,
    ) -> Self {
        let running =
            answer.arguments.as_deref().filter(|_| matches!(answer.verdict, Verdict::AllowChanged | Verdict::Handled));
        let answered = Answered {
            decision_id: id,
            subject: subject.into(),
            verdict: answer.verdict,
            cause: answer.cause,
            risk: answer.risk,
            reason: mask_sensitive(&answer.reason),
            rule_ids: &answer.rule_ids,
            arguments: running.and_then(LoggedArguments::of),
            approval_id: answer.approval_id.as_deref(),
            grant_id: answer.grant_id.as_deref(),
            plan_step: answer.plan_step,
            shadow: answer.shadow.as_ref(),
            policy_effect: answer.own.effect,
            mode: answer.own.in_shadow.then_some("shadow"),
            prepared: answer.own.withheld.as_deref().and_then(LoggedArguments::of),
            basis,
            policy_version,
        };
        match subject {
            Subject::Call(_) => Self::Decision(answered),
            Subject::Plan(_) => Self::Plan(answered),
            Subject::Question(_) => Self::Question(answered),
        }
    }

    pub fn content(id: &'a str, content: &'a Content, screening: &'a Screening, policy_version: &'a str) -> Self {
        Self::Content {
            decision_id: id,
            stage: content.stage,
            agent: &content.source.caller.agent,
            session: &content.source.caller.session,
            tool: Some(content.source.name()).filter(|name| !name.is_empty()),
            bytes: content.text.len(),
            verdict: screening.into(),
            detected: &screening.detected,
            rule_ids: &screening.rule_ids,
            shadow: screening.shadow.as_ref(),
            policy_version,
        }
    }

    /// `subject` is the approval's, as it may be logged.
    pub fn opening(approval: &'a Approval, subject: &'a Subject, basis: Basis<'a>) -> Self {
        let (cause, policy_version) = (approval.judgement.cause, basis.policy_version);
        let prepared = approval.judgement.arguments.as_deref().and_then(LoggedArguments::of);
        Self::of_approval(approval, Some(Opening { subject: subject.into(), cause, prepared, policy_version, basis }))
    }

    pub fn approval(approval: &'a Approval) -> Self {
        Self::of_approval(approval, None)
    }

    fn of_approval(approval: &'a Approval, opening: Option<Opening<'a>>) -> Self {
        let escalated = approval.approvers().escalated;
        Self::Approval {
            approval_id: &approval.id,
            state: approval.state,
            opening,
            risk: approval.judgement.risk,
            rule_ids: &approval.judgement.rule_ids,
            routes: approval.routes.iter().map(|route| &*route.name).collect(),
            escalated,
        }
    }

    /// What a reviewer has just done to it.
    pub fn answer(approval: &'a Approval, reviewer: &'a str) -> Self {
        let (approval_id, state, revision) = (approval.id.as_str(), approval.state, approval.revision);
        let arguments = approval.judgement.arguments.as_deref().filter(|_| revision > 0).and_then(LoggedArguments::of);
        let Some(vote) = approval.votes.last() else {
            return Self::Edit { approval_id, reviewer, revision, arguments };
        };
        let (approved, reason) = (vote.approved, mask_sensitive(&vote.reason));
        Self::Vote { approval_id, reviewer, approved, reason, state, revision, arguments }
    }

    pub fn grant_created(grant: &'a Grant) -> Self {
        Self::grant("created", grant, grant.approvers.reviewers.iter().map(String::as_str).collect())
    }

    pub fn grant_revoked(grant: &'a Grant, reviewer: &'a str) -> Self {
        Self::grant("revoked", grant, vec![reviewer])
    }

    fn grant(action: &'static str, grant: &'a Grant, reviewers: Vec<&'a str>) -> Self {
        Self::Grant {
            action,
            grant_id: &grant.id,
            reviewers,
            tool: &grant.tool,
            agent: &grant.agent,
            user: &grant.user,
            session: (!grant.terms.any_session).then_some(&grant.session),
            arguments: LoggedArguments::of(&grant.arguments).filter(|_| !grant.terms.any_arguments),
            rule_ids: &grant.rule_ids,
            max_uses: grant.terms.max_uses,
            expire_time: grant.expire_time.to_string(),
        }
    }

    pub fn overriding(action: &'static str, entry: &'a Override, reviewer: &'a str) -> Self {
        Self::Override {
            action,
            override_id: &entry.id,
            reviewer,
            target: &entry.target,
            risk: entry.risk,
            reason: mask_sensitive(&entry.reason),
            expire_time: entry.expire_time.map(|time| time.to_string()),
        }
    }

    pub fn session(agent: &'a str, session: &'a str, clearing: &'a Clearing, cleared: Cleared) -> Self {
        let (action, reviewer, approval_id) = match clearing {
            Clearing::Session => ("cleared", None, None),
            Clearing::Approval(id) => ("cleared", None, Some(id.as_str())),
            Clearing::Reset(reviewer) => ("reset", Some(reviewer.as_str()), None),
        };
        let Cleared { grants_dropped, approvals_cancelled } = cleared;
        Self::Session { action, agent, session, reviewer, approval_id, grants_dropped, approvals_cancelled }
    }
}
