//! `askfirst presets` lists the built-in policy files, or prints one.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use serde_json::json;

use super::{Outcome, json::write_line};
use crate::policy::file::{PRESETS, Preset};

#[derive(clap::Args)]
pub struct Args {
    /// Print this preset's file
    name: Option<String>,
    /// List them as JSON, one a line
    #[arg(long, conflicts_with = "name")]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let mut output = io::stdout().lock();
    match &args.name {
        Some(name) => {
            let preset = Preset::named(name.trim_start_matches("preset:")).map_err(anyhow::Error::msg)?;
            output.write_all(preset.text.as_bytes())?;
        }
        None if args.json => {
            PRESETS
                .iter()
                .try_for_each(|it| write_line(&mut output, &json!({"name": it.name, "summary": it.summary()})))?;
        }
        None => PRESETS.iter().try_for_each(|preset| writeln!(output, "{:<16} {}", preset.name, preset.summary()))?,
    }
    Ok(ExitCode::SUCCESS)
}
