//! Keeps a changed result in its tool's shape. Claude Code gives the model the original in place of one that is not.

use serde_json::Value;

/// These members of Claude Code's results take one of a few fixed words.
const TAGS: &str = "action cell_type disabledReason folder_audience kind level mediaType method mode notText \
                    old_cell_type outcome rail rel role scope severity status taskType type verdict";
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
                if !TAGS.split(' ').any(|tag| tag == name) || !member.as_str().is_some_and(is_word) {
                    blank(member);
                }
            }
        }
        Value::Number(_) => *result = 0.into(),
        Value::String(text) if !text.is_empty() => *text = "[withheld]".into(),
        _ => {}
    }
}

/// Makes each masked number a number again. Returns false if a name is masked, since the shape is then lost.
pub fn restore(masked: &mut Value, original: &Value) -> bool {
    match (masked, original) {
        (Value::Array(items), Value::Array(originals)) => items.iter_mut().zip(originals).all(|(a, b)| restore(a, b)),
        (Value::Object(members), Value::Object(originals)) => {
            members.keys().eq(originals.keys())
                && members.values_mut().zip(originals.values()).all(|(a, b)| restore(a, b))
        }
        (masked @ Value::String(_), Value::Number(_)) => {
            *masked = 0.into();
            true
        }
        _ => true,
    }
}
