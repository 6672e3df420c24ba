//! The records that the daemon keeps, and how each may change.
//!
//! Nothing here does I/O or reads a clock: a change that depends on time is given the time. The records are stored as JSON,
//! so a field that is renamed keeps its stored name with `serde(rename)`, and a new one has a default.

mod approval;
mod coverage;
mod daemon;
mod decision;
mod delivery;
pub mod diff;
mod ending;
mod grant;
pub mod line;
pub mod overview;
mod principal;
mod receipt;
mod record;
mod sign_in;
mod step;
mod total;
pub mod view;

pub use approval::{Approval, EarlierCall, Edit, NewVote, Outcome, Release, State, Vote};
pub use coverage::Yes;
pub use daemon::DaemonStatus;
pub use decision::{Decision, Verdict};
pub use delivery::{Attempt, Delivery, Notice, NoticeKind, retry_pause};
pub use ending::Ending;
pub use grant::{Grant, Terms};
pub use principal::Principal;
pub use receipt::{Receipt, RunResult};
pub use record::{Record, RecordKind, Tag};
pub use sign_in::{Credential, SignIn};
pub use step::ApprovedStep;
pub use total::{Session, Total};
