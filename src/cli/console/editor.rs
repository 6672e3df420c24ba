//! Hands JSON to the reviewer's own editor.

use std::{
    env,
    fs::{File, Permissions},
    io::{Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    process::Command,
};

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::{api::REVIEW_TOKEN_VARIABLE, text::visible_json};

const MOST_BYTES: u64 = 64 << 20;

/// Indented, with every hidden character as an escape.
pub fn draft(value: &Value) -> String {
    format!("{value:#}").lines().map(|line| format!("{}\n", visible_json(line))).collect()
}

pub fn edit(text: &str) -> anyhow::Result<String> {
    // A folder of its own keeps the editor's swap and backup files private too, and takes them with it.
    let folder = tempfile::Builder::new().prefix("askfirst-").permissions(Permissions::from_mode(0o700)).tempdir();
    let folder = folder.context("cannot make a temporary folder; set TMPDIR")?;
    let path = folder.path().join("request.json");
    File::options().write(true).create_new(true).mode(0o600).open(&path)?.write_all(text.as_bytes())?;

    let named =
        ["VISUAL", "EDITOR"].into_iter().find_map(|name| env::var(name).ok().filter(|it| !it.trim().is_empty()));
    let editor = named.unwrap_or_else(|| "vi".to_owned());
    // The variable is a shell command, as in `code --wait`.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&path).env_remove(REVIEW_TOKEN_VARIABLE);
    let status = command.status().with_context(|| format!("cannot start `{editor}`"))?;
    ensure!(status.success(), "the editor `{editor}` failed ({status}); set VISUAL or EDITOR to use another");

    let mut edited = String::new();
    let length = File::open(&path).and_then(|file| file.take(MOST_BYTES).read_to_string(&mut edited));
    ensure!((length.context("cannot read the edited file")? as u64) < MOST_BYTES, "the edited file is too large");
    Ok(edited)
}
