//! Which channels are failing, for the status.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use crate::{
    clock,
    telemetry::{ErrorSource, Metrics},
    text::visible,
    time::Timestamp,
};

#[derive(Clone)]
pub struct FailingChannel {
    pub channel: String,
    pub error: String,
    pub since: Timestamp,
}

pub struct Health {
    /// Its keys come from the policy, which bounds them.
    failing: Mutex<BTreeMap<String, FailingChannel>>,
    metrics: Arc<Metrics>,
}

impl Health {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { failing: Mutex::default(), metrics }
    }

    /// An absent error says that the channel works, or is gone. Only a change is logged.
    pub fn report(&self, channel: &str, error: Option<String>) {
        let mut all = self.failing.lock();
        let before = all.remove(channel);
        self.metrics.failing_channels.set(all.len() + usize::from(error.is_some()));
        let Some(error) = error else {
            if before.is_some() {
                tracing::info!("the channel {} no longer fails", visible(channel));
            }
            return;
        };
        self.metrics.failed(ErrorSource::Channel);
        if before.as_ref().is_none_or(|before| before.error != error) {
            tracing::warn!("the channel {} is failing: {}", visible(channel), visible(&error));
        }
        let since = before.map_or_else(clock::now, |before| before.since);
        all.insert(channel.to_owned(), FailingChannel { channel: channel.to_owned(), error, since });
    }

    pub fn failing(&self) -> Vec<FailingChannel> {
        self.failing.lock().values().cloned().collect()
    }
}
