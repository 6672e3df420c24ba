//! Judges a recorded log by another policy. It is handed the lines and a store, and opens nothing.

mod entry;
mod masks;
mod order;
mod report;

use std::{sync::Arc, time::Duration};

pub use entry::Place;
pub use report::{Finding, Group, Report};
use serde::{Deserialize, Serialize};

use self::{
    entry::{Checked, Entry, Event, Outcome},
    order::Order,
    report::{Said, Stance},
};
use crate::{
    call::{Call, Subject},
    gate::{InAdvance, Judged, Rerun, Verdict},
    history,
    policy::{ActivePolicy, Effect, Judgement, Policy},
    store::{Retention, StoreError, Stored, Tx, sqlite::Scratch},
    time::Timestamp,
};

const SWEEP_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("{place} cannot be replayed: {problem}")]
    Line { place: Place, problem: String },
    #[error("{0}; replay needs room for a temporary file, in the folder that TMPDIR names")]
    Store(#[from] StoreError),
}

pub struct Replay<'a> {
    policy: Arc<Policy>,
    store: &'a Scratch,
    retention: Retention,
    next_sweep: Timestamp,
    order: Order,
    /// Every call so far was judged by this very policy.
    is_same_history: bool,
    last_seq: Option<u64>,
    report: Report,
}

/// What is kept of an approval until its outcome is collected.
#[derive(Default, Serialize, Deserialize)]
struct Request {
    /// Nothing if the candidate would not have asked.
    shown: Option<Judgement>,
    follows_log: bool,
    is_revised: bool,
    revised_arguments: Option<String>,
}

impl<'a> Replay<'a> {
    pub fn new(policy: Arc<Policy>, store: &'a Scratch, idle_sessions: Duration, examples: usize) -> Self {
        Self {
            report: Report::new(policy.version.clone(), examples),
            policy,
            store,
            retention: Retention { idle_sessions, ended_approvals: idle_sessions },
            next_sweep: Timestamp::default(),
            order: Order::default(),
            is_same_history: true,
            last_seq: None,
        }
    }

    pub fn feed(&mut self, line: &[u8], place: Place) -> Result<(), ReplayError> {
        let (seq, entry) = entry::read(line, &place).map_err(|problem| ReplayError::Line { place, problem })?;
        let last_seq = self.last_seq.replace(seq).unwrap_or(0);
        if last_seq.checked_add(1) != Some(seq) {
            // The numbers on either side of a gap may belong to different logs.
            self.play_all()?;
            self.report.gaps += 1;
        }
        self.report.lines += 1;
        entry.into_iter().for_each(|entry| self.order.push(entry, line.len()));
        while let Some(entry) = self.order.pop_overdue() {
            self.play(entry)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Report, ReplayError> {
        self.play_all()?;
        Ok(self.report)
    }

    fn play_all(&mut self) -> Stored<()> {
        while let Some(entry) = self.order.pop() {
            self.play(entry)?;
        }
        Ok(())
    }

    fn play(&mut self, Entry { time, event, .. }: Entry) -> Stored<()> {
        let store = self.store;
        let tx = &mut store.at(time);
        if time >= self.next_sweep {
            while tx.purge(self.retention)? > 0 {}
            self.next_sweep = time + SWEEP_EVERY;
        }
        match event {
            Event::Checked(checked) => self.check(tx, &checked),
            Event::Revised { approval_id, arguments } => {
                let Some(request) = store.note(&approval_id)? else { return Ok(()) };
                store.save_note(&approval_id, &Request { is_revised: true, revised_arguments: arguments, ..request })
            }
            Event::Reset { agent, session } => history::forget(tx, &agent, &session),
            Event::Unreplayable => {
                self.report.not_replayed += 1;
                Ok(())
            }
        }
    }

    fn check(&mut self, tx: &mut dyn Tx, checked: &Checked) -> Stored<()> {
        self.is_same_history &= *checked.policy_version == *self.policy.version;
        let mut active = ActivePolicy::new(self.policy.clone(), checked.overrides.clone());
        // Every call went ahead then, so every call counts now.
        active.enforces &= !checked.in_shadow;
        let gate = &mut Rerun { tx, judged: Judged::new(checked.subject.clone(), active) };
        let known = checked.approval_id.as_ref().map_or(Ok(None), |id| self.store.note::<Request>(id))?;
        let (Outcome::OfApproval { was_approved }, Some(id)) = (checked.outcome, &checked.approval_id) else {
            // A plan that the candidate would not have shown to anyone answers nothing.
            let is_void = known.is_some_and(|plan| plan.shown.is_none());
            let in_advance = if let Outcome::InAdvance(yes) = checked.outcome { Some(yes) } else { None };
            return self.first_look(gate, checked, in_advance.filter(|_| !is_void)).map(drop);
        };
        let request = match known {
            Some(request) => request,
            None => {
                let request = self.first_look(gate, checked, None)?;
                self.store.save_note(id, &request)?;
                request
            }
        };
        if was_approved { self.collect(gate, checked, request) } else { Ok(()) }
    }

    fn first_look(&mut self, gate: &mut Rerun, checked: &Checked, in_advance: Option<InAdvance>) -> Stored<Request> {
        self.report.calls += 1;
        if masks::matter(&gate.judged, checked.is_redacted) {
            let judgement = gate.weigh(None, None)?;
            if checked.went_ahead && !matches!(checked.outcome, Outcome::OfApproval { .. }) {
                gate.count(&judgement, in_advance == Some(InAdvance::Plan))?;
            }
            self.report.enters_shadow |= self.policy.is_shadow() && !checked.in_shadow && !checked.is_overridden();
            self.cannot_judge(checked);
            return Ok(Request { shown: Some(judgement), follows_log: true, ..Request::default() });
        }
        let (answer, shown) = gate.check(in_advance)?;
        let enters_shadow = answer.own.in_shadow && !checked.in_shadow;
        self.report.enters_shadow |= enters_shadow;
        let now = if enters_shadow {
            Said { stance: Stance::Allow, ..Said::of(&answer, false) }.without_rewrite()
        } else {
            Said::of(&answer, !answer.own.in_shadow && answer.verdict != Verdict::Pending)
        };
        self.report.compare(checked, &checked.said, &now);
        Ok(Request { shown, ..Request::default() })
    }

    /// The agent comes for a person's yes. The call counts from now, unless a limit has filled up since.
    fn collect(&mut self, gate: &mut Rerun, checked: &Checked, request: Request) -> Stored<()> {
        let Some(shown) = &request.shown else { return Ok(()) };
        let revise = |call: &Arc<Call>| match &request.revised_arguments {
            Some(json) => call.with_arguments(json).ok(),
            None => Some(Call::clone(call)),
        };
        let revised = checked.subject.call().filter(|_| request.is_revised).and_then(revise);
        let judgement = gate.weigh(Some(shown), revised.as_ref())?;
        let edit_is_masked = revised.is_some_and(|call| {
            let judged = Judged {
                subject: Subject::Call(call.into()),
                active: gate.judged.active.clone(),
                judgement: judgement.clone(),
            };
            masks::matter(&judged, false)
        });
        if edit_is_masked && !request.follows_log {
            self.cannot_judge(checked);
        }
        let follows_log = request.follows_log || edit_is_masked;
        let goes_ahead = if follows_log { checked.went_ahead } else { judgement.effect != Effect::Deny };
        if goes_ahead {
            gate.count(&judgement, true)?;
        }
        let stance = |goes_ahead| if goes_ahead { Stance::Ask } else { Stance::Deny };
        let then = Said { stance: stance(checked.went_ahead), ..checked.said.clone() }.without_rewrite();
        let now = Said { stance: stance(goes_ahead), ..Said::of(&judgement.into(), false) }.without_rewrite();
        self.report.compare(checked, &then, &now);
        Ok(())
    }

    /// The policy that saw the values has judged them already.
    fn cannot_judge(&mut self, checked: &Checked) {
        if !self.is_same_history {
            self.report.add(checked, Finding::NotJudged, &checked.said, None);
        }
    }
}
