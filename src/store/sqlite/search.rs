//! Walks the index that has a search's order, so that a page costs the same however many approvals there are.

use rusqlite::{Connection, params};

use super::tx::decode;
use crate::{
    store::{
        Stored,
        search::{Cursor, Found, Search, rank},
    },
    text::fold,
};

/// Checks wait for the store, so a search that finds little stops here and offers to go on.
const MOST_ROWS: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;
const MOST_WORDS: usize = 8;

const PENDING: &str = "SELECT rank, position, ?3 IN ('', state) AND ?4 IN (-1, rank) AND ?5 IN ('', agent_name), words
                       FROM approvals INDEXED BY approvals_by_rank
                       WHERE state = 'pending' AND (rank, position) > (?1, ?2) ORDER BY rank, position";
const ENDED: &str =
    "SELECT end_time, position, ?3 IN ('', state) AND ?4 IN (-1, rank) AND ?5 IN ('', agent_name), words
                     FROM approvals INDEXED BY approvals_by_end_time
                     WHERE end_time IS NOT NULL AND (end_time, position) < (?1, ?2)
                     ORDER BY end_time DESC, position DESC";

pub fn find(connection: &Connection, search: &Search) -> Stored<Found> {
    let wanted_rank = search.risk.map_or(-1, rank);
    let (sql, start) = if search.ended { (ENDED, Cursor(i64::MAX, 0)) } else { (PENDING, Cursor(wanted_rank, 0)) };
    let (start, text) = (search.after.unwrap_or(start), fold(&search.text));
    let state = search.state.map(|state| state.to_string()).unwrap_or_default();
    let mut statement = connection.prepare_cached(sql)?;
    let mut bodies = connection.prepare_cached("SELECT body FROM approvals WHERE position = ?")?;
    let mut rows = statement.query(params![start.0, start.1, state, wanted_rank, search.agent])?;
    let (mut approvals, mut last, mut seen, mut bytes) = (Vec::new(), None, 0, 0);
    while let Some(row) = rows.next()? {
        let (place, words): (_, String) = (Cursor(row.get(0)?, row.get(1)?), row.get(3)?);
        if !search.ended && search.risk.is_some() && place.0 > wanted_rank {
            break;
        }
        let fits = row.get(2)? && text.split_whitespace().take(MOST_WORDS).all(|word| words.contains(word));
        if seen == MOST_ROWS || (fits && (approvals.len() >= search.size || bytes > MOST_BYTES)) {
            return Ok(Found { approvals, next: last });
        }
        if fits {
            let body: String = bodies.query_row([place.1], |row| row.get(0))?;
            bytes += body.len();
            approvals.push(decode(&body)?);
        }
        (last, seen) = (Some(place), seen + 1);
    }
    Ok(Found { approvals, next: None })
}
