//! What sessions did last, for a reviewer to see beside a request. It is in memory, so that no check waits for it.

use std::{collections::VecDeque, hash::BuildHasher};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    call::{Call, Caller},
    clock,
    detect::{MASK, is_secret_name, mask_sensitive},
    gate::Verdict,
    time::Timestamp,
};

/// Sessions share a shelf by their hash, so that a busy one pushes out the calls of only a few others.
const SHELVES: usize = 128;
const SHELF_LENGTH: usize = 32;
const MOST_SHOWN: usize = 8;
const LONGEST_TEXT: usize = 160;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Earlier {
    pub time: Timestamp,
    pub tool: String,
    /// The start of its arguments.
    pub summary: String,
    pub verdict: Verdict,
}

type Shelf = Mutex<VecDeque<(u64, Earlier)>>;

pub struct Recent {
    hasher: std::hash::RandomState,
    shelves: [Shelf; SHELVES],
}

impl Default for Recent {
    fn default() -> Self {
        Self { hasher: Default::default(), shelves: std::array::from_fn(|_| Shelf::default()) }
    }
}

impl Recent {
    pub fn add(&self, call: &Call, verdict: Verdict) {
        let mut tool = String::new();
        append(&mut tool, &call.name());
        let earlier = Earlier { time: clock::now(), tool, summary: summary(call), verdict };
        if let Some((session, shelf)) = self.shelf(&call.caller) {
            let mut shelf = shelf.lock();
            if shelf.len() == SHELF_LENGTH {
                shelf.pop_front();
            }
            shelf.push_back((session, earlier));
        }
    }

    /// Oldest first, and with secrets masked, since these are stored with another call's approval.
    pub fn of(&self, caller: &Caller) -> Vec<Earlier> {
        let Some((session, shelf)) = self.shelf(caller) else { return vec![] };
        let shelf = shelf.lock();
        let own: Vec<_> = shelf.iter().filter(|(owner, _)| *owner == session).map(|(_, earlier)| earlier).collect();
        let masked = |it: &&Earlier| Earlier { summary: mask_sensitive(&it.summary).into_owned(), ..(*it).clone() };
        own.iter().skip(own.len().saturating_sub(MOST_SHOWN)).map(masked).collect()
    }

    fn shelf(&self, caller: &Caller) -> Option<(u64, &Shelf)> {
        let session = self.hasher.hash_one((&caller.agent, &caller.session));
        Some((session, self.shelves.get(session as usize % SHELVES)?))
    }
}

fn summary(call: &Call) -> String {
    let mut summary = String::with_capacity(LONGEST_TEXT + '…'.len_utf8());
    for (name, value) in &call.arguments {
        let value = match value {
            _ if is_secret_name(name) => MASK,
            Value::String(text) => text,
            Value::Number(number) => number.as_str(),
            Value::Bool(true) => "true",
            Value::Bool(false) => "false",
            Value::Null => "null",
            Value::Array(_) => "[…]",
            Value::Object(_) => "{…}",
        };
        let separator = if summary.is_empty() { "" } else { ", " };
        if ![separator, name, ": ", value].iter().all(|part| append(&mut summary, part)) {
            break;
        }
    }
    summary
}

/// Says whether all of it fitted. What is cut is masked first, since half of a secret cannot be recognised.
fn append(text: &mut String, more: &str) -> bool {
    let room = LONGEST_TEXT.saturating_sub(text.len());
    let more = if more.len() > room { mask_sensitive(more) } else { more.into() };
    let end = more.floor_char_boundary(room);
    text.push_str(more.get(..end).unwrap_or_default());
    text.extend((end < more.len()).then_some('…'));
    end == more.len()
}
