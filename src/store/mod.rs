//! What outlives a check: approvals, grants, plans, overrides and counters.
//!
//! Callers hand the store a function over a [`Tx`], and the store runs it atomically. So the logic is written once,
//! whatever the database.

pub mod postgres;
pub mod search;
pub mod sqlite;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{mpsc, oneshot};

use crate::{
    batching::let_others_catch_up,
    call::{Caller, Digest},
    history::{Session, Tally},
    policy::{Limit, Override},
    review::{Approval, Delivery, Grant, PlannedCall, State},
    time::Timestamp,
};

const MOST_QUEUED: usize = 131_072;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Keeps a page within the 4 MiB that gRPC clients accept by default.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the store is unavailable: {0}")]
pub struct StoreError(pub String);

pub type Stored<T> = Result<T, StoreError>;

/// One transaction. What it has read to decide on cannot change before it ends.
pub trait Tx {
    /// The database's clock.
    fn now(&self) -> Timestamp;

    /// Moves the deadlines that follow this process's clock, which is about to jump by so many milliseconds.
    fn move_deadlines(&mut self, _jump: i64) -> Stored<()> {
        Ok(())
    }

    /// Keeps other transactions off a session. It comes before anything of that session is read, but for `approval`,
    /// which holds the approval's session itself.
    fn hold(&mut self, _session: Digest) -> Stored<()> {
        Ok(())
    }

    /// Nothing if no other daemon can use this database.
    fn shared(&mut self) -> Option<&mut dyn Shared> {
        None
    }

    fn approval(&mut self, id: &str) -> Stored<Option<Approval>>;
    /// The approval that still speaks for this call.
    fn approval_for(&mut self, call: Digest) -> Stored<Option<Approval>>;
    /// Synced to disk before the transaction is reported done. `Approval::save` also tells the channels.
    fn write_approval(&mut self, approval: &Approval) -> Stored<()>;
    fn list_approvals(&mut self, query: &Query) -> Stored<Page<Approval>>;
    fn search_approvals(&mut self, search: &search::Search) -> Stored<search::Found>;
    /// Some of the pending approvals whose time has come.
    fn due_approvals(&mut self) -> Stored<Vec<Approval>>;
    fn pending(&mut self) -> Stored<Backlog>;
    /// For the limits, just after an approval has opened. It may miss what happened elsewhere in the last second.
    fn pending_roughly(&mut self) -> Stored<Backlog> {
        self.pending()
    }
    fn pending_in_session(&mut self, caller: &Caller) -> Stored<u64>;

    /// Those of a session that still speak for their subjects.
    fn bound_approvals(&mut self, session: Digest) -> Stored<Vec<Approval>>;

    // Grants, planned calls and overrides are synced like approvals, and none is returned once it has expired.

    /// The first to expire comes first.
    fn grants_with_key(&mut self, key: Digest) -> Stored<Vec<Grant>>;
    fn list_grants(&mut self, query: &Query) -> Stored<Page<Grant>>;
    fn grant_count(&mut self) -> Stored<u64>;
    fn save_grant(&mut self, grant: &Grant) -> Stored<()>;
    fn drop_grant(&mut self, id: &str) -> Stored<Option<Grant>>;
    /// Says how many the session had.
    fn drop_grants(&mut self, session: Digest) -> Stored<usize>;

    fn planned_calls(&mut self, key: Digest) -> Stored<Vec<PlannedCall>>;
    fn save_planned_call(&mut self, planned: &PlannedCall) -> Stored<()>;
    fn drop_planned_call(&mut self, planned: &PlannedCall) -> Stored<()>;
    /// Those of one plan, or else all of the session's.
    fn drop_planned_calls(&mut self, session: Digest, approval_id: Option<&str>) -> Stored<()>;

    /// Oldest first.
    fn overrides(&mut self) -> Stored<Vec<Override>>;
    fn save_override(&mut self, entry: &Override) -> Stored<()>;
    fn drop_override(&mut self, id: &str) -> Stored<()>;

    fn deliveries_of(&mut self, approval_id: &str) -> Stored<Vec<Delivery>>;
    /// The longest overdue first.
    fn due_deliveries(&mut self, channel: &str, most: usize) -> Stored<Vec<Delivery>>;
    fn save_delivery(&mut self, delivery: &Delivery) -> Stored<()>;
    fn drop_delivery(&mut self, delivery: &Delivery) -> Stored<()>;

    fn session(&mut self, digest: Digest) -> Stored<Session>;
    /// Also marks it as in use.
    fn save_session(&mut self, digest: Digest, session: &Session) -> Stored<()>;
    /// Marks those that are stored as in use.
    fn touch_sessions(&mut self, digests: &[Digest]) -> Stored<()>;

    fn tally(&mut self, key: Digest) -> Stored<Tally>;
    /// One that has a session and no expiry is dropped once that session is idle.
    fn save_tally(&mut self, key: Digest, tally: &Tally, session: Option<Digest>, limit: &Limit) -> Stored<()>;
    /// Gives the expired totals of a limit the expiry that its present window calls for. It comes before `purge`.
    fn extend_tallies(&mut self, limit_id: &str, window: Option<Duration>) -> Stored<()>;
    /// The limits that have expired totals.
    fn limits_with_expired_tallies(&mut self) -> Stored<Vec<String>>;

    /// Drops all that the session is counted by.
    fn forget_session(&mut self, session: Digest) -> Stored<()>;

    /// Drops some of what is past its retention time, and says how much.
    fn purge(&mut self, retention: Retention) -> Stored<usize>;
}

/// What daemons on one database need in order to work together.
pub trait Shared {
    /// What other daemons have changed since the bookmark.
    fn news(&mut self, bookmark: Option<&str>) -> Stored<News>;
    /// Takes or renews those of the roles that no other daemon has, and gives up the rest. Says which it has.
    fn lead(&mut self, roles: &[String], term: Duration) -> Stored<Vec<String>>;
}

#[derive(Default)]
pub struct News {
    pub bookmark: String,
    /// Each one's id, and the digest of its subject.
    pub approvals: Vec<(String, Digest)>,
    /// Otherwise any approval may have changed.
    pub is_whole: bool,
}

fn encode(record: &impl Serialize) -> Stored<String> {
    serde_json::to_string(record).map_err(|error| StoreError(error.to_string()))
}

fn decode<T: DeserializeOwned>(body: &str) -> Stored<T> {
    serde_json::from_str(body).map_err(|error| StoreError(format!("a record is damaged: {error}")))
}

#[derive(Clone, Default)]
pub struct Query {
    pub state: State,
    /// Empty for any.
    pub agent: String,
    /// Empty for any.
    pub session: String,
    /// Where the previous page ended.
    pub after: i64,
    pub size: usize,
}

/// Oldest first. A page of large items ends early.
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<i64>,
}

#[derive(Clone, Copy)]
pub struct Backlog {
    pub count: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Retention {
    pub ended_approvals: Duration,
    pub idle_sessions: Duration,
}

/// A caller's function on its way to a database.
trait Job: Send {
    /// Whether to keep its writes. It may run again if an earlier run was rolled back.
    fn run(&mut self, tx: &mut dyn Tx) -> bool;
    fn finish(self: Box<Self>, commit: Stored<()>);
}

struct Work<F, T, E> {
    function: F,
    result: Option<Result<T, E>>,
    reply: oneshot::Sender<Result<T, E>>,
}

impl<F, T, E> Job for Work<F, T, E>
where
    F: FnMut(&mut dyn Tx) -> Result<T, E> + Send,
    T: Send,
    E: From<StoreError> + Send,
{
    fn run(&mut self, tx: &mut dyn Tx) -> bool {
        // A caller that has gone away collects nothing and is not counted.
        self.result = (!self.reply.is_closed()).then(|| (self.function)(tx));
        matches!(self.result, Some(Ok(_)))
    }

    fn finish(self: Box<Self>, commit: Stored<()>) {
        let Self { result, reply, .. } = *self;
        if let Some(result) = commit.map_or_else(|error| Some(Err(error.into())), |()| result) {
            let _ = reply.send(result);
        }
    }
}

/// Why the database cannot be reached, for as long as it cannot.
type Outage = Arc<ArcSwapOption<StoreError>>;

#[derive(Clone)]
pub struct Store {
    jobs: mpsc::Sender<Box<dyn Job>>,
    outage: Outage,
    pub is_shared: bool,
}

impl Store {
    fn new(is_shared: bool) -> (Self, mpsc::Receiver<Box<dyn Job>>) {
        let (jobs, queue) = mpsc::channel(MOST_QUEUED);
        (Self { jobs, outage: Outage::default(), is_shared }, queue)
    }

    /// Keeps the function's writes only if it succeeds. It may be run again, so any effect outside the store belongs
    /// after its writes.
    pub async fn transact<T, E>(
        &self,
        function: impl FnMut(&mut dyn Tx) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        if let Some(error) = self.outage.load().as_deref() {
            return Err(error.clone().into());
        }
        let_others_catch_up().await;
        let (reply, result) = oneshot::channel();
        let work = Box::new(Work { function, result: None, reply });
        self.jobs.try_send(work).map_err(|_| StoreError("it takes no more work".into()))?;
        match tokio::time::timeout(LONGEST_WAIT, result).await {
            Ok(Ok(result)) => result,
            _ => Err(StoreError("it did not answer in time".into()).into()),
        }
    }
}
