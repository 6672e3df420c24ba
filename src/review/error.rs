//! Why a reviewer's or an operator's request changed nothing.

use super::State;
use crate::{audit::AuditError, store::StoreError, text::quoted};

const LONGEST_REASON: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("{0}")]
    NotFound(String),
    #[error("this approval has already ended: it is {0}")]
    Ended(State),
    #[error("{0}")]
    Forbidden(String),
    #[error("this approval is at revision {0}; look at it again before you answer")]
    Stale(u32),
    #[error("you have already voted on this approval; it needs another reviewer")]
    SecondVote,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Full(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Audit(#[from] AuditError),
}

impl ReviewError {
    pub fn no_such(kind: &str, id: &str) -> Self {
        Self::NotFound(format!("no {kind} has the id {}", quoted(id)))
    }
}

pub fn ensure(holds: bool, otherwise: &str) -> Result<(), ReviewError> {
    if holds { Ok(()) } else { Err(ReviewError::Invalid(otherwise.to_owned())) }
}

pub fn check_reason(reason: &str) -> Result<(), ReviewError> {
    ensure(reason.len() <= LONGEST_REASON, &format!("a reason may be at most {LONGEST_REASON} bytes long"))
}
