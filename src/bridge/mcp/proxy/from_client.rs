//! Holds each of the client's calls until the daemon lets it through, and passes its other messages on.

use std::{
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use anyhow::Context;
use serde_json::Value;
use tokio::time::{Instant, MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use super::Proxy;
use crate::{
    api::proto::{CheckToolCallRequest, Effect, Handover, RunResult},
    bridge::{
        Instruction, Permit, failure,
        mcp::{
            defaults::{self, Filled},
            frame::{self, FromClient, INVALID_REQUEST, ToolCall},
        },
        parse_json,
    },
    call::canonical,
};

const BETWEEN_PROGRESS: Duration = Duration::from_secs(1);
/// One call is checked at most this often while changes to it keep bringing in other defaults.
const MOST_CHECKS: usize = 3;

impl Proxy {
    pub fn on_client_line(self: &Arc<Self>, line: &[u8]) {
        for message in frame::read_client_line(line) {
            match message {
                FromClient::Other(requests, bytes) => {
                    requests.iter().for_each(|(id, method)| self.on_request(id, method));
                    self.send_to_server(&bytes);
                }
                FromClient::Invalid(reply) => reply.iter().for_each(|message| self.send(message)),
                FromClient::Call(call) => self.start(call.into()),
                FromClient::Cancel(id, bytes) => {
                    let is_held = self.calls.lock().get(&id).is_some_and(|open| {
                        open.cancelled.cancel();
                        open.permit.is_none()
                    });
                    if !is_held {
                        self.send_to_server(&bytes);
                    }
                }
            }
        }
    }

    fn on_request(&self, id: &Value, method: &str) {
        if frame::carries_results(method) {
            self.calls.lock().forget_plain(id);
        } else {
            self.calls.lock().expect_plain(id);
        }
        // The client may be shown a list that has changed without a notification.
        if method == "tools/list" {
            self.caller.tools.forget();
        }
    }

    /// Each call is checked on a thread of its own, so that one that waits holds up no other.
    fn start(self: &Arc<Self>, call: Arc<ToolCall>) {
        let cancelled = CancellationToken::new();
        let opened = self.calls.lock().open(call.clone(), cancelled.clone());
        if let Err(problem) = opened {
            return self.send(&frame::error(&call.id, INVALID_REQUEST, problem));
        }
        let (proxy, own, checking) = (self.clone(), call.clone(), self.checks.clone().try_read_owned());
        let work = move || {
            let reply = proxy.block_on(proxy.gate(&own, &cancelled));
            if let Some(reply) = reply.unwrap_or_else(|error| Some(own.reply(&failure(&error), true, None))) {
                proxy.calls.lock().close(&own.id);
                if !cancelled.is_cancelled() {
                    proxy.send(&reply);
                }
            }
            drop(checking);
        };
        if let Err(error) = thread::Builder::new().spawn(work) {
            self.calls.lock().close(&call.id);
            self.send(&call.reply(&failure(&error.into()), true, None));
        }
    }

    /// Returns the proxy's own reply, or `None` if the server now has the call.
    async fn gate(&self, call: &ToolCall, cancelled: &CancellationToken) -> anyhow::Result<Option<Value>> {
        drop(self.caller.reports.write().await);
        let arrival = Instant::now();
        let mut schemas = self.schemas(call, arrival).await?;
        let permit = match self.resumed(call).await? {
            Some(permit) => permit,
            None => match self.check_with_defaults(call, arrival, &mut schemas, cancelled).await? {
                Instruction::Run(permit) => permit,
                Instruction::Block(reason) | Instruction::Ask(_, reason) => {
                    return Ok(Some(call.reply(&reason, true, None)));
                }
                Instruction::Handled(json) => {
                    let result = parse_json(&json)?;
                    let text = result.as_str().map_or(json, Into::into);
                    return Ok(Some(call.reply(&text, false, Some(result).filter(Value::is_object))));
                }
            },
        };
        let message = canonical(&call.with_arguments(Some(&permit.arguments))?);
        // The lock is held until the call is written, so that a cancellation cannot overtake it.
        let mut server = self.server.lock();
        match self.calls.lock().get(&call.id).filter(|_| !cancelled.is_cancelled()) {
            Some(open) => open.permit = Some(permit),
            None => {
                self.report(&permit, RunResult::NotRun);
                anyhow::bail!("the call was cancelled")
            }
        }
        server.iter_mut().try_for_each(|server| server.send(message.as_bytes(), &schemas))?;
        Ok(None)
    }

    /// A call that goes on after `input_required` is still the one that was allowed.
    async fn resumed(&self, call: &ToolCall) -> anyhow::Result<Option<Permit>> {
        let Some(permit) = self.caller.paused.lock().resume(call) else { return Ok(None) };
        let now = self
            .caller
            .checker
            .describe(&self.caller.source.agent, vec![format!("{}/{}", self.caller.source.server, call.name)])
            .await?;
        let is_denied = now.tools.iter().any(|tool| tool.effect() == Effect::Deny);
        Ok(Some(permit).filter(|permit| permit.policy_version == now.policy_version && !is_denied))
    }

    /// The server gets the defaults spelt out, so that it runs with the values that were judged.
    async fn check_with_defaults(
        &self,
        call: &ToolCall,
        arrival: Instant,
        schemas: &mut Arc<Vec<Value>>,
        cancelled: &CancellationToken,
    ) -> anyhow::Result<Instruction> {
        let mut judged = defaults::fill(&call.arguments, schemas)?;
        for _ in 0..MOST_CHECKS {
            let instruction = self.check(call, &judged, cancelled).await?;
            let Instruction::Run(permit) = &instruction else { return Ok(instruction) };
            // An edit or a rewrite may have dropped an argument, and the list may have changed during a wait.
            let since = if permit.has_waited { Instant::now() } else { arrival };
            *schemas = self.schemas(call, since).await.inspect_err(|_| self.report(permit, RunResult::NotRun))?;
            let refilled = defaults::fill(&permit.arguments, schemas)?;
            let is_judged = !refilled.has_grown || refilled.arguments == judged.arguments;
            if is_judged && (judged.is_unclear || !refilled.is_unclear) {
                return Ok(instruction);
            }
            self.report(permit, RunResult::NotRun);
            judged = refilled;
        }
        anyhow::bail!("the tool's defaults keep changing the call; give every argument a value")
    }

    async fn schemas(&self, call: &ToolCall, since: Instant) -> anyhow::Result<Arc<Vec<Value>>> {
        let send = |request: &Value| self.send_to_server(canonical(request).as_bytes());
        let lookup = self.caller.tools.schemas(call, since, send);
        self.server_gone.run_until_cancelled(lookup).await.context("the server has ended")?
    }

    async fn check(&self, call: &ToolCall, filled: &Filled, cancel: &CancellationToken) -> anyhow::Result<Instruction> {
        let (arguments_json, require_approval) = (filled.arguments.clone(), filled.is_unclear);
        // Claude Code and Codex send the id that their hook has seen.
        let id = call.meta("claudecode/toolUseId").or(call.meta("callId")).and_then(Value::as_str).unwrap_or_default();
        let handover = Handover { id: id.into(), arguments_json: call.arguments.clone() };
        let handover = self.caller.checker.may_follow_hook.then_some(handover);
        let request = CheckToolCallRequest { arguments_json, require_approval, handover, ..self.source(Some(call)) };
        let (approval, asked) = (OnceLock::new(), CancellationToken::new());
        let on_asked = |id: &str| {
            approval.get_or_init(|| id.to_owned());
            asked.cancel();
        };
        let waiting = async {
            asked.cancelled().await;
            let mut ticks = interval(BETWEEN_PROGRESS);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            for count in 1.. {
                tokio::select! {
                    biased;
                    () = cancel.cancelled() => break,
                    () = self.closing.cancelled() => break,
                    _ = ticks.tick() => call.progress(count - 1).iter().for_each(|message| self.send(message)),
                }
                self.calls.lock().get(&call.id).into_iter().for_each(|open| open.progress_sent = count);
            }
        };
        let traceparent = call.meta("traceparent").and_then(Value::as_str);
        tokio::select! {
            outcome = self.caller.checker.check(request, traceparent, on_asked) => outcome,
            () = waiting => {
                self.caller.checker.withdraw(&self.caller.source, approval.get().cloned().unwrap_or_default()).await;
                Ok(Instruction::Block("The call was withdrawn before a person answered.".into()))
            }
        }
    }
}
