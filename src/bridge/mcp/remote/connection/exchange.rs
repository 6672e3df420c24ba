//! Sends one HTTP request, and reads its response until each JSON-RPC request in it has an answer.

use std::time::Duration;

use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{BETWEEN_STREAMS, Connection, Post};
use crate::{
    bridge::{
        mcp::{
            frame,
            remote::{
                Failure,
                reading::{Bookmark, Messages},
            },
        },
        parse_json,
    },
    call::canonical,
    outbound,
};

impl Connection {
    /// A stream that ends early is taken up where it left off, if the server numbers its events. That sends no request.
    pub(super) fn read(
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
    pub(super) fn error_in(&self, post: &Post, response: Response) -> Option<Value> {
        let mut messages =
            matches!(response.status().as_u16(), 400 | 404).then(|| Messages::of(response).ok()).flatten()?;
        let text = self.wait(&post.stop, post.deadline(), messages.next(&mut Bookmark::default())).ok()??;
        let error = parse_json(&text).ok()?.get_mut("error")?.take();
        (error.get("code").is_some_and(Value::is_i64) && error.get("message").is_some()).then_some(error)
    }

    pub(super) async fn reopen(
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

    pub(super) fn request_of(&self, post: &mut Post, session: &HeaderMap) -> RequestBuilder {
        let request = self.remote.request(Method::POST).header(CONTENT_TYPE, "application/json");
        request.headers(session.clone()).headers(post.headers.clone()).body(std::mem::take(&mut post.body))
    }

    /// `deadline` is a time, and the span that it ends.
    pub(super) fn wait<T>(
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
}

pub(super) fn pass_on(error: &Value, post: &mut Post, deliver: &mut dyn FnMut(&str)) {
    post.unanswered.drain(..).for_each(|id| deliver(&canonical(&json!({"jsonrpc": "2.0", "id": id, "error": error}))));
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    request.send().await.map_err(|error| match error.is_connect() || error.is_builder() {
        true => Failure::before_running(format!("the server cannot be reached: {}", outbound::cause(error))),
        false => Failure::after_sending(format!("the connection to the server broke: {}", outbound::cause(error))),
    })
}

pub(super) fn refusal(status: StatusCode) -> Option<Failure> {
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
