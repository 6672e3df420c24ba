//! How daemons learn of each other's changes, and agree on who does the work that only one may do.
//!
//! Both are polled. `LISTEN` and session locks would each need a connection of their own, past any pooler.

use std::time::Duration;

use super::tx::{PostgresTx, with};
use crate::{
    call::Digest,
    model::DaemonStatus,
    store::{Fleet, News, Retention, Stored, Tx, encode},
    time::Timestamp,
};

const MOST_NEWS: usize = 1000;
/// An inbox that is down for a while must not lose its history to a sidecar that keeps less.
const WISH_LASTS: Duration = Duration::from_secs(7 * 86_400);

impl PostgresTx<'_> {
    /// The most that this daemon or another of the namespace wants kept.
    pub(super) fn longest_retention(&mut self, own: Retention) -> Stored<Retention> {
        let sql = "SELECT ARRAY[max(approval_ms), max(session_ms), max(ended_bytes), max(decisions)]
                   FROM askfirst_daemons WHERE namespace = $1 AND seen_time > $3 HAVING count(*) > 0";
        let most = self.column::<Vec<i64>>(sql, with![self.now() - WISH_LASTS])?.pop().unwrap_or_default();
        let [approval_ms, session_ms, bytes, decisions] = most.try_into().unwrap_or([0; 4]).map(i64::unsigned_abs);
        Ok(Retention {
            ended_approvals: own.ended_approvals.max(Duration::from_millis(approval_ms)),
            idle_sessions: own.idle_sessions.max(Duration::from_millis(session_ms)),
            ended_bytes: own.ended_bytes.max(bytes),
            decisions: own.decisions.max(decisions),
        })
    }
}

impl Fleet for PostgresTx<'_> {
    /// The bookmark is a snapshot. News is what has been committed since, whatever the order in which it began.
    fn news(&mut self, bookmark: Option<&str>) -> Stored<News> {
        let sql = "SELECT present::text, id, digest FROM pg_current_snapshot() AS present LEFT JOIN askfirst_approvals
                   ON namespace = $1 AND written_by <> $4 AND pg_visible_in_snapshot(written_in, present)
                   AND (written_in >= pg_snapshot_xmax(nullif($3, '')::pg_snapshot)
                        OR written_in = ANY(ARRAY(SELECT pg_snapshot_xip(nullif($3, '')::pg_snapshot))))
                   LIMIT $5";
        let rows = self.rows(sql, with![bookmark.unwrap_or_default(), &self.database.daemon, MOST_NEWS])?;
        let mut news = News { is_whole: bookmark.is_some() && rows.len() < MOST_NEWS, ..News::default() };
        for row in rows {
            news.bookmark = row.try_get(0)?;
            let digest = row.try_get::<_, Option<&[u8]>>(2)?.and_then(|bytes| bytes.try_into().ok());
            news.approvals.extend(row.try_get::<_, Option<String>>(1)?.zip(digest.map(Digest)));
        }
        Ok(news)
    }

    fn may_lead(&mut self, roles: &[String]) -> Stored<bool> {
        let sql = "SELECT role FROM askfirst_leases
                   WHERE namespace = $1 AND role = ANY($3) AND holder <> $4 AND expire_time > $2";
        Ok(self.rows(sql, with![roles.to_vec(), &self.database.daemon])?.len() < roles.len())
    }

    fn lead(&mut self, roles: &[String], term: Duration) -> Stored<Vec<String>> {
        let sql =
            "WITH given_up AS (DELETE FROM askfirst_leases WHERE namespace = $1 AND holder = $4 AND role <> ALL($3))
                   INSERT INTO askfirst_leases AS lease
                   SELECT $1, wanted, $4, $5 FROM unnest($3) AS wanted
                   WHERE NOT EXISTS (SELECT FROM askfirst_leases
                                     WHERE namespace = $1 AND role = wanted AND holder <> $4 AND expire_time > $2)
                   ORDER BY wanted
                   ON CONFLICT (namespace, role) DO UPDATE SET holder = $4, expire_time = $5
                   WHERE lease.holder = $4 OR lease.expire_time <= $2
                   RETURNING role";
        self.column(sql, with![roles.to_vec(), &self.database.daemon, self.now() + term])
    }

    fn check_in(&mut self, log_id: &str, status: Option<&DaemonStatus>, retention: Retention) -> Stored<()> {
        // A daemon that is gone is forgotten once this one wants as much kept, so that pods leave few rows behind.
        let sql = "WITH forgotten AS (DELETE FROM askfirst_daemons WHERE ctid = ANY(ARRAY(
                       SELECT ctid FROM askfirst_daemons WHERE namespace = $1 AND log_id <> $3 AND seen_time < $2 - 60000
                       AND (seen_time < $8 OR (approval_ms <= $4 AND session_ms <= $5 AND ended_bytes <= $6 AND decisions <= $9))
                       FOR UPDATE SKIP LOCKED)))
                   INSERT INTO askfirst_daemons VALUES ($1, $3, $2, $4, $5, $6, $7, $9) ON CONFLICT (namespace, log_id)
                   DO UPDATE SET seen_time = $2, approval_ms = $4, session_ms = $5, ended_bytes = $6, body = $7, decisions = $9";
        let [approvals, sessions] = [retention.ended_approvals, retention.idle_sessions].map(|it| Timestamp(0) + it);
        let [bytes, decisions] =
            [retention.ended_bytes, retention.decisions].map(|it| i64::try_from(it).unwrap_or(i64::MAX));
        let body = status.map(encode).transpose()?;
        self.write(sql, with![log_id, approvals, sessions, bytes, body, self.now() - WISH_LASTS, decisions])
    }

    fn daemons_seen_since(&mut self, time: Timestamp) -> Stored<Vec<DaemonStatus>> {
        let sql = "SELECT body FROM askfirst_daemons WHERE namespace = $1 AND seen_time >= $3 AND body IS NOT NULL
                   ORDER BY log_id LIMIT 2000";
        self.records(sql, with![time])
    }
}
