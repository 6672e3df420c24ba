//! What reviewers can do, whichever channel they come by.

use std::sync::Arc;

use super::{Approval, Changes, State, Vote};
use crate::{
    audit::{Audit, AuditError, Event},
    store::{Page, Query, Retention, Store, StoreError, Stored},
    text::quoted,
};

const LONGEST_REASON: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("no approval has the id {}", quoted(.0))]
    NotFound(String),
    #[error("this approval has already ended: it is {0}")]
    Ended(State),
    #[error("this approval is at revision {0}; look at it again before you answer")]
    Stale(u32),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Audit(#[from] AuditError),
}

/// A reviewer's answer.
pub struct Ballot {
    pub approval_id: String,
    pub approve: bool,
    pub reason: String,
    pub revision: u32,
}

pub struct Desk {
    pub store: Store,
    pub audit: Arc<Audit>,
    pub changes: Changes,
}

impl Desk {
    pub async fn approval(&self, id: String) -> Result<Approval, ReviewError> {
        self.store.transact(move |tx| tx.approval(&id)?.ok_or_else(|| ReviewError::NotFound(id.clone()))).await
    }

    pub async fn approvals(&self, query: Query) -> Stored<Page<Approval>> {
        self.store.transact(move |tx| tx.list_approvals(&query)).await
    }

    /// After an error the approval is as it was.
    pub async fn resolve(self: Arc<Self>, reviewer: String, ballot: Ballot) -> Result<Approval, ReviewError> {
        if ballot.reason.len() > LONGEST_REASON {
            return Err(ReviewError::Invalid(format!("a reason may be at most {LONGEST_REASON} bytes long")));
        }
        let audit = self.audit.clone();
        let vote = self.store.transact(move |tx| {
            let (id, now) = (&ballot.approval_id, tx.now());
            let mut approval = tx.approval(id)?.ok_or_else(|| ReviewError::NotFound(id.clone()))?;
            approval.catch_up(now);
            if approval.state != State::Pending {
                return Err(ReviewError::Ended(approval.state));
            }
            if ballot.revision != 0 {
                return Err(ReviewError::Stale(0));
            }
            let vote =
                Vote { reviewer: reviewer.clone(), approved: ballot.approve, reason: ballot.reason.clone(), time: now };
            approval.votes.push(vote.clone());
            approval.end(if ballot.approve { State::Approved } else { State::Refused }, now);
            tx.save_approval(&approval)?;
            // Before the commit, so that no vote counts without its line.
            audit.record(&Event::vote(&approval, &vote))?;
            Ok(approval)
        });
        let approval = vote.await?;
        self.changes.announce(&approval);
        Ok(approval)
    }

    /// Logs and announces a change that no vote made.
    pub fn publish(&self, approval: &Approval) -> Result<(), AuditError> {
        self.changes.announce(approval);
        self.audit.record(&Event::approval(approval))
    }

    /// Ends the approvals whose time is up, and drops what is past its retention time.
    pub async fn sweep(&self, retention: Retention) -> Result<(), ReviewError> {
        loop {
            let round = self.store.transact(move |tx| -> Stored<_> {
                let mut due = tx.due_approvals()?;
                for approval in &mut due {
                    approval.catch_up(tx.now());
                    tx.save_approval(approval)?;
                }
                Ok((due, tx.purge(retention)?))
            });
            let (due, purged) = round.await?;
            due.iter().map(|approval| self.publish(approval)).fold(Ok(()), Result::and)?;
            if due.is_empty() && purged == 0 {
                return Ok(());
            }
        }
    }
}
