//! Tells waiting calls and watching reviewers that an approval has changed. The store holds the truth; this only
//! saves them from polling.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, watch};

use crate::call::Digest;

const MOST_UNREAD: usize = 4096;
/// A request under way takes about so much memory besides its message.
pub const REQUEST_OVERHEAD: usize = 8000;

/// What watchers are told.
#[derive(Clone)]
pub enum Announcement {
    /// The approval with this id has changed.
    Approval(Arc<str>),
    /// The policy or this daemon's roles have changed, so any approval may look different.
    Any,
}

pub struct Notifier {
    waiting: Mutex<Waiting>,
    most_waiting: usize,
    most_bytes: usize,
    watchers: broadcast::Sender<Announcement>,
    /// Each call that sleeps holds a receiver.
    sleepers: watch::Sender<()>,
    sleeper_came: Notify,
}

#[derive(Default)]
struct Waiting {
    count: usize,
    bytes: usize,
    by_call: HashMap<Digest, watch::Sender<()>>,
}

impl Notifier {
    pub fn new(most_waiting: usize, most_bytes: usize) -> Self {
        let (waiting, sleepers, sleeper_came) = Default::default();
        Self {
            waiting,
            most_waiting,
            most_bytes,
            watchers: broadcast::Sender::new(MOST_UNREAD),
            sleepers,
            sleeper_came,
        }
    }

    pub fn announce(&self, id: &str, call: Digest) {
        if let Some(waiters) = self.waiting.lock().by_call.get(&call) {
            waiters.send_replace(());
        }
        let _ = self.watchers.send(Announcement::Approval(id.into()));
    }

    pub fn waiting_calls(&self) -> usize {
        self.sleepers.receiver_count()
    }

    pub async fn until_a_call_sleeps(&self) {
        while self.sleepers.is_closed() {
            self.sleeper_came.notified().await;
        }
    }

    /// A new policy may change who can answer any approval.
    pub fn announce_all(&self) {
        let _ = self.watchers.send(Announcement::Any);
    }

    /// Has every waiting call judged again.
    pub fn wake_all(&self) {
        self.waiting.lock().by_call.values().for_each(|waiters| waiters.send_replace(()));
    }

    /// Receives each change from now on.
    pub fn watch(&self) -> broadcast::Receiver<Announcement> {
        self.watchers.subscribe()
    }

    /// There is no waiter if too many calls wait already, or too large ones. `bytes` is the size of the request.
    pub fn waiter(self: &Arc<Self>, call: Digest, bytes: usize) -> Option<Waiter> {
        let (mut waiting, bytes) = (self.waiting.lock(), bytes + REQUEST_OVERHEAD);
        (waiting.count < self.most_waiting && waiting.bytes + bytes <= self.most_bytes).then(|| {
            waiting.count += 1;
            waiting.bytes += bytes;
            let signal = Some(waiting.by_call.entry(call).or_default().subscribe());
            Waiter { notifier: self.clone(), call, bytes, signal }
        })
    }
}

/// One waiting call's place among the bounded number that may wait.
pub struct Waiter {
    notifier: Arc<Notifier>,
    call: Digest,
    bytes: usize,
    signal: Option<watch::Receiver<()>>,
}

impl Waiter {
    /// Returns at once if there was a change since the last call.
    pub async fn changed(&mut self) {
        let _asleep = self.notifier.sleepers.subscribe();
        self.notifier.sleeper_came.notify_one();
        if let Some(signal) = &mut self.signal {
            let _ = signal.changed().await;
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut waiting = self.notifier.waiting.lock();
        self.signal = None;
        waiting.count -= 1;
        waiting.bytes -= self.bytes;
        if waiting.by_call.get(&self.call).is_some_and(watch::Sender::is_closed) {
            waiting.by_call.remove(&self.call);
        }
    }
}
