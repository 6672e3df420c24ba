//! `approvals approve` and `approvals refuse`.

use std::{io::Write, process::ExitCode};

use anyhow::ensure;
use clap::{ArgGroup, builder::NonEmptyStringValueParser};
use serde_json::json;
use tonic::Code;

use super::{
    Outcome,
    check::pair,
    client::Client,
    console::panel,
    fields, json,
    terms::{Calls, TermsArgs},
};
use crate::{
    api::proto::{self, ApprovalState, ResolveApprovalRequest},
    call::{parse_object, parse_value},
    text::visible,
};

/// What one ResolveApprovals takes.
const MOST_AT_ONCE: usize = 1000;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("reach").multiple(true).conflicts_with("ids").requires("all"))]
pub struct Selection {
    #[arg(required_unless_present = "all", value_name = "ID")]
    ids: Vec<String>,
    /// Every pending request that you can answer. Needs --agent, --session or --yes
    #[arg(long, conflicts_with_all = ["ids", "revision"], requires = "reach")]
    all: bool,
    /// With --all: only this agent's
    #[arg(long, group = "reach", value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// With --all: only this session's
    #[arg(long, group = "reach", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// With --all: confirm that you mean every agent's
    #[arg(long, group = "reach")]
    yes: bool,
    /// Words for the model and the audit log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// The revision that you have read. To approve a request that someone has changed, you must give it
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    selection: Selection,
    /// Change the call's arguments by this JSON merge patch
    #[arg(long, value_name = "PATCH", value_parser = object, conflicts_with_all = ["set", "values"])]
    edit: Option<String>,
    /// Fill in a field. May be repeated, also to add to a list
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair, conflicts_with = "values")]
    set: Vec<(String, String)>,
    /// Fill in the fields from a JSON object
    #[arg(long, value_name = "JSON", value_parser = object)]
    values: Option<String>,
    /// The result of an external tool
    #[arg(long, value_name = "JSON", value_parser = any_json, allow_negative_numbers = true)]
    result: Option<String>,
    /// Also let later calls through
    #[arg(long, value_enum, value_name = "WHAT")]
    remember: Option<Calls>,
    /// With `--remember similar`: a pattern to grant in place of those on offer, such as 'run npm test'. May be repeated
    #[arg(long = "pattern", value_name = "PATTERN", requires = "remember", value_parser = NonEmptyStringValueParser::new())]
    patterns: Vec<String>,
    #[command(flatten)]
    terms: TermsArgs,
}

/// Empty text is refused, because an unset shell variable must not turn an edit into a plain yes.
pub fn object(text: &str) -> anyhow::Result<String> {
    any_json(text)?;
    parse_object(text, usize::MAX)?;
    Ok(text.to_owned())
}

fn any_json(text: &str) -> anyhow::Result<String> {
    parse_value(text, usize::MAX)?;
    Ok(text.to_owned())
}

pub fn approve(client: &Client, args: &Approve, as_json: bool) -> Outcome {
    ensure!(
        args.remember.is_some() || !args.terms.are_given(),
        "--any-session, --for, --until-revoked and --uses need `--remember call`, `--remember similar` or `--remember tool`"
    );
    args.selection.answer(client, as_json, |vote| {
        Ok(ResolveApprovalRequest {
            approve: true,
            values_json: args.values_for(client, &vote.id)?,
            result_json: args.result.clone().unwrap_or_default(),
            remember: args.remember.map(|what| args.terms.terms(what)),
            patterns: args.patterns.clone(),
            ..vote
        })
    })
}

pub fn refuse(client: &Client, selection: &Selection, as_json: bool) -> Outcome {
    selection.answer(client, as_json, |vote| {
        // A no is safe whatever has changed.
        let is_known = selection.all || selection.revision.is_some();
        Ok(ResolveApprovalRequest {
            revision: if is_known { vote.revision } else { client.approval(&vote.id)?.revision },
            ..vote
        })
    })
}

impl Approve {
    /// The API has one field for a patch and for values, so this keeps either from being read as the other.
    fn values_for(&self, client: &Client, id: &str) -> anyhow::Result<String> {
        if self.edit.is_none() && self.values.is_none() && self.set.is_empty() {
            return Ok(String::new());
        }
        let fields = client.approval(id)?.fields;
        if let Some(patch) = &self.edit {
            ensure!(fields.is_empty(), "it has fields to fill in, and cannot be edited; use --set or --values");
            return Ok(patch.clone());
        }
        ensure!(!fields.is_empty(), "it has no fields to fill in; --edit changes a call's arguments");
        self.values.clone().map_or_else(|| Ok(fields::from_pairs(&fields, &self.set)?.to_string()), Ok)
    }
}

impl Selection {
    /// The id and the revision of each selected request.
    fn requests(&self, client: &Client) -> anyhow::Result<Vec<(String, u32)>> {
        if !self.all {
            return Ok(self.ids.iter().map(|id| (id.clone(), self.revision.unwrap_or(0))).collect());
        }
        let mut requests = Vec::new();
        client.approvals(ApprovalState::Pending, self.agent.as_deref(), self.session.as_deref(), |listed| {
            let approval = client.whole(listed)?;
            requests.extend(approval.can_answer.then_some((approval.id, approval.revision)));
            Ok(())
        })?;
        Ok(requests)
    }

    /// Each request stands alone: one that fails does not stop the others.
    fn answer(
        &self,
        client: &Client,
        as_json: bool,
        complete: impl Fn(ResolveApprovalRequest) -> anyhow::Result<ResolveApprovalRequest>,
    ) -> Outcome {
        let mut code = ExitCode::SUCCESS;
        let mut fail = |id: &str, error: &str| {
            anstream::eprintln!("askfirst: {}", visible(&format!("{id}: {error}")));
            code = ExitCode::FAILURE;
        };
        let requests = self.requests(client)?;
        if requests.is_empty() {
            anstream::eprintln!("No requests that you can answer.");
        }
        let mut votes = Vec::new();
        for (id, revision) in requests {
            let reason = self.reason.clone().unwrap_or_default();
            match complete(ResolveApprovalRequest { id: id.clone(), revision, reason, ..Default::default() }) {
                Ok(vote) => votes.push(vote),
                Err(error) => fail(&id, &format!("{error:#}")),
            }
        }
        for answers in votes.chunks(MOST_AT_ONCE) {
            let request = proto::ResolveApprovalsRequest { answers: answers.to_vec() };
            for resolution in client.ask(client.reviews().resolve_approvals(request))?.resolutions {
                let proto::Resolution { id, error, .. } = &resolution;
                match Code::from(resolution.code) {
                    Code::Ok => report(client, &resolution, as_json)?,
                    Code::Aborted => {
                        fail(id, &format!("{error} (`askfirst approvals show` prints the number for --revision)"));
                    }
                    _ => fail(id, error),
                }
            }
        }
        Ok(code)
    }
}

fn report(client: &Client, resolution: &proto::Resolution, as_json: bool) -> std::io::Result<()> {
    let (id, state) = (&resolution.id, json::word(resolution.state().as_str_name()));
    let mut output = anstream::stdout();
    // The answer has counted, so a failure to read more about it is no failure of the command.
    if as_json {
        match client.approval(id) {
            Ok(approval) => json::print(&json::approval(&approval)),
            Err(_) => json::print(&json!({"id": id, "state": state})),
        }
    } else if resolution.state() == ApprovalState::Pending {
        let approval = client.approval(id).unwrap_or_default();
        let shortfall = panel::unvoted(&approval).map_or_else(
            || {
                panel::shortfall(
                    approval.votes_needed as usize,
                    approval.votes.iter().filter(|vote| !vote.uncounted).count(),
                )
            },
            str::to_owned,
        );
        writeln!(output, "{} {state}: {shortfall}", visible(id))
    } else {
        writeln!(output, "{} {state}", visible(id))
    }
}
