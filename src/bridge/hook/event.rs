//! Reads what a host sends to its hook. Input that could mean two things is an error.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{Host, unscreened::Unscreened};
use crate::{
    api::proto::CheckToolCallRequest,
    bridge::MOST_DEPTH,
    call::{Arguments, canonical, parse_object},
};

pub struct Event(Arguments);

/// The heading is the part of an event that can be read even when its result cannot.
#[derive(serde::Deserialize)]
pub(super) struct Heading {
    pub hook_event_name: String,
    transcript_path: Option<PathBuf>,
    cursor_version: Option<String>,
}

impl Heading {
    pub fn read(text: &str) -> anyhow::Result<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).context("the hook's input cannot be read")
    }

    /// Cursor's names for events start with a small letter.
    pub fn is_from_cursor(&self) -> bool {
        self.cursor_version.is_some() || self.hook_event_name.starts_with(char::is_lowercase)
    }

    pub fn unscreened(&self) -> anyhow::Result<Unscreened> {
        let transcript = self.transcript_path.as_deref().filter(|path| path.is_absolute());
        Ok(Unscreened(transcript.context("the hook's input has no `transcript_path`")?.with_extension("askfirst")))
    }
}

impl Event {
    pub fn read(text: &str) -> anyhow::Result<Self> {
        let event = parse_object(text.trim_start_matches('\u{feff}'), MOST_DEPTH);
        event.map(Self).context("the hook's input cannot be read")
    }

    /// Returns what the tool returned, or else its error.
    pub fn result(&self) -> Value {
        self.0.get("tool_response").or(self.0.get("error")).cloned().unwrap_or_default()
    }

    /// Claude Code hands the output of `Monitor` and of background tasks to the model as a prompt.
    pub fn task_notification(&self) -> Option<&Value> {
        self.0.get("prompt").filter(|prompt| prompt.as_str().is_some_and(|text| text.contains("<task-notification>")))
    }

    pub fn session(&self, host: Host) -> anyhow::Result<&str> {
        text_in(&self.0, if host == Host::Cursor { "conversation_id" } else { "session_id" })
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
        let cwd = text_in(event, "cwd")?;
        let workspace =
            if caller.workspace.is_empty() { host.workspace(event, cwd)? } else { caller.workspace.clone() };
        ensure!(!tool.is_empty(), "the hook's input has no `tool_name`");
        Ok(CheckToolCallRequest {
            tool: tool.into(),
            server: server.into(),
            arguments_json: canonical(arguments),
            session: self.session(host)?.into(),
            cwd: if cwd.is_empty() { workspace.clone() } else { cwd.into() },
            workspace,
            call_id: text_in(event, "tool_use_id")?.into(),
            ..caller.clone()
        })
    }
}

/// A missing member reads as empty text.
fn text_in<'a>(object: &'a Arguments, name: &str) -> anyhow::Result<&'a str> {
    match object.get(name) {
        None | Some(Value::Null) => Ok(""),
        Some(value) => value.as_str().with_context(|| format!("`{name}` in the hook's input is not text")),
    }
}
