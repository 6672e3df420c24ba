//! Answers that people gave ahead of time: the steps of approved plans, and grants.

use super::Answer;
use crate::{
    call::Call,
    policy::{Cause, Effect, Judgement, Policy},
    review::{Grant, PlannedCall},
    store::{Stored, Tx},
};

/// Uses up what it answers with.
pub fn answer(tx: &mut dyn Tx, policy: &Policy, call: &Call, judgement: &Judgement) -> Stored<Option<Answer>> {
    if !judgement.can_be_answered_in_advance() {
        return Ok(None);
    }
    let is_approved = |approvers| policy.reviewers.satisfy(policy.routes.of(judgement), approvers);
    let allow = |cause, reason| Answer::overruling(judgement.clone(), Effect::Allow, cause, reason);

    let steps = steps_for(tx, call)?;
    if let Some(planned) = steps.iter().find(|planned| planned.answers(judgement) && is_approved(&planned.approvers)) {
        tx.drop_planned_call(planned)?;
        let answer = allow(Cause::Plan, format!("This is step {} of a plan that a person approved.", planned.step));
        return Ok(Some(Answer {
            approval_id: Some(planned.approval_id.clone()),
            plan_step: Some(planned.step),
            ..answer
        }));
    }
    if judgement.effect == Effect::Allow {
        return Ok(None);
    }
    let mut grants = Vec::new();
    for key in Grant::keys(call, judgement.arguments.as_deref()) {
        grants.append(&mut tx.grants_with_key(key)?);
    }
    let Some(grant) = grants.iter().find(|grant| grant.answers(call, judgement) && is_approved(&grant.approvers))
    else {
        return Ok(None);
    };
    let used = Grant { uses: grant.uses.saturating_add(1), ..grant.clone() };
    if used.uses == used.terms.max_uses { tx.drop_grant(&used.id).map(drop) } else { tx.save_grant(&used) }?;
    let answer = allow(Cause::Grant, "A person allowed this ahead of time, with a grant.".to_owned());
    Ok(Some(Answer { grant_id: Some(used.id), ..answer }))
}

/// A planned call that needed an approval of its own has still had its turn.
pub fn use_up_step(tx: &mut dyn Tx, call: &Call) -> Stored<()> {
    steps_for(tx, call)?.first().map_or(Ok(()), |planned| tx.drop_planned_call(planned))
}

/// The narrowest first, which leaves the open ones for calls that need them.
fn steps_for(tx: &mut dyn Tx, call: &Call) -> Stored<Vec<PlannedCall>> {
    let mut steps = tx.planned_calls(PlannedCall::key(call))?;
    steps.retain(|planned| planned.is_for(call));
    steps.sort_by_key(|planned| planned.open.len());
    Ok(steps)
}
