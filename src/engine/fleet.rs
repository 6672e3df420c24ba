//! Keeps one daemon in step with the others on its database.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{Engine, Error};
use crate::{
    clock,
    model::{DaemonStatus, Principal},
    policy::ChannelSettings,
    store::{News, Stored, Tx},
};

/// How often others' changes are looked for while a call waits here.
const EAGER_POLL: Duration = Duration::from_millis(40);
const REVIEWERS_POLL: Duration = Duration::from_millis(250);
const RENEWAL: Duration = Duration::from_secs(1);
/// A daemon that cannot renew in this time gives its roles up, well before another can take them.
const LONGEST_RENEWAL: Duration = Duration::from_secs(3);
const TERM: Duration = Duration::from_secs(6);
const BETWEEN_CHECK_INS: Duration = Duration::from_secs(10);
const LONGEST_ERROR: usize = 1000;

/// Work that one daemon does for the whole namespace.
#[derive(Clone, Copy, strum::Display)]
pub enum Role<'a> {
    #[strum(to_string = "sweeping")]
    Sweeping,
    #[strum(to_string = "the Slack connection")]
    SlackSocket,
    #[strum(to_string = "the channel {0}")]
    Channel(&'a str),
}

impl Engine {
    pub fn leads(&self, role: Role) -> bool {
        !self.store.is_shared || self.roles.lock().contains(&role.to_string())
    }

    /// This never returns.
    pub(super) async fn keep_in_step(self: Arc<Self>) {
        tokio::join!(self.follow_news(), self.keep_roles(), self.keep_checking_in());
    }

    /// The daemons of the namespace that are running.
    pub async fn daemons(&self, principal: &Principal) -> Result<Vec<DaemonStatus>, Error> {
        self.admit_admin(principal)?;
        let mut daemons = self.other_daemons().await?;
        daemons.push(self.own_status());
        daemons.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(daemons)
    }

    pub async fn failed_reloads_elsewhere(&self) -> Result<usize, Error> {
        Ok(self.other_daemons().await?.iter().filter(|daemon| !daemon.reload_error.is_empty()).count())
    }

    async fn other_daemons(&self) -> Result<Vec<DaemonStatus>, Error> {
        if !self.store.is_shared {
            return Ok(Vec::new());
        }
        let listed = self.read(|tx| {
            let since = tx.now() - 3 * BETWEEN_CHECK_INS;
            tx.fleet().map_or(Ok(Vec::new()), |fleet| fleet.daemons_seen_since(since))
        });
        Ok(listed.await?.into_iter().filter(|daemon| daemon.name != self.audit.daemon).collect())
    }

    fn own_status(&self) -> DaemonStatus {
        DaemonStatus {
            name: self.audit.daemon.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            policy_version: self.policy.load().version.to_string(),
            reload_error: self.last_load.lock().errors.join(" | ").chars().take(LONGEST_ERROR).collect(),
            seen_time: clock::now(),
        }
    }

    pub(super) async fn check_in(&self, is_running: bool) -> Stored<()> {
        let (id, retention, status) = (self.audit.id.clone(), self.settings.retention, self.own_status());
        let check_in = move |tx: &mut dyn Tx| {
            tx.fleet().map_or(Ok(()), |fleet| fleet.check_in(&id, Some(&status).filter(|_| is_running), retention))
        };
        self.store.transact(check_in, |()| ()).await
    }

    async fn keep_checking_in(&self) {
        let news = || Some(self.own_status()).map(|status| (status.policy_version, status.reload_error));
        let (mut told, mut time) = (news(), Instant::now());
        loop {
            sleep(RENEWAL).await;
            let now = news();
            if (now != told || time.elapsed() >= BETWEEN_CHECK_INS) && self.check_in(true).await.is_ok() {
                (told, time) = (now, Instant::now());
            }
        }
    }

    async fn follow_news(&self) {
        let mut bookmark = None::<String>;
        loop {
            let from = bookmark.take();
            let read = move |tx: &mut dyn Tx| tx.fleet().map_or(Ok(News::default()), |it| it.news(from.as_deref()));
            if let Ok(news) = self.store.poll(read).await {
                news.approvals.iter().for_each(|(id, call)| self.notifier.announce(id, *call));
                if !news.is_whole {
                    self.notifier.wake_all();
                    self.notifier.announce_all();
                }
                bookmark = Some(news.bookmark);
            }
            sleep(EAGER_POLL).await;
            // A sidecar in which nothing waits has no use for news, and asks seldom.
            let pause = if self.settings.owner.is_some() { REVIEWERS_POLL } else { 10 * RENEWAL };
            let _ = timeout(pause, self.notifier.until_a_call_sleeps()).await;
        }
    }

    async fn keep_roles(&self) {
        loop {
            let mut wanted = vec![Role::Sweeping.to_string()];
            for (name, channel) in self.policy.load().channels.iter().filter(|_| self.settings.serves_channels) {
                wanted.push(Role::Channel(name).to_string());
                wanted.extend(matches!(channel, ChannelSettings::Slack(_)).then(|| Role::SlackSocket.to_string()));
            }
            wanted.sort();
            wanted.dedup();
            let held =
                timeout(LONGEST_RENEWAL, self.lead_if_free(wanted)).await.ok().and_then(Result::ok).unwrap_or_default();
            self.take_roles(held);
            sleep(RENEWAL).await;
        }
    }

    /// Lets another daemon take over at once.
    pub(super) async fn resign(&self) {
        if self.store.is_shared {
            self.take_roles(Vec::new());
            let _ = timeout(RENEWAL, self.lead(Vec::new())).await;
        }
    }

    /// Most daemons lead nothing, and only look.
    async fn lead_if_free(&self, roles: Vec<String>) -> Stored<Vec<String>> {
        let (wanted, leads_some) = (roles.clone(), !self.roles.lock().is_empty());
        let look = move |tx: &mut dyn Tx| tx.fleet().map_or(Ok(false), |fleet| fleet.may_lead(&wanted));
        if leads_some || self.store.poll(look).await? { self.lead(roles).await } else { Ok(Vec::new()) }
    }

    async fn lead(&self, roles: Vec<String>) -> Stored<Vec<String>> {
        self.store.transact(move |tx| tx.fleet().map_or(Ok(Vec::new()), |it| it.lead(&roles, TERM)), |held| held).await
    }

    fn take_roles(&self, held: Vec<String>) {
        let before = std::mem::replace(&mut *self.roles.lock(), held.clone());
        for role in held.iter().filter(|role| !before.contains(role)) {
            tracing::info!("this daemon now handles {role} for its namespace");
        }
        for role in before.iter().filter(|role| !held.contains(role)) {
            tracing::info!("this daemon no longer handles {role}");
        }
        if held != before {
            self.notifier.announce_all();
        }
    }
}
