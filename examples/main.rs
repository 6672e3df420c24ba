//! Scripted agents that only pretend to run their tools. README.md in this folder says how to run them.

#![allow(clippy::indexing_slicing, reason = "reading a missing key of a JSON value gives null, and cannot panic")]

mod gate;
mod infrastructure;
mod interview;
mod travel;

#[allow(clippy::all, clippy::restriction, dead_code, reason = "generated code")]
mod pb {
    tonic::include_proto!("askfirst.v1");
}

use std::{env, process::ExitCode};

use anyhow::anyhow;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match env::args_os().nth(1).unwrap_or_default().to_str() {
        Some("travel") => travel::run().await,
        Some("fare-worker") => travel::worker::run().await,
        Some("infrastructure") => infrastructure::run().await,
        Some("interview") => interview::run().await,
        _ => Err(anyhow!("name an example: travel, fare-worker, infrastructure or interview")),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("stopped: {error:#}");
            ExitCode::FAILURE
        }
    }
}
