//! The messages of gate.proto.

use tonic::Status;

use super::{count, invalid, proto, timestamp};
use crate::{
    call::{Call, Caller, Choice, Field, Finding, Handover, Link, Plan, PlanStep, Question, canonical, check_fields},
    model::{Approval, Decision, State, Verdict},
    policy::{Judgement, Look},
};

const MOST_OPEN_ARGUMENTS: usize = 100;
const LONGEST_REQUEST_ID: usize = 128;

pub fn read_call(request: &proto::CheckToolCallRequest, max_depth: usize) -> Result<Call, Status> {
    if request.request_id.len() > LONGEST_REQUEST_ID {
        return Err(invalid(format!("`request_id` may be at most {LONGEST_REQUEST_ID} bytes long")));
    }
    let bare = Call::new(request.tool.clone(), &request.arguments_json, max_depth);
    let proto::CheckToolCallRequest { agent, session, user, cwd, workspace, home, context, .. } = request;
    let [agent, session, user, cwd, workspace, home] = [agent, session, user, cwd, workspace, home].map(String::clone);
    Ok(Call {
        server: request.server.clone(),
        caller: Caller { agent, session, user, cwd, workspace, home, context: context.clone() },
        min_risk: proto::Risk::read(request.min_risk, "min_risk")?,
        require_approval: request.require_approval,
        call_id: request.call_id.clone(),
        note: request.note.clone(),
        request_id: request.request_id.clone(),
        links: request.links.iter().cloned().map(|proto::Link { path, target }| Link { path, target }).collect(),
        can_ask_in_host: request.can_ask_in_host,
        withdraws_on_cancel: request.withdraw_on_cancel,
        handover: request.handover.clone().map(|proto::Handover { id, arguments_json }| {
            if arguments_json.is_empty() { Handover::First { id } } else { Handover::Second { id, arguments_json } }
        }),
        findings: request.findings.iter().cloned().map(Finding::from).collect(),
        ..bare.map_err(invalid)?
    })
}

pub fn read_plan(request: proto::CheckPlanRequest, max_depth: usize) -> Result<Plan, Status> {
    let proto::CheckPlanRequest { title, steps, agent, session, user, cwd, workspace, home, context, wait: _ } =
        request;
    if steps.is_empty() {
        return Err(invalid("the plan has no steps"));
    }
    let read = |(number, step)| read_step(step, max_depth).map_err(|cause| invalid(format!("step {number}: {cause}")));
    let steps = (1_usize..).zip(steps).map(read).collect::<Result<_, _>>()?;
    Ok(Plan { title, steps, caller: Caller { agent, session, user, cwd, workspace, home, context } })
}

fn read_step(step: proto::PlanStep, max_depth: usize) -> Result<PlanStep, String> {
    let proto::PlanStep { description, tool, server, arguments_json, open_arguments: mut open } = step;
    if tool.is_empty() {
        let is_prose = server.is_empty() && open.is_empty() && matches!(arguments_json.trim(), "" | "{}");
        let prose = PlanStep { description, tool, server, arguments: Default::default(), open };
        return is_prose.then_some(prose).ok_or_else(|| "it has a server or arguments, and no `tool`".to_owned());
    }
    if open.len() > MOST_OPEN_ARGUMENTS {
        return Err(format!("it has more than {MOST_OPEN_ARGUMENTS} open arguments"));
    }
    let Call { tool, mut arguments, .. } = Call::new(tool, &arguments_json, max_depth).map_err(|it| it.to_string())?;
    open.sort();
    open.dedup();
    // A reviewer must not be shown a value that does not bind the call.
    arguments.retain(|name, _| !open.contains(name));
    Ok(PlanStep { description, tool, server, arguments, open })
}

pub fn read_question(request: proto::AskHumanRequest) -> Result<Question, Status> {
    let proto::AskHumanRequest { prompt, fields, agent, session, user, route, wait: _ } = request;
    if prompt.trim().is_empty() {
        return Err(invalid("`prompt` is empty; say what the person is asked"));
    }
    let mut fields: Vec<_> = fields.into_iter().map(read_field).collect::<Result<_, _>>()?;
    if fields.is_empty() {
        fields.push(Field { name: "answer".into(), ..Field::default() });
    }
    check_fields(&fields).map_err(invalid)?;
    Ok(Question { prompt, fields, route, caller: Caller { agent, session, user, ..Caller::default() } })
}

pub fn read_field(
    proto::Field { name, r#type, description, choices, optional }: proto::Field,
) -> Result<Field, Status> {
    let kind = proto::FieldType::read(r#type, "type")?.unwrap_or_default();
    let choices = choices.into_iter().map(|proto::Choice { label, description }| Choice { label, description });
    Ok(Field { name, kind, description, choices: choices.collect(), optional })
}

impl From<&Field> for proto::Field {
    fn from(field: &Field) -> Self {
        let Field { name, kind, description, choices, optional } = field.clone();
        let choices = choices.into_iter().map(|Choice { label, description }| proto::Choice { label, description });
        Self { name, r#type: proto::FieldType::from(kind).into(), description, choices: choices.collect(), optional }
    }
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
            links: call.links.iter().cloned().map(|Link { path, target }| proto::Link { path, target }).collect(),
            can_ask_in_host: call.can_ask_in_host,
            withdraw_on_cancel: false,
            handover: None,
            request_id: String::new(),
            findings: call.findings.iter().cloned().map(proto::Finding::from).collect(),
            context,
        }
    }
}

impl From<&Plan> for proto::CheckPlanRequest {
    fn from(plan: &Plan) -> Self {
        let Caller { agent, session, user, cwd, workspace, home, context } = plan.caller.clone();
        let step = |step: &PlanStep| proto::PlanStep {
            description: step.description.clone(),
            tool: step.tool.clone(),
            server: step.server.clone(),
            arguments_json: if step.tool.is_empty() { String::new() } else { canonical(&step.arguments) },
            open_arguments: step.open.clone(),
        };
        let (title, steps) = (plan.title.clone(), plan.steps.iter().map(step).collect());
        Self { title, steps, agent, session, user, cwd, workspace, home, wait: None, context }
    }
}

impl From<&Question> for proto::AskHumanRequest {
    fn from(Question { prompt, fields, route, caller }: &Question) -> Self {
        let Caller { agent, session, user, .. } = caller.clone();
        let fields = fields.iter().map(Into::into).collect();
        Self { prompt: prompt.clone(), fields, agent, session, user, route: route.clone(), wait: None }
    }
}

impl From<&Judgement> for proto::StepJudgement {
    fn from(step: &Judgement) -> Self {
        let (effect, risk) = (proto::Effect::from(step.effect).into(), proto::Risk::from(step.risk).into());
        let arguments_json = step.arguments.as_deref().unwrap_or_default().to_owned();
        Self { effect, risk, reason: step.reason.clone(), arguments_json }
    }
}

impl From<Decision> for proto::CheckToolCallResponse {
    fn from(decision: Decision) -> Self {
        let arguments =
            decision.arguments.filter(|_| matches!(decision.verdict, Verdict::AllowChanged | Verdict::AskInHost));
        Self {
            verdict: proto::Verdict::from(decision.verdict).into(),
            cause: proto::Cause::from(decision.cause).into(),
            reason: decision.reason,
            risk: proto::Risk::from(decision.risk).into(),
            rule_ids: decision.rule_ids.iter().map(ToString::to_string).collect(),
            arguments_json: arguments.as_deref().unwrap_or_default().to_owned(),
            result_json: decision.result.as_deref().unwrap_or_default().to_owned(),
            approval_id: decision.approval_id.unwrap_or_default(),
            decision_id: decision.id,
            policy_version: decision.policy_version.to_string(),
        }
    }
}

impl From<Decision> for proto::CheckPlanResponse {
    fn from(decision: Decision) -> Self {
        let steps = decision.steps.iter().map(Into::into).collect();
        let proto::CheckToolCallResponse { verdict, cause, reason, approval_id, decision_id, policy_version, .. } =
            decision.into();
        Self { verdict, cause, reason, steps, approval_id, decision_id, policy_version }
    }
}

impl From<Decision> for proto::AskHumanResponse {
    fn from(decision: Decision) -> Self {
        let proto::CheckToolCallResponse { verdict, cause, reason, result_json, approval_id, .. } = decision.into();
        Self { verdict, cause, reason, answers_json: result_json, approval_id }
    }
}

impl From<Approval> for proto::GetApprovalStateResponse {
    fn from(approval: Approval) -> Self {
        let denial = approval.outcome.as_ref().filter(|outcome| outcome.verdict == Verdict::Deny);
        let end = if approval.state == State::Pending { Some(approval.expire_time()) } else { approval.lapse_time() };
        Self {
            state: approval.state.to_string(),
            is_open: approval.is_open(),
            reason: denial.map(|outcome| outcome.reason.clone()).unwrap_or_default(),
            votes: count(approval.votes.iter().filter(|vote| vote.approved && !vote.is_uncounted).count()),
            votes_needed: count(approval.votes_needed()),
            expire_time: end.filter(|_| approval.is_open()).map(timestamp),
        }
    }
}

impl From<proto::Finding> for Finding {
    fn from(proto::Finding { look_id, files, complete }: proto::Finding) -> Self {
        Self { look_id, files, complete }
    }
}

impl From<Finding> for proto::Finding {
    fn from(Finding { look_id, files, complete }: Finding) -> Self {
        Self { look_id, files, complete }
    }
}

impl From<(Vec<String>, Vec<Look>)> for proto::ListPathsResponse {
    fn from((paths, looks): (Vec<String>, Vec<Look>)) -> Self {
        let message = |look: Look| proto::Look {
            id: look.id(),
            folder: look.folder,
            depth: look.depth.unwrap_or_default(),
            opened: look.opened,
            protected: look.protected,
            texts: look.traversal.texts,
            follows_links: look.traversal.follows_links,
            skips_hidden: look.traversal.skips_hidden,
            skips_ignored: look.traversal.skips_ignored,
        };
        Self { paths, looks: looks.into_iter().map(message).collect() }
    }
}
