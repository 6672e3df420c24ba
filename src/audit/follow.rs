//! A position in the log that moves on as the log grows and rotates.

use std::{
    collections::{HashSet, VecDeque},
    io,
    path::Path,
};

use super::{
    files,
    reader::{Ending, open, read_line},
};
use crate::model::line::Line;

pub struct Cursor<'a> {
    folder: &'a Path,
    file: u64,
    offset: u64,
    is_kept: bool,
}

impl<'a> Cursor<'a> {
    /// A cursor before the last `count` lines that are wanted. Older files are read only if need be.
    pub fn before_last(folder: &'a Path, count: usize, wanted: impl Fn(&[u8]) -> bool) -> io::Result<Self> {
        let (mut start, mut missing) = (Self { folder, file: 0, offset: 0, is_kept: false }, count);
        for file in all_numbers(folder)?.into_iter().rev() {
            let (mut end, mut offsets) = (Self { folder, file, offset: 0, is_kept: false }, VecDeque::new());
            end.read_file(|offset, line| {
                offsets.extend(wanted(line).then_some(offset));
                offsets.drain(..offsets.len().saturating_sub(missing));
                Ok(())
            })?;
            start = Self { offset: offsets.front().copied().unwrap_or(end.offset), ..end };
            missing -= offsets.len();
            if missing == 0 {
                break;
            }
        }
        Ok(start)
    }

    /// Gives each whole line from here on. Returns whether a file was gone before it could be read.
    pub fn read_on(&mut self, mut each: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<bool> {
        // Listed first: a file is complete once a later one exists.
        let (numbers, current) = (all_numbers(self.folder)?, self.file);
        let mut has_gap = !self.read_file(|_, line| each(line))?;
        for file in numbers.into_iter().filter(|file| *file > current) {
            has_gap |= file - self.file > 1 && !self.is_kept;
            (self.file, self.offset) = (file, 0);
            has_gap |= !self.read_file(|_, line| each(line))?;
        }
        Ok(has_gap && self.file > current)
    }

    /// Returns false if the file is gone. What was kept of a dropped file is read in its place, from the start only.
    fn read_file(&mut self, mut each: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<bool> {
        let (whole, kept) = (files::path(self.folder, self.file), files::kept_path(self.folder, self.file));
        if self.offset == 0 {
            self.is_kept = !whole.exists();
        }
        let mut input = match open(if self.is_kept { &kept } else { &whole }, self.offset, None) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        let mut line = Vec::new();
        while let Some((Ending::Whole | Ending::TooLong, length)) = read_line(&mut input, &mut line)? {
            each(self.offset, &line)?;
            self.offset += length;
        }
        Ok(true)
    }
}

fn all_numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = [files::numbers(folder, files::kept_path)?, files::numbers(folder, files::path)?].concat();
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

/// The `event_id` of each line after this `seq`, and perhaps of some before it.
pub(super) fn event_ids_after(folder: &Path, seq: u64) -> io::Result<HashSet<String>> {
    let (mut ids, mut first_seq) = (HashSet::new(), None);
    for file in all_numbers(folder)?.into_iter().rev() {
        Cursor { folder, file, offset: 0, is_kept: false }.read_file(|offset, bytes| {
            let text = String::from_utf8_lossy(bytes);
            if (offset == 0 || text.contains("\"event_id\":"))
                && let Ok(line) = serde_json::from_str::<Line>(&text)
            {
                first_seq = if offset == 0 { Some(line.seq) } else { first_seq };
                ids.extend(line.event_id);
            }
            Ok(())
        })?;
        if first_seq.is_some_and(|first| first <= seq) {
            break;
        }
    }
    Ok(ids)
}
