//! Tracks the requests that the proxy is checking or the server is running. Every list in it has a bound.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::frame::{ToolCall, key, loose_key};
use crate::bridge::Permit;

const MOST_OPEN: usize = 512;
const LONGEST_PLAIN_ID: usize = 1024;
const MOST_PAUSED: usize = 64;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Calls {
    open: HashMap<String, Open>,
    /// These are the loose keys of the open requests whose answers hold no tool's result, oldest first.
    plain: VecDeque<String>,
}

/// The server answered these calls by asking for input. The oldest is first.
#[derive(Default)]
pub struct Paused(VecDeque<(Instant, Option<Value>, Arc<ToolCall>, Permit)>);

pub struct Open {
    pub call: Arc<ToolCall>,
    pub cancelled: CancellationToken,
    /// The permit is set once the server has the call.
    pub permit: Option<Permit>,
    pub progress_sent: u32,
}

impl Calls {
    pub fn open(&mut self, call: Arc<ToolCall>, cancelled: CancellationToken) -> Result<(), &'static str> {
        if self.open.len() >= MOST_OPEN {
            // A server need not answer what was cancelled.
            self.open.retain(|_, open| !open.cancelled.is_cancelled() || open.permit.is_none());
        }
        if self.open.len() >= MOST_OPEN {
            return Err("too many calls are open; wait for some to end");
        }
        if self.open.contains_key(&key(&call.id)) {
            return Err("a request with this id is still open");
        }
        self.forget_plain(&call.id);
        self.open.insert(key(&call.id), Open { call, cancelled, permit: None, progress_sent: 0 });
        Ok(())
    }

    /// Returns the id of the open call that a client may take a response with this id for.
    pub fn answered_by(&self, id: &Value) -> Option<Value> {
        let loose = loose_key(id);
        let open = self.open.get(&key(id)).or_else(|| self.open.values().find(|it| loose_key(&it.call.id) == loose));
        open.map(|open| open.call.id.clone())
    }

    /// The answer to a request that is left out, or pushed out, is screened like a result.
    pub fn expect_plain(&mut self, id: &Value) {
        let key = loose_key(id);
        if key.len() > LONGEST_PLAIN_ID || self.answered_by(id).is_some() {
            return;
        }
        if self.plain.len() == MOST_OPEN {
            self.plain.pop_front();
        }
        self.plain.push_back(key);
    }

    pub fn is_plain(&self, id: &Value) -> bool {
        self.plain.contains(&loose_key(id))
    }

    pub fn forget_plain(&mut self, id: &Value) {
        let key = loose_key(id);
        self.plain.retain(|plain| *plain != key);
    }

    pub fn get(&mut self, id: &Value) -> Option<&mut Open> {
        self.open.get_mut(&key(id))
    }

    pub fn close(&mut self, id: &Value) -> Option<Open> {
        self.open.remove(&key(id))
    }

    pub fn progress_sent(&self, token: &Value) -> u32 {
        let has_token = |open: &&Open| open.call.meta("progressToken") == Some(token);
        self.open.values().find(has_token).map_or(0, |open| open.progress_sent)
    }
}

impl Paused {
    pub fn pause(&mut self, state: Option<Value>, call: Arc<ToolCall>, permit: Permit) {
        if self.0.len() == MOST_PAUSED {
            self.0.pop_front();
        }
        self.0.push_back((Instant::now(), state, call, permit));
    }

    /// Returns the permit of the paused call that this call continues. A permit serves once.
    pub fn resume(&mut self, call: &ToolCall) -> Option<Permit> {
        call.param("inputResponses").or(call.param("requestState"))?;
        let position = self.0.iter().position(|(time, state, earlier, _)| {
            time.elapsed() < LONGEST_PAUSE
                && state.as_ref() == call.param("requestState")
                && (&earlier.name, &earlier.arguments) == (&call.name, &call.arguments)
        })?;
        self.0.remove(position).map(|(.., permit)| permit)
    }
}
