//! Calls, plans and questions as the log holds them: with secrets masked, and very large values cut to their start and digest.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Value, json, value::RawValue};
use sha2::{Digest, Sha256};

use super::Text;
use crate::{
    call::{Arguments, Call, Caller, Finding, Link, Plan, PlanStep, Risk, Subject, parse_object},
    detect::{MASK, MaskedObject, is_secret_name, mask_sensitive},
};

/// This marks a value that was too large to log.
pub const CUT: &str = "[CUT]";
const LARGEST_VALUE: usize = 64 << 10;
const LARGEST_ARGUMENTS: usize = 4 * LARGEST_VALUE;

/// A call, a plan, one of its steps or a question. A call is in the form that `askfirst eval` reads.
#[serde_with::apply(
    Text => #[serde(skip_serializing_if = "str::is_empty")],
    Option => #[serde(skip_serializing_if = "Option::is_none")],
)]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LoggedSubject<'a> {
    tool: Text<'a>,
    server: Text<'a>,
    arguments: Option<LoggedArguments<'a>>,
    call_id: Text<'a>,
    note: Text<'a>,
    title: Option<Cow<'a, str>>,
    steps: Option<Vec<LoggedSubject<'a>>>,
    description: Text<'a>,
    open_arguments: Option<Vec<String>>,
    prompt: Text<'a>,
    route: Text<'a>,
    fields: Option<Vec<String>>,
    agent: Text<'a>,
    session: Text<'a>,
    user: Text<'a>,
    cwd: Text<'a>,
    workspace: Text<'a>,
    home: Text<'a>,
    context: Option<BTreeMap<String, String>>,
    min_risk: Option<Risk>,
    require_approval: Option<bool>,
    can_ask_in_host: Option<bool>,
    links: Option<Vec<Link>>,
    findings: Option<Vec<Finding>>,
}

impl<'a> LoggedSubject<'a> {
    /// A repeat gives only the digest of a very large value, since an earlier line has its start.
    pub fn new(subject: &'a Subject, is_repeat: bool) -> Self {
        let arguments = |arguments| Some(LoggedArguments { arguments: Cow::Borrowed(arguments), is_repeat });
        let (masked, short) = (|text| masked(text, is_repeat), |name| short(name, is_repeat));
        let caller = Self::of_caller(subject.caller(), is_repeat);
        match subject {
            Subject::Call(call) => Self {
                tool: short(&call.tool),
                server: short(&call.server),
                arguments: arguments(&call.arguments),
                call_id: short(&call.call_id),
                note: masked(&call.note),
                min_risk: call.min_risk,
                require_approval: call.require_approval.then_some(true),
                can_ask_in_host: call.can_ask_in_host.then_some(true),
                links: super::unless_empty(call.links.clone()),
                findings: super::unless_empty(call.findings.clone()),
                ..caller
            },
            Subject::Plan(plan) => {
                let step = |step: &'a PlanStep| Self {
                    description: masked(&step.description),
                    tool: short(&step.tool),
                    server: short(&step.server),
                    arguments: arguments(&step.arguments),
                    open_arguments: Some(step.open.clone()),
                    ..Self::default()
                };
                Self { title: Some(masked(&plan.title)), steps: Some(plan.steps.iter().map(step).collect()), ..caller }
            }
            Subject::Question(question) => Self {
                prompt: masked(&question.prompt),
                route: short(&question.route),
                fields: Some(question.fields.iter().map(|field| field.name.clone()).collect()),
                ..caller
            },
        }
    }

    fn of_caller(Caller { agent, session, user, cwd, workspace, home, context }: &'a Caller, is_repeat: bool) -> Self {
        let names = [agent, session, user, cwd, workspace, home];
        let [agent, session, user, cwd, workspace, home] = names.map(|name| short(name, is_repeat));
        let fact = |(name, value): (&String, &String)| {
            (name.clone(), if is_secret_name(name) { MASK.into() } else { mask_sensitive(value).into() })
        };
        let mut context: BTreeMap<_, String> = context.iter().map(fact).collect();
        if context.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > LARGEST_VALUE {
            context = [(CUT.to_owned(), cut(&json!(context).to_string(), is_repeat))].into();
        }
        Self {
            agent,
            session,
            user,
            cwd,
            workspace,
            home,
            context: Some(context).filter(|it| !it.is_empty()),
            ..Self::default()
        }
    }

    fn caller(&self) -> Caller {
        let texts = [&self.agent, &self.session, &self.user, &self.cwd, &self.workspace, &self.home];
        let [agent, session, user, cwd, workspace, home] = texts.map(ToString::to_string);
        Caller { agent, session, user, cwd, workspace, home, context: self.context.clone().unwrap_or_default() }
    }

    pub fn into_call(self) -> Call {
        Call {
            caller: self.caller(),
            tool: self.tool.into(),
            server: self.server.into(),
            arguments: self.arguments.map(|it| it.arguments.into_owned()).unwrap_or_default(),
            min_risk: self.min_risk,
            require_approval: self.require_approval.unwrap_or_default(),
            call_id: self.call_id.into(),
            note: self.note.into(),
            links: self.links.unwrap_or_default(),
            findings: self.findings.unwrap_or_default(),
            can_ask_in_host: self.can_ask_in_host.unwrap_or_default(),
            withdraws_on_cancel: false,
            handover: None,
            request_id: String::new(),
            note_arguments: Vec::new(),
            ignores_folders: false,
        }
    }

    pub fn into_plan(self) -> Plan {
        let step = |mut step: Self| {
            let open = step.open_arguments.take().unwrap_or_default();
            let Call { tool, server, arguments, .. } = step.into_call();
            PlanStep { description: String::new(), tool, server, arguments, open }
        };
        let caller = self.caller();
        Plan {
            title: self.title.unwrap_or_default().into(),
            steps: self.steps.into_iter().flatten().map(step).collect(),
            caller,
        }
    }
}

/// Arguments that are masked as they are written.
pub struct LoggedArguments<'a> {
    pub arguments: Cow<'a, Arguments>,
    is_repeat: bool,
}

impl LoggedArguments<'_> {
    pub fn parse(json: &str) -> Option<Self> {
        Some(Self { arguments: Cow::Owned(parse_object(json, usize::MAX).ok()?), is_repeat: false })
    }
}

impl Serialize for LoggedArguments<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if object_size(&self.arguments) <= LARGEST_VALUE {
            return MaskedObject(&self.arguments).serialize(serializer);
        }
        let mut all = json!(MaskedObject(&self.arguments));
        for value in all.as_object_mut().into_iter().flat_map(Arguments::values_mut) {
            match value {
                _ if size(value) <= LARGEST_VALUE => {}
                Value::String(text) => *text = cut(text, self.is_repeat),
                _ => *value = cut(&value.to_string(), self.is_repeat).into(),
            }
        }
        if size(&all) > LARGEST_ARGUMENTS {
            all = json!({CUT: cut(&all.to_string(), self.is_repeat)});
        }
        all.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for LoggedArguments<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Self::parse(json.get()).ok_or_else(|| D::Error::custom("the arguments are not a JSON object"))
    }
}

/// Masks the text before it is cut, since half of a secret cannot be recognised.
pub(super) fn masked(text: &str, is_repeat: bool) -> Text<'_> {
    let masked = mask_sensitive(text);
    if masked.len() > LARGEST_VALUE { cut(&masked, is_repeat).into() } else { masked }
}

fn short(name: &str, is_repeat: bool) -> Text<'_> {
    if name.len() > LARGEST_VALUE { masked(name, is_repeat) } else { name.into() }
}

fn cut(text: &str, is_repeat: bool) -> String {
    let start = text.get(..text.floor_char_boundary(if is_repeat { 0 } else { LARGEST_VALUE })).unwrap_or_default();
    format!("{start}{CUT} {} bytes, sha256:{}", text.len(), hex::encode(Sha256::digest(text)))
}

/// Roughly the length of the value as JSON.
pub fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Number(number) => number.as_str().len(),
        Value::Array(items) => items.iter().map(|item| size(item) + 3).sum(),
        Value::Object(members) => object_size(members),
        Value::Null | Value::Bool(_) => 4,
    }
}

fn object_size(members: &Arguments) -> usize {
    members.iter().map(|(name, value)| name.len() + size(value) + 6).sum()
}
