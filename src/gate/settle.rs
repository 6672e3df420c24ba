//! Weighs a judgement against what is stored: the subject's own approval first, then counts, plans and grants.

use std::borrow::Cow;

use super::{Answer, in_advance};
use crate::{
    call::{Call, Subject},
    history,
    policy::{ActivePolicy, Cause, Effect, Judgement},
    review::{Approval, PlannedCall, State},
    store::{StoreError, Stored, Tx},
};

pub enum Step {
    Answer(Answer),
    /// People have been asked already.
    Wait(Box<Approval>),
    /// People have to be asked.
    Ask(Judgement),
}

/// A subject, and what one version of the policy says of it.
#[derive(Clone)]
pub struct Judged {
    pub subject: Subject,
    pub active: ActivePolicy,
    pub judgement: Judgement,
}

impl Judged {
    pub fn new(subject: Subject, active: ActivePolicy) -> Self {
        Self { judgement: active.judge(&subject), subject, active }
    }

    /// The answer, if the judgement alone gives it, so that the store need not be waited for.
    pub fn final_answer(&self) -> Option<Answer> {
        let Self { subject, active, judgement } = self;
        let is_counted = match subject.call() {
            Some(call) => history::concerns(&active.policy, call, judgement),
            None => judgement.steps.iter().any(|step| !step.session_effects.charges.is_empty()),
        };
        match judgement.effect {
            _ if judgement.session_effects.needs_labels => None,
            _ if self.is_in_shadow() => {
                (!is_counted).then(|| Answer::in_shadow(judgement.clone(), active.policy.unattended))
            }
            Effect::Ask => None,
            Effect::Allow if is_counted => None,
            Effect::Allow | Effect::Deny => Some(judgement.clone().into()),
        }
    }

    /// A question has no answer without a person.
    pub(super) fn is_in_shadow(&self) -> bool {
        !self.active.enforces
            && !self.judgement.session_effects.is_overridden
            && !matches!(self.subject, Subject::Question(_))
    }

    /// Also returns the approvals whose state this changed, to be published after the commit.
    /// `awaited` is the approval that this RPC has been waiting for.
    pub fn settle(&self, tx: &mut dyn Tx, awaited: Option<&str>) -> Stored<(Step, Vec<Approval>)> {
        history::hold(tx, &self.active.policy, self.subject.caller())?;
        let judged = self.in_session(tx)?;
        let mut settlement = Settlement { tx, judged: &judged, changed: vec![] };
        let step = if judged.is_in_shadow() { settlement.in_shadow()? } else { settlement.settle(awaited)? };
        Ok((step, settlement.changed))
    }

    /// Judged with the session's labels and, for a plan, its counts.
    pub(super) fn in_session(&self, tx: &mut dyn Tx) -> Stored<Cow<'_, Self>> {
        let mut judged = Cow::Borrowed(self);
        if self.judgement.session_effects.needs_labels
            && let Cow::Owned(active) = history::in_session(tx, &self.active, self.subject.caller())?
        {
            judged = Cow::Owned(Self::new(self.subject.clone(), active));
        }
        if !judged.judgement.steps.is_empty() {
            history::weigh_plan(tx, &mut judged.to_mut().judgement)?;
        }
        Ok(judged)
    }
}

struct Settlement<'a> {
    tx: &'a mut dyn Tx,
    judged: &'a Judged,
    changed: Vec<Approval>,
}

impl Settlement<'_> {
    /// Every call goes ahead, so every call counts.
    fn in_shadow(&mut self) -> Stored<Step> {
        // A yes to a call that has gone ahead would let it through again once the policy is enforced.
        if let Some(mut approval) = self.tx.approval_for(self.judged.subject.digest())? {
            let was_pending = approval.state == State::Pending;
            approval.end(State::Cancelled, self.tx.now());
            approval.binding = None;
            approval.save(self.tx)?;
            self.changed.extend(was_pending.then_some(approval));
        }
        let (policy, mut judgement) = (&self.judged.active.policy, self.judged.judgement.clone());
        if let Some(call) = self.judged.subject.call() {
            history::weigh(self.tx, policy, call, &mut judgement, None)?;
            history::record(self.tx, policy, call, &judgement, false)?;
        }
        Ok(Step::Answer(Answer::in_shadow(judgement, policy.unattended)))
    }

    fn settle(&mut self, awaited: Option<&str>) -> Stored<Step> {
        if let Some(id) = awaited
            && let Some(ended) = self.tx.approval(id)?.filter(|approval| approval.binding.is_none())
            && ended.state != State::Approved
        {
            // A "no" goes to all who waited for it, and a "yes" only to the first.
            return Ok(Step::Answer((&ended).into()));
        }
        if let Some(approval) = self.tx.approval_for(self.judged.subject.digest())?
            && let Some(step) = self.by_approval(approval)?
        {
            return Ok(step);
        }
        self.by_policy()
    }

    /// Nothing if the approval no longer speaks for the subject.
    fn by_approval(&mut self, mut approval: Approval) -> Stored<Option<Step>> {
        let now = self.tx.now();
        let was_pending = approval.state == State::Pending;
        approval.catch_up(now);
        let is_moot = approval.state == State::Pending
            && (self.judged.active.policy.unattended.is_some() || self.judged.judgement.effect == Effect::Deny);
        if is_moot {
            approval.end(State::Cancelled, now);
        }
        if approval.state == State::Pending {
            return Ok(Some(Step::Wait(approval.into())));
        }
        let answer = if is_moot || approval.has_lapsed(now) {
            approval.binding = None;
            None
        } else {
            approval.collect(now);
            if approval.state == State::Approved { self.collect(&approval)? } else { Some((&approval).into()) }
        };
        approval.save(self.tx)?;
        self.changed.extend(was_pending.then_some(approval));
        Ok(answer.map(Step::Answer))
    }

    /// Nothing if the "yes" does not cover what the policy now asks.
    fn collect(&mut self, approval: &Approval) -> Stored<Option<Answer>> {
        let Judged { subject, active, judgement: as_sent } = self.judged;
        let policy = &active.policy;
        let mut judgement = as_sent.clone();
        if let Some(call) = subject.call() {
            if approval.revision > 0 && judgement.effect != Effect::Deny {
                let running = approval.running(call).map_err(|error| StoreError(error.to_string()))?;
                judgement = approval.judge_revised(&*history::in_session(self.tx, active, &call.caller)?, &running);
            }
            history::weigh(self.tx, policy, call, &mut judgement, Some(&approval.judgement))?;
        }
        if judgement.effect == Effect::Deny {
            return Ok(Some(Answer { approval_id: Some(approval.id.clone()), ..judgement.into() }));
        }
        let is_covered = approval.judgement.shows(&judgement)
            && policy.reviewers.satisfy(policy.routes.of(&judgement), &approval.approvers());
        // External work has been done, and asking again would have it done twice.
        if !is_covered && !approval.judgement.is_external() {
            return Ok(None);
        }
        match subject {
            Subject::Call(call) => {
                in_advance::use_up_step(self.tx, call)?;
                history::record(self.tx, policy, call, &judgement, true)?;
            }
            Subject::Plan(plan) => {
                let now = self.tx.now();
                PlannedCall::of(plan, approval, now).try_for_each(|planned| self.tx.save_planned_call(&planned))?;
            }
            Subject::Question(_) => {}
        }
        Ok(Some(approval.into()))
    }

    fn by_policy(&mut self) -> Stored<Step> {
        let Judged { subject, active, judgement } = self.judged;
        match subject {
            Subject::Call(call) => self.by_policy_for(call, judgement.clone()),
            _ => Ok(unanswered(judgement.clone(), active.policy.unattended)),
        }
    }

    fn by_policy_for(&mut self, call: &Call, mut judgement: Judgement) -> Stored<Step> {
        let policy = &self.judged.active.policy;
        history::weigh(self.tx, policy, call, &mut judgement, None)?;
        let step = match in_advance::answer(self.tx, policy, call, &judgement)? {
            Some(answer) => Step::Answer(answer),
            None => unanswered(judgement.clone(), policy.unattended),
        };
        match &step {
            Step::Answer(answer) if answer.effect() == Effect::Allow => {
                history::record(self.tx, policy, call, &judgement, answer.cause == Cause::Plan)?;
            }
            _ => history::keep(self.tx, policy, call)?,
        }
        Ok(step)
    }
}

/// What comes of a judgement that no approval, grant or plan answers.
fn unanswered(judgement: Judgement, unattended: Option<Effect>) -> Step {
    match (judgement.effect, unattended) {
        (Effect::Ask, None) => Step::Ask(judgement),
        (Effect::Ask, Some(_)) => {
            let is_allowed = judgement.with_nobody_there(unattended) == Effect::Allow;
            let (effect, outcome) = if is_allowed { (Effect::Allow, "allowed") } else { (Effect::Deny, "denied") };
            let reason = format!("{} Nobody is there to ask, so it is {outcome}.", judgement.reason);
            Step::Answer(Answer::overruling(judgement, effect, Cause::Unattended, reason))
        }
        _ => Step::Answer(judgement.into()),
    }
}
