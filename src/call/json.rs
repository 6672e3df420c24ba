//! Reads JSON that must mean the same to the gate as to the tool: no repeated keys, no rounded numbers.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::text::quoted;

/// The top-level arguments of a call, by name.
pub type Arguments = Map<String, Value>;

/// Why a text could not be read.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("bad JSON: {0}")]
    Malformed(serde_json::Error),
    #[error("expected a JSON object, such as {{\"path\": \"a.txt\"}}")]
    NotAnObject,
}

/// Empty text is an empty object.
pub fn parse_object(text: &str, max_depth: usize) -> Result<Arguments, JsonError> {
    if text.is_empty() {
        return Ok(Arguments::new());
    }
    match parse_value(text, max_depth)? {
        Value::Object(arguments) => Ok(arguments),
        _ => Err(JsonError::NotAnObject),
    }
}

pub fn parse_value(text: &str, max_depth: usize) -> Result<Value, JsonError> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = Exact { depth: 0, max_depth }.deserialize(&mut reader);
    value.and_then(|value| reader.end().map(|()| value)).map_err(JsonError::Malformed)
}

pub fn canonical(value: &impl serde::Serialize) -> String {
    // Writing maps with string keys to memory cannot fail.
    serde_json::to_string(value).unwrap_or_default()
}

// Arguments are stored as their canonical text, which reads back exactly.
serde_with::serde_conv!(pub AsText, Arguments, canonical, |text: String| parse_object(&text, usize::MAX));

/// serde_json hands over a number that is no 64-bit integer as a map with this one key.
const NUMBER_KEY: &str = "$serde_json::private::Number";

#[derive(Clone, Copy)]
struct Exact {
    depth: usize,
    max_depth: usize,
}

impl Exact {
    fn inside<E: de::Error>(self) -> Result<Self, E> {
        if self.depth >= self.max_depth {
            return Err(E::custom(format_args!("nested past the JSON depth limit of {}", self.max_depth)));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Exact {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Exact {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        std::iter::from_fn(|| items.next_element_seed(inside).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if key == NUMBER_KEY {
                return entries.next_value_seed(Digits);
            }
            if object.contains_key(&key) {
                return Err(de::Error::custom(format_args!("the key {} is repeated", quoted(&key))));
            }
            object.insert(key, entries.next_value_seed(self.inside()?)?);
        }
        self.inside().map(|_| Value::Object(object))
    }
}

/// Real digits arrive as an owned string and a caller's strings never do, so an object cannot pose as a number.
struct Digits;

impl<'de> DeserializeSeed<'de> for Digits {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Digits {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no value under the reserved key `{NUMBER_KEY}`")
    }

    fn visit_string<E: de::Error>(self, digits: String) -> Result<Value, E> {
        digits.parse().map(Value::Number).map_err(E::custom)
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<Value, E> {
        Err(E::invalid_type(de::Unexpected::Other("string"), &self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_canonical_form_sorts_keys_and_keeps_every_digit() {
        let arguments = parse_object(r#"{ "b": 0.10000000000000000001, "a": [90071992547409930000] }"#, 2).unwrap();
        assert_eq!(canonical(&arguments), r#"{"a":[90071992547409930000],"b":0.10000000000000000001}"#);
    }

    #[test]
    fn an_object_cannot_pose_as_a_number() {
        for value in [r#""5""#, r#""\u0035""#, "5", "5.5"] {
            assert!(parse_object(&format!(r#"{{"a": {{"{NUMBER_KEY}": {value}}}}}"#), 8).is_err(), "{value}");
        }
    }

    #[test]
    fn depth_counts_containers_only() {
        assert!(parse_object(r#"{"a": [1.5]}"#, 2).is_ok());
        assert!(parse_object(r#"{"a": [{}]}"#, 2).is_err());
    }
}
