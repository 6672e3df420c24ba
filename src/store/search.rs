//! Finding approvals and decisions for a person: the queue by risk, and decisions by time.

use std::{fmt, num::ParseIntError, str::FromStr};

use super::{PAGE_BYTES, Page, Room, Stored, decode};
use crate::{
    call::Risk,
    model::{Approval, Record, overview::Brief},
    policy::Audience,
    time::Timestamp,
};

/// Checks wait for the store, so a search that finds little stops here and offers to go on.
pub(super) const MOST_ROWS: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;

/// A page of the pending approvals, by risk and then by age.
#[derive(Clone, Default)]
pub struct Search {
    pub risk: Option<Risk>,
    /// An empty name stands for any agent.
    pub agent: String,
    /// Each word must occur, in any letter case.
    pub text: String,
    pub after: Option<Cursor>,
    pub size: usize,
    /// As in a `Query`.
    pub audience: Option<Audience>,
}

/// A page of decisions, latest first.
#[derive(Clone, Default)]
pub struct RecordSearch {
    pub start: Timestamp,
    pub end: Option<Timestamp>,
    /// A record must have all of these.
    pub tags: Vec<String>,
    /// As in a `Search`.
    pub text: String,
    pub audience: Option<Audience>,
    pub after: Option<Cursor>,
    pub size: usize,
}

impl RecordSearch {
    pub(super) fn start(&self) -> Cursor {
        self.after.unwrap_or(Cursor(self.end.map_or(i64::MAX, |end| end.0), 0))
    }

    /// Takes each row's position and, if it fits, its body.
    pub(super) fn collect(
        &self,
        rows: impl Iterator<Item = Stored<(Cursor, Option<String>)>>,
    ) -> Stored<Page<Record, Cursor>> {
        let (mut items, mut last, mut bytes) = (Vec::new(), None, 0);
        for (seen, row) in rows.enumerate() {
            let (cursor, body) = row?;
            if seen == MOST_ROWS || (body.is_some() && (items.len() >= self.size || bytes > PAGE_BYTES)) {
                return Ok(Page { items, next: last });
            }
            if let Some(body) = body {
                bytes += body.len();
                items.push(decode(&body)?);
            }
            last = Some(cursor);
        }
        Ok(Page { items, next: None })
    }
}

/// Takes each row's position and, if it may be shown, its brief.
pub(super) fn collect_briefs(
    rows: impl Iterator<Item = Stored<(Cursor, Option<String>)>>,
) -> Stored<Page<(Timestamp, Brief), Cursor>> {
    let mut page = Page { items: Vec::new(), next: None };
    for (seen, row) in rows.enumerate() {
        let (cursor, brief) = row?;
        page.items.extend(brief.as_deref().map(decode).transpose()?.map(|brief| (Timestamp(cursor.0), brief)));
        page.next = (seen + 1 == MOST_ROWS).then_some(cursor);
    }
    Ok(page)
}

/// A row that a database has come to, in the search's order.
pub(super) struct Row<K> {
    pub cursor: Cursor,
    pub key: K,
    pub fits: bool,
}

impl Search {
    pub(super) fn start(&self) -> Cursor {
        self.after.unwrap_or(Cursor(self.rank(), 0))
    }

    /// The rank that is searched for, or -1 for any.
    pub(super) fn rank(&self) -> i64 {
        self.risk.map_or(-1, rank)
    }

    /// `load` gives an approval's body.
    pub(super) fn collect<K>(
        &self,
        rows: impl Iterator<Item = Stored<Row<K>>>,
        mut load: impl FnMut(K) -> Stored<Option<String>>,
    ) -> Stored<Found> {
        let (mut items, mut last, mut room) = (Vec::new(), None, Room::new(MOST_BYTES));
        for (seen, row) in rows.enumerate() {
            let Row { cursor, key, fits } = row?;
            if self.risk.is_some() && cursor.0 > self.rank() {
                break;
            }
            if seen == MOST_ROWS || (fits && items.len() >= self.size) {
                return Ok(Page { items, next: last });
            }
            if fits && let Some(body) = load(key)? {
                if !room.take(&body) {
                    return Ok(Page { items, next: last });
                }
                items.push(decode(&body)?);
            }
            last = Some(cursor);
        }
        Ok(Page { items, next: None })
    }
}

/// A page ends early if its items are large, or if many approvals did not match.
pub type Found = Page<Approval, Cursor>;

/// A position in a search's order.
#[derive(Clone, Copy)]
pub struct Cursor(pub i64, pub i64);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.0, self.1)
    }
}

impl FromStr for Cursor {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let (first, second) = text.split_once('_').unwrap_or_default();
        Ok(Self(first.parse()?, second.parse()?))
    }
}

/// The highest risk has the lowest rank.
pub fn rank(risk: Risk) -> i64 {
    Risk::Critical as i64 - risk as i64
}
