//! The messages of review.proto.

use tonic::Status;

use super::{count, invalid, proto, read_lifetime, timestamp};
use crate::{
    call::{Call, Caller, Subject},
    policy::{Reviewers, Route},
    review::{Approval, Ballot, Grant, Terms, Vote},
};

/// As `reader` sees it.
pub fn approval(approval: Approval, reader: &str, reviewers: &Reviewers) -> proto::Approval {
    use proto::approval::Subject as Wire;
    let asked = &approval.judgement;
    let sent = || approval.subject.call().map(|call| call.arguments_json()).unwrap_or_default();
    proto::Approval {
        state: proto::ApprovalState::from(approval.state).into(),
        subject: Some(match &approval.subject {
            Subject::Call(call) => Wire::Call(call.as_ref().into()),
            Subject::Plan(plan) => Wire::Plan(plan.as_ref().into()),
            Subject::Question(question) => Wire::Question(question.as_ref().into()),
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
        can_answer: approval.can_be_answered_by(reader, reviewers),
        warning: asked.warning().unwrap_or_default(),
        id: approval.id,
        reason: approval.judgement.reason,
        operations: approval.judgement.operations.unwrap_or_default(),
        votes: approval.votes.into_iter().map(Into::into).collect(),
    }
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

pub fn read_ballot(request: proto::ResolveApprovalRequest) -> Result<Ballot, Status> {
    let proto::ResolveApprovalRequest { id, approve, reason, values_json, result_json, remember, revision } = request;
    let remember = remember.map(read_terms).transpose()?;
    Ok(Ballot { approval_id: id, approve, reason, values_json, result_json, remember, revision })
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
