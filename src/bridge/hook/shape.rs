//! Keeps a changed result in its tool's shape. Claude Code gives the model the original in place of one that is not.

use serde_json::Value;

/// The members of Claude Code's results that take one of a few fixed words.
const TAGS: [&str; 21] = [
    "action",
    "cell_type",
    "disabledReason",
    "folder_audience",
    "kind",
    "level",
    "mediaType",
    "method",
    "mode",
    "notText",
    "old_cell_type",
    "outcome",
    "rail",
    "rel",
    "role",
    "scope",
    "severity",
    "status",
    "taskType",
    "type",
    "verdict",
];
const LONGEST_TAG: usize = 32;

/// Overwrites every text and number but the tags.
pub fn blank(result: &mut Value) {
    match result {
        Value::Array(items) => items.iter_mut().for_each(blank),
        Value::Object(members) => {
            let is_word = |text: &str| {
                text.len() <= LONGEST_TAG
                    && text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-/".contains(&byte))
            };
            for (name, member) in members {
                if !TAGS.contains(&name.as_str()) || !member.as_str().is_some_and(is_word) {
                    blank(member);
                }
            }
        }
        Value::Number(_) => *result = 0.into(),
        Value::String(text) if !text.is_empty() => *text = "[withheld]".into(),
        _ => {}
    }
}

/// A masked number has become text, so it is made a number again.
pub fn restore_numbers(masked: &mut Value, original: &Value) {
    match (masked, original) {
        (Value::Array(items), Value::Array(originals)) => {
            items.iter_mut().zip(originals).for_each(|(item, original)| restore_numbers(item, original));
        }
        (Value::Object(members), Value::Object(originals)) => {
            members.values_mut().zip(originals.values()).for_each(|(it, original)| restore_numbers(it, original));
        }
        (masked @ Value::String(_), Value::Number(_)) => *masked = 0.into(),
        _ => {}
    }
}
