//! The daemon's gate: stores what it asks, waits for people, and records every answer.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{
    Answer, Unjudged, Verdict, aside,
    settle::{Judged, Step},
};
use crate::{
    audit::{AuditError, Basis, Event, Moment},
    call::Caller,
    history,
    policy::{ActivePolicy, Content, Screening},
    review::{Approval, Desk, State},
    store::{StoreError, Tx},
    telemetry::{Observation, Trouble},
};

/// A waiting call looks for itself this often, in case an announcement was lost.
const LONGEST_NAP: Duration = Duration::from_secs(30);
const NAP_WITHOUT_STORE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error("too many approvals are pending: {0}; wait until some are answered")]
    Backlog(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Audit(#[from] AuditError),
    #[error(transparent)]
    Unjudged(#[from] Unjudged),
}

impl From<&CheckError> for Trouble {
    fn from(error: &CheckError) -> Self {
        match error {
            CheckError::Backlog(_) => Self::Backlog,
            CheckError::Store(_) => Self::Store,
            CheckError::Audit(_) => Self::Audit,
            CheckError::Unjudged(_) => Self::Internal,
        }
    }
}

#[derive(Clone, Copy)]
pub struct PendingLimits {
    pub per_session: u64,
    pub count: u64,
    pub bytes: u64,
}

/// An answer that is in the audit log.
pub struct Decision {
    pub id: String,
    pub policy_version: Arc<str>,
    pub answer: Answer,
}

pub struct Gate {
    pub desk: Arc<Desk>,
    pub limits: PendingLimits,
    /// Hands waiting calls VERDICT_PENDING.
    pub stopping: CancellationToken,
}

impl Gate {
    /// Waits for a person until `deadline`, or else for as long as the approval is open.
    pub async fn check(
        &self,
        mut judged: Judged,
        deadline: Option<Instant>,
        observation: &mut Observation<'_>,
    ) -> Result<Decision, CheckError> {
        let (answer, moment) = match judged.final_answer() {
            Some(answer) => {
                if judged.subject.call().is_some_and(|call| history::is_remembered(&judged.active.policy, call)) {
                    self.desk.note_activity(judged.subject.caller());
                }
                (answer, None)
            }
            // Boxed, so that a check that needs no store does not carry this state.
            None => Box::pin(self.wait(&mut judged, deadline, observation)).await.map(|(it, at)| (it, Some(at)))?,
        };
        let (id, policy_version) = (decision_id(), judged.active.policy.version.clone());
        let (subject, decision) = (judged.judgement.redact(&judged.subject), Decision { id, policy_version, answer });
        let recorded =
            self.desk.audit.record_with_others(&Event::decision(&subject, &decision, Basis::of(&judged, moment)));
        recorded.await?;
        if let Some(call) = subject.call().filter(|_| decision.answer.verdict != Verdict::Pending) {
            self.desk.recent.add(call, decision.answer.verdict);
        }
        Ok(decision)
    }

    /// Leaves in `judged` what the answer rests on.
    async fn wait(
        &self,
        judged: &mut Judged,
        deadline: Option<Instant>,
        observation: &mut Observation<'_>,
    ) -> Result<(Answer, Moment), CheckError> {
        // Listening starts before the store is read, so that no change falls between the two.
        let digest = judged.subject.digest();
        let mut waiter = self.desk.changes.waiter(digest);
        // The pending answer, and when its approval expires.
        let mut last: Option<(Answer, Moment, Instant)> = None;
        loop {
            let active = self.desk.active_policy();
            if !active.is(&judged.active) {
                let subject = judged.subject.clone();
                *judged = aside(move || Judged::new(subject, active)).await?;
            }
            let awaited = last.as_ref().and_then(|(pending, ..)| pending.approval_id.clone());
            let ((pending, moment, end), nap) = match (self.settle(judged, awaited).await, last) {
                (Ok((Ok(answer), moment)), _) => {
                    // The collection may hide another daemon's change from this one's poll.
                    if let Some(id) = answer.approval_id.as_ref().filter(|_| self.desk.store.is_shared) {
                        self.desk.changes.announce_by_id(id, digest);
                    }
                    return Ok((answer, moment));
                }
                (Ok((Err(approval), moment)), _) => {
                    let left = moment.unix_ms.until(approval.expire_time());
                    (((&approval).into(), moment, Instant::now() + left), left.min(LONGEST_NAP))
                }
                (Err(CheckError::Store(_)), Some(last)) if Instant::now() < last.2 => (last, NAP_WITHOUT_STORE),
                (Err(error), _) => return Err(error),
            };
            let may_wait = deadline.is_none_or(|deadline| Instant::now() < deadline);
            if may_wait && waiter.is_some() {
                observation.waits_for(pending.approval_id.as_deref());
            }
            let look_again = match waiter.as_mut().filter(|_| may_wait) {
                None => false,
                Some(waiter) => tokio::select! {
                    biased;
                    () = self.stopping.cancelled() => false,
                    () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => false,
                    () = waiter.changed() => true,
                    () = sleep(nap) => true,
                },
            };
            if !look_again {
                return Ok((pending, moment));
            }
            last = Some((pending, moment, end));
        }
    }

    /// The answer, or else the approval to wait for.
    async fn settle(
        &self,
        sent: &Judged,
        awaited: Option<String>,
    ) -> Result<(Result<Answer, Approval>, Moment), CheckError> {
        let (limits, desk, judged) = (self.limits, self.desk.clone(), sent.clone());
        let settle = move |tx: &mut dyn Tx| -> Result<_, CheckError> {
            let (subject, policy) = (&judged.subject, &judged.active.policy);
            let (step, mut changed) = judged.settle(tx, awaited.as_deref())?;
            let outcome = match step {
                Step::Answer(answer) => Ok(answer),
                Step::Wait(approval) => Err(*approval),
                Step::Ask(judgement) => {
                    let before = desk.recent.of(subject.caller());
                    let approval = Approval { before, ..Approval::open(subject.clone(), judgement, policy, tx.now()) };
                    approval.save(tx)?;
                    limits.check(tx, subject.caller())?;
                    Err(changed.push_mut(approval).clone())
                }
            };
            Ok((outcome, changed, desk.audit.moment(tx.now())))
        };
        let (outcome, changed, moment) = self.desk.store.transact(settle).await?;
        for approval in &changed {
            if approval.state == State::Pending {
                self.desk.changes.announce(approval);
                let subject = approval.judgement.redact(&approval.subject);
                self.desk.audit.record(&Event::opening(approval, &subject, Basis::of(sent, Some(moment))))?;
            } else {
                self.desk.publish(approval)?;
            }
        }
        Ok((outcome, moment))
    }
}

fn decision_id() -> String {
    uuid::Uuid::now_v7().hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}

/// Applies the guards to a text. Returns the id under which the audit log has the outcome, which holds none of the text.
pub fn screen(desk: &Desk, active: &ActivePolicy, content: &Content) -> Result<(String, Screening), CheckError> {
    let (id, screening) = (decision_id(), active.screen(content));
    desk.audit.record(&Event::content(&id, content, &screening, &active.policy.version))?;
    Ok((id, screening))
}

impl PendingLimits {
    fn check(self, tx: &mut dyn Tx, caller: &Caller) -> Result<(), CheckError> {
        if tx.pending_in_session(caller)? > self.per_session {
            let limit = format!("the limit for one session is {} (--max-pending-per-session)", self.per_session);
            return Err(CheckError::Backlog(limit));
        }
        let backlog = tx.pending_roughly()?;
        Err(CheckError::Backlog(if backlog.count > self.count {
            format!("the limit in all is {} (--max-pending)", self.count)
        } else if backlog.bytes > self.bytes {
            format!("the limit in all is {} bytes (--max-pending-size)", self.bytes)
        } else {
            return Ok(());
        }))
    }
}
