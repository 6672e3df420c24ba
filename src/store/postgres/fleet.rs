//! How daemons learn of each other's changes, and agree on who does the work that only one may do.
//!
//! Both are polled. `LISTEN` and session locks would each need a connection of their own, past any pooler.

use std::time::Duration;

use super::tx::{PostgresTx, with};
use crate::{
    call::Digest,
    store::{Fleet, News, Stored, Tx},
};

const MOST_NEWS: usize = 1000;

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

    fn lead(&mut self, roles: &[String], term: Duration) -> Stored<Vec<String>> {
        // A daemon that leads nothing only reads.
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
}
