//! Puts lines back into the order in which the store counted them.

use std::collections::BTreeMap;

use super::entry::Entry;

const MOST_LINES: usize = 8192;
const MOST_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Order {
    held: BTreeMap<((u64, u64), u64), (Entry, usize)>,
    pushed: u64,
    bytes: usize,
}

impl Order {
    pub fn push(&mut self, entry: Entry, bytes: usize) {
        (self.pushed, self.bytes) = (self.pushed + 1, self.bytes + bytes);
        self.held.insert((entry.rank, self.pushed), (entry, bytes));
    }

    pub fn pop_overdue(&mut self) -> Option<Entry> {
        if self.held.len() > MOST_LINES || self.bytes > MOST_BYTES { self.pop() } else { None }
    }

    pub fn pop(&mut self) -> Option<Entry> {
        let (_, (entry, bytes)) = self.held.pop_first()?;
        self.bytes -= bytes;
        Some(entry)
    }
}
