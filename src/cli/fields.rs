//! Turns what a person types into a field's value. The daemon checks it again.

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value};

use crate::{
    api::proto::{self, FieldType},
    call::parse_value,
    text::quoted,
};

/// What the field takes, in a few words.
pub fn kind(field: &proto::Field) -> String {
    format!("{}{}", if field.optional { "optional, " } else { "" }, expected(field))
}

fn expected(field: &proto::Field) -> &'static str {
    match (field.r#type(), field.choices.is_empty()) {
        (FieldType::List, false) => "several choices",
        (_, false) => "one choice",
        (FieldType::Unspecified | FieldType::String, _) => "text",
        (FieldType::Integer, _) => "a whole number",
        (FieldType::Number, _) => "a number",
        (FieldType::Boolean, _) => "yes or no",
        (FieldType::List, _) => "a list",
        (FieldType::Object, _) => "a JSON object",
    }
}

pub fn offers(field: &proto::Field, label: &str) -> bool {
    field.choices.iter().any(|choice| choice.label == label)
}

/// For a list, text that is no JSON array is one item.
pub fn read(field: &proto::Field, text: &str) -> anyhow::Result<Value> {
    let parsed = || parse_value(text, usize::MAX).ok();
    let value = match field.r#type() {
        FieldType::Unspecified | FieldType::String => return offered(field, text.into()),
        FieldType::List if offers(field, text) || !text.starts_with('[') => return list(field, vec![text.into()]),
        FieldType::List => match parsed() {
            Some(Value::Array(items)) => return list(field, items),
            _ => None,
        },
        FieldType::Integer => parsed().filter(|value| value.is_number() && !text.contains(['.', 'e', 'E'])),
        FieldType::Number => parsed().filter(Value::is_number),
        FieldType::Object => parsed().filter(Value::is_object),
        FieldType::Boolean => match text.to_ascii_lowercase().as_str() {
            "y" | "yes" | "true" => Some(true.into()),
            "n" | "no" | "false" => Some(false.into()),
            _ => None,
        },
    };
    value.with_context(|| format!("{} takes {}, not {}", quoted(&field.name), expected(field), quoted(text)))
}

pub fn list(field: &proto::Field, items: Vec<Value>) -> anyhow::Result<Value> {
    items.into_iter().map(|item| offered(field, item)).collect()
}

fn offered(field: &proto::Field, value: Value) -> anyhow::Result<Value> {
    if field.choices.is_empty() || value.as_str().is_some_and(|label| offers(field, label)) {
        return Ok(value);
    }
    let labels: Vec<_> = field.choices.iter().map(|choice| quoted(&choice.label)).collect();
    let typed = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    bail!("{} is not a choice for {}; choose from {}", quoted(&typed), quoted(&field.name), labels.join(", "))
}

/// Reads `NAME=VALUE` pairs. Naming a list again adds to it.
pub fn from_pairs(fields: &[proto::Field], pairs: &[(String, String)]) -> anyhow::Result<Value> {
    let mut values = Map::new();
    for (name, text) in pairs {
        let field = fields.iter().find(|field| field.name == *name).with_context(|| {
            let names: Vec<_> = fields.iter().map(|field| quoted(&field.name)).collect();
            format!("there is no field {}; it has {}", quoted(name), names.join(", "))
        })?;
        match (values.get_mut(name), read(field, text)?) {
            (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
            (_, value) => ensure!(values.insert(name.clone(), value).is_none(), "{} is set twice", quoted(name)),
        }
    }
    Ok(values.into())
}
