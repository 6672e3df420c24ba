//! A copy of each line on standard output, written on a thread of its own so that a stalled reader hangs nothing.

use std::{
    io::{self, Write},
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    thread,
    time::Duration,
};

const LONGEST_WRITE: Duration = Duration::from_secs(1);

pub struct Echo {
    lines: SyncSender<String>,
    outcomes: Receiver<io::Result<()>>,
    is_behind: bool,
}

impl Echo {
    pub fn start() -> io::Result<Self> {
        let ((lines, queue), (written, outcomes)) = (mpsc::sync_channel::<String>(1), mpsc::sync_channel(1));
        let write = move || queue.iter().try_for_each(|line| written.send(io::stdout().write_all(line.as_bytes())));
        thread::Builder::new().name("audit".into()).spawn(write)?;
        Ok(Self { lines, outcomes, is_behind: false })
    }

    /// Fails at once while an earlier line is still unwritten.
    pub fn ready(&mut self) -> io::Result<()> {
        if self.is_behind { self.wait(Duration::ZERO) } else { Ok(()) }
    }

    pub fn write(&mut self, line: String) -> io::Result<()> {
        self.lines.try_send(line).map_err(io::Error::other)?;
        self.wait(LONGEST_WRITE)
    }

    fn wait(&mut self, span: Duration) -> io::Result<()> {
        let outcome = self.outcomes.recv_timeout(span);
        self.is_behind = matches!(outcome, Err(RecvTimeoutError::Timeout));
        outcome.unwrap_or_else(|_| Err(io::Error::other("nothing reads standard output")))
    }
}
