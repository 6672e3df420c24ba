//! Picks the calls that a limit counts or a label marks.

use super::{
    judge::Reading,
    matcher::{Fit, Matchers, Side},
};
use crate::operation::{Action, Certainty, Operation};

/// The matchers of a limit or a label, with their exceptions.
pub struct Selector {
    pub matchers: Matchers,
    pub unless: Vec<Matchers>,
}

impl Selector {
    /// On the strict side, a call that may or may not match is picked.
    pub fn picks(&self, Reading { context, operations, .. }: &Reading) -> bool {
        let may_count = |certainty| self.matchers.side == Side::Strict || certainty == Certainty::Own;
        let is_excepted =
            |operation: &Operation| self.unless.iter().any(|exception| exception.fit(context, operation) != Fit::No);
        // A match that permits must hold of the whole call: the rest of it may change what the matching part does.
        let casts_doubt = |it: &Operation| matches!(it.action, Action::Unreadable(_)) || is_excepted(it);
        if self.matchers.side != Side::Strict && operations.iter().any(casts_doubt) {
            return false;
        }
        operations.iter().filter(|operation| may_count(operation.certainty)).any(|operation| {
            self.matchers.side.settle(self.matchers.fit(context, operation)) != Fit::No && !is_excepted(operation)
        })
    }
}
