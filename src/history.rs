//! What earlier calls mean for this one, and what this one leaves behind once it goes ahead.

use crate::{
    call::Call,
    policy::{Cause, Effect, Ground, Judgement, Policy},
    store::{Stored, Tx},
};

/// Whether a call that the rules allow still has to be weighed and recorded.
pub fn concerns(policy: &Policy, call: &Call) -> bool {
    policy.agent(&call.caller.agent).max_actions.is_some()
}

/// Makes the judgement as strict as the counts of this moment require.
pub fn weigh(tx: &mut dyn Tx, policy: &Policy, call: &Call, judgement: &mut Judgement) -> Stored<()> {
    let max_actions = policy.agent(&call.caller.agent).max_actions;
    if let Some(max) = max_actions.filter(|_| judgement.effect != Effect::Deny) {
        let made = tx.actions(call.caller.session_digest())?;
        if made >= max {
            let reason = format!("This session has made {made} calls without a person, and `max_actions` is {max}.");
            judgement.also_ask(Ground::MaxActions, Cause::Limit, &reason, Some("max_actions"));
        }
    }
    Ok(())
}

/// As `weigh`, for a call that a person has seen. It is not one more without a person, so `max_actions` bears on it
/// only if that was `shown`: approving it for another reason never starts the count again.
pub fn weigh_seen(
    tx: &mut dyn Tx,
    policy: &Policy,
    call: &Call,
    judgement: &mut Judgement,
    shown: &Judgement,
) -> Stored<()> {
    if shown.grounds.contains(&Ground::MaxActions) { weigh(tx, policy, call, judgement) } else { Ok(()) }
}

/// Counts a call that goes ahead. `was_seen` says that a person approved it, alone or in a plan.
pub fn record(tx: &mut dyn Tx, policy: &Policy, call: &Call, judgement: &Judgement, was_seen: bool) -> Stored<()> {
    if policy.agent(&call.caller.agent).max_actions.is_some() {
        let session = call.caller.session_digest();
        let starts_again = judgement.grounds.contains(&Ground::MaxActions);
        let count = if starts_again { 0 } else { tx.actions(session)?.saturating_add((!was_seen).into()) };
        tx.set_actions(session, count)?;
    }
    Ok(())
}

/// Keeps the counts of a session that is in use, though its call does not go ahead.
pub fn keep(tx: &mut dyn Tx, policy: &Policy, call: &Call) -> Stored<()> {
    if concerns(policy, call) {
        let session = call.caller.session_digest();
        let count = tx.actions(session)?;
        tx.set_actions(session, count)?;
    }
    Ok(())
}
