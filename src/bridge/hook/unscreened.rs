//! Keeps the events whose text Claude Code has put into a conversation before any guard could change it.
//!
//! Each run of the hook is a new process, so they wait in a folder beside the conversation's transcript.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::PathBuf,
};

use tempfile::NamedTempFile;

pub struct Unscreened(pub PathBuf);

impl Unscreened {
    /// The file is private, and it appears whole because subagents run their hooks at the same time.
    pub fn add(&self, event: &str) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut file = NamedTempFile::new_in(&self.0)?;
        file.write_all(event.as_bytes())?;
        file.persist(self.0.join(format!("{}.json", uuid::Uuid::new_v4())))?;
        Ok(())
    }

    /// Removes each event that passes, and stops at the first that does not, with the objection to it.
    pub async fn clear(&self, objection: impl AsyncFn(&str) -> Option<String>) -> io::Result<Option<String>> {
        for entry in unless_gone(fs::read_dir(&self.0))?.into_iter().flatten() {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| ending == "json")
                && let Some(event) = unless_gone(fs::read_to_string(&path))?
            {
                if let Some(objection) = objection(&event).await {
                    return Ok(Some(objection));
                }
                unless_gone(fs::remove_file(&path))?;
            }
        }
        Ok(None)
    }
}

fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
