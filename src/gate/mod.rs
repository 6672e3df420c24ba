//! The one path that a check takes: judge, count, ask, record.

mod answer;
mod live;
mod offline;
mod settle;

pub use answer::{Answer, Verdict};
pub use live::{CheckError, Decision, Gate, Judged, PendingLimits};
pub use offline::{Offline, load_policy};
