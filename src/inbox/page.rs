//! What all pages share: the frame around them, and how they fail.

use std::sync::Arc;

use askama::Template;
use axum::{
    Extension,
    extract::{Request, State},
    http::{StatusCode, header::SET_COOKIE},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};

use super::{Inbox, shown::Text};
use crate::{api::http_status, engine::Error};

pub type Reply = Result<Response, Problem>;

#[derive(Default)]
pub struct Frame {
    pub section: &'static str,
    /// This is empty if nobody is signed in.
    pub reviewer: String,
    pub csrf: String,
    pub pending: u64,
    pub alerts: Vec<String>,
}

/// A failure as a page reports it.
#[derive(Clone)]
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

/// `draw_problem` gives it its page.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

/// Puts a failure in the frame of whoever is signed in, so that it always has a way on.
pub async fn draw_problem(State(inbox): State<Arc<Inbox>>, request: Request, next: Next) -> Response {
    let headers = request.headers().clone();
    let mut response = next.run(request).await;
    let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
    let frame = match inbox.visitor_with(&headers).await {
        Some(visitor) => visitor.frame("").await,
        None => Frame::default(),
    };
    let heading = if problem.status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
    let (mut parts, body) = render(problem.status, &ProblemPage { frame, heading, text: problem.text() }).into_parts();
    parts.headers.extend(response.headers().get(SET_COOKIE).map(|cookie| (SET_COOKIE, cookie.clone())));
    Response::from_parts(parts, body)
}

pub fn render(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("This page failed: {error}\n")).into_response(),
    }
}
