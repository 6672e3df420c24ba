//! An approval's life, what people allow ahead of time, and the one way to change either.

mod admin;
mod approval;
mod ballot;
mod changes;
mod desk;
mod error;
mod fleet;
mod grant;
mod health;
mod outbox;
mod planned_call;
mod recent;

pub use admin::{Cleared, Clearing, LastLoad, NewOverride, Which};
pub use approval::{Approval, State, Vote};
pub use ballot::Ballot;
pub use changes::Changes;
pub use desk::{Desk, JsonLimits};
pub use error::ReviewError;
pub use fleet::{Part, Role};
pub use grant::{Grant, Terms};
pub use health::{Failing, Health};
pub use outbox::{Attempt, Delivery, Notice, NoticeKind};
pub use planned_call::PlannedCall;
pub use recent::{Earlier, Recent};
