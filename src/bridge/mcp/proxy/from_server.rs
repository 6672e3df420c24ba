//! Screens each of the server's messages that may hold a result, and passes the others on.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::Proxy;
use crate::{
    api::proto::RunResult,
    bridge::{
        Screened,
        mcp::{
            frame::{self, FromServer, INTERNAL_ERROR},
            hidden,
            opaque::Opaque,
            tools::Tools,
        },
        parse_json,
    },
    call::canonical,
};

impl Proxy {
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
}
