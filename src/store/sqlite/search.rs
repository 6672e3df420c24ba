//! Walks the index that has a search's order, so that a page costs the same however many approvals there are.

use rusqlite::{Connection, params};

use crate::{
    policy::Audience,
    store::{
        Stored, encode,
        search::{Cursor, Found, Row, Search},
        words,
    },
};

pub fn find(connection: &Connection, search: &Search) -> Stored<Found> {
    let sql = format!(
        "SELECT rank, position, ?3 IN (-1, rank) AND ?4 IN ('', agent_name) AND {}, words
         FROM approvals INDEXED BY approvals_by_rank
         WHERE state = 'pending' AND (rank, position) > (?1, ?2) ORDER BY rank, position",
        is_shown("?5")
    );
    let (Cursor(rank, position), wanted) = (search.start(), words::wanted(&search.text));
    let mut statement = connection.prepare_cached(&sql)?;
    let mut bodies = connection.prepare_cached("SELECT body FROM approvals WHERE position = ?")?;
    let values = params![rank, position, search.rank(), search.agent, keys(&search.audience)?];
    let rows = statement.query_and_then(values, |row| {
        let (cursor, words): (_, String) = (Cursor(row.get(0)?, row.get(1)?), row.get(3)?);
        Ok(Row { cursor, key: cursor.1, fits: row.get(2)? && wanted.iter().all(|word| words.contains(word)) })
    })?;
    search.collect(rows, |position| Ok(Some(bodies.query_row([position], |row| row.get(0))?)))
}

/// SQL that holds for a row which the keys in this parameter may be shown.
pub fn is_shown(keys: &str) -> String {
    format!(
        "({keys} IS NULL OR audience IS NULL
          OR EXISTS (SELECT 1 FROM json_each(audience) WHERE value IN (SELECT value FROM json_each({keys}))))"
    )
}

pub fn keys(audience: &Option<Audience>) -> Stored<Option<String>> {
    audience.as_ref().map(encode).transpose()
}
