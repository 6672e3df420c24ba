//! Answers that people gave ahead of time: the steps of approved plans, and grants.

use crate::{
    call::Call,
    model::{ApprovedStep, Decision, Grant, Yes},
    policy::{Cause, Effect, Judgement, Policy},
    store::{Stored, Tx},
};

/// Answers a call with a plan step or else a grant, and uses that up.
pub fn answer(tx: &mut dyn Tx, policy: &Policy, call: &Call, judgement: &Judgement) -> Stored<Option<Decision>> {
    if !judgement.can_be_answered_in_advance() {
        return Ok(None);
    }
    let allow = |cause, reason| Decision::answering(judgement.clone(), Effect::Allow, cause, reason);
    if let Some(step) = steps_for(tx, call)?.into_iter().find(|step| Yes::Step(step).covers(judgement, policy)) {
        tx.drop_step(&step)?;
        let decision = allow(Cause::Plan, format!("This is step {} of a plan that a person approved.", step.step));
        return Ok(Some(Decision { approval_id: Some(step.approval_id), plan_step: Some(step.step), ..decision }));
    }
    if judgement.effect == Effect::Allow {
        return Ok(None);
    }
    for key in Grant::keys(call, judgement.arguments.as_deref()) {
        let mut grants = tx.grants_with_key(key)?.into_iter();
        let Some(mut grant) = grants.find(|grant| Yes::Grant(grant, call).covers(judgement, policy)) else { continue };
        grant.uses = grant.uses.saturating_add(1);
        if grant.uses == grant.terms.max_uses {
            tx.drop_grant(&grant.id)?;
        } else {
            tx.save_grant(&grant)?;
        }
        let decision = allow(Cause::Grant, "A person allowed this ahead of time, with a grant.".to_owned());
        return Ok(Some(Decision { grant_id: Some(grant.id), ..decision }));
    }
    Ok(None)
}

/// A planned call that needed an approval of its own has still had its turn.
pub fn use_up_step(tx: &mut dyn Tx, call: &Call) -> Stored<()> {
    steps_for(tx, call)?.first().map_or(Ok(()), |step| tx.drop_step(step))
}

/// The narrowest step comes first, which leaves the open ones for calls that need them.
fn steps_for(tx: &mut dyn Tx, call: &Call) -> Stored<Vec<ApprovedStep>> {
    let mut steps = tx.steps_with_key(ApprovedStep::key(call))?;
    steps.retain(|step| step.is_for(call));
    steps.sort_by_key(|step| step.open.len());
    Ok(steps)
}
