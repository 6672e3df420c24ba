//! The store's operations in PostgreSQL's SQL. In every statement, `$1` is the namespace and `$2` the time.
//!
//! A transaction locks what it reads before it reads it, and keeps the locks to its end. A session's lock covers its
//! approvals, plan steps and counts, and is taken first. Totals, grants and deliveries have their own.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio_postgres::{Row, types::FromSqlOwned};

use super::{
    Postgres,
    connection::{CLOCK, Connection, Value},
};
use crate::{
    call::Digest,
    model::{Approval, ApprovedStep, Delivery, Grant, Session, Total, line::StoredLine},
    policy::{Audience, Limit, Override},
    store::{
        Approvals, AuditLines, Backlog, Fleet, Grants, Outbox, Overrides, PAGE_BYTES, Page, Query, Retention, Room,
        Sessions, Steps, StoreError, Stored, Totals, Tx, decode, encode,
        search::{self, Found, Search},
    },
    time::Timestamp,
};

macro_rules! with {
    ($($value:expr),* $(,)?) => { &[$($crate::store::postgres::connection::Value::from($value)),*] };
}
pub(super) use with;

/// An approval stays while its agent may still collect it, and for a minute if a channel has yet to hear of its end.
const IS_DONE: &str = "(call IS NULL OR (due_time IS NULL AND lapse_time < $2))
    AND (end_time < $2 - 60000 OR NOT EXISTS (SELECT FROM askfirst_outbox WHERE approval_id = id))";

pub struct PostgresTx<'a> {
    pub(super) database: &'a Postgres,
    connection: &'a mut Connection,
    now: Timestamp,
    held: Vec<Digest>,
    /// The size of the approval that was written last.
    last_size: u64,
    pub failure: Option<StoreError>,
}

/// SQL for the advisory lock that stands for a digest.
fn lock_of(digest: &str) -> String {
    format!("hashtextextended($1 || encode({digest}, 'hex'), 0)")
}

/// SQL that holds for a row which the keys in this parameter may be shown.
pub(super) fn is_shown(keys: &str) -> String {
    format!("coalesce(audience && {keys}, true)")
}

impl<'a> PostgresTx<'a> {
    pub fn new(database: &'a Postgres, connection: &'a mut Connection, now: Timestamp) -> Self {
        Self { database, connection, now, held: Vec::new(), last_size: 0, failure: None }
    }

    pub(super) fn rows(&mut self, sql: &str, values: &[Value]) -> Stored<Vec<Row>> {
        let common = with![&self.database.namespace, self.now];
        let rows = self.connection.query(sql, common.iter().chain(values));
        rows.inspect_err(|error| _ = self.failure.get_or_insert_with(|| error.clone()))
    }

    pub(super) fn write(&mut self, sql: &str, values: &[Value]) -> Stored<()> {
        self.rows(sql, values).map(drop)
    }

    pub(super) fn column<T: FromSqlOwned>(&mut self, sql: &str, values: &[Value]) -> Stored<Vec<T>> {
        self.rows(sql, values)?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    fn count(&mut self, sql: &str, values: &[Value]) -> Stored<u64> {
        Ok(self.column(sql, values)?.pop().map_or(0, i64::unsigned_abs))
    }

    pub(super) fn records<T: DeserializeOwned>(&mut self, sql: &str, values: &[Value]) -> Stored<Vec<T>> {
        self.rows(sql, values)?.iter().map(|row| decode(row.try_get(0)?)).collect()
    }

    /// Returns a value for each row that it drops: a session's digest, or else no bytes.
    pub(super) fn drop_some(&mut self, table: &str, filter: &str, values: &[Value]) -> Stored<Vec<Vec<u8>>> {
        let sql = format!(
            "DELETE FROM askfirst_{table} WHERE ctid = ANY(ARRAY(
                 SELECT ctid FROM askfirst_{table} WHERE namespace = $1 AND {filter} LIMIT 256 FOR UPDATE SKIP LOCKED))
             RETURNING {}",
            if table == "sessions" { "session" } else { "''::bytea" }
        );
        self.column(&sql, values)
    }

    /// Drops some of the ended approvals that pass this size, and returns how many.
    fn drop_excess_approvals(&mut self, most_bytes: u64) -> Stored<usize> {
        let ended = "askfirst_approvals WHERE namespace = $1 AND end_time IS NOT NULL";
        let excess =
            self.count(&format!("SELECT coalesce(sum(size), 0)::bigint FROM {ended}"), &[])?.saturating_sub(most_bytes);
        let kinds = [("state = 'expired'", "position"), ("state = 'cancelled'", "position"), ("true", "end_time")];
        for (kind, order) in kinds.into_iter().filter(|_| excess > 0) {
            let filter = format!(
                "id IN (SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY {order}, id) - size AS before
                                        FROM (SELECT id, size, {order} FROM {ended} AND {kind} AND {IS_DONE}
                                              ORDER BY {order} LIMIT 256) AS oldest
                        ) AS summed WHERE before < $3)"
            );
            if let dropped @ 1.. = self.drop_some("approvals", &filter, with![excess as i64])?.len() {
                return Ok(dropped);
            }
        }
        Ok(0)
    }

    /// The first of a table's rows that pass `filter`, after the query's position. `$4` and `$5` are its names, and `$6` its audience.
    fn page<T: DeserializeOwned>(&mut self, table: &str, filter: &str, query: &Query) -> Stored<Page<T>> {
        let rows = format!(
            "askfirst_{table}
             WHERE namespace = $1 AND position > $3 AND $4 IN ('', agent_name) AND $5 IN ('', session_name)
                   AND ($5 = '' OR left(session_name, 200) = left($5, 200)) AND {filter}"
        );
        let values = with![query.after, &query.agent, &query.session, &query.audience];
        self.first_page(&rows, values, query.size)
    }

    /// `rows` is a table with its filter. The server sends no more bodies than the page may have.
    fn first_page<T: DeserializeOwned>(&mut self, rows: &str, values: &[Value], size: usize) -> Stored<Page<T>> {
        let sql = format!(
            "SELECT position, CASE WHEN row_number() OVER w = 1 OR sum(octet_length(body)) OVER w <= {PAGE_BYTES} THEN body END
             FROM {rows} WINDOW w AS (ORDER BY position ROWS UNBOUNDED PRECEDING) ORDER BY position LIMIT {size} + 1"
        );
        let (mut items, mut room, mut last) = (Vec::new(), Room::new(PAGE_BYTES), None);
        for row in self.rows(&sql, values)? {
            match row.try_get::<_, Option<&str>>(1)? {
                Some(body) if items.len() < size.max(1) && room.take(body) => items.push(decode(body)?),
                _ => return Ok(Page { items, next: last }),
            }
            last = Some(row.try_get(0)?);
        }
        Ok(Page { items, next: None })
    }
}

impl Tx for PostgresTx<'_> {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn fleet(&mut self) -> Option<&mut dyn Fleet> {
        Some(self)
    }

    fn lock(&mut self, key: Digest) -> Stored<()> {
        if !self.held.contains(&key) {
            let sql = format!("SELECT {CLOCK} FROM pg_advisory_xact_lock({})", lock_of("$3"));
            self.now = self.column(&sql, with![key])?.pop().map_or(self.now, Timestamp);
            self.held.push(key);
        }
        Ok(())
    }

    fn purge(&mut self, retention: Retention) -> Stored<usize> {
        let (retention, mut count) = (self.longest_retention(retention)?, 0);
        count += self.drop_some("decisions", "time < $3", with![self.now - retention.ended_approvals])?.len();
        for table in ["grants", "planned_calls", "overrides", "outbox", "tallies", "receipts", "sign_ins"] {
            count += self.drop_some(table, "expire_time <= $2", &[])?.len();
        }
        let old = format!("end_time < $3 AND {IS_DONE}");
        count += self.drop_some("approvals", &old, with![self.now - retention.ended_approvals])?.len();
        // Adding up the sizes reads a whole index, so it is done seldom unless there is an excess to drop.
        if *self.database.next_size_check.lock() <= self.now {
            match self.drop_excess_approvals(retention.ended_bytes)? {
                0 => *self.database.next_size_check.lock() = self.now + Duration::from_secs(10),
                dropped => count += dropped,
            }
        }
        let idle = self.drop_some("sessions", "last_time < $3", with![self.now - retention.idle_sessions])?;
        let idle: Vec<_> = idle.into_iter().filter_map(|bytes| bytes.try_into().ok().map(Digest)).collect();
        if !idle.is_empty() {
            let sql = "DELETE FROM askfirst_tallies WHERE namespace = $1 AND session = ANY($3) AND expire_time IS NULL";
            self.write(sql, with![idle.as_slice()])?;
        }
        Ok(count + idle.len())
    }
}

impl Approvals for PostgresTx<'_> {
    fn approval(&mut self, id: &str) -> Stored<Option<Approval>> {
        let sql = "SELECT session FROM askfirst_approvals WHERE namespace = $1 AND id = $3";
        let Some(session) = self.column::<Vec<u8>>(sql, with![id])?.pop() else { return Ok(None) };
        self.lock(Digest(session.try_into().unwrap_or_default()))?;
        Ok(self.records("SELECT body FROM askfirst_approvals WHERE namespace = $1 AND id = $3", with![id])?.pop())
    }

    fn approval_for(&mut self, call: Digest) -> Stored<Option<Approval>> {
        Ok(self.records("SELECT body FROM askfirst_approvals WHERE namespace = $1 AND call = $3", with![call])?.pop())
    }

    fn save_approval(&mut self, approval: &Approval) -> Stored<()> {
        let (body, caller) = (encode(approval)?, approval.subject.caller());
        let sql = "INSERT INTO askfirst_approvals
                       (namespace, id, digest, session, agent_name, session_name, call, state, due_time, end_time,
                        lapse_time, rank, words, size, body, written_by, written_in, audience)
                   VALUES ($1, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, pg_current_xact_id(), $18)
                   ON CONFLICT (namespace, id) DO UPDATE
                   SET digest = $4, call = $8, state = $9, due_time = $10, end_time = $11, lapse_time = $12, rank = $13, words = $14,
                       size = $15, body = $16, written_by = $17, written_in = pg_current_xact_id(), audience = $18";
        let values = with![
            &approval.id,
            approval.digest(),
            caller.session_digest(),
            &caller.agent,
            &caller.session,
            approval.binding,
            &approval.state.to_string(),
            approval.due_time(),
            approval.end_time,
            approval.lapse_time(),
            search::rank(approval.judgement.risk),
            &crate::store::words::of_approval(approval),
            body.len(),
            &body,
            &self.database.daemon,
            approval.audience().keys(),
        ];
        self.last_size = body.len() as u64;
        self.write(sql, values)
    }

    fn list_approvals(&mut self, query: &Query) -> Stored<Page<Approval>> {
        self.page("approvals", &format!("state = '{}' AND {}", query.state, is_shown("$6")), query)
    }

    fn list_bound_approvals(&mut self, query: &Query) -> Stored<Page<Approval>> {
        self.page("approvals", "call IS NOT NULL", query)
    }

    fn search_approvals(&mut self, search: &Search) -> Stored<Found> {
        super::search::find(self, search)
    }

    fn due_approvals(&mut self) -> Stored<Vec<Approval>> {
        // Few at a time, and only those whose sessions are free, so that no check waits long for a sweep.
        let sql = format!(
            "SELECT id FROM (SELECT id, session FROM askfirst_approvals WHERE namespace = $1 AND due_time <= $2
                             ORDER BY due_time LIMIT 16) AS due
             WHERE pg_try_advisory_xact_lock({})",
            lock_of("session")
        );
        let ids = self.column::<String>(&sql, &[])?;
        let rows = "askfirst_approvals WHERE namespace = $1 AND id = ANY($3) AND due_time <= $2";
        if ids.is_empty() { Ok(Vec::new()) } else { Ok(self.first_page(rows, with![ids], 16)?.items) }
    }

    fn pending(&mut self) -> Stored<Backlog> {
        let sql = "SELECT ARRAY[count(*), coalesce(sum(size), 0)::bigint] FROM askfirst_approvals
                   WHERE namespace = $1 AND state = 'pending'";
        match self.column::<Vec<i64>>(sql, &[])?.pop().as_deref() {
            Some([count, bytes]) => Ok(Backlog { count: count.unsigned_abs(), bytes: bytes.unsigned_abs() }),
            _ => Err(StoreError("the database gave no count".into())),
        }
    }

    fn pending_roughly(&mut self) -> Stored<Backlog> {
        const CHEAP_TO_COUNT: u64 = 200;
        if let Some((backlog, _)) = self.database.backlog.lock().as_mut().filter(|(_, end)| self.now < *end) {
            *backlog = Backlog { count: backlog.count + 1, bytes: backlog.bytes + self.last_size };
            return Ok(*backlog);
        }
        let backlog = self.pending()?;
        let end = self.now + Duration::from_secs(1);
        *self.database.backlog.lock() = (backlog.count > CHEAP_TO_COUNT).then_some((backlog, end));
        Ok(backlog)
    }

    fn pending_in_session(&mut self, session: Digest) -> Stored<u64> {
        let sql = "SELECT count(*) FROM askfirst_approvals
                   WHERE namespace = $1 AND session = $3 AND call IS NOT NULL AND end_time IS NULL";
        self.count(sql, with![session])
    }

    fn pending_for(&mut self, audience: &Audience) -> Stored<u64> {
        let sql =
            "SELECT count(*) FROM askfirst_approvals WHERE namespace = $1 AND state = 'pending' AND audience && $3";
        self.count(sql, with![audience.keys()])
    }

    fn open_approvals_of(&mut self, session: Digest) -> Stored<Page<Approval>> {
        let rows = "askfirst_approvals
                    WHERE namespace = $1 AND session = $3 AND call IS NOT NULL AND state IN ('pending', 'approved')";
        self.first_page(rows, with![session], 1000)
    }
}

impl Grants for PostgresTx<'_> {
    fn grants_with_key(&mut self, key: Digest) -> Stored<Vec<Grant>> {
        let sql = "SELECT body FROM askfirst_grants WHERE namespace = $1 AND key = $3 AND expire_time > $2
                   ORDER BY expire_time, position LIMIT 256 FOR UPDATE";
        self.records(sql, with![key])
    }

    fn list_grants(&mut self, query: &Query) -> Stored<Page<Grant>> {
        self.page("grants", "expire_time > $2", query)
    }

    fn grant_count(&mut self) -> Stored<u64> {
        self.count("SELECT count(*) FROM askfirst_grants WHERE namespace = $1 AND expire_time > $2", &[])
    }

    fn save_grant(&mut self, grant: &Grant) -> Stored<()> {
        let sql =
            "INSERT INTO askfirst_grants (namespace, id, key, session, agent_name, session_name, expire_time, body)
                   VALUES ($1, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id, namespace) DO UPDATE SET body = $9";
        let Grant { id, key, agent, session, expire_time, .. } = grant;
        self.write(sql, with![id, *key, grant.session_digest(), agent, session, *expire_time, &encode(grant)?])
    }

    fn drop_grant(&mut self, id: &str) -> Stored<Option<Grant>> {
        let sql = "DELETE FROM askfirst_grants WHERE namespace = $1 AND id = $3 AND expire_time > $2 RETURNING body";
        Ok(self.records(sql, with![id])?.pop())
    }

    fn drop_grants(&mut self, session: Digest) -> Stored<usize> {
        let sql = "DELETE FROM askfirst_grants WHERE namespace = $1 AND session = $3 AND expire_time > $2 RETURNING 1";
        Ok(self.rows(sql, with![session])?.len())
    }
}

impl Steps for PostgresTx<'_> {
    fn steps_with_key(&mut self, key: Digest) -> Stored<Vec<ApprovedStep>> {
        let sql = "SELECT body FROM askfirst_planned_calls WHERE namespace = $1 AND key = $3 AND expire_time > $2
                   ORDER BY expire_time, step LIMIT 1024";
        self.records(sql, with![key])
    }

    fn save_step(&mut self, approved: &ApprovedStep) -> Stored<()> {
        let ApprovedStep { approval_id, step, key, session, expire_time, .. } = approved;
        let sql = "INSERT INTO askfirst_planned_calls VALUES ($1, $3, $4, $5, $6, $7, $8)";
        self.write(sql, with![approval_id, *step, *key, *session, *expire_time, &encode(approved)?])
    }

    fn drop_step(&mut self, approved: &ApprovedStep) -> Stored<()> {
        let sql = "DELETE FROM askfirst_planned_calls WHERE namespace = $1 AND approval_id = $3 AND step = $4";
        self.write(sql, with![&approved.approval_id, approved.step])
    }

    fn drop_steps(&mut self, session: Digest, approval_id: Option<&str>) -> Stored<()> {
        let sql =
            "DELETE FROM askfirst_planned_calls WHERE namespace = $1 AND session = $3 AND $4 IN ('', approval_id)";
        self.write(sql, with![session, approval_id.unwrap_or_default()])
    }
}

impl Overrides for PostgresTx<'_> {
    fn overrides(&mut self) -> Stored<Vec<Override>> {
        let sql = "SELECT body FROM askfirst_overrides
                   WHERE namespace = $1 AND (expire_time IS NULL OR expire_time > $2) ORDER BY position";
        self.records(sql, &[])
    }

    fn save_override(&mut self, entry: &Override) -> Stored<()> {
        let sql = "INSERT INTO askfirst_overrides (namespace, id, expire_time, body) VALUES ($1, $3, $4, $5)";
        self.write(sql, with![&entry.id, entry.expire_time, &encode(entry)?])
    }

    fn drop_override(&mut self, id: &str) -> Stored<()> {
        self.write("DELETE FROM askfirst_overrides WHERE namespace = $1 AND id = $3", with![id])
    }
}

impl Outbox for PostgresTx<'_> {
    fn deliveries_of(&mut self, approval_id: &str) -> Stored<Vec<Delivery>> {
        let sql =
            "SELECT body FROM askfirst_outbox WHERE namespace = $1 AND approval_id = $3 ORDER BY channel FOR UPDATE";
        self.records(sql, with![approval_id])
    }

    fn due_deliveries(&mut self, channel: &str, most: usize) -> Stored<Vec<Delivery>> {
        let sql = "SELECT body FROM askfirst_outbox WHERE namespace = $1 AND channel = $3 AND due_time <= $2
                   ORDER BY due_time LIMIT $4";
        self.records(sql, with![channel, most])
    }

    fn save_delivery(&mut self, delivery: &Delivery) -> Stored<()> {
        let Delivery { approval_id, channel, due_time, drop_time, .. } = delivery;
        let sql = "INSERT INTO askfirst_outbox VALUES ($1, $3, $4, $5, $6, $7)
                   ON CONFLICT (approval_id, channel, namespace) DO UPDATE SET due_time = $5, expire_time = $6, body = $7";
        self.write(sql, with![approval_id, &**channel, *due_time, *drop_time, &encode(delivery)?])
    }

    fn drop_delivery(&mut self, Delivery { approval_id, channel, .. }: &Delivery) -> Stored<()> {
        let sql = "DELETE FROM askfirst_outbox WHERE namespace = $1 AND approval_id = $3 AND channel = $4";
        self.write(sql, with![approval_id, &**channel])
    }
}

impl Sessions for PostgresTx<'_> {
    fn session(&mut self, digest: Digest) -> Stored<Session> {
        let sql = "SELECT body FROM askfirst_sessions WHERE namespace = $1 AND session = $3";
        Ok(self.records(sql, with![digest])?.pop().unwrap_or_default())
    }

    fn save_session(&mut self, digest: Digest, session: &Session) -> Stored<()> {
        let sql = "INSERT INTO askfirst_sessions VALUES ($1, $3, $2, $4)
                   ON CONFLICT (session, namespace) DO UPDATE SET last_time = $2, body = $4";
        self.write(sql, with![digest, &encode(session)?])
    }

    fn touch_sessions(&mut self, digests: &[Digest]) -> Stored<()> {
        let sql = "UPDATE askfirst_sessions SET last_time = $2 WHERE ctid = ANY(ARRAY(
                       SELECT ctid FROM askfirst_sessions WHERE namespace = $1 AND session = ANY($3) FOR UPDATE SKIP LOCKED))";
        self.write(sql, with![digests])
    }

    fn forget_session(&mut self, session: Digest) -> Stored<()> {
        self.write("DELETE FROM askfirst_tallies WHERE namespace = $1 AND session = $3", with![session])?;
        self.write("DELETE FROM askfirst_sessions WHERE namespace = $1 AND session = $3", with![session])
    }
}

impl Totals for PostgresTx<'_> {
    fn total(&mut self, key: Digest) -> Stored<Total> {
        self.lock(key)?;
        let sql = "SELECT body FROM askfirst_tallies WHERE namespace = $1 AND key = $3";
        Ok(self.records(sql, with![key])?.pop().unwrap_or_default())
    }

    fn save_total(&mut self, key: Digest, total: &Total, session: Option<Digest>, limit: &Limit) -> Stored<()> {
        let sql = "INSERT INTO askfirst_tallies VALUES ($1, $3, $4, $5, $6, $7, $8)
                   ON CONFLICT (key, namespace) DO UPDATE SET expire_time = $5, body = $6, limit_id = $7, last_time = $8";
        let expire_time = total.expire_time(limit.window);
        self.write(sql, with![key, session, expire_time, &encode(total)?, &*limit.id, total.last_time()])
    }

    fn extend_totals(&mut self, limit_id: &str, window: Option<Duration>) -> Stored<()> {
        let sql = "UPDATE askfirst_tallies SET expire_time = last_time + $4
                   WHERE namespace = $1 AND expire_time <= $2 AND limit_id = $3 AND coalesce(last_time + $4 > $2, true)";
        self.write(sql, with![limit_id, window.map(|window| Timestamp(0) + window)])
    }

    fn limits_with_expired_totals(&mut self) -> Stored<Vec<String>> {
        let sql = "SELECT DISTINCT limit_id FROM askfirst_tallies WHERE namespace = $1 AND expire_time <= $2 AND limit_id IS NOT NULL";
        self.column(sql, &[])
    }
}

impl AuditLines for PostgresTx<'_> {
    fn save_line(&mut self, line: &StoredLine) -> Stored<()> {
        let sql =
            "INSERT INTO askfirst_audit_lines (namespace, create_time, id, log_id, body) VALUES ($1, $2, $3, $4, $5)";
        self.write(sql, with![&line.id, &line.log_id, &encode(line)?])
    }

    fn stored_lines(&mut self, log_id: &str, before: Timestamp) -> Stored<Vec<StoredLine>> {
        let sql = "SELECT body FROM askfirst_audit_lines WHERE namespace = $1 AND (log_id = $3 OR create_time < $4)
                   ORDER BY position LIMIT 256";
        self.records(sql, with![log_id, before])
    }

    fn drop_lines(&mut self, ids: &[String]) -> Stored<()> {
        self.write("DELETE FROM askfirst_audit_lines WHERE namespace = $1 AND id = ANY($3)", with![ids.to_vec()])
    }
}
