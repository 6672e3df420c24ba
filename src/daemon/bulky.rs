//! Moves a request of megabytes off the agents' thread, where copying it in and its answer out would hold up other checks.

use std::{convert::Infallible, future::poll_fn, task::Poll};

use http_body_util::BodyExt;
use hyper::{Response, StatusCode, body::Body as _};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Status, body::Body, codegen::BoxFuture};

use super::metered::Share;

const BULKY_BYTES: usize = 512 << 10;

type Answering = BoxFuture<Response<Body>, Infallible>;

/// Awaits the answer, on `background` once much of the request has come.
pub async fn answer(mut answering: Answering, share: &Share, background: Option<&Handle>) -> Response<Body> {
    let here = poll_fn(|context| match (answering.as_mut().poll(context), background) {
        (Poll::Ready(Ok(answer)), _) => Poll::Ready(Ok(answer)),
        (Poll::Pending, Some(background)) if share.bytes() > BULKY_BYTES => Poll::Ready(Err(background)),
        (Poll::Pending, _) => Poll::Pending,
    });
    match here.await {
        Ok(answer) => answer,
        Err(background) => {
            let moved = AbortOnDropHandle::new(background.spawn(encoded(answering)));
            moved.await.unwrap_or_else(|_| failure(Status::internal("the request could not be judged")))
        }
    }
}

/// An answer is encoded only when its body is read.
async fn encoded(answering: Answering) -> Response<Body> {
    let Ok(answer) = answering.await;
    if answer.body().is_end_stream() {
        return answer;
    }
    let (head, body) = answer.into_parts();
    body.collect().await.map_or_else(failure, |whole| Response::from_parts(head, Body::new(whole)))
}

/// gRPC sends its errors with status 200, which an agent that asked over plain HTTP would take for an allow.
fn failure(status: Status) -> Response<Body> {
    let mut answer = status.into_http();
    *answer.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    answer
}
