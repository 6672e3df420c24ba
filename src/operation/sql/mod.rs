//! Reads SQL into its statements. The database is not known, so the text must mean the same to all the usual ones.

mod dialects;
mod inspections;
mod session;
mod statements;
mod tables;

pub use session::read_session;
use strum::{Display, EnumString};
pub use tables::Tables;

use super::{Limits, Operations};
use crate::effort;

/// The kinds of statement that the `sql` matcher names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum SqlKind {
    Select,
    Insert,
    Update,
    Delete,
    Create,
    Alter,
    Drop,
    Truncate,
    Grant,
    Other,
}

pub fn read(text: &str, limits: Limits, operations: &mut Operations) {
    if !effort::spend(text.len(), effort::CODE_BYTE) {
        return;
    }
    let readings = dialects::read(text, limits.depth);
    for statement in readings.distinct.into_iter().flatten() {
        statement.add_to(operations);
    }
    if let Some(why) = readings.doubt {
        operations.unreadable(why);
    }
}
