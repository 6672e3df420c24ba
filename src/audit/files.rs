//! The log's numbered files. Only whole lines stay in them.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rustix::{
    fs::fstatvfs,
    process::{Resource, getrlimit},
};

use super::Rotation;

/// A change needs this much room beyond its own lines, since its commit and other checks take some meanwhile.
const SPARE_BYTES: u64 = 64 << 10;
/// The changes of one commit share one look at the disk.
const ROOM_HOLDS_FOR: Duration = Duration::from_millis(1);

pub struct Files {
    pub folder: PathBuf,
    rotation: Rotation,
    number: u64,
    pub file: File,
    length: u64,
    /// A failed write may have left part of a line.
    torn: bool,
    /// When the room was last looked at, and the length that the file could then reach.
    room: Option<(Instant, u64)>,
}

impl Files {
    /// This also returns the last line.
    pub fn open(folder: &Path, rotation: Rotation) -> io::Result<(Self, Option<Vec<u8>>)> {
        fs::create_dir_all(folder)?;
        let numbers = numbers(folder, path)?;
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
        Ok((Self { folder: folder.into(), rotation, number, file, length, torn: false, room: None }, last_line))
    }

    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.prepare_for(lines.len() as u64)?;
        self.torn = true;
        // The whole lines of a batch that failed were never answered, and must not outlast a restart.
        self.file.write_all_at(lines, self.length).inspect_err(|_| _ = self.file.set_len(self.length))?;
        self.torn = false;
        self.length += lines.len() as u64;
        Ok(())
    }

    pub fn check_room(&mut self, bytes: u64) -> io::Result<()> {
        self.prepare_for(bytes.min(self.rotation.file_bytes / 4))?;
        let (end, now) = (self.length + bytes + SPARE_BYTES, Instant::now());
        if self.room.is_some_and(|(time, most)| now - time < ROOM_HOLDS_FOR && end <= most) {
            return Ok(());
        }
        let disk = fstatvfs(&self.file)?;
        // A file system that does not count its blocks reports that it has none.
        let free = if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) };
        let (by_disk, by_limit) =
            (self.length.saturating_add(free), getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX));
        self.room = Some((now, by_disk.min(by_limit)));
        if end > by_disk {
            Err(io::Error::new(io::ErrorKind::StorageFull, "its disk is full"))
        } else if end > by_limit {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(())
        }
    }

    /// Removes what a failed write left, and starts a new file if this one has no room.
    fn prepare_for(&mut self, bytes: u64) -> io::Result<()> {
        if self.torn {
            self.file.set_len(self.length)?;
            self.torn = false;
        }
        if self.length > 0 && self.length + bytes > self.rotation.file_bytes {
            self.file = open(&self.folder, self.number + 1)?;
            self.number += 1;
            self.length = 0;
            self.room = None;
            self.rotation.drop_old_files(&self.folder, self.number);
        }
        Ok(())
    }
}

pub fn path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("audit-{number:06}.jsonl"))
}

fn open(folder: &Path, number: u64) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path(folder, number))
}

/// The file that holds what was kept of a dropped one.
pub fn kept_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("audit-{number:06}.kept.jsonl"))
}

/// The numbers of the files that `name` gives, in order. `name` is `path` or `kept_path`.
pub fn numbers(folder: &Path, name: fn(&Path, u64) -> PathBuf) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder)? {
        let file = entry?.path();
        numbers.extend(number(&file).filter(|number| name(folder, *number) == file));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

pub fn number(file: &Path) -> Option<u64> {
    file.file_name()?.to_str()?.strip_prefix("audit-")?.split('.').next()?.parse().ok()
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
