//! Decisions, receipts and sign-ins in PostgreSQL's SQL.

use super::tx::{PostgresTx, is_shown, with};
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

impl Records for PostgresTx<'_> {
    fn record(&mut self, id: &str) -> Stored<Option<Record>> {
        Ok(self.records("SELECT body FROM askfirst_decisions WHERE namespace = $1 AND id = $3", with![id])?.pop())
    }

    fn record_of_decision(&mut self, decision_id: &str) -> Stored<Option<Record>> {
        let sql = "SELECT body FROM askfirst_decisions WHERE decision_id = $3 AND namespace = $1";
        Ok(self.records(sql, with![decision_id])?.pop())
    }

    fn save_record(&mut self, record: &Record) -> Stored<()> {
        let sql = "INSERT INTO askfirst_decisions
                       (namespace, id, decision_id, time, has_votes, tags, audience, brief, words, body)
                   VALUES ($1, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (id, namespace) DO UPDATE
                   SET decision_id = $4, has_votes = $6, tags = $7, audience = $8, brief = $9, words = $10, body = $11";
        let (Record { id, decision_id, time, audience, .. }, has_votes) = (record, i64::from(record.has_votes()));
        let (brief, words, body) = (encode(&record.brief())?, words::of_record(record), encode(record)?);
        self.write(sql, with![id, decision_id, *time, has_votes, record.tags(), audience.keys(), &brief, &words, &body])
    }

    fn search_records(&mut self, search: &RecordSearch) -> Stored<Page<Record, Cursor>> {
        // Of the rows that do not fit, only the last comes back, to say where the search has got to.
        let sql = format!(
            "SELECT time, position, CASE WHEN fits THEN body END, number FROM (
                 SELECT time, position, body, tags @> $7 AND {}
                        AND NOT EXISTS (SELECT FROM unnest($9) AS word WHERE strpos(words, word) = 0) AS fits,
                        row_number() OVER (ORDER BY time DESC, position DESC) AS number
                 FROM askfirst_decisions WHERE namespace = $1 AND (time, position) < ($3, $4) AND time >= $5
                 ORDER BY time DESC, position DESC LIMIT {MOST_ROWS}) AS stretch
             WHERE fits OR number = {MOST_ROWS} ORDER BY time DESC, position DESC LIMIT $8 + 1",
            is_shown("$6")
        );
        let Cursor(time, position) = search.start();
        let (tags, words) = (search.tags.clone(), words::wanted(&search.text));
        let rows = self.rows(&sql, with![time, position, search.start, &search.audience, tags, search.size, words])?;
        let cursor = |row: &tokio_postgres::Row| Stored::Ok(Cursor(row.try_get(0)?, row.try_get(1)?));
        let mut page = search.collect(rows.iter().map(|row| Ok((cursor(row)?, row.try_get(2)?))))?;
        let is_cut = |row: &&tokio_postgres::Row| row.try_get(3).is_ok_and(|it: i64| it == MOST_ROWS as i64);
        page.next = page.next.or(rows.last().filter(is_cut).map(cursor).transpose()?);
        Ok(page)
    }

    fn briefs(&mut self, search: &RecordSearch) -> Stored<Page<(Timestamp, Brief), Cursor>> {
        let sql = format!(
            "SELECT time, position, CASE WHEN {} THEN brief END FROM askfirst_decisions
             WHERE namespace = $1 AND (time, position) < ($3, $4) AND time >= $5
             ORDER BY time DESC, position DESC LIMIT {MOST_ROWS}",
            is_shown("$6")
        );
        let Cursor(time, position) = search.start();
        let rows = self.rows(&sql, with![time, position, search.start, &search.audience])?;
        collect_briefs(rows.iter().map(|row| Ok((Cursor(row.try_get(0)?, row.try_get(1)?), row.try_get(2)?))))
    }

    fn unrecorded_approval(&mut self) -> Stored<Option<String>> {
        let sql = "SELECT id FROM askfirst_approvals
                   WHERE namespace = $1 AND audience IS NULL AND end_time IS NOT NULL ORDER BY end_time LIMIT 1";
        Ok(self.column(sql, with![])?.pop())
    }

    fn trim_records(&mut self, retention: Retention) -> Stored<usize> {
        let filter = "has_votes = $3 AND position <= (SELECT position FROM askfirst_decisions
                          WHERE namespace = $1 AND has_votes = $3 ORDER BY position DESC LIMIT 1 OFFSET $4)";
        let most = i64::try_from(self.longest_retention(retention)?.decisions).unwrap_or(i64::MAX / 2);
        let mut trim = |has_votes: i64| Stored::Ok(self.drop_some("decisions", filter, with![has_votes, most])?.len());
        Ok(trim(0)? + trim(1)?)
    }
}

impl Receipts for PostgresTx<'_> {
    fn receipt(&mut self, key: Digest) -> Stored<Option<Receipt>> {
        self.lock(key)?;
        let sql = "SELECT body FROM askfirst_receipts WHERE namespace = $1 AND key = $3 AND expire_time > $2";
        Ok(self.records(sql, with![key])?.pop())
    }

    fn save_receipt(&mut self, key: Digest, receipt: &Receipt, expire_time: Timestamp) -> Stored<()> {
        let sql = "INSERT INTO askfirst_receipts VALUES ($1, $3, $4, $5)
                   ON CONFLICT (key, namespace) DO UPDATE SET expire_time = $4, body = $5";
        self.write(sql, with![key, expire_time, &encode(receipt)?])
    }

    fn secret(&mut self, name: &str, new: &str) -> Stored<String> {
        let sql = "INSERT INTO askfirst_secrets AS known VALUES ($1, $3, $4)
                   ON CONFLICT (namespace, name) DO UPDATE SET value = known.value RETURNING value";
        Ok(self.column(sql, with![name, new])?.pop().unwrap_or_else(|| new.to_owned()))
    }
}

impl SignIns for PostgresTx<'_> {
    fn sign_in(&mut self, key: Digest) -> Stored<Option<SignIn>> {
        let sql = "SELECT body FROM askfirst_sign_ins WHERE namespace = $1 AND key = $3 AND expire_time > $2";
        Ok(self.records(sql, with![key])?.pop())
    }

    fn sign_ins(&mut self) -> Stored<Vec<SignIn>> {
        let sql = "SELECT body FROM askfirst_sign_ins WHERE namespace = $1 AND expire_time > $2 ORDER BY expire_time";
        self.records(sql, &[])
    }

    fn save_sign_in(&mut self, sign_in: &SignIn) -> Stored<()> {
        let sql = "INSERT INTO askfirst_sign_ins VALUES ($1, $3, $4, $5)";
        self.write(sql, with![sign_in.key, sign_in.expire_time, &encode(sign_in)?])
    }

    fn drop_sign_in(&mut self, key: Digest) -> Stored<()> {
        self.write("DELETE FROM askfirst_sign_ins WHERE namespace = $1 AND key = $3", with![key])
    }
}
