//! An approval's life, what people allow ahead of time, and the one way to change either.

mod approval;
mod ballot;
mod changes;
mod clearing;
mod desk;
mod error;
mod fleet;
mod grant;
mod health;
mod outbox;
mod overrides;
mod planned_call;
mod recent;

pub use approval::{Approval, State, Vote};
pub use ballot::Ballot;
pub use changes::Changes;
pub use clearing::{Cleared, Clearing};
pub use desk::{Desk, JsonLimits};
pub use error::ReviewError;
pub use fleet::{Part, Role};
pub use grant::{Grant, Terms};
pub use health::{Failing, Health};
pub use outbox::{Attempt, Delivery, Notice, NoticeKind};
pub use overrides::{NewOverride, Which};
pub use planned_call::PlannedCall;
pub use recent::{Earlier, Recent};
