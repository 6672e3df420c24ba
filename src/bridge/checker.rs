//! Asks the daemon about a call, and waits for a person. It fails unless it can do all the policy's duties.

use std::time::Duration;

use anyhow::{anyhow, bail};
use tokio::time::{Instant, sleep, timeout};
use tonic::{Code, Request, Response, Status};

use super::disk;
use crate::{
    api::client::Client,
    api::proto::{self, Cause, CheckToolCallRequest, Duty, RunResult, Verdict},
};

pub(super) const LONGEST_REPLY: Duration = Duration::from_secs(4);
/// A daemon that is gone for longer is not restarting.
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);
/// A report that is late holds up nothing for longer.
const LONGEST_REPORT: Duration = Duration::from_secs(1);
const BETWEEN_TRIES: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Input,
    Output,
    Result,
}

#[derive(Clone)]
pub struct Checker {
    pub client: Client,
    /// Error messages call this bridge by this name.
    pub name: String,
    pub screens_results: bool,
    /// The tool works on this machine's files, so a look at the disk shows what it would find.
    pub shares_files: bool,
    /// A hook in the same host may have checked the call already. Over a network, any client could pose as that hook.
    pub may_follow_hook: bool,
    /// The operator has chosen to go without the guards of these stages.
    pub skipped: Vec<Stage>,
    pub wait: Duration,
}

/// An instruction tells a bridge what to do with a call.
pub enum Instruction {
    Run(Permit),
    /// The call may run once the host's own user has agreed. They are shown this reason.
    Ask(Permit, String),
    /// A person did the work, and this is its result as JSON.
    Handled(String),
    /// The call must not run, and the model is told this reason.
    Block(String),
}

#[derive(Clone)]
pub struct Permit {
    /// The call runs with these arguments, which may differ from those that were sent.
    pub arguments: String,
    pub is_changed: bool,
    pub has_waited: bool,
    pub cause: Cause,
    pub has_result_guards: bool,
    pub policy_version: String,
    pub decision_id: String,
}

impl Checker {
    /// Fails if the policy needs something that cannot be done here.
    pub async fn describe(&self, agent: &str, tools: Vec<String>) -> anyhow::Result<proto::DescribePolicyResponse> {
        let request = proto::DescribePolicyRequest { agent: agent.into(), tools };
        let description = self.soon(self.client.gate().describe_policy(request)).await?;
        for duty in &description.duties {
            let stage = match Duty::try_from(*duty) {
                Ok(Duty::ApplyChangedArguments | Duty::UseHandledResults) => continue,
                Ok(Duty::CheckResults) if self.screens_results => continue,
                Ok(Duty::CheckResults) => Stage::Result,
                Ok(Duty::CheckInput) => Stage::Input,
                Ok(Duty::CheckOutput) => Stage::Output,
                _ => bail!("the policy has a duty that this askfirst does not know; upgrade it"),
            };
            if !self.skipped.contains(&stage) {
                bail!(
                    "the policy has a guard on `{stage}`, which {} cannot apply; limit the guard to other `agents`, \
                     or go without it by passing --skip-guards {stage}",
                    self.name
                );
            }
        }
        Ok(description)
    }

    /// `on_asked` gets the approval's id once a person is being waited for.
    pub async fn check(
        &self,
        call: CheckToolCallRequest,
        traceparent: Option<&str>,
        mut on_asked: impl FnMut(&str),
    ) -> anyhow::Result<Instruction> {
        let deadline = Instant::now() + self.wait;
        // The version is read first, so that a reload during the look shows.
        let mut description = self.describe(&call.agent, vec![]).await?;
        let call = CheckToolCallRequest { request_id: uuid::Uuid::new_v4().to_string(), ..self.look(call).await? };
        let send = async |wait: Duration| {
            let mut request = Request::new(CheckToolCallRequest { wait: wait.try_into().ok(), ..call.clone() });
            if let Some(header) = traceparent.and_then(|text| text.parse().ok()) {
                request.metadata_mut().insert("traceparent", header);
            }
            within(wait + LONGEST_REPLY, self.client.gate().check_tool_call(request)).await
        };
        // The request's id makes it safe to ask again after a reply that was lost.
        let first = match send(Duration::ZERO).await {
            Err(status) if is_outage(&status) => send(Duration::ZERO).await,
            first => first,
        };
        let mut answer = first.map_err(|status| anyhow!(self.client.explain(&status)))?;
        let waits = answer.verdict() == Verdict::Pending;
        let mut outage: Option<Instant> = None;
        while answer.verdict() == Verdict::Pending && Instant::now() < deadline {
            on_asked(&answer.approval_id);
            match send(deadline.saturating_duration_since(Instant::now())).await {
                Ok(later) => (answer, outage) = (later, None),
                // The daemon may be restarting, and it keeps the approval.
                Err(status)
                    if is_outage(&status) && outage.get_or_insert_with(Instant::now).elapsed() < LONGEST_OUTAGE => {}
                Err(status) => bail!(self.client.explain(&status)),
            }
            if answer.verdict() == Verdict::Pending {
                sleep(BETWEEN_TRIES.min(deadline.saturating_duration_since(Instant::now()))).await;
            }
        }
        let is_changed = match answer.verdict() {
            Verdict::Allow => false,
            Verdict::AllowChanged => true,
            Verdict::AskInHost => !answer.arguments_json.is_empty(),
            Verdict::Handled => return Ok(Instruction::Handled(answer.result_json)),
            Verdict::Deny => return Ok(Instruction::Block(format!("askfirst denied this call. {}", answer.reason))),
            Verdict::Pending => {
                return Ok(Instruction::Block(format!(
                    "A person has been asked and has not answered yet, so this call has not run. You can try the same \
                     call again, with exactly the same arguments, to get their answer. {}",
                    answer.reason
                )));
            }
            Verdict::Unspecified => bail!("the daemon gave a verdict that this askfirst does not know; upgrade it"),
        };
        let arguments = if is_changed { &answer.arguments_json } else { &call.arguments_json }.clone();
        let is_reloaded = answer.policy_version != description.policy_version;
        if is_reloaded {
            description = self.describe(&call.agent, vec![]).await?;
        }
        if waits || is_changed || is_reloaded {
            let arguments_json = arguments.clone();
            let now = self.look(CheckToolCallRequest { arguments_json, ..call.clone() }).await?;
            if !disk::is_as_judged(&now, &call) {
                self.report(&call, answer.decision_id, RunResult::NotRun).await;
                bail!("a path leads to a symbolic link or a file that was not judged; send the call again");
            }
        }
        let (verdict, cause) = (answer.verdict(), answer.cause());
        let has_result_guards = description.duties().any(|duty| duty == Duty::CheckResults);
        let permit = Permit {
            arguments,
            is_changed,
            has_waited: waits,
            cause,
            has_result_guards,
            policy_version: answer.policy_version,
            decision_id: answer.decision_id,
        };
        Ok(if verdict == Verdict::AskInHost {
            Instruction::Ask(permit, answer.reason)
        } else {
            Instruction::Run(permit)
        })
    }

    /// Takes a request back, so that nobody is asked about a call that will not run.
    pub async fn withdraw(&self, call: &CheckToolCallRequest, approval_id: String) {
        let (agent, session) = (call.agent.clone(), call.session.clone());
        let request = proto::ClearApprovalsRequest { agent, session, approval_id };
        let _ = self.soon(self.client.gate().clear_approvals(request)).await;
    }

    /// A report that fails must not fail the tool, and then the call's outcome stays unknown.
    pub async fn report(&self, call: &CheckToolCallRequest, decision_id: String, result: RunResult) {
        let (agent, session) = (call.agent.clone(), call.session.clone());
        let request = proto::ReportOutcomeRequest { decision_id, agent, session, result: result.into() };
        let _ = within(LONGEST_REPORT, self.client.gate().report_outcome(request)).await;
    }

    async fn look(&self, call: CheckToolCallRequest) -> anyhow::Result<CheckToolCallRequest> {
        if !self.shares_files {
            return Ok(call);
        }
        disk::look(call, |request| async { self.soon(self.client.gate().list_paths(request)).await }).await
    }

    /// Awaits an RPC that waits for no person.
    pub(super) async fn soon<T>(&self, rpc: impl Future<Output = Result<Response<T>, Status>>) -> anyhow::Result<T> {
        within(LONGEST_REPLY, rpc).await.map_err(|status| anyhow!(self.client.explain(&status)))
    }
}

fn is_outage(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::Unknown | Code::Cancelled)
}

pub(super) async fn within<T>(
    span: Duration,
    rpc: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    let late = |_| Status::deadline_exceeded("the daemon did not answer in time");
    timeout(span, rpc).await.map_err(late)?.map(Response::into_inner)
}
