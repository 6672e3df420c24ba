//! The words for how a stored decision ended.

use super::shown::Text;
use crate::{
    model::{Ending, Record, RecordKind, RunResult, Verdict},
    policy::Cause,
    text::quoted,
};

pub struct Outcome {
    /// The class that gives it its colour.
    pub tone: &'static str,
    pub headline: Text,
    /// Whether the call ran. This is empty where nothing could have.
    pub run: &'static str,
    /// This is empty if the headline says all.
    pub reason: Text,
}

pub fn label(ending: Ending) -> &'static str {
    match ending {
        Ending::Approved => "Approved",
        Ending::Stopped => "Approved, then stopped",
        Ending::Refused => "Refused",
        Ending::Expired => "Expired",
        Ending::Cancelled => "Cancelled",
        Ending::Denied => "Denied by the policy",
        Ending::Frozen => "Denied by a freeze",
        Ending::Granted => "Passed under a grant",
        Ending::Planned => "Passed under a plan",
        Ending::Changed => "Allowed with changes",
        Ending::Shadow => "Allowed in shadow mode",
        Ending::Unattended => "Allowed with nobody to ask",
        Ending::InHost => "Asked in the agent's host",
    }
}

impl Outcome {
    pub fn of(record: &Record) -> Self {
        let ending = record.ending();
        let tone = match ending {
            Ending::Approved | Ending::Granted | Ending::Planned | Ending::Changed => "approved",
            Ending::Refused | Ending::Denied | Ending::Frozen => "refused",
            Ending::Stopped | Ending::Shadow | Ending::Unattended => "warning",
            Ending::Expired | Ending::Cancelled | Ending::InHost => "",
        };
        let has_remark = record.votes.iter().any(|vote| !vote.reason.is_empty());
        let says_more = has_remark || !matches!(ending, Ending::Approved | Ending::Refused | Ending::Granted);
        // The arguments may have been cut short.
        let has_backticks = record.arguments.contains(['`', '…']) || record.tool.contains('`');
        let reason = if says_more { Text::sentence_about(&record.reason, has_backticks) } else { Text::default() };
        Self { tone, headline: Text::sentence(&headline(record)), run: run(record), reason }
    }
}

fn headline(record: &Record) -> String {
    let voters = |approved| {
        let votes = record.votes.iter().filter(|vote| vote.approved == approved && !vote.is_uncounted);
        let voters: Vec<_> = votes.map(|vote| vote.reviewer.as_str()).collect();
        if voters.is_empty() { "a grant".to_owned() } else { voters.join(", ") }
    };
    let behind = record.approved_by.join(", ");
    match record.ending() {
        Ending::Approved if record.kind == RecordKind::Question => format!("Answered by {}", voters(true)),
        Ending::Approved if record.ask.as_ref().is_some_and(|ask| ask.is_revised) => {
            format!("Approved with changes by {}", voters(true))
        }
        Ending::Approved => format!("Approved by {}", voters(true)),
        Ending::Stopped => format!("Approved by {}, then stopped", voters(true)),
        Ending::Refused => format!("Refused by {}", voters(false)),
        Ending::Granted => format!("Passed under a grant from {behind}"),
        Ending::Planned => format!("Passed under a plan approved by {behind}"),
        Ending::Cancelled if record.cause == Cause::Operator => "Cancelled by an operator".into(),
        // Its rules may be those that asked. The reason names the one that denied.
        Ending::Denied if record.ask.is_some() => "Denied while it waited".into(),
        Ending::Denied => denial(record),
        ending => label(ending).into(),
    }
}

fn denial(record: &Record) -> String {
    let ids = Vec::from_iter(record.rule_ids.iter().map(|id| quoted(id))).join(", ");
    match record.cause {
        Cause::Rule if !ids.is_empty() => format!("Denied by rule {ids}"),
        Cause::Limit if !ids.is_empty() => format!("Denied by limit {ids}"),
        Cause::Guard if !ids.is_empty() => format!("Denied by guard {ids}"),
        Cause::Limit => "Denied by a limit".into(),
        Cause::BlockedTool => "Denied as a blocked tool".into(),
        Cause::BlockedPattern => "Denied by a blocked pattern".into(),
        Cause::RiskTier => "Denied by its risk tier".into(),
        Cause::Unattended => "Denied with nobody to ask".into(),
        _ => label(Ending::Denied).into(),
    }
}

fn run(record: &Record) -> &'static str {
    match (record.verdict, record.result) {
        (Verdict::Pending, _) => "The agent has not collected it",
        _ if record.kind != RecordKind::Call => "",
        (Verdict::Deny, _) | (_, Some(RunResult::NotRun)) => "Did not run",
        (Verdict::Handled, _) => "A reviewer supplied the result",
        (_, Some(RunResult::Succeeded)) => "Ran",
        (_, Some(RunResult::Failed)) => "Ran, and failed",
        (_, None) => "No report of whether it ran",
    }
}
