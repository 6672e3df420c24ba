//! The decision log: JSON Lines, each holding the hash of the one before.

mod basis;
mod echo;
mod event;
mod files;
mod follow;
pub mod reader;
mod stats;
mod subject;
mod suggest;
mod verify;

use std::{io, path::Path, time::Duration};

pub use basis::{Basis, Bearing, Moment};
pub use event::Event;
pub use files::Rotation;
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use sha2::{Digest, Sha256};

pub use self::subject::LoggedSubject;
use self::{echo::Echo, files::Files};
pub use self::{
    follow::Cursor,
    stats::{Stats, Tally},
    suggest::{Advice, Suggestion},
    verify::{Hash, Verified, verify},
};
use crate::{clock, text::visible_json, time::Timestamp};

pub const FORMAT: u32 = 1;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("the audit log cannot be written: {0}")]
pub struct AuditError(#[from] io::Error);

pub struct Audit(Mutex<Chain>, basis::Turns);

struct Chain {
    files: Files,
    echo: Option<Echo>,
    head: Head,
}

/// What the next line needs from the last.
#[derive(Deserialize)]
struct Head {
    v: u32,
    seq: u64,
    hash: String,
}

impl Audit {
    pub fn open(folder: &Path, rotation: Rotation, to_stdout: bool) -> io::Result<Self> {
        let (files, last_line) = Files::open(folder, rotation)?;
        let damaged = |_| io::Error::other("its last line is damaged; move the folder aside to start a new log");
        let head = match last_line {
            Some(line) => serde_json::from_slice(&line).map_err(damaged)?,
            None => Head { v: FORMAT, seq: 0, hash: "0".repeat(64) },
        };
        if head.v > FORMAT {
            return Err(io::Error::other("a newer version of askfirst wrote it; upgrade askfirst"));
        }
        let turns = basis::Turns::after(head.seq);
        let echo = to_stdout.then(Echo::start).transpose()?;
        Ok(Self(Mutex::new(Chain { files, echo, head }), turns))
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
        let json = serde_json::to_string(event).map_err(io::Error::from)?;
        let fields = visible_json(json.get(1..json.len() - 1).unwrap_or_default());
        let mut chain = self.chain()?;
        chain.echo.as_mut().map_or(Ok(()), Echo::ready)?;
        let (seq, time, prev) = (chain.head.seq.saturating_add(1), clock::system(), &chain.head.hash);
        let mut line = format!(r#"{{"v":{FORMAT},"seq":{seq},"time":"{time}",{fields},"prev":"{prev}""#);
        let hash = hex::encode(Sha256::digest(&line));
        line.extend([r#","hash":""#, &hash, "\"}\n"]);
        chain.files.append(line.as_bytes())?;
        self.1.written(seq);
        chain.head = Head { v: FORMAT, seq, hash };
        Ok(chain.echo.as_mut().map_or(Ok(()), |echo| echo.write(line))?)
    }
}
