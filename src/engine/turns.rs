//! Runs costly work on side threads, where it holds up no cheap check.
//!
//! Work starts on the caller's thread. If it passes that thread's limit on [`effort`], it starts again in a queue for
//! moderate work, and then in one for the rest. Each queue runs one piece at a time, which bounds their memory.

use tokio::{
    runtime::Handle,
    sync::{Semaphore, SemaphorePermit},
    task::spawn_blocking,
};
use tokio_util::sync::CancellationToken;

use super::Error;
use crate::effort;

const CHEAP: usize = 32 << 10;
const MODERATE: usize = 1 << 20;

/// Each queue, with the effort that it takes.
static QUEUES: [(Semaphore, usize); 2] = [(Semaphore::const_new(1), MODERATE), (Semaphore::const_new(1), usize::MAX)];

/// A place at the head of a queue. Cheap work has none.
pub struct Turn(Option<SemaphorePermit<'static>>);

/// `bytes` is the size of the request that the work is about. The work may be run again, so it must have no effect.
pub async fn in_turn<T: Send + 'static>(bytes: usize, work: impl Fn() -> T + Send + 'static) -> Result<T, Error> {
    Ok(take_turn(bytes, work).await?.0)
}

/// Keeps the turn, for a result that is costly to hold and to work on.
pub async fn take_turn<T: Send + 'static>(
    bytes: usize,
    work: impl Fn() -> T + Send + 'static,
) -> Result<(T, Turn), Error> {
    match try_within(CHEAP, bytes, &work) {
        Some(value) => Ok((value, Turn(None))),
        None => Box::pin(queue(bytes, work)).await,
    }
}

fn try_within<T>(limit: usize, bytes: usize, work: &impl Fn() -> T) -> Option<T> {
    effort::within(limit, || effort::spend(bytes, effort::REQUEST_BYTE).then(work)).flatten()
}

async fn queue<T: Send + 'static>(bytes: usize, mut work: impl Fn() -> T + Send + 'static) -> Result<(T, Turn), Error> {
    for (queue, limit) in &QUEUES {
        let turn = Turn(queue.acquire().await.ok());
        let (value, turn, same_work) = aside(move || (try_within(*limit, bytes, &work), turn, work)).await?;
        if let Some(value) = value {
            return Ok((value, turn));
        }
        work = same_work;
    }
    Err(Error::Internal)
}

async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    spawn_blocking(work).await.map_err(|_| Error::Internal)
}

impl Turn {
    /// Does the rest of the work in the same turn. It is dropped if the caller goes away.
    pub async fn finish<T: Send + 'static>(
        self,
        rest: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        if self.0.is_none() {
            return rest.await;
        }
        let (runtime, gone, rest) = (Handle::current(), CancellationToken::new(), Box::pin(rest));
        let _cancels_on_drop = gone.clone().drop_guard();
        let run = move || {
            let outcome = runtime.block_on(gone.run_until_cancelled(rest));
            drop(self);
            outcome.unwrap_or(Err(Error::Internal))
        };
        aside(run).await?
    }
}
