//! Handles each message, in either direction. No call reaches the server, and no result the client, unchecked.

use std::{
    io::{self, Write},
    sync::{Arc, OnceLock, Weak},
    thread,
    time::Duration,
};

use anyhow::Context;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::RwLock,
    time::{Instant, MissedTickBehavior, interval},
};
use tokio_util::sync::CancellationToken;

use super::{
    calls::{Calls, Paused},
    defaults::{self, Filled},
    frame::{self, FromClient, FromServer, INTERNAL_ERROR, INVALID_REQUEST, ToolCall},
    hidden,
    opaque::Opaque,
    tools::Tools,
};
use crate::{
    api::proto::{CheckToolCallRequest, Effect, Handover, RunResult},
    bridge::{Checker, Instruction, Permit, Screened, failure, parse_json},
    call::canonical,
};

const BETWEEN_PROGRESS: Duration = Duration::from_secs(1);
/// One call is checked at most this often while changes to it keep bringing in other defaults.
const MOST_CHECKS: usize = 3;

/// The way to the server. What the server says goes to `Proxy::on_server_line`.
pub trait Server: Send {
    /// `schemas` are those of the tool, if the message is a call.
    fn send(&mut self, message: &[u8], schemas: &[Value]) -> io::Result<()>;

    /// Gives the server some time to answer what it has been sent.
    fn close(self: Box<Self>) {}
}

pub type ToClient = Box<dyn Fn(&[u8]) + Send + Sync>;

/// One agent, user and session at the gate. Without MCP sessions, each of its requests has a proxy of its own.
pub struct Caller {
    pub checker: Checker,
    pub source: CheckToolCallRequest,
    tools: Tools,
    paused: Mutex<Paused>,
    /// Each report holds a read lock, so that a later check can wait for the labels that it gives.
    reports: Arc<RwLock<()>>,
}

impl Caller {
    pub fn new(checker: Checker, source: CheckToolCallRequest) -> Arc<Self> {
        let (tools, paused, reports) = Default::default();
        Arc::new(Self { checker, source, tools, paused, reports })
    }
}

pub struct Proxy {
    caller: Arc<Caller>,
    calls: Mutex<Calls>,
    to_client: ToClient,
    /// This is gone once either side has ended.
    server: Mutex<Option<Box<dyn Server>>>,
    closing: CancellationToken,
    pub server_gone: CancellationToken,
    /// Each check holds a read lock, so that closing can wait for them all.
    checks: Arc<RwLock<()>>,
}

impl Proxy {
    pub fn new(
        caller: Arc<Caller>,
        to_client: ToClient,
        server: impl FnOnce(Weak<Self>) -> Box<dyn Server>,
    ) -> Arc<Self> {
        let (calls, closing, server_gone, checks) = Default::default();
        Arc::new_cyclic(|own| Self {
            caller,
            calls,
            to_client,
            server: Some(server(own.clone())).into(),
            closing,
            server_gone,
            checks,
        })
    }

    /// Calls that wait for a person are withdrawn, and the other checks finish.
    pub fn close(&self) {
        self.closing.cancel();
        drop(self.checks.blocking_write());
        let server = self.server.lock().take();
        server.into_iter().for_each(Server::close);
        drop(self.caller.reports.blocking_write());
    }

    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.caller.checker.client.runtime.block_on(work)
    }

    /// The result does not wait for this.
    fn report(&self, permit: &Permit, result: RunResult) {
        let (caller, id) = (self.caller.clone(), permit.decision_id.clone());
        let reporting = caller.reports.clone().try_read_owned();
        self.caller.checker.client.runtime.spawn(async move {
            caller.checker.report(&caller.source, id, result).await;
            drop(reporting);
        });
    }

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

    fn source(&self, call: Option<&ToolCall>) -> CheckToolCallRequest {
        let Some(call) = call else {
            return CheckToolCallRequest { server: String::new(), ..self.caller.source.clone() };
        };
        CheckToolCallRequest { tool: call.name.clone(), call_id: call.id.to_string(), ..self.caller.source.clone() }
    }

    pub fn on_server_line(&self, line: &[u8]) {
        match str::from_utf8(line).ok().and_then(|text| parse_json(text).ok()) {
            Some(Value::Array(batch)) if !batch.iter().all(|it| self.is_plain(it) && !hidden::is_list(it)) => {
                batch.into_iter().for_each(|message| self.on_server_message(canonical(&message).as_bytes(), message));
            }
            Some(Value::Array(batch)) => {
                batch.iter().for_each(|message| self.note_plain(message));
                (self.to_client)(&frame::on_one_line(line));
            }
            Some(message) => self.on_server_message(&frame::on_one_line(line), message),
            // The line could be a result that no guard has seen.
            None => self.on_unreadable(line),
        }
    }

    /// Answers a request in the server's stead, which did not. It is never sent again.
    pub fn on_no_answer(&self, id: &Value, problem: &str, may_have_run: bool) {
        if Tools::is_own(Some(id)) {
            return self.caller.tools.on_reply(id, Err(problem.into()));
        }
        let mut calls = self.calls.lock();
        calls.forget_plain(id);
        let is_sent = calls.get(id).is_some_and(|open| open.permit.is_some());
        let open = is_sent.then(|| calls.close(id)).flatten();
        drop(calls);
        let Some(open) = open else { return self.send(&frame::error(id, INTERNAL_ERROR, problem)) };
        open.permit.iter().filter(|_| !may_have_run).for_each(|permit| self.report(permit, RunResult::NotRun));
        let end = if may_have_run {
            "The call may have run, so check before you try it again."
        } else {
            "The call has not run."
        };
        if !open.cancelled.is_cancelled() {
            self.send(&open.call.reply(&format!("askfirst: {problem}. {end}"), true, None));
        }
    }

    fn on_unreadable(&self, line: &[u8]) {
        #[derive(serde::Deserialize)]
        struct Envelope {
            id: Value,
            method: Option<String>,
        }
        const PROBLEM: &str = "the server sent a line that is not plain JSON, and it was dropped";
        let _ = writeln!(io::stderr(), "askfirst: {PROBLEM}");
        if let Ok(Envelope { id, method: None }) = serde_json::from_slice(line) {
            self.on_server_line(canonical(&frame::error(&id, INTERNAL_ERROR, PROBLEM)).as_bytes());
        }
    }

    /// Only what is known to hold no tool's result goes without the guards.
    fn is_plain(&self, message: &Value) -> bool {
        !Tools::is_own(message.get("id"))
            && match frame::read_server_message(message) {
                FromServer::Own(method) => !frame::carries_results(method),
                FromServer::Response(id) => self.calls.lock().is_plain(id),
                FromServer::Unclear => false,
            }
    }

    fn note_plain(&self, message: &Value) {
        match frame::read_server_message(message) {
            FromServer::Own("notifications/tools/list_changed") => self.caller.tools.forget(),
            FromServer::Response(id) => self.calls.lock().forget_plain(id),
            FromServer::Own(_) | FromServer::Unclear => {}
        }
    }

    fn on_server_message(&self, bytes: &[u8], message: Value) {
        if let Some(id) = message.get("id").filter(|id| Tools::is_own(Some(id))).cloned() {
            return self.caller.tools.on_reply(&id, Ok(message));
        }
        if !self.is_plain(&message) {
            return self.on_result(bytes, message);
        }
        self.note_plain(&message);
        if let Some(shorter) = self.block_on(hidden::without_denied_tools(&self.caller, &message)) {
            return self.send(&shorter);
        }
        let is_progress = message.get("method").is_some_and(|method| method == "notifications/progress");
        let token = message.pointer("/params/progressToken").filter(|_| is_progress);
        match token.map_or(0, |token| self.calls.lock().progress_sent(token)) {
            0 => (self.to_client)(bytes),
            sent => self.send(&frame::shift_progress(message, sent)),
        }
    }

    fn on_result(&self, bytes: &[u8], mut message: Value) {
        let mut calls = self.calls.lock();
        let kind = frame::read_server_message(&message);
        let (is_own, mut call) = (matches!(kind, FromServer::Own(_)), None);
        if let FromServer::Response(id) = kind
            && let Some(id) = calls.answered_by(id)
        {
            // The server cannot answer a call that it has not been given.
            let Some(permit) = calls.get(&id).and_then(|open| open.permit.clone()) else { return };
            let Some(open) = calls.close(&id).filter(|open| !open.cancelled.is_cancelled()) else { return };
            if message.pointer("/result/resultType").is_some_and(|kind| kind == "input_required") {
                let state = message.pointer("/result/requestState").cloned();
                self.caller.paused.lock().pause(state, open.call.clone(), permit);
            } else if let Some(result) = frame::run_result(&message) {
                self.report(&permit, result);
            }
            call = Some(open.call);
        }
        drop(calls);
        let opaque = Opaque::take(&mut message);
        match self.block_on(self.caller.checker.screen(&self.source(call.as_deref()), message)) {
            Screened::Unchanged => (self.to_client)(bytes),
            Screened::Masked(masked) => self.send(&opaque.put_into(masked)),
            Screened::Withheld(reason) => self.send(&match call {
                Some(call) => call.reply(&reason, true, None),
                None if is_own => {
                    let error = json!({"code": INTERNAL_ERROR, "message": reason});
                    opaque.put_into(json!({"params": {"status": "failed", "statusMessage": reason, "error": error}}))
                }
                None => frame::error(opaque.id(), INTERNAL_ERROR, &reason),
            }),
        }
    }

    /// A server that has gone is noticed by the thread that reads it.
    fn send_to_server(&self, bytes: &[u8]) {
        let _ = self.server.lock().iter_mut().try_for_each(|server| server.send(bytes, &[]));
    }

    fn send(&self, message: &Value) {
        (self.to_client)(canonical(message).as_bytes());
    }
}
