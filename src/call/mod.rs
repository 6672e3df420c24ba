//! Defines a tool call: who makes it, its arguments, and the digest that tells it from every other call.

mod argument_path;
mod edit;
mod field;
mod json;
mod number;
mod offered;
pub mod patch;
mod subject;

use std::{borrow::Cow, collections::BTreeMap};

pub use argument_path::{ArgumentPath, Found, same_but_for_case};
pub use edit::Edit;
pub use field::{Choice, Field, FieldType, check_fields, check_values};
pub use json::{
    Arguments, JsonError, JsonLimits, Quotes, TooLarge, canonical, parse_object, parse_value, structure_size,
};
pub use number::{compare_numbers, plain_decimal, strict_decimal};
pub use offered::OfferedTool;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};
pub use subject::{Plan, PlanStep, Question, Subject};

/// A tool's risk tier, from the lowest to the highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(Display, EnumString, VariantNames, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Risk {
    Low,
    Medium,
    High,
    Critical,
}

/// Who calls, and from where. An empty name is a name like any other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caller {
    pub agent: String,
    pub session: String,
    pub user: String,
    pub cwd: String,
    pub workspace: String,
    pub home: String,
    pub context: BTreeMap<String, String>,
}

/// One use of a tool that an agent wants to make.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub server: String,
    #[serde(with = "json::AsText")]
    pub arguments: Arguments,
    pub caller: Caller,
    pub min_risk: Option<Risk>,
    pub require_approval: bool,
    pub call_id: String,
    pub note: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The client can put a question to its own user, as a coding agent's host can.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub can_ask_in_host: bool,
    /// The arguments that the policy takes for words to people. The engine sets these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub note_arguments: Vec<String>,
    /// The tool has no typed path or command, so the call is the same in any folder. The engine sets this too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_folders: bool,
    #[serde(skip)]
    pub withdraws_on_cancel: bool,
    #[serde(skip)]
    pub handover: Option<Handover>,
    /// The client's id for one attempt to run the tool. It may be empty.
    #[serde(skip)]
    pub request_id: String,
}

/// A client's place among two gates that check the same call.
#[derive(Clone, Debug)]
pub enum Handover {
    First { id: String },
    Second { id: String, arguments_json: String },
}

/// Where a path leads on the tool's file system. The target is empty if that cannot be told.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub path: String,
    pub target: String,
}

/// The protected files that a client found in one look at the tool's file system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub look_id: String,
    #[serde(default)]
    pub files: Vec<String>,
    #[serde(default)]
    pub complete: bool,
}

/// Why a request is not a call that can be judged.
#[derive(Debug, thiserror::Error)]
pub enum InvalidCall {
    #[error("`tool` is empty; name the tool that the agent wants to run")]
    EmptyTool,
    #[error("the arguments cannot be read: {0}")]
    Arguments(#[from] JsonError),
}

/// Returns the name that the policy sees: `tool` or `server/tool`.
pub fn tool_name<'a>(server: &str, tool: &'a str) -> Cow<'a, str> {
    if server.is_empty() { tool.into() } else { format!("{server}/{tool}").into() }
}

impl Call {
    /// Makes a call with no caller.
    pub fn new(tool: String, arguments_json: &str, max_depth: usize) -> Result<Self, InvalidCall> {
        if tool.trim().is_empty() {
            return Err(InvalidCall::EmptyTool);
        }
        Ok(Self { tool, arguments: parse_object(arguments_json, max_depth)?, ..Self::default() })
    }

    pub fn name(&self) -> Cow<'_, str> {
        tool_name(&self.server, &self.tool)
    }

    /// Returns the arguments with sorted keys, no white space, and numbers as they were written.
    pub fn arguments_json(&self) -> String {
        json::canonical(&self.arguments)
    }

    /// Returns the arguments that make this call the one that it is.
    pub fn identity_json(&self) -> String {
        json::canonical(&without_notes(&self.arguments, &self.note_arguments))
    }

    /// Returns the same of other arguments for this call, from a text that the gate itself wrote.
    pub fn identity_of(&self, json: &str) -> String {
        match parse_object(json, usize::MAX) {
            Ok(arguments) => json::canonical(&without_notes(&arguments, &self.note_arguments)),
            Err(_) => json.into(),
        }
    }

    /// Returns the same call with other arguments, from a text that the gate itself wrote.
    pub fn with_arguments(&self, json: &str) -> Result<Self, JsonError> {
        Ok(Self { arguments: parse_object(json, usize::MAX)?, ..self.clone() })
    }

    /// The digest is equal for two calls only if one approval may serve either.
    pub fn digest(&self) -> Digest {
        let arguments = self.identity_json();
        let mut parts = vec!["call", &self.server, &self.tool, &arguments];
        parts.extend(self.seen_on_disk());
        self.identity_of_caller().digest(&parts)
    }

    /// Returns what of the caller makes this call the one that it is.
    pub fn identity_of_caller(&self) -> Cow<'_, Caller> {
        if !self.ignores_folders {
            return Cow::Borrowed(&self.caller);
        }
        let (cwd, workspace, home) = Default::default();
        Cow::Owned(Caller { cwd, workspace, home, ..self.caller.clone() })
    }

    /// Returns the same call with its folders as part of its identity, if they are not yet and it names any.
    pub fn bound_to_folders(&self) -> Option<Self> {
        let Caller { cwd, workspace, home, .. } = &self.caller;
        let has_folders = [cwd, workspace, home].iter().any(|folder| !folder.is_empty());
        (self.ignores_folders && has_folders).then(|| Self { ignores_folders: false, ..self.clone() })
    }

    /// Returns the links and the protected files that the client saw, as pairs. A yes holds only while they are the same.
    pub fn seen_on_disk(&self) -> impl Iterator<Item = &str> {
        let links = self.links.iter().flat_map(|link| [link.path.as_str(), &link.target]);
        let files = self.findings.iter().flat_map(|finding| &finding.files).flat_map(|file| ["", file]);
        links.chain(files).chain(self.findings.iter().filter(|finding| !finding.complete).flat_map(|_| ["", ""]))
    }
}

/// Only text can be a note.
pub fn without_notes<'a>(arguments: &'a Arguments, notes: &[impl AsRef<str>]) -> Cow<'a, Arguments> {
    let is_note =
        |name: &String, value: &serde_json::Value| value.is_string() && notes.iter().any(|it| it.as_ref() == name);
    let mut kept = Cow::Borrowed(arguments);
    if arguments.iter().any(|(name, value)| is_note(name, value)) {
        kept.to_mut().retain(|name, value| !is_note(name, value));
    }
    kept
}

impl Caller {
    pub fn session_digest(&self) -> Digest {
        Digest::of_session(&self.agent, &self.session)
    }

    /// Returns the key of what all agents in a named session share.
    pub fn shared_session_digest(&self) -> Option<Digest> {
        Digest::of_shared_session(&self.session)
    }

    /// Returns the digest of `subject` as this exact caller sends it.
    pub fn digest(&self, subject: &[&str]) -> Digest {
        let Self { agent, session, user, cwd, workspace, home, context } = self;
        let count = subject.len().to_string();
        let mut parts = vec![count.as_str()];
        parts.extend(subject);
        parts.extend([agent, session, user, cwd, workspace, home].map(String::as_str));
        parts.extend(context.iter().flat_map(|(key, value)| [key.as_str(), value.as_str()]));
        Digest::of(parts)
    }
}

/// A SHA-256 that identifies a call, a session or a total.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] pub [u8; 32]);

impl Digest {
    pub fn of_session(agent: &str, session: &str) -> Self {
        Self::of([agent, session])
    }

    /// Callers that name no session have nothing to do with each other.
    pub fn of_shared_session(session: &str) -> Option<Self> {
        (!session.is_empty()).then(|| Self::of([session]))
    }

    /// Each part goes in with its length, so that no two lists of parts run together.
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }
}
