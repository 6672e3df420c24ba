//! `askfirst review` runs the console against a daemon.

use std::process::ExitCode;

use anyhow::ensure;

use super::{
    Outcome,
    console::{self, Screen},
    target::ReviewTarget,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: ReviewTarget,
}

pub fn run(args: &Args) -> Outcome {
    ensure!(console::has_terminal(), "`askfirst review` needs a terminal; scripts use `askfirst approvals`");
    console::run(&args.target.connect()?, &Screen::default())?;
    Ok(ExitCode::SUCCESS)
}
