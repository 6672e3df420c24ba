//! Allow rules for the very calls that people always approve.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    call::Call,
    pattern::built_in_regex,
    policy::{AskReason, Effect, Policy, Situation, write::literal_glob},
    text::{quoted, toml_string},
};

const MOST_CANDIDATES: usize = 20_000;
const LARGEST_CALL: usize = 4096;

/// A detector's or a pattern's name, in capitals and brackets.
static MASKED: LazyLock<Regex> =
    LazyLock::new(|| built_in_regex(r#"\[[^\p{Ll}\[\]"]*[\p{Lu}\p{Lo}][^\p{Ll}\[\]"]*\]"#));

pub type Key = [u8; 32];

#[derive(Default)]
struct Candidate {
    /// A `Call`, which is smaller as text.
    call: String,
    approvals: u64,
    is_disputed: bool,
    /// The first rule or limit that asked about it.
    rule: Option<String>,
}

#[derive(Default)]
pub struct Candidates {
    calls: BTreeMap<Key, Candidate>,
    /// Asks that there was no room for. Dropping an older call instead could forget a refusal.
    pub passed_over: u64,
}

#[derive(Serialize)]
pub struct Suggestion {
    pub tool: String,
    pub arguments: Value,
    pub approvals: u64,
    #[serde(flatten)]
    pub advice: Advice,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    Toml(String),
    /// Why there is no rule.
    Note(String),
}

impl Candidates {
    pub fn asked(&mut self, call: Call, rule_ids: &[Arc<str>]) -> Option<Key> {
        // All that the rule would match on, so that a refusal counts against every call that it would allow.
        let key = Sha256::digest(serde_json::to_vec(&(call.name(), &call.caller.agent, &call.arguments)).ok()?).into();
        if !self.calls.contains_key(&key) {
            let text = serde_json::to_string(&Call { note: String::new(), ..call }).ok()?;
            if self.calls.len() >= MOST_CANDIDATES || text.len() > LARGEST_CALL {
                self.passed_over += 1;
                return None;
            }
            self.calls.insert(key, Candidate { call: text, ..Candidate::default() });
        }
        let candidate = self.calls.get_mut(&key)?;
        candidate.rule = candidate.rule.take().or_else(|| rule_ids.first().map(|id| quoted(id)));
        Some(key)
    }

    pub fn answered(&mut self, key: Key, is_plain_yes: bool) {
        if let Some(candidate) = self.calls.get_mut(&key) {
            candidate.approvals += u64::from(is_plain_yes);
            candidate.is_disputed |= !is_plain_yes;
        }
    }

    /// The most approved call comes first.
    pub fn suggest(&self, policy: &Policy, least_approvals: u64) -> Vec<Suggestion> {
        let trusted = self.calls.iter().filter(|(_, it)| !it.is_disputed && it.approvals >= least_approvals);
        let suggestion = |(key, candidate): (&Key, &Candidate)| {
            let call: Call = serde_json::from_str(&candidate.call).ok()?;
            let inexact = || Advice::Note("a rule cannot state this call exactly".into());
            let advice = match obstacle(&call, policy, candidate.rule.as_deref()) {
                Some(note) => Advice::Note(note),
                None => rule(&call, key, candidate.approvals).map_or_else(inexact, Advice::Toml),
            };
            let (tool, approvals) = (call.name().into_owned(), candidate.approvals);
            Some(Suggestion { tool, arguments: call.arguments.into(), approvals, advice })
        };
        let mut suggestions: Vec<_> = trusted.filter_map(suggestion).collect();
        suggestions.sort_by_key(|suggestion| std::cmp::Reverse(suggestion.approvals));
        suggestions
    }
}

/// An allow rule answers only an ask that comes from the risk tier.
fn obstacle(call: &Call, policy: &Policy, asking_rule: Option<&str>) -> Option<String> {
    let arguments = Value::from(call.arguments.clone()).to_string();
    if MASKED.is_match(&arguments) {
        return Some("values are masked in the log, so the calls may have differed".into());
    }
    let judgement = policy.judge(call, Situation::default());
    let ask_reason = judgement.ask_reasons.iter().find(|ask_reason| **ask_reason != AskReason::RiskTier);
    let why = match (ask_reason, asking_rule, judgement.effect) {
        _ if judgement.ask_reasons.iter().any(AskReason::is_doubt) => "the gate cannot read all of this call".into(),
        (Some(AskReason::Rule(id)), ..) => format!("rule {} asks; narrow it, or give it an `unless`", quoted(id)),
        (Some(AskReason::Requested), ..) => "the agent's program asks for approval".into(),
        (Some(_), ..) => "the tool needs a person".into(),
        (None, Some(id), _) => format!("the limit or rule {id} asked; change that instead"),
        (None, None, Effect::Deny) => "the policy denies this now".into(),
        (None, None, Effect::Allow) => "the policy allows this now, or `max_actions` or an operator asked".into(),
        _ if judgement.arguments.is_some() => return Some("the policy changes this call before it runs".into()),
        _ => return None,
    };
    Some(format!("an allow rule would not help: {why}"))
}

fn rule(call: &Call, key: &Key, approvals: u64) -> Option<String> {
    let name = call.name();
    if name.is_empty() || name.split('/').any(|part| part.trim() != part) {
        return None;
    }
    let mut lines = vec![
        format!("# Approved {approvals} times, and never refused or edited."),
        "[[rule]]".into(),
        format!("id = \"approved-{}\"", hex::encode(key.get(..5)?)),
        "effect = \"allow\"".into(),
        format!("tools = [{}]", toml_string(&literal_glob(&name))),
    ];
    if !call.caller.agent.is_empty() {
        lines.push(format!("agents = [{}]", toml_string(&literal_glob(&call.caller.agent))));
    }
    for (name, value) in &call.arguments {
        conditions(step(name)?, value, &mut lines)?;
    }
    let texts: Option<BTreeSet<_>> = call.arguments.values().map(|value| value.as_str().map(toml_string)).collect();
    lines.push(match texts.map(Vec::from_iter) {
        Some(texts) if texts.is_empty() => "unless = { args.\"*\" = { exists = true } }".into(),
        Some(texts) => format!("args.\"*\" = {{ one_of = [{}] }}", texts.join(", ")),
        None => "# Arguments that are not named here are not checked.".into(),
    });
    Some(lines.join("\n") + "\n")
}

fn conditions(path: &str, value: &Value, lines: &mut Vec<String>) -> Option<()> {
    let literal = match value {
        Value::Null => return None,
        Value::Bool(flag) => flag.to_string(),
        Value::String(text) => toml_string(text),
        Value::Number(number) => {
            let fits = |text: &String| number.is_i64() || (text.contains('.') && number.as_f64().is_some());
            Some(number.to_string()).filter(fits)?
        }
        Value::Object(object) if object.is_empty() => return None,
        Value::Object(object) => {
            let mut fields = object.iter();
            return fields.try_for_each(|(name, value)| conditions(&format!("{path}.{}", step(name)?), value, lines));
        }
        Value::Array(items) if items.is_empty() => return None,
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                conditions(&format!("{path}.{index}"), item, lines)?;
            }
            lines.push(format!("args.{} = {{ exists = false }}", toml_string(&format!("{path}.{}", items.len()))));
            return Some(());
        }
    };
    lines.push(format!("args.{} = {{ equals = {literal} }}", toml_string(path)));
    Some(())
}

/// The name as a step of a path, if a path can hold it.
fn step(name: &str) -> Option<&str> {
    (!name.is_empty() && !name.contains(['.', '*', '['])).then_some(name)
}
