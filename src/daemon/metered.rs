//! Bounds the memory that large requests hold together, from their first byte to their answer.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

/// So much of each request is free, so that large ones cannot shut ordinary ones out.
const FREE_BYTES: usize = 16 << 10;

/// What one request has taken of the budget, which gets it back when this is dropped.
pub type Taken = Arc<parking_lot::Mutex<Option<OwnedSemaphorePermit>>>;

pub struct Metered {
    body: Incoming,
    free: usize,
    budget: Arc<Semaphore>,
    taken: Taken,
}

impl Metered {
    pub fn new(body: Incoming, budget: Arc<Semaphore>, taken: Taken) -> Self {
        Self { body, free: FREE_BYTES, budget, taken }
    }

    fn take(&mut self, bytes: usize) -> Option<()> {
        let due = bytes.saturating_sub(self.free);
        self.free = self.free.saturating_sub(bytes);
        if due > 0 {
            let more = self.budget.clone().try_acquire_many_owned(due.try_into().ok()?).ok()?;
            match &mut *self.taken.lock() {
                Some(taken) => taken.merge(more),
                nothing => *nothing = Some(more),
            }
        }
        Some(())
    }
}

/// Keeps a large request's share until its answer, which may be as large, has been sent.
pub fn until_sent(answer: tonic::body::Body, taken: Taken) -> tonic::body::Body {
    struct Held(Bytes, #[expect(dead_code, reason = "held until it is dropped")] Taken);

    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    if taken.lock().is_none() {
        return answer;
    }
    tonic::body::Body::new(
        answer.map_frame(move |frame| frame.map_data(|data| Bytes::from_owner(Held(data, taken.clone())))),
    )
}

impl Body for Metered {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        const FULL: &str = "too many large requests are under way (--max-buffered-size); try again later";
        Poll::Ready(ready!(Pin::new(&mut self.body).poll_frame(context)).map(|frame| {
            let frame = frame.map_err(|error| Status::from_error(error.into()))?;
            self.take(frame.data_ref().map_or(0, Bytes::len)).ok_or_else(|| Status::resource_exhausted(FULL))?;
            Ok(frame)
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
