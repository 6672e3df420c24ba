//! Describes the difference between two sets of arguments, as a JSON merge patch (RFC 7386) and in words.

use anyhow::bail;
use serde_json::{Map, Value};

use crate::text::quoted;

/// Returns the patch that turns `before` into exactly `after`.
pub fn between(before: &Value, after: &Value) -> anyhow::Result<Value> {
    patch_at("", before, after)
}

fn patch_at(path: &str, before: &Value, after: &Value) -> anyhow::Result<Value> {
    let members = match after {
        Value::Null => bail!("an edit cannot set {} to null; remove it, or give it a value", quoted(path)),
        Value::Object(members) => members,
        _ => return Ok(after.clone()),
    };
    let removed = before.as_object().into_iter().flat_map(Map::keys).filter(|key| !members.contains_key(*key));
    let mut patch: Map<_, _> = removed.map(|key| (key.clone(), Value::Null)).collect();
    for (key, new) in members.iter().filter(|(key, new)| before.get(key) != Some(new)) {
        patch.insert(key.clone(), patch_at(&inside(path, key), before.get(key).unwrap_or(&Value::Null), new)?);
    }
    Ok(patch.into())
}

/// Returns one line for each value that differs.
pub fn changes(before: &Value, after: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    note_changes("", before, after, &mut lines);
    lines
}

fn note_changes(path: &str, before: &Value, after: &Value, lines: &mut Vec<String>) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            for (key, old) in before {
                match after.get(key) {
                    Some(new) => note_changes(&inside(path, key), old, new, lines),
                    None => lines.push(format!("{}: removed, was {old}", inside(path, key))),
                }
            }
            let added = after.iter().filter(|(key, _)| !before.contains_key(*key));
            lines.extend(added.map(|(key, new)| format!("{}: added, {new}", inside(path, key))));
        }
        _ if before != after => lines.push(format!("{path}: {before} → {after}")),
        _ => {}
    }
}

pub fn inside(path: &str, key: &str) -> String {
    let is_plain = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let key = if is_plain { key.to_owned() } else { Value::from(key).to_string() };
    if path.is_empty() { key } else { format!("{path}.{key}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn random_object(random: &mut fastrand::Rng, depth: u32) -> Value {
        let mut members = Map::new();
        for key in ["a", "b", "c"] {
            let value = match random.u8(..9) {
                0 => Value::Null,
                1 => json!([null, {"a": null}]),
                2 | 3 => random.u8(..2).into(),
                4..=6 if depth > 0 => random_object(random, depth - 1),
                _ => continue,
            };
            members.insert(key.into(), value);
        }
        members.into()
    }

    #[test]
    fn a_patch_leads_to_exactly_the_edit_or_is_refused() {
        let (mut random, mut made) = (fastrand::Rng::with_seed(7386), 0);
        for _ in 0..3000 {
            let (before, after) = (random_object(&mut random, 2), random_object(&mut random, 2));
            assert_eq!(changes(&before, &after).is_empty(), before == after);
            if let Ok(patch) = between(&before, &after) {
                let mut patched = before.clone();
                json_patch::merge(&mut patched, &patch);
                assert_eq!(patched, after, "{before} by {patch}");
                made += 1;
            }
        }
        assert!(made > 1000, "{made}");
    }

    #[test]
    fn a_null_may_stay_but_not_arrive() {
        let before = json!({"a": {"kept": null, "b": 1}});
        assert_eq!(between(&before, &json!({"a": {"kept": null, "b": 2}})).unwrap(), json!({"a": {"b": 2}}));
        assert!(between(&before, &json!({"a": {"kept": null, "b": null}})).unwrap_err().to_string().contains("`a.b`"));
    }
}
