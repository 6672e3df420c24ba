//! Numbers, hashes and writes lines. Those that come together share one write, and its outcome.

use std::{
    fmt::Write,
    io,
    path::Path,
    sync::{Arc, OnceLock},
};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{
    AuditError, FORMAT,
    echo::Echo,
    files::{Files, Rotation},
};
use crate::clock;

const MOST_IN_A_BATCH: usize = 256;
/// What a line adds to its event.
const FRAME_BYTES: usize = 220;

/// Set once a batch has been written, or has failed.
pub type Outcome = Arc<OnceLock<Result<(), AuditError>>>;

pub struct Chain {
    pub files: Files,
    echo: Option<Echo>,
    pub head: Head,
    /// Events as JSON objects.
    batch: Vec<String>,
    outcome: Outcome,
}

/// What the next line needs from the last.
#[derive(Clone, Deserialize)]
pub struct Head {
    v: u32,
    pub seq: u64,
    hash: String,
}

impl Chain {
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
        let echo = to_stdout.then(Echo::start).transpose()?;
        Ok(Self { files, echo, head, batch: Vec::new(), outcome: Outcome::default() })
    }

    pub fn add(&mut self, event: String) -> Outcome {
        if self.batch.len() >= MOST_IN_A_BATCH {
            self.flush();
        }
        self.batch.push(event);
        self.outcome.clone()
    }

    pub fn flush(&mut self) {
        let outcome = self.write().map_err(AuditError::from);
        self.batch.clear();
        let _ = std::mem::take(&mut self.outcome).set(outcome);
    }

    fn write(&mut self) -> io::Result<()> {
        self.echo.as_mut().map_or(Ok(()), Echo::ready)?;
        let (mut head, time) = (self.head.clone(), clock::system().to_string());
        let mut lines = String::with_capacity(self.batch.iter().map(|event| event.len() + FRAME_BYTES).sum());
        for event in &self.batch {
            let (start, fields) = (lines.len(), event.get(1..event.len() - 1).unwrap_or_default());
            head.seq = head.seq.saturating_add(1);
            let _ =
                write!(lines, r#"{{"v":{FORMAT},"seq":{},"time":"{time}",{fields},"prev":"{}""#, head.seq, head.hash);
            let mut digits = [0; 64];
            let _ = hex::encode_to_slice(Sha256::digest(lines.get(start..).unwrap_or_default()), &mut digits);
            head.hash.replace_range(.., str::from_utf8(&digits).map_err(io::Error::other)?);
            lines.extend([r#","hash":""#, &head.hash, "\"}\n"]);
        }
        self.files.append(lines.as_bytes())?;
        self.head = head;
        self.echo.as_mut().map_or(Ok(()), |echo| echo.write(lines))
    }
}
