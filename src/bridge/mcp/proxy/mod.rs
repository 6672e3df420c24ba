//! Handles each message, in either direction. No call reaches the server, and no result the client, unchecked.

mod from_client;
mod from_server;

use std::{
    io,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use super::{
    calls::{Calls, Paused},
    frame::ToolCall,
    tools::Tools,
};
use crate::{
    api::proto::{CheckToolCallRequest, RunResult},
    bridge::{Checker, Permit},
    call::canonical,
};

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

    fn source(&self, call: Option<&ToolCall>) -> CheckToolCallRequest {
        let Some(call) = call else {
            return CheckToolCallRequest { server: String::new(), ..self.caller.source.clone() };
        };
        CheckToolCallRequest { tool: call.name.clone(), call_id: call.id.to_string(), ..self.caller.source.clone() }
    }

    /// A server that has gone is noticed by the thread that reads it.
    fn send_to_server(&self, bytes: &[u8]) {
        let _ = self.server.lock().iter_mut().try_for_each(|server| server.send(bytes, &[]));
    }

    fn send(&self, message: &Value) {
        (self.to_client)(canonical(message).as_bytes());
    }
}
