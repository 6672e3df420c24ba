//! Holds a call's charges against the stored totals, and words what it finds.

use std::time::Duration;

use bigdecimal::BigDecimal;

use crate::{
    call::{Call, Digest},
    model::Total,
    operation::Summary,
    policy::{AskReason, Cause, Charge, Effect, Judgement, Limit, Per, Policy},
    store::{Stored, Tx},
    time::Timestamp,
};

/// Returns a summary for each limit, to tell a reviewer how much of it is used.
pub fn weigh(tx: &mut dyn Tx, judgement: &mut Judgement) -> Stored<Vec<Summary>> {
    let mut usage = Vec::new();
    for Charge { limit, entry } in judgement.session_effects.charges.clone() {
        let objection = match entry {
            Err(why) => Some(format!("Limit `{}` cannot count this call: {why}.", limit.id)),
            Ok((keys, amount)) => {
                let totals = keys.iter().map(|key| current(tx, &limit, *key)).collect::<Stored<Vec<_>>>()?;
                let fullest = totals.into_iter().max_by_key(Total::sum).unwrap_or_default();
                let [adds, used, max] = [&amount, &fullest.sum(), &limit.max].map(plain);
                usage.push(Summary::Limit { id: limit.id.to_string(), amount: adds, used, max });
                (fullest.sum() + &amount > limit.max).then(|| excess(&limit, &fullest, &amount, tx.now()))
            }
        };
        let Some(reason) = objection else { continue };
        let reason = limit.reason.iter().fold(reason, |reason, own| format!("{reason} {own}"));
        if limit.effect == Effect::Deny && judgement.effect != Effect::Deny {
            judgement.deny(Cause::Limit, reason, vec![limit.id.clone()]);
        } else {
            judgement.also_ask(AskReason::Limit(limit.id.clone()), Cause::Limit, &reason, Some(&limit.id));
        }
    }
    Ok(usage)
}

pub fn record(tx: &mut dyn Tx, call: &Call, judgement: &Judgement) -> Stored<()> {
    for Charge { limit, entry } in &judgement.session_effects.charges {
        let Ok((keys, amount)) = entry else { continue };
        let session = (limit.per == Per::Session).then(|| call.caller.session_digest());
        for key in keys {
            let mut total = current(tx, limit, *key)?;
            total.add(amount, limit.window, tx.now());
            tx.save_total(*key, &total, session, limit)?;
        }
    }
    Ok(())
}

fn current(tx: &mut dyn Tx, limit: &Limit, key: Digest) -> Stored<Total> {
    Ok(tx.total(key)?.within(limit.window, tx.now()))
}

fn excess(limit: &Limit, total: &Total, amount: &BigDecimal, now: Timestamp) -> String {
    let calls = if limit.identical { "identical calls" } else { "calls" };
    let what = limit.sum.as_ref().map_or(calls.to_owned(), |path| format!("of `{path}`"));
    let scope = match &limit.per {
        Per::Global => "in all".to_owned(),
        per @ (Per::Argument(_) | Per::Context(_)) => format!("for each `{per}`"),
        per => format!("for each {per}"),
    };
    let span = limit.window.map(|window| format!(" in {}", humantime::format_duration(window))).unwrap_or_default();
    let (max, used, adds) = (plain(&limit.max), plain(&total.sum()), plain(amount));
    let outlook = match limit.window.and_then(|window| total.falls_to(&(&limit.max - amount), window)) {
        Some(time) => {
            let wait = Duration::from_secs(now.until(time).as_millis().div_ceil(1000).try_into().unwrap_or(u64::MAX));
            format!(" The window frees up in {}, at {time}.", humantime::format_duration(wait))
        }
        None if *amount > limit.max => " That alone is more than the limit.".to_owned(),
        None => String::new(),
    };
    format!(
        "Limit `{}` allows {max} {what} {scope}{span}: {used} of {max} is used, and this call adds {adds}.{outlook}",
        limit.id
    )
}

fn plain(number: &BigDecimal) -> String {
    number.normalized().to_plain_string()
}

/// Keeps the totals that are about to be dropped, if their limit's window has been lengthened since they were counted.
pub fn keep_lengthened(tx: &mut dyn Tx, policy: &Policy) -> Stored<()> {
    for id in tx.limits_with_expired_totals()? {
        if let Some(limit) = policy.limit(&id) {
            tx.extend_totals(&id, limit.window)?;
        }
    }
    Ok(())
}
