//! The markup of a diff: its files, and in each changed line the words that differ.

use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::shown::{Room, Text};
use crate::{
    model::diff::{Diff, Line, Mark, are_both_changed, summary},
    pattern::built_in_regex,
};

/// Each line costs some markup. A longer diff is shown as the text that it is.
const MOST_LINES: usize = 20_000;
const MOST_LINES_AT_FIRST: usize = 1000;
/// A longer file is folded, and so is each after this many lines of the page's first files.
const MOST_OPEN_LINES: usize = 80;
/// Comparing costs the square of the length, so this bounds the bytes of one stretch of changes and of all.
const MOST_COMPARED: usize = 4000;
const MOST_COMPARED_IN_ALL: usize = 100_000;

static WORD: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"(?s)-*\w+|[ \t]+|[^\x00-\x7f]+|."));

pub struct File {
    pub name: Text,
    pub summary: String,
    pub is_open: bool,
    pub rows: Vec<Row>,
    /// How many lines there was no room for.
    pub omitted: usize,
}

pub struct Row {
    pub mark: Mark,
    /// The line's parts, each with whether it is what changed.
    pub parts: Vec<(Text, bool)>,
}

type Parts<'a> = Vec<(&'a str, bool)>;

pub fn can_be_drawn(diff: &Diff) -> bool {
    (1..=MOST_LINES).contains(&diff.lines.len())
}

pub fn files(diff: &Diff, room: &mut Room) -> Vec<File> {
    let (mut open_lines, mut compared) = (0, 0);
    let file = |(name, lines): (&str, &[Line])| {
        let is_open = open_lines + lines.len() <= MOST_OPEN_LINES;
        open_lines += if is_open { lines.len() } else { 0 };
        let (name, mut rows) = (room.line(name), Vec::new());
        for stretch in lines.chunk_by(are_both_changed) {
            for ((mark, _), parts) in stretch.iter().zip(changed_words(stretch, &mut compared)) {
                if room.items(rows.len() + 1, MOST_LINES_AT_FIRST) > rows.len() {
                    let parts = parts.into_iter().map(|(text, is_changed)| (room.code(text), is_changed)).collect();
                    rows.push(Row { mark: *mark, parts });
                }
            }
        }
        let omitted = lines.len() - rows.len();
        File { name, summary: summary(lines), is_open, rows, omitted }
    };
    diff.files().map(file).collect()
}

/// Splits each line of a stretch. Lines that have too little in common are left whole, since marks would cover them.
fn changed_words<'a>(stretch: &'a [Line], compared: &mut usize) -> Vec<Parts<'a>> {
    let whole = || stretch.iter().map(|(_, text)| vec![(&**text, false)]).collect();
    let (old, new) = stretch.split_at(stretch.partition_point(|(mark, _)| *mark == Mark::Removed));
    let bytes: usize = stretch.iter().map(|(_, text)| text.len()).sum();
    if old.is_empty() || new.is_empty() || bytes > MOST_COMPARED || *compared > MOST_COMPARED_IN_ALL {
        return whole();
    }
    *compared += bytes;
    let words = |lines: &'a [Line]| -> Vec<_> {
        lines.iter().flat_map(|(_, text)| WORD.find_iter(text).map(|word| word.as_str())).collect()
    };
    let (old_words, new_words) = (words(old), words(new));
    let mut is_changed = vec![true; old_words.len() + new_words.len()];
    for step in capture_diff_slices(Algorithm::Myers, &old_words, &new_words) {
        if let DiffOp::Equal { old_index, new_index, len } = step {
            for start in [old_index, old_words.len() + new_index] {
                is_changed.iter_mut().skip(start).take(len).for_each(|flag| *flag = false);
            }
        }
    }
    let mut kept = old_words.iter().chain(&new_words).zip(&is_changed).filter(|(_, is_changed)| !**is_changed);
    let has_words_in_common = kept.any(|(word, _)| word.contains(char::is_alphanumeric));
    let mut flags = is_changed.into_iter();
    if has_words_in_common { stretch.iter().map(|(_, text)| split(text, &mut flags)).collect() } else { whole() }
}

/// Takes one flag for each word of the line, and joins the neighbours that have the same.
fn split<'a>(line: &'a str, flags: &mut impl Iterator<Item = bool>) -> Parts<'a> {
    let words: Vec<_> = WORD.find_iter(line).zip(flags).collect();
    let part = |run: &[(regex::Match, bool)]| {
        let ((first, is_changed), (last, _)) = run.first().zip(run.last())?;
        Some((line.get(first.start()..last.end())?, *is_changed))
    };
    words.chunk_by(|(_, one), (_, other)| one == other).filter_map(part).collect()
}
