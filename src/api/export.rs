//! Stored decisions as JSON Lines or CSV.

use std::io::{self, Write};

use serde_json::Value;

use super::{json::stored_decision, proto};
use crate::text::{visible, visible_json};

const COLUMNS: [&str; 19] = [
    "time",
    "decision_id",
    "kind",
    "agent",
    "session",
    "user",
    "tool",
    "arguments",
    "verdict",
    "cause",
    "reason",
    "rule_ids",
    "approval_id",
    "grant_id",
    "approved_by",
    "votes",
    "result",
    "daemon",
    "policy_version",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Jsonl,
    Csv,
}

impl Format {
    /// Writes one page of an export. A table's first page has the names of its columns.
    pub fn write(self, decisions: &[proto::Decision], is_first: bool, mut out: impl Write) -> io::Result<()> {
        let mut decisions = decisions.iter().map(stored_decision);
        if self == Self::Jsonl {
            return decisions.try_for_each(|decision| writeln!(out, "{}", visible_json(&decision.to_string())));
        }
        let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(out);
        if is_first {
            table.write_record(COLUMNS)?;
        }
        decisions.try_for_each(|decision| table.write_record(COLUMNS.map(|name| cell(decision.get(name)))))?;
        table.flush()
    }
}

/// A spreadsheet runs a cell that starts like a formula, and in some countries it starts a new cell after each `;`.
fn cell(value: Option<&Value>) -> String {
    let text = match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    };
    let is_formula = |part: &str| {
        part.trim_start_matches(|it: char| it.is_whitespace() || it == '"')
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let safe = |part: &str| if is_formula(part) { format!("'{part}") } else { part.to_owned() };
    visible(&text).split(';').map(safe).collect::<Vec<_>>().join(";")
}
