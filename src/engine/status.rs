//! Puts a policy in force, and tells reviewers how the daemon is doing.

use std::sync::Arc;

use super::{Engine, Error, FailingChannel};
use crate::{
    clock,
    model::{Principal, line::Line},
    policy::{Override, Policy},
    time::Timestamp,
};

#[derive(Clone)]
pub struct LastLoad {
    /// When the policy in force was loaded.
    pub time: Timestamp,
    /// Why the last reload failed. This is empty unless it did.
    pub errors: Vec<String>,
}

/// What is known without the store. Errors can quote the policy, so their texts are empty for all but admins.
pub struct Status {
    pub is_admin: bool,
    pub policy_version: Arc<str>,
    pub last_load: LastLoad,
    pub failing: Vec<FailingChannel>,
    pub overrides: Vec<Override>,
}

impl Engine {
    pub fn status(&self, principal: &Principal) -> Result<Status, Error> {
        self.admit_reviewer(principal)?;
        let mut status = Status {
            is_admin: self.admit_admin(principal).is_ok(),
            policy_version: self.policy.load().version.clone(),
            last_load: self.last_load.lock().clone(),
            failing: self.health.failing(),
            overrides: self.overrides.load().all().cloned().collect(),
        };
        if !status.is_admin {
            let channel_errors = status.failing.iter_mut().map(|channel| &mut channel.error);
            channel_errors.chain(&mut status.last_load.errors).for_each(String::clear);
        }
        Ok(status)
    }

    pub async fn pending_count(&self, principal: &Principal) -> Result<u64, Error> {
        match self.audience_of(&self.admit_person(principal)?) {
            Some(audience) => self.read(move |tx| tx.pending_for(&audience)).await,
            None => Ok(self.read(|tx| tx.pending()).await?.count),
        }
    }

    pub async fn grant_count(&self, principal: &Principal) -> Result<u64, Error> {
        self.admit_admin(principal)?;
        self.read(|tx| tx.grant_count()).await
    }

    /// Logs the policy that the daemon starts with.
    pub fn log_start(&self) -> Result<(), Error> {
        Ok(self.audit.write(&Line::policy(&self.policy.load().version, None, Vec::new()))?)
    }

    /// Puts a reloaded policy in force, and returns the denies and asks that it removes.
    pub fn enforce(&self, policy: Arc<Policy>) -> Vec<String> {
        let removed = self.policy.load().restrictions_missing_from(&policy);
        self.log_reload(&Line::policy(&policy.version, None, removed.clone()));
        self.metrics.policy_info.set(&policy.version);
        self.sign_ins.note(&policy);
        self.policy.store(policy);
        self.metrics.reloaded(true);
        *self.last_load.lock() = LastLoad { time: clock::now(), errors: Vec::new() };
        self.notifier.wake_all();
        self.notifier.announce_all();
        removed
    }

    pub fn note_failed_reload(&self, errors: &[String]) {
        self.log_reload(&Line::policy(&self.policy.load().version, Some(&errors.join(" | ")), Vec::new()));
        self.metrics.reloaded(false);
        self.last_load.lock().errors = errors.to_vec();
    }

    /// A stricter policy must take hold even on a full disk, so a line that cannot be written stops nothing.
    fn log_reload(&self, line: &Line) {
        if let Err(error) = self.log_when_possible(line) {
            tracing::error!("{error}");
        }
    }
}
