//! How JSON writes the fields of GateService's messages that are not plain: enums as words, and JSON as itself.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::value::RawValue;

use super::json;

/// An enum's value in lower case. The unspecified value is `null`.
pub struct Word<E>(PhantomData<E>);

impl<E: TryFrom<i32> + Into<i32> + Serialize + for<'de> Deserialize<'de>> Word<E> {
    pub fn serialize<S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
        E::try_from(*number).ok().filter(|_| *number != 0).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
        Ok(Option::<E>::deserialize(deserializer)?.map_or(0, Into::into))
    }
}

pub struct Words<E>(PhantomData<E>);

impl<E: TryFrom<i32> + Into<i32> + Serialize + for<'de> Deserialize<'de>> Words<E> {
    pub fn serialize<S: Serializer>(numbers: &[i32], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(numbers.iter().map(|number| E::try_from(*number).ok()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<i32>, D::Error> {
        Ok(Vec::<E>::deserialize(deserializer)?.into_iter().map(Into::into).collect())
    }
}

/// Text that holds JSON. It is read as it was written, so that the gate's own reader sees repeated keys and every digit.
pub struct Embedded;

impl Embedded {
    pub fn serialize<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
        json::value(text).serialize(serializer)
    }

    /// Models give arguments as a string of JSON, which is taken too.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        let written = Box::<RawValue>::deserialize(deserializer)?;
        let is_string = written.get().starts_with('"');
        if is_string { serde_json::from_str(written.get()).map_err(Error::custom) } else { Ok(written.get().into()) }
    }
}

/// A span such as `30s`.
pub struct Duration;

impl Duration {
    pub fn serialize<S: Serializer>(span: &Option<prost_types::Duration>, serializer: S) -> Result<S::Ok, S::Error> {
        span.map(|span| span.to_string()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<prost_types::Duration>, D::Error> {
        let wrong = || Error::custom(r#"`wait` takes a time with its unit, such as "30s""#);
        let read = |text: String| humantime::parse_duration(&text).ok()?.try_into().ok();
        let text = Option::<String>::deserialize(deserializer).map_err(|_| wrong())?;
        text.map(|text| read(text).ok_or_else(wrong)).transpose()
    }
}

/// A time as in RFC 3339.
pub struct Timestamp;

impl Timestamp {
    pub fn serialize<S: Serializer>(time: &Option<prost_types::Timestamp>, serializer: S) -> Result<S::Ok, S::Error> {
        json::time(*time).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<prost_types::Timestamp>, D::Error> {
        Option::<String>::deserialize(deserializer)?.map(|text| text.parse().map_err(Error::custom)).transpose()
    }
}
