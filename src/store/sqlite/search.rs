//! Walks the index that has a search's order, so that a page costs the same however many approvals there are.

use rusqlite::{Connection, params};

use crate::store::{
    Stored, decode,
    search::{Cursor, Found, Row, Search},
};

const PENDING: &str = "SELECT rank, position, ?3 IN ('', state) AND ?4 IN (-1, rank) AND ?5 IN ('', agent_name), words
                       FROM approvals INDEXED BY approvals_by_rank
                       WHERE state = 'pending' AND (rank, position) > (?1, ?2) ORDER BY rank, position";
const ENDED: &str =
    "SELECT end_time, position, ?3 IN ('', state) AND ?4 IN (-1, rank) AND ?5 IN ('', agent_name), words
                     FROM approvals INDEXED BY approvals_by_end_time
                     WHERE end_time IS NOT NULL AND (end_time, position) < (?1, ?2)
                     ORDER BY end_time DESC, position DESC";

pub fn find(connection: &Connection, search: &Search) -> Stored<Found> {
    let (Cursor(key, position), wanted) = (search.start(), search.words());
    let mut statement = connection.prepare_cached(if search.ended { ENDED } else { PENDING })?;
    let mut bodies = connection.prepare_cached("SELECT body FROM approvals WHERE position = ?")?;
    let values = params![key, position, search.state_name(), search.rank(), search.agent];
    let rows = statement.query_and_then(values, |row| {
        let (cursor, words): (_, String) = (Cursor(row.get(0)?, row.get(1)?), row.get(3)?);
        Ok(Row { cursor, key: cursor.1, fits: row.get(2)? && wanted.iter().all(|word| words.contains(word)) })
    })?;
    search.collect(rows, |position| {
        let body: String = bodies.query_row([position], |row| row.get(0))?;
        Ok(Some((decode(&body)?, body.len())))
    })
}
