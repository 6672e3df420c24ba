//! Each host's own words.

use std::{env, path::Path, time::Duration};

use serde_json::{Value, json};

use crate::call::{Arguments, canonical};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Host {
    ClaudeCode,
    Gemini,
    Codex,
    Cursor,
}

impl Host {
    /// The one before a tool runs and, if a hook can replace its result, the one after.
    pub fn events(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::ClaudeCode => ("PreToolUse", Some("PostToolUse")),
            Self::Gemini => ("BeforeTool", Some("AfterTool")),
            Self::Codex => ("PreToolUse", None),
            Self::Cursor => ("preToolUse", None),
        }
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
        let for_all_tools = |hook: Value| json!({"matcher": ".*", "hooks": [hook]});
        let entry = match self {
            Self::ClaudeCode => {
                for_all_tools(json!({"type": "command", "command": command, "timeout": seconds, "onFailure": "block"}))
            }
            Self::Gemini => {
                for_all_tools(json!({"type": "command", "command": command, "timeout": seconds.saturating_mul(1000)}))
            }
            Self::Codex => for_all_tools(json!({"type": "command", "command": command, "timeout": seconds})),
            Self::Cursor => json!({"command": command, "timeout": seconds, "failClosed": true}),
        };
        let (before, after) = self.events();
        let hooks: Arguments = [before].into_iter().chain(after).map(|event| (event.into(), json!([entry]))).collect();
        if self == Self::Cursor { json!({"version": 1, "hooks": hooks}) } else { json!({"hooks": hooks}) }
    }

    /// The folder that the host was opened on. Codex's `cwd` is that folder.
    pub(super) fn workspace(self, event: &Arguments, cwd: &str) -> Option<String> {
        let workspace = match self {
            Self::ClaudeCode => env::var("CLAUDE_PROJECT_DIR").ok(),
            Self::Gemini => env::var("GEMINI_PROJECT_DIR").ok(),
            Self::Codex => None,
            Self::Cursor => {
                let mut roots = event.get("workspace_roots")?.as_array()?.iter().filter_map(Value::as_str);
                roots.clone().find(|root| Path::new(cwd).starts_with(root)).or_else(|| roots.next()).map(Into::into)
            }
        };
        workspace.filter(|folder| !folder.is_empty())
    }

    pub(super) fn allow(self, changed: Option<Value>, by_person: bool) -> Option<Value> {
        let pre_tool_use = json!({"hookEventName": "PreToolUse", "permissionDecision": "allow"});
        Some(match (self, changed) {
            (Self::ClaudeCode | Self::Codex, Some(arguments)) => {
                let mut output = pre_tool_use;
                output.as_object_mut()?.insert("updatedInput".into(), arguments);
                json!({"hookSpecificOutput": output})
            }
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
