//! A policy: read from TOML, compiled once, and then a pure function from a call to a judgement.

mod active;
mod argument_index;
mod audience;
mod blocked_patterns;
mod channel;
mod content;
mod description;
mod effect;
mod explanation;
mod expression;
pub mod file;
pub(crate) mod guard;
mod index;
mod judge;
mod judgement;
mod label;
mod limit;
mod look;
mod masked;
mod matcher;
mod matches;
mod oidc;
mod overrides;
mod prepare;
mod restrictions;
mod reviewers;
mod rewrite;
mod routes;
mod rule;
mod selector;
mod similar;
mod team;
mod text_index;
mod token;
mod tools;
pub mod write;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub use active::ActivePolicy;
pub use audience::Audience;
pub use channel::{ChannelSettings, Secret, SlackSettings, WebhookSettings, is_private};
pub use content::{Content, Screening};
pub use description::Duty;
pub use effect::{Cause, Effect};
pub use explanation::Evaluation;
pub use guard::Stage;
pub use judge::Situation;
pub use judgement::{AskReason, Judgement, Shadow};
pub use label::Labels;
pub use limit::{Charge, Limit, Per};
pub use look::Look;
pub use matcher::joined_tool_name;
pub use oidc::OidcSettings;
pub use overrides::{Override, Overrides, Target};
pub use reviewers::{Approvers, Claims, OWNER, Person, Reviewers};
pub use routes::Route;
pub use similar::{MOST_PATTERNS, PROTECTED_FILES, Pattern, PatternKind};
pub use token::TokenHash;

use self::{
    active::PlanSettings, blocked_patterns::BlockedPatterns, effect::Autonomy, guard::Guard, index::Rules,
    label::Label, rewrite::Rewrite, routes::Routes, team::Team, tools::Tools,
};
use crate::operation::Limits;

pub struct Policy {
    /// A digest of every file that went into the policy.
    pub version: Arc<str>,
    pub reviewers: Reviewers,
    pub routes: Routes,
    pub channels: BTreeMap<Arc<str>, ChannelSettings>,
    plans: PlanSettings,
    /// What every ask gets when nobody is there.
    pub unattended: Option<Effect>,
    /// A plain ask goes to the prompt of the agent's host, where there is one.
    in_host: bool,
    everyone: AgentSettings,
    agents: HashMap<String, AgentSettings>,
    teams: Vec<Team>,
    tools: Tools,
    rules: Rules,
    blocked_patterns: BlockedPatterns,
    limits: Vec<Arc<Limit>>,
    labels: Vec<Arc<Label>>,
    rewrites: Vec<Arc<Rewrite>>,
    guards: Vec<Arc<Guard>>,
    /// It allows everything, and only logs what it would do.
    is_shadow: bool,
    reading_limits: Limits,
    /// An expression looks at `now`.
    pub reads_time: bool,
}

#[derive(Clone, Default)]
pub struct AgentSettings {
    autonomy: Autonomy,
    pub max_actions: Option<u64>,
    /// The token that a request must carry to use this agent's name.
    pub token: Option<TokenHash>,
}

impl Policy {
    pub fn is_shadow(&self) -> bool {
        self.is_shadow
    }

    /// Whoever sits at the host is no named reviewer, so they answer only what any one reviewer may.
    pub fn asks_in_host(&self, judgement: &Judgement) -> bool {
        let is_plain = |reason: &AskReason| !reason.needs_own_approval() && *reason != AskReason::Operator;
        let is_open = |route: &Route| {
            &*route.name == routes::DEFAULT_ROUTE
                && route.reviewers.is_empty()
                && route.quorum <= 1
                && !route.excludes_requester
        };
        self.in_host
            && self.unattended.is_none()
            && judgement.effect == Effect::Ask
            && judgement.ask_reasons.iter().all(is_plain)
            && self.routes.of(judgement).iter().all(is_open)
    }

    pub fn token_of(&self, agent: &str) -> Option<TokenHash> {
        self.root_settings(agent).token
    }

    pub fn has_agent_tokens(&self) -> bool {
        self.agents.values().any(|agent| agent.token.is_some())
    }

    /// A deny rule asks too, about a call that it may match.
    pub fn has_strict_rule(&self, id: &str) -> bool {
        self.rules.all().any(|rule| *rule.id == *id && rule.effect != Effect::Allow && rule.cause == Cause::Rule)
    }

    /// Whether it has the rule, the limit or the route that a reason to ask names.
    pub fn knows(&self, reason: &AskReason) -> bool {
        match reason {
            AskReason::Question(route) => self.routes.has(route),
            AskReason::Limit(id) => self.limit(id).is_some(),
            _ => reason.rule_id().is_none_or(|id| self.rules.all().any(|rule| *rule.id == *id)),
        }
    }

    pub fn limit(&self, id: &str) -> Option<&Limit> {
        self.limits.iter().map(Arc::as_ref).find(|limit| *limit.id == *id)
    }

    pub fn has_labels(&self) -> bool {
        !self.labels.is_empty()
    }

    pub fn has_limits(&self) -> bool {
        !self.limits.is_empty()
    }
}

/// The stack that a thread needs to judge calls, with room to spare. Only what is used takes memory.
pub const STACK_SIZE: usize = 64 << 20;
