//! A line of the audit log, for its writer and for every reader.
//!
//! Its constructors mask secrets and shorten very large values, so that no caller can forget to.

mod subject;

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};

use self::subject::masked;
pub use self::subject::{CUT, LoggedArguments, LoggedSubject, size};
use super::{Approval, Decision, Grant, Outcome, RunResult, State, Verdict, Vote};
use crate::{
    call::{Risk, Subject},
    policy::{ActivePolicy, Cause, Content, Effect, Judgement, Override, Screening, Shadow, Stage, Target},
    time::Timestamp,
};

type Text<'a> = Cow<'a, str>;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    /// A call was answered. `Plan`, `Question` and `Content` are the answers to the other checks.
    #[default]
    Decision,
    Plan,
    Question,
    Content,
    /// An approval opened, or changed without a vote.
    Approval,
    Vote,
    Edit,
    /// An agent said whether an allowed call ran.
    Outcome,
    Grant,
    Override,
    Session,
    Policy,
    /// A later version of askfirst wrote the line.
    #[serde(other)]
    Unknown,
}

/// docs/audit.md says which fields each event has. The log's writer adds `v`, `seq`, `time`, `daemon` and the hashes.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
pub struct Line<'a> {
    #[serde(skip_serializing)]
    pub v: u32,
    #[serde(skip_serializing)]
    pub seq: u64,
    #[serde(skip_serializing)]
    pub time: String,
    #[serde(skip_serializing, default)]
    pub daemon: String,
    pub event: Event,
    pub approval_id: Option<Text<'a>>,
    pub decision_id: Option<Text<'a>>,
    pub action: Option<Text<'a>>,
    pub grant_id: Option<Text<'a>>,
    pub override_id: Option<Text<'a>>,
    pub call: Option<LoggedSubject<'a>>,
    pub plan: Option<Box<LoggedSubject<'a>>>,
    pub question: Option<Box<LoggedSubject<'a>>>,
    pub reviewer: Option<Text<'a>>,
    pub reviewers: Option<Vec<String>>,
    pub groups: Option<Vec<String>>,
    pub result: Option<RunResult>,
    pub approved: Option<bool>,
    pub state: Option<State>,
    pub outcome: Option<LoggedOutcome>,
    pub revision: Option<u32>,
    #[serde(skip_deserializing)]
    pub stage: Option<Stage>,
    pub kind: Option<Text<'a>>,
    pub tool: Option<Text<'a>>,
    pub agent: Option<Text<'a>>,
    pub user: Option<Text<'a>>,
    pub session: Option<Text<'a>>,
    pub bytes: Option<usize>,
    pub verdict: Option<Verdict>,
    pub cause: Option<Cause>,
    pub risk: Option<Risk>,
    pub reason: Option<Text<'a>>,
    pub detected: Option<Vec<String>>,
    pub rule_ids: Option<Cow<'a, [Arc<str>]>>,
    pub routes: Option<Vec<Arc<str>>>,
    pub escalated: Option<Vec<Arc<str>>>,
    /// The arguments that run, or that a reviewer wrote or approved, if they are not those that the agent sent.
    pub arguments: Option<LoggedArguments<'a>>,
    /// The changed arguments that reviewers are shown, or that shadow mode withheld.
    pub prepared: Option<LoggedArguments<'a>>,
    pub plan_step: Option<usize>,
    pub shadow: Option<Shadow>,
    pub pattern: Option<String>,
    pub workspace: Option<Text<'a>>,
    pub max_uses: Option<u32>,
    pub expire_time: Option<String>,
    pub grants_dropped: Option<usize>,
    pub approvals_cancelled: Option<usize>,
    pub loaded: Option<bool>,
    pub policy_version: Option<Text<'a>>,
    /// The policy's own effect, whatever a person then said.
    pub policy_effect: Option<Effect>,
    pub error: Option<Text<'a>>,
    pub removed: Option<Vec<String>>,
    /// This is `shadow` in shadow mode.
    pub mode: Option<Text<'a>>,
    /// When the call was counted, since concurrent checks can be logged in another order.
    pub settled: Option<Settled>,
    /// The operators' overrides that concerned the call.
    pub overrides: Option<Vec<LoggedOverride>>,
    /// A guard has masked some of the logged arguments.
    pub redacted: Option<bool>,
    /// A line that was stored with its change has an id, by which a restart tells whether it was written.
    pub event_id: Option<String>,
}

/// What became of an approval. The line itself has the time.
#[derive(Serialize, Deserialize)]
pub struct LoggedOutcome {
    verdict: Verdict,
    cause: Cause,
    reason: String,
}

/// An operator's override that concerned a subject.
#[derive(Serialize, Deserialize)]
pub struct LoggedOverride {
    pub target: Target,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<Risk>,
}

/// When the store weighed a subject. Concurrent checks are logged in another order than they are counted in.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settled {
    /// The `seq` of the last line by then.
    pub after: u64,
    /// This orders the lines that have the same `after`, and is never 0.
    pub turn: u64,
    pub unix_ms: Timestamp,
}

/// A line that is stored with its change, until it is known to be in the log.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredLine {
    pub id: String,
    /// The id of the log that it is meant for. Each daemon has its own.
    pub log_id: String,
    pub settled: Settled,
    pub json: String,
}

/// A subject and all that its judgement rests on, which lets replay judge it again.
pub struct Basis<'a> {
    /// The subject without what guards found in it.
    pub subject: &'a Subject,
    pub active: &'a ActivePolicy,
    pub judgement: &'a Judgement,
    pub settled: Option<Settled>,
}

impl<'a> Line<'a> {
    /// `is_repeat` says that an approval's opening line has shown this subject already.
    fn about(Basis { subject, active, judgement, settled }: &Basis<'a>, is_repeat: bool) -> Self {
        let concerning = active.overrides.concerning(subject).into_iter();
        let overrides = concerning.map(|entry| LoggedOverride { target: entry.target.clone(), risk: entry.risk });
        let line = Self {
            policy_version: text(&active.policy.version),
            settled: *settled,
            overrides: unless_empty(overrides.collect()),
            redacted: judgement.with_steps().any(|it| it.redacted.is_some()).then_some(true),
            ..Self::default()
        };
        let logged = LoggedSubject::new(subject, is_repeat);
        match subject {
            Subject::Call(_) => Self { event: Event::Decision, call: Some(logged), ..line },
            Subject::Plan(_) => Self { event: Event::Plan, plan: Some(logged.into()), ..line },
            Subject::Question(_) => Self { event: Event::Question, question: Some(logged.into()), ..line },
        }
    }

    pub fn decision(basis: &Basis<'a>, decision: &'a Decision) -> Self {
        let runs = matches!(decision.verdict, Verdict::AllowChanged | Verdict::Handled | Verdict::AskInHost);
        Self {
            decision_id: text(&decision.id),
            verdict: Some(decision.verdict),
            cause: Some(decision.cause),
            risk: Some(decision.risk),
            reason: Some(masked(&decision.reason, false)),
            rule_ids: Some(decision.rule_ids.as_slice().into()),
            arguments: decision.arguments.as_deref().filter(|_| runs).and_then(LoggedArguments::parse),
            approval_id: decision.approval_id.as_deref().and_then(text),
            grant_id: decision.grant_id.as_deref().and_then(text),
            reviewers: unless_empty(decision.approved_by.clone()),
            plan_step: decision.plan_step,
            shadow: decision.shadow.clone(),
            policy_effect: Some(decision.policy_effect),
            mode: decision.in_shadow.then_some("shadow".into()),
            prepared: decision.withheld.as_deref().and_then(LoggedArguments::parse),
            ..Self::about(basis, decision.approval_id.is_some() && decision.plan_step.is_none())
        }
    }

    /// The guards' answer to a text. The text itself is never logged.
    pub fn content(id: &'a str, content: &'a Content, screening: &'a Screening, policy_version: &'a str) -> Self {
        Self {
            event: Event::Content,
            decision_id: text(id),
            stage: Some(content.stage),
            agent: text(&content.source.caller.agent),
            session: text(&content.source.caller.session),
            tool: Some(content.source.name()).filter(|name| !name.is_empty()),
            bytes: Some(content.text.len()),
            verdict: Some(screening.into()),
            detected: Some(screening.detected.clone()),
            rule_ids: Some(screening.rule_ids.as_slice().into()),
            shadow: screening.shadow.clone(),
            policy_version: text(policy_version),
            ..Self::default()
        }
    }

    pub fn opening(basis: &Basis<'a>, approval: &'a Approval) -> Self {
        let prepared = approval.judgement.arguments.as_deref().and_then(LoggedArguments::parse);
        Self { cause: Some(approval.judgement.cause), prepared, ..Self::about(basis, false) }.with_approval(approval)
    }

    /// An approval has escalated, taken other routes, or ended in a way that no vote line shows.
    pub fn approval(approval: &'a Approval) -> Self {
        Self::default().with_approval(approval)
    }

    fn with_approval(self, approval: &'a Approval) -> Self {
        let logged = |Outcome { verdict, cause, reason, .. }: &Outcome| LoggedOutcome {
            verdict: *verdict,
            cause: *cause,
            reason: masked(reason, false).into(),
        };
        Self {
            event: Event::Approval,
            approval_id: text(&approval.id),
            grant_id: approval.release.as_ref().and_then(|release| text(&release.grant_id)),
            state: Some(approval.state),
            outcome: approval.outcome.as_ref().map(logged),
            risk: Some(approval.judgement.risk),
            rule_ids: Some(approval.judgement.rule_ids.as_slice().into()),
            routes: Some(approval.routes.iter().map(|route| route.name.clone()).collect()),
            escalated: unless_empty(approval.approvers().escalated),
            ..self
        }
    }

    pub fn edit(approval: &'a Approval, reviewer: &'a str) -> Self {
        let edited = approval.judgement.arguments.as_deref().filter(|_| approval.revision > 0);
        Self {
            event: Event::Edit,
            approval_id: text(&approval.id),
            reviewer: text(reviewer),
            revision: Some(approval.revision),
            arguments: edited.and_then(LoggedArguments::parse),
            ..Self::default()
        }
    }

    pub fn vote(approval: &'a Approval, vote: &'a Vote) -> Self {
        Self {
            event: Event::Vote,
            groups: unless_empty(vote.groups.clone()),
            approved: Some(vote.approved),
            reason: Some(masked(&vote.reason, false)),
            state: Some(approval.state),
            ..Self::edit(approval, &vote.reviewer)
        }
    }

    pub fn grant(action: &'a str, grant: &'a Grant, reviewers: Vec<String>) -> Self {
        Self {
            event: Event::Grant,
            action: text(action),
            grant_id: text(&grant.id),
            reviewers: Some(reviewers),
            tool: text(&grant.tool),
            agent: text(&grant.agent),
            user: text(&grant.user),
            session: text(&grant.session).filter(|_| !grant.terms.any_session),
            arguments: LoggedArguments::parse(&grant.arguments).filter(|_| !grant.arguments.is_empty()),
            rule_ids: unless_empty(grant.rule_ids.iter().cloned().collect()).map(Cow::Owned),
            pattern: grant.pattern.as_ref().map(ToString::to_string),
            workspace: text(&grant.workspace).filter(|folder| !folder.is_empty()),
            max_uses: Some(grant.terms.max_uses),
            expire_time: grant.ends().map(|time| time.to_string()),
            ..Self::default()
        }
    }

    pub fn overriding(action: &'a str, entry: &'a Override, reviewer: &'a str) -> Self {
        let (kind, tool, agent, session) = match &entry.target {
            Target::Require { tool, agent } => ("require", text(tool), agent.as_deref().and_then(text), None),
            Target::FreezeEverything => ("freeze_everything", None, None, None),
            Target::FreezeAgent { agent } => ("freeze_agent", None, text(agent), None),
            Target::FreezeSession { agent, session } => ("freeze_session", None, text(agent), text(session)),
        };
        Self {
            event: Event::Override,
            action: text(action),
            override_id: text(&entry.id),
            reviewer: text(reviewer),
            kind: text(kind),
            tool,
            agent,
            session,
            risk: entry.risk,
            reason: Some(masked(&entry.reason, false)),
            expire_time: entry.expire_time.map(|time| time.to_string()),
            ..Self::default()
        }
    }

    /// A load or a reload. `version` is that of the policy in force afterwards.
    pub fn policy(version: &'a str, error: Option<&'a str>, removed: Vec<String>) -> Self {
        Self {
            event: Event::Policy,
            loaded: Some(error.is_none()),
            policy_version: text(version),
            error: error.and_then(text),
            removed: unless_empty(removed),
            ..Self::default()
        }
    }

    pub fn timestamp(&self) -> Option<Timestamp> {
        let since_epoch = humantime::parse_rfc3339(&self.time).ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
        Some(Timestamp(0) + since_epoch)
    }

    /// Whether a reviewer or an operator did this.
    pub fn is_by_a_person(&self) -> bool {
        self.reviewer.is_some() || self.event == Event::Grant
    }

    /// Whether this tells what became of an approval. A poll of a pending one does not.
    pub fn is_about_an_approval(&self) -> bool {
        self.approval_id.is_some() && self.verdict != Some(Verdict::Pending)
    }
}

fn text(text: &str) -> Option<Text<'_>> {
    Some(text.into())
}

fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

/// The part of a daemon's name that tells its log from all others. The host's name before it can change.
pub fn log_of(daemon: &str) -> &str {
    daemon.rsplit('/').next().unwrap_or_default()
}
