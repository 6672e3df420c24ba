//! Empties the outbox. Each channel has a task of its own, so that a slow one holds up no other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{Failure, Message, PublicUrl, slack, webhook};
use crate::{
    policy::ChannelSettings,
    review::{Approval, Attempt, Delivery, Desk, Role, State},
    store::{Stored, Tx},
};

/// How often retries are looked for.
const POLL: Duration = Duration::from_millis(500);
/// After a failure, however much else is due.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const WEBHOOKS_AT_ONCE: usize = 16;

#[derive(Clone)]
struct Courier {
    desk: Arc<Desk>,
    public_url: Option<PublicUrl>,
    name: Arc<str>,
    channel: ChannelSettings,
}

pub async fn dispatch(desk: Arc<Desk>, public_url: Option<PublicUrl>) {
    let mut changes = desk.changes.watch();
    let mut couriers: HashMap<Arc<str>, (ChannelSettings, JoinHandle<()>)> = HashMap::new();
    loop {
        let policy = desk.policy.load_full();
        let is_ours = |name: &str| desk.leads(Role::Channel(name));
        for (name, (_, task)) in
            couriers.extract_if(|name, (channel, _)| policy.channels.get(name) != Some(channel) || !is_ours(name))
        {
            task.abort();
            desk.health.report(&name, None);
        }
        for (name, channel) in policy.channels.iter().filter(|(name, _)| is_ours(name)) {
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
    async fn run(self) {
        if let Err(error) = self.deliver_all().await {
            self.desk.health.report(&self.name, Some(error.to_string()));
            sleep(SHORTEST_PAUSE).await;
        }
    }

    /// Until nothing is due. A send that hangs takes up one place, and the others go on.
    async fn deliver_all(&self) -> Stored<()> {
        let (mut sends, mut under_way) = (JoinSet::new(), HashMap::new());
        let mut resume_time = Instant::now();
        loop {
            if sends.is_empty() {
                sleep_until(resume_time).await;
            }
            if resume_time <= Instant::now() {
                for (delivery, approval) in self.next_due(under_way.values().cloned().collect()).await? {
                    let (courier, id) = (self.clone(), approval.id.clone());
                    under_way.insert(sends.spawn(async move { courier.deliver(delivery, approval).await }).id(), id);
                }
            }
            let Ok(first) = timeout(POLL, sends.join_next_with_id()).await else { continue };
            let Some(first) = first else { return Ok(()) };
            for sent in [first].into_iter().chain(std::iter::from_fn(|| sends.try_join_next_with_id())) {
                let (task, pause) = sent.unwrap_or_else(|error| (error.id(), Ok(SHORTEST_PAUSE)));
                under_way.remove(&task);
                resume_time = resume_time.max(Instant::now() + pause?);
            }
        }
    }

    /// As many as there are free places, but for the approvals that are under way.
    async fn next_due(&self, under_way: Vec<String>) -> Stored<Vec<(Delivery, Approval)>> {
        let most = match self.channel {
            ChannelSettings::Slack(_) => 1,
            ChannelSettings::Webhook(_) => WEBHOOKS_AT_ONCE,
        };
        let name = self.name.clone();
        self.desk.store.transact(move |tx| due(tx, &name, most, &under_way)).await
    }

    /// Says how long the channel must pause.
    async fn deliver(&self, delivery: Delivery, approval: Approval) -> Stored<Duration> {
        let Some(notice) = delivery.queue.front().cloned() else { return Ok(SHORTEST_PAUSE) };
        let link = self.public_url.as_ref().map(|url| url.request(&approval.id));
        let message = Message { notice: &notice, approval: &approval, receipt: delivery.receipt.as_deref(), link };
        let sent = match &self.channel {
            // With no card to update, nothing is sent, and that says nothing of the channel's health.
            ChannelSettings::Slack(_) if approval.state != State::Pending && message.receipt.is_none() => None,
            ChannelSettings::Slack(settings) => Some(slack::send(settings, &message).await),
            ChannelSettings::Webhook(_) if webhook::event_type(notice.kind).is_none() => None,
            ChannelSettings::Webhook(settings) => Some(webhook::send(settings, &message).await.map(|()| None)),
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

fn due(tx: &mut dyn Tx, channel: &str, most: usize, under_way: &[String]) -> Stored<Vec<(Delivery, Approval)>> {
    let mut due = Vec::new();
    let waiting = tx.due_deliveries(channel, most)?.into_iter().filter(|it| !under_way.contains(&it.approval_id));
    for delivery in waiting.take(most.saturating_sub(under_way.len())) {
        match tx.approval(&delivery.approval_id)? {
            Some(approval) => due.push((delivery, approval)),
            None => tx.drop_delivery(&delivery)?,
        }
    }
    Ok(due)
}
