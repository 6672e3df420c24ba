//! `askfirst init` writes a policy to start from, and never overwrites a file.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::anyhow;

use super::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it. A file that exists is left alone
    #[arg(default_value = "askfirst.toml")]
    file: PathBuf,
}

pub fn run(Args { file }: &Args) -> Outcome {
    let name = file.display();
    let written =
        File::create_new(file).and_then(|mut file| file.write_all(include_bytes!("../../config/starter.toml")));
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => anyhow!("{name} already exists; name another file"),
        _ => anyhow!("cannot write {name}: {error}"),
    })?;
    writeln!(io::stdout(), "Wrote {name}. Start the daemon with: askfirst serve --policy {name}")?;
    Ok(ExitCode::SUCCESS)
}
