//! Why the engine did nothing. After any of these errors, what is stored is as it was, unless a commit's reply was lost.

use crate::{
    audit::AuditError, call::TooLarge, model::State, oidc::OidcError, store::StoreError, telemetry::ErrorSource,
    text::quoted,
};

const LONGEST_REASON: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error("this approval has already ended: it is {0}")]
    Ended(State),
    #[error("this approval is at revision {0}; look at it again before you answer")]
    Stale(u32),
    #[error("you have already voted on this approval; it needs another reviewer")]
    SecondVote,
    #[error("{0}")]
    TooLate(String),
    #[error(transparent)]
    Provider(#[from] OidcError),
    #[error("this watcher fell too far behind; watch again")]
    FellBehind,
    #[error("{0}")]
    Full(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Audit(#[from] AuditError),
    #[error("the store is unavailable for changes while {0}")]
    NoRoomInLog(AuditError),
    /// The work has passed its limit on effort, and is to be done again in its turn.
    #[error("the request has to wait its turn")]
    Costly,
    #[error("the request could not be judged")]
    Internal,
}

impl Error {
    pub(super) fn no_such(kind: &str, id: &str) -> Self {
        Self::NotFound(format!("no {kind} has the id {}", quoted(id)))
    }

    /// The part of the daemon that failed, unless the fault is the caller's.
    pub fn source_of_failure(&self) -> Option<ErrorSource> {
        match self {
            Self::Full(_) => Some(ErrorSource::Backlog),
            Self::Store(_) => Some(ErrorSource::Store),
            Self::Audit(_) | Self::NoRoomInLog(_) => Some(ErrorSource::Audit),
            Self::Internal => Some(ErrorSource::Internal),
            _ => None,
        }
    }
}

pub fn ensure(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Invalid(otherwise.to_owned())) }
}

pub fn check_reason(reason: &str) -> Result<(), Error> {
    ensure(reason.len() <= LONGEST_REASON, &format!("a reason may be at most {LONGEST_REASON} bytes long"))
}
