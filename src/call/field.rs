//! Defines the values that a person supplies, and checks both the definitions and the answers.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumString, VariantNames};

use super::Arguments;
use crate::text::quoted;

const MOST_FIELDS: usize = 100;
const MOST_CHOICES: usize = 1000;

/// The JSON type of a field's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FieldType {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    List,
    Object,
}

/// One value that a person fills in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: FieldType,
    pub description: String,
    pub choices: Vec<Choice>,
    pub optional: bool,
}

/// One of the answers that a field offers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    pub description: String,
}

/// Refuses fields that a person could not fill in.
pub fn check_fields(fields: &[Field]) -> Result<(), String> {
    if fields.len() > MOST_FIELDS {
        return Err(format!("there are more than {MOST_FIELDS} fields"));
    }
    if let Some(name) = repeated(fields.iter().map(|field| &field.name)) {
        return Err(format!("two fields are named {}", quoted(name)));
    }
    fields.iter().try_for_each(Field::check_form)
}

/// Returns the values without the `null`s, which stand for fields left empty.
pub fn check_values(fields: &[Field], mut values: Arguments) -> Result<Arguments, String> {
    if let Some(name) = values.keys().find(|name| fields.iter().all(|field| field.name != **name)) {
        let names: Vec<_> = fields.iter().map(|field| quoted(&field.name)).collect();
        return Err(format!("there is no field {}; the fields are {}", quoted(name), names.join(", ")));
    }
    values.retain(|_, value| !value.is_null());
    for field in fields {
        let checked = match values.get(&field.name) {
            Some(Value::String(text)) if !field.optional && text.trim().is_empty() => {
                Err("needs a value, and white space is none".into())
            }
            Some(value) => field.check(value),
            None if field.optional => Ok(()),
            None => Err("needs a value".into()),
        };
        checked.map_err(|fault| format!("the field {} {fault}", quoted(&field.name)))?;
    }
    Ok(values)
}

impl FieldType {
    pub fn takes(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Integer => value.as_number().is_some_and(|number| !number.as_str().contains(['.', 'e', 'E'])),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Object => value.is_object(),
        }
    }
}

impl Field {
    fn check_form(&self) -> Result<(), String> {
        let labels = || self.choices.iter().map(|choice| &choice.label);
        let fault = if self.name.trim().is_empty() {
            return Err("a field has no name".into());
        } else if !self.choices.is_empty() && !matches!(self.kind, FieldType::String | FieldType::List) {
            "has choices, so its type must be string, or list for several".into()
        } else if self.choices.len() > MOST_CHOICES {
            format!("has more than {MOST_CHOICES} choices")
        } else if labels().any(|label| label.trim().is_empty()) {
            "has a choice with no label".into()
        } else if let Some(label) = repeated(labels()) {
            format!("offers {} twice", quoted(label))
        } else {
            return Ok(());
        };
        Err(format!("the field {} {fault}", quoted(&self.name)))
    }

    fn check(&self, value: &Value) -> Result<(), String> {
        if !self.kind.takes(value) {
            let expected = match self.kind {
                FieldType::String => "a string",
                FieldType::Integer => "an integer",
                FieldType::Number => "a number",
                FieldType::Boolean => "true or false",
                FieldType::List => "a list",
                FieldType::Object => "an object",
            };
            return Err(format!("takes {expected}, not {}", quoted(&value.to_string())));
        }
        if self.choices.is_empty() {
            return Ok(());
        }
        let chosen = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if let Some(stray) = chosen.iter().find(|value| self.choices.iter().all(|choice| **value != choice.label)) {
            let labels: Vec<_> = self.choices.iter().take(20).map(|choice| quoted(&choice.label)).collect();
            return Err(format!("does not offer {}; choose from {}", quoted(&stray.to_string()), labels.join(", ")));
        }
        repeated(chosen.iter().filter_map(Value::as_str))
            .map_or(Ok(()), |label| Err(format!("has {} twice", quoted(label))))
    }
}

fn repeated<T: Copy + Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    items.find(|item| !seen.insert(*item))
}
