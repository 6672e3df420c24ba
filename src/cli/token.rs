//! `askfirst token` makes a token, and prints the policy's entry for it.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::ensure;
use serde_json::json;
use toml_writer::{ToTomlKey, ToTomlValue};

use super::{Outcome, json};
use crate::{
    api::{AGENT_TOKEN_VARIABLE, REVIEW_TOKEN_VARIABLE},
    policy::TokenHash,
    text::{is_like_a_glob, visible},
    token::new_token,
};

#[derive(clap::Args)]
#[command(after_help = "The policy entry goes to standard output, and the token to standard error:\n  \
                        askfirst token release-lead --group ops >> askfirst.toml")]
pub struct Args {
    /// The reviewer's name, or with --agent the agent's
    #[arg(value_parser = name)]
    name: String,
    /// Put the reviewer in this group. May be repeated
    #[arg(long = "group", value_name = "GROUP", value_parser = name)]
    groups: Vec<String>,
    /// Make an agent's token
    #[arg(long, conflicts_with = "groups")]
    agent: bool,
    /// Print the token and the entry as JSON
    #[arg(long)]
    json: bool,
}

fn name(text: &str) -> Result<String, &'static str> {
    (!text.is_empty() && visible(text) == text).then(|| text.to_owned()).ok_or("expected a name of visible characters")
}

pub fn run(Args { name, groups, agent, json: as_json }: &Args) -> Outcome {
    ensure!(
        *agent || name != "owner",
        "`owner` is the built-in reviewer, whose token is in the state folder; choose another name"
    );
    ensure!(!(*agent && is_like_a_glob(name)), "a token is for one agent's exact name, not for a pattern");
    let token = new_token()?;
    let hash = TokenHash::of(&token).to_string();
    let (table, variable) =
        if *agent { ("agents", AGENT_TOKEN_VARIABLE) } else { ("reviewers", REVIEW_TOKEN_VARIABLE) };
    let mut entry = format!("\n[{table}.{}]\ntoken_sha256 = \"{hash}\"\n", name.to_toml_key());
    if !groups.is_empty() {
        entry += &format!("groups = {}\n", groups.to_toml_value());
    }
    if *as_json {
        json::print(&json!({"name": name, "token": token, "token_sha256": hash, "entry": entry}))?;
    } else {
        writeln!(io::stderr(), "Add the entry to the policy. The token is shown only now:\n{variable}={token}")?;
        write!(io::stdout(), "{entry}")?;
    }
    Ok(ExitCode::SUCCESS)
}
