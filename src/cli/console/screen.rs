//! Keeps the log out of a prompt's way.

use std::{
    io::{self, IsTerminal, Write},
    sync::Arc,
};

use parking_lot::Mutex;

const MOST_HELD_BYTES: usize = 1 << 20;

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
