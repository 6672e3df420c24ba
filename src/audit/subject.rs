//! Calls, plans and questions as the log holds them, with their secrets masked.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Serialize;

use crate::{
    call::{Arguments, Call, Caller, Link, PlanStep, Risk, Subject, parse_object},
    detect::{MASK, MaskedObject, is_secret_name, mask_sensitive},
};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LoggedSubject<'a> {
    /// In the form that `askfirst eval` reads.
    Call {
        tool: &'a str,
        arguments: MaskedObject<'a>,
        #[serde(flatten)]
        texts: Texts<'a, 3>,
        #[serde(flatten)]
        caller: LoggedCaller<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        min_risk: Option<Risk>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        require_approval: bool,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        links: &'a [Link],
    },
    Plan {
        title: Cow<'a, str>,
        steps: Vec<LoggedStep<'a>>,
        #[serde(flatten)]
        caller: LoggedCaller<'a>,
    },
    Question {
        #[serde(flatten)]
        texts: Texts<'a, 2>,
        fields: Vec<&'a str>,
        #[serde(flatten)]
        caller: LoggedCaller<'a>,
    },
}

#[derive(Serialize)]
pub struct LoggedCaller<'a> {
    #[serde(flatten)]
    texts: Texts<'a, 6>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    context: BTreeMap<&'a str, Cow<'a, str>>,
}

#[derive(Serialize)]
pub struct LoggedStep<'a> {
    #[serde(flatten)]
    texts: Texts<'a, 3>,
    arguments: MaskedObject<'a>,
    open_arguments: &'a [String],
}

/// Fields that are left out when empty.
pub struct Texts<'a, const N: usize>([(&'static str, Cow<'a, str>); N]);

impl<const N: usize> Serialize for Texts<'_, N> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| (name, text)))
    }
}

/// Arguments that the gate holds as text.
pub struct LoggedArguments(Arguments);

impl LoggedArguments {
    pub fn of(json: &str) -> Option<Self> {
        parse_object(json, usize::MAX).ok().map(Self)
    }
}

impl Serialize for LoggedArguments {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        MaskedObject(&self.0).serialize(serializer)
    }
}

impl<'a> From<&'a Subject> for LoggedSubject<'a> {
    fn from(subject: &'a Subject) -> Self {
        let caller = subject.caller().into();
        match subject {
            Subject::Call(call) => {
                let Call { tool, server, arguments, call_id, note, .. } = call.as_ref();
                Self::Call {
                    tool,
                    arguments: MaskedObject(arguments),
                    texts: Texts([
                        ("server", server.into()),
                        ("call_id", call_id.into()),
                        ("note", mask_sensitive(note)),
                    ]),
                    caller,
                    min_risk: call.min_risk,
                    require_approval: call.require_approval,
                    links: &call.links,
                }
            }
            Subject::Plan(plan) => Self::Plan {
                title: mask_sensitive(&plan.title),
                steps: plan.steps.iter().map(Into::into).collect(),
                caller,
            },
            Subject::Question(question) => Self::Question {
                texts: Texts([("prompt", mask_sensitive(&question.prompt)), ("route", question.route.as_str().into())]),
                fields: question.fields.iter().map(|field| field.name.as_str()).collect(),
                caller,
            },
        }
    }
}

impl<'a> From<&'a PlanStep> for LoggedStep<'a> {
    fn from(PlanStep { description, tool, server, arguments, open }: &'a PlanStep) -> Self {
        let texts = [("description", mask_sensitive(description)), ("tool", tool.into()), ("server", server.into())];
        Self { texts: Texts(texts), arguments: MaskedObject(arguments), open_arguments: open }
    }
}

impl<'a> From<&'a Caller> for LoggedCaller<'a> {
    fn from(Caller { agent, session, user, cwd, workspace, home, context }: &'a Caller) -> Self {
        let masked = |(name, value): (&'a String, &'a String)| {
            (name.as_str(), if is_secret_name(name) { MASK.into() } else { mask_sensitive(value) })
        };
        let texts = [
            ("agent", agent),
            ("session", session),
            ("user", user),
            ("cwd", cwd),
            ("workspace", workspace),
            ("home", home),
        ];
        Self {
            texts: Texts(texts.map(|(name, text)| (name, text.into()))),
            context: context.iter().map(masked).collect(),
        }
    }
}
