//! Answers and failures as JSON.

use std::{
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll},
};

use axum::{
    body::{Body, Bytes},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use hyper::body::{Frame, SizeHint};
use serde::Serialize;
use serde_json::json;
use tonic::Status;

use crate::{
    api,
    text::{is_plain, visible_json},
};

const PART_BYTES: usize = 32 << 10;

pub type Reply = Result<Response, Failure>;

pub struct Failure {
    status: StatusCode,
    cause: Status,
}

impl Failure {
    /// A failure for which HTTP has a status of its own.
    pub fn with_status(status: StatusCode, message: impl Into<String>) -> Self {
        let is_forbidden = status == StatusCode::FORBIDDEN;
        Self {
            status,
            cause: if is_forbidden { Status::permission_denied(message) } else { Status::invalid_argument(message) },
        }
    }
}

impl<T: Into<Status>> From<T> for Failure {
    fn from(error: T) -> Self {
        let cause = error.into();
        Self { status: api::http_status(&cause).0, cause }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = json!({"error": self.cause.message(), "code": api::http_status(&self.cause).1});
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (challenge, respond(self.status, &body)).into_response()
    }
}

pub fn respond(status: StatusCode, body: &impl Serialize) -> Response {
    let Ok(json) = serde_json::to_string(body) else { return StatusCode::INTERNAL_SERVER_ERROR.into_response() };
    match json {
        _ if is_plain(&json) => json_text(status, json + "\n"),
        _ if json.len() <= PART_BYTES => json_text(status, format!("{}\n", visible_json(&json))),
        _ => json_text(status, Body::new(InParts { json, sent: 0 })),
    }
}

/// Long JSON is escaped as it is sent, since escapes can make it six times as long.
struct InParts {
    json: String,
    sent: usize,
}

impl hyper::body::Body for InParts {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Some(unsent) = self.json.get(self.sent..).filter(|it| !it.is_empty()) else { return Poll::Ready(None) };
        let (part, rest) = unsent.split_at(unsent.floor_char_boundary(PART_BYTES));
        let text = format!("{}{}", visible_json(part), if rest.is_empty() { "\n" } else { "" });
        self.sent += part.len();
        Poll::Ready(Some(Ok(Frame::data(text.into()))))
    }

    fn size_hint(&self) -> SizeHint {
        let mut size = SizeHint::new();
        size.set_lower((self.json.len() - self.sent) as u64);
        size
    }
}

/// Describes the agents' API and the reviewers'. Both listeners serve it.
pub async fn openapi() -> Response {
    json_text(StatusCode::OK, include_str!("openapi.json"))
}

fn json_text(status: StatusCode, body: impl IntoResponse) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, body).into_response()
}
