//! What all pages share: the frame around them, and how they fail.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};

use super::shown::Text;
use crate::{api::http_status, engine::Error};

pub type Reply = Result<Response, Problem>;

#[derive(Default)]
pub struct Frame {
    pub section: &'static str,
    /// This is empty if nobody is signed in.
    pub reviewer: String,
    pub csrf: String,
    pub pending: u64,
}

/// A failure as a page reports it.
pub struct Problem {
    status: StatusCode,
    message: String,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    frame: Frame,
    heading: &'static str,
    text: Text,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn text(&self) -> Text {
        let mut letters = self.message.trim_end_matches('.').chars();
        let first = letters.next().unwrap_or(' ').to_ascii_uppercase();
        Text::sentence(&format!("{first}{}.", letters.as_str()))
    }

    /// The status of a page that may report one.
    pub fn status(problem: Option<&Self>) -> StatusCode {
        problem.map_or(StatusCode::OK, |problem| problem.status)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = error.into();
        Self::new(http_status(&status).0, status.message())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let heading = if self.status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
        render(self.status, &ProblemPage { frame: Frame::default(), heading, text: self.text() })
    }
}

pub fn render(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("This page failed: {error}\n")).into_response(),
    }
}
