//! Compiles the `[[limit]]`s and `[[label]]`s of one file, which are what a session's history is kept for.

use super::{
    habits,
    includes::Surroundings,
    keys::{LabelKeys, LimitKeys},
    matchers::{self, require_matcher},
    node::Node,
    problem::Problems,
};
use crate::{
    call::ArgumentPath,
    policy::{
        Effect,
        label::Label,
        limit::{Limit, Per, amount},
        matcher::Side,
    },
};

pub fn limit(table: &Node, own: &Surroundings, problems: &mut Problems) -> Option<Limit> {
    let keys = LimitKeys::of(table);
    require_matcher(table, keys.id, problems);
    let selector = matchers::selector(table, keys.selector, Side::Strict, own, problems);
    habits::warn_of_args_prefix(keys.sum.text().unwrap_or_default(), keys.sum, problems);
    let sum = keys.sum.compile(problems, ArgumentPath::parse).pop();
    let per = keys.per.compile(problems, Per::parse).pop().unwrap_or(Per::Session);
    let effect = keys.effect.choice().unwrap_or(Effect::Ask);
    if keys.route.is_present() && effect == Effect::Deny {
        let message = "a limit that denies asks nobody, so it has no use for a `route`";
        problems.error(&keys.route.location, message).help("remove it");
    }
    let max = match amount(keys.max.number()?) {
        Some(max) if max.is_integer() || keys.sum.is_present() => Ok(max),
        Some(_) => Err("without `sum`, calls are counted, so `max` must be a whole number"),
        None => Err("`max` takes a number of 0 or more"),
    };
    let max = problems.check(&keys.max.location, max)?;
    let (identical, window) = (keys.identical.is_true(), keys.window.duration());
    let reason = keys.reason.text().map(str::to_owned);
    Some(Limit { id: keys.id.text()?.into(), selector, sum, max, per, identical, window, effect, reason })
}

pub fn label(table: &Node, own: &Surroundings, problems: &mut Problems) -> Option<Label> {
    let LabelKeys { name, needs_success, selector } = LabelKeys::of(table);
    require_matcher(table, name, problems);
    let loose = matchers::selector(table, selector, Side::Strict, own, problems);
    // The second pass would report each mistake again. A label that only it refuses never matches exactly.
    let mut repeated = Problems::default();
    let exact = matchers::selector(table, selector, Side::Permissive, own, &mut repeated);
    if name.text()?.trim().is_empty() {
        problems.error(&name.location, "a label needs a name");
    }
    Some(Label {
        name: name.text()?.into(),
        loose,
        exact: (!repeated.has_errors()).then_some(exact),
        needs_success: needs_success.is_true(),
    })
}
