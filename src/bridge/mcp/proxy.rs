//! What happens to each message, in either direction.

use std::{
    io::{self, Write},
    process::ChildStdin,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::RwLock,
    time::{MissedTickBehavior, interval},
};
use tokio_util::sync::CancellationToken;

use super::{
    calls::{Calls, Open, Permit},
    frame::{self, FromClient, INTERNAL_ERROR, INVALID_REQUEST, ToolCall},
};
use crate::{
    bridge::{Checker, MOST_DEPTH, Screened, checker::Ruling, failure},
    call::{canonical, parse_value},
    server::proto::{CheckToolCallRequest, Effect},
};

const BETWEEN_PROGRESS: Duration = Duration::from_secs(1);

pub struct Proxy {
    checker: Checker,
    caller: CheckToolCallRequest,
    calls: Mutex<Calls>,
    /// Nothing once either side has ended.
    server: Mutex<Option<ChildStdin>>,
    closing: CancellationToken,
    /// Each check holds a read lock, so that closing can wait for them all.
    checks: Arc<RwLock<()>>,
}

impl Proxy {
    pub fn new(checker: Checker, caller: CheckToolCallRequest, server: ChildStdin) -> Self {
        let (calls, closing, checks) = Default::default();
        Self { checker, caller, calls, server: Some(server).into(), closing, checks }
    }

    /// Calls that wait for a person are withdrawn, and the other checks finish.
    pub fn close(&self) {
        self.closing.cancel();
        drop(self.checks.blocking_write());
        self.server.lock().take();
    }

    pub fn on_client_line(self: &Arc<Self>, line: &[u8]) {
        for message in frame::read_client_line(line) {
            match message {
                FromClient::Other(bytes) => self.send_to_server(&bytes),
                FromClient::Refused(reply) => reply.iter().for_each(send),
                FromClient::Call(call) => self.start(call.into()),
                FromClient::TaskResult(id, bytes) => {
                    let opened =
                        self.calls.lock().open(&id, Open { permit: Some(Permit::default()), ..Open::default() });
                    match opened {
                        Ok(()) => self.send_to_server(&bytes),
                        Err(problem) => send(&frame::error(&id, INVALID_REQUEST, problem)),
                    }
                }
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

    /// Each call is checked on a thread of its own, so that one that waits holds up no other.
    fn start(self: &Arc<Self>, call: Arc<ToolCall>) {
        let open = Open { call: Some(call.clone()), ..Open::default() };
        let cancelled = open.cancelled.clone();
        let opened = self.calls.lock().open(&call.id, open);
        if let Err(problem) = opened {
            return send(&frame::error(&call.id, INVALID_REQUEST, problem));
        }
        let (proxy, own, checking) = (self.clone(), call.clone(), self.checks.clone().try_read_owned());
        let work = move || {
            let reply = proxy.checker.client.runtime.block_on(proxy.gate(&own, &cancelled));
            if let Some(reply) = reply.unwrap_or_else(|error| Some(own.reply(&failure(&error), true, None))) {
                proxy.calls.lock().close(&own.id);
                if !cancelled.is_cancelled() {
                    send(&reply);
                }
            }
            drop(checking);
        };
        if let Err(error) = thread::Builder::new().spawn(work) {
            self.calls.lock().close(&call.id);
            send(&call.reply(&failure(&error.into()), true, None));
        }
    }

    /// The proxy's own reply, or nothing if the server now has the call.
    async fn gate(&self, call: &ToolCall, cancelled: &CancellationToken) -> anyhow::Result<Option<Value>> {
        let permit = match self.resumed(call).await? {
            Some(permit) => permit,
            None => match self.rule_on(call, cancelled).await? {
                Ruling::Run { arguments, policy_version, .. } => Permit { arguments, policy_version },
                Ruling::Refused(reason) => return Ok(Some(call.reply(&reason, true, None))),
                Ruling::Handled(json) => {
                    let result = parse_value(&json, MOST_DEPTH)?;
                    let text = result.as_str().map_or(json, Into::into);
                    return Ok(Some(call.reply(&text, false, Some(result).filter(Value::is_object))));
                }
            },
        };
        let message = canonical(&call.with_arguments(permit.arguments.as_deref())?);
        // Held until the call is written, so that a cancellation cannot overtake it.
        let mut server = self.server.lock();
        match self.calls.lock().get(&call.id).filter(|_| !cancelled.is_cancelled()) {
            Some(open) => open.permit = Some(permit),
            None => anyhow::bail!("the call was cancelled"),
        }
        server.iter_mut().try_for_each(|server| write_line(server, message.as_bytes()))?;
        Ok(None)
    }

    /// A call that goes on after `input_required` is still the one that was allowed.
    async fn resumed(&self, call: &ToolCall) -> anyhow::Result<Option<Permit>> {
        let Some(permit) = self.calls.lock().resume(call) else { return Ok(None) };
        let now =
            self.checker.describe(&self.caller.agent, vec![format!("{}/{}", self.caller.server, call.name)]).await?;
        let is_denied = now.tools.iter().any(|tool| tool.effect() == Effect::Deny);
        Ok(Some(permit).filter(|permit| permit.policy_version == now.policy_version && !is_denied))
    }

    async fn rule_on(&self, call: &ToolCall, cancelled: &CancellationToken) -> anyhow::Result<Ruling> {
        let request = CheckToolCallRequest { arguments_json: call.arguments.clone(), ..self.source(Some(call)) };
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
                    () = cancelled.cancelled() => break,
                    () = self.closing.cancelled() => break,
                    _ = ticks.tick() => call.progress(count - 1).iter().for_each(send),
                }
                self.calls.lock().get(&call.id).into_iter().for_each(|open| open.progress_sent = count);
            }
        };
        tokio::select! {
            ruling = self.checker.check(request, call.meta("traceparent").and_then(Value::as_str), on_asked) => ruling,
            () = waiting => {
                self.checker.withdraw(&self.caller, approval.get().cloned().unwrap_or_default()).await;
                Ok(Ruling::Refused("The call was withdrawn before a person answered.".into()))
            }
        }
    }

    fn source(&self, call: Option<&ToolCall>) -> CheckToolCallRequest {
        let Some(call) = call else { return CheckToolCallRequest { server: String::new(), ..self.caller.clone() } };
        CheckToolCallRequest { tool: call.name.clone(), call_id: call.id.to_string(), ..self.caller.clone() }
    }

    pub fn on_server_line(&self, line: &[u8]) {
        let message = std::str::from_utf8(line).ok().and_then(|text| parse_value(text, MOST_DEPTH).ok());
        match message {
            Some(Value::Array(batch)) if batch.iter().any(|message| self.is_awaited(message)) => {
                batch.into_iter().for_each(|message| self.on_server_message(canonical(&message).as_bytes(), message));
            }
            Some(message) => self.on_server_message(line, message),
            // It could be a result that no guard has seen.
            None => self.on_unreadable(line),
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
            self.calls.lock().close(&id);
            send(&frame::error(&id, INTERNAL_ERROR, PROBLEM));
        }
    }

    fn is_awaited(&self, message: &Value) -> bool {
        let is_response = message.get("result").or(message.get("error")).is_some();
        message.get("id").is_some_and(|id| is_response && self.calls.lock().get(id).is_some())
    }

    fn on_server_message(&self, bytes: &[u8], mut message: Value) {
        if self.is_awaited(&message) {
            return self.on_result(bytes, message);
        }
        let token = message.pointer("/params/progressToken");
        let is_progress = message.get("method").is_some_and(|method| method == "notifications/progress");
        match token.filter(|_| is_progress).map_or(0, |token| self.calls.lock().progress_sent(token)) {
            0 => send_bytes(bytes),
            sent => {
                frame::shift_progress(&mut message, sent);
                send(&message);
            }
        }
    }

    fn on_result(&self, bytes: &[u8], mut message: Value) {
        let id = message.get("id").cloned().unwrap_or_default();
        let mut calls = self.calls.lock();
        // The server cannot answer a call that it has not been given.
        let is_sent = calls.get(&id).is_some_and(|open| open.permit.is_some());
        let Some(open) = is_sent.then(|| calls.close(&id)).flatten().filter(|it| !it.cancelled.is_cancelled()) else {
            return;
        };
        if let Some((call, permit)) = open.call.clone().zip(open.permit)
            && message.pointer("/result/resultType").is_some_and(|kind| kind == "input_required")
        {
            calls.pause(message.pointer("/result/requestState").cloned(), call, permit);
        }
        drop(calls);
        let Some(members) = message.as_object_mut() else { return };
        let envelope: Vec<_> = ["jsonrpc", "id"].iter().filter_map(|name| members.remove_entry(*name)).collect();
        match self.checker.client.runtime.block_on(self.checker.screen(&self.source(open.call.as_deref()), &message)) {
            Screened::Unchanged => send_bytes(bytes),
            Screened::Masked(mut masked) => {
                masked.as_object_mut().into_iter().for_each(|members| members.extend(envelope.clone()));
                send(&masked);
            }
            Screened::Withheld(reason) => send(&match open.call {
                Some(call) => call.reply(&reason, true, None),
                None => frame::error(&id, INTERNAL_ERROR, &reason),
            }),
        }
    }

    /// A server that has gone is noticed by the thread that reads it.
    fn send_to_server(&self, bytes: &[u8]) {
        let _ = self.server.lock().iter_mut().try_for_each(|server| write_line(server, bytes));
    }
}

fn send(message: &Value) {
    send_bytes(canonical(message).as_bytes());
}

/// A client that has gone is noticed by the thread that reads it.
fn send_bytes(bytes: &[u8]) {
    let _ = write_line(&mut io::stdout().lock(), bytes);
}

fn write_line(output: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    output.write_all(&[bytes, b"\n"].concat())
}
