//! Reads the answer form as a vote.

use std::num::NonZeroU32;

use serde_json::Value;

use super::{
    form::Form,
    inputs::{Control, Input, Inputs},
    page::Problem,
};
use crate::{
    call::{Arguments, canonical, parse_object, patch},
    engine::Error,
    model::{
        NewVote, State, Terms,
        view::{CallView, View},
    },
    policy::Pattern,
    text::quoted,
};

/// A plain yes or no. Only the button that says so approves.
pub fn plain(form: &Form, id: &str, revision: u32) -> Result<NewVote, Problem> {
    let approve = match form.get("answer") {
        "approve" => true,
        "refuse" => false,
        _ => return Err(Problem::invalid("choose Approve or Refuse")),
    };
    let reason = form.get("reason").trim().to_owned();
    Ok(NewVote { approval_id: id.to_owned(), approve, reason, revision, ..NewVote::default() })
}

pub fn read(form: &Form, view: &View, depth: usize) -> Result<NewVote, Problem> {
    let revision = form.parsed("revision")?.ok_or_else(|| Problem::invalid("this form names no revision"))?;
    let mut vote = plain(form, &view.id, revision)?;
    if !vote.approve || view.state != State::Pending {
        return Ok(vote);
    }
    // The controls can only be read against the values that they were drawn from.
    if revision != view.revision {
        return Err(Error::Stale(view.revision).into());
    }
    let inputs = Inputs::new(view, form.has("whole"));
    if let Some(call) = view.call().filter(|_| inputs.can_edit) {
        vote.values_json = edit(form, &inputs, call.arguments.clone(), depth)?;
    } else if !inputs.fields.is_empty() {
        let mut values = Arguments::new();
        for input in &inputs.fields {
            values.extend(input.read(form, depth)?.map(|value| (input.name.clone(), value)));
        }
        vote.values_json = canonical(&values);
    }
    if let Some(input) = inputs.result.filter(|input| input.is_changed(form)) {
        vote.result_json = canonical(&result(form, &input, depth)?);
    }
    (vote.remember, vote.patterns) = remembering(form)?;
    Ok(vote)
}

/// Whether the request already has all that this form would do, as after the first of a double click.
pub fn is_given(form: &Form, view: &View, reviewer: &str, revision: u32, depth: usize) -> bool {
    let Ok(sent) = plain(form, &view.id, revision) else { return false };
    let is_own_edit = view.revision.checked_sub(1) == Some(revision)
        && view.edits.last().is_some_and(|edit| edit.reviewer == reviewer);
    let Some(own) = view.votes.iter().find(|vote| vote.reviewer == reviewer) else {
        // An edit that passes a limit is applied with no vote.
        return sent.approve && is_own_edit && view.state == State::Pending && changes_nothing(form, view, depth);
    };
    let is_same_yes = || {
        let is_same_grant = |(terms, patterns): (_, Vec<_>)| terms == own.remember && patterns == own.patterns;
        remembering(form).is_ok_and(is_same_grant) && changes_nothing(form, view, depth)
    };
    (view.revision == revision || is_own_edit)
        && (own.approved, &own.reason) == (sent.approve, &sent.reason)
        && (!sent.approve || is_same_yes())
}

fn changes_nothing(form: &Form, view: &View, depth: usize) -> bool {
    let inputs = Inputs::new(view, form.has("whole"));
    let is_kept = |input: &Input| input.read(form, depth).is_ok_and(|value| value == input.current);
    let is_edited = |call: &CallView| !edit(form, &inputs, call.arguments.clone(), depth).is_ok_and(|it| it.is_empty());
    let has_result = |input: &Input| !input.is_changed(form) || result(form, input, depth).ok() == input.current;
    inputs.fields.iter().all(is_kept)
        && !view.call().filter(|_| inputs.can_edit).is_some_and(is_edited)
        && inputs.result.iter().all(has_result)
}

fn result(form: &Form, input: &Input, depth: usize) -> Result<Value, Problem> {
    let text = Some(input.text(form)).filter(|text| !text.trim().is_empty());
    let result = if form.has("result_is_text") { text.map(Value::from) } else { input.read(form, depth)? };
    result.ok_or_else(|| Problem::invalid("supply the result"))
}

fn remembering(form: &Form) -> Result<(Option<Terms>, Vec<Pattern>), Problem> {
    let terms = terms(form)?;
    if !terms.is_some_and(|terms| terms.similar) {
        return Ok((terms, Vec::new()));
    }
    let lines = form.get("patterns").lines().filter(|line| !line.trim().is_empty());
    let patterns: Vec<_> = lines.map(str::parse).collect::<Result<_, String>>().map_err(Problem::invalid)?;
    if patterns.is_empty() {
        return Err(Problem::invalid("keep at least one pattern, or remember something else"));
    }
    Ok((terms, patterns))
}

/// The merge patch, or empty text if no argument was touched.
fn edit(form: &Form, inputs: &Inputs, before: Arguments, depth: usize) -> Result<String, Problem> {
    let mut after = before.clone();
    for input in &inputs.arguments {
        if input.is_removed(form) {
            after.remove(&input.name);
            continue;
        }
        let value = input.read(form, depth)?.or((input.control == Control::Text).then(|| "".into()));
        let empty = || Problem::invalid(format!("{} is empty; give it a value, or remove it", quoted(&input.name)));
        after.insert(input.name.clone(), value.ok_or_else(empty)?);
    }
    let added = parse_object(form.get("added").trim(), depth);
    after.extend(added.map_err(|error| Problem::invalid(format!("the added arguments cannot be read: {error}")))?);
    if after == before {
        return Ok(String::new());
    }
    let patch = patch::between(&Value::Object(before), &Value::Object(after));
    patch.map(|patch| canonical(&patch)).map_err(|error| Problem::invalid(error.to_string()))
}

fn terms(form: &Form) -> Result<Option<Terms>, Problem> {
    let has_terms = ["lifetime", "uses"].iter().any(|name| !form.get(name).trim().is_empty())
        || ["until_revoked", "any_session"].iter().any(|name| form.has(name));
    let (similar, any_arguments) = match form.get("remember") {
        "" if has_terms => {
            return Err(Problem::invalid("choose what to stop asking about, or clear the terms under Remember"));
        }
        "" => return Ok(None),
        "call" => (false, false),
        "similar" => (true, false),
        "tool" => (false, true),
        other => return Err(Problem::invalid(format!("{} is not a way to remember", quoted(other)))),
    };
    Ok(Some(Terms {
        any_arguments,
        any_session: form.has("any_session"),
        similar,
        lifetime: match (form.lifetime()?, form.has("until_revoked")) {
            (Some(_), true) => return Err(Problem::invalid("give a time or choose until it is revoked, not both")),
            (None, true) => Terms::UNTIL_REVOKED,
            (lifetime, false) => lifetime.unwrap_or(Terms::DEFAULT_LIFETIME),
        },
        max_uses: form
            .parsed("uses")
            .map_err(|_| {
                Problem::invalid("type how many times as a whole number above zero, such as 10, or leave it empty")
            })?
            .map_or(0, NonZeroU32::get),
    }))
}
