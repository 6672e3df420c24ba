//! Applies the guards to a run's input, its output or a tool's result.
//!
//! Unless the policy is in shadow mode, whatever a guard finds is masked, or else the whole content is denied.

use std::sync::Arc;

use serde_json::Value;

use super::{
    ActivePolicy, Effect, Shadow, Stage,
    guard::{Guard, Scan},
    matcher::ToolName,
};
use crate::call::{Call, canonical};

/// Content is what a client asks the guards to read.
pub struct Content {
    pub stage: Stage,
    pub text: Arc<String>,
    /// This is the value that `text` holds, if the client sent it as JSON.
    pub json: Option<Value>,
    /// The call names the sender and, for a result, the tool. It has no arguments.
    pub source: Call,
}

/// A screening says what the guards made of some content. It never holds the text that they found.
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
    /// This uses up the content's `json`.
    pub fn screen(&self, Content { stage, text, json, source }: &mut Content) -> Screening {
        let tool = (*stage == Stage::Result && !source.tool.trim().is_empty()).then(|| ToolName::of(source));
        let applies = |guard: &&Guard| guard.applies(*stage, &source.caller.agent, tool.as_ref());
        let guards = || self.policy.guards.iter().map(Arc::as_ref).filter(applies);
        let mut masking = Scan::of_content(guards().filter(|guard| guard.masks));
        let mut denying = Scan::of_content(guards().filter(|guard| !guard.masks));
        let mut unmaskable = Scan::of_content(guards());
        let masked = if let Some(mut json) = json.take() {
            let is_masked = masking.value(&mut json, "");
            if !denying.value(&mut json, "") && (json.is_array() || json.is_object()) {
                unmaskable.find_unmaskable(text, &json, &mut masking);
            }
            is_masked.then(|| canonical(&json))
        } else {
            let masked = masking.text(text, None);
            denying.text(masked.as_deref().unwrap_or(text), None);
            masked
        };
        let (deciding, is_denied, outcome) = if !denying.fired.is_empty() {
            (denying, true, ", so the text is rejected")
        } else if !unmaskable.fired.is_empty() {
            (unmaskable, true, " across values or in base64, where it cannot be masked, so the text is rejected")
        } else if masked.is_some() {
            (masking, false, ", so it is masked")
        } else {
            return Screening { reason: "No guard found anything.".into(), ..Screening::default() };
        };
        let (found, rule_ids) = (deciding.summary(), deciding.ids());
        let detected = deciding.detected().into_iter().map(str::to_owned).collect();
        if self.enforces {
            let (masked, reason) = (masked.filter(|_| !is_denied), format!("{found}{outcome}."));
            return Screening { is_denied, masked, reason, detected, rule_ids, shadow: None };
        }
        let shadow =
            Shadow { effect: if is_denied { Effect::Deny } else { Effect::Allow }, rule_ids: rule_ids.clone() };
        let reason = format!("{found}. The policy is in shadow mode, so the text goes through as it is.");
        Screening { reason, detected, rule_ids, shadow: Some(shadow), ..Screening::default() }
    }
}
