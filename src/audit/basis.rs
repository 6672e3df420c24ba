//! What bore on a judgement besides the policy and the subject, so that it can be made again.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::{call::Risk, gate::Judged, policy::Target, time::Timestamp};

#[derive(Serialize)]
pub struct Basis<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    settled: Option<Moment>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<Bearing>,
    /// Guards have masked some of the logged arguments.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    redacted: bool,
    #[serde(skip)]
    pub(super) policy_version: &'a str,
}

/// An operator's override that concerned a subject.
#[derive(Serialize, Deserialize)]
pub struct Bearing {
    pub target: Target,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<Risk>,
}

/// When the store weighed a subject. Concurrent checks are logged in another order than they are counted in.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Moment {
    /// The `seq` of the last line by then.
    pub after: u64,
    /// Orders those with the same `after`. Never 0.
    pub turn: u64,
    pub unix_ms: Timestamp,
}

pub struct Turns {
    last_seq: AtomicU64,
    next: AtomicU64,
}

impl<'a> Basis<'a> {
    pub fn of(Judged { subject, active, judgement }: &'a Judged, settled: Option<Moment>) -> Self {
        let overrides = active.overrides.concerning(subject).into_iter();
        Self {
            settled,
            overrides: overrides.map(|entry| Bearing { target: entry.target.clone(), risk: entry.risk }).collect(),
            redacted: judgement.with_steps().any(|it| it.redacted.is_some()),
            policy_version: &active.policy.version,
        }
    }
}

impl Turns {
    pub fn after(seq: u64) -> Self {
        Self { last_seq: seq.into(), next: 1.into() }
    }

    pub fn written(&self, seq: u64) {
        self.last_seq.store(seq, Relaxed);
    }

    pub fn take(&self, unix_ms: Timestamp) -> Moment {
        Moment { after: self.last_seq.load(Relaxed), turn: self.next.fetch_add(1, Relaxed), unix_ms }
    }
}
