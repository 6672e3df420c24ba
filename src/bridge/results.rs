//! Applies result guards to a JSON value, and keeps its shape.

use serde_json::Value;

use super::{Checker, Screened, Stage, failure, media};
use crate::{
    api::proto::{self, CheckContentRequest, CheckContentResponse, CheckToolCallRequest, Duty, Verdict},
    detect::is_secret_name,
};

/// Each takes an RPC to mask.
const MOST_MASKED_PARTS: usize = 2000;

impl Checker {
    pub(super) async fn screen(&self, source: &CheckToolCallRequest, result: &Value) -> Screened {
        self.try_screen(source, result).await.unwrap_or_else(|error| Screened::Withheld(failure(&error)))
    }

    pub(super) async fn guards_results(&self, agent: &str) -> anyhow::Result<bool> {
        Ok(!self.skipped.contains(&Stage::Result)
            && self.describe(agent, vec![]).await?.duties().any(|duty| duty == Duty::CheckResults))
    }

    async fn try_screen(&self, source: &CheckToolCallRequest, result: &Value) -> anyhow::Result<Screened> {
        if !self.guards_results(&source.agent).await? {
            return Ok(Screened::Unchanged);
        }
        let mut result = result.clone();
        let whole = self.screen_text(source, flatten(&mut result)).await?;
        let withheld = || Screened::Withheld(format!("askfirst withheld the tool's result. {}", whole.reason));
        let parts = parts(&mut result);
        match whole.verdict() {
            Verdict::Allow => return Ok(Screened::Unchanged),
            Verdict::AllowChanged if parts.len() <= MOST_MASKED_PARTS => {}
            _ => return Ok(withheld()),
        }
        for (name, value) in parts {
            // A value is often known for a secret only by its name.
            let label = label(&name);
            let part = self.screen_text(source, format!("{label}{}", text_of(value))).await?;
            if let Some(masked) = part.text.strip_prefix(&label).filter(|_| part.verdict() == Verdict::AllowChanged) {
                *value = masked.into();
            }
        }
        // What sits in a name or in base64, or spans two values, cannot be masked.
        let is_clean = self.screen_text(source, flatten(&mut result)).await?.verdict() == Verdict::Allow;
        Ok(if is_clean { Screened::Masked(result) } else { withheld() })
    }

    async fn screen_text(&self, source: &CheckToolCallRequest, text: String) -> anyhow::Result<CheckContentResponse> {
        let CheckToolCallRequest { agent, session, tool, server, .. } = source.clone();
        let request = CheckContentRequest { stage: proto::Stage::Result.into(), text, agent, session, tool, server };
        self.soon(self.client.gate().check_content(request)).await
    }
}

/// A pattern that is anchored to the start of a line still finds a plain value.
fn label(name: &str) -> String {
    if is_secret_name(name) { format!("{name}: ") } else { format!("{name}\n") }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn flatten(result: &mut Value) -> String {
    let mut text = String::new();
    names(result, &mut text);
    for (name, value) in parts(result) {
        text.extend([&label(&name), &text_of(value), "\n"]);
        text.extend(media::encoded_text(&name, value).map(|decoded| decoded + "\n"));
    }
    text
}

/// Those of members that hold no text or number of their own.
fn names(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| names(item, text)),
        Value::Object(members) => {
            for (name, member) in members.iter().filter(|(_, member)| !member.is_string() && !member.is_number()) {
                text.extend([name, "\n"]);
                names(member, text);
            }
        }
        _ => {}
    }
}

/// Each text and number, with the name that it stands under. Pictures and sounds are left out.
fn parts(result: &mut Value) -> Vec<(String, &mut Value)> {
    const MOST_NAME: usize = 64;
    let (mut open, mut found) = (vec![(String::new(), result)], Vec::new());
    while let Some((name, value)) = open.pop() {
        match value {
            Value::Array(items) => {
                let name: String = name.chars().take(MOST_NAME).collect();
                open.extend(items.iter_mut().rev().map(|item| (name.clone(), item)));
            }
            Value::Object(members) => {
                let members = members.iter_mut().rev().filter(|(name, member)| !media::is_media(name, member));
                open.extend(members.map(|(name, member)| (name.clone(), member)));
            }
            Value::String(_) | Value::Number(_) => found.push((name, value)),
            Value::Null | Value::Bool(_) => {}
        }
    }
    found
}
