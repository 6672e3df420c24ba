//! Weighs a judgement against what is stored: the subject's own approval first, then counts, plan steps and grants.

use std::{borrow::Cow, sync::Arc};

use super::{Error, commit::Change, handover::Passed, in_advance, sessions};
use crate::{
    call::{Call, Subject},
    model::{Approval, ApprovedStep, Decision, State, Verdict, Yes, line::Line},
    policy::{ActivePolicy, Cause, Effect, Judgement},
    store::{StoreError, Stored, Tx},
};

/// A subject, and what one version of the policy says of it.
#[derive(Clone)]
pub struct Check {
    pub subject: Subject,
    pub active: ActivePolicy,
    pub judgement: Judgement,
    /// What an earlier gate was told about this call.
    pub passed: Option<Arc<Passed>>,
}

/// How far a check has come.
pub enum Progress {
    Decided(Decision),
    /// People have been asked already.
    Waiting(Box<Approval>),
    MustAsk(Judgement),
}

impl Check {
    pub fn new(subject: Subject, active: ActivePolicy) -> Self {
        Self { judgement: active.judge(&subject), subject, active, passed: None }
    }

    pub(super) fn judged_again(&self, active: ActivePolicy) -> Self {
        Self { passed: self.passed.clone(), ..Self::new(self.subject.clone(), active) }
    }

    /// Tells the call what is no part of its identity. This happens once, so that its digest stays while it waits.
    pub(super) fn with_identity(mut self) -> Self {
        if let Subject::Call(call) = &mut self.subject {
            let (call, effects) = (Arc::make_mut(call), &mut self.judgement.session_effects);
            call.note_arguments = std::mem::take(&mut effects.note_arguments);
            call.ignores_folders = effects.ignores_folders;
        }
        self
    }

    /// The decision, if the judgement alone gives it, so that the store need not be waited for.
    pub(super) fn final_decision(&self) -> Option<Decision> {
        let Self { subject, active, judgement, .. } = self;
        let is_counted = match subject.call() {
            Some(call) => sessions::concerns(&active.policy, call, judgement),
            None => judgement.steps.iter().any(|step| !step.session_effects.charges.is_empty()),
        };
        match judgement.effect {
            _ if judgement.session_effects.needs_labels => None,
            _ if self.is_in_shadow() => {
                (!is_counted).then(|| Decision::in_shadow(judgement.clone(), active.policy.unattended))
            }
            Effect::Ask => None,
            Effect::Allow if is_counted => None,
            Effect::Allow | Effect::Deny => Some(judgement.clone().into()),
        }
    }

    /// Shadow mode leaves out what an override concerns, and questions, which have no answer without a person.
    pub(super) fn is_in_shadow(&self) -> bool {
        !self.active.enforces
            && !self.judgement.session_effects.is_overridden
            && !matches!(self.subject, Subject::Question(_))
    }

    /// `awaited` is the approval that this caller has been waiting for.
    pub(super) fn settle(&self, change: &mut Change, awaited: Option<&str>) -> Result<Progress, Error> {
        sessions::lock(change.tx, &self.active.policy, self.subject.caller())?;
        let check = self.in_session(change.tx)?;
        if check.is_in_shadow() {
            return check.in_shadow(change).map(Progress::Decided);
        }
        if let Some(id) = awaited
            && let Some(ended) = change.tx.approval(id)?.filter(|approval| approval.binding.is_none())
            && ended.state != State::Approved
            && (ended.state != State::Cancelled || check.judgement.effect != Effect::Deny)
        {
            // A no goes to all who waited for it, and a yes only to the first. A freeze gives its own reason.
            return Ok(Progress::Decided((&ended).into()));
        }
        if let Some(approval) = check.bound_approval(change.tx)?
            && let Some(progress) = check.by_approval(change, approval)?
        {
            return Ok(progress);
        }
        Ok(check.by_policy(change.tx)?)
    }

    /// An approval from 0.1.0, or from a policy that typed the tool's paths, is bound to the folders too. It moves to the
    /// digest on which this check waits.
    fn bound_approval(&self, tx: &mut dyn Tx) -> Stored<Option<Approval>> {
        let digest = self.subject.digest();
        if let found @ Some(_) = tx.approval_for(digest)? {
            return Ok(found);
        }
        let Some(call) = self.subject.call().and_then(|call| call.bound_to_folders()) else { return Ok(None) };
        let Some(mut approval) = tx.approval_for(call.digest())? else { return Ok(None) };
        approval.binding = Some(digest);
        if let Subject::Call(call) = &mut approval.subject {
            Arc::make_mut(call).ignores_folders = true;
        }
        tx.save_approval(&approval).map(|()| Some(approval))
    }

    /// The same check, judged with the session's labels and, for a plan, its totals.
    pub(super) fn in_session(&self, tx: &mut dyn Tx) -> Stored<Cow<'_, Self>> {
        let mut check = Cow::Borrowed(self);
        if self.judgement.session_effects.needs_labels
            && let Cow::Owned(active) = sessions::with_labels(tx, &self.active, self.subject.caller())?
        {
            check = Cow::Owned(self.judged_again(active));
        }
        if !check.judgement.steps.is_empty() {
            sessions::weigh_plan(tx, &mut check.to_mut().judgement)?;
        }
        Ok(check)
    }

    /// Every call goes ahead, so every call counts.
    fn in_shadow(&self, change: &mut Change) -> Result<Decision, Error> {
        // A yes to a call that has gone ahead would let it through again once the policy is enforced.
        if let Some(approval) = self.bound_approval(change.tx)? {
            change.cancel(
                approval,
                Cause::Cancelled,
                "The policy is in shadow mode now, and lets the call go ahead unasked.",
            )?;
        }
        let (policy, mut judgement) = (&self.active.policy, self.judgement.clone());
        if let Some(call) = self.subject.call() {
            sessions::weigh(change.tx, policy, call, &mut judgement, None)?;
            sessions::record(change.tx, policy, call, &judgement, false)?;
        }
        Ok(Decision::in_shadow(judgement, policy.unattended))
    }

    /// Returns nothing if the approval no longer answers the subject, which is then up to the policy.
    fn by_approval(&self, change: &mut Change, mut approval: Approval) -> Result<Option<Progress>, Error> {
        let (was, now) = (approval.state, change.now());
        if approval.catch_up(now) {
            change.update(&approval, was)?;
        }
        let decision = match approval.state {
            State::Pending if self.judgement.effect == Effect::Deny => {
                change.cancel(approval, self.judgement.cause, &self.judgement.reason)?;
                return Ok(None);
            }
            State::Pending if self.active.policy.unattended.is_some() => {
                change.cancel(approval, Cause::Unattended, "The policy now says that nobody is there to ask.")?;
                return Ok(None);
            }
            State::Pending => return Ok(Some(Progress::Waiting(approval.into()))),
            _ if approval.lapse_time().is_some_and(|lapse| lapse <= now) => None,
            State::Approved => self.use_yes(change.tx, &approval)?,
            _ => Some(Decision::from(&approval)),
        };
        let Some(decision) = decision else {
            change.cancel(
                approval,
                Cause::Cancelled,
                "The policy now asks for more than was approved, so it asks again.",
            )?;
            return Ok(None);
        };
        approval.collect(&decision, now);
        change.save(&approval, approval.state)?;
        if approval.stop_reason().is_some() {
            change.log(Line::approval(&approval))?;
        }
        Ok(Some(Progress::Decided(decision)))
    }

    /// Returns nothing if the yes does not cover what the policy now asks.
    fn use_yes(&self, tx: &mut dyn Tx, approval: &Approval) -> Stored<Option<Decision>> {
        let (policy, mut judgement) = (&self.active.policy, self.judgement.clone());
        let was_seen = approval.release.is_none();
        if let Some(call) = self.subject.call() {
            if approval.revision > 0 && judgement.effect != Effect::Deny {
                let running = approval.running(call).map_err(|error| StoreError(error.to_string()))?;
                judgement = approval.judge_revised(&*sessions::with_labels(tx, &self.active, &call.caller)?, &running);
            }
            sessions::weigh(tx, policy, call, &mut judgement, was_seen.then_some(&approval.judgement))?;
        }
        if judgement.effect == Effect::Deny {
            return Ok(Some(Decision { approval_id: Some(approval.id.clone()), ..judgement.into() }));
        }
        // External work has been done, and asking again would have it done twice.
        if !Yes::Approval(approval).covers(&judgement, policy) && !approval.judgement.is_external() {
            return Ok(None);
        }
        match &self.subject {
            Subject::Call(call) => {
                in_advance::use_up_step(tx, call)?;
                sessions::record(tx, policy, call, &judgement, was_seen)?;
            }
            Subject::Plan(plan) => {
                ApprovedStep::of(plan, approval, tx.now()).try_for_each(|step| tx.save_step(&step))?
            }
            Subject::Question(_) => {}
        }
        Ok(Some(Decision { on_success: judgement.session_effects.on_success, ..approval.into() }))
    }

    /// Takes off the judgement what an earlier gate has counted, and returns the yes that it got if that is enough.
    fn by_first_gate(&self, tx: &mut dyn Tx, call: &Call, judgement: &mut Judgement) -> Stored<Option<Decision>> {
        let (policy, Some(passed)) = (&self.active.policy, &self.passed) else { return Ok(None) };
        passed.drop_charges(judgement);
        let Some(cause) = passed.answer else { return Ok(None) };
        let mut weighed = judgement.clone();
        sessions::weigh(tx, policy, call, &mut weighed, Some(&passed.judgement))?;
        if !passed.covers(&weighed, policy) {
            return Ok(None);
        }
        sessions::record(tx, policy, call, &weighed, cause != Cause::Grant)?;
        let reason = "A person allowed this call at the gate before this one.".to_owned();
        let decision = Decision::answering(weighed, Effect::Allow, cause, reason);
        Ok(Some(Decision {
            approval_id: passed.approval_id.clone(),
            approved_by: passed.approved_by.clone(),
            ..decision
        }))
    }

    fn by_policy(&self, tx: &mut dyn Tx) -> Stored<Progress> {
        let (policy, mut judgement) = (&self.active.policy, self.judgement.clone());
        let Some(call) = self.subject.call() else { return Ok(unanswered(judgement, policy.unattended)) };
        if let Some(decision) = self.by_first_gate(tx, call, &mut judgement)? {
            return Ok(Progress::Decided(decision));
        }
        sessions::weigh(tx, policy, call, &mut judgement, None)?;
        let progress = match in_advance::answer(tx, &self.active, call, &judgement)? {
            Some(decision) => Progress::Decided(decision),
            None if call.can_ask_in_host && policy.asks_in_host(&judgement) => {
                // The gate does not learn the answer, so the call counts, and its labels can only restrict.
                judgement.session_effects.labels = judgement.session_effects.labels.restricting();
                sessions::record(tx, policy, call, &judgement, false)?;
                return Ok(Progress::Decided(Decision { verdict: Verdict::AskInHost, ..judgement.into() }));
            }
            None => unanswered(judgement.clone(), policy.unattended),
        };
        match &progress {
            Progress::Decided(decision) if decision.effect() == Effect::Allow => {
                sessions::record(tx, policy, call, &judgement, decision.cause == Cause::Plan)?;
            }
            _ => sessions::keep(tx, policy, call)?,
        }
        Ok(progress)
    }
}

impl Change<'_> {
    /// Unbinds an approval from its subject. One that could still have let it through records and logs why it will not.
    pub fn cancel(&mut self, mut approval: Approval, cause: Cause, reason: &str) -> Result<(), Error> {
        let was = approval.state;
        if approval.is_open() {
            approval.cancel(cause, reason.to_owned(), self.now());
            return self.update(&approval, was);
        }
        approval.binding = None;
        Ok(self.tx.save_approval(&approval)?)
    }
}

/// What comes of a judgement that no approval, grant or plan answers.
fn unanswered(judgement: Judgement, unattended: Option<Effect>) -> Progress {
    match (judgement.effect, unattended) {
        (Effect::Ask, None) => Progress::MustAsk(judgement),
        (Effect::Ask, Some(_)) => {
            let is_allowed = judgement.with_nobody_there(unattended) == Effect::Allow;
            let (effect, word) = if is_allowed { (Effect::Allow, "allowed") } else { (Effect::Deny, "denied") };
            let reason = format!("{} Nobody is there to ask, so it is {word}.", judgement.reason);
            Progress::Decided(Decision::answering(judgement, effect, Cause::Unattended, reason))
        }
        _ => Progress::Decided(judgement.into()),
    }
}
