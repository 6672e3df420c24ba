//! Answers one event of a coding agent's hook.

mod host;

use std::{env, io::Read};

use anyhow::{Context, bail, ensure};
pub use host::Host;
use serde_json::Value;

use super::{Checker, Screened, checker::Ruling, failure, results};
use crate::{
    call::{Arguments, canonical, parse_object, parse_value},
    server::proto::CheckToolCallRequest,
};

const MOST_INPUT: u64 = 64 << 20;
const MOST_DEPTH: usize = 120;

pub struct Hook {
    pub host: Host,
    pub checker: Checker,
    /// The agent's name, and the workspace if the operator gave one.
    pub caller: CheckToolCallRequest,
}

impl Hook {
    /// What to print, if anything. An error must block the call.
    pub async fn answer(&self, input: impl Read) -> anyhow::Result<Option<Value>> {
        let mut text = String::new();
        input.take(MOST_INPUT).read_to_string(&mut text).context("the hook's input cannot be read")?;
        let event = parse_object(text.trim_start_matches('\u{feff}'), MOST_DEPTH);
        let event = event.context("the hook's input cannot be read")?;
        let (before, after) = self.host.events();
        match text_in(&event, "hook_event_name")? {
            name if name == before => self.before(&event).await,
            name if Some(name) == after => Ok(self.after(&event).await),
            name => bail!("this hook answers `{before}`, and got {name:?}; install it as --print-config shows"),
        }
    }

    async fn before(&self, event: &Arguments) -> anyhow::Result<Option<Value>> {
        let traceparent = env::var("TRACEPARENT").ok();
        Ok(match self.checker.check(self.read_call(event)?, traceparent.as_deref(), |_| ()).await? {
            Ruling::Run { arguments, by_person, .. } => {
                self.host.allow(arguments.map(|json| parse_value(&json, MOST_DEPTH)).transpose()?, by_person)
            }
            Ruling::Handled(result) => {
                Some(self.host.deny(&format!("Someone else did this work, so do not run it. Its result: {result}")))
            }
            Ruling::Refused(reason) => Some(self.host.deny(&reason)),
        })
    }

    /// The tool has run, so a failure cannot block. It withholds the result.
    async fn after(&self, event: &Arguments) -> Option<Value> {
        let mut result = event.get("tool_response").cloned().unwrap_or_default();
        let screened = match self.read_call(event) {
            Ok(call) => self.checker.screen(&call, &result).await,
            Err(error) => Screened::Withheld(failure(&error)),
        };
        match screened {
            Screened::Unchanged => None,
            Screened::Masked(masked) => Some(self.host.replace_result(masked, None)),
            Screened::Withheld(reason) => {
                results::blank(&mut result);
                Some(self.host.replace_result(result, Some(&reason)))
            }
        }
    }

    fn read_call(&self, event: &Arguments) -> anyhow::Result<CheckToolCallRequest> {
        let arguments = event.get("tool_input").filter(|input| input.is_object());
        let arguments = arguments.context("the hook's input has no `tool_input` object")?;
        // Only Gemini CLI names a server apart from its tool. A joined name cannot be split safely.
        let (server, tool) = match event.get("mcp_context").and_then(Value::as_object) {
            Some(context) => (text_in(context, "server_name")?, text_in(context, "tool_name")?),
            None => ("", text_in(event, "tool_name")?),
        };
        let session = text_in(event, if self.host == Host::Cursor { "conversation_id" } else { "session_id" })?;
        let cwd = text_in(event, "cwd")?;
        let workspace = Some(self.caller.workspace.clone()).filter(|given| !given.is_empty());
        let workspace = workspace.or_else(|| self.host.workspace(event, cwd)).unwrap_or_else(|| cwd.into());
        ensure!(!tool.is_empty(), "the hook's input has no `tool_name`");
        Ok(CheckToolCallRequest {
            tool: tool.into(),
            server: server.into(),
            arguments_json: canonical(arguments),
            session: session.into(),
            cwd: if cwd.is_empty() { workspace.clone() } else { cwd.into() },
            workspace,
            call_id: text_in(event, "tool_use_id")?.into(),
            ..self.caller.clone()
        })
    }
}

/// Empty if it is missing.
fn text_in<'a>(object: &'a Arguments, name: &str) -> anyhow::Result<&'a str> {
    match object.get(name) {
        None | Some(Value::Null) => Ok(""),
        Some(value) => value.as_str().with_context(|| format!("`{name}` in the hook's input is not text")),
    }
}
