//! What the engine does once a second. Each chore has a task of its own, so that a long one holds up no other.

use std::{sync::Arc, time::Duration};

use super::{Engine, Error, Role, limits};
use crate::{clock, store::Tx};

const PAUSE: Duration = Duration::from_secs(1);

impl Engine {
    pub fn start_chores(self: &Arc<Self>) {
        self.repeat(async |engine| engine.sweep().await);
        self.repeat(async |engine| engine.recover_lines(false).await);
        self.repeat(async |engine| engine.refresh().await);
        self.repeat(async |engine| engine.save_records().await);
        self.repeat(async |engine| engine.trim_records().await);
        self.repeat(async |engine| engine.drop_removed_sign_ins().await);
        self.repeat(async |engine| engine.follow_the_clock().await);
        // A thousand sidecars would all count and reroute the same approvals.
        if self.settings.owner.is_some() || !self.store.is_shared {
            tokio::spawn(self.clone().follow_the_policy());
            let engine = self.clone();
            tokio::spawn(async move {
                while engine.record_old_approvals().await.is_err() {
                    tokio::time::sleep(PAUSE).await;
                }
            });
            if self.metrics.are_read() {
                self.repeat(async |engine| engine.count_pending().await);
            }
        }
        if self.store.is_shared {
            tokio::spawn(self.stopping.clone().run_until_cancelled_owned(self.clone().keep_in_step()));
        }
    }

    fn repeat<F>(self: &Arc<Self>, chore: impl Fn(Arc<Self>) -> F + Send + 'static)
    where
        F: Future<Output = Result<(), Error>> + Send,
    {
        let engine = self.clone();
        tokio::spawn(async move {
            let mut last_error = None;
            loop {
                let error = chore(engine.clone()).await.inspect_err(|error| engine.count_failure(error)).err();
                let error = error.map(|error| error.to_string());
                if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                    tracing::error!("{error}");
                }
                last_error = error;
                tokio::time::sleep(PAUSE).await;
            }
        });
    }

    /// Escalates and ends the approvals whose time has come, and drops what is past its retention.
    pub(super) async fn sweep(self: &Arc<Self>) -> Result<(), Error> {
        let mut is_busy = true;
        while is_busy && self.leads(Role::Sweeping) {
            // Purging has a commit of its own, because it makes room and must work while the log has none.
            let purged = self.commit(|engine, change| {
                limits::keep_lengthened(change.tx, &engine.policy.load())?;
                Ok(change.tx.purge(engine.settings.retention)?)
            });
            let due = self.load_and_commit(|_, change| {
                let due = change.tx.due_approvals()?;
                let count = due.len();
                for mut approval in due {
                    let was = approval.state;
                    approval.catch_up(change.now());
                    change.update(&approval, was)?;
                }
                Ok(count)
            });
            let (due, purged) = (due.await, purged.await);
            is_busy = due? + purged? > 0;
        }
        Ok(())
    }

    /// Takes in the overrides that have ended or were set elsewhere, and tells the store which sessions are in use.
    async fn refresh(self: &Arc<Self>) -> Result<(), Error> {
        self.copy_overrides().await?;
        let active = self.recent.take_active();
        if active.is_empty() {
            Ok(())
        } else {
            self.commit(move |_, change| Ok(change.tx.touch_sessions(&active)?)).await
        }
    }

    async fn count_pending(&self) -> Result<(), Error> {
        self.metrics.waiting.set(self.notifier.waiting_calls() as u64);
        self.metrics.pending.set(self.read(|tx| tx.pending()).await?.count);
        Ok(())
    }

    async fn follow_the_clock(&self) -> Result<(), Error> {
        // The clock moves inside the transaction, so that no other sees the new time with the old deadlines.
        let follow = |tx: &mut dyn Tx| -> Result<_, Error> {
            let Some(jump) = clock::jump() else { return Ok(None) };
            tx.move_deadlines(jump)?;
            clock::follow(jump);
            Ok(Some(jump))
        };
        if clock::jump().is_some()
            && let Some(jump) = self.store.transact(follow, |jump| jump).await?
        {
            tracing::warn!("the system clock has jumped by {:+} s", jump / 1000);
        }
        Ok(())
    }
}
