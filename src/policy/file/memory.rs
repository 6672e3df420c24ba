//! Compiles the `[[limit]]`s and `[[label]]`s of one file.

use super::{includes::OwnPaths, node::Node, problem::Problems, rules::selector};
use crate::{
    call::ArgumentPath,
    policy::{
        Effect,
        label::Label,
        limit::{Limit, Per, amount},
        matcher::Side,
    },
};

pub fn limit(node: &Node, own: &OwnPaths, problems: &mut Problems) -> Option<Limit> {
    let selector = selector(node, Side::Strict, own, problems);
    let sum = node.compile_of("sum", problems, ArgumentPath::parse).pop();
    let per = node.compile_of("per", problems, Per::parse).pop().unwrap_or(Per::Session);
    let effect = node.get("effect").and_then(Node::choice).unwrap_or(Effect::Ask);
    if let Some(route) = node.get("route").filter(|_| effect == Effect::Deny) {
        problems
            .error(&route.location, "a limit that denies asks nobody, so it has no use for a `route`")
            .help("remove it");
    }
    let written = node.get("max")?;
    let max = match amount(written.number()?) {
        Some(max) if max.is_integer() || node.get("sum").is_some() => Ok(max),
        Some(_) => Err("without `sum`, calls are counted, so `max` must be a whole number"),
        None => Err("`max` takes a number of 0 or more"),
    };
    Some(Limit {
        max: problems.check(&written.location, max)?,
        id: node.text_of("id")?.into(),
        selector,
        sum,
        per,
        identical: node.is_set("identical"),
        window: node.get("window").and_then(Node::duration),
        effect,
        reason: node.text_of("reason").map(str::to_owned),
    })
}

pub fn label(node: &Node, own: &OwnPaths, problems: &mut Problems) -> Option<Label> {
    let loose = selector(node, Side::Strict, own, problems);
    // A mistake would be reported twice. What only the permissive side refuses is left out of it.
    let mut repeated = Problems::default();
    let exact = Some(selector(node, Side::Permissive, own, &mut repeated)).filter(|_| !repeated.has_errors());
    let name = node.get("name")?;
    if name.text()?.trim().is_empty() {
        problems.error(&name.location, "a label needs a name");
    }
    Some(Label { name: name.text()?.into(), loose, exact })
}
