//! The outbox: what each channel has yet to be told about an approval. It is stored in the same transaction as the approval,
//! and a channel gets its notices in order.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use serde::{Deserialize, Serialize};

use super::{Approval, State};
use crate::time::Timestamp;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const END_RETRIED_FOR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Requested,
    Escalated,
    /// A vote, an edit or a new quorum has left it pending, or its yes has let nothing run.
    Updated,
    Ended,
}

/// One thing to tell a channel. It shows the approval as that is when it is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    /// The id is the same for every attempt.
    pub id: String,
    pub kind: NoticeKind,
    pub time: Timestamp,
}

/// One approval on one channel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub approval_id: String,
    pub channel: Arc<str>,
    pub queue: VecDeque<Notice>,
    /// What the channel needs to find its message again.
    pub receipt: Option<String>,
    /// The time of the next attempt, if the queue is not empty.
    pub due_time: Option<Timestamp>,
    pub drop_time: Timestamp,
    /// How often the notice at the front has failed.
    failures: u32,
    queued_up_to: Stage,
}

/// How sending a notice went.
pub enum Attempt {
    /// It arrived, and the channel may have given a new receipt.
    Delivered(Option<String>),
    /// It is to be tried again, after at least this long.
    Failed(Duration),
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Stage {
    escalations: usize,
    revision: u32,
    votes: usize,
    has_ended: bool,
    #[serde(default)]
    has_outcome: bool,
    #[serde(default)]
    votes_needed: usize,
}

impl Approval {
    /// Given its stored deliveries, returns those that have news to queue, and one for each channel that has none yet.
    pub fn news(&self, stored: Vec<Delivery>, now: Timestamp) -> Vec<Delivery> {
        let stage = self.stage();
        let mut known: Vec<_> = stored.iter().map(|delivery| delivery.channel.clone()).collect();
        let mut changed: Vec<_> = stored.into_iter().filter(|delivery| delivery.queued_up_to != stage).collect();
        for delivery in &mut changed {
            delivery.advance(self, now);
        }
        for (channel, kind) in self.channels() {
            if !stage.has_ended && !known.contains(channel) {
                known.push(channel.clone());
                changed.push(Delivery::new(self, channel.clone(), kind, now));
            }
        }
        changed
    }

    /// Its channels, each with the first thing that it hears.
    fn channels(&self) -> impl Iterator<Item = (&Arc<str>, NoticeKind)> {
        let own = self.routes.iter().flat_map(|route| &route.channels);
        let escalations = self.routes.iter().filter(|route| route.escalated).flat_map(|route| &route.escalation);
        let added = escalations.flat_map(|escalation| &escalation.channels);
        own.map(|name| (name, NoticeKind::Requested)).chain(added.map(|name| (name, NoticeKind::Escalated)))
    }

    fn stage(&self) -> Stage {
        Stage {
            escalations: self.routes.iter().filter(|route| route.escalated).count(),
            revision: self.revision,
            votes: self.votes_counted(),
            has_ended: self.state != State::Pending,
            has_outcome: self.outcome.is_some(),
            votes_needed: self.votes_needed(),
        }
    }
}

impl Delivery {
    fn new(approval: &Approval, channel: Arc<str>, kind: NoticeKind, now: Timestamp) -> Self {
        Self {
            approval_id: approval.id.clone(),
            channel,
            queue: [Notice::new(kind, now)].into(),
            receipt: None,
            due_time: Some(now),
            drop_time: approval.expire_time() + END_RETRIED_FOR,
            failures: 0,
            queued_up_to: approval.stage(),
        }
    }

    fn advance(&mut self, approval: &Approval, now: Timestamp) {
        let stage = approval.stage();
        if self.queued_up_to.has_ended {
            // The channel has its notice of the yes, and needs another only if nothing ran.
            if approval.stop_reason().is_some() {
                self.queue.push_back(Notice::new(NoticeKind::Updated, now));
                self.due_time = self.due_time.or(Some(now));
            }
            self.queued_up_to = stage;
            return;
        }
        let kind = match stage {
            Stage { has_ended: true, .. } => NoticeKind::Ended,
            Stage { escalations, .. } if escalations > self.queued_up_to.escalations => NoticeKind::Escalated,
            _ => NoticeKind::Updated,
        };
        if stage.has_ended && self.failures > 0 {
            self.queue.clear();
            self.failures = 0;
        }
        // A notice shows the approval as it is when sent, so one of a kind will do. The front one may be on its way.
        if !self.queue.iter().skip(1).any(|notice| notice.kind == kind) {
            self.queue.push_back(Notice::new(kind, now));
        }
        if self.failures == 0 {
            self.due_time = Some(now);
        }
        self.drop_time = if stage.has_ended { now } else { approval.expire_time() } + END_RETRIED_FOR;
        self.queued_up_to = stage;
    }

    /// Notes how sending a notice went. `jitter` is between 0 and 1.
    pub fn note(&mut self, notice: &Notice, attempt: &Attempt, now: Timestamp, jitter: f64) {
        if let Attempt::Delivered(Some(receipt)) = attempt {
            self.receipt = Some(receipt.clone());
        }
        if self.queue.front().is_none_or(|front| front.id != notice.id) {
            return;
        }
        match attempt {
            Attempt::Failed(least) if !self.queued_up_to.has_ended || notice.kind == NoticeKind::Ended => {
                self.due_time = Some(now + retry_pause(self.failures, jitter).max(*least));
                self.failures = self.failures.saturating_add(1);
            }
            _ => {
                self.queue.pop_front();
                self.failures = 0;
                self.due_time = self.queue.front().map(|_| now);
            }
        }
    }

    pub fn is_finished(&self) -> bool {
        self.queue.is_empty() && self.queued_up_to.has_outcome
    }
}

impl Notice {
    fn new(kind: NoticeKind, time: Timestamp) -> Self {
        Self { id: format!("msg_{}", uuid::Uuid::new_v4().simple()), kind, time }
    }
}

/// About 1, 2, 4 … seconds and at most a minute, by the number of earlier failures. `jitter` is between 0 and 1.
pub fn retry_pause(failures: u32, jitter: f64) -> Duration {
    let pauses = ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_delay(LONGEST_RETRY).with_max_times(8);
    pauses.build().nth(failures as usize).unwrap_or(LONGEST_RETRY).mul_f64(1.0 - jitter / 4.0)
}
