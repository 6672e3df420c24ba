//! Drops what a session has been given or is waiting for, at the wish of its agent or of an operator.

use std::sync::Arc;

use super::{Engine, Error, commit::Change, sessions};
use crate::{
    call::{Digest, Subject},
    model::{
        Approval, Decision, Principal,
        line::{Event, Line},
    },
    policy::Cause,
};

#[derive(Clone, Copy)]
pub struct Cleared {
    pub grants_dropped: usize,
    pub approvals_cancelled: usize,
}

/// Takes a request back when it is dropped, which is all that a waiting check learns of its client's going.
#[derive(Default)]
pub struct Withdrawal(Option<Box<Waiting>>);

/// The last two are the session and the approval's id.
type Waiting = (Arc<Engine>, Principal, String, String);

impl Withdrawal {
    pub fn set(&mut self, engine: &Arc<Engine>, principal: &Principal, subject: &Subject, pending: &Decision) {
        let call = subject.call().filter(|call| call.withdraws_on_cancel);
        let request = call.zip(pending.approval_id.as_ref());
        self.0 = request
            .map(|(call, id)| (engine.clone(), principal.clone(), call.caller.session.clone(), id.clone()).into());
    }

    pub fn call_off(mut self) {
        self.0 = None;
    }
}

impl Drop for Withdrawal {
    fn drop(&mut self) {
        // A daemon that stops keeps its requests for its next start.
        if let Some((engine, principal, session, id)) =
            self.0.take().map(|it| *it).filter(|(engine, ..)| !engine.stopping.is_cancelled())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { engine.clear(&principal, session, Some(id)).await });
        }
    }
}

impl Engine {
    /// An agent takes back one of its session's approvals, or else all of them and its grants.
    pub async fn clear(
        self: &Arc<Self>,
        principal: &Principal,
        session: String,
        id: Option<String>,
    ) -> Result<Cleared, Error> {
        let agent = self.admit_agent(principal)?.0.to_owned();
        self.commit(move |_, change| {
            let line =
                Line { action: Some("cleared".into()), approval_id: id.as_deref().map(Into::into), ..Line::default() };
            clear(change, &agent, &session, line, Cause::Cancelled, "The agent took the request back.")
        })
        .await
    }

    /// An operator clears a session, and also drops its counts and labels.
    pub async fn reset_session(
        self: &Arc<Self>,
        principal: &Principal,
        agent: String,
        session: String,
    ) -> Result<Cleared, Error> {
        let operator = self.admit_admin(principal)?;
        self.commit(move |_, change| {
            sessions::forget(change.tx, &agent, &session)?;
            let line =
                Line { action: Some("reset".into()), reviewer: Some(operator.as_str().into()), ..Line::default() };
            clear(change, &agent, &session, line, Cause::Operator, "An operator reset the session.")
        })
        .await
    }
}

/// Clears the approval that the line names, or else the whole session. A refusal that has not been collected stays.
fn clear(
    change: &mut Change,
    agent: &str,
    session: &str,
    line: Line,
    cause: Cause,
    reason: &str,
) -> Result<Cleared, Error> {
    let (digest, id) = (Digest::of_session(agent, session), line.approval_id.as_deref());
    change.tx.lock(digest)?;
    change.tx.drop_steps(digest, id)?;
    let (mut open, grants_dropped) = match id {
        Some(id) => {
            let own = change.tx.approval(id)?.filter(|approval| approval.subject.caller().session_digest() == digest);
            (vec![own.ok_or_else(|| Error::no_such("approval of this session", id))?], 0)
        }
        None => (change.tx.bound_approvals_of(digest)?, change.tx.drop_grants(digest)?),
    };
    open.retain(Approval::is_open);
    let approvals_cancelled = open.len();
    change.log(Line {
        event: Event::Session,
        agent: Some(agent.into()),
        session: Some(session.into()),
        grants_dropped: Some(grants_dropped),
        approvals_cancelled: Some(approvals_cancelled),
        ..line
    })?;
    for approval in open {
        change.cancel(approval, cause, reason)?;
    }
    Ok(Cleared { grants_dropped, approvals_cancelled })
}
