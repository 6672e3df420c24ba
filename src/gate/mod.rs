//! The one path that a check takes: judge, count, ask, record.

mod answer;
mod aside;
mod in_advance;
mod live;
mod offline;
mod rerun;
mod settle;

pub use answer::{Answer, Verdict};
pub use aside::{Unjudged, aside};
pub use live::{CheckError, Decision, Gate, PendingLimits, screen};
pub use offline::{Offline, load_policy};
pub use rerun::{InAdvance, Rerun};
pub use settle::Judged;
