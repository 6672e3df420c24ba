//! Masks secrets: values under telling names, and the usual ways to write one inside text.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::text::built_in_regex;

pub const MASK: &str = "[SECRET]";

/// How a name that holds a secret ends. `max_tokens` is not one.
const NAME_ENDING: &str = "passw(?:or)?ds?|passphrase|secrets?|token|credentials?|authorization|cookies?|\
                           (?:api|access|private|secret|signing)[-_ ]?keys?|[-_](?:pwd|pass)";

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(&format!("(?i-u)(?:{NAME_ENDING})(?:$|[-_ .0-9])|passw|secret|^(?:pwd|pass|auth|jwt)$"))
});

/// Each alternative captures the secret, and nothing else.
static IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"(?:"([^"]+)|'([^']+)|([^ \t\r\n"'`&;|]+))"#;
    let scheme = "(?i-u:(?:bearer|basic|token) +)?";
    built_in_regex(&format!(
        r#"(?i-u:{NAME_ENDING})["']? *[=:] *{scheme}{value}|--[a-z-]*(?:{NAME_ENDING}) +{value}|{}"#,
        concat!(
            r"(?i-u:bearer) +([A-Za-z0-9._~+/=-]{8,})",
            r"|://[^ \t\r\n/:@]*:([^ \t\r\n/@]+)@",
            r"|(?-u:\b)((?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|xapp-|sk-|[sr]k_live_|whsec_|AIza)[A-Za-z0-9_-]{16,})",
            r"|(?-u:\b)((?:AKIA|ASIA)[A-Z0-9]{16})",
            r"|PRIVATE KEY-----([A-Za-z0-9+/=\r\n\\ ]{32,})",
        )
    ))
});

pub fn is_secret_name(name: &str) -> bool {
    NAME.is_match(name)
}

pub fn find(text: &str) -> Vec<std::ops::Range<usize>> {
    IN_TEXT.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range())).collect()
}

pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    if !IN_TEXT.is_match(text) {
        return text.into();
    }
    IN_TEXT.replace_all(text, |found: &Captures| {
        let whole = found.get_match();
        let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
        let around = |range| text.get(range).unwrap_or_default();
        [around(whole.start()..secret.start()), MASK, around(secret.end()..whole.end())].concat()
    })
}

/// Serialises an object with its secrets masked, without copying it.
pub struct MaskedObject<'a>(pub &'a Map<String, Value>);

struct Masked<'a> {
    value: &'a Value,
    secret: bool,
}

impl Serialize for MaskedObject<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A header or variable is often a pair such as {"name": "API_KEY", "value": "…"}.
        let label = ["name", "key"].iter().find_map(|key| self.0.get(*key)?.as_str());
        serializer.collect_map(self.0.iter().map(|(name, value)| {
            let secret = is_secret_name(name) || (name == "value" && label.is_some_and(is_secret_name));
            (name, Masked { value, secret })
        }))
    }
}

impl Serialize for Masked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Null | Value::Bool(_) => self.value.serialize(serializer),
            _ if self.secret => serializer.serialize_str(MASK),
            Value::Number(number) => number.serialize(serializer),
            Value::String(text) => serializer.serialize_str(&mask_secrets(text)),
            Value::Object(object) => MaskedObject(object).serialize(serializer),
            Value::Array(items) => {
                let mut after_flag = false;
                serializer.collect_seq(items.iter().map(|value| {
                    let word = value.as_str().unwrap_or_default();
                    let names_secret = word.starts_with("--") && !word.contains('=') && is_secret_name(word);
                    Masked { value, secret: std::mem::replace(&mut after_flag, names_secret) }
                }))
            }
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
