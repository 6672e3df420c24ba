//! Drops what a session has been given or is waiting for, at the wish of its agent or of an operator.

use std::sync::Arc;

use super::{Approval, Desk, ReviewError, State};
use crate::{audit::Event, call::Digest, history, store::Tx};

pub enum Clearing {
    /// By the agent.
    Session,
    /// By the agent.
    Approval(String),
    /// By this operator. It drops what the session is counted by, too.
    Reset(String),
}

#[derive(Clone, Copy)]
pub struct Cleared {
    pub grants_dropped: usize,
    pub approvals_cancelled: usize,
}

impl Desk {
    pub async fn clear(
        self: &Arc<Self>,
        agent: String,
        session: String,
        clearing: Clearing,
    ) -> Result<Cleared, ReviewError> {
        let audit = self.audit.clone();
        let clear = move |tx: &mut dyn Tx| -> Result<_, ReviewError> {
            let (cleared, ended) = clear(tx, Digest::of_session(&agent, &session), &clearing)?;
            if let Clearing::Reset(_) = clearing {
                history::forget(tx, &agent, &session)?;
            }
            audit.record(&Event::session(&agent, &session, &clearing, cleared))?;
            Ok((cleared, ended))
        };
        self.to_the_end(async move |desk| {
            let (cleared, ended) = desk.store.transact(clear).await?;
            ended.iter().map(|approval| desk.publish(approval)).fold(Ok(()), Result::and)?;
            Ok(cleared)
        })
        .await
    }
}

/// Also returns the approvals that it ended. A refusal that has not been collected stays.
fn clear(tx: &mut dyn Tx, session: Digest, clearing: &Clearing) -> Result<(Cleared, Vec<Approval>), ReviewError> {
    tx.hold(session)?;
    let (mut open, grants_dropped) = match clearing {
        Clearing::Approval(id) => {
            let own = tx.approval(id)?.filter(|approval| approval.subject.caller().session_digest() == session);
            let approval = own.ok_or_else(|| ReviewError::no_such("approval of this session", id))?;
            tx.drop_planned_calls(session, Some(id))?;
            (vec![approval], 0)
        }
        Clearing::Session | Clearing::Reset(_) => {
            tx.drop_planned_calls(session, None)?;
            (tx.bound_approvals(session)?, tx.drop_grants(session)?)
        }
    };
    open.retain(|approval| approval.binding.is_some() && matches!(approval.state, State::Pending | State::Approved));
    for approval in &mut open {
        approval.end(State::Cancelled, tx.now());
        approval.binding = None;
        approval.save(tx)?;
    }
    let cleared = Cleared { grants_dropped, approvals_cancelled: open.len() };
    open.retain(|approval| approval.state == State::Cancelled);
    Ok((cleared, open))
}
