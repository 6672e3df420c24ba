//! Makes a freeze, a new deny or a changed route reach the approvals that are open, also those for which no call waits.

use std::{sync::Arc, time::Duration};

use super::{Announcement, Check, Engine, Error, commit::Change, in_turn, keeping_turn};
use crate::{
    model::{Approval, State, Verdict},
    policy::Cause,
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
            next = keeping_turn(self.revisit_page(Query { after, size: PAGE, ..scope.clone() })).await?;
        }
        Ok(())
    }

    /// Returns where the next page starts.
    async fn revisit_page(self: &Arc<Self>, query: Query) -> Result<Option<i64>, Error> {
        let (active, mut stale) = (self.active_policy(), Vec::new());
        let page = self.load(move |tx| tx.list_bound_approvals(&query)).await?;
        for mut listed in page.items {
            let (subject, active, now) = (listed.subject.clone(), active.clone(), listed.create_time);
            let check = in_turn(0, move || Check::new(subject.clone(), active.clone())).await?;
            stale.extend(revisit(&mut listed, &check, now).then_some((listed.id, check)));
        }
        if !stale.is_empty() {
            self.commit(move |_, change| update_all(change, &stale)).await?;
        }
        Ok(page.next)
    }
}

/// Each approval is read again, since it may have changed while it was judged.
fn update_all(change: &mut Change, stale: &[(String, Check)]) -> Result<(), Error> {
    for (id, check) in stale {
        let Some(mut approval) = change.tx.approval(id)? else { continue };
        let was = approval.state;
        if approval.catch_up(change.now()) | revisit(&mut approval, check, change.now()) {
            change.update(&approval, was)?;
        }
    }
    Ok(())
}

/// Returns whether the approval has changed.
fn revisit(approval: &mut Approval, check: &Check, now: Timestamp) -> bool {
    let is_external = approval.judgement.is_external();
    // An external tool's work has been done, and without its result the agent would have it done again.
    if !approval.is_open() || (is_external && approval.state == State::Approved) {
        return false;
    }
    if let Some(denial) = check.final_decision().filter(|decision| decision.verdict == Verdict::Deny) {
        approval.cancel(denial.cause, denial.reason, now);
    } else if is_external
        && approval.revision == 0
        && !check.judgement.ask_reasons.is_subset(&approval.judgement.ask_reasons)
    {
        // Other calls meet the new reasons when their yes is collected, but this one's work would be done by then.
        approval.cancel(Cause::Cancelled, "The policy now asks for more, so send the call again.".into(), now);
    } else if approval.reroute(&check.active.policy, now) {
        // With a lower quorum, the votes that it has may be enough.
        approval.count_votes(&check.active.policy.reviewers, now);
    } else {
        return false;
    }
    true
}
