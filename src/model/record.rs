//! A decision as the store keeps it for searching: small, with secrets masked, and with its votes and how its call ended.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Approval, Decision, Outcome, RunResult, State, Verdict, Vote,
    line::{CUT, size},
};
use crate::{
    call::{Arguments, Caller, Risk, Subject, canonical, parse_object},
    detect::{MaskedObject, mask_sensitive},
    policy::{Audience, Cause, Content, Judgement, Screening},
    time::Timestamp,
};

const LONGEST_NAME: usize = 256;
const LONGEST_TEXT: usize = 4096;
const MOST_RULES: usize = 32;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RecordKind {
    Call,
    Plan,
    Question,
    Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// The id of its approval if it has one of its own, and otherwise that of its decision.
    pub id: String,
    /// This is empty until the agent has been told.
    pub decision_id: String,
    pub time: Timestamp,
    pub kind: RecordKind,
    pub agent: String,
    pub session: String,
    pub user: String,
    pub tool: String,
    pub arguments: String,
    /// Screened content has none.
    pub risk: Option<Risk>,
    pub verdict: Verdict,
    pub in_shadow: bool,
    pub cause: Cause,
    pub reason: String,
    pub rule_ids: Vec<Arc<str>>,
    pub approval_id: Option<String>,
    pub ask: Option<Ask>,
    pub grant_id: Option<String>,
    pub votes: Vec<Vote>,
    pub approved_by: Vec<String>,
    pub result: Option<RunResult>,
    pub daemon: String,
    pub policy_version: Arc<str>,
    pub audience: Audience,
}

/// What came of asking people.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ask {
    pub state: State,
    pub reason: String,
    /// The rules that asked. A record's own may be those that denied the call afterwards.
    pub rule_ids: Vec<Arc<str>>,
    /// A person changed the call, or supplied values for it.
    pub is_revised: bool,
    /// This is absent unless votes settled it.
    pub millis_to_answer: Option<u64>,
}

/// What a record can be searched by.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tag {
    Agent,
    User,
    Tool,
    Rule,
    Reviewer,
    Verdict,
    Risk,
    Ending,
    Approval,
}

impl Tag {
    pub fn with(self, value: &str) -> String {
        format!("{self} {}", cut(value, LONGEST_NAME))
    }
}

impl Record {
    fn blank(kind: RecordKind, tool: &str, caller: &Caller, time: Timestamp) -> Self {
        let [agent, session, user] = [&caller.agent, &caller.session, &caller.user].map(|it| cut(it, LONGEST_NAME));
        Self {
            id: String::new(),
            decision_id: String::new(),
            time,
            kind,
            agent,
            session,
            user,
            tool: cut(&mask_sensitive(tool), LONGEST_NAME),
            arguments: String::new(),
            risk: None,
            verdict: Verdict::Pending,
            in_shadow: false,
            cause: Cause::Guard,
            reason: String::new(),
            rule_ids: Vec::new(),
            approval_id: None,
            ask: None,
            grant_id: None,
            votes: Vec::new(),
            approved_by: Vec::new(),
            result: None,
            daemon: String::new(),
            policy_version: Arc::default(),
            audience: Audience::default(),
        }
    }

    pub fn of_decision(subject: &Subject, judgement: &Judgement, decision: &Decision, time: Timestamp) -> Self {
        let subject = judgement.redact(subject);
        let (kind, tool) = match &subject {
            Subject::Call(call) => (RecordKind::Call, call.name()),
            Subject::Plan(plan) => (RecordKind::Plan, plan.title.as_str().into()),
            Subject::Question(question) => (RecordKind::Question, question.prompt.as_str().into()),
        };
        // The changed arguments of a denied call may still hold what a guard found.
        let changed = decision.arguments.as_deref().filter(|_| decision.verdict != Verdict::Deny);
        let changed = changed.and_then(|json| parse_object(json, usize::MAX).ok());
        let arguments = changed.as_ref().or(subject.call().map(|call| &call.arguments));
        Self {
            id: decision.id.clone(),
            decision_id: decision.id.clone(),
            arguments: arguments.map(summary).unwrap_or_default(),
            risk: Some(decision.risk),
            verdict: decision.verdict,
            in_shadow: decision.in_shadow,
            cause: decision.cause,
            reason: cut(&mask_sensitive(&decision.reason), LONGEST_TEXT),
            rule_ids: decision.rule_ids.iter().take(MOST_RULES).cloned().collect(),
            approval_id: decision.approval_id.clone(),
            grant_id: decision.grant_id.clone(),
            approved_by: decision.approved_by.clone(),
            policy_version: decision.policy_version.clone(),
            ..Self::blank(kind, &tool, subject.caller(), time)
        }
    }

    /// The record of an approval that people have answered, or that has ended without them.
    pub fn of_approval(approval: &Approval) -> Self {
        let mut decision = Decision::from(approval);
        match approval.outcome.clone() {
            Some(Outcome { verdict, cause, reason, .. }) => decision = Decision { verdict, cause, reason, ..decision },
            None => decision.verdict = Verdict::Pending,
        }
        let masked = |vote: &Vote| Vote { reason: mask_sensitive(&vote.reason).into(), ..vote.clone() };
        let is_answered = matches!(approval.state, State::Approved | State::Refused) && approval.release.is_none();
        let answer_time = approval.end_time.filter(|_| is_answered);
        let ask = Ask {
            state: approval.state,
            reason: cut(&mask_sensitive(&approval.judgement.reason), LONGEST_TEXT),
            rule_ids: approval.judgement.rule_ids.iter().take(MOST_RULES).cloned().collect(),
            is_revised: approval.revision > 0,
            millis_to_answer: answer_time.and_then(|end| approval.create_time.until(end).as_millis().try_into().ok()),
        };
        Self {
            id: approval.id.clone(),
            ask: Some(ask),
            votes: approval.votes.iter().map(masked).collect(),
            audience: approval.audience(),
            ..Self::of_decision(&approval.subject, &approval.judgement, &decision, approval.create_time)
        }
    }

    pub fn of_content(id: &str, content: &Content, screening: &Screening, version: &Arc<str>, time: Timestamp) -> Self {
        Self {
            id: id.into(),
            decision_id: id.into(),
            verdict: screening.into(),
            reason: cut(&screening.reason, LONGEST_TEXT),
            rule_ids: screening.rule_ids.iter().take(MOST_RULES).cloned().collect(),
            policy_version: version.clone(),
            ..Self::blank(RecordKind::Content, &content.source.name(), &content.source.caller, time)
        }
    }

    /// Agents can make records without end, and must not push these out.
    pub fn has_votes(&self) -> bool {
        !self.votes.is_empty()
    }

    pub fn tags(&self) -> Vec<String> {
        let reviewers = self.votes.iter().map(|vote| &vote.reviewer).chain(&self.approved_by);
        let mut tags = vec![Tag::Agent.with(&self.agent), Tag::User.with(&self.user), Tag::Tool.with(&self.tool)];
        tags.push(Tag::Verdict.with(self.verdict.into()));
        tags.push(Tag::Ending.with(self.ending().into()));
        tags.extend(self.approval_id.iter().map(|id| Tag::Approval.with(id)));
        tags.extend(self.risk.map(|risk| Tag::Risk.with(&risk.to_string())));
        tags.extend(self.rule_ids.iter().map(|id| Tag::Rule.with(id)));
        tags.extend(reviewers.map(|name| Tag::Reviewer.with(name)));
        tags
    }
}

/// A large value is left out before masking, which would take long while the store waits.
fn summary(arguments: &Arguments) -> String {
    let (mut kept, mut room) = (Arguments::new(), 2 * LONGEST_TEXT);
    for (name, value) in arguments {
        let value = if size(value) > LONGEST_TEXT { CUT.into() } else { value.clone() };
        let Some(left) = room.checked_sub(name.len() + size(&value)) else {
            kept.insert(CUT.into(), CUT.into());
            break;
        };
        room = left;
        kept.insert(name.clone(), value);
    }
    cut(&canonical(&MaskedObject(&kept)), LONGEST_TEXT)
}

fn cut(text: &str, most: usize) -> String {
    match text.get(..text.floor_char_boundary(most)).filter(|_| text.len() > most) {
        Some(start) => format!("{start}…"),
        None => text.to_owned(),
    }
}
