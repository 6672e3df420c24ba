//! The effects that a policy can give, their causes, and the effect that each risk tier gets.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::call::Risk;

/// What a policy says of a call. The variants are ordered from the most permissive to the strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

/// The kind of thing that decided a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    // When several matches have the same effect, the first of these causes is the one reported.
    BlockedTool,
    BlockedPattern,
    Rule,
    Unreadable,
    AllowedTool,
    RiskTier,
    Requested,
    Limit,
    Guard,
    Approved,
    Refused,
    Expired,
    Cancelled,
    Grant,
    Plan,
    Unattended,
    Operator,
}

/// The effects of the tiers, from low to critical.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Autonomy(pub [Effect; 4]);

impl Autonomy {
    pub const LEVELS: &[&str] = &["limited", "default", "extended", "full"];
    pub const FULL: Self = Self([Effect::Allow; 4]);

    pub fn level(name: &str) -> Option<Self> {
        use Effect::{Allow, Ask};
        match name {
            "limited" => Some(Self([Ask; 4])),
            "default" => Some(Self::default()),
            "extended" => Some(Self([Allow, Allow, Ask, Ask])),
            "full" => Some(Self::FULL),
            _ => None,
        }
    }

    pub fn effect(self, risk: Risk) -> Effect {
        self.0.get(risk as usize).copied().unwrap_or(Effect::Deny)
    }
}

impl Default for Autonomy {
    fn default() -> Self {
        Self([Effect::Allow, Effect::Ask, Effect::Ask, Effect::Ask])
    }
}
