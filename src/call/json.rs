//! Reads JSON that must mean the same to the gate as to the tool: no repeated keys, no rounded numbers.

use std::fmt;

use bytesize::ByteSize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::{effort, text::quoted};

/// The top-level arguments of a call, by name.
pub type Arguments = Map<String, Value>;

/// A map sets aside room for its first members, however few it has.
const OBJECT_SIZE: usize = 640;
const FIRST_MEMBERS: u8 = 11;
const FIRST_MEMBER_SIZE: usize = 32;
const LATER_MEMBER_SIZE: usize = 128;
const ITEM_SIZE: usize = 64;

/// Why a text could not be read.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("bad JSON: {0}")]
    Malformed(serde_json::Error),
    #[error("expected a JSON object, such as {{\"path\": \"a.txt\"}}")]
    NotAnObject,
}

#[derive(Debug, thiserror::Error)]
pub enum TooLarge {
    #[error(
        "the request has so many objects and values that it would take over {0} of memory (--max-parsed-size); \
         send it in parts, or as one string"
    )]
    Values(ByteSize),
    #[error(
        "the request has over {0} of text beside its arguments (--max-parsed-size, of which that is a quarter); shorten it"
    )]
    OtherText(ByteSize),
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

/// Roughly the memory that these characters of a JSON text stand for once it is parsed, apart from the text itself.
pub fn structure_size(characters: impl Iterator<Item = u8>) -> usize {
    // This has the members so far of each object that is open, and nothing for an array.
    let mut open: Vec<Option<u8>> = Vec::new();
    let size = |character| match (character, open.last_mut()) {
        (b'{', _) => {
            open.push(Some(0));
            OBJECT_SIZE
        }
        (b'[', _) => {
            open.push(None);
            ITEM_SIZE
        }
        (b'}' | b']', _) => {
            open.pop();
            0
        }
        (b':', Some(Some(members))) if *members < FIRST_MEMBERS => {
            *members += 1;
            FIRST_MEMBER_SIZE
        }
        (b':', _) => LATER_MEMBER_SIZE,
        (b',', Some(None) | None) => ITEM_SIZE,
        _ => 0,
    };
    characters.map(size).sum()
}

/// The limits on the JSON in one request.
#[derive(Clone, Copy)]
pub struct JsonLimits {
    pub depth: usize,
    /// This bounds `structure_size`, which can be over a hundred times the length of the text.
    pub parsed_bytes: usize,
}

impl JsonLimits {
    /// Fails if these texts would take too much memory together. It parses none of them.
    pub fn admit<'a>(self, texts: impl IntoIterator<Item = &'a String, IntoIter: Clone>) -> Result<(), TooLarge> {
        let texts = texts.into_iter();
        let is_short = texts.clone().map(String::len).sum::<usize>() <= self.parsed_bytes / OBJECT_SIZE;
        if is_short { Ok(()) } else { self.admit_size(structure_size(texts.flat_map(|text| outside_strings(text)))) }
    }

    pub fn admit_size(self, bytes: usize) -> Result<(), TooLarge> {
        if bytes <= self.parsed_bytes { Ok(()) } else { Err(TooLarge::Values(ByteSize(self.parsed_bytes as u64))) }
    }

    /// Text that does not come as JSON can be six times as long once it is stored as JSON.
    pub fn admit_other_text(self, bytes: usize) -> Result<(), TooLarge> {
        let most = self.parsed_bytes / 4;
        if bytes <= most { Ok(()) } else { Err(TooLarge::OtherText(ByteSize(most as u64))) }
    }
}

fn outside_strings(json: &str) -> impl Iterator<Item = u8> {
    let mut quotes = Quotes::default();
    json.bytes().filter(move |character| quotes.is_outside(*character))
}

/// Follows a JSON text into its strings and out of them.
#[derive(Default)]
pub struct Quotes {
    is_in_string: bool,
    is_escaped: bool,
}

impl Quotes {
    /// Takes the text's next character.
    pub fn is_outside(&mut self, character: u8) -> bool {
        self.is_in_string ^= character == b'"' && !self.is_escaped;
        self.is_escaped = character == b'\\' && !self.is_escaped;
        !self.is_in_string
    }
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
        if !effort::spend(1, effort::JSON_VALUE) {
            return Err(de::Error::custom("it takes too long"));
        }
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
        let items = std::iter::from_fn(|| items.next_element_seed(inside).transpose());
        let mut items = items.collect::<Result<Vec<_>, _>>()?;
        items.shrink_to_fit();
        Ok(items.into())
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
