//! Keeps every decision but a plain allow in the store, and searches them.
//!
//! A check that needs no store must not wait for one, so its record waits in memory for a chore. If that queue is full or
//! the daemon is killed, only the audit log has the decision.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::{Check, Engine, Error, commit::Change};
use crate::{
    model::{Decision, Principal, Receipt, Record, Verdict, overview::Overview},
    policy::{Audience, Effect},
    store::{
        Page, Stored, Tx,
        search::{Cursor, RecordSearch},
    },
    time::Timestamp,
};

const MOST_UNSAVED: usize = 2048;
/// One transaction saves at most this many, so that no check waits long for it.
const BATCH: usize = 64;

#[derive(Default)]
pub struct Unsaved {
    records: Mutex<Vec<Record>>,
    /// This is held while records are on their way, so that a search finds those that came before it.
    saving: tokio::sync::Mutex<()>,
    saved_since_trim: AtomicU64,
}

impl Unsaved {
    pub fn add(&self, make: impl FnOnce() -> Record) {
        if self.records.lock().len() < MOST_UNSAVED {
            let record = make();
            self.records.lock().push(record);
        }
    }
}

impl Check {
    /// An ask is shown to the people on its routes. What the policy settled alone belongs to no route.
    pub(super) fn record(&self, decision: &Decision, now: Timestamp) -> Record {
        let Self { subject, active, judgement, .. } = self;
        let routes = if judgement.effect == Effect::Ask { active.policy.routes.of(judgement) } else { Vec::new() };
        let audience = Audience::of(&routes, &subject.caller().user).and(&decision.approved_by);
        Record { audience, ..Record::of_decision(subject, judgement, decision, now) }
    }
}

impl Change<'_> {
    pub fn save_record(&mut self, record: Record) -> Stored<()> {
        let Some(engine) = self.engine else { return Ok(()) };
        engine.unsaved.saved_since_trim.fetch_add(1, Relaxed);
        self.tx.save_record(&Record { daemon: engine.audit.daemon.clone(), ..record })
    }

    /// The first decision that an approval gives completes the approval's own record.
    pub fn record_decision(&mut self, check: &Check, decision: &Decision) -> Stored<()> {
        let mut record = check.record(decision, self.now());
        if let Some(earlier) = decision.approval_id.as_ref().map_or(Ok(None), |id| self.tx.record(id))? {
            if earlier.decision_id.is_empty() && decision.plan_step.is_none() {
                (record.id, record.time, record.ask) = (earlier.id, earlier.time, earlier.ask);
            }
            (record.votes, record.audience) = (earlier.votes, earlier.audience);
        }
        self.save_record(record)
    }
}

impl Engine {
    pub async fn search_decisions(
        &self,
        principal: &Principal,
        search: RecordSearch,
    ) -> Result<Page<Record, Cursor>, Error> {
        let search = RecordSearch { audience: self.audience_of(&self.admit_person(principal)?), ..search };
        self.save_records().await?;
        self.read(move |tx| tx.search_records(&search)).await
    }

    /// Counts the decisions that the person may see into the overview's periods. It reads them in stretches, so that
    /// checks get their turns at the store.
    pub async fn count_decisions(&self, principal: &Principal, mut overview: Overview) -> Result<Overview, Error> {
        let start = overview.periods.first().map(|period| period.start).unwrap_or_default();
        let audience = self.audience_of(&self.admit_person(principal)?);
        let mut next = Some(RecordSearch { start, audience, ..RecordSearch::default() });
        self.save_records().await?;
        while let Some(search) = next {
            let stretch = search.clone();
            let page = self.read(move |tx| tx.briefs(&stretch)).await?;
            page.items.into_iter().for_each(|(time, brief)| overview.add(time, brief));
            next = page.next.map(|after| RecordSearch { after: Some(after), ..search });
        }
        Ok(overview)
    }

    /// Database format 1 kept ended approvals and no decisions. Saving such an approval again marks it as done.
    pub(super) async fn record_old_approvals(self: &Arc<Self>) -> Result<(), Error> {
        let record_one = |_: &Self, change: &mut Change| {
            let Some(id) = change.tx.unrecorded_approval()? else { return Ok(false) };
            if let Some(approval) = change.tx.approval(&id)? {
                change.tx.save_approval(&approval)?;
                if change.tx.record(&id)?.is_none() {
                    change.save_record(Record::of_approval(&approval))?;
                }
            }
            Ok(true)
        };
        while self.commit(record_one).await? {}
        Ok(())
    }

    /// Saves those that wait. After a failure they go on waiting.
    pub(super) async fn save_records(&self) -> Result<(), Error> {
        let _saving = self.unsaved.saving.lock().await;
        let batches = self.unsaved.records.lock().len().div_ceil(BATCH);
        for _ in 0..batches {
            let batch: Vec<_> = self.unsaved.records.lock().iter().take(BATCH).cloned().collect();
            let (count, daemon) = (batch.len(), self.audit.daemon.clone());
            let save = move |tx: &mut dyn Tx| batch.iter().try_for_each(|record| save_late(tx, record, &daemon));
            self.store.transact(save, |()| ()).await?;
            self.unsaved.records.lock().drain(..count);
            self.unsaved.saved_since_trim.fetch_add(count as u64, Relaxed);
        }
        Ok(())
    }

    /// Finding the oldest reads an index, so it waits until a hundredth of the bound has been added.
    pub(super) async fn trim_records(&self) -> Result<(), Error> {
        let retention = self.settings.retention;
        if self.unsaved.saved_since_trim.load(Relaxed) > retention.decisions / 100 {
            self.unsaved.saved_since_trim.store(0, Relaxed);
            while self.store.transact(move |tx| tx.trim_records(retention), |count| count).await? > 0 {}
        }
        Ok(())
    }
}

/// The agent's report may have come first.
fn save_late(tx: &mut dyn Tx, record: &Record, daemon: &str) -> Stored<()> {
    let mut record = Record { daemon: daemon.into(), ..record.clone() };
    if record.verdict != Verdict::Deny
        && let Some(Receipt::Reported(result)) = tx.receipt(Receipt::key_of_report(&record.decision_id))?
    {
        record.result = Some(result);
    }
    tx.save_record(&record)
}
