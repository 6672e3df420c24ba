//! Makes a freeze or a changed route reach the approvals that are open, also those for which no call waits.

use std::{sync::Arc, time::Duration};

use super::{Announcement, Engine, Error};
use crate::{
    model::Approval,
    policy::{ActivePolicy, Cause},
    store::Query,
    time::Timestamp,
};

/// One transaction changes at most this many, so that no check waits long for it.
const PAGE: usize = 64;

impl Engine {
    /// Revisits the open approvals at the start, and after each change of the policy. This never returns.
    pub(super) async fn follow_the_policy(self: Arc<Self>) {
        let (mut announcements, mut visited) = (self.notifier.watch(), None);
        loop {
            let version = Some(self.policy.load().version.clone());
            if version == visited {
                while let Ok(Announcement::Approval(_)) = announcements.recv().await {}
            } else if self.revisit_open_approvals(Query::default()).await.is_ok() {
                visited = version;
            } else {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    /// Brings the open approvals of the query's agent and session in line with what is in force.
    pub(super) async fn revisit_open_approvals(self: &Arc<Self>, scope: Query) -> Result<(), Error> {
        let mut next = Some(0);
        while let Some(after) = next {
            let query = Query { after, size: PAGE, ..scope.clone() };
            let page = self.commit(move |engine, change| {
                let (active, page) = (engine.active_policy(), change.tx.list_bound_approvals(&query)?);
                for mut listed in page.items {
                    // The list takes no locks, so an approval that has to change is read again.
                    if revisit(&mut listed, &active, change.now())
                        && let Some(mut approval) = change.tx.approval(&listed.id)?
                        && let was = approval.state
                        && revisit(&mut approval, &active, change.now())
                    {
                        change.update(&approval, was)?;
                    }
                }
                Ok(page.next)
            });
            next = page.await?;
        }
        Ok(())
    }
}

/// Returns whether the approval has changed.
fn revisit(approval: &mut Approval, active: &ActivePolicy, now: Timestamp) -> bool {
    let has_caught_up = approval.catch_up(now);
    // An external tool's work has been done, and without its result the agent would have it done again.
    let holds_work = approval.end_time.is_some() && approval.judgement.is_external();
    if !approval.is_open() || holds_work {
        return has_caught_up;
    }
    if let Some(reason) = active.overrides.freeze(approval.subject.caller()) {
        approval.cancel(Cause::Operator, reason, now);
        return true;
    }
    let is_rerouted = approval.reroute(&active.policy, now);
    if is_rerouted {
        // With a lower quorum, the votes that it has may be enough.
        approval.count_votes(&active.policy.reviewers, now);
    }
    has_caught_up || is_rerouted
}
