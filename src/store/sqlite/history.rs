//! Decisions, receipts and sign-ins in SQLite's SQL.

use rusqlite::params;

use super::{
    search::{is_shown, keys},
    tx::SqliteTx,
};
use crate::{
    call::Digest,
    model::{Receipt, Record, SignIn, overview::Brief},
    store::{
        Page, Receipts, Records, Retention, SignIns, Stored, Tx, encode,
        search::{Cursor, MOST_ROWS, RecordSearch, collect_briefs},
        words,
    },
    time::Timestamp,
};

impl Records for SqliteTx<'_> {
    fn record(&mut self, id: &str) -> Stored<Option<Record>> {
        self.one("SELECT body FROM decisions WHERE id = ?", [id])
    }

    fn record_of_decision(&mut self, decision_id: &str) -> Stored<Option<Record>> {
        self.one("SELECT body FROM decisions WHERE decision_id = ?", [decision_id])
    }

    fn save_record(&mut self, record: &Record) -> Stored<()> {
        let sql = "INSERT INTO decisions (id, decision_id, time, has_votes, tags, audience, brief, words, body)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (id) DO UPDATE
                   SET decision_id = ?2, has_votes = ?4, tags = ?5, audience = ?6, brief = ?7, words = ?8, body = ?9";
        let Record { id, decision_id, time, .. } = record;
        let (tags, audience, brief) = (encode(&record.tags())?, encode(&record.audience)?, encode(&record.brief())?);
        let (words, body) = (words::of_record(record), encode(record)?);
        let values = params![id, decision_id, time.0, record.has_votes(), tags, audience, brief, words, body];
        self.write(sql, values).map(drop)
    }

    fn search_records(&mut self, search: &RecordSearch) -> Stored<Page<Record, Cursor>> {
        let sql = format!(
            "SELECT time, position, CASE WHEN {}
                 AND NOT EXISTS (SELECT 1 FROM json_each(?5) WHERE value NOT IN (SELECT value FROM json_each(tags)))
                 AND NOT EXISTS (SELECT 1 FROM json_each(?6) WHERE instr(words, value) = 0) THEN body END
             FROM decisions INDEXED BY decisions_by_time
             WHERE (time, position) < (?1, ?2) AND time >= ?3 ORDER BY time DESC, position DESC",
            is_shown("?4")
        );
        let (Cursor(time, position), mut statement) = (search.start(), self.connection.prepare_cached(&sql)?);
        let (tags, words) = (encode(&search.tags)?, encode(&words::wanted(&search.text))?);
        let values = params![time, position, search.start.0, keys(&search.audience)?, tags, words];
        search.collect(statement.query_and_then(values, |row| Ok((Cursor(row.get(0)?, row.get(1)?), row.get(2)?)))?)
    }

    fn briefs(&mut self, search: &RecordSearch) -> Stored<Page<(Timestamp, Brief), Cursor>> {
        let sql = format!(
            "SELECT time, position, CASE WHEN {} THEN brief END FROM decisions INDEXED BY decisions_by_time
             WHERE (time, position) < (?1, ?2) AND time >= ?3 ORDER BY time DESC, position DESC LIMIT {MOST_ROWS}",
            is_shown("?4")
        );
        let (Cursor(time, position), mut statement) = (search.start(), self.connection.prepare_cached(&sql)?);
        let values = params![time, position, search.start.0, keys(&search.audience)?];
        collect_briefs(statement.query_and_then(values, |row| Ok((Cursor(row.get(0)?, row.get(1)?), row.get(2)?)))?)
    }

    fn unrecorded_approval(&mut self) -> Stored<Option<String>> {
        let sql = "SELECT id FROM approvals INDEXED BY approvals_of_format_1
                   WHERE audience IS NULL AND end_time IS NOT NULL ORDER BY end_time LIMIT 1";
        self.value(sql, [])
    }

    fn trim_records(&mut self, retention: Retention) -> Stored<usize> {
        let sql = "DELETE FROM decisions WHERE position IN (
                       SELECT position FROM decisions WHERE has_votes = ? ORDER BY position DESC LIMIT 4096 OFFSET ?)";
        let most = i64::try_from(retention.decisions).unwrap_or(i64::MAX / 2);
        Ok(self.write(sql, [0, most])? + self.write(sql, [1, most])?)
    }
}

impl Receipts for SqliteTx<'_> {
    fn receipt(&mut self, key: Digest) -> Stored<Option<Receipt>> {
        self.one("SELECT body FROM receipts WHERE key = ? AND expire_time > ?", params![key.0, self.now().0])
    }

    fn save_receipt(&mut self, key: Digest, receipt: &Receipt, expire_time: Timestamp) -> Stored<()> {
        self.write("REPLACE INTO receipts VALUES (?, ?, ?)", params![key.0, expire_time.0, encode(receipt)?]).map(drop)
    }

    fn secret(&mut self, name: &str, new: &str) -> Stored<String> {
        match self.value("SELECT value FROM secrets WHERE name = ?", [name])? {
            Some(known) => Ok(known),
            None => self.write_synced("INSERT INTO secrets VALUES (?, ?)", [name, new]).map(|_| new.to_owned()),
        }
    }
}

impl SignIns for SqliteTx<'_> {
    fn sign_in(&mut self, key: Digest) -> Stored<Option<SignIn>> {
        self.one("SELECT body FROM sign_ins WHERE key = ? AND expire_time > ?", params![key.0, self.now().0])
    }

    fn sign_ins(&mut self) -> Stored<Vec<SignIn>> {
        self.records("SELECT body FROM sign_ins WHERE expire_time > ? ORDER BY expire_time, rowid", [self.now().0])
    }

    fn save_sign_in(&mut self, sign_in: &SignIn) -> Stored<()> {
        let values = params![sign_in.key.0, sign_in.expire_time.0, encode(sign_in)?];
        self.write("INSERT INTO sign_ins VALUES (?, ?, ?)", values).map(drop)
    }

    fn drop_sign_in(&mut self, key: Digest) -> Stored<()> {
        self.write_synced("DELETE FROM sign_ins WHERE key = ?", [key.0]).map(drop)
    }
}
