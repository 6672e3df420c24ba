//! Runs costly work on side threads, where it holds up no cheap check.
//!
//! Work starts on the caller's thread. If it passes that thread's limit on [`effort`], it starts again in a queue for
//! moderate work, and then in one for the rest. Each queue runs one piece at a time, which bounds their memory.
//! Work on a large stored approval takes its turn in the last queue too.

use std::{sync::Arc, time::Duration};

use tokio::{
    runtime::Handle,
    sync::{OnceCell, Semaphore, SemaphorePermit},
    task::spawn_blocking,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::Error;
use crate::{allocator::HighUse, effort};

const CHEAP: usize = 32 << 10;
const MODERATE: usize = 1 << 20;
const ANY: usize = usize::MAX;
const LONGEST_WAIT: Duration = Duration::from_secs(300);

static MODERATE_QUEUE: Semaphore = Semaphore::const_new(1);
static LAST_QUEUE: Semaphore = Semaphore::const_new(1);

tokio::task_local! {
    /// The last queue's turn, once the work under `keeping_turn` has needed it.
    static KEPT: Arc<OnceCell<Turn>>;
}

/// A place at the head of a queue. Cheap work has none.
#[derive(Clone)]
pub struct Turn(Option<Arc<(SemaphorePermit<'static>, Option<HighUse>)>>);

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
    for limit in [MODERATE, ANY] {
        let turn = if limit == ANY { Turn::last().await? } else { Turn::moderate().await? };
        let (value, turn, same_work) = aside(move || (try_within(limit, bytes, &work), turn, work)).await?;
        if let Some(value) = value {
            return Ok((value, turn));
        }
        work = same_work;
    }
    Err(Error::Internal)
}

/// For work on stored approvals, whose size is known only once they are read. `attempt` takes a limit for [`within`].
pub async fn in_turn_if_large<T, F>(attempt: impl Fn(usize) -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    match attempt(MODERATE).await {
        Err(Error::Costly) => {}
        outcome => return outcome,
    }
    let _turn = Turn::last().await?;
    attempt(ANY).await
}

pub fn within<T>(limit: usize, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    effort::within(limit, work).unwrap_or(Err(Error::Costly))
}

/// If a part of `work` needs the last queue's turn, `work` keeps it to its end, since it goes on to use what is large.
///
/// It shares the turn of the work that calls it. A task that such work spawns and waits for must be wrapped in this.
pub fn keeping_turn<F: Future>(work: F) -> impl Future<Output = F::Output> {
    KEPT.scope(KEPT.try_with(Arc::clone).unwrap_or_default(), work)
}

async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    spawn_blocking(work).await.map_err(|_| Error::Internal)
}

async fn head_of(queue: &'static Semaphore) -> Result<SemaphorePermit<'static>, Error> {
    let permit = timeout(LONGEST_WAIT, queue.acquire()).await.ok().and_then(Result::ok);
    permit.ok_or_else(|| Error::Full("too many costly requests are under way; try again later".into()))
}

impl Turn {
    async fn moderate() -> Result<Self, Error> {
        Ok(Self(Some((head_of(&MODERATE_QUEUE).await?, None).into())))
    }

    async fn last() -> Result<Self, Error> {
        let take = async || Ok(Self(Some((head_of(&LAST_QUEUE).await?, Some(HighUse::start())).into())));
        match KEPT.try_with(Arc::clone) {
            Ok(kept) => kept.get_or_try_init(take).await.cloned(),
            Err(_) => take().await,
        }
    }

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
