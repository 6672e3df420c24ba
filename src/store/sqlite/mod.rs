//! The embedded store: one connection on one thread, on which concurrent checks share a commit.

mod jump;
mod scratch;
mod search;
mod tx;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    thread,
};

use rusqlite::Connection;
use tokio::sync::mpsc;

pub use self::scratch::Scratch;
use self::tx::SqliteTx;
use super::{Job, Store, StoreError, Stored, Tx};

/// `PRAGMA user_version` counts those that have been applied. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
const MOST_IN_A_COMMIT: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "a newer version of askfirst wrote it (format {0}, and this one reads up to {max}); \
         upgrade askfirst, or choose another --state-dir",
        max = MIGRATIONS.len()
    )]
    Newer(u32),
    #[error("{0}; restore it from a backup, or choose another --state-dir")]
    Database(#[from] rusqlite::Error),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

pub struct Sqlite(Connection);

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Self::migrate(Connection::open(path)?)
    }

    pub fn in_memory() -> Result<Self, OpenError> {
        Self::migrate(Connection::open_in_memory()?)
    }

    fn migrate(mut connection: Connection) -> Result<Self, OpenError> {
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let missing = MIGRATIONS.get(version as usize..).ok_or(OpenError::Newer(version))?;
        // The image has no folder for temporary files.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216",
        )?;
        connection.set_prepared_statement_cache_capacity(64);
        let transaction = connection.transaction()?;
        missing.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
        // Written at every start, to find out at once if the file is read-only.
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
        transaction.commit()?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(Self(connection))
    }

    /// For a store that only one thread uses and that need not last.
    pub fn tx(&mut self) -> impl Tx {
        SqliteTx::new(&self.0, true)
    }

    /// The thread ends when the last handle is dropped.
    pub fn spawn(self) -> std::io::Result<Store> {
        let (store, queue) = Store::new(false);
        thread::Builder::new()
            .name("store".into())
            .stack_size(crate::policy::STACK_SIZE)
            .spawn(move || self.serve(queue))?;
        Ok(store)
    }

    fn serve(self, mut queue: mpsc::Receiver<Box<dyn Job>>) {
        let mut jobs = Vec::new();
        while queue.blocking_recv_many(&mut jobs, MOST_IN_A_COMMIT) > 0 {
            // Counts only have to outlive the process, so they do not wait for the disk. Approvals do.
            let must_sync = self.commit(std::mem::take(&mut jobs), false);
            if !must_sync.is_empty() {
                self.commit(must_sync, true);
            }
        }
    }

    /// Returns the jobs that turned out to need a synced commit, having undone them.
    fn commit(&self, jobs: Vec<Box<dyn Job>>, synced: bool) -> Vec<Box<dyn Job>> {
        let set_sync = |level| if synced { self.0.pragma_update(None, "synchronous", level) } else { Ok(()) };
        let mut outcome = set_sync("FULL").map_err(StoreError::from).and_then(|()| self.execute("BEGIN IMMEDIATE"));
        let (mut done, mut must_sync) = (Vec::new(), Vec::new());
        for mut job in jobs {
            let mut tx = SqliteTx::new(&self.0, synced);
            outcome = outcome.and_then(|()| self.run(job.as_mut(), &mut tx));
            if tx.needs_sync { must_sync.push(job) } else { done.push(job) }
        }
        outcome = outcome.and_then(|()| self.execute("COMMIT"));
        if let Err(error) = &outcome {
            tracing::error!("{error}");
            let _ = self.execute("ROLLBACK");
        }
        let _ = set_sync("NORMAL");
        done.into_iter().for_each(|job| job.finish(outcome.clone()));
        must_sync
    }

    fn run(&self, job: &mut dyn Job, tx: &mut SqliteTx) -> Stored<()> {
        self.execute("SAVEPOINT job")?;
        let keep = catch_unwind(AssertUnwindSafe(|| job.run(tx))).unwrap_or(false);
        if self.0.is_autocommit() {
            return Err(StoreError("SQLite gave up a transaction; check the free disk space and memory".into()));
        }
        if !keep || tx.needs_sync {
            self.execute("ROLLBACK TO job")?;
        }
        self.execute("RELEASE job")
    }

    fn execute(&self, statement: &str) -> Stored<()> {
        self.0.prepare_cached(statement)?.execute([])?;
        Ok(())
    }
}
