//! Answers one event of a coding agent's hook. A call that cannot be checked is blocked, and its result withheld.

mod event;
mod host;
mod shape;
mod unscreened;

use std::{env, io::Read};

use anyhow::{Context, bail, ensure};
pub use event::Event;
pub use host::Host;
use serde_json::{Value, json};

use self::{event::Heading, host::Moment};
use super::{Checker, Instruction, MOST_BYTES, Screened, Stage, failure, parse_json};
use crate::api::proto::CheckToolCallRequest;

struct Hook {
    host: Host,
    checker: Checker,
    /// This request holds the agent's name, and the workspace if the operator gave one.
    caller: CheckToolCallRequest,
}

/// Returns what to print, if anything. An error must block the call. `connect` gives a host's checker and caller.
pub fn answer(
    installed_for: Host,
    input: impl Read,
    connect: impl FnOnce(Host) -> anyhow::Result<(Checker, CheckToolCallRequest)>,
) -> anyhow::Result<Option<Value>> {
    let mut text = String::new();
    input.take(MOST_BYTES as u64 + 1).read_to_string(&mut text).context("the hook's input cannot be read")?;
    ensure!(text.len() <= MOST_BYTES, "the hook's input is longer than {} MiB", MOST_BYTES >> 20);
    let heading = Heading::read(&text)?;
    let name = heading.hook_event_name.as_str();
    // Cursor also runs the hooks in Claude Code's settings, with its own events.
    let is_borrowed = installed_for == Host::ClaudeCode && heading.is_from_cursor();
    let host = if is_borrowed { Host::Cursor } else { installed_for };
    let Some((_, moment)) = host.events().iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
        // These events serve result guards, under which Cursor runs no tool.
        if is_borrowed && matches!(name, "postToolUse" | "postToolUseFailure" | "beforeSubmitPrompt" | "preCompact") {
            return Ok(Some(json!({"continue": true})));
        }
        bail!("the {host} hook does not answer the event {name:?}; install it as --print-config shows");
    };
    let (checker, caller) = connect(host)?;
    let hook = Hook { host, checker, caller };
    hook.checker.client.runtime.block_on(hook.answer(*moment, &heading, &text))
}

impl Hook {
    async fn answer(&self, moment: Moment, heading: &Heading, text: &str) -> anyhow::Result<Option<Value>> {
        if moment != Moment::BeforeTool && self.checker.skipped.contains(&Stage::Result) {
            return Ok(None);
        }
        let keep = || heading.unscreened()?.add(text).context("a tool's text cannot be kept for the guards");
        Ok(match moment {
            Moment::BeforeTool => self.before_tool(&Event::read(text)?).await?,
            Moment::AfterTool => match Event::read(text) {
                Ok(event) => self.after_tool(&event).await,
                // Claude Code keeps the result when this hook fails.
                Err(error) if self.host == Host::ClaudeCode => return keep().and(Err(error)),
                Err(error) => return Err(error),
            },
            Moment::AfterFailure => keep().map(|()| None)?,
            Moment::BeforeResults => {
                self.why_stop(heading).await?.map(|reason| json!({"continue": false, "stopReason": reason}))
            }
            Moment::BeforePrompt => {
                let reason = match self.why_stop(heading).await? {
                    None => self.why_drop(text).await?,
                    reason => reason,
                };
                reason.map(|reason| json!({"decision": "block", "reason": reason}))
            }
        })
    }

    async fn before_tool(&self, event: &Event) -> anyhow::Result<Option<Value>> {
        let (call, traceparent) = (event.call(self.host, &self.caller)?, env::var("TRACEPARENT").ok());
        Ok(match self.checker.check(call.clone(), traceparent.as_deref(), |_| ()).await? {
            Instruction::Run(permit) => {
                let arguments = parse_json(&permit.arguments)?;
                let whole = self.host.with_whole_path(&call, &arguments);
                self.host.allow(whole.or(permit.is_changed.then_some(arguments)), permit.by_person)
            }
            Instruction::Handled(result) => {
                Some(self.host.deny(&format!("Someone else did this work, so do not run it. Its result: {result}")))
            }
            Instruction::Block(reason) => Some(self.host.deny(&reason)),
        })
    }

    /// The tool has run, so a failure cannot block. It withholds the result.
    async fn after_tool(&self, event: &Event) -> Option<Value> {
        let mut result = event.result();
        let is_mcp = event.call(self.host, &self.caller).is_ok_and(|call| call.tool.starts_with("mcp__"));
        let reason = match self.screen(event).await {
            Screened::Unchanged => return None,
            Screened::Masked(mut masked) => {
                if self.host != Host::ClaudeCode || is_mcp || shape::restore(&mut masked, &result) {
                    return Some(self.host.replace_result(masked, None));
                }
                "askfirst withheld the tool's result. A guard would mask a name in it.".into()
            }
            Screened::Withheld(reason) => reason,
        };
        // A server chooses the names in its result too, and Claude Code holds it to no shape.
        if is_mcp {
            result = json!([{"type": "text", "text": reason}]);
        } else {
            shape::blank(&mut result);
        }
        Some(self.host.replace_result(result, Some(&reason)))
    }

    async fn screen(&self, event: &Event) -> Screened {
        match event.call(self.host, &self.caller) {
            Ok(call) => self.checker.screen(&call, event.result()).await,
            Err(error) => Screened::Withheld(failure(&error)),
        }
    }

    /// No hook can take text out of a conversation, so one that holds what a guard would change must not go on.
    async fn why_stop(&self, heading: &Heading) -> anyhow::Result<Option<String>> {
        let objection = async |text: &str| match Event::read(text) {
            Ok(event) => objection(self.screen(&event).await),
            // An unreadable event passes only if no guard would have read it.
            Err(error) => match self.checker.guards_results(&self.caller.agent).await {
                Ok(false) => None,
                _ => Some(failure(&error)),
            },
        };
        let objection = heading.unscreened()?.clear(objection).await.context("cannot read what awaits the guards")?;
        Ok(objection.map(|objection| {
            format!(
                "askfirst stopped this conversation: it holds a tool's output that has not passed the result guards, \
                 and Claude Code lets no hook change it. Start a new one with /clear. {objection}"
            )
        }))
    }

    async fn why_drop(&self, text: &str) -> anyhow::Result<Option<String>> {
        let event = Event::read(text)?;
        let Some(notification) = event.task_notification() else { return Ok(None) };
        let source = CheckToolCallRequest { session: event.session(self.host)?.into(), ..self.caller.clone() };
        let objection = objection(self.checker.screen(&source, notification.clone()).await);
        Ok(objection.map(|objection| format!("askfirst dropped the output of a background task. {objection}")))
    }
}

/// Returns why text that cannot be changed must not pass.
fn objection(screened: Screened) -> Option<String> {
    match screened {
        Screened::Unchanged => None,
        Screened::Masked(_) => Some("A guard would mask some of it.".into()),
        Screened::Withheld(reason) => Some(reason),
    }
}
