//! One client's traffic with a remote server. Each request has a thread, and is posted once whatever happens.

mod exchange;
mod session;

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::{Method, header::HeaderMap};
use serde_json::Value;
use tokio::time::{Instant, timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    exchange::{refusal, send},
    session::Session,
};
use super::{Failure, Remote, headers};
use crate::bridge::mcp::{
    LONGEST_SHUTDOWN, frame,
    proxy::{Proxy, Server},
};

const MOST_OPEN: usize = 1024;
const BETWEEN_STREAMS: Duration = Duration::from_secs(1);
/// Later messages wait for a notification, and the proxy's end for its goodbye.
const LONGEST_NOTICE: Duration = Duration::from_secs(5);
/// Nothing else is read from the client meanwhile, not even that it has gone.
const LONGEST_START: Duration = Duration::from_secs(30);
const INITIALIZED: &str = "notifications/initialized";
/// These requests stay open for as long as the client listens.
const ENDLESS: [&str; 2] = ["subscriptions/listen", "events/stream"];

pub struct Connection {
    remote: Arc<Remote>,
    proxy: Weak<Proxy>,
    session: Mutex<Session>,
    /// For each open request: what ends it, and whether its revision takes a closed stream for a cancellation.
    open: Mutex<HashMap<String, (CancellationToken, bool)>>,
    requests: TaskTracker,
    closed: CancellationToken,
}

/// One message or batch, on its way.
struct Post {
    body: Vec<u8>,
    headers: HeaderMap,
    unanswered: Vec<Value>,
    is_endless: bool,
    /// How long the server may be silent about it.
    timeout: Duration,
    stop: CancellationToken,
}

impl Post {
    fn deadline(&self) -> Option<(Instant, Duration)> {
        Some((Instant::now().checked_add(self.timeout).filter(|_| !self.is_endless)?, self.timeout))
    }
}

impl Server for Arc<Connection> {
    fn send(&mut self, body: &[u8], schemas: &[Value]) -> io::Result<()> {
        let message = serde_json::from_slice(body)?;
        let (post, method) = (self.post_of(&message, body.into(), schemas), frame::method(&message));
        // All but ordinary requests are posted here and now, so that nothing overtakes them.
        if method == "initialize" {
            let session = &mut *self.session.lock();
            session.initialize = Some(message);
            self.finish(post, |post| self.initialize(session, post, &mut |text| self.deliver(text)));
        } else if !post.unanswered.is_empty() {
            self.start(post, frame::own_revision(&message).is_some());
        } else if method != "notifications/cancelled" || !self.cancel(&message) {
            let session = self.session.lock().headers.clone();
            self.notify(post, &session);
            if method == INITIALIZED {
                self.listen(&mut self.session.lock());
            }
        }
        Ok(())
    }

    fn close(self: Box<Self>) {
        self.requests.close();
        let _ = self.remote.runtime.block_on(async { timeout(LONGEST_SHUTDOWN, self.requests.wait()).await });
        self.closed.cancel();
        let session = std::mem::take(&mut *self.session.lock());
        if session.headers.contains_key(headers::SESSION) && !session.has_expired {
            let goodbye = self.remote.request(Method::DELETE).headers(session.headers).timeout(LONGEST_NOTICE);
            let _ = self.remote.runtime.block_on(async { goodbye.send().await });
        }
    }
}

impl Connection {
    pub fn new(remote: Arc<Remote>, proxy: Weak<Proxy>) -> Arc<Self> {
        let (session, open, requests, closed) = Default::default();
        Arc::new(Self { remote, proxy, session, open, requests, closed })
    }

    fn post_of(&self, message: &Value, body: Vec<u8>, schemas: &[Value]) -> Post {
        Post {
            body,
            headers: headers::of(message, schemas),
            unanswered: frame::messages(message).iter().filter_map(frame::request_id).cloned().collect(),
            is_endless: ENDLESS.contains(&frame::method(message)),
            timeout: self.remote.timeout.min(if frame::method(message) == "initialize" {
                LONGEST_START
            } else {
                Duration::MAX
            }),
            stop: self.closed.child_token(),
        }
    }

    /// The proxy calls this with locks held, so even a refusal is made on the new thread.
    fn start(self: &Arc<Self>, post: Post, is_stateless: bool) {
        let key =
            if let [only] = post.unanswered.as_slice() { frame::key(only) } else { uuid::Uuid::new_v4().to_string() };
        let has_room = self.open.lock().len() < MOST_OPEN;
        self.open.lock().insert(key.clone(), (post.stop.clone(), is_stateless));
        let (own, under_way) = (self.clone(), (!post.is_endless).then(|| self.requests.token()));
        let ids = post.unanswered.clone();
        let work = move || {
            own.finish(post, |post| {
                has_room.then_some(()).ok_or_else(|| Failure::before_running("too many requests are open"))?;
                let session = if is_stateless { HeaderMap::new() } else { own.current_session()? };
                own.exchange(post, &session, &mut |text| own.deliver(text))
            });
            own.open.lock().remove(&key);
            drop(under_way);
        };
        if thread::Builder::new().spawn(work).is_err() {
            let problem = "the proxy has no thread for this request";
            self.proxy
                .upgrade()
                .iter()
                .for_each(|proxy| ids.iter().for_each(|id| proxy.on_no_answer(id, problem, false)));
        }
    }

    /// Tells the proxy of each request that the work leaves unanswered, unless the client has cancelled it.
    fn finish(&self, mut post: Post, work: impl FnOnce(&mut Post) -> Result<(), Failure>) {
        let Err(Failure { problem, may_have_run }) = work(&mut post) else { return };
        let is_cancelled = post.stop.is_cancelled() && (post.is_endless || !self.closed.is_cancelled());
        if let Some(proxy) = self.proxy.upgrade().filter(|_| !is_cancelled) {
            post.unanswered.iter().for_each(|id| proxy.on_no_answer(id, &problem, may_have_run));
        }
    }

    /// Closes the request's stream. Returns true if that says all.
    fn cancel(&self, notification: &Value) -> bool {
        let key = notification.pointer("/params/requestId").map(frame::key).unwrap_or_default();
        self.open.lock().get(&key).is_some_and(|(stop, is_stateless)| {
            stop.cancel();
            *is_stateless
        })
    }

    fn notify(&self, mut post: Post, session: &HeaderMap) {
        let request = self.request_of(&mut post, session);
        let outcome = self.wait(&post.stop, Some((Instant::now() + LONGEST_NOTICE, LONGEST_NOTICE)), send(request));
        if let Some(problem) =
            outcome.map_or_else(|it| Some(it.problem), |it| refusal(it.status()).map(|it| it.problem))
        {
            let _ = writeln!(io::stderr(), "askfirst: a notification was not delivered: {problem}");
        }
    }

    fn deliver(&self, message: &str) {
        if let Some(proxy) = self.proxy.upgrade() {
            proxy.on_server_line(self.remote.without_secrets(message.into()).trim().as_bytes());
        }
    }
}
