//! Puts an edited policy in force, or keeps the last good one.

use std::{
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use super::policy_source::{Load, PolicySource, Seen};
use crate::{audit::Event, clock, review::Desk, text::visible};

const POLL: Duration = Duration::from_millis(500);
/// How long a change must stand still, so that a file is not read while it is being written.
const SETTLE: Duration = Duration::from_millis(700);

pub struct Reloader {
    pub source: PolicySource,
    pub desk: Arc<Desk>,
    pub seen: Seen,
}

impl Reloader {
    /// Runs on a thread of its own, where compiling stalls no check. A message on `hangups` reloads at once.
    pub fn run(mut self, hangups: &Receiver<()>) {
        loop {
            match hangups.recv_timeout(POLL) {
                Ok(()) => self.apply(self.source.load()),
                Err(RecvTimeoutError::Timeout) if self.source.look_again(&self.seen) == self.seen => {}
                Err(RecvTimeoutError::Timeout) => {
                    let load = self.source.load();
                    thread::sleep(SETTLE);
                    if self.source.look_again(&load.seen) == load.seen {
                        self.apply(load);
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn apply(&mut self, load: Load) {
        self.seen = load.seen;
        let problems: Vec<_> = load.problems.sorted().iter().take(20).map(ToString::to_string).collect();
        let error = load.policy.is_none().then(|| problems.join(" | "));
        let policy = load.policy.unwrap_or_else(|| self.desk.policy.load_full());
        let version = policy.version.clone();
        let event = Event::Policy { loaded: error.is_none(), policy_version: &version, error: error.as_deref() };
        if let Err(error) = self.desk.audit.record(&event) {
            tracing::error!("{error}");
        }
        self.desk.policy.store(policy);
        self.desk.metrics.reloaded(error.is_none());
        {
            let mut last_load = self.desk.last_load.lock();
            last_load.time = if error.is_none() { clock::now() } else { last_load.time };
            last_load.error.clone_from(&error);
        }
        self.desk.changes.wake_all();
        if error.is_none() {
            self.desk.changes.announce_all();
        }
        match error {
            Some(error) => {
                tracing::error!("policy reload failed, so version {version} stays in force: {}", visible(&error))
            }
            None => {
                problems.iter().for_each(|warning| tracing::warn!("{}", visible(warning)));
                tracing::info!("policy reloaded, version {version}");
            }
        }
    }
}
