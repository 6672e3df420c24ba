//! Masks secrets, card numbers, IBANs and SSNs for the audit log and the channels, and leaves all other text as it is.

use std::{borrow::Cow, ops::Range};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::{
    Care, Detector, is_secret_name, label_of_item, label_of_member,
    names::is_count,
    plain::{after, part},
    secrets,
};

pub const MASK: &str = "[SECRET]";

/// The personal numbers that are masked besides secrets, each with its mask.
const NUMBERS: [(Detector, &str); 3] =
    [(Detector::Iban, "[IBAN]"), (Detector::CreditCard, "[CREDIT_CARD]"), (Detector::Ssn, "[SSN]")];
/// No personal number has fewer digits than this.
const FEWEST_DIGITS: usize = 9;

/// Masks all that is kept out of the log and the channels.
pub fn mask_sensitive(text: &str) -> Cow<'_, str> {
    mask_numbers(mask_secrets(text))
}

pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    mask(text, secrets::find(text, Care::Record), MASK)
}

/// Returns true if the text holds one of the masks.
pub fn has_mask(text: &str) -> bool {
    text.contains(MASK) || NUMBERS.iter().any(|(_, mask)| text.contains(mask))
}

fn mask_numbers(mut text: Cow<'_, str>) -> Cow<'_, str> {
    // A byte outside ASCII may be part of another script's digit.
    if text.bytes().filter(|byte| byte.is_ascii_digit() || !byte.is_ascii()).count() < FEWEST_DIGITS {
        return text;
    }
    for (detector, name) in NUMBERS {
        if let Cow::Owned(masked) = mask(&text, detector.find(&text), name) {
            text = masked.into();
        }
    }
    text
}

fn mask<'a>(text: &'a str, ranges: Vec<Range<usize>>, name: &str) -> Cow<'a, str> {
    if ranges.is_empty() {
        return text.into();
    }
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        masked.extend([part(text, done..range.start), name]);
        done = range.end;
    }
    (masked + after(text, done)).into()
}

/// Masks one word of a command such as `["curl", "-u", "me:…"]`.
fn mask_word<'a>(program: &str, previous: &str, word: &'a str) -> Cow<'a, str> {
    let lead = format!("{program} {} ", if previous.starts_with('-') { previous } else { "" });
    let ranges = secrets::find(&format!("{lead}{word}"), Care::Record).into_iter();
    let in_word = |range: Range<usize>| range.start.saturating_sub(lead.len())..range.end.saturating_sub(lead.len());
    mask_numbers(mask(word, ranges.map(in_word).filter(|range| !range.is_empty()).collect(), MASK))
}

/// Serialises an object with its secrets masked, without copying it.
pub struct MaskedObject<'a>(pub &'a Map<String, Value>);

enum Masked<'a> {
    Whole,
    Within(&'a Value),
    Text(Cow<'a, str>),
}

impl<'a> Masked<'a> {
    fn under(name: &str, value: &'a Value) -> Self {
        match value {
            Value::Null | Value::Bool(_) => Self::Within(value),
            Value::Number(number) if is_count(name, number.as_str()) => Self::Within(value),
            _ if is_secret_name(name) => Self::Whole,
            _ => Self::Within(value),
        }
    }
}

impl Serialize for MaskedObject<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let member = |(name, value): (&'_ String, _)| Masked::under(label_of_member(self.0, name), value);
        // Two names can have one mask, so a masked name gets its position too.
        let names = self.0.keys().zip(1..).map(|(name, position)| match mask_sensitive(name) {
            Cow::Owned(masked) => Cow::Owned(format!("{masked} {position}")),
            plain => plain,
        });
        serializer.collect_map(names.zip(self.0.iter().map(member)))
    }
}

impl Serialize for Masked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Whole => serializer.serialize_str(MASK),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Within(Value::String(text)) => serializer.serialize_str(&mask_sensitive(text)),
            Self::Within(Value::Number(number)) => match mask_numbers(number.as_str().into()) {
                Cow::Owned(masked) => serializer.serialize_str(&masked),
                Cow::Borrowed(_) => number.serialize(serializer),
            },
            Self::Within(Value::Object(object)) => MaskedObject(object).serialize(serializer),
            Self::Within(Value::Array(items)) => {
                let word = |position: usize| items.get(position).and_then(Value::as_str).unwrap_or_default();
                let has_options = secrets::takes_password(word(0));
                serializer.collect_seq(items.iter().enumerate().map(|(position, value)| {
                    match (label_of_item(items, position, Care::Record), value) {
                        (Some(label), _) => Masked::under(label, value),
                        (None, Value::String(text)) if has_options && position > 0 => {
                            Masked::Text(mask_word(word(0), word(position - 1), text))
                        }
                        (None, _) => Masked::Within(value),
                    }
                }))
            }
            Self::Within(value) => value.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_in_text_are_masked_and_the_rest_stays() {
        for (text, masked) in [
            ("API_TOKEN=dummy123 deploy", "API_TOKEN=[SECRET] deploy"),
            ("login --password 'a b' -v", "login --password '[SECRET]' -v"),
            ("curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization: Bearer [SECRET]' x"),
            ("postgres://app:hunter2@db/x?api_key=k&a=1", "postgres://app:[SECRET]@db/x?api_key=[SECRET]&a=1"),
            (r#"{"client_secret": "é é"}"#, r#"{"client_secret": "[SECRET]"}"#),
            ("max_tokens=5 reset my password please", "max_tokens=5 reset my password please"),
        ] {
            assert_eq!(mask_secrets(text), masked);
        }
    }

    #[test]
    fn values_are_masked_by_name_at_any_depth() {
        let before = json!({"a": [{"apiKey": 7}], "max_tokens": 5, "argv": ["--token", "t", "x"],
                            "env": {"name": "DB_PASSWORD", "value": "v"}});
        let after = json!({"a": [{"apiKey": MASK}], "max_tokens": 5, "argv": ["--token", MASK, "x"],
                           "env": {"name": "DB_PASSWORD", "value": MASK}});
        assert_eq!(json!(MaskedObject(before.as_object().unwrap())), after);
    }
}
