//! What each channel has yet to be told about an approval. It is written with the approval, in one transaction.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Approval, State};
use crate::{
    store::{Stored, Tx},
    time::Timestamp,
};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// How long the news of an end is retried.
const AFTERMATH: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Requested,
    Escalated,
    /// A vote or an edit that leaves it pending.
    Updated,
    Ended,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    /// The same for every attempt.
    pub id: String,
    pub kind: NoticeKind,
    pub time: Timestamp,
}

/// One approval on one channel. This is also its stored form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub approval_id: String,
    pub channel: Arc<str>,
    pub queue: VecDeque<Notice>,
    /// What the channel needs to find its message again.
    pub receipt: Option<String>,
    /// Nothing while the queue is empty.
    pub due_time: Option<Timestamp>,
    pub drop_time: Timestamp,
    /// Of the notice at the front.
    failures: u32,
    queued_up_to: Stage,
}

pub enum Attempt {
    /// With the new receipt, if there is one.
    Delivered(Option<String>),
    /// With the least time to wait.
    Failed(Duration),
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Stage {
    escalations: usize,
    revision: u32,
    votes: usize,
    has_ended: bool,
}

impl Approval {
    /// Stores it, and queues the news for its channels.
    pub fn save(&self, tx: &mut dyn Tx) -> Stored<()> {
        tx.write_approval(self)?;
        let (stage, now) = (self.stage(), tx.now());
        let mut deliveries = tx.deliveries_of(&self.id)?;
        for delivery in deliveries.iter_mut().filter(|delivery| delivery.queued_up_to != stage) {
            delivery.advance(self, now);
            tx.save_delivery(delivery)?;
        }
        for (channel, kind) in self.channels().filter(|_| !stage.has_ended) {
            if deliveries.iter().all(|delivery| delivery.channel != *channel) {
                tx.save_delivery(deliveries.push_mut(Delivery::new(self, channel.clone(), kind, now)))?;
            }
        }
        Ok(())
    }

    /// Each with the first thing that it hears.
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
            votes: self.votes.len(),
            has_ended: self.state != State::Pending,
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
            drop_time: approval.expire_time() + AFTERMATH,
            failures: 0,
            queued_up_to: approval.stage(),
        }
    }

    fn advance(&mut self, approval: &Approval, now: Timestamp) {
        let stage = approval.stage();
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
        self.drop_time = if stage.has_ended { now } else { approval.expire_time() } + AFTERMATH;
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
                let backoff = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.failures)).min(LONGEST_RETRY);
                self.failures = self.failures.saturating_add(1);
                self.due_time = Some(now + backoff.mul_f64(1.0 - jitter / 4.0).max(*least));
            }
            _ => {
                self.queue.pop_front();
                self.failures = 0;
                self.due_time = self.queue.front().map(|_| now);
            }
        }
    }

    pub fn is_finished(&self) -> bool {
        self.queue.is_empty() && self.queued_up_to.has_ended
    }
}

impl Notice {
    fn new(kind: NoticeKind, time: Timestamp) -> Self {
        Self { id: format!("msg_{}", uuid::Uuid::new_v4().simple()), kind, time }
    }
}
