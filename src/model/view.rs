//! The one view of a request, from which the console, the inbox, Slack and webhooks all draw.
//!
//! A view is whole: it is masked here, and each channel cuts it afterwards to the room that it has. `obstacle` then says
//! whether a person who saw that much may approve.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{Approval, EarlierCall, Edit, Outcome, State, Vote};
use crate::{
    call::{Arguments, Caller, Field, Risk, Subject, parse_object, parse_value, tool_name},
    detect::{MASK, MaskedObject, is_secret_name, mask_secrets, mask_sensitive},
    operation::Summary,
    policy::{Effect, Judgement, Route},
    time::Timestamp,
};

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Call,
    Plan,
    Question,
}

impl Kind {
    /// What the title is called.
    pub fn label(self) -> &'static str {
        match self {
            Self::Call => "Tool",
            Self::Plan => "Plan",
            Self::Question => "Question",
        }
    }
}

/// Why a request cannot be approved from what is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    NeedsForm,
    CutOff,
    MaskHidesMore,
}

/// A request as people are shown it. Its texts are an agent's, so each channel escapes them for its medium.
pub struct View {
    pub id: String,
    pub state: State,
    pub outcome: Option<Outcome>,
    /// Why it was cancelled, or why nothing ran after a yes. Otherwise this is empty.
    pub stop_reason: String,
    pub risk: Risk,
    pub kind: Kind,
    /// The tool's name, the plan's title or the question.
    pub title: String,
    /// This is empty unless a deny rule may match. It is shown before all else.
    pub warning: String,
    pub reason: String,
    pub caller: Caller,
    pub operations: Vec<Summary>,
    /// The call, or the steps of a plan. A question has none.
    pub calls: Vec<CallView>,
    pub fields: Vec<Field>,
    pub is_external: bool,
    pub result: Option<Value>,
    /// The patterns that "remember similar" would grant.
    pub similar: Vec<String>,
    /// The people whose grant has answered it, if one has.
    pub released_by: Vec<String>,
    pub routes: Vec<Route>,
    pub votes: Vec<Vote>,
    pub votes_counted: usize,
    pub votes_needed: usize,
    pub edits: Vec<Edit>,
    pub revision: u32,
    pub before: Vec<EarlierCall>,
    pub create_time: Timestamp,
    pub expire_time: Timestamp,
    pub end_time: Option<Timestamp>,
    /// Masking has hidden something.
    pub is_masked: bool,
    obstacle: Option<Obstacle>,
}

/// A call, or one step of a plan.
pub struct CallView {
    /// This is empty for a step of prose.
    pub tool: String,
    /// Why the agent says that it wants this.
    pub note: String,
    /// The arguments that would run.
    pub arguments: Arguments,
    pub changes: Vec<Change>,
    /// The arguments for which a step takes any value.
    pub open: Vec<String>,
    /// What the policy says of it.
    pub effect: Effect,
    pub risk: Risk,
    pub reason: String,
}

/// An argument that differs from what the agent sent. A masked view has `null` in place of both values.
pub struct Change {
    pub name: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl View {
    /// The view for a reviewer who has shown a token.
    pub fn new(approval: &Approval) -> Self {
        let Approval { subject, judgement, .. } = approval;
        let mut is_whole = true;
        let mut call_view = |tool: String, note: &String, sent: &Arguments, open: &[String], judgement: &Judgement| {
            let running =
                judgement.arguments.as_deref().map_or_else(|| Ok(sent.clone()), |json| parse_object(json, usize::MAX));
            is_whole &= running.is_ok();
            let arguments = running.unwrap_or_default();
            let changes = changes(sent, &arguments);
            let Judgement { effect, risk, ref reason, .. } = *judgement;
            CallView {
                tool,
                note: note.clone(),
                arguments,
                changes,
                open: open.to_vec(),
                effect,
                risk,
                reason: reason.clone(),
            }
        };
        let (kind, title, calls) = match subject {
            Subject::Call(call) => {
                let view = call_view(call.name().into(), &call.note, &call.arguments, &[], judgement);
                (Kind::Call, view.tool.clone(), vec![view])
            }
            Subject::Plan(plan) => {
                let steps = plan.steps.iter().zip(&judgement.steps).map(|(step, judged)| {
                    call_view(
                        tool_name(&step.server, &step.tool).into(),
                        &step.description,
                        &step.arguments,
                        &step.open,
                        judged,
                    )
                });
                let title = if plan.title.is_empty() { "(untitled)" } else { &plan.title };
                (Kind::Plan, title.to_owned(), steps.collect())
            }
            Subject::Question(question) => (Kind::Question, question.prompt.clone(), vec![]),
        };
        let lacks_values = (approval.revision == 0 && !judgement.fields.is_empty())
            || (judgement.is_external() && approval.result.is_none());
        let mut view = Self {
            id: approval.id.clone(),
            state: approval.state,
            outcome: approval.outcome.clone(),
            stop_reason: approval.stop_reason().unwrap_or_default().to_owned(),
            risk: judgement.risk,
            kind,
            title,
            warning: String::new(),
            reason: judgement.reason.clone(),
            caller: subject.caller().clone(),
            operations: judgement.operations.clone().unwrap_or_default(),
            calls,
            fields: judgement.fields.clone(),
            is_external: judgement.is_external(),
            result: approval.result.as_deref().and_then(|json| parse_value(json, usize::MAX).ok()),
            similar: approval.similar.iter().map(ToString::to_string).collect(),
            released_by: approval.release.iter().flat_map(|it| it.approvers.reviewers.clone()).collect(),
            routes: approval.routes.clone(),
            votes: approval.votes.clone(),
            votes_counted: approval.votes_counted(),
            votes_needed: approval.votes_needed(),
            edits: approval.edits.clone(),
            revision: approval.revision,
            before: approval.before.clone(),
            create_time: approval.create_time,
            expire_time: approval.expire_time(),
            end_time: approval.end_time,
            is_masked: false,
            obstacle: lacks_values.then_some(Obstacle::NeedsForm).or((!is_whole).then_some(Obstacle::CutOff)),
        };
        view.warn(judgement.warning().unwrap_or_default());
        if let Some(Vote { reviewer, reason, time, .. }) = &approval.refused_before {
            let said = if reason.is_empty() { ".".to_owned() } else { format!(": {reason}") };
            view.reason = format!("{} {reviewer} refused the same request at {time}{said}", view.reason);
        }
        view
    }

    /// Sets the warning, and takes it off the start of the reason.
    pub fn warn(&mut self, warning: String) {
        self.reason = self.reason.trim_start_matches(&warning).trim_start().to_owned();
        self.warning = warning;
    }

    /// The view for a channel that others can read. It holds no secret, nothing that a guard found, and no result.
    pub fn masked(approval: &Approval) -> Self {
        let mut view = Self { result: None, ..Self::new(approval) };
        if view.is_external || !view.fields.is_empty() {
            view.obstacle = Some(Obstacle::NeedsForm);
        }
        let redacted = approval.judgement.redact(&approval.subject);
        let sent: Vec<_> = match &redacted {
            Subject::Call(call) => vec![(&call.note, &call.arguments)],
            Subject::Plan(plan) => plan.steps.iter().map(|step| (&step.description, &step.arguments)).collect(),
            Subject::Question(_) => vec![],
        };
        for (call, (note, sent)) in view.calls.iter_mut().zip(sent) {
            call.note = note.clone();
            // A name can hold what a guard masked, too.
            call.changes.retain(|change| change.new.is_some() || sent.contains_key(&change.name));
            for value in call.changes.iter_mut().flat_map(|change| change.old.iter_mut().chain(&mut change.new)) {
                *value = Value::Null;
            }
            if call.arguments.values().any(mask_hides_more) {
                view.obstacle.get_or_insert(Obstacle::MaskHidesMore);
            }
            let Value::Object(masked) = json!(MaskedObject(&call.arguments)) else { continue };
            view.is_masked |= masked != call.arguments;
            call.arguments = masked;
        }
        let mut is_masked = view.is_masked;
        let mut mask = |text: &mut String| {
            if let Cow::Owned(masked) = mask_sensitive(text) {
                is_masked = true;
                *text = masked;
            }
        };
        view.texts_mut().into_iter().for_each(&mut mask);
        let mut has_secret_name = false;
        for (mut name, mut value) in std::mem::take(&mut view.caller.context) {
            if is_secret_name(&name) {
                has_secret_name = true;
                value = MASK.into();
            }
            mask(&mut name);
            mask(&mut value);
            view.caller.context.insert(name, value);
        }
        view.is_masked = is_masked || has_secret_name;
        view
    }

    /// Every text that an agent or a reviewer wrote, but for the arguments and the context.
    fn texts_mut(&mut self) -> Vec<&mut String> {
        let Caller { agent, session, user, cwd, workspace, home, context: _ } = &mut self.caller;
        let mut texts =
            vec![&mut self.title, &mut self.reason, &mut self.stop_reason, agent, session, user, cwd, workspace, home];
        texts.extend(self.outcome.iter_mut().map(|outcome| &mut outcome.reason));
        texts.extend(self.operations.iter_mut().flat_map(Summary::texts_mut));
        texts.extend(&mut self.similar);
        texts.extend(self.votes.iter_mut().map(|vote| &mut vote.reason));
        texts.extend(self.before.iter_mut().flat_map(|call| [&mut call.tool, &mut call.summary]));
        for CallView { tool, note, changes, open, reason, .. } in &mut self.calls {
            texts.extend([tool, note, reason]);
            texts.extend(open.iter_mut().chain(changes.iter_mut().map(|change| &mut change.name)));
        }
        for Field { name, description, choices, .. } in &mut self.fields {
            texts.extend([name, description]);
            texts.extend(choices.iter_mut().flat_map(|choice| [&mut choice.label, &mut choice.description]));
        }
        texts
    }

    /// Why a plain yes to what was shown is not enough, if it is not. `is_cut` says that the channel left something out.
    pub fn obstacle(&self, is_cut: bool) -> Option<Obstacle> {
        self.obstacle.or(is_cut.then_some(Obstacle::CutOff))
    }

    /// The caller's session, user and folders, each with its label. Those that are empty are left out.
    pub fn facts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Caller { session, user, cwd, workspace, home, .. } = &self.caller;
        let all = [("Session", session), ("User", user), ("Folder", cwd), ("Workspace", workspace), ("Home", home)];
        all.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| (label, value.as_str()))
    }

    /// The call, unless this is a plan or a question.
    pub fn call(&self) -> Option<&CallView> {
        self.calls.first().filter(|_| self.kind == Kind::Call)
    }

    pub fn steps(&self) -> &[CallView] {
        if self.kind == Kind::Plan { &self.calls } else { &[] }
    }

    /// The state in a word or two. A yes that let nothing through does not pass for one that did.
    pub fn status(&self) -> &'static str {
        if self.state == State::Approved && !self.stop_reason.is_empty() {
            "approved, not run"
        } else {
            self.state.into()
        }
    }
}

impl Approval {
    /// The subject with the arguments that would run, and without what guards found in the agent's own words.
    pub fn running_subject(&self) -> Subject {
        if self.judgement.with_steps().all(|judgement| judgement.arguments.is_none() && judgement.redacted.is_none()) {
            return self.subject.clone();
        }
        let (mut subject, view) = (self.judgement.redact(&self.subject), View::new(self));
        let arguments: Vec<_> = match &mut subject {
            Subject::Call(call) => vec![&mut Arc::make_mut(call).arguments],
            Subject::Plan(plan) => Arc::make_mut(plan).steps.iter_mut().map(|step| &mut step.arguments).collect(),
            Subject::Question(_) => vec![],
        };
        for (arguments, call) in arguments.into_iter().zip(view.calls) {
            *arguments = call.arguments;
        }
        subject
    }
}

fn changes(sent: &Arguments, running: &Arguments) -> Vec<Change> {
    let names: BTreeSet<_> = sent.keys().chain(running.keys()).collect();
    let changed = names.into_iter().filter(|name| sent.get(*name) != running.get(*name));
    changed
        .map(|name| Change { name: name.clone(), old: sent.get(name).cloned(), new: running.get(name).cloned() })
        .collect()
}

/// `TOKEN="$(other command)"` is masked like any token, and a reviewer would not see what it runs.
fn mask_hides_more(value: &Value) -> bool {
    let syntax = |text: &str| text.matches(|c: char| c.is_whitespace() || "$`;|&<>(){}*'\"\\".contains(c)).count();
    match value {
        Value::String(text) => syntax(text) != syntax(&mask_secrets(text)),
        Value::Array(items) => items.iter().any(mask_hides_more),
        Value::Object(members) => members.values().any(mask_hides_more),
        _ => false,
    }
}
