//! `askfirst mcp` starts an MCP server behind the proxy, and keeps the tokens from it.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;

use super::{Outcome, bridge_args::BridgeArgs};
use crate::{
    api::proto::CheckToolCallRequest,
    api::{AGENT_TOKEN_VARIABLE, REVIEW_TOKEN_VARIABLE},
    bridge::mcp,
    operation::UNKNOWN_CWD,
};

#[derive(clap::Args)]
pub struct Args {
    /// The server's name. The policy sees its tools as NAME/tool
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    server: String,
    /// The run or conversation [default: a new one at each start]
    #[arg(long)]
    session: Option<String>,
    #[command(flatten)]
    bridge: BridgeArgs,
    /// The server's command
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(Args { server, session, mut bridge, command }: Args) -> Outcome {
    let (program, words) = command.split_first().context("give the server's command after `--`")?;
    // Servers resolve relative paths against their arguments or the client's roots, so only the operator can say where.
    let is_cwd_known = bridge.workspace.is_some();
    let named = || words.iter().map(Path::new).find(|word| word.is_dir()).map(PathBuf::from);
    bridge.workspace = Some(bridge.workspace.take().or_else(named).map_or_else(env::current_dir, Ok)?);
    let caller = bridge.caller("mcp")?;
    let session = session.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let cwd = if is_cwd_known { caller.workspace.clone() } else { UNKNOWN_CWD.into() };
    let caller = CheckToolCallRequest { server, session, cwd, ..caller };
    let mut server = Command::new(program);
    server.args(words).env_remove(AGENT_TOKEN_VARIABLE).env_remove(REVIEW_TOKEN_VARIABLE);
    mcp::run(bridge.checker("the MCP proxy".into(), true)?, caller, server)
}
