//! Holds all that differs between hosts: their events, their settings and the form of their answers.

use std::{env, path::Path, time::Duration};

use anyhow::Context;
use serde_json::{Value, json};

use crate::{
    api::proto::CheckToolCallRequest,
    call::{Arguments, canonical},
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Host {
    ClaudeCode,
    Gemini,
    Codex,
    Cursor,
}

/// A moment is a point in the agent's run at which a host runs its hook.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    BeforeTool,
    /// The hook can replace the result.
    AfterTool,
    /// The hook is shown the error, and can neither change it nor stop the run.
    AfterFailure,
    /// The results of a turn are about to go to the model.
    BeforeResults,
    /// A prompt or a compaction is about to send the conversation to the model.
    BeforePrompt,
}

impl Host {
    pub fn events(self) -> &'static [(&'static str, Moment)] {
        match self {
            Self::ClaudeCode => &[
                ("PreToolUse", Moment::BeforeTool),
                ("PostToolUse", Moment::AfterTool),
                ("PostToolUseFailure", Moment::AfterFailure),
                ("PostToolBatch", Moment::BeforeResults),
                ("UserPromptSubmit", Moment::BeforePrompt),
                ("PreCompact", Moment::BeforePrompt),
            ],
            Self::Gemini => &[("BeforeTool", Moment::BeforeTool), ("AfterTool", Moment::AfterTool)],
            Self::Codex => &[("PreToolUse", Moment::BeforeTool)],
            Self::Cursor => &[("preToolUse", Moment::BeforeTool)],
        }
    }

    pub fn screens_results(self) -> bool {
        self.events().iter().any(|(_, moment)| *moment == Moment::AfterTool)
    }

    pub fn settings_file(self) -> &'static str {
        match self {
            Self::ClaudeCode => "~/.claude/settings.json",
            Self::Gemini => "~/.gemini/settings.json",
            Self::Codex => "~/.codex/hooks.json, then trust the hook with /hooks, or Codex skips it",
            Self::Cursor => "~/.cursor/hooks.json",
        }
    }

    pub fn settings(self, command: &str, timeout: Duration) -> Value {
        let seconds = timeout.as_secs();
        let hook = match self {
            Self::ClaudeCode => {
                json!({"type": "command", "command": command, "timeout": seconds, "onFailure": "block"})
            }
            Self::Gemini => json!({"type": "command", "command": command, "timeout": seconds.saturating_mul(1000)}),
            Self::Codex => json!({"type": "command", "command": command, "timeout": seconds}),
            Self::Cursor => json!({"command": command, "timeout": seconds, "failClosed": true}),
        };
        let entry = if self == Self::Cursor { hook } else { json!({"matcher": ".*", "hooks": [hook]}) };
        let hooks: Arguments = self.events().iter().map(|(name, _)| ((*name).into(), json!([entry]))).collect();
        if self == Self::Cursor { json!({"version": 1, "hooks": hooks}) } else { json!({"hooks": hooks}) }
    }

    /// Returns the folder that the host was opened on. The event's `cwd` is no guide, because the model can move it.
    pub(super) fn workspace(self, event: &Arguments, cwd: &str) -> anyhow::Result<String> {
        // These hosts always set their variable, but a program that speaks their protocol may not.
        let variable = |name| Some(env::var(name).ok().filter(|it| !it.is_empty()).unwrap_or_else(|| cwd.into()));
        let workspace = match self {
            Self::ClaudeCode => variable("CLAUDE_PROJECT_DIR"),
            Self::Gemini => variable("GEMINI_PROJECT_DIR"),
            Self::Codex => env::current_dir().ok().and_then(|folder| folder.to_str().map(Into::into)),
            Self::Cursor => event.get("workspace_roots").and_then(|roots| roots.get(0)?.as_str()).map(Into::into),
        };
        workspace.with_context(|| format!("{self} does not say which folder is open; open one, or pass --workspace"))
    }

    /// Gemini CLI may look for a relative path in other folders than `cwd`, so it gets the whole path that was judged.
    pub(super) fn with_whole_path(self, call: &CheckToolCallRequest, arguments: &Value) -> Option<Value> {
        let searches = self == Self::Gemini
            && call.server.is_empty()
            && matches!(call.tool.as_str(), "read_file" | "replace" | "write_file");
        let path = arguments.get("file_path")?.as_str().filter(|path| searches && Path::new(path).is_relative())?;
        let mut arguments = arguments.clone();
        *arguments.get_mut("file_path")? = Path::new(&call.cwd).join(path).to_str()?.into();
        Some(arguments)
    }

    pub(super) fn allow(self, changed: Option<Value>, by_person: bool) -> Option<Value> {
        let pre_tool_use = json!({"hookEventName": "PreToolUse", "permissionDecision": "allow"});
        Some(match (self, changed) {
            (Self::ClaudeCode | Self::Codex, Some(arguments)) => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": arguments,
            }}),
            // A person has just answered, so Claude Code need not ask again.
            (Self::ClaudeCode, None) if by_person => json!({"hookSpecificOutput": pre_tool_use}),
            // Silence keeps Claude Code's own prompts, and Codex takes a bare allow for a failure.
            (Self::ClaudeCode | Self::Codex, None) => return None,
            (Self::Gemini, Some(arguments)) => json!({
                "decision": "allow",
                "hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments},
            }),
            (Self::Gemini, None) => json!({"decision": "allow"}),
            (Self::Cursor, Some(arguments)) => json!({"permission": "allow", "updated_input": arguments}),
            (Self::Cursor, None) => json!({"permission": "allow"}),
        })
    }

    pub(super) fn deny(self, reason: &str) -> Value {
        match self {
            Self::ClaudeCode | Self::Codex => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
            }}),
            Self::Gemini => json!({"decision": "deny", "reason": reason}),
            Self::Cursor => json!({"permission": "deny", "user_message": reason, "agent_message": reason}),
        }
    }

    pub(super) fn replace_result(self, result: Value, why_withheld: Option<&str>) -> Value {
        if self == Self::Gemini {
            // The model gets the reason in place of the result.
            let masked = || format!("The tool ran. Its result, with sensitive values masked: {}", canonical(&result));
            return self.deny(&why_withheld.map_or_else(masked, Into::into));
        }
        let context = why_withheld.unwrap_or("askfirst masked sensitive values in this result.");
        json!({"hookSpecificOutput": {
            "hookEventName": "PostToolUse", "updatedToolOutput": result, "additionalContext": context,
        }})
    }
}
