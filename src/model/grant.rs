//! Permission for later calls, in a person's stead. A grant holds no secret.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    call::{Arguments, Call, Caller, Digest, canonical, without_notes},
    detect::MaskedObject,
    operation::Folders,
    policy::{Approvers, Audience, Pattern, Person, Policy},
    time::Timestamp,
};

/// A grant for a project reaches a workspace this many folders below it.
const MOST_LEVELS: usize = 8;

/// How far a grant reaches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub any_arguments: bool,
    pub any_session: bool,
    pub lifetime: Duration,
    /// Zero stands for no limit.
    pub max_uses: u32,
    /// It is for calls like one, by a pattern, and `any_session` means the sessions of one workspace.
    #[serde(default)]
    pub similar: bool,
}

/// A grant answers asks until it expires, is used up or is revoked, and never answers a deny or a limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    /// A digest of all that a call must share with it.
    pub key: Digest,
    /// A digest of the folders, context and links of an exact call that was remembered.
    #[serde(rename = "place")]
    pub folders: Option<Digest>,
    /// That call's folder and masked context, for people to tell such grants apart.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context: String,
    /// `tool` or `server/tool`.
    pub tool: String,
    pub agent: String,
    pub session: String,
    pub user: String,
    /// The arguments with secrets masked, or empty text if any will do.
    pub arguments: String,
    pub terms: Terms,
    /// What a grant for similar calls allows. Its `tool` is empty unless the pattern needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<Pattern>,
    /// The folder that `./` means in the pattern, and in which the grant holds.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub workspace: String,
    /// The rules that its reviewers saw ask, or named. It answers no other rule.
    #[serde(default)]
    pub rule_ids: BTreeSet<Arc<str>>,
    #[serde(rename = "backers")]
    pub approvers: Approvers,
    /// The people on the routes that it answers for. It is empty if those are the routes of its rules.
    #[serde(default, skip_serializing_if = "Audience::is_empty")]
    pub audience: Audience,
    pub uses: u32,
    pub expire_time: Timestamp,
}

impl Terms {
    pub const DEFAULT_LIFETIME: Duration = Duration::from_secs(3600);
    /// This is longer than any time that can be stored.
    pub const UNTIL_REVOKED: Duration = Duration::from_secs(1 << 40);

    /// What two reviewers have both agreed to.
    pub fn within(self, other: Self) -> Self {
        Self {
            any_arguments: self.any_arguments && other.any_arguments,
            any_session: self.any_session && other.any_session,
            similar: self.similar && other.similar,
            lifetime: self.lifetime.min(other.lifetime),
            max_uses: [self.max_uses, other.max_uses].into_iter().filter(|uses| *uses > 0).min().unwrap_or(0),
        }
    }
}

impl Grant {
    /// A grant for calls like this one, from any folder.
    pub fn new(call: &Call, terms: Terms, approvers: Approvers, now: Timestamp) -> Self {
        let arguments = (!terms.any_arguments).then(|| call.identity_json());
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            key: key(call, arguments.as_deref(), terms.any_session),
            folders: None,
            folder: String::new(),
            context: String::new(),
            tool: call.name().into_owned(),
            agent: call.caller.agent.clone(),
            session: if terms.any_session { String::new() } else { call.caller.session.clone() },
            user: call.caller.user.clone(),
            arguments: Self::shown_arguments(call, terms),
            terms,
            pattern: None,
            workspace: String::new(),
            rule_ids: BTreeSet::new(),
            approvers,
            audience: Audience::default(),
            uses: 0,
            expire_time: now + terms.lifetime,
        }
    }

    pub fn shown_arguments(call: &Call, terms: Terms) -> String {
        if terms.any_arguments {
            return String::new();
        }
        canonical(&MaskedObject(&without_notes(&call.arguments, &call.note_arguments)))
    }

    /// A grant from a vote. The same words in another folder are another call.
    pub fn remembering(call: &Call, terms: Terms, approvers: Approvers, now: Timestamp) -> Self {
        let grant = Self::new(call, terms, approvers, now);
        if terms.any_arguments {
            return grant;
        }
        let Caller { cwd, workspace, context, .. } = &*call.identity_of_caller();
        let context: Arguments = context.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect();
        Self {
            folders: Some(folders(call, &call.identity_of_caller())),
            folder: if cwd.is_empty() { workspace } else { cwd }.clone(),
            context: if context.is_empty() { String::new() } else { canonical(&MaskedObject(&context)) },
            ..grant
        }
    }

    /// A grant for what the pattern matches in the call's workspace. With no agent, it is for every agent and user there.
    pub fn similar(call: &Call, pattern: Pattern, terms: Terms, approvers: Approvers, now: Timestamp) -> Self {
        let workspace = workspaces(&call.caller).into_iter().next().unwrap_or_default();
        Self {
            key: pattern_key(&call.caller, &workspace, terms.any_session),
            tool: if pattern.needs_tool() { call.name().into() } else { String::new() },
            arguments: String::new(),
            pattern: Some(pattern),
            workspace,
            ..Self::new(call, terms, approvers, now)
        }
    }

    /// The keys that a grant for this call may have, the narrowest first. `changed` holds the arguments that would run.
    pub fn keys(call: &Call, changed: Option<&str>) -> Vec<Digest> {
        // A grant that was made before an argument became a note has that argument.
        let mut exact = Vec::from_iter(changed.map(|json| call.identity_of(json)));
        exact.extend([call.identity_json(), call.arguments_json()]);
        exact.dedup();
        let arguments = exact.iter().map(|json| Some(json.as_str())).chain([None]);
        arguments.flat_map(|arguments| [false, true].map(|any_session| key(call, arguments, any_session))).collect()
    }

    /// The keys that a grant with a pattern for this call may have. One for a whole project holds in its folders too.
    pub fn pattern_keys(caller: &Caller) -> Vec<Digest> {
        let workspaces = workspaces(caller);
        let own = workspaces.first().map_or("", String::as_str);
        let everyone = workspaces.iter().map(|workspace| pattern_key(&Caller::default(), workspace, true));
        let mut keys: Vec<_> =
            [false, true].map(|any| pattern_key(caller, own, any)).into_iter().chain(everyone).collect();
        keys.dedup();
        keys
    }

    /// Whether the other lets the same calls through, on the word of the same people.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let reach = |it: &Self| (it.key, it.folders, it.pattern.clone(), it.tool.clone(), it.rule_ids.clone());
        reach(self) == reach(other) && self.approvers.reviewers == other.approvers.reviewers
    }

    pub fn audience(&self, policy: &Policy) -> Audience {
        let by_rules = || Audience::of(policy.routes.of_rules(&self.rule_ids), &self.user);
        if self.audience.is_empty() { by_rules() } else { self.audience.clone() }.and(&self.approvers.reviewers)
    }

    /// Those behind it who can no longer grant anything.
    pub fn former_reviewers(&self, policy: &Policy) -> Vec<String> {
        let is_former = |person: &Person| !policy.reviewers.is_reviewer(person) || policy.reviewers.is_auditor(person);
        self.approvers.people().filter(is_former).map(|person| person.name).collect()
    }

    pub fn is_for_everyone(&self) -> bool {
        self.terms.any_session && !self.workspace.is_empty() && self.agent.is_empty() && self.user.is_empty()
    }

    pub fn ends(&self) -> Option<Timestamp> {
        Some(self.expire_time).filter(|_| self.terms.lifetime < Terms::UNTIL_REVOKED)
    }

    /// Whether a call that has its key is also made in the folders and the context that it is bound to.
    pub(super) fn is_for_folders_of(&self, call: &Call) -> bool {
        // A grant from 0.1.0 is bound to the folders of any tool.
        self.folders
            .is_none_or(|bound| [&call.identity_of_caller(), &call.caller].iter().any(|it| bound == folders(call, it)))
    }

    /// The session that it ends with.
    pub fn session_digest(&self) -> Option<Digest> {
        (!self.terms.any_session).then(|| Digest::of_session(&self.agent, &self.session))
    }
}

fn key(call: &Call, arguments: Option<&str>, any_session: bool) -> Digest {
    let (caller, name) = (&call.caller, call.name());
    // Canonical arguments are never empty, and the session comes last, so "any" is no value's twin.
    let parts = [caller.agent.as_str(), &caller.user, &name, arguments.unwrap_or_default()];
    Digest::of(parts.into_iter().chain((!any_session).then_some(caller.session.as_str())))
}

fn pattern_key(caller: &Caller, workspace: &str, any_session: bool) -> Digest {
    // No call has a tool with an empty name, so no other grant has this key.
    let parts = [caller.agent.as_str(), &caller.user, "", workspace];
    Digest::of(parts.into_iter().chain((!any_session).then_some(caller.session.as_str())))
}

/// Returns the caller's workspace and the folders above it, or none if the call does not say where it is.
fn workspaces(caller: &Caller) -> Vec<String> {
    let workspace = Folders::of(caller).workspace;
    let own = Some(workspace.text()).filter(|it| workspace.is_located() && !it.is_empty());
    let all = std::iter::successors(own, |folder| Some(folder.rsplit_once('/')?.0).filter(|it| !it.is_empty()));
    all.take(MOST_LEVELS).map(Into::into).collect()
}

fn folders(call @ Call { server, .. }: &Call, caller: &Caller) -> Digest {
    let context = canonical(&caller.context);
    let named = [server.as_str(), &caller.cwd, &caller.workspace, &caller.home, &context];
    Digest::of(named.into_iter().chain(call.seen_on_disk()))
}
