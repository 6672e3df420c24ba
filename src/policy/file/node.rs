//! A TOML document whose every value knows its location.
//!
//! The accessors give nothing for a value of another type: `shape` has already reported it.

use std::{ops::Range, str::FromStr, sync::Arc, time::Duration};

use serde_json::Number;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::problem::{Location, Problems, Source};
use crate::text::quoted;

pub struct Node {
    pub location: Location,
    pub value: Value,
}

pub enum Value {
    Text(String),
    Number(Number),
    Flag(bool),
    List(Vec<Node>),
    Table(Vec<Entry>),
    /// A date, `inf` or `nan`, for which no key has a use.
    Unusable,
}

pub struct Entry {
    pub key: String,
    pub location: Location,
    pub node: Node,
}

impl Entry {
    /// Whether its key is one of these words, with no quotes around it.
    pub fn is_bare_word_of(&self, words: &[&str]) -> bool {
        words.contains(&self.location.written())
    }
}

impl Node {
    /// Nothing if the syntax is wrong, since the rest would be guesswork.
    pub fn parse(source: &Arc<Source>, problems: &mut Problems) -> Option<Self> {
        let (document, errors) = DeTable::parse_recoverable(&source.text);
        let mut last_line = None;
        for error in &errors {
            let location = location(source, error.span().unwrap_or(0..0));
            // One slip sets off several complaints about its line.
            if last_line.replace(location.origin().line) != last_line {
                let problem = problems.error(&location, format!("this is not valid TOML: {}", error.message()));
                let written = location.written();
                if error.message() == "duplicate key" {
                    problem.help(format!("{} is already written above", quoted(written)));
                } else if location.line().contains(['“', '”', '‘', '’', '\u{a0}']) {
                    problem.help("this line has a curly quote or a no-break space; type a plain one");
                }
            }
        }
        errors
            .is_empty()
            .then(|| Self { location: location(source, 0..0), value: table(source, document.into_inner()) })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    pub fn entries(&self) -> &[Entry] {
        if let Value::Table(entries) = &self.value { entries } else { &[] }
    }

    pub fn entries_of(&self, key: &str) -> &[Entry] {
        self.get(key).map_or(&[], Self::entries)
    }

    /// The elements of a list, or else this value alone.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    pub fn items_of(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    /// Whether it is a table in braces.
    pub fn is_inline(&self) -> bool {
        self.location.written().starts_with('{')
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub fn choice<T: FromStr>(&self) -> Option<T> {
        self.text()?.parse().ok()
    }

    pub fn flag(&self) -> Option<bool> {
        if let Value::Flag(flag) = self.value { Some(flag) } else { None }
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.get(key).and_then(Self::flag) == Some(true)
    }

    pub fn number(&self) -> Option<&Number> {
        if let Value::Number(number) = &self.value { Some(number) } else { None }
    }

    pub fn count(&self) -> Option<u64> {
        self.number()?.as_u64()
    }

    pub fn duration(&self) -> Option<Duration> {
        humantime::parse_duration(self.text()?).ok().filter(|span| span.as_millis() > 0)
    }

    pub fn json(&self) -> Option<serde_json::Value> {
        match &self.value {
            Value::Text(text) => Some(text.as_str().into()),
            Value::Number(number) => Some(number.clone().into()),
            Value::Flag(flag) => Some((*flag).into()),
            Value::List(items) => items.iter().map(Self::json).collect(),
            Value::Table(entries) => {
                entries.iter().map(|entry| Some((entry.key.clone(), entry.node.json()?))).collect()
            }
            Value::Unusable => None,
        }
    }

    pub fn compile_of<T, E: std::fmt::Display>(
        &self,
        key: &str,
        problems: &mut Problems,
        compile: impl Fn(&str) -> Result<T, E>,
    ) -> Vec<T> {
        self.get(key).map(|list| list.compile(problems, compile)).unwrap_or_default()
    }

    /// Compiles each text in this list, and reports those that fail.
    pub fn compile<T, E: std::fmt::Display>(
        &self,
        problems: &mut Problems,
        compile: impl Fn(&str) -> Result<T, E>,
    ) -> Vec<T> {
        self.items().iter().filter_map(|item| problems.check(&item.location, compile(item.text()?))).collect()
    }
}

fn location(source: &Arc<Source>, span: Range<usize>) -> Location {
    Location { source: source.clone(), span }
}

fn table(source: &Arc<Source>, table: DeTable) -> Value {
    let entry = |(key, value): (Spanned<_>, _)| Entry {
        location: location(source, key.span()),
        key: String::from(key.into_inner()),
        node: convert(source, value),
    };
    let mut entries: Vec<_> = table.into_iter().map(entry).collect();
    entries.sort_by_key(|entry| entry.location.span.start);
    Value::Table(entries)
}

fn convert(source: &Arc<Source>, value: Spanned<DeValue>) -> Node {
    let location = location(source, value.span());
    let number = |digits: &str| digits.trim_start_matches('+').parse().map_or(Value::Unusable, Value::Number);
    let value = match value.into_inner() {
        DeValue::String(text) => Value::Text(text.into_owned()),
        DeValue::Integer(integer) if integer.radix() == 10 => number(integer.as_str()),
        DeValue::Integer(integer) => {
            u64::from_str_radix(integer.as_str(), integer.radix()).map_or(Value::Unusable, |n| Value::Number(n.into()))
        }
        DeValue::Float(float) => number(float.as_str()),
        DeValue::Boolean(flag) => Value::Flag(flag),
        DeValue::Datetime(_) => Value::Unusable,
        DeValue::Array(items) => Value::List(items.into_iter().map(|item| convert(source, item)).collect()),
        DeValue::Table(entries) => table(source, entries),
    };
    Node { location, value }
}
