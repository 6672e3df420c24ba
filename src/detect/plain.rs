//! Reads other forms of ASCII characters as ASCII, and moves through bytes quickly.

use std::ops::Range;

/// The zero of each script's digits.
const ZEROS: [u32; 9] = [0x660, 0x6F0, 0x966, 0x9E6, 0xA66, 0xAE6, 0xBE6, 0xC66, 0xE50];

/// Finds the first byte from `from` on that passes `test`. Testing whole blocks at once compiles to vector code.
pub fn next_byte(text: &str, from: usize, test: impl Fn(u8) -> bool) -> Option<usize> {
    let rest = text.as_bytes().get(from..)?;
    let is_clear = |block: &&[u8; 16]| !block.iter().fold(false, |any, byte| any | test(*byte));
    let clear = 16 * rest.as_chunks().0.iter().take_while(is_clear).count();
    Some(from + clear + rest.get(clear..)?.iter().position(|byte| test(*byte))?)
}

pub fn part(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

pub fn after(text: &str, start: usize) -> &str {
    text.get(start..).unwrap_or_default()
}

/// Returns at most `most` bytes that end at `end`.
pub fn before(text: &str, end: usize, most: usize) -> &str {
    part(text, text.ceil_char_boundary(end.saturating_sub(most))..end)
}

/// Returns the length of the start of `text` whose characters pass `test`.
pub fn span(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.len() - text.trim_start_matches(test).len()
}

/// Returns true if no word runs into `start`. An escape such as `\n` is no word.
pub fn starts_word(text: &str, start: usize) -> bool {
    match text.as_bytes().get(..start).unwrap_or_default() {
        [.., b'\\', b'n' | b'r' | b't'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// Runs `find` on the plain form of `text`, and gives its ranges in `text`.
pub fn search(text: &str, find: fn(&str) -> Vec<Range<usize>>) -> Vec<Range<usize>> {
    // Each shift is an offset in `plain`, with the matching offset in `text`.
    let (mut plain, mut shifts, mut copied, mut at) = (String::new(), Vec::new(), 0, 0);
    while let Some(start) = next_byte(text, at, |byte| !byte.is_ascii()) {
        at = start;
        for character in after(text, start).chars().take_while(|c| !c.is_ascii()) {
            let (form, end) = (plain_form(character), at + character.len_utf8());
            if form != Some(character) {
                plain.push_str(part(text, copied..at));
                plain.extend(form);
                shifts.push((plain.len(), end));
                copied = end;
            }
            at = end;
        }
    }
    if shifts.is_empty() {
        return find(text);
    }
    plain.push_str(after(text, copied));
    let original = |offset: usize| {
        let last = shifts.partition_point(|(from, _)| *from <= offset).checked_sub(1);
        last.and_then(|last| shifts.get(last)).map_or(offset, |(from, to)| to + offset - from)
    };
    let end = |end: usize| text.ceil_char_boundary(original(end.saturating_sub(1)) + 1);
    find(&plain).into_iter().map(|range| original(range.start)..end(range.end)).collect()
}

/// Returns `None` for a character that has no width.
fn plain_form(character: char) -> Option<char> {
    match u32::from(character) {
        0xAD | 0x34F | 0x61C | 0x180E | 0x200B..=0x200F | 0x202A..=0x202E | 0x2060..=0x206F => None,
        0xFE00..=0xFE0F | 0xFEFF | 0xE0001 | 0xE007F | 0xE0100..=0xE01EF => None,
        0x85 | 0xA0 | 0x1680 | 0x2000..=0x200A | 0x2028 | 0x2029 | 0x202F | 0x205F | 0x3000 => Some(' '),
        0x2010..=0x2013 | 0x2212 => Some('-'),
        full_width @ 0xFF01..=0xFF5E => char::from_u32(full_width - 0xFEE0),
        tag @ 0xE0020..=0xE007E => char::from_u32(tag - 0xE0000),
        code @ 0x660..=0xE59 => {
            ZEROS.iter().find_map(|zero| char::from_digit(code.checked_sub(*zero)?, 10)).or(Some(character))
        }
        _ => Some(character),
    }
}
