//! Lets calls that arrive together share a write or a commit.

use std::{future::poll_fn, task::Poll};

/// Goes to the back of the queue of ready tasks. `yield_now` also polls the sockets, which would slow a lone check.
pub async fn let_others_catch_up() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
