//! The session of the revisions before 2026-07-28: its start, its expiry, and the stream of the server's own messages.

use std::{sync::Arc, thread, time::Duration};

use reqwest::{
    StatusCode,
    header::{HeaderMap, HeaderValue},
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    BETWEEN_STREAMS, Connection, INITIALIZED, Post,
    exchange::{pass_on, send},
};
use crate::{
    bridge::{
        mcp::remote::{
            Failure, headers,
            reading::{Bookmark, Messages},
        },
        parse_json,
    },
    call::canonical,
};

const LONGEST_BETWEEN_STREAMS: Duration = Duration::from_secs(60);

/// What the client and the server have agreed on.
#[derive(Default)]
pub struct Session {
    pub headers: HeaderMap,
    /// The client's first request, with which a session that has expired is replaced.
    pub initialize: Option<Value>,
    pub has_expired: bool,
    listening: CancellationToken,
}

impl Connection {
    pub(super) fn initialize(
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
    pub(super) fn current_session(self: &Arc<Self>) -> Result<HeaderMap, Failure> {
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

    pub(super) fn exchange(
        &self,
        post: &mut Post,
        session: &HeaderMap,
        deliver: &mut dyn FnMut(&str),
    ) -> Result<(), Failure> {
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

    /// Follows what the server says outside any request, for as long as the session lasts and the server offers that.
    pub(super) fn listen(self: &Arc<Self>, session: &mut Session) {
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
}
