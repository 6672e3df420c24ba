//! Weighs a judgement against what is stored: the call's own approval first, and then the session's count.

use super::{Answer, Verdict};
use crate::{
    call::Call,
    policy::{Cause, Effect, Ground, Judgement, Policy},
    review::{Approval, State},
    store::{Stored, Tx},
};

pub enum Step {
    Answer(Answer),
    /// People have been asked already.
    Wait(Box<Approval>),
    /// People have to be asked.
    Ask(Judgement),
}

/// Whether the judgement alone is the answer, so that the store need not be waited for.
pub fn is_final(policy: &Policy, call: &Call, judgement: &Judgement) -> bool {
    match judgement.effect {
        Effect::Deny => true,
        Effect::Ask => false,
        Effect::Allow => policy.agent(&call.caller.agent).max_actions.is_none(),
    }
}

pub struct Settlement<'a> {
    pub tx: &'a mut dyn Tx,
    pub policy: &'a Policy,
    pub call: &'a Call,
    /// Approvals whose state this changed, to be published after the commit.
    pub changed: Vec<Approval>,
}

impl Settlement<'_> {
    /// `awaited` is the approval that this RPC has been waiting for.
    pub fn settle(&mut self, judgement: Judgement, awaited: Option<&str>) -> Stored<Step> {
        if let Some(id) = awaited
            && let Some(ended) = self.tx.approval(id)?.filter(|approval| approval.binding.is_none())
            && ended.state != State::Approved
        {
            // A "no" goes to all who waited for it, and a "yes" only to the first.
            return Ok(Step::Answer((&ended).into()));
        }
        if let Some(approval) = self.tx.approval_for(self.call.digest())?
            && let Some(step) = self.by_approval(approval, &judgement)?
        {
            return Ok(step);
        }
        self.by_policy(judgement)
    }

    /// Nothing if the approval no longer speaks for the call.
    fn by_approval(&mut self, mut approval: Approval, judgement: &Judgement) -> Stored<Option<Step>> {
        let now = self.tx.now();
        let was_pending = approval.state == State::Pending;
        approval.catch_up(now);
        let is_moot =
            approval.state == State::Pending && (self.policy.unattended.is_some() || judgement.effect == Effect::Deny);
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
            self.collect(&approval, judgement)?
        };
        self.tx.save_approval(&approval)?;
        self.changed.extend(was_pending.then_some(approval));
        Ok(answer.map(Step::Answer))
    }

    /// Nothing if a "yes" does not cover what the policy now asks.
    fn collect(&mut self, approval: &Approval, judgement: &Judgement) -> Stored<Option<Answer>> {
        if approval.state == State::Approved {
            if judgement.effect == Effect::Deny {
                return Ok(Some(Answer { approval_id: Some(approval.id.clone()), ..judgement.clone().into() }));
            }
            if !approval.has_shown(judgement) {
                return Ok(None);
            }
            if approval.grounds.contains(&Ground::MaxActions) {
                self.tx.set_actions(self.call.caller.session_digest(), 0)?;
            }
        }
        Ok(Some(approval.into()))
    }

    fn by_policy(&mut self, mut judgement: Judgement) -> Stored<Step> {
        let max_actions = self.policy.agent(&self.call.caller.agent).max_actions;
        let may_hide_deny = judgement.grounds.iter().any(Ground::may_hide_deny);
        let without_person = self.policy.unattended.map(|effect| if may_hide_deny { Effect::Deny } else { effect });
        if let Some(max) = max_actions.filter(|_| judgement.effect != Effect::Deny) {
            let session = self.call.caller.session_digest();
            let made = self.tx.actions(session)?;
            if made >= max {
                let reason =
                    format!("This session has made {made} calls without a person, and `max_actions` is {max}.");
                judgement.also_ask(Ground::MaxActions, Cause::Limit, &reason, Some("max_actions"));
            }
            let goes_ahead = judgement.effect == Effect::Allow || without_person == Some(Effect::Allow);
            let count = match (goes_ahead, made >= max) {
                (false, _) => made,
                (true, false) => made + 1,
                (true, true) => 0,
            };
            self.tx.set_actions(session, count)?;
        }
        Ok(match (judgement.effect, without_person) {
            (Effect::Ask, None) => Step::Ask(judgement),
            (Effect::Ask, Some(effect)) => Step::Answer(unattended(judgement, effect)),
            _ => Step::Answer(judgement.into()),
        })
    }
}

fn unattended(judgement: Judgement, effect: Effect) -> Answer {
    let (verdict, outcome) =
        if effect == Effect::Allow { (Verdict::Allow, "allowed") } else { (Verdict::Deny, "denied") };
    let reason = format!("{} Nobody is there to ask, so it is {outcome}.", judgement.reason);
    Answer { verdict, cause: Cause::Unattended, reason, ..judgement.into() }
}
