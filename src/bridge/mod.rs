//! Stands between an agent that knows nothing of askfirst and its tools: coding agents' hooks, and the MCP proxy.
//!
//! The daemon decides everything. When it gives no usable answer, the call is blocked or the result is withheld.

mod checker;
pub mod disk;
pub mod hook;
pub mod mcp;
mod results;

pub use checker::{Checker, Instruction, Permit, Stage};
pub use results::Screened;

use crate::call::{JsonError, parse_value};

/// The JSON of a host, a client or a server may nest this deep.
const MOST_DEPTH: usize = 120;
/// A message, or a server's whole list of tools, may be this long.
pub const MOST_BYTES: usize = 64 << 20;

fn parse_json(text: &str) -> Result<serde_json::Value, JsonError> {
    parse_value(text, MOST_DEPTH)
}

/// Returns what the model is told when the daemon gave no usable answer.
fn failure(error: &anyhow::Error) -> String {
    format!("askfirst could not check this, so it is blocked: {error:#}")
}
