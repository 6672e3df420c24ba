//! All that an agent can put to the gate and to people: a call, a plan or a question.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Arguments, Call, Caller, Digest, Field, json};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Call(Arc<Call>),
    Plan(Arc<Plan>),
    Question(Arc<Question>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub title: String,
    pub steps: Vec<PlanStep>,
    pub caller: Caller,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanStep {
    pub description: String,
    /// Empty for prose.
    pub tool: String,
    pub server: String,
    /// Without the open ones.
    #[serde(with = "json::as_text")]
    pub arguments: Arguments,
    /// Top-level arguments whose values are not known yet.
    pub open: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    pub prompt: String,
    pub fields: Vec<Field>,
    /// Empty for the default route.
    pub route: String,
    pub caller: Caller,
}

impl Subject {
    pub fn caller(&self) -> &Caller {
        match self {
            Self::Call(call) => &call.caller,
            Self::Plan(plan) => &plan.caller,
            Self::Question(question) => &question.caller,
        }
    }

    pub fn call(&self) -> Option<&Arc<Call>> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }

    /// Equal for two subjects only if one approval may serve either.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Call(call) => call.digest(),
            Self::Plan(plan) => plan.caller.digest(&["plan", &plan.title, &json::canonical(&plan.steps)]),
            Self::Question(question) => {
                let Question { prompt, fields, route, caller } = question.as_ref();
                caller.digest(&["question", prompt, route, &json::canonical(fields)])
            }
        }
    }
}

impl Plan {
    /// Nothing for a step of prose.
    pub fn call(&self, step: &PlanStep) -> Option<Call> {
        (!step.tool.is_empty()).then(|| Call {
            tool: step.tool.clone(),
            server: step.server.clone(),
            arguments: step.arguments.clone(),
            caller: self.caller.clone(),
            ..Call::default()
        })
    }
}
