//! Runs slow judging on side threads, where it holds up no other check.

use tokio::sync::Semaphore;

use super::Error;

const QUICK_BYTES: usize = 16 << 10;

/// There are fewer turns than the runtime has side threads, since those also look up host names.
static TURNS: Semaphore = Semaphore::const_new(2);

pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    let turn = TURNS.acquire().await;
    tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(|_| Error::Internal)
}

/// `bytes` is the size of the request that the work is about.
pub async fn run_blocking_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    if bytes <= QUICK_BYTES { Ok(work()) } else { run_blocking(work).await }
}
