//! What sessions did last: for a reviewer to see beside a request, and to keep their counts from being dropped as idle.
//! It is in memory, so that no check waits for it.

use std::{
    collections::{HashSet, VecDeque},
    hash::BuildHasher,
};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    call::{Call, Caller, Digest},
    clock,
    detect::{MASK, is_secret_name, mask_sensitive},
    model::{EarlierCall, Verdict},
};

/// Sessions share a bucket by their hash, so that a busy one pushes out the calls of only a few others.
const BUCKETS: usize = 128;
const BUCKET_LENGTH: usize = 32;
const MOST_SHOWN: usize = 8;
const MOST_ACTIVE: usize = 16_384;
const LONGEST_SHOWN: usize = 160;
/// More is kept than is shown, so that most calls need no masking until a reviewer is to see them.
const LONGEST_KEPT: usize = 400;

type Bucket = Mutex<VecDeque<(u64, EarlierCall)>>;

pub struct Recent {
    hasher: std::hash::RandomState,
    buckets: [Bucket; BUCKETS],
    /// The sessions that have called since the store was last told.
    active: Mutex<HashSet<Digest>>,
}

impl Default for Recent {
    fn default() -> Self {
        Self {
            hasher: Default::default(),
            buckets: std::array::from_fn(|_| Bucket::default()),
            active: Mutex::default(),
        }
    }
}

impl Recent {
    pub fn note_activity(&self, sessions: impl Iterator<Item = Digest>) {
        let mut active = self.active.lock();
        if active.len() < MOST_ACTIVE {
            active.extend(sessions);
        }
    }

    pub fn take_active(&self) -> Vec<Digest> {
        self.active.lock().drain().collect()
    }

    pub fn add(&self, call: &Call, verdict: Verdict) {
        let mut tool = String::new();
        append(&mut tool, &call.name(), LONGEST_SHOWN);
        let earlier = EarlierCall { time: clock::now(), tool, summary: summary(call), verdict };
        if let Some((session, bucket)) = self.bucket(&call.caller) {
            let mut bucket = bucket.lock();
            if bucket.len() == BUCKET_LENGTH {
                bucket.pop_front();
            }
            bucket.push_back((session, earlier));
        }
    }

    /// The oldest comes first. Secrets are masked, since these are stored with another call's approval.
    pub fn of(&self, caller: &Caller) -> Vec<EarlierCall> {
        let Some((session, bucket)) = self.bucket(caller) else { return vec![] };
        let bucket = bucket.lock();
        let own: Vec<_> = bucket.iter().filter(|(owner, _)| *owner == session).map(|(_, earlier)| earlier).collect();
        let masked = |earlier: &&EarlierCall| {
            let mut summary = String::new();
            append(&mut summary, &mask_sensitive(&earlier.summary), LONGEST_SHOWN);
            EarlierCall { summary, ..(*earlier).clone() }
        };
        own.iter().skip(own.len().saturating_sub(MOST_SHOWN)).map(masked).collect()
    }

    fn bucket(&self, caller: &Caller) -> Option<(u64, &Bucket)> {
        let session = self.hasher.hash_one((&caller.agent, &caller.session));
        Some((session, self.buckets.get(session as usize % BUCKETS)?))
    }
}

fn summary(call: &Call) -> String {
    let mut summary = String::with_capacity(LONGEST_SHOWN);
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
        if ![separator, name, ": ", value].iter().all(|part| append(&mut summary, part, LONGEST_KEPT)) {
            break;
        }
    }
    summary
}

/// Returns whether all of it fitted. What is cut is masked first, since half of a secret cannot be recognised.
fn append(text: &mut String, more: &str, longest: usize) -> bool {
    let room = longest.saturating_sub(text.len());
    let more = if more.len() > room { mask_sensitive(more) } else { more.into() };
    let end = more.floor_char_boundary(room);
    text.push_str(more.get(..end).unwrap_or_default());
    text.extend((end < more.len()).then_some('…'));
    end == more.len()
}
