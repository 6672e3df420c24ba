//! Moves a request of megabytes off the agents' thread, where copying it in and its answer out would hold up other checks.

use std::{convert::Infallible, future::poll_fn, task::Poll};

use http_body_util::BodyExt;
use hyper::{
    HeaderMap, Response, StatusCode,
    body::{Body as _, Bytes},
    header::CONTENT_TYPE,
};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Status, body::Body, codegen::BoxFuture};

use super::metered::Share;

const BULKY_BYTES: usize = 512 << 10;

pub type Answering = BoxFuture<Response<Body>, Infallible>;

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
            let moved = AbortOnDropHandle::new(background.spawn(async {
                let Ok(answer) = answering.await;
                encoded(answer).await.0
            }));
            moved.await.unwrap_or_else(|_| failure())
        }
    }
}

/// gRPC encodes an answer only when its body is read. Returns the answer, and the bytes that it holds.
pub async fn encoded(answer: Response<Body>) -> (Response<Body>, usize) {
    if answer.body().is_end_stream() || !is_grpc(answer.headers()) {
        let bytes = answer.body().size_hint().lower().try_into().unwrap_or(usize::MAX);
        return (answer, bytes);
    }
    let ((head, body), mut bytes) = (answer.into_parts(), 0);
    let whole = body.inspect_frame(|frame| bytes += frame.data_ref().map_or(0, Bytes::len)).collect().await;
    (whole.map_or_else(Status::into_http, |whole| Response::from_parts(head, Body::new(whole))), bytes)
}

pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

/// gRPC sends its errors with status 200, which an agent that asked over plain HTTP would take for an allow.
fn failure() -> Response<Body> {
    let mut answer = Status::internal("the request could not be judged").into_http();
    *answer.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    answer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::metered::Budget;

    #[tokio::test]
    async fn a_bulky_request_whose_task_is_lost_is_no_success() {
        let share = Share::new(&Budget::new(2 * BULKY_BYTES, 0, 0), true);
        share.take_for_answer(BULKY_BYTES + 1).unwrap();
        let stopped = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let background = stopped.handle().clone();
        stopped.shutdown_background();
        let answer = answer(Box::pin(std::future::pending()), &share, Some(&background)).await;
        assert_eq!(answer.status(), StatusCode::INTERNAL_SERVER_ERROR);
    }
}
