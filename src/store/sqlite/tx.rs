//! The store's operations in SQLite's SQL.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Params, Row, params, params_from_iter, types::FromSql};
use serde::de::DeserializeOwned;

use super::search::{is_shown, keys};
use crate::{
    call::Digest,
    model::{Approval, ApprovedStep, Delivery, Grant, Session, Total, line::StoredLine},
    policy::{Audience, Limit, Override},
    store::{
        Approvals, AuditLines, Backlog, Grants, Outbox, Overrides, PAGE_BYTES, Page, Query, Retention, Room, Sessions,
        Steps, StoreError, Stored, Totals, Tx, decode, encode,
        search::{self, Found, Search},
    },
    time::Timestamp,
};

/// These move the deadlines of what restricts, when the clock jumps by `?1` milliseconds.
const MOVE_RESTRICTING: &[&str] = &[
    "UPDATE overrides SET expire_time = expire_time + ?1, body = json_set(body, '$.expire_time', expire_time + ?1)
     WHERE expire_time IS NOT NULL",
    "UPDATE tallies SET expire_time = expire_time + ?1, last_time = last_time + ?1,
         body = (SELECT json_group_array(json_set(value, '$[0]', (value ->> 0) + ?1)) FROM json_each(body))",
    "UPDATE sessions SET last_time = last_time + ?1",
];

const MOVE_OTHERS: &[&str] = &[
    "UPDATE grants SET expire_time = expire_time + ?1, body = json_set(body, '$.expire_time', expire_time + ?1)",
    "UPDATE planned_calls SET expire_time = expire_time + ?1, body = json_set(body, '$.expire_time', expire_time + ?1)",
    "UPDATE approvals SET due_time = due_time + ?1, end_time = end_time + ?1,
         body = json_set(body, '$.create_time', (body ->> 'create_time') + ?1, '$.end_time', end_time + ?1)
     WHERE call IS NOT NULL",
    "UPDATE outbox SET due_time = due_time + ?1",
    "UPDATE receipts SET expire_time = expire_time + ?1",
];

pub struct SqliteTx<'a> {
    pub(super) connection: &'a Connection,
    now: Timestamp,
    synced: bool,
    /// The last session that was read, and when it was last marked as in use.
    session: Option<(Digest, Session, Option<Timestamp>)>,
    /// This is set by a write that this commit is not durable enough for.
    pub needs_sync: bool,
}

impl<'a> SqliteTx<'a> {
    pub fn new(connection: &'a Connection, now: Timestamp, synced: bool) -> Self {
        Self { connection, now, synced, session: None, needs_sync: false }
    }

    pub(super) fn write(&self, sql: &str, values: impl Params) -> Stored<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(values)?)
    }

    pub(super) fn write_synced(&mut self, sql: &str, values: impl Params) -> Stored<usize> {
        self.require_sync()?;
        self.write(sql, values)
    }

    fn require_sync(&mut self) -> Stored<()> {
        self.needs_sync = !self.synced;
        if self.synced { Ok(()) } else { Err(StoreError("this write needs a synced commit".into())) }
    }

    pub(super) fn value<T: FromSql>(&self, sql: &str, values: impl Params) -> Stored<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?)
    }

    fn count(&self, sql: &str, values: impl Params) -> Stored<u64> {
        Ok(self.value(sql, values)?.map_or(0, i64::unsigned_abs))
    }

    pub(super) fn one<T: DeserializeOwned>(&self, sql: &str, values: impl Params) -> Stored<Option<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.query(values)?.next()?.map(|row| decode(text(row, 0)?)).transpose()
    }

    pub(super) fn records<T: DeserializeOwned>(&self, sql: &str, values: impl Params) -> Stored<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let bodies = statement.query_map(values, |row| row.get::<_, String>(0))?;
        bodies.map(|body| decode(&body?)).collect()
    }

    /// `sql` selects a position and a body.
    fn page<T: DeserializeOwned>(&self, sql: &str, values: impl Params, size: usize) -> Stored<Page<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(values)?;
        let (mut items, mut room, mut last) = (Vec::new(), Room::new(PAGE_BYTES), None);
        while let Some(row) = rows.next()? {
            let body = text(row, 1)?;
            if items.len() >= size.max(1) || !room.take(body) {
                return Ok(Page { items, next: last });
            }
            items.push(decode(body)?);
            last = Some(row.get(0)?);
        }
        Ok(Page { items, next: None })
    }
}

/// A body can be large, so it is read where SQLite has it.
fn text<'a>(row: &'a Row, column: usize) -> Stored<&'a str> {
    row.get_ref(column)?.as_str().map_err(|error| StoreError(format!("a record is damaged: {error}")))
}

impl Tx for SqliteTx<'_> {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn move_deadlines(&mut self, jump: i64) -> Stored<()> {
        // That much time may really have passed in a jump forward, as in a paused virtual machine, so what allows runs out.
        let others = if jump < 0 { MOVE_OTHERS } else { &[] };
        MOVE_RESTRICTING.iter().chain(others).try_for_each(|sql| self.write_synced(sql, [jump]).map(drop))
    }

    fn purge(&mut self, retention: Retention) -> Stored<usize> {
        let drop_some = |table: &str, filter: &str, values: &[i64]| {
            let key = if table == "sessions" { "session" } else { "rowid" };
            let sql =
                format!("DELETE FROM {table} WHERE {key} IN (SELECT {key} FROM {table} WHERE {filter} LIMIT 256)");
            self.write(&sql, params_from_iter(values))
        };
        let (now, mut count) = (self.now, 0);
        for table in ["grants", "planned_calls", "overrides", "outbox", "tallies", "receipts", "sign_ins"] {
            count += drop_some(table, "expire_time <= ?", &[now.0])?;
        }
        count += drop_some("sessions", "last_time < ?", &[(now - retention.idle_sessions).0])?;
        count += drop_some("decisions", "time < ?", &[(now - retention.ended_approvals).0])?;
        // An approval stays while its agent may still collect it, and for a minute if a channel has yet to hear of its end.
        let is_done = "(call IS NULL OR (due_time IS NULL AND end_time + (body ->> 'timeout_ms') < ?1))
            AND (+end_time < ?1 - 60000 OR NOT EXISTS (SELECT 1 FROM outbox WHERE approval_id = approvals.id))";
        let old = format!("end_time < ?2 AND {is_done}");
        count += drop_some("approvals", &old, &[now.0, (now - retention.ended_approvals).0])?;
        for kind in ["state IN ('expired', 'cancelled')", "end_time <= ?1"] {
            let sql = format!(
                "DELETE FROM approvals WHERE rowid IN (SELECT rowid FROM approvals WHERE {kind} AND {is_done} LIMIT 1)"
            );
            while count < 256
                && self.count("SELECT ended_bytes FROM backlog", [])? > retention.ended_bytes
                && self.write(&sql, [now.0])? > 0
            {
                count += 1;
            }
        }
        // A few free pages stay, so that a steady load does not shrink and grow the file by turns.
        let spare_pages = self.count("PRAGMA freelist_count", [])?.saturating_sub(256).min(4096);
        if spare_pages > 0 {
            self.connection.pragma(None, "incremental_vacuum", spare_pages as i64, |_| Ok(()))?;
        }
        Ok(count)
    }
}

impl Approvals for SqliteTx<'_> {
    fn approval(&mut self, id: &str) -> Stored<Option<Approval>> {
        self.one("SELECT body FROM approvals WHERE id = ?", [id])
    }

    fn approval_for(&mut self, call: Digest) -> Stored<Option<Approval>> {
        self.one("SELECT body FROM approvals WHERE call = ?", [call.0])
    }

    fn save_approval(&mut self, approval: &Approval) -> Stored<()> {
        self.require_sync()?;
        let (body, caller) = (encode(approval)?, approval.subject.caller());
        let sql = "INSERT INTO approvals
                       (id, call, session, agent_name, session_name, state, due_time, end_time, size, body, rank, words, audience)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
                   ON CONFLICT (id) DO UPDATE
                   SET call = ?2, state = ?6, due_time = ?7, end_time = ?8, size = ?9, body = ?10, rank = ?11, words = ?12,
                       audience = ?13";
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
            search::rank(approval.judgement.risk),
            crate::store::words::of_approval(approval),
            encode(&approval.audience())?,
        ];
        self.write(sql, values).map(drop)
    }

    fn list_approvals(&mut self, query: &Query) -> Stored<Page<Approval>> {
        let sql = format!(
            "SELECT position, body FROM approvals
             WHERE state = ?1 AND position > ?2 AND ?3 IN ('', agent_name) AND {} AND {}
             ORDER BY position",
            if query.session.is_empty() { "?4 = ''" } else { "session_name = ?4" },
            is_shown("?5")
        );
        let values = params![query.state.to_string(), query.after, query.agent, query.session, keys(&query.audience)?];
        self.page(&sql, values, query.size)
    }

    fn list_bound_approvals(&mut self, query: &Query) -> Stored<Page<Approval>> {
        let sql = "SELECT position, body FROM approvals INDEXED BY approvals_that_are_bound
                   WHERE call IS NOT NULL AND position > ?1 AND ?2 IN ('', agent_name) AND ?3 IN ('', session_name)
                   ORDER BY position";
        self.page(sql, params![query.after, query.agent, query.session], query.size)
    }

    fn search_approvals(&mut self, search: &Search) -> Stored<Found> {
        super::search::find(self.connection, search)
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

    fn pending_in_session(&mut self, session: Digest) -> Stored<u64> {
        self.count("SELECT count(*) FROM approvals WHERE session = ? AND state = 'pending'", [session.0])
    }

    fn pending_for(&mut self, audience: &Audience) -> Stored<u64> {
        let sql = format!("SELECT count(audience) FROM approvals WHERE state = 'pending' AND {}", is_shown("?1"));
        self.count(&sql, [encode(audience)?])
    }

    fn open_approvals_of(&mut self, session: Digest) -> Stored<Page<Approval>> {
        let sql = "SELECT position, body FROM approvals
                   WHERE session = ? AND call IS NOT NULL AND +state IN ('pending', 'approved')";
        self.page(sql, [session.0], usize::MAX)
    }
}

impl Grants for SqliteTx<'_> {
    fn grants_with_key(&mut self, key: Digest) -> Stored<Vec<Grant>> {
        let sql = "SELECT body FROM grants WHERE key = ? AND expire_time > ? ORDER BY expire_time LIMIT 256";
        self.records(sql, params![key.0, self.now.0])
    }

    fn list_grants(&mut self, query: &Query) -> Stored<Page<Grant>> {
        let sql = "SELECT position, body FROM grants
                   WHERE +expire_time > ?1 AND position > ?2 AND ?3 IN ('', agent_name) AND ?4 IN ('', session_name)
                   ORDER BY position";
        self.page(sql, params![self.now.0, query.after, query.agent, query.session], query.size)
    }

    fn grant_count(&mut self) -> Stored<u64> {
        self.count("SELECT count(*) FROM grants WHERE expire_time > ?", [self.now.0])
    }

    fn save_grant(&mut self, grant: &Grant) -> Stored<()> {
        let sql = "INSERT INTO grants (id, key, session, agent_name, session_name, expire_time, body)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE SET body = ?7";
        let (key, session) = (grant.key.0, grant.session_digest().map(|digest| digest.0));
        let values = params![grant.id, key, session, grant.agent, grant.session, grant.expire_time.0, encode(grant)?];
        self.write_synced(sql, values).map(drop)
    }

    fn drop_grant(&mut self, id: &str) -> Stored<Option<Grant>> {
        let grant = self.one("SELECT body FROM grants WHERE id = ? AND expire_time > ?", params![id, self.now.0])?;
        self.write_synced("DELETE FROM grants WHERE id = ?", [id])?;
        Ok(grant)
    }

    fn drop_grants(&mut self, session: Digest) -> Stored<usize> {
        let now = self.now.0;
        self.write_synced("DELETE FROM grants WHERE session = ? AND expire_time > ?", params![session.0, now])
    }
}

impl Steps for SqliteTx<'_> {
    fn steps_with_key(&mut self, key: Digest) -> Stored<Vec<ApprovedStep>> {
        let sql =
            "SELECT body FROM planned_calls WHERE key = ? AND expire_time > ? ORDER BY expire_time, step LIMIT 1024";
        self.records(sql, params![key.0, self.now.0])
    }

    fn save_step(&mut self, approved: &ApprovedStep) -> Stored<()> {
        let ApprovedStep { approval_id, step, key, session, expire_time, .. } = approved;
        let values = params![approval_id, *step as i64, key.0, session.0, expire_time.0, encode(approved)?];
        self.write_synced("INSERT INTO planned_calls VALUES (?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    fn drop_step(&mut self, approved: &ApprovedStep) -> Stored<()> {
        let sql = "DELETE FROM planned_calls WHERE approval_id = ? AND step = ?";
        self.write_synced(sql, params![approved.approval_id, approved.step as i64]).map(drop)
    }

    fn drop_steps(&mut self, session: Digest, approval_id: Option<&str>) -> Stored<()> {
        let sql = "DELETE FROM planned_calls WHERE session = ? AND approval_id = coalesce(?, approval_id)";
        self.write_synced(sql, params![session.0, approval_id]).map(drop)
    }
}

impl Overrides for SqliteTx<'_> {
    fn overrides(&mut self) -> Stored<Vec<Override>> {
        let sql = "SELECT body FROM overrides WHERE expire_time IS NULL OR expire_time > ? ORDER BY position";
        self.records(sql, [self.now.0])
    }

    fn save_override(&mut self, entry: &Override) -> Stored<()> {
        let values = params![entry.id, entry.expire_time.map(|time| time.0), encode(entry)?];
        self.write_synced("INSERT INTO overrides (id, expire_time, body) VALUES (?, ?, ?)", values).map(drop)
    }

    fn drop_override(&mut self, id: &str) -> Stored<()> {
        self.write_synced("DELETE FROM overrides WHERE id = ?", [id]).map(drop)
    }
}

impl Outbox for SqliteTx<'_> {
    fn deliveries_of(&mut self, approval_id: &str) -> Stored<Vec<Delivery>> {
        self.records("SELECT body FROM outbox WHERE approval_id = ?", [approval_id])
    }

    fn due_deliveries(&mut self, channel: &str, most: usize) -> Stored<Vec<Delivery>> {
        let sql = "SELECT body FROM outbox WHERE channel = ? AND due_time <= ? ORDER BY due_time LIMIT ?";
        self.records(sql, params![channel, self.now.0, most as i64])
    }

    fn save_delivery(&mut self, delivery: &Delivery) -> Stored<()> {
        let Delivery { approval_id, channel, due_time, drop_time, .. } = delivery;
        let values = params![approval_id, channel, due_time.map(|time| time.0), drop_time.0, encode(delivery)?];
        self.write("REPLACE INTO outbox VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }

    fn drop_delivery(&mut self, Delivery { approval_id, channel, .. }: &Delivery) -> Stored<()> {
        self.write("DELETE FROM outbox WHERE approval_id = ? AND channel = ?", params![approval_id, channel]).map(drop)
    }
}

impl Sessions for SqliteTx<'_> {
    fn session(&mut self, digest: Digest) -> Stored<Session> {
        if let Some((_, session, _)) = self.session.as_ref().filter(|(known, ..)| *known == digest) {
            return Ok(session.clone());
        }
        let mut statement = self.connection.prepare_cached("SELECT body, last_time FROM sessions WHERE session = ?")?;
        let row = statement.query_row([digest.0], |row| Ok((row.get::<_, String>(0)?, Timestamp(row.get(1)?))));
        let (body, last_time) = row.optional()?.unzip();
        let session: Session = body.as_deref().map(decode).transpose()?.unwrap_or_default();
        self.session = Some((digest, session.clone(), last_time));
        Ok(session)
    }

    /// The time is rounded up, so that a busy session seldom moves in the index of times.
    fn save_session(&mut self, digest: Digest, session: &Session) -> Stored<()> {
        let time = self.now.rounded_up(Duration::from_millis(250));
        if self.session.take().is_some_and(|(known, _, last_time)| (known, last_time) == (digest, Some(time))) {
            let sql = "UPDATE sessions SET body = ? WHERE session = ?";
            return self.write(sql, params![encode(session)?, digest.0]).map(drop);
        }
        let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET last_time = ?2, body = ?3";
        self.write(sql, params![digest.0, time.0, encode(session)?]).map(drop)
    }

    fn touch_sessions(&mut self, digests: &[Digest]) -> Stored<()> {
        let sql = "UPDATE sessions SET last_time = ? WHERE session = ?";
        digests.iter().try_for_each(|digest| self.write(sql, params![self.now.0, digest.0]).map(drop))
    }

    fn forget_session(&mut self, session: Digest) -> Stored<()> {
        self.session = None;
        self.write("DELETE FROM tallies WHERE session = ?", [session.0])?;
        self.write("DELETE FROM sessions WHERE session = ?", [session.0]).map(drop)
    }
}

impl Totals for SqliteTx<'_> {
    fn total(&mut self, key: Digest) -> Stored<Total> {
        self.one("SELECT body FROM tallies WHERE key = ?", [key.0]).map(Option::unwrap_or_default)
    }

    fn save_total(&mut self, key: Digest, total: &Total, session: Option<Digest>, limit: &Limit) -> Stored<()> {
        let sql = "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                   ON CONFLICT DO UPDATE SET expire_time = ?3, body = ?4, limit_id = ?5, last_time = ?6";
        let [expiry, last] = [total.expire_time(limit.window), total.last_time()].map(|time| time.map(|time| time.0));
        self.write(sql, params![key.0, session.map(|it| it.0), expiry, encode(total)?, limit.id, last]).map(drop)
    }

    fn extend_totals(&mut self, limit_id: &str, window: Option<Duration>) -> Stored<()> {
        let sql = "UPDATE tallies SET expire_time = last_time + ?2
                   WHERE expire_time <= ?3 AND limit_id = ?1 AND coalesce(last_time + ?2 > ?3, true)";
        self.write(sql, params![limit_id, window.map(|window| (Timestamp(0) + window).0), self.now.0]).map(drop)
    }

    fn limits_with_expired_totals(&mut self) -> Stored<Vec<String>> {
        let sql = "SELECT DISTINCT json_quote(limit_id) FROM tallies WHERE expire_time <= ? AND limit_id NOT NULL";
        self.records(sql, [self.now.0])
    }
}

impl AuditLines for SqliteTx<'_> {
    fn save_line(&mut self, line: &StoredLine) -> Stored<()> {
        let sql = "INSERT INTO audit_lines (id, log_id, create_time, body) VALUES (?, ?, ?, ?)";
        self.write(sql, params![line.id, line.log_id, self.now.0, encode(line)?]).map(drop)
    }

    fn stored_lines(&mut self, log_id: &str, before: Timestamp) -> Stored<Vec<StoredLine>> {
        let sql = "SELECT position, body FROM audit_lines WHERE log_id = ? OR create_time < ? ORDER BY position";
        Ok(self.page(sql, params![log_id, before.0], usize::MAX)?.items)
    }

    fn drop_lines(&mut self, ids: &[String]) -> Stored<()> {
        ids.iter().try_for_each(|id| self.write("DELETE FROM audit_lines WHERE id = ?", [id]).map(drop))
    }
}
