//! Reads the audit log to learn from it: statistics, suggested rules, and replay under another policy.
//!
//! It is handed the lines, needs no daemon, and keeps its memory bounded however long the log is.

pub mod replay;
mod stats;
mod suggest;

pub use stats::{Counts, Stats};
pub use suggest::{Advice, Suggestion};
