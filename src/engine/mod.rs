//! The engine checks calls, takes votes and keeps overrides. It alone holds the store and writes the audit log.
//!
//! Every entry for an agent or a person takes a [`Principal`] and checks its rights, so a transport only translates. Every
//! change goes through `commit`, which stores it, logs it and announces it as one. The entries that take no principal are for
//! the daemon's own work: loading a policy, the chores and the outbox.

mod access;
mod check;
mod chores;
mod clearing;
mod commit;
mod error;
mod fleet;
mod grants;
mod handover;
mod health;
mod in_advance;
mod limits;
mod notifier;
mod open_approvals;
mod outbox;
mod overrides;
mod recent;
mod records;
mod reports;
mod retries;
mod review;
mod sessions;
mod settle;
mod sign_ins;
mod simulation;
mod status;
#[cfg(test)]
mod tests;
mod turns;
mod voting;
mod waiting;
mod withdrawal;

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use self::{
    check::Request,
    error::Error,
    fleet::Role,
    grants::NewGrant,
    health::{FailingChannel, Health},
    notifier::{Announcement, REQUEST_OVERHEAD},
    overrides::{NewOverride, Which},
    review::ReviewItem,
    settle::Check,
    simulation::{InAdvance, Simulation, load_policy},
    status::Status,
    turns::{in_turn, keeping_turn},
};
use self::{
    commit::StoredLines, handover::Handovers, notifier::Notifier, recent::Recent, records::Unsaved,
    reports::DecisionIds, retries::RecentRequests, sign_ins::SignIns, status::LastLoad, waiting::Awake,
};
#[cfg(doc)]
use crate::model::Principal;
use crate::{
    audit::Audit,
    call::JsonLimits,
    clock,
    oidc::Provider,
    policy::{ActivePolicy, Overrides, Policy, TokenHash},
    store::{Retention, Store},
    telemetry::Metrics,
    time::Timestamp,
};

/// What the daemon's flags tell the engine.
#[derive(Clone, Copy)]
pub struct Settings {
    pub max_request_bytes: usize,
    pub json: JsonLimits,
    pub max_waiting: usize,
    pub max_waiting_bytes: usize,
    pub max_pending_per_session: u64,
    pub max_pending: u64,
    pub max_pending_bytes: u64,
    pub retention: Retention,
    /// The owner's token. A daemon that serves no reviewers has none.
    pub owner: Option<TokenHash>,
    pub serves_channels: bool,
}

/// One daemon has one engine, which its transports share.
pub struct Engine {
    pub settings: Settings,
    /// Once this is cancelled, waiting calls get `Pending` and streams end.
    pub stopping: CancellationToken,
    pub health: Health,
    pub provider: Provider,
    store: Store,
    audit: Arc<Audit>,
    stored_lines: Mutex<StoredLines>,
    metrics: Arc<Metrics>,
    notifier: Arc<Notifier>,
    /// An approval can be large, so few are on their way from the store at once.
    loading: Semaphore,
    awake: Awake,
    recent: Recent,
    handovers: Handovers,
    decision_ids: DecisionIds,
    requests: RecentRequests,
    unsaved: Unsaved,
    sign_ins: SignIns,
    roles: Mutex<Vec<String>>,
    /// When the grants were last counted, and that count with those made since.
    grants_counted: Mutex<Option<(Timestamp, u64)>>,
    policy: ArcSwap<Policy>,
    last_load: Mutex<LastLoad>,
    /// This is a copy of the stored overrides, so that no check has to wait for them. Only the store's clock ends one.
    overrides: ArcSwap<Overrides>,
    /// This is held while the copy is made, so that an older reading never replaces a newer one.
    copying: tokio::sync::Mutex<()>,
}

impl Engine {
    /// Opens the engine, and logs what a crash kept from the audit log.
    pub async fn open(
        settings: Settings,
        store: Store,
        audit: Audit,
        policy: Arc<Policy>,
        metrics: Arc<Metrics>,
    ) -> Result<Arc<Self>, Error> {
        metrics.policy_info.set(&policy.version);
        let engine = Arc::new(Self {
            decision_ids: DecisionIds::load(&store).await?,
            requests: RecentRequests::default(),
            unsaved: Unsaved::default(),
            sign_ins: SignIns::new(&policy),
            provider: Provider::default(),
            settings,
            stopping: CancellationToken::new(),
            health: Health::new(metrics.clone()),
            store,
            audit: audit.into(),
            stored_lines: Mutex::default(),
            metrics,
            notifier: Notifier::new(settings.max_waiting, settings.max_waiting_bytes).into(),
            loading: Semaphore::new(2),
            awake: Awake::default(),
            recent: Recent::default(),
            handovers: Handovers::default(),
            roles: Mutex::default(),
            grants_counted: Mutex::default(),
            policy: policy.into(),
            last_load: LastLoad { time: clock::now(), errors: Vec::new() }.into(),
            overrides: ArcSwap::default(),
            copying: Default::default(),
        });
        engine.recover_lines(true).await?;
        engine.copy_overrides().await?;
        engine.check_in(true).await?;
        Ok(engine)
    }

    /// What is in force now.
    pub fn active_policy(&self) -> ActivePolicy {
        ActivePolicy::new(self.policy.load_full(), self.overrides.load_full()).at(clock::now)
    }

    /// Gives up this daemon's roles, and leaves every line in the log and on the disk.
    pub async fn close(&self) {
        self.resign().await;
        let last_writes =
            async { tokio::join!(self.save_records(), self.drop_removed_sign_ins(), self.check_in(false)) };
        let _ = tokio::time::timeout(std::time::Duration::from_secs(1), last_writes).await;
        let flushed = tokio::time::timeout(std::time::Duration::from_secs(1), self.flush_lines()).await;
        if let Err(error) = flushed.unwrap_or(Ok(())).and(self.audit.sync().map_err(Error::from)) {
            tracing::error!("{error}");
        }
    }
}
