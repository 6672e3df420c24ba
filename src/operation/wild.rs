//! Represents text with holes, which are the parts that are not known until the call runs. Each hole is a Unicode
//! noncharacter, so words and paths stay plain strings, and a hole keeps its meaning when a word is parsed again as a
//! script.

use std::borrow::Cow;

use super::path::LONGEST;

/// Any text at all, such as a variable's value.
pub const UNKNOWN: char = '\u{fdd0}';
/// A shell's `*`: any part of one name, but not its leading dot.
pub const STAR: char = '\u{fdd1}';
/// A shell's `?` or `[…]`: one character, but not a leading dot.
pub const ONE: char = '\u{fdd2}';
/// Any part of one name, a leading dot too.
pub const NAME: char = '\u{fdd3}';
/// Some digits.
pub const NUMBER: char = '\u{fdd4}';
/// Any number of names. It stands alone between slashes.
pub const DEEP: char = '\u{fdd5}';
/// The home folder. Unlike the holes above, it has one value.
pub const HOME: char = '\u{fdd6}';
/// The workspace, when the call does not say where it is.
pub const WORKSPACE: char = '\u{fdd7}';

pub fn is_hole(character: char) -> bool {
    (UNKNOWN..=DEEP).contains(&character)
}

pub fn is_known(text: &str) -> bool {
    text.is_ascii() || !text.contains(is_hole)
}

/// Returns true if text from outside holds a character that would be taken for one of these marks.
pub fn is_reserved(text: &str) -> bool {
    text.contains('\0') || (!text.is_ascii() && text.contains(|c| ('\u{fdd0}'..='\u{fdef}').contains(&c)))
}

/// Returns the text as a person would write it.
pub fn shown(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            UNKNOWN | NUMBER => shown.push('…'),
            STAR | NAME => shown.push('*'),
            ONE => shown.push('?'),
            DEEP => shown.push_str("**"),
            HOME => shown.push('~'),
            WORKSPACE => shown.push('.'),
            _ => shown.push(character),
        }
    }
    shown.into()
}

pub fn is_source_ending(ending: &str) -> bool {
    let endings = "c cc cjs cpp cs css cts cxx dart ex exs go h hpp hs htm html java js jsx kt lua md mdx mjs mts php pl proto \
                   py pyi rb rs rst scala scss sh sql svelte swift ts tsx vue zig";
    endings.split(' ').any(|source| source == ending)
}

/// Reads a pattern that a program matches by itself, in which wildcards match a leading dot too. A search of source
/// files, such as `*.py`, is read as a shell reads it: otherwise each one would ask about `.env.py`.
pub fn of_pattern(pattern: &str) -> String {
    let name = |name: &str| match name.split_once(['[', '\\']) {
        _ if name == "**" => DEEP.to_string(),
        _ if name.starts_with("*.")
            && name.rsplit('.').next().is_some_and(is_source_ending)
            && !name.contains(['[', '\\', '?']) =>
        {
            name.replace('*', &STAR.to_string())
        }
        Some((start, _)) if name.contains(']') && !name.contains('\\') => {
            let end = name.rsplit(']').next().unwrap_or_default();
            format!("{start}*{end}").replace(['*', '?'], &NAME.to_string())
        }
        Some((start, _)) => format!("{start}*").replace(['*', '?'], &NAME.to_string()),
        None => name.replace(['*', '?'], &NAME.to_string()),
    };
    pattern.replace([STAR, ONE], "*").split('/').map(name).collect::<Vec<_>>().join("/")
}

/// Returns what the braces and brackets of a glob may stand for, or `None` if that is too much.
pub fn choices(glob: &str) -> Option<Vec<String>> {
    const MOST_STEPS: usize = 128;
    let (mut open, mut done) = (vec![glob.to_owned()], Vec::new());
    for _ in 0..MOST_STEPS {
        let Some(text) = open.pop() else { return Some(done) };
        let group = |start, end| {
            let (before, rest) = text.rsplit_once(start)?;
            rest.split_once(end).map(|(inside, after)| (before, inside, after))
        };
        if text.len() > LONGEST {
            return None;
        } else if let Some((before, inside, after)) = group('{', '}') {
            open.extend(inside.split(',').map(|choice| format!("{before}{choice}{after}")));
        } else if let Some((before, inside, after)) = group('[', ']') {
            // `ONE` does not stand for a leading dot.
            let dot = inside.contains(['.', '!', '^', '-']).then_some('.');
            open.extend([ONE].into_iter().chain(dot).map(|choice| format!("{before}{choice}{after}")));
        } else {
            done.push(text);
        }
    }
    None
}
