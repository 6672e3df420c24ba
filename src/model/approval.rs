//! A request to people, from its opening to its outcome.
//!
//! Its `state` says what people answered, and leaves `Pending` once. Its `outcome` says what became of the call, and is set
//! once. The two can differ, since a limit or a freeze can still stop a call that people approved.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{Decision, Terms, Verdict};
use crate::{
    call::{Call, Digest, JsonError, Subject},
    policy::{
        ActivePolicy, Approvers, AskReason, Audience, Cause, Claims, Judgement, Pattern, Person, Policy, Reviewers,
        Route,
    },
    text::visible,
    time::Timestamp,
};

/// An approval keeps its latest edits. The audit log has them all.
const MOST_EDITS: usize = 100;

/// What people have answered.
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

/// One request to people. It answers one exact subject, once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    pub state: State,
    /// The digest of the one subject that this answers. It is cleared once the agent can collect nothing more.
    pub binding: Option<Digest>,
    /// The call, plan or question as the agent sent it.
    pub subject: Subject,
    /// What reviewers are shown: why it asks, and what would run.
    pub judgement: Judgement,
    pub routes: Vec<Route>,
    /// An external tool's result, or the answers to a question.
    pub result: Option<Arc<str>>,
    pub revision: u32,
    /// The votes on this revision.
    pub votes: Vec<Vote>,
    #[serde(default)]
    pub edits: Vec<Edit>,
    /// The patterns that "remember similar" would grant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub similar: Vec<Pattern>,
    /// A grant that was made while it was pending has answered it, in place of votes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// The last refusal of the same request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_before: Option<Vote>,
    /// Whether the vote that approved it made a grant. This is absent if no vote did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_remembered: Option<bool>,
    pub outcome: Option<Outcome>,
    /// What the session did just before, oldest first.
    pub before: Vec<EarlierCall>,
    pub timeout_ms: u64,
    pub create_time: Timestamp,
    pub end_time: Option<Timestamp>,
    pub collect_time: Option<Timestamp>,
}

/// The grant that has answered an approval, and the people behind it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Release {
    pub grant_id: String,
    pub approvers: Approvers,
}

/// A vote that a reviewer wants to cast.
#[derive(Clone, Default)]
pub struct NewVote {
    pub approval_id: String,
    pub approve: bool,
    pub reason: String,
    /// A merge patch on the arguments, or the values of the fields. It is empty if there are none.
    pub values_json: String,
    pub result_json: String,
    pub remember: Option<Terms>,
    /// For similar calls: the patterns to grant, if not those that the approval offers.
    pub patterns: Vec<Pattern>,
    /// The revision that the reviewer saw.
    pub revision: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vote {
    pub reviewer: String,
    /// The groups that they had then. This is only a record: the policy in force decides whether the vote counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claims: Option<Claims>,
    pub approved: bool,
    /// This yes fills no place on a route, as when its reviewer has left the policy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_uncounted: bool,
    pub reason: String,
    pub remember: Option<Terms>,
    /// The rules that a grant from this vote may answer.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub remembered_rules: BTreeSet<Arc<str>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<Pattern>,
    pub time: Timestamp,
}

/// Who made a revision, by changing the arguments or supplying values or a result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub reviewer: String,
    pub revision: u32,
    pub time: Timestamp,
}

/// The final verdict on an approval's subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub cause: Cause,
    pub reason: String,
    pub time: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierCall {
    pub time: Timestamp,
    pub tool: String,
    /// The start of its arguments, with secrets masked.
    pub summary: String,
    pub verdict: Verdict,
}

impl Vote {
    pub fn person(&self) -> Person {
        Person { name: self.reviewer.clone(), claims: self.claims.clone() }
    }
}

impl Approval {
    /// An approval with no routes yet. `ask_about` gives it those.
    pub fn new(subject: Subject, judgement: Judgement, now: Timestamp) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            state: State::Pending,
            binding: Some(subject.digest()),
            subject,
            judgement,
            routes: vec![],
            result: None,
            revision: 0,
            votes: vec![],
            edits: vec![],
            similar: vec![],
            release: None,
            refused_before: None,
            is_remembered: None,
            outcome: None,
            before: vec![],
            timeout_ms: 0,
            create_time: now,
            end_time: None,
            collect_time: None,
        }
    }

    /// Takes the routes that the judgement calls for. An edit that asks nothing has none, and needs only its author.
    pub fn ask_about(&mut self, judgement: Judgement, policy: &Policy, now: Timestamp) {
        self.judgement = judgement;
        self.take_routes(policy, now);
        if let Some(timeout) = self.routes.iter().map(|route| route.timeout).min() {
            self.timeout_ms = timeout.as_millis().try_into().unwrap_or(u64::MAX);
        }
    }

    /// Works out the patterns for the call as it would run. A pattern must not carry what a guard found.
    pub fn offer_similar(&mut self, active: &ActivePolicy) {
        let is_plain =
            self.judgement.ask_reasons.iter().eq([&AskReason::RiskTier]) && self.judgement.redacted.is_none();
        let running = self.subject.call().filter(|_| is_plain).and_then(|sent| self.running(sent).ok());
        self.similar = running.map(|call| active.similar(&call)).unwrap_or_default();
        // Nobody could read such a pattern before granting it.
        if self.similar.iter().any(|pattern| visible(&pattern.text) != pattern.text) {
            self.similar.clear();
        }
    }

    /// Gives a pending approval the routes that this policy calls for, and returns whether they differ, or the votes that
    /// count on them do. Its timeout stays.
    pub fn reroute(&mut self, policy: &Policy, now: Timestamp) -> bool {
        // A rule that has been renamed would otherwise leave its requests to the default route.
        let is_known = |judgement: &Judgement| judgement.ask_reasons.iter().all(|reason| policy.knows(reason));
        if self.state != State::Pending {
            return false;
        }
        let has_new_routes = self.judgement.with_steps().all(is_known) && self.take_routes(policy, now);
        self.mark_uncounted(&policy.reviewers) || has_new_routes
    }

    /// Returns whether a mark has changed.
    fn mark_uncounted(&mut self, reviewers: &Reviewers) -> bool {
        let counted = reviewers.counted(self.routes.clone(), &self.approvers(), self.user());
        let mut has_changed = false;
        for vote in self.votes.iter_mut().filter(|vote| vote.approved) {
            let is_uncounted = !counted.contains(&vote.reviewer);
            has_changed |= std::mem::replace(&mut vote.is_uncounted, is_uncounted) != is_uncounted;
        }
        has_changed
    }

    fn take_routes(&mut self, policy: &Policy, now: Timestamp) -> bool {
        let earlier = std::mem::replace(&mut self.routes, policy.routes.of(&self.judgement));
        for route in &mut self.routes {
            let Some(escalation) = &mut route.escalation else { continue };
            let known = earlier.iter().find(|it| it.name == route.name);
            route.escalated = known.is_some_and(|known| known.escalated);
            // The reviewers of a new route have not been silent until now.
            let from_now = escalation.after.saturating_add(self.create_time.until(now));
            escalation.after = known.and_then(|known| known.escalation.as_ref()).map_or(from_now, |it| it.after);
        }
        self.escalate(now);
        self.routes != earlier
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

    /// Starts a new revision, for which no earlier vote counts.
    pub fn revise(&mut self, reviewer: &str, now: Timestamp) {
        self.revision = self.revision.saturating_add(1);
        self.votes.clear();
        self.edits.push(Edit { reviewer: reviewer.to_owned(), revision: self.revision, time: now });
        self.edits.drain(..self.edits.len().saturating_sub(MOST_EDITS));
    }

    /// Ends a pending approval if its votes decide it: one refusal does, and so do enough yeses for every route.
    pub fn count_votes(&mut self, reviewers: &Reviewers, now: Timestamp) {
        self.mark_uncounted(reviewers);
        if self.votes.iter().any(|vote| !vote.approved) {
            self.end(State::Refused, now);
        } else if reviewers.satisfy(self.routes.clone(), &self.approvers(), self.user()) {
            self.end(State::Approved, now);
        }
    }

    /// Approves a pending approval on the word of a grant.
    pub fn release(&mut self, release: Release, now: Timestamp) {
        self.release = Some(release);
        self.end(State::Approved, now);
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    pub fn expire_time(&self) -> Timestamp {
        self.create_time + self.timeout()
    }

    /// The time after which the agent can no longer collect people's answer.
    pub fn lapse_time(&self) -> Option<Timestamp> {
        self.end_time.map(|end| end + self.timeout())
    }

    /// The time at which it next escalates, expires or lapses.
    pub fn due_time(&self) -> Option<Timestamp> {
        if self.state != State::Pending {
            return self.lapse_time().filter(|_| self.is_open());
        }
        let waiting = self.routes.iter().filter(|route| !route.escalated);
        let escalations = waiting.filter_map(|route| Some(self.create_time + route.escalation.as_ref()?.after));
        escalations.chain([self.expire_time()]).min()
    }

    /// Applies what the passing of time does, and returns whether that was anything.
    pub fn catch_up(&mut self, now: Timestamp) -> bool {
        let Some(due) = self.due_time().filter(|due| *due <= now) else { return false };
        if self.state == State::Approved {
            let timeout = humantime::format_duration(self.timeout());
            self.cancel(Cause::Expired, format!("The agent did not collect the approval within {timeout}."), due);
        } else if self.expire_time() <= now {
            self.end(State::Expired, self.expire_time());
        } else {
            self.escalate(now);
        }
        true
    }

    fn escalate(&mut self, now: Timestamp) {
        for route in &mut self.routes {
            route.escalated |= route.escalation.as_ref().is_some_and(|it| self.create_time + it.after <= now);
        }
    }

    fn end(&mut self, state: State, now: Timestamp) {
        if self.state == State::Pending {
            self.state = state;
            self.end_time = Some(now);
            // A yes has no outcome until the agent collects it.
            if state != State::Approved {
                self.conclude(&Decision::from(&*self), now);
            }
        }
    }

    fn conclude(&mut self, Decision { verdict, cause, reason, .. }: &Decision, time: Timestamp) {
        self.outcome.get_or_insert_with(|| Outcome { verdict: *verdict, cause: *cause, reason: reason.clone(), time });
    }

    /// Whether it can still let its subject through: it is pending, or holds a yes that has not been collected.
    pub fn is_open(&self) -> bool {
        self.binding.is_some() && matches!(self.state, State::Pending | State::Approved)
    }

    /// What became of it, if its state does not say: why it was cancelled, or why nothing ran after a yes.
    pub fn stop_reason(&self) -> Option<&str> {
        let outcome = self.outcome.as_ref().filter(|_| matches!(self.state, State::Approved | State::Cancelled))?;
        (outcome.verdict == Verdict::Deny).then_some(&outcome.reason)
    }

    /// Makes sure that an open approval lets nothing through, and records why.
    pub fn cancel(&mut self, cause: Cause, reason: String, now: Timestamp) {
        self.outcome.get_or_insert(Outcome { verdict: Verdict::Deny, cause, reason, time: now });
        self.end(State::Cancelled, now);
        self.binding = None;
    }

    /// Records what the agent is told. No later call can get this approval's answer.
    pub fn collect(&mut self, decision: &Decision, now: Timestamp) {
        self.conclude(decision, now);
        self.binding = None;
        self.collect_time = Some(now);
    }

    pub fn user(&self) -> &str {
        &self.subject.caller().user
    }

    pub fn is_for(&self, person: &Person, reviewers: &Reviewers) -> bool {
        self.routes.iter().any(|route| reviewers.is_on(route, person, self.user()))
    }

    /// A person votes once, by whichever name.
    pub fn has_vote_of(&self, person: &Person, reviewers: &Reviewers) -> bool {
        self.votes.iter().any(|vote| reviewers.may_be_same(&vote.reviewer, &person.name))
    }

    pub fn audience(&self) -> Audience {
        let people = self.votes.iter().map(|vote| &vote.reviewer).chain(self.edits.iter().map(|edit| &edit.reviewer));
        Audience::of(&self.routes, self.user()).and(people)
    }

    pub fn can_be_remembered(&self) -> bool {
        self.subject.call().is_some() && self.judgement.fields.is_empty() && !self.judgement.is_external()
    }

    pub fn votes_needed(&self) -> usize {
        self.routes.iter().map(|route| route.quorum).sum::<usize>().max(1)
    }

    pub fn votes_counted(&self) -> usize {
        self.votes.iter().filter(|vote| !vote.is_uncounted).count()
    }

    pub fn approvers(&self) -> Approvers {
        if let Some(release) = &self.release {
            return release.approvers.clone();
        }
        Approvers {
            escalated: self.routes.iter().filter(|route| route.escalated).map(|route| route.name.clone()).collect(),
            ..self.votes.iter().filter(|vote| vote.approved).map(Vote::person).collect()
        }
    }

    /// The reviewers' reasons, as sentences to add to a decision.
    pub fn remarks(&self, approved: bool) -> String {
        let remarks = self.votes.iter().filter(|vote| vote.approved == approved && !vote.reason.is_empty());
        remarks.map(|vote| format!(" The reviewer says: {}", vote.reason)).collect()
    }
}
