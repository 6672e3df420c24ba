//! Shows on standard error how much of a large log has been read.

use std::io::{self, IsTerminal, Write};

const LINES_BETWEEN_REDRAWS: u64 = 10_000;
const LINES_BETWEEN_REPORTS: u64 = 100_000;

/// A terminal gets one line that is redrawn, and cleared at the end. Anything else gets a line now and then.
#[derive(Default)]
pub struct Progress {
    lines: u64,
}

impl Progress {
    /// This is called for each line. A pipe has a total of zero.
    pub fn show(&mut self, bytes_read: u64, total: u64) {
        self.lines += 1;
        if !self.lines.is_multiple_of(LINES_BETWEEN_REDRAWS) {
            return;
        }
        let share = bytes_read.saturating_mul(100).checked_div(total).map(|share| format!(" ({}%)", share.min(100)));
        let text = format!("Read {} lines{}", self.lines, share.unwrap_or_default());
        if io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "{text}\r");
        } else if self.lines.is_multiple_of(LINES_BETWEEN_REPORTS) {
            let _ = writeln!(io::stderr(), "{text}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.lines >= LINES_BETWEEN_REDRAWS && io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "{:40}\r", "");
        }
    }
}
