//! GateService: what agents call.

use prost::Message;
use tonic::{Request, Response, Status, metadata::MetadataMap};

use super::{
    auth, deadline,
    observed::{Headers, status_name},
};
use crate::api::proto::{self, gate_service_server::GateService};
use crate::api::{self, Reply, invalid};

use crate::{
    call::Subject,
    gate::{CheckError, Decision, Gate, Judged, Verdict, aside, screen},
    policy::ActivePolicy,
    review::Clearing,
    telemetry::Telemetry,
    text::quoted,
};

/// Larger requests are read and judged on another thread, where they hold up no other check.
const QUICK_BYTES: usize = 16 << 10;
const MOST_DESCRIBED: usize = 10_000;

pub struct Agents {
    pub gate: Gate,
    pub telemetry: Telemetry,
    /// Only tokens keep strangers off this listener, so an agent that has none is refused.
    pub needs_token: bool,
}

impl Agents {
    fn admit(&self, agent: &str, metadata: &MetadataMap) -> Result<ActivePolicy, Status> {
        let active = self.gate.desk.active_policy();
        auth::check_agent(&active.policy, agent, metadata, self.needs_token)?;
        Ok(active)
    }

    async fn check<T: Message + 'static, R: From<Decision>>(
        &self,
        method: &'static str,
        request: Request<T>,
        agent_and_wait: fn(&T) -> (&str, Option<prost_types::Duration>),
        read: fn(T, &ActivePolicy, usize) -> Result<Subject, Status>,
    ) -> Reply<R> {
        let (metadata, _, request) = request.into_parts();
        let mut observation = self.telemetry.observe(method, &Headers(&metadata));
        let reply = async {
            let (agent, wait) = agent_and_wait(&request);
            let active = self.admit(agent, &metadata)?;
            let deadline = deadline::of(wait, &metadata)?;
            let (bytes, max_depth) = (request.encoded_len(), self.gate.desk.limits.depth);
            let judge = move || Ok(Judged::new(read(request, &active, max_depth)?, active));
            let judged = aside_if_large(bytes, judge).await?;
            observation.concerns(&judged.subject);
            let decision = self.gate.check(judged, deadline, &mut observation).await;
            let decision = decision.inspect_err(|error| self.telemetry.metrics.failed(error.into()))?;
            observation.decided(&decision);
            Ok(Response::new(decision.into()))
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
        let read = |request, _: &ActivePolicy, depth| Ok(Subject::Call(api::read_call(request, depth)?.into()));
        self.check("askfirst.v1.GateService/CheckToolCall", request, |request| (&request.agent, request.wait), read)
            .await
    }

    async fn check_plan(&self, request: Request<proto::CheckPlanRequest>) -> Reply<proto::CheckPlanResponse> {
        let read = |request, _: &ActivePolicy, depth| Ok(Subject::Plan(api::read_plan(request, depth)?.into()));
        self.check("askfirst.v1.GateService/CheckPlan", request, |request| (&request.agent, request.wait), read).await
    }

    async fn check_content(&self, request: Request<proto::CheckContentRequest>) -> Reply<proto::CheckContentResponse> {
        let (metadata, _, request) = request.into_parts();
        let mut observation = self.telemetry.observe("askfirst.v1.GateService/CheckContent", &Headers(&metadata));
        let reply = async {
            let (active, desk) = (self.admit(&request.agent, &metadata)?, self.gate.desk.clone());
            let (content, policy_version) =
                (api::read_content(request, desk.limits.depth)?, active.policy.version.to_string());
            observation.comes_from(&content.source);
            let screened = aside_if_large(content.text.len(), move || Ok(screen(&desk, &active, &content))).await?;
            let (decision_id, screening) = screened.inspect_err(|error| self.telemetry.metrics.failed(error.into()))?;
            observation.screened(&decision_id, &policy_version, &screening);
            Ok(Response::new(proto::CheckContentResponse {
                verdict: proto::Verdict::from(Verdict::from(&screening)).into(),
                text: screening.masked.unwrap_or_default(),
                reason: screening.reason,
                detected: screening.detected,
                rule_ids: screening.rule_ids.iter().map(ToString::to_string).collect(),
                decision_id,
                policy_version,
            }))
        };
        let reply = reply.await;
        observation.status = status_name(&reply);
        reply
    }

    async fn ask_human(&self, request: Request<proto::AskHumanRequest>) -> Reply<proto::AskHumanResponse> {
        let read = |request: proto::AskHumanRequest, active: &ActivePolicy, _| {
            if !active.policy.routes.has(&request.route) {
                return Err(invalid(format!("the policy has no route {}", quoted(&request.route))));
            }
            Ok(Subject::Question(api::read_question(request)?.into()))
        };
        self.check("askfirst.v1.GateService/AskHuman", request, |request| (&request.agent, request.wait), read).await
    }

    async fn describe_policy(
        &self,
        request: Request<proto::DescribePolicyRequest>,
    ) -> Reply<proto::DescribePolicyResponse> {
        let (metadata, _, request) = request.into_parts();
        let active = self.admit(&request.agent, &metadata)?;
        if request.tools.len() > MOST_DESCRIBED || request.tools.iter().any(|tool| tool.trim().is_empty()) {
            return Err(invalid(format!("`tools` takes at most {MOST_DESCRIBED} names, none of them empty")));
        }
        let description = aside_if_large(request.encoded_len(), move || {
            let describe = |tool: String| {
                let (risk, effect) = active.describe(&request.agent, &tool);
                proto::ToolDescription {
                    tool,
                    risk: proto::Risk::from(risk).into(),
                    effect: proto::Effect::from(effect).into(),
                }
            };
            Ok(proto::DescribePolicyResponse {
                policy_version: active.policy.version.to_string(),
                duties: active.duties(&request.agent).into_iter().map(|duty| proto::Duty::from(duty).into()).collect(),
                tools: request.tools.into_iter().map(describe).collect(),
            })
        });
        Ok(Response::new(description.await?))
    }

    async fn list_paths(&self, request: Request<proto::ListPathsRequest>) -> Reply<proto::ListPathsResponse> {
        let (metadata, _, request) = request.into_parts();
        let call = request.call.unwrap_or_default();
        let (active, depth) = (self.admit(&call.agent, &metadata)?, self.gate.desk.limits.depth);
        let paths = aside_if_large(call.encoded_len(), move || Ok(active.policy.paths(&api::read_call(call, depth)?)));
        Ok(Response::new(proto::ListPathsResponse { paths: paths.await? }))
    }

    async fn clear_approvals(
        &self,
        request: Request<proto::ClearApprovalsRequest>,
    ) -> Reply<proto::ClearApprovalsResponse> {
        let (metadata, _, proto::ClearApprovalsRequest { agent, session, approval_id }) = request.into_parts();
        self.admit(&agent, &metadata)?;
        let clearing = if approval_id.is_empty() { Clearing::Session } else { Clearing::Approval(approval_id) };
        let cleared = self.gate.desk.clear(agent, session, clearing).await?;
        Ok(Response::new(proto::ClearApprovalsResponse {
            grants_dropped: api::count(cleared.grants_dropped),
            approvals_cancelled: api::count(cleared.approvals_cancelled),
        }))
    }
}

async fn aside_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, Status> + Send + 'static,
) -> Result<T, Status> {
    if bytes <= QUICK_BYTES {
        return work();
    }
    aside(work).await.map_err(CheckError::from)?
}
