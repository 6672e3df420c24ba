//! Slow judging happens on side threads, where it holds up no other check.

use tokio::sync::Semaphore;

/// Fewer than the runtime's side threads, which also look up host names.
static TURNS: Semaphore = Semaphore::const_new(2);

#[derive(Debug, thiserror::Error)]
#[error("the request could not be judged")]
pub struct Unjudged;

pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Unjudged> {
    let turn = TURNS.acquire().await;
    tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(|_| Unjudged)
}
