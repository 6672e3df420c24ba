//! Answers that people gave ahead of time: the steps of approved plans, and grants.
//!
//! - One that leaves arguments open does not answer what cannot be told.
//! - For a grant, escalation does not count, and only the voters who chose `remember` do. It takes the narrowest of
//!   their terms.
//! - A plan step answers only the reasons to ask that its reviewers saw, and only a call that is rewritten as they saw
//!   it.
//! - A remembered exact call is bound to its `links`, `findings` and `context`, and to its folders if the tool has a
//!   typed path or command.

use crate::{
    call::Call,
    model::{ApprovedStep, Decision, Grant, Yes},
    policy::{ActivePolicy, AskReason, Cause, Effect, Judgement},
    store::{Stored, Tx},
};

/// Answers a call with a plan step or else with grants, and uses that up.
pub fn answer(tx: &mut dyn Tx, active: &ActivePolicy, call: &Call, judgement: &Judgement) -> Stored<Option<Decision>> {
    if !judgement.can_be_answered_in_advance() {
        return Ok(None);
    }
    let allow = |cause, reason| Decision::answering(judgement.clone(), Effect::Allow, cause, reason);
    let covers = |step: &ApprovedStep| Yes::Step(step, call).covers(judgement, &active.policy);
    if let Some(step) = steps_for(tx, call)?.into_iter().find(covers) {
        tx.drop_step(&step)?;
        let decision = allow(Cause::Plan, format!("This is step {} of a plan that a person approved.", step.step));
        return Ok(Some(Decision {
            approval_id: Some(step.approval_id),
            plan_step: Some(step.step),
            approved_by: step.approvers.reviewers,
            ..decision
        }));
    }
    let decision = || allow(Cause::Grant, "A person allowed this ahead of time, with a grant.".to_owned());
    Ok(use_grants(tx, active, call, judgement)?.map(|grant| Decision {
        grant_id: Some(grant.id),
        approved_by: grant.approvers.reviewers,
        ..decision()
    }))
}

/// Counts a use of each grant that it takes to answer an ask, and returns the first of them.
pub fn use_grants(tx: &mut dyn Tx, active: &ActivePolicy, call: &Call, judgement: &Judgement) -> Stored<Option<Grant>> {
    let mut grants = if judgement.effect == Effect::Ask { grants_for(tx, active, call, judgement)? } else { vec![] };
    for grant in &mut grants {
        grant.uses = grant.uses.saturating_add(1);
        if grant.uses == grant.terms.max_uses {
            tx.drop_grant(&grant.id)?;
        } else {
            tx.save_grant(grant)?;
        }
    }
    Ok(grants.into_iter().next())
}

/// Returns one grant for the whole call, or one with a pattern for each operation that asks, or none.
fn grants_for(tx: &mut dyn Tx, active: &ActivePolicy, call: &Call, judgement: &Judgement) -> Stored<Vec<Grant>> {
    let covers = |grant: &Grant| Yes::Grant(grant, call).covers(judgement, &active.policy);
    for key in Grant::keys(call, judgement.arguments.as_deref()) {
        if let Some(grant) = tx.grants_with_key(key)?.into_iter().find(covers) {
            return Ok(vec![grant]);
        }
    }
    let mut grants = Vec::new();
    if judgement.ask_reasons.iter().eq([&AskReason::RiskTier]) {
        for key in Grant::pattern_keys(&call.caller) {
            grants.extend(tx.grants_with_key(key)?.into_iter().filter(covers));
        }
    }
    grants.retain(|grant| grant.pattern.is_some() && (grant.tool.is_empty() || grant.tool == call.name()));
    let patterns: Vec<_> = grants.iter().filter_map(|it| Some((it.pattern.as_ref()?, &*it.workspace))).collect();
    let used = if patterns.is_empty() { None } else { active.covering(call, &patterns) };
    Ok(used.into_iter().flatten().filter_map(|position| grants.get(position).cloned()).collect())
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
