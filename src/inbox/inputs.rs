//! The controls of the answer form. The same list draws them and reads them back.

use serde_json::Value;

use super::{
    form::Form,
    page::Problem,
    shown::{Room, Text},
    writing::survives_a_textarea,
};
use crate::{
    call::{Digest, Field, FieldType, canonical, parse_value},
    model::view::View,
    text::{quoted, visible_json},
};

const MOST_EDITABLE: usize = 100;
/// Indenting can multiply the size of a value.
const LARGEST_INDENTED: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Text,
    Json,
    /// A number, as JSON on one line.
    Number,
    One,
    Several,
}

pub struct Input {
    pub name: String,
    /// Its name in the form.
    pub key: String,
    pub label: Text,
    pub hint: Text,
    pub control: Control,
    /// The type that it keeps. A result, and an argument that is `null`, may get any.
    kind: Option<FieldType>,
    pub choices: Vec<ChoiceRow>,
    pub is_required: bool,
    /// The value that the request has now, and the same as the control holds it.
    pub current: Option<Value>,
    held: Vec<String>,
}

/// Forms carry a choice's place in the list, because its label might not survive the trip.
pub struct ChoiceRow {
    pub label: Text,
    pub description: Text,
    value: Value,
}

#[derive(Default)]
pub struct Inputs {
    pub arguments: Vec<Input>,
    pub can_edit: bool,
    /// Some arguments are too large or too many to edit on this page.
    pub is_partial: bool,
    pub fields: Vec<Input>,
    pub result: Option<Input>,
}

impl Inputs {
    pub fn new(view: &View, whole: bool) -> Self {
        let room = &mut Room::new(whole);
        let (is_call, running) =
            (view.call().is_some(), view.call().map(|call| call.arguments.clone()).unwrap_or_default());
        let mut inputs = Self { can_edit: is_call && view.fields.is_empty(), ..Self::default() };
        if inputs.can_edit {
            let all = running.iter().take(MOST_EDITABLE).map(|(name, value)| Input::typed("argument", name, value));
            inputs.arguments = all.filter(|input| room.holds(&input.held.concat())).collect();
            // An edit's old text stands before its new, as in the diff.
            inputs.arguments.sort_by_cached_key(|it| (it.name.replacen("old", "new", 1), !it.name.contains("old")));
            inputs.is_partial = inputs.arguments.len() < running.len();
        }
        let given = if is_call { Some(running.into()) } else { view.result.clone() };
        let given = given.filter(|_| view.revision > 0).unwrap_or_default();
        inputs.fields = view.fields.iter().map(|it| Input::field(it, given.get(&it.name), room)).collect();
        inputs.result = view.is_external.then(|| {
            let input = Input::new("result", "Result", Control::Json, view.result.clone());
            Input { key: "result".into(), is_required: true, ..input }
        });
        inputs
    }
}

impl Input {
    fn new(group: &str, name: &str, control: Control, current: Option<Value>) -> Self {
        let is_plain = name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let key = if is_plain { format!("{group}.{name}") } else { format!("{group}-{}", fingerprint([name])) };
        let held = match &current {
            Some(Value::String(text)) if control == Control::Text => text.clone(),
            Some(value) => json_text(value),
            None => String::new(),
        };
        let (name, label, held) = (name.to_owned(), Text::line(name), vec![held]);
        let (hint, kind, choices) = Default::default();
        Self { name, key, label, hint, control, kind, choices, is_required: false, current, held }
    }

    fn typed(group: &str, name: &str, value: &Value) -> Self {
        let control = match value {
            Value::String(text) if survives_a_textarea(text) => Control::Text,
            Value::Number(_) => Control::Number,
            _ => Control::Json,
        };
        let kind = match value {
            Value::Null => None,
            Value::Bool(_) => Some(FieldType::Boolean),
            Value::Number(_) => Some(FieldType::Number),
            Value::String(_) => Some(FieldType::String),
            Value::Array(_) => Some(FieldType::List),
            Value::Object(_) => Some(FieldType::Object),
        };
        Self { kind, ..Self::new(group, name, control, Some(value.clone())) }
    }

    fn field(field: &Field, current: Option<&Value>, room: &mut Room) -> Self {
        let mut offer = |label: &str, description: &str, value| ChoiceRow {
            label: room.line(label),
            description: room.line(description),
            value,
        };
        let choices: Vec<_> = match field.kind {
            FieldType::Boolean => vec![offer("Yes", "", true.into()), offer("No", "", false.into())],
            _ => field.choices.iter().map(|it| offer(&it.label, &it.description, it.label.as_str().into())).collect(),
        };
        let control = match field.kind {
            FieldType::List if !choices.is_empty() => Control::Several,
            _ if !choices.is_empty() => Control::One,
            FieldType::String if current.and_then(Value::as_str).is_none_or(survives_a_textarea) => Control::Text,
            FieldType::Integer | FieldType::Number => Control::Number,
            _ => Control::Json,
        };
        let mut input = Self::new("field", &field.name, control, current.cloned());
        if !choices.is_empty() {
            let chosen = current.map_or(&[][..], |it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
            let places = choices.iter().enumerate().filter(|(_, offer)| chosen.contains(&offer.value));
            input.held = places.map(|(place, _)| place.to_string()).collect();
        }
        Self {
            hint: room.line(&field.description),
            kind: Some(field.kind),
            choices,
            is_required: !field.optional,
            ..input
        }
    }

    /// This goes out with the control and comes back, to tell what was typed from what an older revision held.
    pub fn fingerprint(&self) -> String {
        fingerprint(self.held.iter().map(String::as_str))
    }

    /// What the control should hold on a page that answers `form`.
    fn entered<'a>(&'a self, form: &'a Form) -> &'a [String] {
        let (sent, was) = (form.all(&self.key), form.get(&format!("was.{}", self.key)));
        let is_untouched = was == fingerprint(sent.iter().map(String::as_str)) || (was.is_empty() && sent.is_empty());
        if is_untouched { &self.held } else { sent }
    }

    pub fn text(&self, form: &Form) -> String {
        self.entered(form).concat()
    }

    pub fn rows(&self, form: &Form) -> usize {
        let least = if self.control == Control::Json && self.kind != Some(FieldType::Boolean) { 3 } else { 1 };
        self.text(form).split('\n').map(|line| 1 + line.len() / 60).sum::<usize>().clamp(least, 16)
    }

    pub fn has_chosen(&self, form: &Form, place: &usize) -> bool {
        self.entered(form).contains(&place.to_string())
    }

    pub fn is_changed(&self, form: &Form) -> bool {
        self.entered(form) != self.held
    }

    pub fn is_removed(&self, form: &Form) -> bool {
        form.has(&format!("remove.{}", self.key))
    }

    /// What is left alone keeps its exact value. An empty control gives `None`.
    pub fn read(&self, form: &Form, depth: usize) -> Result<Option<Value>, Problem> {
        if !self.is_changed(form) {
            let none_of_them = self.control == Control::Several && self.is_required;
            return Ok(self.current.clone().or(none_of_them.then(|| Value::Array(vec![]))));
        }
        let offered = |place: &String| {
            let offer = place.parse().ok().and_then(|place: usize| self.choices.get(place));
            let missing = || Problem::invalid(format!("{} has no such choice", quoted(&self.name)));
            offer.map(|offer| offer.value.clone()).ok_or_else(missing)
        };
        let (entered, text) = (self.entered(form), self.text(form));
        match self.control {
            Control::Several => entered.iter().map(offered).collect::<Result<_, _>>().map(Some),
            _ if text.is_empty() => Ok(None),
            Control::One => entered.first().map(offered).transpose(),
            Control::Text => Ok(Some(text.into())),
            _ if text.trim().is_empty() => Ok(None),
            Control::Json | Control::Number => self.parse(text.trim(), depth).map(Some),
        }
    }

    fn parse(&self, text: &str, depth: usize) -> Result<Value, Problem> {
        let expected = self.kind.map_or("JSON, in which text has double quotes", advice);
        let why = match parse_value(text, depth) {
            Ok(value) if self.kind.is_none_or(|kind| kind.takes(&value)) => return Ok(value),
            // In a longer text, the parser's place of the mistake helps.
            Err(error) if self.control == Control::Json && text.contains(['[', '{']) => format!(" ({error})"),
            _ => String::new(),
        };
        Err(Problem::invalid(format!("{} takes {expected}{why}", quoted(&self.name))))
    }

    /// The word beside its label.
    pub fn format(&self) -> &'static str {
        match (self.control, self.kind) {
            (Control::Number, Some(FieldType::Integer)) => "whole number",
            (Control::Number, _) => "number",
            (Control::Json, Some(FieldType::Boolean)) => "true or false",
            (Control::Json, _) => "JSON",
            _ => "",
        }
    }
}

/// What to type for a value of this type.
fn advice(kind: FieldType) -> &'static str {
    match kind {
        FieldType::Integer => "a whole number: type only digits, such as 1000",
        FieldType::Number => "a number: type digits, with a point before any decimals, such as 1000 or 80.50",
        FieldType::String => r#"text as JSON: keep it in double quotes, such as "a\r\nb""#,
        FieldType::Boolean => "true or false",
        FieldType::List => r#"a list as JSON, such as ["a", "b"]"#,
        FieldType::Object => r#"an object as JSON, such as {"name": "value"}"#,
    }
}

fn json_text(value: &Value) -> String {
    let compact = canonical(value);
    let json = if compact.len() > LARGEST_INDENTED { compact } else { format!("{value:#}") };
    json.split('\n').map(visible_json).collect::<Vec<_>>().join("\n")
}

fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    hex::encode(Digest::of(parts).0)
}
