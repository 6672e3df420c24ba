//! What outlives a check: approvals, grants, plans, overrides and counters.
//!
//! Callers hand the store a function over a [`Tx`], and the store runs it atomically. So the logic is written once,
//! whatever the database. Only the engine holds a store.

pub mod postgres;
pub mod search;
pub mod sqlite;
mod tables;
mod words;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{mpsc, oneshot};

pub use self::tables::*;
use crate::{
    batching::let_others_catch_up,
    call::{Digest, structure_size},
    effort,
    model::State,
    policy::Audience,
};

const MOST_QUEUED: usize = 131_072;
pub const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Keeps a page within the 4 MiB that gRPC clients accept by default.
const PAGE_BYTES: usize = 1 << 20;
/// The memory that the objects and values in a page may take.
const PAGE_STRUCTURE: usize = 16 << 20;

#[derive(Clone, Debug, thiserror::Error)]
#[error("the store is unavailable: {0}")]
pub struct StoreError(pub String);

pub type Stored<T> = Result<T, StoreError>;

/// The approvals that other daemons have changed.
#[derive(Default)]
pub struct News {
    pub bookmark: String,
    /// Each approval's id, and the digest of its subject.
    pub approvals: Vec<(String, Digest)>,
    /// If the list is not whole, any approval may have changed.
    pub is_whole: bool,
}

fn encode(record: &impl Serialize) -> Stored<String> {
    serde_json::to_string(record).map_err(|error| StoreError(error.to_string()))
}

fn decode<T: DeserializeOwned>(body: &str) -> Stored<T> {
    if !effort::spend(body.len(), effort::STORED_BYTE) {
        return Err(StoreError("a record takes too long to read".into()));
    }
    serde_json::from_str(body).map_err(|error| StoreError(format!("a record is damaged: {error}")))
}

/// One page of a list, oldest first. An empty name stands for any.
#[derive(Clone, Default)]
pub struct Query {
    pub state: State,
    pub agent: String,
    pub session: String,
    /// Where the previous page ended.
    pub after: i64,
    pub size: usize,
    /// Of approvals, only those that these keys may be shown, and those that are too old to say.
    pub audience: Option<Audience>,
}

/// Part of a list, and the position from which the list goes on. A page of large items ends early.
pub struct Page<T, Position = i64> {
    pub items: Vec<T>,
    pub next: Option<Position>,
}

/// What a page still has room for. Its first item always fits.
struct Room {
    bytes: usize,
    structure: usize,
    is_empty: bool,
}

impl Room {
    fn new(bytes: usize) -> Self {
        Self { bytes, structure: PAGE_STRUCTURE, is_empty: true }
    }

    /// Returns whether this record fits too.
    fn take(&mut self, body: &str) -> bool {
        self.bytes = self.bytes.saturating_sub(body.len());
        self.structure = self.structure.saturating_sub(structure_size(body.bytes()));
        std::mem::take(&mut self.is_empty) || (self.bytes > 0 && self.structure > 0)
    }
}

/// The number and the size of the pending approvals.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub count: u64,
    pub bytes: u64,
}

/// How much of the past is kept.
#[derive(Clone, Copy)]
pub struct Retention {
    pub ended_approvals: Duration,
    /// Past this size the oldest ended approvals go early, starting with those that nobody answered.
    pub ended_bytes: u64,
    pub idle_sessions: Duration,
    /// The most decisions with votes, and the most without.
    pub decisions: u64,
}

/// A caller's function on its way to a database.
trait Job: Send {
    /// Whether to keep its writes. It may run again if an earlier run was rolled back.
    fn run(&mut self, tx: &mut dyn Tx) -> bool;
    fn finish(self: Box<Self>, commit: Stored<()>);
    fn is_poll(&self) -> bool;
}

struct Work<F, A, T, U, E> {
    function: F,
    after_commit: A,
    result: Option<Result<T, E>>,
    reply: oneshot::Sender<Result<U, E>>,
    is_poll: bool,
}

impl<F, A, T, U, E> Job for Work<F, A, T, U, E>
where
    F: FnMut(&mut dyn Tx) -> Result<T, E> + Send,
    A: FnOnce(T) -> U + Send,
    T: Send,
    U: Send,
    E: From<StoreError> + Send,
{
    fn run(&mut self, tx: &mut dyn Tx) -> bool {
        // A caller that has gone away collects nothing and is not counted.
        self.result = (!self.reply.is_closed()).then(|| (self.function)(tx));
        matches!(self.result, Some(Ok(_)))
    }

    fn finish(self: Box<Self>, commit: Stored<()>) {
        let _ = match (commit, self.result) {
            (Err(error), _) => self.reply.send(Err(error.into())),
            (Ok(()), Some(result)) => self.reply.send(result.map(self.after_commit)),
            (Ok(()), None) => return,
        };
    }

    fn is_poll(&self) -> bool {
        self.is_poll
    }
}

/// Why the database cannot be reached, for as long as it cannot.
type Outage = Arc<ArcSwapOption<StoreError>>;

/// The queue to a database's threads.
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

    /// Keeps the function's writes only if it succeeds. It may be run again, so it must have no effect outside the store.
    ///
    /// `after_commit` runs on the store's own thread, so it runs whether or not the caller still waits.
    pub async fn transact<T: Send + 'static, U: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        function: impl FnMut(&mut dyn Tx) -> Result<T, E> + Send + 'static,
        after_commit: impl FnOnce(T) -> U + Send + 'static,
    ) -> Result<U, E> {
        self.submit(function, after_commit, false).await
    }

    /// Runs one statement that only reads, and that is repeated all day. PostgreSQL runs it with no transaction, which
    /// would take five more. So it gets no lock, and a time that has been counted on from the last transaction's.
    pub async fn poll<T: Send + 'static>(
        &self,
        read: impl FnMut(&mut dyn Tx) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        self.submit(read, |value| value, true).await
    }

    async fn submit<T: Send + 'static, U: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        function: impl FnMut(&mut dyn Tx) -> Result<T, E> + Send + 'static,
        after_commit: impl FnOnce(T) -> U + Send + 'static,
        is_poll: bool,
    ) -> Result<U, E> {
        if let Some(error) = self.outage.load().as_deref() {
            return Err(error.clone().into());
        }
        let_others_catch_up().await;
        let (reply, result) = oneshot::channel();
        let work = Box::new(Work { function, after_commit, result: None, reply, is_poll });
        self.jobs.try_send(work).map_err(|_| StoreError("it takes no more work".into()))?;
        match tokio::time::timeout(LONGEST_WAIT, result).await {
            Ok(Ok(result)) => result,
            _ => Err(StoreError("it did not answer in time".into()).into()),
        }
    }
}
