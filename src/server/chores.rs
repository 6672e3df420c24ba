//! What the daemon does once a second.

use std::{sync::Arc, time::Duration};

use crate::{
    clock,
    review::{Desk, ReviewError},
    store::Retention,
    telemetry::Trouble,
};

const PAUSE: Duration = Duration::from_secs(1);
const LEAST_JUMP_SECONDS: u64 = 5;

pub async fn sweep(desk: Arc<Desk>, retention: Retention, counts_pending: bool) {
    let mut last_error = None;
    loop {
        let error = desk.sweep(retention).await.err().map(|error| {
            desk.metrics.failed(if let ReviewError::Audit(_) = error { Trouble::Audit } else { Trouble::Store });
            error.to_string()
        });
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::error!("{error}");
        }
        last_error = error;
        if counts_pending && let Ok(backlog) = desk.store.transact(|tx| tx.pending()).await {
            desk.metrics.pending.set(backlog.count);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

pub async fn watch_the_clock() {
    let mut last_offset = 0;
    loop {
        let offset = clock::system().0.saturating_sub(clock::steady().0) / 1000;
        if offset.abs_diff(last_offset) >= LEAST_JUMP_SECONDS {
            let jump = offset - std::mem::replace(&mut last_offset, offset);
            tracing::warn!(
                "the system clock has jumped by {jump:+} s; if it is right now, restart askfirst to follow it"
            );
        }
        tokio::time::sleep(PAUSE).await;
    }
}
