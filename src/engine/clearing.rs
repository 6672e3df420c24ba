//! Drops what a session has been given or is waiting for, at the wish of its agent or of an operator.

use std::{ops::ControlFlow, sync::Arc};

use super::{Engine, Error, commit::Change, sessions};
use crate::{
    call::Digest,
    model::{
        Approval, Principal,
        line::{Event, Line},
    },
    policy::Cause,
    store::Page,
};

#[derive(Clone, Copy, Default)]
pub struct Cleared {
    pub grants_dropped: usize,
    pub approvals_cancelled: usize,
}

impl Engine {
    /// An agent takes back one of its session's approvals, or else all of them and its grants.
    pub async fn clear(
        self: &Arc<Self>,
        principal: &Principal,
        session: String,
        id: Option<String>,
    ) -> Result<Cleared, Error> {
        self.take_back(self.admit_agent(principal)?.0.to_owned(), session, id).await
    }

    pub(super) async fn take_back(
        self: &Arc<Self>,
        agent: String,
        session: String,
        id: Option<String>,
    ) -> Result<Cleared, Error> {
        self.clear_in_parts(move |change, so_far| {
            let line =
                Line { action: Some("cleared".into()), approval_id: id.as_deref().map(Into::into), ..Line::default() };
            clear(change, &agent, &session, line, (Cause::Cancelled, "The agent took the request back."), so_far)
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
        self.clear_in_parts(move |change, so_far| {
            sessions::forget(change.tx, &agent, &session)?;
            let line =
                Line { action: Some("reset".into()), reviewer: Some(operator.as_str().into()), ..Line::default() };
            clear(change, &agent, &session, line, (Cause::Operator, "An operator reset the session."), so_far)
        })
        .await
    }

    /// Large approvals take a transaction each, so that no check waits long and no transaction holds them all.
    async fn clear_in_parts(
        self: &Arc<Self>,
        part: impl Fn(&mut Change, Cleared) -> Result<ControlFlow<Cleared, Cleared>, Error> + Clone + Send + 'static,
    ) -> Result<Cleared, Error> {
        let mut so_far = Cleared::default();
        loop {
            let part = part.clone();
            match self.load_and_commit(move |_, change| part(change, so_far)).await? {
                ControlFlow::Continue(cleared) => so_far = cleared,
                ControlFlow::Break(cleared) => return Ok(cleared),
            }
        }
    }
}

/// Clears the approval that the line names, or else the session as far as one page of its approvals. The last part logs
/// the line. A refusal that has not been collected stays.
fn clear(
    change: &mut Change,
    agent: &str,
    session: &str,
    line: Line,
    (cause, reason): (Cause, &str),
    mut cleared: Cleared,
) -> Result<ControlFlow<Cleared, Cleared>, Error> {
    let (digest, id) = (Digest::of_session(agent, session), line.approval_id.as_deref());
    change.tx.lock(digest)?;
    change.tx.drop_steps(digest, id)?;
    let Page { items: mut open, next } = match id {
        Some(id) => {
            let own = change.tx.approval(id)?.filter(|approval| approval.subject.caller().session_digest() == digest);
            Page { items: vec![own.ok_or_else(|| Error::no_such("approval of this session", id))?], next: None }
        }
        None => {
            cleared.grants_dropped += change.tx.drop_grants(digest)?;
            change.tx.open_approvals_of(digest)?
        }
    };
    open.retain(Approval::is_open);
    cleared.approvals_cancelled += open.len();
    let is_last = next.is_none() || open.is_empty();
    if is_last {
        change.log(Line {
            event: Event::Session,
            agent: Some(agent.into()),
            session: Some(session.into()),
            grants_dropped: Some(cleared.grants_dropped),
            approvals_cancelled: Some(cleared.approvals_cancelled),
            ..line
        })?;
    }
    for approval in open {
        change.cancel(approval, cause, reason)?;
    }
    Ok(if is_last { ControlFlow::Break(cleared) } else { ControlFlow::Continue(cleared) })
}
