//! A request to a person, from its opening to the collection of its outcome. This is also its stored form.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{Earlier, Terms};
use crate::{
    call::{Call, Digest, JsonError, Subject},
    policy::{ActivePolicy, Approvers, Judgement, Policy, Reviewers, Route},
    time::Timestamp,
};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    #[default]
    Pending,
    Approved,
    Refused,
    Expired,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    pub state: State,
    /// The digest of the one subject that this settles. Cleared once the outcome is collected or lapses.
    pub binding: Option<Digest>,
    /// As the agent sent it.
    pub subject: Subject,
    /// What reviewers are shown: why it asks, and what would run.
    pub judgement: Judgement,
    pub routes: Vec<Route>,
    /// An external tool's result, or the answers to a question.
    pub result: Option<Arc<str>>,
    pub revision: u32,
    /// Those for this revision.
    pub votes: Vec<Vote>,
    /// What the session did just before, oldest first.
    pub before: Vec<Earlier>,
    pub timeout_ms: u64,
    pub create_time: Timestamp,
    pub end_time: Option<Timestamp>,
    pub collect_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vote {
    pub reviewer: String,
    pub approved: bool,
    pub reason: String,
    pub remember: Option<Terms>,
    /// The rules that a grant from this vote may answer.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub remembered_rules: BTreeSet<Arc<str>>,
    pub time: Timestamp,
}

impl Approval {
    pub fn open(subject: Subject, judgement: Judgement, policy: &Policy, now: Timestamp) -> Self {
        let mut approval = Self {
            id: uuid::Uuid::new_v4().to_string(),
            state: State::Pending,
            binding: Some(subject.digest()),
            subject,
            judgement: judgement.clone(),
            routes: vec![],
            result: None,
            revision: 0,
            votes: vec![],
            before: vec![],
            timeout_ms: 0,
            create_time: now,
            end_time: None,
            collect_time: None,
        };
        approval.ask_about(judgement, policy, now);
        approval
    }

    /// Takes the routes that the judgement calls for. An edit that asks nothing has none, and needs only its author.
    pub fn ask_about(&mut self, judgement: Judgement, policy: &Policy, now: Timestamp) {
        let earlier = std::mem::replace(&mut self.routes, policy.routes.of(&judgement));
        for route in &mut self.routes {
            let known = earlier.iter().find(|it| it.name == route.name).and_then(|it| it.escalation.as_ref());
            // The reviewers of a route that an edit brings in have not been silent until now.
            if let Some(escalation) = &mut route.escalation {
                let from_now = escalation.after.saturating_add(self.create_time.until(now));
                escalation.after = known.map_or(from_now, |known| known.after);
            }
        }
        self.judgement = judgement;
        if let Some(timeout) = self.routes.iter().map(|route| route.timeout).min() {
            self.timeout_ms = timeout.as_millis().try_into().unwrap_or(u64::MAX);
        }
        self.escalate(now);
    }

    pub fn digest(&self) -> Digest {
        self.binding.unwrap_or_else(|| self.subject.digest())
    }

    /// The call as it would run. `sent` is the subject, or a repeat of it.
    pub fn running(&self, sent: &Call) -> Result<Call, JsonError> {
        self.judgement.arguments.as_deref().map_or_else(|| Ok(sent.clone()), |json| sent.with_arguments(json))
    }

    /// Judges other arguments for the subject. Whether they count as changed is measured against those that it has.
    pub fn judge_revised(&self, active: &ActivePolicy, call: &Call) -> Judgement {
        let mut judgement = active.judge_revised(call);
        let running = judgement.arguments.take().unwrap_or_else(|| call.arguments_json().into());
        judgement.arguments = self.subject.call().filter(|sent| sent.arguments_json() != *running).map(|_| running);
        judgement
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    pub fn expire_time(&self) -> Timestamp {
        self.create_time + self.timeout()
    }

    /// When it next changes with nobody's help.
    pub fn due_time(&self) -> Option<Timestamp> {
        let waiting = self.routes.iter().filter(|route| !route.escalated);
        let escalations = waiting.filter_map(|route| Some(self.create_time + route.escalation.as_ref()?.after));
        escalations.chain([self.expire_time()]).min().filter(|_| self.state == State::Pending)
    }

    /// Applies what the passing of time does, and says whether that was anything.
    pub fn catch_up(&mut self, now: Timestamp) -> bool {
        let is_due = self.due_time().is_some_and(|due| due <= now);
        if is_due && self.expire_time() <= now {
            self.end(State::Expired, self.expire_time());
        } else if is_due {
            self.escalate(now);
        }
        is_due
    }

    fn escalate(&mut self, now: Timestamp) {
        for route in &mut self.routes {
            route.escalated |= route.escalation.as_ref().is_some_and(|it| self.create_time + it.after <= now);
        }
    }

    /// Only a pending approval can end.
    pub fn end(&mut self, state: State, now: Timestamp) {
        if self.state == State::Pending {
            (self.state, self.end_time) = (state, Some(now));
        }
    }

    /// Whether its outcome has waited too long to be collected.
    pub fn has_lapsed(&self, now: Timestamp) -> bool {
        self.end_time.is_some_and(|end| end + self.timeout() <= now)
    }

    pub fn collect(&mut self, now: Timestamp) {
        (self.binding, self.collect_time) = (None, Some(now));
    }

    pub fn is_for(&self, reviewer: &str, reviewers: &Reviewers) -> bool {
        self.routes.iter().any(|route| reviewers.is_on(route, reviewer))
    }

    pub fn has_vote_of(&self, reviewer: &str) -> bool {
        self.votes.iter().any(|vote| vote.reviewer == reviewer)
    }

    pub fn can_be_answered_by(&self, reviewer: &str, reviewers: &Reviewers) -> bool {
        self.state == State::Pending && self.is_for(reviewer, reviewers) && !self.has_vote_of(reviewer)
    }

    pub fn can_be_remembered(&self) -> bool {
        self.subject.call().is_some() && self.judgement.fields.is_empty() && !self.judgement.is_external()
    }

    pub fn votes_needed(&self) -> usize {
        self.routes.iter().map(|route| route.quorum).sum::<usize>().max(1)
    }

    pub fn approvers(&self) -> Approvers {
        Approvers {
            reviewers: self.votes.iter().filter(|vote| vote.approved).map(|vote| vote.reviewer.clone()).collect(),
            escalated: self.routes.iter().filter(|route| route.escalated).map(|route| route.name.clone()).collect(),
        }
    }

    /// The reviewers' reasons, as sentences to add to an answer.
    pub fn remarks(&self, approved: bool) -> String {
        let remarks = self.votes.iter().filter(|vote| vote.approved == approved && !vote.reason.is_empty());
        remarks.map(|vote| format!(" The reviewer says: {}", vote.reason)).collect()
    }
}
