//! What operators add to the policy at run time. None of it loosens anything.

use serde::{Deserialize, Serialize};

use super::matcher::{Side, ToolName, ToolPattern};
use crate::{
    call::{Call, Caller, Risk, Subject},
    time::Timestamp,
};

/// A requirement or a freeze. This is also its stored form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Override {
    pub id: String,
    pub target: Target,
    /// The risk to which a requirement raises its tool.
    pub risk: Option<Risk>,
    pub reason: String,
    pub reviewer: String,
    pub create_time: Timestamp,
    pub expire_time: Option<Timestamp>,
}

/// What an override applies to. No two overrides have the same target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Target {
    Require {
        tool: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        agent: Option<String>,
    },
    FreezeEverything,
    FreezeAgent {
        agent: String,
    },
    FreezeSession {
        agent: String,
        session: String,
    },
}

#[derive(Default)]
pub struct Overrides(Vec<(Override, Option<ToolPattern>)>);

impl Target {
    pub fn check(&self) -> Result<(), String> {
        if let Self::Require { tool, .. } = self { ToolPattern::new(tool).map(drop) } else { Ok(()) }
    }
}

impl Override {
    pub(super) fn sentence(&self, start: &str) -> String {
        match self.reason.trim() {
            "" => format!("{start}."),
            reason if reason.ends_with(['.', '!', '?']) => format!("{start}: {reason}"),
            reason => format!("{start}: {reason}."),
        }
    }
}

impl FromIterator<Override> for Overrides {
    fn from_iter<I: IntoIterator<Item = Override>>(all: I) -> Self {
        let compile = |entry: Override| {
            let tool =
                if let Target::Require { tool, .. } = &entry.target { ToolPattern::new(tool).ok() } else { None };
            (entry, tool)
        };
        Self(all.into_iter().map(compile).collect())
    }
}

impl Overrides {
    pub fn all(&self) -> impl Iterator<Item = &Override> {
        self.0.iter().map(|(entry, _)| entry)
    }

    /// The overrides that may bear on the subject.
    pub fn concerning(&self, subject: &Subject) -> Vec<&Override> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let required = |call: &Call| self.requirement(&ToolName::of(call), &call.caller);
        let mut found: Vec<_> = match subject {
            Subject::Call(call) => required(call).into_iter().collect(),
            Subject::Plan(plan) => plan.steps.iter().filter_map(|step| required(&plan.call(step)?)).collect(),
            Subject::Question(_) => Vec::new(),
        };
        found.sort_by_key(|entry| &entry.id);
        found.dedup_by_key(|entry| &entry.id);
        found.extend(self.freezing(subject.caller()).map(|(entry, _)| entry));
        found
    }

    /// Why the caller is denied everything, if it is.
    pub fn freeze(&self, caller: &Caller) -> Option<String> {
        self.freezing(caller).map(|(entry, frozen)| entry.sentence(&format!("An operator has frozen {frozen}")))
    }

    fn freezing(&self, caller: &Caller) -> Option<(&Override, &'static str)> {
        // White space around a name cannot be seen, so it must not let anyone through.
        let is_same = |frozen: &str, name: &str| frozen.trim() == name.trim();
        self.all().find_map(|entry| {
            let frozen = match &entry.target {
                Target::FreezeEverything => "every agent",
                Target::FreezeAgent { agent } if is_same(agent, &caller.agent) => "this agent",
                Target::FreezeSession { agent, session }
                    if is_same(agent, &caller.agent) && is_same(session, &caller.session) =>
                {
                    "this session"
                }
                _ => return None,
            };
            Some((entry, frozen))
        })
    }

    /// Of the requirements that apply, the one with the highest risk.
    pub(super) fn requirement(&self, name: &ToolName, caller: &Caller) -> Option<&Override> {
        let applies = |(entry, tool): &&(Override, Option<ToolPattern>)| match &entry.target {
            Target::Require { agent, .. } => {
                agent.as_ref().is_none_or(|agent| agent.trim() == caller.agent.trim())
                    && tool.as_ref().is_none_or(|tool| tool.matches(name, Side::Strict))
            }
            _ => false,
        };
        self.0.iter().filter(applies).map(|(entry, _)| entry).max_by_key(|entry| entry.risk)
    }
}
