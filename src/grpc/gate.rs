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
    call::{Call, JsonLimits, Subject},
    engine::{self, Engine, Error, in_turn},
    model::{Decision, Principal, Verdict},
    policy::{Content, TokenHash},
    telemetry::Telemetry,
};

const MOST_DESCRIBED: usize = 10_000;
/// Content may have so many times the values of a call, since it is never stored or shown.
const CONTENT_FACTOR: usize = 5;

type Read<M, T> = fn(&M, JsonLimits) -> Result<T, Error>;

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

    /// This is no `async fn`, whose future would keep copies of the request for as long as the call waits.
    fn check<M: Message + 'static, R: From<Decision>>(
        &self,
        method: &'static str,
        request: Request<M>,
        agent_and_wait: fn(&M) -> (&str, Option<prost_types::Duration>),
        read: Read<M, Subject>,
    ) -> impl Future<Output = Reply<R>> {
        let (metadata, _, message) = request.into_parts();
        let mut observation = self.telemetry.observe(method, &Headers(&metadata));
        let (agent, wait) = agent_and_wait(&message);
        let (principal, deadline) = (self.principal(agent, &metadata), deadline::of(wait, &metadata));
        let limits = self.engine.settings.json;
        let request = engine::Request { bytes: message.encoded_len(), read: Arc::new(move || read(&message, limits)) };
        async move {
            let decision = match deadline {
                Ok(deadline) => {
                    self.engine.check(&principal, request, deadline, &mut observation).await.map_err(Into::into)
                }
                Err(status) => Err(status),
            };
            let reply = decision.map(|decision| Response::new(decision.into()));
            observation.status = status_name(&reply);
            drop(observation);
            reply
        }
    }
}

fn unreadable(status: Status) -> Error {
    Error::Invalid(status.message().into())
}

fn read_call(call: &proto::CheckToolCallRequest, limits: JsonLimits) -> Result<Call, Error> {
    let handed_over = call.handover.as_ref().map(|handover| &handover.arguments_json);
    limits.admit([&call.arguments_json])?;
    limits.admit(handed_over)?;
    limits.admit_other_text(call.encoded_len() - call.arguments_json.len() - handed_over.map_or(0, String::len))?;
    api::read_call(call, limits.depth).map_err(unreadable)
}

fn read_plan(plan: &proto::CheckPlanRequest, limits: JsonLimits) -> Result<Subject, Error> {
    let arguments = plan.steps.iter().map(|step| &step.arguments_json);
    limits.admit(arguments.clone())?;
    limits.admit_other_text(plan.encoded_len() - arguments.map(String::len).sum::<usize>())?;
    Ok(Subject::Plan(api::read_plan(plan.clone(), limits.depth).map_err(unreadable)?.into()))
}

fn read_question(question: &proto::AskHumanRequest, limits: JsonLimits) -> Result<Subject, Error> {
    limits.admit_other_text(question.encoded_len())?;
    Ok(Subject::Question(api::read_question(question.clone()).map_err(unreadable)?.into()))
}

fn read_content(
    content: &proto::CheckContentRequest,
    text: &Arc<String>,
    limits: JsonLimits,
) -> Result<Content, Error> {
    let limits = JsonLimits { parsed_bytes: limits.parsed_bytes.saturating_mul(CONTENT_FACTOR), ..limits };
    limits.admit(content.is_json.then_some(&**text))?;
    api::read_content(content, text.clone()).map_err(unreadable)
}

#[tonic::async_trait]
impl GateService for Agents {
    async fn check_tool_call(
        &self,
        request: Request<proto::CheckToolCallRequest>,
    ) -> Reply<proto::CheckToolCallResponse> {
        let read = |call: &_, limits| Ok(Subject::Call(read_call(call, limits)?.into()));
        self.check("askfirst.v1.GateService/CheckToolCall", request, |request| (&request.agent, request.wait), read)
            .await
    }

    async fn check_plan(&self, request: Request<proto::CheckPlanRequest>) -> Reply<proto::CheckPlanResponse> {
        self.check("askfirst.v1.GateService/CheckPlan", request, |request| (&request.agent, request.wait), read_plan)
            .await
    }

    async fn ask_human(&self, request: Request<proto::AskHumanRequest>) -> Reply<proto::AskHumanResponse> {
        self.check("askfirst.v1.GateService/AskHuman", request, |request| (&request.agent, request.wait), read_question)
            .await
    }

    async fn check_content(&self, request: Request<proto::CheckContentRequest>) -> Reply<proto::CheckContentResponse> {
        let (metadata, _, mut request) = request.into_parts();
        let mut observation = self.telemetry.observe("askfirst.v1.GateService/CheckContent", &Headers(&metadata));
        let reply = async {
            let principal = self.principal(&request.agent, &metadata);
            let (bytes, limits) = (request.encoded_len(), self.engine.settings.json);
            // The text is shared and not copied at each reading, since it may be large.
            let text = Arc::new(std::mem::take(&mut request.text));
            let content = engine::Request { bytes, read: Arc::new(move || read_content(&request, &text, limits)) };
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
        let description = in_turn(request.encoded_len(), move || {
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
                tools: request.tools.iter().cloned().map(describe).collect(),
            }
        });
        Ok(Response::new(description.await?))
    }

    async fn list_paths(&self, request: Request<proto::ListPathsRequest>) -> Reply<proto::ListPathsResponse> {
        let (metadata, _, request) = request.into_parts();
        let call = request.call.unwrap_or_default();
        let active = self.engine.admit_agent(&self.principal(&call.agent, &metadata))?.1;
        let limits = self.engine.settings.json;
        let paths =
            in_turn(call.encoded_len(), move || read_call(&call, limits).map(|call| active.policy.paths(&call)));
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
        Ok(Response::new(self.engine.own_approval(&principal, session, approval_id).await?))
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
