//! GateService: what agents call.

use std::sync::Arc;

use prost::Message;
use tonic::{Request, Response, Status, metadata::MetadataMap};

use super::{
    deadline,
    observed::{Headers, status_name},
};
use crate::{
    api::{
        self, Reply, invalid,
        proto::{self, gate_service_server::GateService},
    },
    call::Subject,
    engine::{Engine, Error, run_blocking_if_large},
    model::{Decision, Principal, Verdict},
    policy::TokenHash,
    telemetry::Telemetry,
};

const MOST_DESCRIBED: usize = 10_000;

pub struct Agents {
    pub engine: Arc<Engine>,
    pub telemetry: Telemetry,
    /// Only tokens keep strangers off this listener.
    pub needs_token: bool,
}

impl Agents {
    fn principal(&self, agent: &str, metadata: &MetadataMap) -> Principal {
        Principal::Agent {
            name: agent.to_owned(),
            token: api::bearer(metadata.as_ref()).map(TokenHash::of),
            needs_token: self.needs_token,
        }
    }

    async fn check<T: Message + 'static, R: From<Decision>>(
        &self,
        method: &'static str,
        request: Request<T>,
        agent_and_wait: fn(&T) -> (&str, Option<prost_types::Duration>),
        read: fn(T, usize) -> Result<Subject, Status>,
    ) -> Reply<R> {
        let (metadata, _, request) = request.into_parts();
        let mut observation = self.telemetry.observe(method, &Headers(&metadata));
        let reply = async {
            let (agent, wait) = agent_and_wait(&request);
            let (principal, deadline) = (self.principal(agent, &metadata), deadline::of(wait, &metadata)?);
            let (bytes, depth) = (request.encoded_len(), self.engine.settings.max_json_depth);
            let read = move || read(request, depth).map_err(|status| Error::Invalid(status.message().into()));
            Ok(Response::new(self.engine.check(&principal, bytes, read, deadline, &mut observation).await?.into()))
        };
        let reply = reply.await;
        observation.status = status_name(&reply);
        reply
    }
}

#[tonic::async_trait]
impl GateService for Agents {
    async fn check_tool_call(
        &self,
        request: Request<proto::CheckToolCallRequest>,
    ) -> Reply<proto::CheckToolCallResponse> {
        let read = |request, depth| Ok(Subject::Call(api::read_call(request, depth)?.into()));
        self.check("askfirst.v1.GateService/CheckToolCall", request, |request| (&request.agent, request.wait), read)
            .await
    }

    async fn check_plan(&self, request: Request<proto::CheckPlanRequest>) -> Reply<proto::CheckPlanResponse> {
        let read = |request, depth| Ok(Subject::Plan(api::read_plan(request, depth)?.into()));
        self.check("askfirst.v1.GateService/CheckPlan", request, |request| (&request.agent, request.wait), read).await
    }

    async fn ask_human(&self, request: Request<proto::AskHumanRequest>) -> Reply<proto::AskHumanResponse> {
        let read = |request, _| Ok(Subject::Question(api::read_question(request)?.into()));
        self.check("askfirst.v1.GateService/AskHuman", request, |request| (&request.agent, request.wait), read).await
    }

    async fn check_content(&self, request: Request<proto::CheckContentRequest>) -> Reply<proto::CheckContentResponse> {
        let (metadata, _, request) = request.into_parts();
        let mut observation = self.telemetry.observe("askfirst.v1.GateService/CheckContent", &Headers(&metadata));
        let reply = async {
            let principal = self.principal(&request.agent, &metadata);
            // A stranger's text is not worth parsing.
            self.engine.admit_agent(&principal)?;
            let content = run_blocking_if_large(request.text.len(), move || api::read_content(request)).await??;
            let (decision_id, version, screening) = self.engine.screen(&principal, content, &mut observation).await?;
            Ok(Response::new(proto::CheckContentResponse {
                verdict: proto::Verdict::from(Verdict::from(&screening)).into(),
                text: screening.masked.unwrap_or_default(),
                reason: screening.reason,
                detected: screening.detected,
                rule_ids: screening.rule_ids.iter().map(ToString::to_string).collect(),
                decision_id,
                policy_version: version.to_string(),
            }))
        };
        let reply = reply.await;
        observation.status = status_name(&reply);
        reply
    }

    async fn describe_policy(
        &self,
        request: Request<proto::DescribePolicyRequest>,
    ) -> Reply<proto::DescribePolicyResponse> {
        let (metadata, _, request) = request.into_parts();
        let active = self.engine.admit_agent(&self.principal(&request.agent, &metadata))?.1;
        if request.tools.len() > MOST_DESCRIBED || request.tools.iter().any(|tool| tool.trim().is_empty()) {
            return Err(invalid(format!("`tools` takes at most {MOST_DESCRIBED} names, none of them empty")));
        }
        let description = run_blocking_if_large(request.encoded_len(), move || {
            let describe = |tool: String| {
                let (risk, effect) = active.describe(&request.agent, &tool);
                proto::ToolDescription {
                    always_denied: active.always_denies(&request.agent, &tool),
                    tool,
                    risk: proto::Risk::from(risk).into(),
                    effect: proto::Effect::from(effect).into(),
                }
            };
            proto::DescribePolicyResponse {
                policy_version: active.policy.version.to_string(),
                duties: active.duties(&request.agent).into_iter().map(|duty| proto::Duty::from(duty).into()).collect(),
                tools: request.tools.into_iter().map(describe).collect(),
            }
        });
        Ok(Response::new(description.await?))
    }

    async fn list_paths(&self, request: Request<proto::ListPathsRequest>) -> Reply<proto::ListPathsResponse> {
        let (metadata, _, request) = request.into_parts();
        let call = request.call.unwrap_or_default();
        let active = self.engine.admit_agent(&self.principal(&call.agent, &metadata))?.1;
        let (bytes, depth) = (call.encoded_len(), self.engine.settings.max_json_depth);
        let paths =
            run_blocking_if_large(bytes, move || api::read_call(call, depth).map(|call| active.policy.paths(&call)));
        Ok(Response::new(paths.await??.into()))
    }

    async fn report_outcome(
        &self,
        request: Request<proto::ReportOutcomeRequest>,
    ) -> Reply<proto::ReportOutcomeResponse> {
        let (metadata, _, proto::ReportOutcomeRequest { decision_id, agent, session, result }) = request.into_parts();
        let result = proto::RunResult::read(result, "result")?.ok_or_else(|| invalid("`result` is not set"))?;
        self.engine.report(&self.principal(&agent, &metadata), session, decision_id, result).await?;
        Ok(Response::new(proto::ReportOutcomeResponse {}))
    }

    async fn get_approval_state(
        &self,
        request: Request<proto::GetApprovalStateRequest>,
    ) -> Reply<proto::GetApprovalStateResponse> {
        let (metadata, _, proto::GetApprovalStateRequest { approval_id, agent, session }) = request.into_parts();
        let principal = self.principal(&agent, &metadata);
        Ok(Response::new(self.engine.own_approval(&principal, session, approval_id).await?.into()))
    }

    async fn clear_approvals(
        &self,
        request: Request<proto::ClearApprovalsRequest>,
    ) -> Reply<proto::ClearApprovalsResponse> {
        let (metadata, _, proto::ClearApprovalsRequest { agent, session, approval_id }) = request.into_parts();
        let id = Some(approval_id).filter(|id| !id.is_empty());
        let cleared = self.engine.clear(&self.principal(&agent, &metadata), session, id).await?;
        Ok(Response::new(proto::ClearApprovalsResponse {
            grants_dropped: api::count(cleared.grants_dropped),
            approvals_cancelled: api::count(cleared.approvals_cancelled),
        }))
    }
}
