//! The messages of review.proto.

use std::time::{SystemTime, UNIX_EPOCH};

use prost::Message;
use serde_json::json;
use tonic::Status;

use super::{
    count,
    gate::{read_call, read_field, read_plan, read_question},
    invalid,
    proto::{self, approval::Subject as WireSubject},
    read_lifetime, timestamp,
};
use crate::{
    call::{Call, Caller, Risk, Subject},
    engine::{NewGrant, ReviewItem},
    model::{Approval, Edit, Grant, NewVote, Outcome, Terms, Vote, line::CUT, view::View},
    operation::Summary,
    policy::{AskReason, Cause, Effect, Judgement, Pattern, Route},
    store::Query,
    time::Timestamp,
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
/// gRPC clients take 4 MiB by default.
const LARGEST_LISTED: usize = (4 << 20) - 1024;
const LARGEST_GRANTED: usize = 3 << 20;

impl From<ReviewItem> for proto::Approval {
    fn from(ReviewItem { approval, can_answer, .. }: ReviewItem) -> Self {
        let asked = &approval.judgement;
        let sent = || approval.subject.call().map(|call| call.arguments_json()).unwrap_or_default();
        let edit = |Edit { reviewer, revision, time }| proto::Edit { reviewer, revision, time: Some(timestamp(time)) };
        Self {
            state: proto::ApprovalState::from(approval.state).into(),
            subject: Some(match &approval.subject {
                Subject::Call(call) => WireSubject::Call(call.as_ref().into()),
                Subject::Plan(plan) => WireSubject::Plan(plan.as_ref().into()),
                Subject::Question(question) => WireSubject::Question(question.as_ref().into()),
            }),
            risk: proto::Risk::from(asked.risk).into(),
            fields: asked.fields.iter().map(Into::into).collect(),
            external: asked.is_external(),
            votes_needed: count(approval.votes_needed()),
            create_time: Some(timestamp(approval.create_time)),
            expire_time: Some(timestamp(approval.expire_time())),
            collect_time: approval.collect_time.map(timestamp),
            effective_arguments_json: asked.arguments.as_deref().map_or_else(sent, str::to_owned),
            revision: approval.revision,
            result_json: approval.result.as_deref().unwrap_or_default().to_owned(),
            steps: asked.steps.iter().map(Into::into).collect(),
            routes: approval.routes.iter().map(Into::into).collect(),
            can_answer,
            abridged: false,
            refused_before: approval.refused_before.map(Into::into),
            similar: approval.similar.iter().map(ToString::to_string).collect(),
            released_by: approval.release.map(|release| release.approvers.reviewers).unwrap_or_default(),
            warning: asked.warning().unwrap_or_default(),
            operations: asked.operations.iter().flatten().map(ToString::to_string).collect(),
            id: approval.id,
            reason: approval.judgement.reason,
            votes: approval.votes.into_iter().map(Into::into).collect(),
            edits: approval.edits.into_iter().map(edit).collect(),
            outcome: approval.outcome.map(|Outcome { verdict, cause, reason, time }| proto::Outcome {
                verdict: proto::Verdict::from(verdict).into(),
                cause: proto::Cause::from(cause).into(),
                reason,
                time: Some(timestamp(time)),
            }),
        }
    }
}

/// An abridged approval has no part of its subject and cannot be answered, so that no program says yes to a part.
pub fn whole_or_abridged(item: ReviewItem) -> proto::Approval {
    let whole = proto::Approval::from(item);
    if whole.encoded_len() <= LARGEST_LISTED {
        return whole;
    }
    let proto::Approval { id, state, risk, revision, votes, votes_needed, create_time, expire_time, .. } = whole;
    let reason = "This request is too large for a list. GetApproval gives all of it.".into();
    proto::Approval {
        id,
        state,
        risk,
        revision,
        votes,
        votes_needed,
        create_time,
        expire_time,
        reason,
        abridged: true,
        ..Default::default()
    }
}

/// The view of an approval that a client has received.
pub fn read_view(wire: proto::Approval) -> Result<View, Status> {
    let subject =
        match wire.subject.ok_or_else(|| invalid("the approval is of a kind that this askfirst does not know"))? {
            WireSubject::Call(call) => Subject::Call(read_call(&call, usize::MAX)?.into()),
            WireSubject::Plan(plan) => Subject::Plan(read_plan(plan, usize::MAX)?.into()),
            WireSubject::Question(question) => Subject::Question(read_question(question)?.into()),
        };
    let judged = |effect, risk, reason, arguments: String| -> Result<_, Status> {
        let effect = proto::Effect::read(effect, "effect")?.unwrap_or(Effect::Ask);
        let risk = proto::Risk::read(risk, "risk")?.unwrap_or(Risk::Critical);
        let arguments = (!arguments.is_empty()).then(|| arguments.into());
        Ok(Judgement { arguments, ..Judgement::new(effect, Cause::Rule, risk, reason) })
    };
    let steps = wire.steps.into_iter().map(|step| judged(step.effect, step.risk, step.reason, step.arguments_json));
    let judgement = Judgement {
        steps: steps.collect::<Result<_, _>>()?,
        fields: wire.fields.into_iter().map(read_field).collect::<Result<_, _>>()?,
        operations: Some(wire.operations.into_iter().map(Summary::Sentence).collect()),
        ask_reasons: wire.external.then_some(AskReason::External).into_iter().collect(),
        ..judged(0, wire.risk, wire.reason, wire.effective_arguments_json)?
    };
    let route = |proto::Route { name, reviewers, quorum, escalated, excludes_requester }| Route {
        excludes_requester,
        name: name.into(),
        reviewers,
        quorum: quorum as usize,
        escalated,
        ..Route::default()
    };
    let vote = |proto::Vote { reviewer, approved, reason, time, groups, uncounted }| Vote {
        is_uncounted: uncounted,
        groups,
        reviewer,
        approved,
        reason,
        time: read_time(time),
        ..Vote::default()
    };
    let outcome = wire.outcome.and_then(|proto::Outcome { verdict, cause, reason, time }| {
        let verdict = proto::Verdict::read(verdict, "verdict").ok()??;
        Some(Outcome { verdict, cause: proto::Cause::read(cause, "cause").ok()??, reason, time: read_time(time) })
    });
    let mut view = View::new(&Approval {
        id: wire.id,
        state: proto::ApprovalState::read(wire.state, "state")?.unwrap_or_default(),
        routes: wire.routes.into_iter().map(route).collect(),
        result: (!wire.result_json.is_empty()).then(|| wire.result_json.into()),
        revision: wire.revision,
        votes: wire.votes.into_iter().map(vote).collect(),
        edits: wire
            .edits
            .into_iter()
            .map(|it| Edit { reviewer: it.reviewer, revision: it.revision, time: read_time(it.time) })
            .collect(),
        refused_before: wire.refused_before.map(vote),
        outcome,
        ..Approval::new(subject, judgement, read_time(wire.create_time))
    });
    view.expire_time = read_time(wire.expire_time);
    (view.similar, view.released_by) = (wire.similar, wire.released_by);
    view.warn(wire.warning);
    Ok(view)
}

pub(super) fn read_time(time: Option<prost_types::Timestamp>) -> Timestamp {
    let since_epoch = time.and_then(|time| SystemTime::try_from(time).ok()?.duration_since(UNIX_EPOCH).ok());
    Timestamp(0) + since_epoch.unwrap_or_default()
}

pub fn read_query(agent: String, session: String, page_size: u32, page_token: &str) -> Result<Query, Status> {
    let after = if page_token.is_empty() { Ok(0) } else { page_token.parse() };
    let after = after.map_err(|_| invalid("`page_token` is not one that this service gave"))?;
    let size = if page_size == 0 { DEFAULT_PAGE } else { LARGEST_PAGE.min(page_size as usize) };
    Ok(Query { agent, session, after, size, ..Query::default() })
}

impl From<&Route> for proto::Route {
    fn from(route: &Route) -> Self {
        let (name, reviewers) = (route.name.to_string(), route.members().cloned().collect());
        Self {
            name,
            reviewers,
            quorum: count(route.quorum),
            escalated: route.escalated,
            excludes_requester: route.excludes_requester,
        }
    }
}

impl From<Vote> for proto::Vote {
    fn from(Vote { reviewer, approved, reason, time, groups, is_uncounted, .. }: Vote) -> Self {
        Self { groups, reviewer, approved, reason, time: Some(timestamp(time)), uncounted: is_uncounted }
    }
}

pub fn read_vote(request: proto::ResolveApprovalRequest) -> Result<NewVote, Status> {
    let proto::ResolveApprovalRequest { id, approve, reason, values_json, result_json, remember, patterns, revision } =
        request;
    let (remember, patterns) = (remember.map(read_terms).transpose()?, read_patterns(&patterns)?);
    Ok(NewVote { approval_id: id, approve, reason, values_json, result_json, remember, patterns, revision })
}

pub fn read_patterns(lines: &[String]) -> Result<Vec<Pattern>, Status> {
    lines.iter().map(|line| line.parse().map_err(|why: String| invalid(why))).collect()
}

pub fn read_terms(terms: proto::GrantTerms) -> Result<Terms, Status> {
    let proto::GrantTerms { any_arguments, any_session, lifetime, max_uses, similar, until_revoked } = terms;
    let lifetime = match (read_lifetime(lifetime)?, until_revoked) {
        (Some(_), true) => return Err(invalid("give a `lifetime` or `until_revoked`, not both")),
        (None, true) => Terms::UNTIL_REVOKED,
        (lifetime, false) => lifetime.unwrap_or(Terms::DEFAULT_LIFETIME),
    };
    Ok(Terms { any_arguments, any_session, lifetime, max_uses, similar })
}

pub fn read_grant(grant: proto::Grant, max_depth: usize) -> Result<NewGrant, Status> {
    let proto::Grant { tool, agent, session, arguments_json, user, workspace, .. } = grant;
    let terms = read_terms(grant.terms.unwrap_or_default())?;
    let pattern: Option<Pattern> =
        (!grant.pattern.is_empty()).then(|| grant.pattern.parse().map_err(|why: String| invalid(why))).transpose()?;
    let needs_tool = pattern.as_ref().is_none_or(Pattern::needs_tool);
    let call = if needs_tool {
        Call::new(tool.clone(), &arguments_json, max_depth).map_err(invalid)?
    } else {
        Call::default()
    };
    let has_record = !grant.reviewers.is_empty() || grant.uses != 0 || grant.expire_time.is_some();
    if has_record || !grant.id.is_empty() || !grant.folder.is_empty() {
        Err(invalid("the daemon sets a grant's `id`, `reviewers`, `uses`, `folder` and `expire_time`; leave them out"))
    } else if terms.any_session && !session.is_empty() {
        Err(invalid("give a `session` or `any_session`, not both"))
    } else if terms.any_arguments && !call.arguments.is_empty() {
        Err(invalid("give arguments or `any_arguments`, not both"))
    } else if call.tool.contains('*') {
        Err(invalid("a grant is for one tool, by its exact name; for a glob, write an allow rule"))
    } else if terms.similar != pattern.is_some() || terms.similar != workspace.starts_with('/') {
        Err(invalid("a `pattern`, an absolute `workspace` and `terms.similar` go together"))
    } else if terms.similar && (terms.any_arguments || !arguments_json.is_empty() || (!needs_tool && !tool.is_empty()))
    {
        Err(invalid("a grant with a `pattern` has no arguments, and a `tool` only for `read` or `host`"))
    } else {
        let call = Call { caller: Caller { agent, session, user, workspace, ..Caller::default() }, ..call };
        Ok(NewGrant { call, pattern, terms, rule_ids: grant.rule_ids.into_iter().map(Into::into).collect() })
    }
}

impl From<Grant> for proto::Grant {
    fn from(grant: Grant) -> Self {
        let (Terms { any_arguments, any_session, lifetime, max_uses, similar }, end) = (grant.terms, grant.ends());
        let (lifetime, until_revoked) = (end.and_then(|_| lifetime.try_into().ok()), end.is_none());
        Self {
            pattern: grant.pattern.map(String::from).unwrap_or_default(),
            workspace: grant.workspace,
            folder: grant.folder,
            id: grant.id,
            tool: grant.tool,
            agent: grant.agent,
            session: grant.session,
            arguments_json: match grant.arguments.len() {
                ..=LARGEST_GRANTED => grant.arguments,
                bytes => json!({CUT: format!("{bytes} bytes")}).to_string(),
            },
            terms: Some(proto::GrantTerms { any_arguments, any_session, lifetime, max_uses, similar, until_revoked }),
            user: grant.user,
            rule_ids: grant.rule_ids.iter().map(ToString::to_string).collect(),
            reviewers: grant.approvers.reviewers,
            uses: grant.uses,
            expire_time: end.map(timestamp),
        }
    }
}
