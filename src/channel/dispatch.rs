//! Empties the outbox. Each channel has a task of its own, so that a slow one holds up no other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};

use super::{Failure, Message, PublicUrl, webhook};
use crate::{
    policy::Channel,
    review::{Approval, Attempt, Delivery, Desk},
    store::{Stored, Tx},
};

/// How often retries are looked for.
const POLL: Duration = Duration::from_millis(500);
/// Between rounds in which nothing got through, however much is due.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const WEBHOOKS_AT_ONCE: usize = 16;

#[derive(Clone)]
struct Courier {
    desk: Arc<Desk>,
    public_url: Option<PublicUrl>,
    name: Arc<str>,
    channel: Channel,
}

pub async fn dispatch(desk: Arc<Desk>, public_url: Option<PublicUrl>) {
    let mut changes = desk.changes.watch();
    let mut couriers: HashMap<Arc<str>, (Channel, JoinHandle<()>)> = HashMap::new();
    loop {
        let policy = desk.policy.load_full();
        for (name, (_, task)) in couriers.extract_if(|name, (channel, _)| policy.channels.get(name) != Some(channel)) {
            task.abort();
            desk.health.report(&name, None);
        }
        for (name, channel) in &policy.channels {
            if couriers.get(name).is_none_or(|(_, task)| task.is_finished()) {
                let (desk, public_url) = (desk.clone(), public_url.clone());
                let courier = Courier { desk, public_url, name: name.clone(), channel: channel.clone() };
                couriers.insert(name.clone(), (channel.clone(), tokio::spawn(courier.run())));
            }
        }
        drop(policy);
        let _ = timeout(POLL, changes.recv()).await;
    }
}

impl Courier {
    /// Until nothing is due.
    async fn run(self) {
        loop {
            match self.round().await {
                Ok(Some(pause)) => sleep(pause).await,
                Ok(None) => return,
                Err(error) => {
                    self.desk.health.report(&self.name, Some(error.to_string()));
                    return sleep(SHORTEST_PAUSE).await;
                }
            }
        }
    }

    /// Says how long to pause, or nothing if nothing was due.
    async fn round(&self) -> Stored<Option<Duration>> {
        let most = match self.channel {
            Channel::Webhook(_) => WEBHOOKS_AT_ONCE,
        };
        let name = self.name.clone();
        let due = self.desk.store.transact(move |tx| due(tx, &name, most)).await?;
        let pauses = join_all(due.into_iter().map(|(delivery, approval)| self.deliver(delivery, approval))).await;
        Ok(pauses.into_iter().collect::<Stored<Vec<_>>>()?.into_iter().max())
    }

    async fn deliver(&self, delivery: Delivery, approval: Approval) -> Stored<Duration> {
        let Some(notice) = delivery.queue.front().cloned() else { return Ok(SHORTEST_PAUSE) };
        let link = self.public_url.as_ref().map(|url| url.request(&approval.id));
        let message = Message { notice: &notice, approval: &approval, link };
        let sent = match &self.channel {
            Channel::Webhook(_) if webhook::event_type(notice.kind).is_none() => None,
            Channel::Webhook(settings) => Some(webhook::send(settings, &message).await.map(|()| None)),
        };
        let report = |error| self.desk.health.report(&self.name, error);
        let attempt = match sent {
            None => Attempt::Abandoned,
            Some(Ok(receipt)) => {
                report(None);
                Attempt::Delivered(receipt)
            }
            Some(Err(Failure::Retry { why, after })) => {
                report(Some(why));
                Attempt::Failed(after.unwrap_or_default().clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
            }
            Some(Err(Failure::GiveUp(why))) => {
                report(Some(why));
                Attempt::Abandoned
            }
        };
        let pause = if let Attempt::Failed(pause) = attempt { pause } else { Duration::ZERO };
        let note = move |tx: &mut dyn Tx| {
            // Read again, since the approval may have moved on meanwhile.
            let current =
                tx.deliveries_of(&delivery.approval_id)?.into_iter().find(|it| it.channel == delivery.channel);
            let Some(mut current) = current else { return Ok(()) };
            current.note(&notice, &attempt, tx.now(), fastrand::f64());
            if current.is_finished() { tx.drop_delivery(&current) } else { tx.save_delivery(&current) }
        };
        self.desk.store.transact(note).await.map(|()| pause)
    }
}

fn due(tx: &mut dyn Tx, channel: &str, most: usize) -> Stored<Vec<(Delivery, Approval)>> {
    let mut due = Vec::new();
    for delivery in tx.due_deliveries(channel, most)? {
        match tx.approval(&delivery.approval_id)? {
            Some(approval) => due.push((delivery, approval)),
            None => tx.drop_delivery(&delivery)?,
        }
    }
    Ok(due)
}
