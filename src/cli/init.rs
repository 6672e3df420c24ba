//! `askfirst init` writes a policy to start from, and never overwrites a file.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::anyhow;
use serde_json::Value;

use super::{Outcome, offered::OfferedArgs};
use crate::{
    call::OfferedTool,
    policy::write::literal_glob,
    text::{toml_string, visible},
};

const LONGEST_DESCRIPTION: usize = 110;
const DRAFT_HEADING: &str = "\
# An askfirst policy, drafted from a list of tools. Every call asks until you lower a tool's risk to \"low\", or add a rule
# that allows it. The descriptions are the tools' own, and the kinds of argument are guesses: read each before you rely on it.
# `askfirst validate --tools FILE` finds a misspelt tool or argument.

version = 1
";

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it. A file that exists is left alone
    #[arg(default_value = "askfirst.toml")]
    file: PathBuf,
    #[command(flatten)]
    offered: OfferedArgs,
}

pub fn run(Args { file, offered }: &Args) -> Outcome {
    let (name, tools) = (file.display(), offered.read()?);
    let text = if tools.is_empty() { include_str!("../../config/starter.toml").into() } else { draft(&tools) };
    File::create_new(file).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        match error.kind() {
            io::ErrorKind::AlreadyExists => anyhow!("{name} already exists; name another file"),
            _ => anyhow!("cannot write {name}: {error}"),
        }
    })?;
    writeln!(io::stdout(), "Wrote {name}. Start the daemon with: askfirst serve --policy {name}")?;
    Ok(ExitCode::SUCCESS)
}

/// A tool's own hints are not trusted to lower its risk.
fn draft(tools: &[OfferedTool]) -> String {
    let by_name: BTreeMap<_, _> = tools.iter().map(|tool| (tool.whole_name(), tool)).collect();
    let mut lines = vec![DRAFT_HEADING.to_owned()];
    for (name, tool) in by_name {
        let summary: String =
            tool.description.trim().lines().next().unwrap_or_default().chars().take(LONGEST_DESCRIPTION).collect();
        lines.extend((!summary.is_empty()).then(|| format!("# {}", visible(&summary))));
        lines.push(format!("[tools.{}]", toml_string(&literal_glob(&name))));
        lines.push(format!("risk = \"{}\"", if tool.is_destructive { "critical" } else { "high" }));
        let arguments = tool.arguments();
        let names: Vec<_> = arguments.iter().map(|(name, _)| *name).collect();
        lines.extend((!names.is_empty()).then(|| format!("# Its arguments: {}", visible(&names.join(", ")))));
        let typed = arguments.iter().filter_map(|(name, schema)| Some((name, likely_kind(name, schema)?)));
        lines.extend(typed.map(|(name, kinds)| format!("# args.{} = {kinds}", visible(&toml_string(name)))));
        lines.push(String::new());
    }
    lines.join("\n")
}

fn likely_kind(name: &str, schema: &Value) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let ends_in = |words: &[&str]| words.iter().any(|word| name.ends_with(word));
    let kinds = [
        (&["command", "cmd", "script"][..], "\"shell\""),
        (&["sql", "statement"], "\"sql\""),
        (&["url", "uri"], "\"url\""),
        (&["path", "file", "directory"], "\"read\" # or \"write\", or \"delete\""),
        (&["amount", "price", "total"], "\"number\""),
    ];
    let is_text = schema.get("type").is_some_and(|kind| kind == "string");
    kinds.into_iter().find(|(words, _)| is_text && ends_in(words)).map(|(_, kind)| kind)
}
