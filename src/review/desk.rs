//! What reviewers can do, whichever channel they come by.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::{
    Approval, Ballot, Changes, Grant, Health, Recent, ReviewError, Terms,
    ballot::Casting,
    fleet::{Role, Roles},
};
use crate::{
    audit::{Audit, AuditError, Event},
    call::{Call, Caller, Digest},
    clock, history,
    policy::{ActivePolicy, Overrides, Policy},
    store::{Page, Query, Retention, Store, StoreError, Stored, Tx},
    telemetry::Metrics,
    text::quoted,
    time::Timestamp,
};

const MOST_GRANTS: u64 = 100_000;
const MOST_ACTIVE: usize = 16_384;

#[derive(Clone, Copy)]
pub struct JsonLimits {
    pub depth: usize,
    pub bytes: usize,
}

#[derive(Clone)]
pub struct LastLoad {
    /// When the policy in force was loaded.
    pub time: Timestamp,
    /// Why the last reload failed, if it did.
    pub error: Option<String>,
}

pub struct Desk {
    pub store: Store,
    pub audit: Arc<Audit>,
    pub changes: Changes,
    pub limits: JsonLimits,
    pub policy: ArcSwap<Policy>,
    pub last_load: Mutex<LastLoad>,
    pub health: Health,
    pub metrics: Arc<Metrics>,
    pub recent: Recent,
    pub(super) roles: Roles,
    /// Sessions that have called since the last sweep, unknown to the store.
    active: Mutex<HashSet<Digest>>,
    /// A copy of those in the store, so that no check has to wait for it. Only the store's clock ends one.
    pub(super) overrides: ArcSwap<Overrides>,
    /// Held while the copy is made, so that an older reading never replaces a newer one.
    pub(super) copying: tokio::sync::Mutex<()>,
}

impl Desk {
    pub async fn open(
        store: Store,
        audit: Audit,
        changes: Changes,
        limits: JsonLimits,
        policy: Arc<Policy>,
        metrics: Arc<Metrics>,
    ) -> Stored<Self> {
        let (audit, policy) = (audit.into(), policy.into());
        let last_load = LastLoad { time: clock::now(), error: None }.into();
        let (recent, roles, active, overrides, copying) = Default::default();
        let desk = Self {
            store,
            audit,
            changes,
            limits,
            policy,
            last_load,
            health: Health::new(metrics.clone()),
            metrics,
            recent,
            roles,
            active,
            overrides,
            copying,
        };
        desk.copy_overrides().await?;
        Ok(desk)
    }

    /// What is in force now.
    pub fn active_policy(&self) -> ActivePolicy {
        ActivePolicy::new(self.policy.load_full(), self.overrides.load_full())
    }

    pub async fn approval(&self, id: String) -> Result<Approval, ReviewError> {
        self.store.transact(move |tx| stored_approval(tx, &id)).await
    }

    pub async fn approvals(&self, query: Query) -> Stored<Page<Approval>> {
        self.store.transact(move |tx| tx.list_approvals(&query)).await
    }

    /// After an error the approval is as it was.
    pub async fn resolve(self: &Arc<Self>, reviewer: String, ballot: Ballot) -> Result<Approval, ReviewError> {
        let desk = self.clone();
        let vote = move |tx: &mut dyn Tx| -> Result<_, ReviewError> {
            let mut approval = stored_approval(tx, &ballot.approval_id)?;
            let escalation = approval.catch_up(tx.now()).then(|| approval.clone());
            let (active, limits) = (&desk.active_policy(), desk.limits);
            let grant = Casting { tx, active, limits, reviewer: &reviewer, ballot: &ballot }.cast(&mut approval)?;
            approval.save(tx)?;
            grant.iter().try_for_each(|grant| save_new_grant(tx, grant))?;
            // Before the commit, so that no vote counts without its line.
            let events = escalation.iter().map(Event::approval).chain([Event::answer(&approval, &reviewer)]);
            events.chain(grant.iter().map(Event::grant_created)).try_for_each(|event| desk.audit.record(&event))?;
            Ok(approval)
        };
        self.to_the_end(async move |desk| {
            let approval = desk.store.transact(vote).await?;
            desk.announce(&approval);
            Ok(approval)
        })
        .await
    }

    pub async fn create_grant(
        &self,
        reviewer: String,
        call: Call,
        terms: Terms,
        rule_ids: BTreeSet<Arc<str>>,
    ) -> Result<Grant, ReviewError> {
        let policy = self.policy.load_full();
        if let Some(id) = rule_ids.iter().find(|id| !policy.has_strict_rule(id)) {
            return Err(ReviewError::Invalid(format!("the policy has no rule {} that asks", quoted(id))));
        }
        let audit = self.audit.clone();
        let create = move |tx: &mut dyn Tx| {
            let grant =
                Grant { rule_ids: rule_ids.clone(), ..Grant::new(&call, terms, vec![reviewer.clone()], tx.now()) };
            save_new_grant(tx, &grant)?;
            audit.record(&Event::grant_created(&grant))?;
            Ok(grant)
        };
        self.store.transact(create).await
    }

    pub async fn grants(&self, query: Query) -> Stored<Page<Grant>> {
        self.store.transact(move |tx| tx.list_grants(&query)).await
    }

    pub async fn revoke_grant(&self, reviewer: String, id: String) -> Result<(), ReviewError> {
        let audit = self.audit.clone();
        let revoke = move |tx: &mut dyn Tx| {
            let grant = tx.drop_grant(&id)?.ok_or_else(|| ReviewError::no_such("grant", &id))?;
            Ok(audit.record(&Event::grant_revoked(&grant, &reviewer))?)
        };
        self.store.transact(revoke).await
    }

    /// Logs and announces a change that no vote made.
    pub fn publish(&self, approval: &Approval) -> Result<(), AuditError> {
        self.announce(approval);
        self.audit.record(&Event::approval(approval))
    }

    fn announce(&self, approval: &Approval) {
        self.changes.announce(approval);
        if let Some(end) = approval.end_time {
            self.metrics.approval_ended(approval.state.into(), approval.create_time.until(end));
        }
    }

    /// Keeps a session's counts and labels from being dropped as idle, without a wait for the store.
    pub fn note_activity(&self, caller: &Caller) {
        let (keys, mut active) = (history::keys(&self.policy.load(), caller), self.active.lock());
        if active.len() < MOST_ACTIVE {
            active.extend(keys);
        }
    }

    /// Takes in the overrides that have ended or were set elsewhere, and tells the store which sessions are in use.
    pub async fn refresh(&self) -> Stored<()> {
        self.copy_overrides().await?;
        let active = Vec::from_iter(std::mem::take(&mut *self.active.lock()));
        if active.is_empty() { Ok(()) } else { self.store.transact(move |tx| tx.touch_sessions(&active)).await }
    }

    pub async fn follow_the_clock(&self) -> Stored<()> {
        // Inside the transaction, so that no other sees the new time with the old deadlines.
        let follow = |tx: &mut dyn Tx| {
            clock::jump().map(|jump| tx.move_deadlines(jump).map(|()| (clock::follow(jump), jump).1)).transpose()
        };
        if clock::jump().is_some()
            && let Some(jump) = self.store.transact(follow).await?
        {
            tracing::warn!("the system clock has jumped by {:+} s", jump / 1000);
        }
        Ok(())
    }

    /// Escalates and ends the approvals whose time has come, and drops what is past its time.
    pub async fn sweep(&self, retention: Retention) -> Result<(), ReviewError> {
        while self.leads(Role::Sweeping) {
            let policy = self.policy.load_full();
            let round = self.store.transact(move |tx| -> Stored<_> {
                let mut due = tx.due_approvals()?;
                for approval in &mut due {
                    approval.catch_up(tx.now());
                    approval.save(tx)?;
                }
                history::keep_lengthened(tx, &policy)?;
                Ok((due, tx.purge(retention)?))
            });
            let (due, purged) = round.await?;
            due.iter().map(|approval| self.publish(approval)).fold(Ok(()), Result::and)?;
            if due.is_empty() && purged == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Runs on a task of its own: a change that is stored must be announced, even if its author hangs up.
    pub(super) async fn to_the_end<T: Send + 'static, F>(
        self: &Arc<Self>,
        change: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T, ReviewError>
    where
        F: Future<Output = Result<T, ReviewError>> + Send + 'static,
    {
        tokio::spawn(change(self.clone())).await.map_err(|error| StoreError(error.to_string()))?
    }
}

fn stored_approval(tx: &mut dyn Tx, id: &str) -> Result<Approval, ReviewError> {
    tx.approval(id)?.ok_or_else(|| ReviewError::no_such("approval", id))
}

fn save_new_grant(tx: &mut dyn Tx, grant: &Grant) -> Result<(), ReviewError> {
    if tx.grant_count()? >= MOST_GRANTS {
        return Err(ReviewError::Full(format!("there are {MOST_GRANTS} grants, which is the limit; revoke some")));
    }
    Ok(tx.save_grant(grant)?)
}
