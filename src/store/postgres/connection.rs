//! One connection, used from one thread. Every wait on it is bounded.
//!
//! It keeps nothing between transactions, not even a prepared statement, so a pooler may hand each to another server.

use std::time::{Duration, Instant};

use tokio::{runtime::Runtime, time::timeout};
use tokio_postgres::{
    Client, Config, NoTls, Row, SimpleQueryMessage,
    error::SqlState,
    types::{ToSql, Type},
};

use super::Target;
use crate::{
    call::Digest,
    policy::Audience,
    store::{StoreError, Stored},
    time::Timestamp,
};

/// A little longer than the server's own limit, so that a slow statement does not cost the connection.
const LONGEST_REPLY: Duration = Duration::from_millis(3000);
const TIME_IS_RECENT: Duration = Duration::from_secs(15);
pub const CLOCK: &str = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint";
/// The second limit frees the locks of a daemon that has stopped in the middle of a transaction.
/// A standby refuses `READ WRITE`, so that a daemon leaves it and looks for the primary.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE; SET LOCAL statement_timeout = 2500;
                     SET LOCAL idle_in_transaction_session_timeout = 5000";

pub struct Connection {
    client: Client,
    runtime: Runtime,
    has_hung: bool,
    /// When the last transaction began, by this machine's clock and by the database's.
    began: Option<(Instant, Timestamp)>,
    /// The server ended this transaction to break a deadlock, so it can be run again.
    pub was_victim: bool,
}

pub struct Value(Box<dyn ToSql + Sync>, Type);

impl Connection {
    /// Each host has its own time to answer, so that a silent one does not keep the next from being tried.
    pub fn open(target: &Target) -> Stored<Self> {
        let mut errors = Vec::new();
        for config in target.hosts() {
            match Self::open_one(target, &config) {
                Ok(connection) => return Ok(connection),
                Err(StoreError(error)) => errors.push(error),
            }
        }
        Err(StoreError(errors.join("; ")))
    }

    fn open_one(target: &Target, config: &Config) -> Stored<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failure)?;
        let tls = target.tls().map_err(failure)?;
        let connect = async {
            match tls {
                Some(tls) => config.connect(tls).await.map(driven),
                None => config.connect(NoTls).await.map(driven),
            }
        };
        match within(&runtime, connect) {
            Some(Ok(client)) => Ok(Self { client, runtime, has_hung: false, began: None, was_victim: false }),
            failed => {
                // A name lookup that hangs is not waited for.
                runtime.shutdown_background();
                Err(failed.and_then(Result::err).map_or_else(late, Into::into))
            }
        }
    }

    pub fn is_broken(&self) -> bool {
        self.has_hung || self.client.is_closed()
    }

    /// Gives the database's time.
    pub fn begin(&mut self) -> Stored<Timestamp> {
        self.was_victim = false;
        let time = self.run(&format!("{BEGIN}; SELECT {CLOCK}"))?.and_then(|text| text.parse().ok());
        let time = time.map(Timestamp).ok_or_else(|| StoreError("the database gave no time".into()))?;
        self.began = Some((Instant::now(), time));
        Ok(time)
    }

    /// The database's time, if a transaction has lately shown it, and that the server is the primary.
    pub fn recent_time(&self) -> Option<Timestamp> {
        let (instant, time) =
            self.began.filter(|(instant, _)| instant.elapsed() < TIME_IS_RECENT && !self.is_broken())?;
        Some(time + instant.elapsed())
    }

    /// Statements without parameters. Gives the first value of the last row.
    pub fn run(&mut self, statements: &str) -> Stored<Option<String>> {
        let messages = self.settle(within(&self.runtime, self.client.simple_query(statements)))?;
        Ok(messages.iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok()?.map(str::to_owned),
            _ => None,
        }))
    }

    pub fn query<'a>(&mut self, sql: &str, values: impl Iterator<Item = &'a Value>) -> Stored<Vec<Row>> {
        let values: Vec<_> = values.map(|Value(value, kind)| (value.as_ref(), kind.clone())).collect();
        self.settle(within(&self.runtime, self.client.query_typed(sql, &values)))
    }

    fn settle<T>(&mut self, outcome: Option<Result<T, tokio_postgres::Error>>) -> Stored<T> {
        self.has_hung |= outcome.is_none();
        outcome.ok_or_else(late)?.map_err(|error| {
            self.was_victim |= error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED);
            error.into()
        })
    }
}

fn driven((client, traffic): (Client, impl Future<Output: Send> + Send + 'static)) -> Client {
    tokio::spawn(traffic);
    client
}

fn within<T>(runtime: &Runtime, work: impl Future<Output = T>) -> Option<T> {
    runtime.block_on(async { timeout(LONGEST_REPLY, work).await.ok() })
}

fn late() -> StoreError {
    StoreError("the database did not answer in time".into())
}

/// The error with all its causes.
fn failure(error: impl Into<anyhow::Error>) -> StoreError {
    StoreError(format!("{:#}", error.into()))
}

impl From<tokio_postgres::Error> for StoreError {
    /// The server's detail is left out, since it can quote a row.
    fn from(error: tokio_postgres::Error) -> Self {
        error.as_db_error().map(|error| Self(error.message().into())).unwrap_or_else(|| failure(error))
    }
}

impl From<&str> for Value {
    /// PostgreSQL's text cannot hold a NUL. Records are JSON, which escapes it, and keys are digests.
    fn from(text: &str) -> Self {
        Self(Box::new(text.replace('\0', "\u{fffd}")), Type::TEXT)
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

fn without_nul(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| text.replace('\0', "\u{fffd}")).collect()
}

macro_rules! values {
    ($($from:ty, $kind:ident, $convert:expr;)*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                let convert: fn($from) -> _ = $convert;
                Self(Box::new(convert(value)), Type::$kind)
            }
        }
    )*};
}

values! {
    i64, INT8, |number| number;
    usize, INT8, |number| i64::try_from(number).unwrap_or(i64::MAX);
    Timestamp, INT8, |time| time.0;
    Option<Timestamp>, INT8, |time| time.map(|time| time.0);
    Digest, BYTEA, |digest| digest.0.to_vec();
    Option<Digest>, BYTEA, |digest| digest.map(|digest| digest.0.to_vec());
    &[Digest], BYTEA_ARRAY, |all| all.iter().map(|digest| digest.0.to_vec()).collect::<Vec<_>>();
    &Option<Audience>, TEXT_ARRAY, |audience| audience.as_ref().map(|it| without_nul(&it.keys()));
    Option<String>, TEXT, |text| text;
    Vec<String>, TEXT_ARRAY, |all| without_nul(&all);
}
