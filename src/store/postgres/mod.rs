//! The store that a fleet shares: a few threads, each with one connection.

mod connection;
mod fleet;
mod history;
mod search;
mod target;
mod tx;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::mpsc;

pub use self::target::Target;
use self::{connection::Connection, tx::PostgresTx};
use super::{Backlog, Job, Outage, Store, StoreError, Stored};
use crate::{policy::STACK_SIZE, time::Timestamp};

/// `askfirst_version` counts those that have been applied. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
const MOST_TRIES: usize = 3;
const BETWEEN_RECONNECTS: Duration = Duration::from_millis(250);

pub struct Postgres {
    target: Target,
    namespace: String,
    /// Tells this daemon's writes and leases from those of others.
    daemon: String,
    queue: Mutex<mpsc::Receiver<Box<dyn Job>>>,
    outage: Outage,
    /// The number of workers that take jobs. With none, the database is down.
    connected: AtomicUsize,
    /// The last count of a long queue, and until when it will do.
    backlog: Mutex<Option<(Backlog, Timestamp)>>,
    next_size_check: Mutex<Timestamp>,
}

impl Postgres {
    /// This blocks until the database is migrated. The threads end when the last handle is dropped.
    pub fn spawn(target: Target, namespace: String, connections: usize) -> Stored<Store> {
        let mut first = Some(migrated(Connection::open(&target)?)?);
        let (store, queue) = Store::new(true);
        let database = Arc::new(Self {
            target,
            namespace,
            daemon: uuid::Uuid::new_v4().to_string(),
            queue: queue.into(),
            outage: store.outage.clone(),
            connected: 1.into(),
            backlog: Mutex::default(),
            next_size_check: Mutex::default(),
        });
        for _ in 0..connections {
            let worker = Worker { database: database.clone(), connection: first.take() };
            let thread = thread::Builder::new().name("store".into()).stack_size(STACK_SIZE);
            thread.spawn(|| worker.serve()).map_err(|error| StoreError(error.to_string()))?;
        }
        Ok(store)
    }

    fn next_job(&self) -> Option<Box<dyn Job>> {
        self.queue.lock().blocking_recv()
    }

    fn turn_callers_away(&self, error: &StoreError) {
        let is_down = || self.connected.load(SeqCst) == 0;
        if is_down() && self.outage.swap(Some(error.clone().into())).is_none() {
            tracing::error!("{error}; checks that need it are refused until it is back");
        }
        while is_down()
            && let Some(job) = self.queue.try_lock().and_then(|mut queue| queue.try_recv().ok())
        {
            job.finish(Err(error.clone()));
        }
        // Another worker may have connected meanwhile.
        if !is_down() {
            self.outage.store(None);
        }
    }
}

/// Daemons that start together take turns, and all but the first find nothing to do.
fn migrated(mut connection: Connection) -> Stored<Connection> {
    connection.begin()?;
    connection.run("SELECT pg_advisory_xact_lock(hashtextextended('askfirst migrations', 0))")?;
    if connection.run("SELECT to_regclass('askfirst_version')")?.is_none() {
        connection.run("CREATE TABLE askfirst_version AS SELECT 0 AS version")?;
    }
    let version = connection.run("SELECT version FROM askfirst_version")?.unwrap_or_default();
    let Some(missing) = version.parse().ok().and_then(|version: usize| MIGRATIONS.get(version..)) else {
        return Err(StoreError(format!(
            "a newer version of askfirst wrote it (format {version}, and this one reads up to {}); upgrade askfirst",
            MIGRATIONS.len()
        )));
    };
    for migration in missing {
        connection.run(&format!("{migration}; UPDATE askfirst_version SET version = version + 1"))?;
    }
    connection.run("COMMIT")?;
    Ok(connection)
}

struct Worker {
    database: Arc<Postgres>,
    connection: Option<Connection>,
}

impl Worker {
    fn serve(mut self) {
        if self.connection.is_none() {
            self.reconnect(None);
        }
        while let Some(mut job) = self.database.next_job() {
            if job.is_poll() && self.poll(job.as_mut()) {
                job.finish(Ok(()));
                continue;
            }
            match self.begin() {
                Ok(begun) => {
                    let outcome = self.run(job.as_mut(), begun);
                    job.finish(outcome);
                }
                Err(error) => {
                    job.finish(Err(error.clone()));
                    self.database.connected.fetch_sub(1, SeqCst);
                    self.reconnect(Some(error));
                }
            }
        }
    }

    /// Returns whether it worked. If not, a transaction tries again and finds the cause.
    fn poll(&mut self, job: &mut dyn Job) -> bool {
        let Some((now, connection)) = self.connection.as_mut().and_then(|it| Some((it.recent_time()?, it))) else {
            return false;
        };
        let mut tx = PostgresTx::new(&self.database, connection, now);
        let has_worked = catch_unwind(AssertUnwindSafe(|| job.run(&mut tx))).unwrap_or(false);
        self.connection.take_if(|connection| connection.is_broken());
        has_worked
    }

    /// Nothing has been done yet, so a connection that died while idle can be replaced.
    fn begin(&mut self) -> Stored<(Connection, Timestamp)> {
        let begin = |mut connection: Connection| connection.begin().map(|now| (connection, now));
        match self.connection.take().map(begin) {
            Some(Ok(begun)) => Ok(begun),
            _ => begin(Connection::open(&self.database.target)?),
        }
    }

    fn run(&mut self, job: &mut dyn Job, (mut connection, mut now): (Connection, Timestamp)) -> Stored<()> {
        let mut tries = 1;
        let outcome = loop {
            let mut tx = PostgresTx::new(&self.database, &mut connection, now);
            // After a failed statement, COMMIT would roll back and report no error.
            let keep = catch_unwind(AssertUnwindSafe(|| job.run(&mut tx))).unwrap_or(false);
            let failure = tx.failure.take();
            if keep && failure.is_none() {
                break connection.run("COMMIT").map(drop);
            }
            if connection.is_broken() || connection.run("ROLLBACK").is_err() {
                return Err(failure.unwrap_or_else(|| StoreError("the connection to the database was lost".into())));
            }
            if !connection.was_victim || tries == MOST_TRIES {
                break failure.map_or(Ok(()), Err);
            }
            (tries, now) = (tries + 1, connection.begin()?);
        };
        self.connection = Some(connection).filter(|connection| !connection.is_broken());
        outcome
    }

    /// Takes no job until it has a connection. While no worker has one, callers get the error at once.
    fn reconnect(&mut self, mut error: Option<StoreError>) {
        loop {
            if let Some(error) = &error {
                self.database.turn_callers_away(error);
                thread::sleep(BETWEEN_RECONNECTS.mul_f64(1.0 + fastrand::f64()));
            }
            match self.begin().and_then(|(mut connection, _)| connection.run("ROLLBACK").map(|_| connection)) {
                Ok(connection) => break self.connection = Some(connection),
                Err(latest) => error = Some(latest),
            }
        }
        self.database.connected.fetch_add(1, SeqCst);
        self.database.outage.swap(None).inspect(|_| tracing::info!("the database is back"));
    }
}
