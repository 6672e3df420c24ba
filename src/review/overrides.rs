//! Sets and removes operators' overrides, and keeps the desk's copy of them current.

use std::{sync::Arc, time::Duration};

use super::{
    Desk, ReviewError,
    error::{check_reason, ensure},
};
use crate::{
    audit::Event,
    call::{Risk, canonical},
    policy::{Override, Target},
    store::{Stored, Tx},
};

const MOST_OVERRIDES: usize = 1000;
/// With the limit above, this keeps a list of them all within one message.
const LARGEST_OVERRIDE: usize = 3000;

pub struct NewOverride {
    pub target: Target,
    pub risk: Option<Risk>,
    pub reason: String,
    pub lifetime: Option<Duration>,
}

/// The overrides to remove.
pub enum Which {
    Id(String),
    Target(Target),
    Requirements,
}

impl Desk {
    /// Replaces the one with the same target.
    pub async fn set_override(self: &Arc<Self>, reviewer: String, new: NewOverride) -> Result<Override, ReviewError> {
        check_reason(&new.reason)?;
        new.target.check().map_err(ReviewError::Invalid)?;
        ensure(
            canonical(&new.target).len() + new.reason.len() <= LARGEST_OVERRIDE,
            &format!("an override's names and reason may be at most {LARGEST_OVERRIDE} bytes long together"),
        )?;
        let audit = self.audit.clone();
        self.change_overrides(move |tx| {
            let (same, others): (Vec<_>, Vec<_>) = tx.overrides()?.into_iter().partition(|it| it.target == new.target);
            // Freezing everything must work when it is needed most.
            if others.len() >= MOST_OVERRIDES && new.target != Target::FreezeEverything {
                return Err(ReviewError::Full(format!("{MOST_OVERRIDES} overrides is the limit; clear some")));
            }
            same.iter().try_for_each(|old| tx.drop_override(&old.id))?;
            let entry = Override {
                id: uuid::Uuid::new_v4().to_string(),
                target: new.target.clone(),
                risk: new.risk,
                reason: new.reason.clone(),
                reviewer: reviewer.clone(),
                create_time: tx.now(),
                expire_time: new.lifetime.map(|lifetime| tx.now() + lifetime),
            };
            tx.save_override(&entry)?;
            audit.record(&Event::overriding("set", &entry, &reviewer))?;
            Ok(entry)
        })
        .await
    }

    /// Says how many it removed.
    pub async fn remove_overrides(self: &Arc<Self>, reviewer: String, which: Which) -> Result<usize, ReviewError> {
        let audit = self.audit.clone();
        self.change_overrides(move |tx| {
            let mut chosen = tx.overrides()?;
            chosen.retain(|entry| match &which {
                Which::Id(id) => entry.id == *id,
                Which::Target(target) => entry.target == *target,
                Which::Requirements => matches!(entry.target, Target::Require { .. }),
            });
            let missing = |what| ReviewError::NotFound(format!("there is no {what}; list the overrides to see theirs"));
            match (&which, chosen.is_empty()) {
                (Which::Id(id), true) => return Err(ReviewError::no_such("override", id)),
                (Which::Target(Target::Require { .. }), true) => {
                    return Err(missing("run-time requirement with exactly this tool and agent"));
                }
                (Which::Target(_), true) => return Err(missing("freeze with exactly this scope")),
                _ => chosen.iter().try_for_each(|entry| tx.drop_override(&entry.id))?,
            }
            chosen.iter().try_for_each(|entry| audit.record(&Event::overriding("removed", entry, &reviewer)))?;
            Ok(chosen.len())
        })
        .await
    }

    async fn change_overrides<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnMut(&mut dyn Tx) -> Result<T, ReviewError> + Send + 'static,
    ) -> Result<T, ReviewError> {
        self.to_the_end(async move |desk| {
            let outcome = desk.store.transact(change).await?;
            desk.copy_overrides().await?;
            Ok(outcome)
        })
        .await
    }

    pub(super) async fn copy_overrides(&self) -> Stored<()> {
        let _copying = self.copying.lock().await;
        let stored = self.store.transact(|tx| tx.overrides()).await?;
        let identity = |entry: &Override| (entry.id.clone(), entry.expire_time);
        if !self.overrides.load().all().map(identity).eq(stored.iter().map(identity)) {
            self.overrides.store(Arc::new(stored.into_iter().collect()));
            self.changes.wake_all();
        }
        Ok(())
    }
}
