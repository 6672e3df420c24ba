//! Answers and failures as JSON.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use serde_json::json;
use tonic::Status;

use crate::{api, text::visible_json};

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
    json_text(status, format!("{}\n", visible_json(&json)))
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
