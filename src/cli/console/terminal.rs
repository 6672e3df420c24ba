//! The terminal: lines from the keyboard, and a log that keeps out of a prompt's way.

use std::{
    io::{self, IsTerminal, Write},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::getpgrp,
    termios::{QueueSelector, tcflush, tcgetpgrp, tcgetwinsize},
};

const MOST_HELD_BYTES: usize = 1 << 20;

/// A job in the background has no terminal: reading from it would stop the process.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && in_foreground()
}

fn in_foreground() -> bool {
    tcgetpgrp(io::stdin()).map_or(true, |group| group == getpgrp())
}

pub fn width() -> usize {
    tcgetwinsize(io::stdout()).ok().map(|size| size.ws_col).filter(|columns| *columns > 0).map_or(100, usize::from)
}

/// So that keys meant for one request never answer another.
pub fn discard_typed() {
    if in_foreground() {
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    }
}

pub enum Typed {
    Line(String),
    Nothing,
    End,
}

/// The terminal edits the line, and hands it over at Enter.
pub fn read_line(patience: Duration) -> io::Result<Typed> {
    if !in_foreground() {
        std::thread::sleep(patience);
        return Ok(Typed::Nothing);
    }
    let stdin = io::stdin();
    match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], patience.try_into().ok().as_ref()) {
        Ok(0) | Err(rustix::io::Errno::INTR) => return Ok(Typed::Nothing),
        ready => ready?,
    };
    let mut line = Vec::with_capacity(8192);
    rustix::io::read(&stdin, rustix::buffer::spare_capacity(&mut line))?;
    Ok(if line.ends_with(b"\n") { Typed::Line(String::from_utf8_lossy(&line).trim().to_owned()) } else { Typed::End })
}

/// Standard error, held back while a prompt is showing.
#[derive(Clone, Default)]
pub struct Screen {
    held: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Screen {
    pub fn hold(&self) {
        if io::stderr().is_terminal() {
            self.held.lock().get_or_insert_default();
        }
    }

    pub fn release(&self) {
        let Some(held) = self.held.lock().take() else { return };
        let _ = io::stderr().write_all(&held);
        if held.len() >= MOST_HELD_BYTES {
            anstream::eprintln!("(more log lines came during the prompt, and were dropped)");
        }
    }
}

impl Write for Screen {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        match self.held.lock().as_mut() {
            Some(held) if held.len() < MOST_HELD_BYTES => held.extend(line),
            Some(_) => {}
            None => io::stderr().write_all(line)?,
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
