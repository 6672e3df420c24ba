//! The store's operations in SQLite's SQL.

use rusqlite::{Connection, OptionalExtension, Params, params, types::FromSql};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    call::{Caller, Digest},
    review::Approval,
    store::{Backlog, Page, Query, Retention, StoreError, Stored, Tx},
    time::Timestamp,
};

/// Keeps a page within the 4 MiB that gRPC clients accept by default.
const PAGE_BYTES: usize = 1 << 20;

pub struct SqliteTx<'a> {
    connection: &'a Connection,
    now: Timestamp,
    synced: bool,
    /// Set by a write that this commit is not durable enough for.
    pub needs_sync: bool,
}

impl<'a> SqliteTx<'a> {
    pub fn new(connection: &'a Connection, synced: bool) -> Self {
        Self { connection, now: Timestamp::now(), synced, needs_sync: false }
    }

    fn write(&self, sql: &str, values: impl Params) -> Stored<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(values)?)
    }

    fn write_synced(&mut self, sql: &str, values: impl Params) -> Stored<usize> {
        self.needs_sync = !self.synced;
        if self.needs_sync {
            Err(StoreError("this write needs a synced commit".into()))
        } else {
            self.write(sql, values)
        }
    }

    fn value<T: FromSql>(&self, sql: &str, values: impl Params) -> Stored<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?)
    }

    fn count(&self, sql: &str, values: impl Params) -> Stored<u64> {
        Ok(self.value(sql, values)?.map_or(0, i64::unsigned_abs))
    }

    fn record<T: DeserializeOwned>(&self, sql: &str, values: impl Params) -> Stored<Option<T>> {
        self.value::<String>(sql, values)?.as_deref().map(decode).transpose()
    }

    /// `sql` selects a position and a body.
    fn page<T: DeserializeOwned>(&self, sql: &str, values: impl Params, size: usize) -> Stored<Page<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(values)?;
        let (mut items, mut bytes, mut last) = (Vec::new(), 0, None);
        while let Some(row) = rows.next()? {
            let body: String = row.get(1)?;
            bytes += body.len();
            if !items.is_empty() && (items.len() >= size || bytes > PAGE_BYTES) {
                return Ok(Page { items, next: last });
            }
            items.push(decode(&body)?);
            last = Some(row.get(0)?);
        }
        Ok(Page { items, next: None })
    }
}

fn encode(record: &impl Serialize) -> Stored<String> {
    serde_json::to_string(record).map_err(|error| StoreError(error.to_string()))
}

fn decode<T: DeserializeOwned>(body: &str) -> Stored<T> {
    serde_json::from_str(body).map_err(|error| StoreError(format!("a record is damaged: {error}")))
}

impl Tx for SqliteTx<'_> {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn approval(&mut self, id: &str) -> Stored<Option<Approval>> {
        self.record("SELECT body FROM approvals WHERE id = ?", [id])
    }

    fn approval_for(&mut self, call: Digest) -> Stored<Option<Approval>> {
        self.record("SELECT body FROM approvals WHERE call = ?", [call.0])
    }

    fn save_approval(&mut self, approval: &Approval) -> Stored<()> {
        let (body, caller) = (encode(approval)?, approval.caller());
        let sql = "INSERT INTO approvals (id, call, session, agent_name, session_name, state, due_time, end_time, size, body)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
                   ON CONFLICT (id) DO UPDATE SET call = ?2, state = ?6, due_time = ?7, end_time = ?8, size = ?9, body = ?10";
        let values = params![
            approval.id,
            approval.binding.map(|digest| digest.0),
            caller.session_digest().0,
            caller.agent,
            caller.session,
            approval.state.to_string(),
            approval.due_time().map(|time| time.0),
            approval.end_time.map(|time| time.0),
            body.len() as i64,
            body,
        ];
        self.write_synced(sql, values).map(drop)
    }

    fn list_approvals(&mut self, query: &Query) -> Stored<Page<Approval>> {
        let sql = "SELECT position, body FROM approvals
                   WHERE state = ?1 AND position > ?2 AND ?3 IN ('', agent_name) AND ?4 IN ('', session_name)
                   ORDER BY position";
        self.page(sql, params![query.state.to_string(), query.after, query.agent, query.session], query.size)
    }

    fn due_approvals(&mut self) -> Stored<Vec<Approval>> {
        let sql = "SELECT position, body FROM approvals WHERE due_time <= ? ORDER BY due_time";
        Ok(self.page(sql, [self.now.0], 256)?.items)
    }

    fn pending(&mut self) -> Stored<Backlog> {
        Ok(Backlog {
            count: self.count("SELECT count FROM backlog", [])?,
            bytes: self.count("SELECT bytes FROM backlog", [])?,
        })
    }

    fn pending_in_session(&mut self, caller: &Caller) -> Stored<u64> {
        self.count(
            "SELECT count(*) FROM approvals WHERE session = ? AND state = 'pending'",
            [caller.session_digest().0],
        )
    }

    fn actions(&mut self, session: Digest) -> Stored<u64> {
        self.count("SELECT actions FROM sessions WHERE session = ?", [session.0])
    }

    fn set_actions(&mut self, session: Digest, count: u64) -> Stored<()> {
        let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET actions = ?2, last_time = ?3";
        self.write(sql, params![session.0, i64::try_from(count).unwrap_or(i64::MAX), self.now.0]).map(drop)
    }

    fn purge(&mut self, retention: Retention) -> Stored<usize> {
        // An outcome that may still be collected stays, however short the retention time.
        let approvals = "DELETE FROM approvals WHERE position IN (
                             SELECT position FROM approvals
                             WHERE end_time < ?1 AND (call IS NULL OR end_time + (body ->> 'timeout_ms') < ?2) LIMIT 256)";
        let sessions =
            "DELETE FROM sessions WHERE session IN (SELECT session FROM sessions WHERE last_time < ? LIMIT 256)";
        Ok(self.write(approvals, [(self.now - retention.ended_approvals).0, self.now.0])?
            + self.write(sessions, [(self.now - retention.idle_sessions).0])?)
    }
}
