//! A request to a person, from its opening to the collection of its outcome. This is also its stored form.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{
    call::{Call, Caller, Digest, Risk},
    policy::{Cause, Ground, Judgement},
    time::Timestamp,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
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
    /// The digest of the one call that this settles. Cleared once the outcome is collected or lapses.
    pub binding: Option<Digest>,
    pub call: Arc<Call>,
    pub cause: Cause,
    pub risk: Risk,
    pub reason: String,
    pub rule_ids: Vec<Arc<str>>,
    /// The reasons to ask that reviewers are shown.
    pub grounds: BTreeSet<Ground>,
    pub operations: Vec<String>,
    pub votes: Vec<Vote>,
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
    pub time: Timestamp,
}

impl Approval {
    pub fn open(call: Arc<Call>, judgement: Judgement, timeout: Duration, now: Timestamp) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            state: State::Pending,
            binding: Some(call.digest()),
            call,
            cause: judgement.cause,
            risk: judgement.risk,
            reason: judgement.reason,
            rule_ids: judgement.rule_ids,
            grounds: judgement.grounds,
            operations: judgement.operations.unwrap_or_default(),
            votes: vec![],
            timeout_ms: timeout.as_millis().try_into().unwrap_or(u64::MAX),
            create_time: now,
            end_time: None,
            collect_time: None,
        }
    }

    pub fn caller(&self) -> &Caller {
        &self.call.caller
    }

    pub fn digest(&self) -> Digest {
        self.binding.unwrap_or_else(|| self.call.digest())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    pub fn expire_time(&self) -> Timestamp {
        self.create_time + self.timeout()
    }

    /// When it next changes with nobody's help.
    pub fn due_time(&self) -> Option<Timestamp> {
        (self.state == State::Pending).then(|| self.expire_time())
    }

    /// Applies what the passing of time does, and says whether that was anything.
    pub fn catch_up(&mut self, now: Timestamp) -> bool {
        let is_due = self.due_time().is_some_and(|due| due <= now);
        if is_due {
            self.end(State::Expired, self.expire_time());
        }
        is_due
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

    /// Whether reviewers saw all that `judgement` asks about.
    pub fn has_shown(&self, judgement: &Judgement) -> bool {
        judgement.grounds.is_subset(&self.grounds) && (judgement.grounds.is_empty() || judgement.risk <= self.risk)
    }

    /// The reviewers' reasons, as sentences to add to an answer.
    pub fn remarks(&self, approved: bool) -> String {
        let remarks = self.votes.iter().filter(|vote| vote.approved == approved && !vote.reason.is_empty());
        remarks.map(|vote| format!(" The reviewer says: {}", vote.reason)).collect()
    }
}
