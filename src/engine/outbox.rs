//! What the dispatcher needs in order to empty the outbox.

use std::sync::Arc;

use tokio::sync::broadcast::Receiver;

use super::{Announcement, Engine, Error};
use crate::model::{Approval, Attempt, Delivery, Notice};

impl Engine {
    /// Receives each announcement from now on. They hold nothing but ids.
    pub fn announcements(&self) -> Receiver<Announcement> {
        self.notifier.watch()
    }

    /// A channel's deliveries that are due, each with its approval. With those under way, they are at most `most`.
    pub async fn due_deliveries(
        self: &Arc<Self>,
        channel: Arc<str>,
        most: usize,
        under_way: Vec<String>,
    ) -> Result<Vec<(Delivery, Approval)>, Error> {
        self.commit(move |_, change| {
            let mut waiting = change.tx.due_deliveries(&channel, most)?;
            waiting.retain(|delivery| !under_way.contains(&delivery.approval_id));
            let mut due = Vec::new();
            for delivery in waiting.into_iter().take(most.saturating_sub(under_way.len())) {
                match change.tx.approval(&delivery.approval_id)? {
                    Some(approval) => due.push((delivery, approval)),
                    None => change.tx.drop_delivery(&delivery)?,
                }
            }
            Ok(due)
        })
        .await
    }

    pub async fn note_attempt(self: &Arc<Self>, sent: Delivery, notice: Notice, attempt: Attempt) -> Result<(), Error> {
        self.commit(move |_, change| {
            // It is read again, since the approval may have moved on meanwhile.
            let mut all = change.tx.deliveries_of(&sent.approval_id)?.into_iter();
            let Some(mut delivery) = all.find(|delivery| delivery.channel == sent.channel) else { return Ok(()) };
            delivery.note(&notice, &attempt, change.now(), fastrand::f64());
            Ok(change.save_delivery(&delivery)?)
        })
        .await
    }
}
