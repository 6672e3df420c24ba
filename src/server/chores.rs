//! What the daemon does once a second. Each chore has a task of its own, so that a long one holds up no other.

use std::{sync::Arc, time::Duration};

use crate::{
    review::{Desk, ReviewError},
    store::Retention,
    telemetry::Trouble,
};

const PAUSE: Duration = Duration::from_secs(1);

pub fn start(desk: &Arc<Desk>, retention: Retention, counts_pending: bool) {
    repeat(desk, move |desk| async move { desk.sweep(retention).await });
    repeat(desk, async |desk| Ok(desk.refresh().await?));
    repeat(desk, async |desk| Ok(desk.follow_the_clock().await?));
    if counts_pending {
        repeat(desk, async |desk| {
            desk.metrics.pending.set(desk.store.transact(|tx| tx.pending()).await?.count);
            Ok(())
        });
    }
}

fn repeat<F>(desk: &Arc<Desk>, chore: impl Fn(Arc<Desk>) -> F + Send + 'static)
where
    F: Future<Output = Result<(), ReviewError>> + Send,
{
    let desk = desk.clone();
    tokio::spawn(async move {
        let mut last_error = None;
        loop {
            let error = chore(desk.clone()).await.err().map(|error| {
                desk.metrics.failed(if let ReviewError::Audit(_) = error { Trouble::Audit } else { Trouble::Store });
                error.to_string()
            });
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::error!("{error}");
            }
            last_error = error;
            tokio::time::sleep(PAUSE).await;
        }
    });
}
