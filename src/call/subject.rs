//! Defines all that an agent can put to the gate and to people: a call, a plan or a question.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Arguments, Call, Caller, Digest, Field, json};

/// What a request is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Call(Arc<Call>),
    Plan(Arc<Plan>),
    Question(Arc<Question>),
}

/// Steps that an agent wants approved together, before it runs them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub title: String,
    pub steps: Vec<PlanStep>,
    pub caller: Caller,
}

/// One step of a plan: a call, or prose alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanStep {
    pub description: String,
    /// The tool is empty for a step of prose.
    pub tool: String,
    pub server: String,
    /// The arguments that are known, which leaves out the ones in `open`.
    #[serde(with = "json::AsText")]
    pub arguments: Arguments,
    /// Top-level arguments whose values are not known yet.
    pub open: Vec<String>,
}

/// Something that an agent asks a person, with the fields of the answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    pub prompt: String,
    pub fields: Vec<Field>,
    /// The route is empty if it is the default one.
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

    /// The digest is equal for two subjects only if one approval may serve either.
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
    /// Returns `None` for a step of prose.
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
