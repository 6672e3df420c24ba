//! Reads a line of the audit log back.

use std::{collections::BTreeMap, fmt, path::Path, sync::Arc, time::UNIX_EPOCH};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::report::{Said, Stance};
use crate::{
    audit::{Bearing, FORMAT, Moment},
    call::{Arguments, Call, Caller, Link, Plan, PlanStep, Risk, Subject, canonical, parse_object},
    gate::{InAdvance, Verdict},
    policy::{Cause, Effect, Override, Overrides},
    time::Timestamp,
};

#[derive(Clone, Debug)]
pub struct Place {
    pub file: Arc<Path>,
    pub line: u64,
}

pub struct Entry {
    /// Its place in the store's order.
    pub rank: (u64, u64),
    pub time: Timestamp,
    pub event: Event,
}

pub enum Event {
    Checked(Box<Checked>),
    /// A reviewer has edited a call or filled it in. No arguments stands for those that were sent.
    Revised {
        approval_id: String,
        arguments: Option<String>,
    },
    Reset {
        agent: String,
        session: String,
    },
    /// The log holds too little of a question, and nothing of a screened text.
    Unreplayable,
}

/// A call or a plan, and what became of it.
pub struct Checked {
    pub place: Place,
    pub time: Timestamp,
    pub subject: Subject,
    pub said: Said,
    pub outcome: Outcome,
    pub went_ahead: bool,
    pub approval_id: Option<String>,
    pub overrides: Arc<Overrides>,
    pub in_shadow: bool,
    pub is_redacted: bool,
    pub policy_version: String,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    ByPolicy,
    InAdvance(InAdvance),
    /// The opening of an approval, a poll of it, or the collection of its outcome.
    OfApproval {
        was_approved: bool,
    },
}

#[derive(Deserialize)]
struct Line<'a> {
    v: u32,
    seq: u64,
    time: &'a str,
    event: &'a str,
    #[serde(borrow)]
    call: Option<Logged<'a>>,
    plan: Option<Logged<'a>>,
    verdict: Option<Verdict>,
    cause: Option<Cause>,
    policy_effect: Option<Effect>,
    #[serde(default)]
    rule_ids: Vec<Arc<str>>,
    arguments: Option<&'a RawValue>,
    prepared: Option<&'a RawValue>,
    approval_id: Option<String>,
    #[serde(default)]
    policy_version: String,
    mode: Option<&'a str>,
    settled: Option<Moment>,
    #[serde(default)]
    overrides: Vec<Bearing>,
    #[serde(default)]
    redacted: bool,
    #[serde(default)]
    revision: u32,
    action: Option<&'a str>,
    agent: Option<String>,
    session: Option<String>,
}

/// A call, a plan or one of its steps.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Logged<'a> {
    tool: String,
    server: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    call_id: String,
    min_risk: Option<Risk>,
    require_approval: bool,
    links: Vec<Link>,
    title: String,
    steps: Vec<Logged<'a>>,
    open_arguments: Vec<String>,
    agent: String,
    session: String,
    user: String,
    cwd: String,
    workspace: String,
    home: String,
    context: BTreeMap<String, String>,
}

/// Gives the line's `seq`, and what it means for a replay, if anything.
pub fn read(bytes: &[u8], place: &Place) -> Result<(u64, Option<Entry>), String> {
    let damaged = |error: &dyn fmt::Display| {
        format!("it is not a line of an audit log ({error}); `askfirst audit verify` checks a log")
    };
    let line: Line = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
    if line.v > FORMAT {
        return Err("a newer version of askfirst wrote it; upgrade askfirst".into());
    }
    let logged = humantime::parse_rfc3339(line.time).map_err(|error| damaged(&error))?;
    let logged = Timestamp(0) + logged.duration_since(UNIX_EPOCH).unwrap_or_default();
    let seq = line.seq;
    let (rank, time) = line.settled.map_or(((seq, 0), logged), |it| ((it.after, it.turn), it.unix_ms));
    let event = line.into_event(place, time).map_err(|error| damaged(&error))?;
    Ok((seq, event.map(|event| Entry { rank, time, event })))
}

impl Line<'_> {
    fn into_event(self, place: &Place, time: Timestamp) -> Result<Option<Event>, String> {
        Ok(Some(match self.event {
            "approval" if self.call.is_none() && self.plan.is_none() => return Ok(None),
            "decision" | "plan" | "approval" => Event::Checked(self.into_checked(place.clone(), time)?.into()),
            "vote" | "edit" if self.revision > 0 => Event::Revised {
                approval_id: self.approval_id.ok_or("`approval_id` is missing")?,
                arguments: text_of(self.arguments)?,
            },
            "session" if self.action == Some("reset") => {
                Event::Reset { agent: self.agent.unwrap_or_default(), session: self.session.unwrap_or_default() }
            }
            "question" | "content" => Event::Unreplayable,
            _ => return Ok(None),
        }))
    }

    fn into_checked(self, place: Place, time: Timestamp) -> Result<Checked, String> {
        let is_opening = self.event == "approval";
        let (verdict, effect) = match (self.verdict, self.policy_effect) {
            _ if is_opening => (Verdict::Pending, Effect::Ask),
            (Some(verdict), Some(effect)) => (verdict, effect),
            _ => return Err("`verdict` or `policy_effect` is missing".into()),
        };
        let cause = self.cause.ok_or("`cause` is missing")?;
        let is_unapproved = matches!(cause, Cause::Refused | Cause::Expired | Cause::Cancelled);
        let (outcome, stance) = match cause {
            Cause::Grant => (Outcome::InAdvance(InAdvance::Grant), Stance::of(effect, true)),
            Cause::Plan => (Outcome::InAdvance(InAdvance::Plan), Stance::of(effect, true)),
            _ if self.approval_id.is_some() => {
                (Outcome::OfApproval { was_approved: verdict != Verdict::Pending && !is_unapproved }, Stance::Ask)
            }
            _ => (Outcome::ByPolicy, Stance::of(effect, false)),
        };
        // A later line of an approval does not say what the reviewers were first shown.
        let is_known = is_opening || !matches!(outcome, Outcome::OfApproval { .. });
        let rewrite = Some(text_of(self.prepared.or(self.arguments))?).filter(|_| is_known);
        let subject = match (self.call, self.plan) {
            (Some(call), _) => call.into_call()?,
            (_, Some(plan)) => plan.into_plan()?,
            _ => return Err("it holds no call and no plan".into()),
        };
        let restore = |Bearing { target, risk }| {
            let (id, reason, reviewer) = Default::default();
            Override { id, target, risk, reason, reviewer, create_time: time, expire_time: None }
        };
        Ok(Checked {
            place,
            time,
            subject,
            said: Said { stance, cause, rule_ids: self.rule_ids, rewrite },
            outcome,
            went_ahead: !matches!(verdict, Verdict::Deny | Verdict::Pending),
            approval_id: self.approval_id,
            overrides: Arc::new(self.overrides.into_iter().map(restore).collect()),
            in_shadow: self.mode == Some("shadow"),
            is_redacted: self.redacted,
            policy_version: self.policy_version,
        })
    }
}

impl Logged<'_> {
    fn into_call(self) -> Result<Subject, String> {
        let Self { tool, server, call_id, min_risk, require_approval, links, .. } = self;
        let Self { agent, session, user, cwd, workspace, home, context, .. } = self;
        let caller = Caller { agent, session, user, cwd, workspace, home, context };
        let (arguments, note) = (object(self.arguments)?, String::new());
        Ok(Subject::Call(
            Call { tool, server, arguments, caller, min_risk, require_approval, call_id, note, links }.into(),
        ))
    }

    fn into_plan(self) -> Result<Subject, String> {
        let Self { title, steps, agent, session, user, cwd, workspace, home, context, .. } = self;
        let step = |Self { tool, server, arguments, open_arguments: open, .. }| {
            Ok(PlanStep { description: String::new(), tool, server, arguments: object(arguments)?, open })
        };
        let steps = steps.into_iter().map(step).collect::<Result<_, String>>()?;
        let caller = Caller { agent, session, user, cwd, workspace, home, context };
        Ok(Subject::Plan(Plan { title, steps, caller }.into()))
    }
}

fn object(json: Option<&RawValue>) -> Result<Arguments, String> {
    parse_object(json.map_or("", RawValue::get), usize::MAX).map_err(|error| error.to_string())
}

fn text_of(json: Option<&RawValue>) -> Result<Option<String>, String> {
    json.map(|_| Ok(canonical(&object(json)?))).transpose()
}

impl Checked {
    pub fn is_overridden(&self) -> bool {
        self.overrides.all().next().is_some()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}
