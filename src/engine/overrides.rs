//! Sets and removes operators' overrides, and keeps the engine's copy of them current.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{
    Engine, Error,
    commit::Change,
    error::{check_reason, ensure},
};
use crate::{
    call::{Risk, canonical},
    model::{Principal, line::Line},
    policy::{Override, Target},
    store::Query,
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

impl Engine {
    pub fn overrides(&self, principal: &Principal) -> Result<Vec<Override>, Error> {
        self.admit_admin(principal)?;
        Ok(self.overrides.load().all().cloned().collect())
    }

    /// Sets an override in place of the one with the same target, and keeps the later end. A freeze cancels the approvals that it covers.
    pub async fn set_override(self: &Arc<Self>, principal: &Principal, new: NewOverride) -> Result<Override, Error> {
        let operator = self.admit_admin(principal)?;
        check_reason(&new.reason)?;
        new.target.check().map_err(Error::Invalid)?;
        ensure(
            canonical(&new.target).len() + new.reason.len() <= LARGEST_OVERRIDE,
            &format!("an override's names and reason may be at most {LARGEST_OVERRIDE} bytes long together"),
        )?;
        let engine = self.clone();
        // This has a task of its own, since an override must take hold even if its operator hangs up.
        let task = tokio::spawn(async move {
            let entry = engine.commit(move |_, change| set(change, &operator, &new)).await?;
            engine.copy_overrides().await?;
            engine.cancel_frozen(&entry.target).await?;
            Ok(entry)
        });
        task.await.map_err(|_| Error::Internal)?
    }

    /// Returns how many overrides it removed.
    pub async fn remove_overrides(self: &Arc<Self>, principal: &Principal, which: Which) -> Result<usize, Error> {
        let operator = self.admit_admin(principal)?;
        // A crash may have cut the freeze's work short, and another daemon may have opened an approval before it knew.
        self.copy_overrides().await?;
        for entry in self.overrides.load_full().all().filter(|entry| which.picks(entry)) {
            self.cancel_frozen(&entry.target).await?;
        }
        let count = self.commit(move |_, change| remove(change, &operator, &which)).await?;
        self.copy_overrides().await?;
        Ok(count)
    }

    async fn cancel_frozen(self: &Arc<Self>, target: &Target) -> Result<(), Error> {
        let (agent, session) = match target.clone() {
            Target::Require { .. } => return Ok(()),
            Target::FreezeEverything => Default::default(),
            Target::FreezeAgent { agent } => (agent, String::new()),
            Target::FreezeSession { agent, session } => (agent, session),
        };
        let trimmed = (agent.trim().to_owned(), session.trim().to_owned());
        for (agent, session) in BTreeSet::from([trimmed, (agent, session)]) {
            self.revisit_open_approvals(Query { agent, session, ..Query::default() }).await?;
        }
        Ok(())
    }

    pub(super) async fn copy_overrides(&self) -> Result<(), Error> {
        let _copying = self.copying.lock().await;
        let stored = self.store.poll(|tx| tx.overrides()).await?;
        let identity = |entry: &Override| (entry.id.clone(), entry.expire_time);
        if !self.overrides.load().all().map(identity).eq(stored.iter().map(identity)) {
            self.overrides.store(Arc::new(stored.into_iter().collect()));
            self.notifier.wake_all();
        }
        Ok(())
    }
}

impl Which {
    fn picks(&self, entry: &Override) -> bool {
        match self {
            Self::Id(id) => entry.id == *id,
            Self::Target(target) => entry.target == *target,
            Self::Requirements => matches!(entry.target, Target::Require { .. }),
        }
    }
}

fn set(change: &mut Change, operator: &str, new: &NewOverride) -> Result<Override, Error> {
    let (same, others): (Vec<_>, Vec<_>) = change.tx.overrides()?.into_iter().partition(|it| it.target == new.target);
    // Freezing everything must work when it is needed most.
    if others.len() >= MOST_OVERRIDES && new.target != Target::FreezeEverything {
        return Err(Error::Full(format!("{MOST_OVERRIDES} overrides is the limit; clear some")));
    }
    same.iter().try_for_each(|old| change.tx.drop_override(&old.id))?;
    let end = new.lifetime.map(|lifetime| change.now() + lifetime);
    let entry = Override {
        id: uuid::Uuid::new_v4().to_string(),
        target: new.target.clone(),
        risk: new.risk,
        reason: new.reason.clone(),
        reviewer: operator.to_owned(),
        create_time: change.now(),
        expire_time: same.iter().fold(end, |end, old| Some(end?.max(old.expire_time?))),
    };
    change.tx.save_override(&entry)?;
    change.log(Line::overriding("set", &entry, operator))?;
    Ok(entry)
}

fn remove(change: &mut Change, operator: &str, which: &Which) -> Result<usize, Error> {
    let mut chosen = change.tx.overrides()?;
    chosen.retain(|entry| which.picks(entry));
    for entry in &chosen {
        change.tx.drop_override(&entry.id)?;
        change.log(Line::overriding("removed", entry, operator))?;
    }
    let missing = |what| Error::NotFound(format!("there is no {what}; list the overrides to see theirs"));
    match which {
        _ if !chosen.is_empty() => Ok(chosen.len()),
        Which::Requirements => Ok(0),
        Which::Id(id) => Err(Error::no_such("override", id)),
        Which::Target(Target::Require { .. }) => Err(missing("run-time requirement with exactly this tool and agent")),
        Which::Target(_) => Err(missing("freeze with exactly this scope")),
    }
}
