//! Which channels are failing, for the status.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::{text::visible, time::Timestamp};

#[derive(Clone)]
pub struct Failing {
    pub channel: String,
    pub error: String,
    pub since: Timestamp,
}

/// Its keys come from the policy, which bounds them.
#[derive(Default)]
pub struct Health(Mutex<BTreeMap<String, Failing>>);

impl Health {
    /// No error says that the channel works, or is gone. Only a change is logged.
    pub fn report(&self, channel: &str, error: Option<String>) {
        let mut all = self.0.lock();
        let before = all.remove(channel);
        let Some(error) = error else {
            return before.map_or((), |_| tracing::info!("the channel {} no longer fails", visible(channel)));
        };
        if before.as_ref().is_none_or(|before| before.error != error) {
            tracing::warn!("the channel {} is failing: {}", visible(channel), visible(&error));
        }
        let since = before.map_or_else(Timestamp::now, |before| before.since);
        all.insert(channel.to_owned(), Failing { channel: channel.to_owned(), error, since });
    }

    pub fn failing(&self) -> Vec<Failing> {
        self.0.lock().values().cloned().collect()
    }
}
