//! The log's numbered files. Only whole lines stay in them.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

#[derive(Clone, Copy)]
pub struct Rotation {
    pub file_bytes: u64,
    pub files_kept: u64,
}

pub struct Files {
    folder: PathBuf,
    rotation: Rotation,
    number: u64,
    file: File,
    length: u64,
    /// A failed write may have left part of a line.
    torn: bool,
}

impl Files {
    /// Also gives the last line.
    pub fn open(folder: &Path, rotation: Rotation) -> io::Result<(Self, Option<Vec<u8>>)> {
        fs::create_dir_all(folder)?;
        let numbers = numbers(folder)?;
        let mut last_line = None;
        for number in numbers.iter().rev() {
            let file = open(folder, *number)?;
            // A line that a crash cut short was never answered.
            let end = line_start(&file, file.metadata()?.len())?;
            file.set_len(end)?;
            if end > 0 {
                let start = line_start(&file, end - 1)?;
                let line = last_line.insert(vec![0; (end - start) as usize]);
                file.read_exact_at(line, start)?;
                break;
            }
        }
        let number = numbers.last().copied().unwrap_or(1);
        let file = open(folder, number)?;
        let length = file.metadata()?.len();
        Ok((Self { folder: folder.into(), rotation, number, file, length, torn: false }, last_line))
    }

    pub fn append(&mut self, line: &[u8]) -> io::Result<()> {
        if self.torn {
            self.file.set_len(self.length)?;
        }
        let rotates = self.length > 0 && self.length + line.len() as u64 > self.rotation.file_bytes;
        if rotates {
            self.file = open(&self.folder, self.number + 1)?;
            (self.number, self.length) = (self.number + 1, 0);
        }
        self.torn = true;
        // The whole lines of a batch that failed were never answered, and must not outlast a restart.
        self.file.write_all_at(line, self.length).inspect_err(|_| _ = self.file.set_len(self.length))?;
        (self.torn, self.length) = (false, self.length + line.len() as u64);
        if rotates && let Err(error) = self.drop_old_files() {
            tracing::warn!("an old audit file cannot be removed: {error}");
        }
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn drop_old_files(&self) -> io::Result<()> {
        let is_old = |number: &u64| self.number.saturating_sub(*number) >= self.rotation.files_kept;
        numbers(&self.folder)?.into_iter().filter(is_old).try_for_each(|old| fs::remove_file(path(&self.folder, old)))
    }
}

pub fn path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("audit-{number:06}.jsonl"))
}

fn open(folder: &Path, number: u64) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path(folder, number))
}

/// Only for a name that `path` gives.
pub fn number(file: &Path) -> Option<u64> {
    let number = file.file_name()?.to_str()?.strip_prefix("audit-")?.strip_suffix(".jsonl")?.parse().ok()?;
    (path(file.parent()?, number) == file).then_some(number)
}

pub fn numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder)? {
        numbers.extend(number(&entry?.path()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// The position after the last line break before `end`.
fn line_start(file: &File, mut end: u64) -> io::Result<u64> {
    while end > 0 {
        let start = end.saturating_sub(1 << 16);
        let mut block = vec![0; (end - start) as usize];
        file.read_exact_at(&mut block, start)?;
        if let Some(position) = block.iter().rposition(|byte| *byte == b'\n') {
            return Ok(start + position as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
