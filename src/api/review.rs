//! The messages of review.proto.

use std::time::{SystemTime, UNIX_EPOCH};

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
    engine::ReviewItem,
    model::{Approval, Edit, Grant, NewVote, Outcome, Terms, Vote, view::View},
    operation::Summary,
    policy::{AskReason, Cause, Effect, Judgement, Route},
    store::Query,
    time::Timestamp,
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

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

/// The view of an approval that a client has received.
pub fn read_view(wire: proto::Approval) -> Result<View, Status> {
    let subject =
        match wire.subject.ok_or_else(|| invalid("the approval is of a kind that this askfirst does not know"))? {
            WireSubject::Call(call) => Subject::Call(read_call(call, usize::MAX)?.into()),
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
    let route = |proto::Route { name, reviewers, quorum, escalated }| Route {
        name: name.into(),
        reviewers,
        quorum: quorum as usize,
        escalated,
        ..Route::default()
    };
    let vote = |proto::Vote { reviewer, approved, reason, time }| Vote {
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
        outcome,
        ..Approval::new(subject, judgement, read_time(wire.create_time))
    });
    view.expire_time = read_time(wire.expire_time);
    view.warn(wire.warning);
    Ok(view)
}

fn read_time(time: Option<prost_types::Timestamp>) -> Timestamp {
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
        Self { name, reviewers, quorum: count(route.quorum), escalated: route.escalated }
    }
}

impl From<Vote> for proto::Vote {
    fn from(Vote { reviewer, approved, reason, time, .. }: Vote) -> Self {
        Self { reviewer, approved, reason, time: Some(timestamp(time)) }
    }
}

pub fn read_vote(request: proto::ResolveApprovalRequest) -> Result<NewVote, Status> {
    let proto::ResolveApprovalRequest { id, approve, reason, values_json, result_json, remember, revision } = request;
    let remember = remember.map(read_terms).transpose()?;
    Ok(NewVote { approval_id: id, approve, reason, values_json, result_json, remember, revision })
}

fn read_terms(
    proto::GrantTerms { any_arguments, any_session, lifetime, max_uses }: proto::GrantTerms,
) -> Result<Terms, Status> {
    let lifetime = read_lifetime(lifetime)?.unwrap_or(Terms::DEFAULT_LIFETIME);
    Ok(Terms { any_arguments, any_session, lifetime, max_uses })
}

/// A call that the grant is to let through, and its terms.
pub fn read_grant(grant: proto::Grant, max_depth: usize) -> Result<(Call, Terms), Status> {
    let proto::Grant { id, tool, agent, session, arguments_json, terms, user, reviewers, uses, expire_time, .. } =
        grant;
    let terms = read_terms(terms.unwrap_or_default())?;
    let call = Call::new(tool, &arguments_json, max_depth).map_err(invalid)?;
    if !id.is_empty() || !reviewers.is_empty() || uses != 0 || expire_time.is_some() {
        Err(invalid("the daemon sets a grant's `id`, `reviewers`, `uses` and `expire_time`; leave them out"))
    } else if terms.any_session && !session.is_empty() {
        Err(invalid("give a `session` or `any_session`, not both"))
    } else if terms.any_arguments && !call.arguments.is_empty() {
        Err(invalid("give arguments or `any_arguments`, not both"))
    } else if call.tool.contains('*') {
        Err(invalid("a grant is for one tool, by its exact name; for a glob, write an allow rule"))
    } else {
        Ok((Call { caller: Caller { agent, session, user, ..Caller::default() }, ..call }, terms))
    }
}

impl From<Grant> for proto::Grant {
    fn from(grant: Grant) -> Self {
        let Terms { any_arguments, any_session, lifetime, max_uses } = grant.terms;
        Self {
            id: grant.id,
            tool: grant.tool,
            agent: grant.agent,
            session: grant.session,
            arguments_json: grant.arguments,
            terms: Some(proto::GrantTerms { any_arguments, any_session, lifetime: lifetime.try_into().ok(), max_uses }),
            user: grant.user,
            rule_ids: grant.rule_ids.iter().map(ToString::to_string).collect(),
            reviewers: grant.approvers.reviewers,
            uses: grant.uses,
            expire_time: Some(timestamp(grant.expire_time)),
        }
    }
}
