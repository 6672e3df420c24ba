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

    /// A channel's deliveries that are due. With those under way, they are at most `most`.
    pub async fn due_deliveries(
        self: &Arc<Self>,
        channel: Arc<str>,
        most: usize,
        under_way: Vec<String>,
    ) -> Result<Vec<Delivery>, Error> {
        let mut due = self.read(move |tx| tx.due_deliveries(&channel, most)).await?;
        due.retain(|delivery| !under_way.contains(&delivery.approval_id));
        due.truncate(most.saturating_sub(under_way.len()));
        Ok(due)
    }

    /// The approval that a delivery tells of. If it is gone, the delivery is dropped.
    pub async fn approval_to_deliver(self: &Arc<Self>, delivery: Delivery) -> Result<Option<Approval>, Error> {
        self.load_and_commit(move |_, change| {
            let approval = change.tx.approval(&delivery.approval_id)?;
            if approval.is_none() {
                change.tx.drop_delivery(&delivery)?;
            }
            Ok(approval)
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
