//! A position in the log that moves on as the log grows and rotates.

use std::{collections::VecDeque, io, path::Path};

use super::{
    files,
    reader::{Ending, open, read_line},
};

pub struct Cursor<'a> {
    folder: &'a Path,
    file: u64,
    offset: u64,
}

impl<'a> Cursor<'a> {
    /// Before the last `count` lines that are wanted. Older files are read only if need be.
    pub fn before_last(folder: &'a Path, count: usize, wanted: impl Fn(&[u8]) -> bool) -> io::Result<Self> {
        let (mut start, mut missing) = (Self { folder, file: 0, offset: 0 }, count);
        for file in files::numbers(folder)?.into_iter().rev() {
            let (mut end, mut offsets) = (Self { folder, file, offset: 0 }, VecDeque::new());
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
        let (numbers, current) = (files::numbers(self.folder)?, self.file);
        let mut has_gap = !self.read_file(|_, line| each(line))?;
        for file in numbers.into_iter().filter(|file| *file > current) {
            has_gap |= file - self.file > 1;
            (self.file, self.offset) = (file, 0);
            has_gap |= !self.read_file(|_, line| each(line))?;
        }
        Ok(has_gap && self.file > current)
    }

    /// False if the file is gone.
    fn read_file(&mut self, mut each: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<bool> {
        let mut input = match open(&files::path(self.folder, self.file), self.offset, None) {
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
