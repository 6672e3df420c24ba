//! `askfirst schema` prints the policy file's JSON Schema.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use super::Outcome;
use crate::policy::file::json_schema;

pub fn run() -> Outcome {
    writeln!(io::stdout(), "{:#}", json_schema())?;
    Ok(ExitCode::SUCCESS)
}
