//! The decision log: JSON Lines, each holding the hash of the one before.

mod basis;
mod chain;
mod echo;
mod event;
mod files;
mod follow;
pub mod reader;
mod stats;
mod subject;
mod suggest;
mod verify;

use std::{borrow::Cow, io, path::Path, sync::Arc, time::Duration};

pub use basis::{Basis, Bearing, Moment};
pub use event::Event;
pub use files::Rotation;
use parking_lot::{Mutex, MutexGuard};

use self::chain::{Chain, Outcome};
pub use self::subject::LoggedSubject;
pub use self::{
    follow::Cursor,
    stats::{Stats, Tally},
    suggest::{Advice, Suggestion},
    verify::{Hash, Verified, verify},
};
use crate::{batching::let_others_catch_up, text::visible_json, time::Timestamp};

pub const FORMAT: u32 = 1;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Most lines fit, so the buffer seldom grows.
const USUAL_LINE: usize = 1000;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the audit log cannot be written: {0}")]
pub struct AuditError(Arc<io::Error>);

impl From<io::Error> for AuditError {
    fn from(error: io::Error) -> Self {
        Self(error.into())
    }
}

pub struct Audit(Mutex<Chain>, basis::Turns);

impl Audit {
    pub fn open(folder: &Path, rotation: Rotation, to_stdout: bool) -> io::Result<Self> {
        let chain = Chain::open(folder, rotation, to_stdout)?;
        let turns = basis::Turns::after(chain.head.seq);
        Ok(Self(chain.into(), turns))
    }

    /// Puts every line on the disk.
    pub fn sync(&self) -> Result<(), AuditError> {
        Ok(self.chain()?.files.sync()?)
    }

    fn chain(&self) -> io::Result<MutexGuard<'_, Chain>> {
        self.0.try_lock_for(LONGEST_WAIT).ok_or_else(|| io::ErrorKind::TimedOut.into())
    }

    /// To be called inside a transaction. It does not wait for the log.
    pub fn moment(&self, time: Timestamp) -> Moment {
        self.1.take(time)
    }

    /// When this returns, the operating system has the line, so it survives the process.
    pub fn record(&self, event: &Event) -> Result<(), AuditError> {
        self.finish(&self.add(event)?)
    }

    /// The same, but it first lets the tasks that are ready add their lines, so that all share one write.
    pub fn record_with_others<'a>(&'a self, event: &Event) -> impl Future<Output = Result<(), AuditError>> + use<'a> {
        let outcome = self.add(event);
        async move {
            let_others_catch_up().await;
            self.finish(&outcome?)
        }
    }

    fn add(&self, event: &Event) -> Result<Outcome, AuditError> {
        let mut json = Vec::with_capacity(USUAL_LINE);
        serde_json::to_writer(&mut json, event).map_err(io::Error::from)?;
        let mut json = String::from_utf8(json).map_err(io::Error::other)?;
        if let Cow::Owned(escaped) = visible_json(&json) {
            json = escaped;
        }
        Ok(self.chain()?.add(json))
    }

    fn finish(&self, outcome: &Outcome) -> Result<(), AuditError> {
        if outcome.get().is_none() {
            let mut chain = self.chain()?;
            if outcome.get().is_none() {
                chain.flush();
                self.1.written(chain.head.seq);
            }
        }
        outcome.get().cloned().unwrap_or_else(|| Err(io::Error::other("the line was not written").into()))
    }
}
