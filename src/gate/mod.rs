//! The one path that a check takes: judge, count, ask, record.

mod answer;
mod in_advance;
mod live;
mod offline;
mod rerun;
mod settle;

pub use answer::{Answer, Verdict};
pub use live::{CheckError, Decision, Gate, PendingLimits, screen};
pub use offline::{Offline, load_policy};
pub use rerun::{InAdvance, Rerun};
pub use settle::Judged;
