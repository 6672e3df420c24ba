//! Searches a bounded stretch of the index that has the search's order.

use super::tx::{PostgresTx, is_shown, with};
use crate::store::{
    Stored,
    search::{Cursor, Found, MOST_ROWS, Row, Search},
    words,
};

pub fn find(tx: &mut PostgresTx, search: &Search) -> Stored<Found> {
    let sql = format!(
        "SELECT rank, position, id, $5 IN (-1, rank) AND $6 IN ('', agent_name) AND {}
                AND NOT EXISTS (SELECT FROM unnest($7) AS word WHERE strpos(words, word) = 0)
         FROM askfirst_approvals WHERE namespace = $1 AND state = 'pending' AND (rank, position) > ($3, $4)
         ORDER BY rank, position LIMIT $8",
        is_shown("$9")
    );
    // Without a filter every row fits, so a page of them is enough.
    let is_plain =
        search.risk.is_none() && search.agent.is_empty() && search.text.is_empty() && search.audience.is_none();
    let (Cursor(rank, position), most) = (search.start(), if is_plain { search.size } else { MOST_ROWS } + 1);
    let values =
        with![rank, position, search.rank(), &search.agent, words::wanted(&search.text), most, &search.audience];
    let rows = tx.rows(&sql, values)?;
    let rows = rows.iter().map(|row| {
        Ok(Row {
            cursor: Cursor(row.try_get(0)?, row.try_get(1)?),
            key: row.try_get::<_, &str>(2)?,
            fits: row.try_get(3)?,
        })
    });
    let body = "SELECT body FROM askfirst_approvals WHERE namespace = $1 AND id = $3";
    search.collect(rows, |id| Ok(tx.column(body, with![id])?.pop()))
}
