//! Translates between protobuf messages and the daemon's own types.

use tonic::Status;

use super::proto;
use crate::{
    call::{Call, Caller, Risk},
    gate::{CheckError, Decision, Verdict},
    policy::Cause,
    review::{Approval, ReviewError, State, Vote},
    time::Timestamp,
};

/// Maps variants of the same name onto a protobuf enum.
macro_rules! same_variants {
    ($own:ident => $wire:ident: $($variant:ident),+) => {
        impl From<$own> for proto::$wire {
            fn from(value: $own) -> Self {
                match value { $($own::$variant => Self::$variant),+ }
            }
        }
    };
    ($own:ident <=> $wire:ident: $($variant:ident),+) => {
        same_variants!($own => $wire: $($variant),+);

        impl proto::$wire {
            /// Nothing for the unspecified value. An unknown number is an error, not a default.
            pub fn read(number: i32, field: &str) -> Result<Option<$own>, Status> {
                match Self::try_from(number) {
                    Ok(Self::Unspecified) => Ok(None),
                    $(Ok(Self::$variant) => Ok(Some($own::$variant)),)+
                    Err(_) => Err(Status::invalid_argument(format!("`{field}` has the unknown value {number}"))),
                }
            }
        }
    };
}

same_variants!(Risk <=> Risk: Low, Medium, High, Critical);
same_variants!(State <=> ApprovalState: Pending, Approved, Refused, Expired, Cancelled);
same_variants!(Verdict => Verdict: Allow, Deny, Pending);
same_variants!(Cause => Cause: RiskTier, AllowedTool, BlockedTool, BlockedPattern, Rule, Limit, Unreadable, Requested,
    Approved, Refused, Expired, Cancelled, Unattended);

pub fn read_call(request: proto::CheckToolCallRequest, max_depth: usize) -> Result<Call, Status> {
    let proto::CheckToolCallRequest { agent, session, user, cwd, workspace, home, context, .. } = request;
    let bare = Call::new(request.tool, &request.arguments_json, max_depth);
    Ok(Call {
        server: request.server,
        caller: Caller { agent, session, user, cwd, workspace, home, context },
        min_risk: proto::Risk::read(request.min_risk, "min_risk")?,
        require_approval: request.require_approval,
        call_id: request.call_id,
        note: request.note,
        ..bare.map_err(|error| Status::invalid_argument(error.to_string()))?
    })
}

impl From<&Call> for proto::CheckToolCallRequest {
    fn from(call: &Call) -> Self {
        let Caller { agent, session, user, cwd, workspace, home, context } = call.caller.clone();
        Self {
            tool: call.tool.clone(),
            arguments_json: call.arguments_json(),
            agent,
            session,
            user,
            server: call.server.clone(),
            cwd,
            workspace,
            home,
            call_id: call.call_id.clone(),
            min_risk: call.min_risk.map(proto::Risk::from).unwrap_or_default().into(),
            require_approval: call.require_approval,
            wait: None,
            note: call.note.clone(),
            context,
        }
    }
}

impl From<Decision> for proto::CheckToolCallResponse {
    fn from(Decision { id, policy_version, answer }: Decision) -> Self {
        Self {
            verdict: proto::Verdict::from(answer.verdict).into(),
            cause: proto::Cause::from(answer.cause).into(),
            reason: answer.reason,
            risk: proto::Risk::from(answer.risk).into(),
            rule_ids: answer.rule_ids.iter().map(ToString::to_string).collect(),
            arguments_json: String::new(),
            result_json: String::new(),
            approval_id: answer.approval_id.unwrap_or_default(),
            decision_id: id,
            policy_version: policy_version.to_string(),
        }
    }
}

impl From<Approval> for proto::Approval {
    fn from(approval: Approval) -> Self {
        Self {
            state: proto::ApprovalState::from(approval.state).into(),
            subject: Some(proto::approval::Subject::Call(approval.call.as_ref().into())),
            risk: proto::Risk::from(approval.risk).into(),
            votes_needed: 1,
            create_time: Some(timestamp(approval.create_time)),
            expire_time: Some(timestamp(approval.expire_time())),
            collect_time: approval.collect_time.map(timestamp),
            effective_arguments_json: approval.call.arguments_json(),
            revision: 0,
            id: approval.id,
            reason: approval.reason,
            operations: approval.operations,
            votes: approval.votes.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<Vote> for proto::Vote {
    fn from(Vote { reviewer, approved, reason, time }: Vote) -> Self {
        Self { reviewer, approved, reason, time: Some(timestamp(time)) }
    }
}

pub fn timestamp(time: Timestamp) -> prost_types::Timestamp {
    std::time::SystemTime::from(time).into()
}

impl From<CheckError> for Status {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Backlog(_) => Self::resource_exhausted(error.to_string()),
            CheckError::Store(_) | CheckError::Audit(_) => Self::unavailable(error.to_string()),
        }
    }
}

impl From<ReviewError> for Status {
    fn from(error: ReviewError) -> Self {
        let message = error.to_string();
        match error {
            ReviewError::NotFound(_) => Self::not_found(message),
            ReviewError::Ended(_) => Self::failed_precondition(message),
            ReviewError::Stale(_) => Self::aborted(message),
            ReviewError::Invalid(_) => Self::invalid_argument(message),
            ReviewError::Store(_) | ReviewError::Audit(_) => Self::unavailable(message),
        }
    }
}
