//! What `--json` prints.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value, json};

pub use crate::api::json::{approval, object, time, value, word};
use crate::{model::Decision, text::visible_json};

pub fn write_line(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(output, "{}", visible_json(&serde_json::to_string(value)?))
}

pub fn print(value: &impl Serialize) -> io::Result<()> {
    write_line(&mut io::stdout(), value)
}

/// Prints one line for each item, as JSON or for a person.
pub fn print_all<T>(
    items: &[T],
    as_json: bool,
    json: impl Fn(&T) -> Value,
    summary: impl Fn(&T) -> String,
    if_none: &str,
) -> io::Result<()> {
    if as_json {
        return items.iter().try_for_each(|item| print(&json(item)));
    }
    if items.is_empty() {
        anstream::eprintln!("{if_none}");
    }
    items.iter().try_for_each(|item| writeln!(anstream::stdout(), "{}", summary(item)))
}

pub fn offline_decision(decision: &Decision) -> Map<String, Value> {
    let fields = [
        ("effect", json!(decision.effect())),
        ("cause", json!(decision.cause)),
        ("risk", json!(decision.risk)),
        ("rule_ids", json!(decision.rule_ids)),
        ("reason", json!(decision.reason)),
    ];
    let changed = decision.arguments.as_deref().map(|arguments| ("arguments", object(arguments)));
    let shadow = decision.shadow.as_ref().map(|shadow| ("shadow", json!(shadow)));
    fields.into_iter().chain(changed).chain(shadow).map(|(name, value)| (name.to_owned(), value)).collect()
}
