//! Puts each message for a client on the right one of its open responses.

use std::{
    collections::HashSet,
    thread,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc::{self, error::TrySendError};

use super::Refusal;
use crate::bridge::mcp::frame::{self, key, loose_key};

const MOST_QUEUED: usize = 8;
/// A client that reads nothing for this long loses the message.
const LONGEST_STALL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Outlet(Mutex<Open>);

#[derive(Default)]
struct Open {
    /// The oldest is first.
    responses: Vec<OpenResponse>,
    /// The response to the client's GET.
    news: Option<mpsc::Sender<Value>>,
    /// What the server said while no response was open. It goes out with the next GET.
    kept: Vec<Value>,
    count: u64,
}

struct OpenResponse {
    number: u64,
    unanswered: Vec<Value>,
    progress_tokens: Vec<Value>,
    sender: mpsc::Sender<Value>,
}

/// It ends after the last answer.
pub struct Stream {
    pub number: u64,
    pub messages: mpsc::Receiver<Value>,
}

impl Outlet {
    /// Returns nothing if the line holds no request.
    pub(super) fn open(&self, line: &Value) -> Result<Option<Stream>, Refusal> {
        let (open, messages) = (&mut *self.0.lock(), frame::messages(line));
        let cancellations = messages.iter().filter(|message| frame::method(message) == "notifications/cancelled");
        for id in cancellations.filter_map(|message| message.pointer("/params/requestId")) {
            open.take(id);
        }
        let unanswered: Vec<_> = messages.iter().filter_map(frame::request_id).cloned().collect();
        let mut taken: HashSet<_> =
            open.responses.iter().flat_map(|response| &response.unanswered).map(loose_key).collect();
        if !unanswered.iter().all(|id| taken.insert(loose_key(id))) {
            return Err(Refusal::new(StatusCode::BAD_REQUEST, "a request with this id is still open"));
        }
        if unanswered.is_empty() {
            return Ok(None);
        }
        let progress_tokens =
            messages.iter().filter_map(|it| it.pointer("/params/_meta/progressToken")).cloned().collect();
        let (sender, messages) = mpsc::channel(MOST_QUEUED);
        open.count += 1;
        open.responses.push(OpenResponse { number: open.count, unanswered, progress_tokens, sender });
        Ok(Some(Stream { number: open.count, messages }))
    }

    pub fn open_for_news(&self) -> Stream {
        let (sender, messages) = mpsc::channel(MOST_QUEUED);
        let open = &mut *self.0.lock();
        open.kept.drain(..).for_each(|message| _ = sender.try_send(message));
        open.news = Some(sender);
        Stream { number: 0, messages }
    }

    /// Returns the requests that the response leaves unanswered.
    pub fn close(&self, number: u64) -> Vec<Value> {
        self.0.lock().responses.extract_if(.., |it| it.number == number).flat_map(|it| it.unanswered).collect()
    }

    pub fn close_all(&self) {
        *self.0.lock() = Open::default();
    }

    pub fn is_idle(&self) -> bool {
        self.0.lock().responses.is_empty()
    }

    pub fn is_listened_to(&self) -> bool {
        self.0.lock().news.as_ref().is_some_and(|news| !news.is_closed())
    }

    /// The proxy calls this on a request's own thread, which a slow client holds up.
    pub fn send(&self, line: &[u8]) {
        let messages = match serde_json::from_slice(line) {
            Ok(Value::Array(batch)) => batch,
            other => other.into_iter().collect(),
        };
        for mut message in messages {
            let mut open = self.0.lock();
            let Some(sender) = open.sender_for(&message) else {
                let is_news = message.get("method").is_some() && message.pointer("/params/progressToken").is_none();
                if is_news && open.kept.len() < MOST_QUEUED {
                    open.kept.push(message);
                }
                continue;
            };
            drop(open);
            let since = Instant::now();
            while let Err(TrySendError::Full(kept)) = sender.try_send(message) {
                if since.elapsed() > LONGEST_STALL {
                    break;
                }
                message = kept;
                thread::sleep(Duration::from_millis(2));
            }
        }
    }
}

impl Open {
    fn take(&mut self, id: &Value) -> Option<mpsc::Sender<Value>> {
        let is_it = |own: &Value| loose_key(own) == loose_key(id);
        let response = self.responses.iter_mut().find(|response| response.unanswered.iter().any(is_it))?;
        response.unanswered.retain(|own| !is_it(own));
        let sender = response.sender.clone();
        self.responses.retain(|response| !response.unanswered.is_empty());
        Some(sender)
    }

    fn sender_for(&mut self, message: &Value) -> Option<mpsc::Sender<Value>> {
        if message.get("method").is_none() {
            return self.take(message.get("id")?);
        }
        let mut responses = self.responses.iter().rev().filter(|response| !response.sender.is_closed());
        if let Some(token) = message.pointer("/params/progressToken") {
            let own = responses.clone().find(|it| it.progress_tokens.iter().any(|own| key(own) == key(token)));
            return own.map(|response| response.sender.clone()).or(self.news.clone());
        }
        let (latest, news) =
            (responses.next().map(|it| &it.sender), self.news.as_ref().filter(|news| !news.is_closed()));
        // A client stops reading a response at its answer, but news of a change must reach it.
        let is_news = frame::method(message).ends_with("list_changed") || frame::method(message).ends_with("/updated");
        if is_news { news.or(latest) } else { latest.or(news) }.cloned()
    }
}
