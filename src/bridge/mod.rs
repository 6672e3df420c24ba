//! Stands between an agent that knows nothing of askfirst and its tools: coding agents' hooks, and the MCP proxy.

mod checker;
pub mod hook;
mod links;
pub mod mcp;
mod media;
mod results;

pub use checker::{Checker, Stage};

/// How deep the JSON of a host, a client or a server may nest.
const MOST_DEPTH: usize = 120;

/// Whether guards let a result through, and in what form.
enum Screened {
    Unchanged,
    Masked(serde_json::Value),
    Withheld(String),
}

/// What the model is told when no answer could be had.
fn failure(error: &anyhow::Error) -> String {
    format!("askfirst could not check this, so it is blocked: {error:#}")
}
