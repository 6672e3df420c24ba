//! Applies the guards to a run's input, its output or a tool's result.

use std::sync::Arc;

use super::{ActivePolicy, Effect, Shadow, Stage, guard::Scan, matcher::ToolName};
use crate::call::Call;

pub struct Content {
    pub stage: Stage,
    pub text: String,
    /// Who sends it and, for a result, the tool that gave it. It has no arguments.
    pub source: Call,
}

#[derive(Default)]
pub struct Screening {
    pub is_denied: bool,
    pub masked: Option<String>,
    pub reason: String,
    pub detected: Vec<String>,
    pub rule_ids: Vec<Arc<str>>,
    pub shadow: Option<Shadow>,
}

impl ActivePolicy {
    pub fn screen(&self, Content { stage, text, source }: &Content) -> Screening {
        let tool = (*stage == Stage::Result && !source.tool.trim().is_empty()).then(|| ToolName::of(source));
        let scan = |masks| {
            let guards = self.policy.guards.iter().map(Arc::as_ref).filter(|guard| guard.masks == masks);
            Scan::new(guards.filter(|guard| guard.applies(*stage, &source.caller.agent, tool.as_ref())))
        };
        let (mut masking, mut denying) = (scan(true), scan(false));
        let masked = masking.text(text, None);
        let is_denied = denying.text(masked.as_deref().unwrap_or(text), None).is_some();
        let (deciding, outcome) = match (is_denied, &masked) {
            (true, _) => (denying, "the text is rejected"),
            (false, Some(_)) => (masking, "it is masked"),
            (false, None) => return Screening { reason: "No guard found anything.".into(), ..Screening::default() },
        };
        let (found, rule_ids) = (deciding.summary(), deciding.ids());
        let detected = deciding.detected().into_iter().map(str::to_owned).collect();
        if self.enforces {
            let (masked, reason) = (masked.filter(|_| !is_denied), format!("{found}, so {outcome}."));
            return Screening { is_denied, masked, reason, detected, rule_ids, shadow: None };
        }
        let shadow =
            Shadow { effect: if is_denied { Effect::Deny } else { Effect::Allow }, rule_ids: rule_ids.clone() };
        let reason = format!("{found}. The policy is in shadow mode, so the text goes through as it is.");
        Screening { reason, detected, rule_ids, shadow: Some(shadow), ..Screening::default() }
    }
}
