//! What the policy says of a call, before any count or person.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Cause, Effect};
use crate::call::Risk;

#[derive(Clone, Debug)]
pub struct Judgement {
    pub effect: Effect,
    pub cause: Cause,
    pub risk: Risk,
    pub reason: String,
    pub rule_ids: Vec<Arc<str>>,
    /// Every reason to ask. A yes answers only those that the reviewer was shown.
    pub grounds: BTreeSet<Ground>,
    /// What the call does. Worked out only if the rules ask.
    pub operations: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    RiskTier,
    Rule(Arc<str>),
    /// It cannot be told whether this rule matches.
    PossibleAsk(Arc<str>),
    PossibleDeny(Arc<str>),
    Unreadable,
    Requested,
    MaxActions,
}

impl Ground {
    /// Whether the call may be one that the policy denies, so that only a person who sees it can let it through.
    pub fn may_hide_deny(&self) -> bool {
        matches!(self, Self::PossibleDeny(_) | Self::Unreadable)
    }
}

impl Judgement {
    /// Adds a reason to ask that does not come from the rules. A deny stays a deny.
    pub fn also_ask(&mut self, ground: Ground, cause: Cause, reason: &str, rule_id: Option<&str>) {
        match self.effect {
            Effect::Deny => return,
            Effect::Ask => self.reason = format!("{} {reason}", self.reason),
            Effect::Allow => {
                (self.effect, self.cause, self.reason) = (Effect::Ask, cause, reason.to_owned());
                self.rule_ids.clear();
            }
        }
        self.grounds.insert(ground);
        self.rule_ids.extend(rule_id.map(Arc::from));
    }
}
