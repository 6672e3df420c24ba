//! An approval's life, what people allow ahead of time, and the one way to change either.

mod admin;
mod approval;
mod ballot;
mod changes;
mod desk;
mod error;
mod grant;
mod planned_call;

pub use admin::{Cleared, Clearing, LastLoad, NewOverride, Which};
pub use approval::{Approval, State, Vote};
pub use ballot::Ballot;
pub use changes::Changes;
pub use desk::{Desk, JsonLimits};
pub use error::ReviewError;
pub use grant::{Grant, Terms};
pub use planned_call::PlannedCall;
