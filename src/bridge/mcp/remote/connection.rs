//! One client's traffic with a remote server. Each request has a thread, and is posted once whatever happens.

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Failure, Remote, headers,
    reading::{Bookmark, Messages},
};
use crate::{
    bridge::{
        mcp::{
            LONGEST_SHUTDOWN, frame,
            proxy::{Proxy, Server},
        },
        parse_json,
    },
    call::canonical,
    outbound,
};

const MOST_OPEN: usize = 1024;
const BETWEEN_STREAMS: Duration = Duration::from_secs(1);
const LONGEST_BETWEEN_STREAMS: Duration = Duration::from_secs(60);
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

/// What the revisions before 2026-07-28 agree on at the start.
#[derive(Default)]
struct Session {
    headers: HeaderMap,
    /// The client's first request, with which a session that has expired is replaced.
    initialize: Option<Value>,
    has_expired: bool,
    listening: CancellationToken,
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

    fn initialize(
        self: &Arc<Self>,
        session: &mut Session,
        post: &mut Post,
        deliver: &mut dyn FnMut(&str),
    ) -> Result<(), Failure> {
        session.listening.cancel();
        let request = self.request_of(post, &HeaderMap::new());
        let response = self.wait(&post.stop, post.deadline(), send(request))?;
        let mut agreed = HeaderMap::new();
        response
            .headers()
            .get(headers::SESSION)
            .into_iter()
            .for_each(|id| _ = agreed.insert(headers::SESSION, id.clone()));
        let mut revision = None;
        self.read(post, response, &agreed.clone(), &mut |text| {
            let answer = parse_json(text).unwrap_or_default();
            revision = answer
                .pointer("/result/protocolVersion")
                .and_then(Value::as_str)
                .map(str::to_owned)
                .or(revision.take());
            deliver(text);
        })?;
        if let Some(revision) = revision.and_then(|text| HeaderValue::try_from(text).ok()) {
            agreed.insert(headers::REVISION, revision);
            (session.headers, session.has_expired) = (agreed, false);
        }
        Ok(())
    }

    /// A client on stdio would never start a new session, so the proxy does that for the request after the one that failed.
    fn current_session(self: &Arc<Self>) -> Result<HeaderMap, Failure> {
        let session = &mut *self.session.lock();
        if let Some(initialize) = session.initialize.clone().filter(|_| session.has_expired) {
            let post_of = |message: &Value| self.post_of(message, canonical(message).into(), &[]);
            let started = self.initialize(session, &mut post_of(&initialize), &mut |_| {});
            started.map_err(|failure| Failure::before_running(failure.problem))?;
            if session.has_expired {
                return Err(Failure::before_running("the server's session has expired, and it gives no new one"));
            }
            self.notify(post_of(&json!({"jsonrpc": "2.0", "method": INITIALIZED})), &session.headers);
            self.listen(session);
        }
        Ok(session.headers.clone())
    }

    fn exchange(&self, post: &mut Post, session: &HeaderMap, deliver: &mut dyn FnMut(&str)) -> Result<(), Failure> {
        let request = self.request_of(post, session);
        let response = self.wait(&post.stop, post.deadline(), send(request))?;
        let status = response.status();
        if !session.contains_key(headers::SESSION) || !matches!(status.as_u16(), 400 | 404) {
            return self.read(post, response, session, deliver);
        }
        // Many servers say with 400 that they do not know a session.
        let error = self.error_in(post, response).filter(|_| status == StatusCode::BAD_REQUEST);
        if let Some(error) = error.filter(|error| !error.to_string().to_lowercase().contains("session")) {
            pass_on(&error, post, deliver);
            return Ok(());
        }
        let current = &mut *self.session.lock();
        current.has_expired |= current.headers == *session;
        Err(Failure::before_running("the server's session has expired; the next request starts a new one"))
    }

    /// A stream that ends early is taken up where it left off, if the server numbers its events. That sends no request.
    fn read(
        &self,
        post: &mut Post,
        response: Response,
        session: &HeaderMap,
        deliver: &mut dyn FnMut(&str),
    ) -> Result<(), Failure> {
        if let Some(failure) = refusal(response.status()) {
            return self.error_in(post, response).map(|error| pass_on(&error, post, deliver)).ok_or(failure);
        }
        let (mut messages, mut bookmark, mut deadline) =
            (Messages::of(response)?, Bookmark::default(), post.deadline());
        while !post.unanswered.is_empty() {
            let next = async { Ok(messages.next(&mut bookmark).await) };
            let failure = match self.wait(&post.stop, deadline, next)? {
                Ok(Some(text)) => {
                    let unreadable = |_| Failure::after_sending("the server sent a message that is not plain JSON");
                    let line = parse_json(&self.remote.without_secrets(text.clone())).map_err(unreadable)?;
                    let answers = frame::messages(&line).iter().filter(|message| message.get("method").is_none());
                    let answered: Vec<_> =
                        answers.filter_map(|answer| answer.get("id")).map(frame::loose_key).collect();
                    post.unanswered.retain(|id| !answered.contains(&frame::loose_key(id)));
                    deliver(&text);
                    deadline = post.deadline();
                    continue;
                }
                Ok(None) => Failure::after_sending("the server ended its response without an answer"),
                Err(failure) => failure,
            };
            if bookmark.event_id.is_none() {
                return Err(failure);
            }
            let resumed = self.wait(&post.stop, deadline, self.reopen(session, &bookmark, BETWEEN_STREAMS));
            messages = resumed
                .ok()
                .filter(|it| it.status().is_success())
                .and_then(|it| Messages::of(it).ok())
                .ok_or(failure)?;
        }
        Ok(())
    }

    /// Clients choose their revision by such an error's code. Nothing is passed on of an error about the credential.
    fn error_in(&self, post: &Post, response: Response) -> Option<Value> {
        let mut messages =
            matches!(response.status().as_u16(), 400 | 404).then(|| Messages::of(response).ok()).flatten()?;
        let text = self.wait(&post.stop, post.deadline(), messages.next(&mut Bookmark::default())).ok()??;
        let error = parse_json(&text).ok()?.get_mut("error")?.take();
        (error.get("code").is_some_and(Value::is_i64) && error.get("message").is_some()).then_some(error)
    }

    /// Follows what the server says outside any request, for as long as the session lasts and the server offers that.
    fn listen(self: &Arc<Self>, session: &mut Session) {
        std::mem::replace(&mut session.listening, self.closed.child_token()).cancel();
        let (own, headers, stop) = (self.clone(), session.headers.clone(), session.listening.clone());
        let _ = thread::Builder::new().spawn(move || {
            let (mut bookmark, mut pause) = (Bookmark::default(), Duration::ZERO);
            while !stop.is_cancelled() {
                let response = own.wait(&stop, None, own.reopen(&headers, &bookmark, pause));
                pause = (2 * pause).clamp(BETWEEN_STREAMS, LONGEST_BETWEEN_STREAMS);
                let Some(response) = response.ok().filter(|it| !it.status().is_server_error()) else { continue };
                let Some(mut messages) = response.status().is_success().then(|| Messages::of(response).ok()).flatten()
                else {
                    return;
                };
                while let Ok(Some(text)) = own.wait(&stop, None, messages.next(&mut bookmark)) {
                    pause = BETWEEN_STREAMS;
                    own.deliver(&text);
                }
            }
        });
    }

    async fn reopen(
        &self,
        session: &HeaderMap,
        bookmark: &Bookmark,
        usual_pause: Duration,
    ) -> Result<Response, Failure> {
        const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
        sleep(bookmark.retry.map_or(usual_pause, |retry| retry.max(SHORTEST_PAUSE))).await;
        let request = self.remote.request(Method::GET).headers(session.clone());
        send(bookmark.event_id.iter().fold(request, |request, id| request.header("last-event-id", id))).await
    }

    fn request_of(&self, post: &mut Post, session: &HeaderMap) -> RequestBuilder {
        let request = self.remote.request(Method::POST).header(CONTENT_TYPE, "application/json");
        request.headers(session.clone()).headers(post.headers.clone()).body(std::mem::take(&mut post.body))
    }

    /// `deadline` is a time, and the span that it ends.
    fn wait<T>(
        &self,
        stop: &CancellationToken,
        deadline: Option<(Instant, Duration)>,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let late = |span| {
            Failure::after_sending(format!(
                "the server did not answer within {} (--server-timeout)",
                humantime::format_duration(span)
            ))
        };
        let bounded = async {
            match deadline {
                Some((time, span)) => timeout_at(time, work).await.map_err(|_| late(span))?,
                None => work.await,
            }
        };
        let outcome = self.remote.runtime.block_on(stop.run_until_cancelled(bounded));
        outcome.unwrap_or_else(|| Err(Failure::after_sending("the proxy closed before the server answered")))
    }

    fn deliver(&self, message: &str) {
        if let Some(proxy) = self.proxy.upgrade() {
            proxy.on_server_line(self.remote.without_secrets(message.into()).trim().as_bytes());
        }
    }
}

fn pass_on(error: &Value, post: &mut Post, deliver: &mut dyn FnMut(&str)) {
    post.unanswered.drain(..).for_each(|id| deliver(&canonical(&json!({"jsonrpc": "2.0", "id": id, "error": error}))));
}

async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    request.send().await.map_err(|error| match error.is_connect() || error.is_builder() {
        true => Failure::before_running(format!("the server cannot be reached: {}", outbound::cause(error))),
        false => Failure::after_sending(format!("the connection to the server broke: {}", outbound::cause(error))),
    })
}

fn refusal(status: StatusCode) -> Option<Failure> {
    Some(match status.as_u16() {
        200..300 => return None,
        300..400 => Failure::after_sending(format!(
            "the server redirects ({status}), which is not followed; give its own address as --url"
        )),
        401 | 403 => Failure::before_running(format!(
            "the server refused the proxy's credential ({status}); an operator must set or renew it"
        )),
        400..500 => Failure::before_running(format!("the server refused the request ({status})")),
        _ => Failure::after_sending(format!("the server failed ({status})")),
    })
}
