//! Serves many clients over MCP's streamable HTTP. Each session, and each request that has none, gets a proxy of its own.

mod identity;
mod outlet;
mod sessions;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::to_bytes,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
    routing::any,
};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::{sync::Semaphore, task::spawn_blocking, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::identity::Admission;
use self::{
    identity::Identity,
    outlet::Stream,
    sessions::{Session, Sessions},
};
use super::{
    Remote,
    frame::{self, FromClient, INVALID_REQUEST},
    remote::SESSION,
};
use crate::{
    api::web::check_is_from_a_program,
    bridge::{MOST_BYTES, parse_json},
    call::canonical,
};

pub const PATH: &str = "/mcp";
/// Each takes a thread or two.
const MOST_REQUESTS: usize = 1024;
const LONGEST_UPLOAD: Duration = Duration::from_secs(60);
/// An answer that takes longer is sent as a stream, whose comments keep the connection open.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// Revision 2026-07-28 gives these errors the status 400.
const BAD_REQUEST_CODES: std::ops::RangeInclusive<i64> = -32022..=-32020;

pub struct Listener {
    admission: Admission,
    allowed_hosts: Vec<String>,
    sessions: Sessions,
    requests: Arc<Semaphore>,
    work: TaskTracker,
    closing: CancellationToken,
}

/// A request that goes no further.
struct Refusal(StatusCode, String);

impl Refusal {
    fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self(status, why.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(frame::error(&Value::Null, INVALID_REQUEST, &self.1))).into_response()
    }
}

impl Listener {
    pub fn new(admission: Admission, remote: Arc<Remote>, allowed_hosts: Vec<String>) -> Arc<Self> {
        let (requests, work) = (Semaphore::new(MOST_REQUESTS).into(), TaskTracker::new());
        Arc::new(Self {
            admission,
            allowed_hosts,
            sessions: Sessions::new(remote, work.clone()),
            requests,
            work,
            closing: CancellationToken::new(),
        })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        let unknown = async || Refusal::new(StatusCode::NOT_FOUND, format!("MCP is served at {PATH}"));
        Router::new().route(PATH, any(handle)).fallback(unknown).with_state(self.clone())
    }

    /// Withdraws the calls that wait for a person, and ends the sessions at the server.
    pub async fn close(&self) {
        self.closing.cancel();
        self.sessions.end_all();
        self.work.close();
        let _ = timeout(2 * super::LONGEST_SHUTDOWN, self.work.wait()).await;
    }

    fn named_session(&self, headers: &HeaderMap, identity: &Identity) -> Result<Option<Arc<Session>>, Refusal> {
        let find = |id: &HeaderValue| self.sessions.find(id.to_str().unwrap_or_default(), identity);
        let unknown =
            || Refusal::new(StatusCode::NOT_FOUND, "this session has ended, or is another's; initialize again");
        headers.get(SESSION).map(|id| find(id).ok_or_else(unknown)).transpose()
    }

    async fn post(
        self: Arc<Self>,
        request: Request,
        identity: Identity,
        named: Option<Arc<Session>>,
    ) -> Result<Response, Refusal> {
        // A stranger's body is not worth reading.
        let admitted = match &named {
            Some(session) => self.admission.admit_again(&session.caller).await.map(|()| session.caller.clone())?,
            None => self.admission.admit(&identity).await?,
        };
        let too_large = |_| {
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a message may be at most {} MiB", MOST_BYTES >> 20))
        };
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
        let body = timeout(LONGEST_UPLOAD, to_bytes(request.into_body(), MOST_BYTES))
            .await
            .map_err(late)?
            .map_err(too_large)?;
        let Some(line) = str::from_utf8(&body).ok().and_then(|text| parse_json(text).ok()).filter(is_answerable) else {
            return Ok(invalid(&body));
        };
        let count = frame::messages(&line).len().try_into().unwrap_or(u32::MAX);
        let busy = |_| Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many requests are open; try again later");
        let share = self.requests.clone().try_acquire_many_owned(count).map_err(busy)?;
        let starts_session = named.is_none() && frame::method(&line) == "initialize";
        let session = match named {
            Some(session) => session,
            None if starts_session => {
                self.sessions.start(&identity, self.admission.with_own_session(&identity, &admitted))?
            }
            None => self.sessions.for_one_request(&identity, admitted),
        };
        let stream = session.outlet.open(&line)?;
        let (ended, number) = (CancellationToken::new(), stream.as_ref().map(|stream| stream.number));
        let (own, has_ended, closing) = (session.clone(), ended.clone(), self.closing.clone());
        let handled = self.work.spawn(async move {
            let proxy = own.proxy.clone();
            let _ = spawn_blocking(move || proxy.on_client_line(body.trim_ascii())).await;
            if number.is_some() && closing.run_until_cancelled(has_ended.cancelled()).await.is_none() {
                let ending = own.clone();
                let _ = spawn_blocking(move || ending.close()).await;
            }
            let _ = spawn_blocking(move || own.finish(number)).await;
            drop(share);
        });
        let Some(stream) = stream else {
            let _ = handled.await;
            return Ok(StatusCode::ACCEPTED.into_response());
        };
        let (mut response, is_error) = answer(stream, line.is_array(), ended).await;
        match session.id.as_ref().filter(|_| starts_session) {
            Some(id) if is_error => self.sessions.end(id),
            Some(id) => response.headers_mut().extend(id.parse().ok().map(|id| (HeaderName::from_static(SESSION), id))),
            None => {}
        }
        Ok(response)
    }
}

async fn handle(State(listener): State<Arc<Listener>>, request: Request) -> Result<Response, Refusal> {
    check_is_from_a_program(&request, &listener.allowed_hosts).map_err(|(status, why)| Refusal(status, why))?;
    if listener.closing.is_cancelled() {
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the proxy is stopping"));
    }
    let identity = listener.admission.identity(request.headers())?;
    let named = listener.named_session(request.headers(), &identity)?;
    match (request.method().clone(), named) {
        (Method::POST, named) => listener.post(request, identity, named).await,
        (Method::GET, Some(session)) => Ok(events(None, session.outlet.open_for_news(), ())),
        (Method::DELETE, Some(session)) => {
            session.id.iter().for_each(|id| listener.sessions.end(id));
            Ok(StatusCode::OK.into_response())
        }
        _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "send a POST, or a GET or DELETE that names a session")),
    }
}

/// An error about anything else would have no id by which to reach its request.
fn is_answerable(line: &Value) -> bool {
    let messages = frame::messages(line);
    !messages.is_empty()
        && messages.iter().all(|message| message.get("method").is_some() || message.get("id").is_some())
}

fn invalid(body: &[u8]) -> Response {
    match frame::read_client_line(body).pop() {
        Some(FromClient::Invalid(Some(error))) => (StatusCode::BAD_REQUEST, Json(error)).into_response(),
        _ => Refusal::new(StatusCode::BAD_REQUEST, "the body is no JSON-RPC message").into_response(),
    }
}

/// Also returns whether the answer is known to be an error. `ended` is cancelled when the client has it, or has gone.
async fn answer(mut stream: Stream, is_batch: bool, ended: CancellationToken) -> (Response, bool) {
    let ended = ended.drop_guard();
    let first = timeout(LONGEST_SILENCE, stream.messages.recv()).await.ok().flatten();
    match first {
        Some(only) if !is_batch && only.get("method").is_none() => {
            let is_bad =
                only.pointer("/error/code").and_then(Value::as_i64).is_some_and(|it| BAD_REQUEST_CODES.contains(&it));
            let is_error = only.get("error").is_some();
            ((if is_bad { StatusCode::BAD_REQUEST } else { StatusCode::OK }, Json(only)).into_response(), is_error)
        }
        first => (events(first, stream, ended), false),
    }
}

/// `guard` is dropped with the response.
fn events(first: Option<Value>, Stream { messages, .. }: Stream, guard: impl Send + 'static) -> Response {
    let rest = stream::unfold((messages, guard), async |(mut messages, guard)| {
        Some((messages.recv().await?, (messages, guard)))
    });
    let events =
        stream::iter(first).chain(rest).map(|message| Ok::<_, Infallible>(Event::default().data(canonical(&message))));
    // Without this header, nginx holds the events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}
