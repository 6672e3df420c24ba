//! Empties the outbox. Each channel has a task of its own, so that a slow one holds up no other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep, sleep_until, timeout},
};
use url::Url;

use super::{Failure, Message, Sending, channel_for};
use crate::{
    engine::{Engine, Error, Role, keeping_turn},
    model::{Approval, Attempt, Delivery, Notice, line::LoggedSubject, view::View},
    policy::ChannelSettings,
};

/// How often retries are looked for.
const POLL: Duration = Duration::from_millis(500);
/// A channel pauses this long after a failure, however much else is due.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Clone)]
struct Sender {
    engine: Arc<Engine>,
    public_url: Option<Url>,
    name: Arc<str>,
    channel: ChannelSettings,
}

pub async fn dispatch(engine: Arc<Engine>, public_url: Option<Url>) {
    let mut changes = engine.announcements();
    let mut senders: HashMap<Arc<str>, (ChannelSettings, JoinHandle<()>)> = HashMap::new();
    loop {
        let policy = engine.active_policy().policy;
        let is_ours = |name: &str| engine.leads(Role::Channel(name));
        for (name, (_, task)) in
            senders.extract_if(|name, (channel, _)| policy.channels.get(name) != Some(channel) || !is_ours(name))
        {
            task.abort();
            engine.health.report(&name, None);
        }
        for (name, channel) in policy.channels.iter().filter(|(name, _)| is_ours(name)) {
            if senders.get(name).is_none_or(|(_, task)| task.is_finished()) {
                let (engine, public_url) = (engine.clone(), public_url.clone());
                let sender = Sender { engine, public_url, name: name.clone(), channel: channel.clone() };
                senders.insert(name.clone(), (channel.clone(), tokio::spawn(sender.run())));
            }
        }
        drop(policy);
        let _ = timeout(POLL, changes.recv()).await;
    }
}

impl Sender {
    async fn run(self) {
        if let Err(error) = self.deliver_all().await {
            self.engine.health.report(&self.name, Some(error.to_string()));
            sleep(SHORTEST_PAUSE).await;
        }
    }

    /// Sends until nothing is due. A send that hangs takes up one place, and the others go on.
    async fn deliver_all(&self) -> Result<(), Error> {
        let (mut sends, mut under_way) = (JoinSet::new(), HashMap::new());
        let mut resume_time = Instant::now();
        loop {
            if sends.is_empty() {
                sleep_until(resume_time).await;
            }
            if resume_time <= Instant::now() {
                let (most, ids) = (channel_for(&self.channel).most_at_once(), under_way.values().cloned().collect());
                for delivery in self.engine.due_deliveries(self.name.clone(), most, ids).await? {
                    let (sender, id) = (self.clone(), delivery.approval_id.clone());
                    under_way.insert(sends.spawn(async move { sender.deliver(delivery).await }).id(), id);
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

    /// Returns how long the channel must pause.
    async fn deliver(&self, delivery: Delivery) -> Result<Duration, Error> {
        let Some(notice) = delivery.queue.front().cloned() else { return Ok(SHORTEST_PAUSE) };
        let prepared = keeping_turn(async {
            let approval = self.engine.approval_to_deliver(delivery.clone()).await;
            approval.map(|found| found.map(|approval| self.prepare(approval, &notice, delivery.receipt.as_deref())))
        });
        let Some(sending) = prepared.await? else { return Ok(Duration::ZERO) };
        let attempt = match sending {
            Some(sending) => self.send(sending).await,
            None => Attempt::Abandoned,
        };
        let pause = if let Attempt::Failed(pause) = attempt { pause } else { Duration::ZERO };
        self.engine.note_attempt(delivery, notice, attempt).await.map(|()| pause)
    }

    /// This takes the approval, which may be large, so that it is not held while the channel is waited for.
    fn prepare(&self, approval: Approval, notice: &Notice, receipt: Option<&str>) -> Option<Sending<'_>> {
        let link = self.public_url.as_ref().map(|url| format!("{url}requests/{}", approval.id));
        let running = approval.running_subject();
        let (view, subject) = (View::masked(&approval), LoggedSubject::new(&running, false));
        channel_for(&self.channel).prepare(&Message { notice, view, subject, receipt, link })
    }

    async fn send(&self, sending: Sending<'_>) -> Attempt {
        let (attempt, error) = match sending.await {
            Ok(receipt) => (Attempt::Delivered(receipt), None),
            Err(Failure::Retry { why, after }) => {
                (Attempt::Failed(after.unwrap_or_default().clamp(SHORTEST_PAUSE, LONGEST_PAUSE)), Some(why))
            }
            Err(Failure::GiveUp(why)) => (Attempt::Abandoned, Some(why)),
        };
        self.engine.health.report(&self.name, error);
        attempt
    }
}
