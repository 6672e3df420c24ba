//! An approval's life, and the one way to resolve it.

mod approval;
mod changes;
mod desk;

pub use approval::{Approval, State, Vote};
pub use changes::Changes;
pub use desk::{Ballot, Desk, ReviewError};
