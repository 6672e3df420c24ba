//! What every page must say: a failed reload, a freeze and a failing channel.

use std::time::Duration;

use parking_lot::Mutex;

use super::status::describe;
use crate::{
    clock,
    engine::Engine,
    model::Principal,
    policy::Target,
    text::{counted, excerpt},
    time::Timestamp,
};

const MOST_NAMED: usize = 3;
/// A fleet may have a thousand daemons, so their list is not read for each page.
const FLEET_IS_FRESH: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Alerts {
    /// When the fleet was last read, and how many other daemons had a failed reload.
    fleet: Mutex<(Timestamp, usize)>,
}

impl Alerts {
    /// Returns plain sentences. Someone who is only a requester gets none.
    pub async fn current(&self, engine: &Engine, principal: &Principal) -> Vec<String> {
        let Ok(status) = engine.status(principal) else { return Vec::new() };
        let mut alerts = Vec::new();
        if !status.last_load.errors.is_empty() {
            alerts.push("The last reload failed, so an earlier policy is in force.".to_owned());
        } else if let count @ 1.. = self.failed_elsewhere(engine).await {
            alerts.push(format!("The last reload failed in {}.", counted(count, "other daemon")));
        }
        let targets = status.overrides.iter().map(|entry| &entry.target);
        let mut freezes: Vec<_> = targets.filter(|target| !matches!(target, Target::Require { .. })).collect();
        freezes.sort_by_key(|target| **target != Target::FreezeEverything);
        alerts.extend(freezes.iter().take(MOST_NAMED).map(|target| format!("{}.", describe(target).replace('`', ""))));
        alerts.extend((freezes.len() > MOST_NAMED).then(|| format!("There are {} freezes in all.", freezes.len())));
        alerts.extend(status.failing.iter().map(|it| format!("The channel {} is failing.", excerpt(&it.channel))));
        alerts
    }

    async fn failed_elsewhere(&self, engine: &Engine) -> usize {
        let (now, (read_time, count)) = (clock::now(), *self.fleet.lock());
        if read_time.until(now) < FLEET_IS_FRESH {
            return count;
        }
        let count = engine.failed_reloads_elsewhere().await.unwrap_or(count);
        *self.fleet.lock() = (now, count);
        count
    }
}
