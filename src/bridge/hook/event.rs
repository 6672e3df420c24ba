//! Reads what a host sends to its hook.

use anyhow::{Context, ensure};
use serde_json::Value;

use super::Host;
use crate::{
    bridge::MOST_DEPTH,
    call::{Arguments, canonical, parse_object},
    server::proto::CheckToolCallRequest,
};

pub struct Event(Arguments);

impl Event {
    pub fn read(text: &str) -> anyhow::Result<Self> {
        let event = parse_object(text.trim_start_matches('\u{feff}'), MOST_DEPTH);
        event.map(Self).context("the hook's input cannot be read")
    }

    pub fn name(&self) -> anyhow::Result<&str> {
        text_in(&self.0, "hook_event_name")
    }

    pub fn result(&self) -> Value {
        self.0.get("tool_response").cloned().unwrap_or_default()
    }

    /// `caller` has the agent's name, and the workspace if the operator gave one.
    pub fn call(&self, host: Host, caller: &CheckToolCallRequest) -> anyhow::Result<CheckToolCallRequest> {
        let event = &self.0;
        let arguments = event.get("tool_input").filter(|input| input.is_object());
        let arguments = arguments.context("the hook's input has no `tool_input` object")?;
        // Only Gemini CLI names a server apart from its tool. A joined name cannot be split safely.
        let (server, tool) = match event.get("mcp_context").and_then(Value::as_object) {
            Some(context) => (text_in(context, "server_name")?, text_in(context, "tool_name")?),
            None => ("", text_in(event, "tool_name")?),
        };
        let session = text_in(event, if host == Host::Cursor { "conversation_id" } else { "session_id" })?;
        let cwd = text_in(event, "cwd")?;
        let workspace = Some(caller.workspace.clone()).filter(|given| !given.is_empty());
        let workspace = workspace.or_else(|| host.workspace(event, cwd)).unwrap_or_else(|| cwd.into());
        ensure!(!tool.is_empty(), "the hook's input has no `tool_name`");
        Ok(CheckToolCallRequest {
            tool: tool.into(),
            server: server.into(),
            arguments_json: canonical(arguments),
            session: session.into(),
            cwd: if cwd.is_empty() { workspace.clone() } else { cwd.into() },
            workspace,
            call_id: text_in(event, "tool_use_id")?.into(),
            ..caller.clone()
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
