//! `askfirst audit tail` prints the last lines of the log that match, and can follow it.

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
    thread,
    time::{Duration, SystemTime},
};

use clap::builder::PossibleValuesParser;
use serde_json::Value;
use strum::VariantNames;

use super::{Outcome, since};
use crate::{
    audit::{Cursor, reader::Reader},
    call::tool_name,
    model::{Verdict, line::Event},
    text::{quoted, visible, visible_json},
};

const PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// How many of the last matching lines to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    lines: usize,
    /// Keep printing new lines, across rotation
    #[arg(short, long)]
    follow: bool,
    /// Print the log's own JSON lines
    #[arg(long)]
    json: bool,
    /// Only this event
    #[arg(long, value_parser = PossibleValuesParser::new(Event::VARIANTS.iter().filter(|name| **name != "unknown")))]
    event: Option<String>,
    /// Only answers with this verdict
    #[arg(long, value_parser = PossibleValuesParser::new(Verdict::VARIANTS))]
    verdict: Option<String>,
    /// Only lines that name this tool: TOOL on any server, or SERVER/TOOL
    #[arg(long)]
    tool: Option<String>,
    /// Only lines that name this agent
    #[arg(long)]
    agent: Option<String>,
    /// Only lines that name this session
    #[arg(long)]
    session: Option<String>,
    /// Only lines about this approval
    #[arg(long, value_name = "ID")]
    approval: Option<String>,
    /// Only from this time on: an age such as 7d, a date, or a UTC time
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<SystemTime>,
}

impl Args {
    fn wants(&self, line: &[u8]) -> bool {
        let filters = [
            ("event", &self.event),
            ("verdict", &self.verdict),
            ("agent", &self.agent),
            ("session", &self.session),
            ("approval_id", &self.approval),
        ];
        if self.since.is_none() && self.tool.is_none() && filters.iter().all(|(_, wanted)| wanted.is_none()) {
            return true;
        }
        let entry = serde_json::from_slice(line).unwrap_or_default();
        let time = || humantime::parse_rfc3339(text(&entry, "time")).ok();
        filters.iter().all(|(name, wanted)| wanted.as_ref().is_none_or(|wanted| wanted == text(&entry, name)))
            && self.tool.as_ref().is_none_or(|wanted| names_tool(&entry, wanted))
            && self.since.is_none_or(|since| time() >= Some(since))
    }
}

pub fn run(folder: &Path, args: &Args) -> Outcome {
    // For its error, if there is no log.
    Reader::folder(folder)?;
    let mut cursor = Cursor::before_last(folder, args.lines, |line| args.wants(line))?;
    let (mut output, mut printed) = (io::stdout().lock(), 0);
    loop {
        let has_gap = cursor.read_on(|line| {
            if !args.wants(line) || (printed >= args.lines && !args.follow) {
                return Ok(());
            }
            printed += 1;
            match serde_json::from_slice::<Value>(line) {
                Ok(_) if args.json => writeln!(output, "{}", visible_json(&String::from_utf8_lossy(line))),
                Ok(entry) => writeln!(output, "{}", visible(&summary(&entry))),
                Err(_) => writeln!(io::stderr(), "A line cannot be read. Run `askfirst audit verify`."),
            }
        })?;
        if has_gap {
            anstream::eprintln!("A file was removed before it was read, so lines may be missing.");
        }
        if !args.follow {
            return Ok(ExitCode::SUCCESS);
        }
        thread::sleep(PAUSE);
    }
}

/// A field of the line, or of its subject.
fn field<'a>(entry: &'a Value, name: &str) -> Option<&'a Value> {
    entry.get(name).or_else(|| ["call", "plan", "question"].iter().find_map(|subject| entry.get(subject)?.get(name)))
}

fn text<'a>(entry: &'a Value, name: &str) -> &'a str {
    field(entry, name).and_then(Value::as_str).unwrap_or_default()
}

/// A call's line has its server apart, and other lines have it in the tool's name.
fn names_tool(entry: &Value, wanted: &str) -> bool {
    let name = tool_name(text(entry, "server"), text(entry, "tool"));
    name.strip_suffix(wanted).is_some_and(|server| server.is_empty() || server.ends_with('/'))
}

fn summary(entry: &Value) -> String {
    const SHOWN: &str = "server tool arguments title prompt stage detected cause rule_ids shadow kind agent session \
                         reviewer approved outcome result approval_id grant_id loaded error";
    let outcome = ["verdict", "state", "action"].map(|name| text(entry, name)).concat();
    let mut line = format!("{} {:<8} {outcome:<9}", text(entry, "time"), text(entry, "event"));
    let extra = match text(entry, "event") {
        "vote" | "override" => Some("reason"),
        "outcome" => Some("decision_id"),
        "policy" => Some("policy_version"),
        _ => None,
    };
    for name in SHOWN.split(' ').chain(extra) {
        let is_word =
            |text: &str| text.len() < 80 && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
        let shown = match field(entry, name) {
            None => continue,
            Some(value) if matches!(value.to_string().as_str(), "\"\"" | "[]" | "{}") => continue,
            Some(Value::String(word)) if is_word(word) => word.clone(),
            // As JSON, so that an agent's text cannot pass for another field.
            Some(value) => {
                Some(value.to_string()).filter(|json| json.len() <= 160).unwrap_or_else(|| quoted(&value.to_string()))
            }
        };
        line.extend([" ", name, "=", &shown]);
    }
    line
}
