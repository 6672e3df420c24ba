//! A policy: read from TOML, compiled once, and then a pure function from a call to a judgement.

mod blocked_patterns;
mod channel;
mod description;
mod effect;
mod explanation;
pub mod file;
mod finding;
mod index;
mod judge;
mod judgement;
mod matcher;
mod overrides;
mod people;
mod regime;
mod rule;
mod token;
mod tools;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub use channel::{Channel, Secret, SlackSettings, WebhookSettings};
pub use description::Duty;
pub use effect::{Cause, Effect};
pub use judge::Situation;
pub use judgement::{Ground, Judgement};
pub use overrides::{Override, Overrides, Target};
pub use people::{Backers, OWNER, Reviewers, Route};
pub use regime::Regime;
pub use token::TokenHash;

use self::{
    blocked_patterns::BlockedPatterns, effect::Autonomy, index::Rules, people::Routes, regime::PlanSettings,
    tools::Tools,
};
use crate::operation::Limits;

pub struct Policy {
    /// A digest of every file that went into the policy.
    pub version: Arc<str>,
    pub reviewers: Reviewers,
    pub routes: Routes,
    pub channels: BTreeMap<Arc<str>, Channel>,
    plans: PlanSettings,
    /// What every ask gets when nobody is there.
    pub unattended: Option<Effect>,
    everyone: AgentSettings,
    agents: HashMap<String, AgentSettings>,
    tools: Tools,
    rules: Rules,
    blocked_patterns: BlockedPatterns,
    limits: Limits,
}

#[derive(Clone, Default)]
pub struct AgentSettings {
    autonomy: Autonomy,
    pub max_actions: Option<u64>,
    /// The token that a request must carry to use this agent's name.
    pub token: Option<TokenHash>,
}

impl Policy {
    pub fn agent(&self, name: &str) -> &AgentSettings {
        self.agents.get(name).unwrap_or(&self.everyone)
    }
}

/// The stack that a thread needs to judge calls, with room to spare. Only what is used takes memory.
pub const STACK_SIZE: usize = 64 << 20;
