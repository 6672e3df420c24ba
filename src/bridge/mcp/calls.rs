//! The requests that the proxy is checking or the server is running.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::frame::{ToolCall, key};

const MOST_OPEN: usize = 512;
const MOST_UNFINISHED: usize = 64;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Calls {
    open: HashMap<String, Open>,
    /// Calls that the server answered by asking for input, oldest first.
    unfinished: VecDeque<(Instant, Option<Value>, Arc<ToolCall>, Permit)>,
}

#[derive(Default)]
pub struct Open {
    /// Nothing for a request that fetches a task's result.
    pub call: Option<Arc<ToolCall>>,
    pub cancelled: CancellationToken,
    /// Set once the server has the call.
    pub permit: Option<Permit>,
    pub progress_sent: u32,
}

#[derive(Clone, Default)]
pub struct Permit {
    pub arguments: Option<String>,
    pub policy_version: String,
}

impl Calls {
    pub fn open(&mut self, id: &Value, request: Open) -> Result<(), &'static str> {
        if self.open.len() >= MOST_OPEN {
            // A server need not answer what was cancelled.
            self.open.retain(|_, open| !open.cancelled.is_cancelled() || open.permit.is_none());
        }
        if self.open.len() >= MOST_OPEN {
            return Err("too many calls are open; wait for some to end");
        }
        if self.open.contains_key(&key(id)) {
            return Err("a request with this id is still open");
        }
        self.open.insert(key(id), request);
        Ok(())
    }

    pub fn get(&mut self, id: &Value) -> Option<&mut Open> {
        self.open.get_mut(&key(id))
    }

    pub fn close(&mut self, id: &Value) -> Option<Open> {
        self.open.remove(&key(id))
    }

    pub fn progress_sent(&self, token: &Value) -> u32 {
        let has_token = |open: &&Open| open.call.as_ref().is_some_and(|call| call.meta("progressToken") == Some(token));
        self.open.values().find(has_token).map_or(0, |open| open.progress_sent)
    }

    pub fn pause(&mut self, state: Option<Value>, call: Arc<ToolCall>, permit: Permit) {
        if self.unfinished.len() == MOST_UNFINISHED {
            self.unfinished.pop_front();
        }
        self.unfinished.push_back((Instant::now(), state, call, permit));
    }

    /// The permit of the call that this one goes on with. It serves once.
    pub fn resume(&mut self, call: &ToolCall) -> Option<Permit> {
        call.param("inputResponses").or(call.param("requestState"))?;
        let position = self.unfinished.iter().position(|(time, state, earlier, _)| {
            time.elapsed() < LONGEST_PAUSE
                && state.as_ref() == call.param("requestState")
                && (&earlier.name, &earlier.arguments) == (&call.name, &call.arguments)
        })?;
        self.unfinished.remove(position).map(|(.., permit)| permit)
    }
}
