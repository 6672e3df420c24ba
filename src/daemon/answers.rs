//! Bounds the memory of reviewers' answers. A request of a few bytes can ask for an approval of megabytes.

use std::sync::Arc;

use axum::response::IntoResponse;
use hyper::{Method, Request, Response};
use tonic::{Status, body::Body};

use super::{
    bulky::{self, Answering},
    metered::Share,
};
use crate::{engine::keeping_turn, http::Failure};

/// These may be refused once they have been worked out, since they change nothing.
pub fn only_reads<T>(request: &Request<T>) -> bool {
    let method = request.uri().path().strip_prefix("/askfirst.v1.ReviewService/");
    request.method() == Method::GET
        || method.is_some_and(|method| ["Get", "List", "Search"].iter().any(|verb| method.starts_with(verb)))
}

/// Has an answer made in one turn. If it only reads, it needs room in the budget until it has been sent.
pub fn bounded(answering: Answering, share: Arc<Share>, only_reads: bool) -> Answering {
    Box::pin(keeping_turn(async move {
        let Ok(answer) = answering.await;
        // A form that is turned down has changed nothing either, and gets its whole page back.
        if !only_reads && !answer.status().is_client_error() {
            return Ok(answer);
        }
        let (answer, bytes) = bulky::encoded(answer).await;
        Ok(match share.take_for_answer(bytes) {
            Ok(()) => answer,
            Err(refusal) => in_place_of(&answer, refusal),
        })
    }))
}

fn in_place_of(answer: &Response<Body>, refusal: Status) -> Response<Body> {
    if bulky::is_grpc(answer.headers()) {
        refusal.into_http()
    } else {
        Failure::from(refusal).into_response().map(Body::new)
    }
}
