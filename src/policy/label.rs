//! `[[label]]`: marks a session for what it has done, for `after` to match.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    judge::Reading,
    matcher::{Fit, Matchers, Side},
};
use crate::operation::{Action, Operation, Standing};

/// Picks calls, for what counts or marks them.
pub struct Selector {
    pub matchers: Matchers,
    pub unless: Vec<Matchers>,
}

pub struct Label {
    pub name: Arc<str>,
    pub loose: Selector,
    pub exact: Option<Selector>,
}

/// Each with whether a call matched it exactly, which alone lets it permit anything.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Labels(BTreeMap<Arc<str>, bool>);

impl Selector {
    /// On the strict side, what cannot be told is picked.
    pub fn picks(&self, Reading { subject, operations, .. }: &Reading) -> bool {
        let may_count = |standing| self.matchers.side == Side::Strict || standing == Standing::Own;
        let is_excepted =
            |operation: &Operation| self.unless.iter().any(|exception| exception.fit(subject, operation) != Fit::No);
        // A match that permits must hold of the whole call: the rest of it may change what the matching part does.
        let casts_doubt = |it: &Operation| matches!(it.action, Action::Unreadable(_)) || is_excepted(it);
        if self.matchers.side != Side::Strict && operations.iter().any(casts_doubt) {
            return false;
        }
        operations.iter().filter(|operation| may_count(operation.standing)).any(|operation| {
            self.matchers.side.settle(self.matchers.fit(subject, operation)) != Fit::No && !is_excepted(operation)
        })
    }
}

impl Labels {
    pub const NONE: &Self = &Self(BTreeMap::new());

    pub(super) fn earned_by(reading: &Reading, labels: &[Arc<Label>]) -> Self {
        let mut earned = Self::default();
        for label in labels.iter().filter(|label| label.loose.picks(reading)) {
            *earned.0.entry(label.name.clone()).or_default() |=
                label.exact.as_ref().is_some_and(|exact| exact.picks(reading));
        }
        earned
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each name, with whether it was matched exactly.
    pub fn iter(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.iter().map(|(name, is_exact)| (&**name, *is_exact))
    }

    pub fn has(&self, name: &str, side: Side) -> bool {
        self.0.get(name).is_some_and(|is_exact| *is_exact || side == Side::Strict)
    }

    pub fn add(&mut self, more: &Self) {
        more.0.iter().for_each(|(name, is_exact)| *self.0.entry(name.clone()).or_default() |= is_exact);
    }
}
