//! What a page must know of scripts and emoji, to draw ordinary writing as it is meant and all else as escapes.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::{pattern::built_in_regex, text::visible};

/// Hidden characters where writing needs them: in an emoji, and between the letters of a script that joins them.
static JOINED: LazyLock<Regex> = LazyLock::new(|| {
    built_in_regex(
        r"(?x) \p{Extended_Pictographic} [\p{Emoji_Modifier}\x{FE0E}\x{FE0F}]?
                 (\x{200D} \p{Extended_Pictographic} [\p{Emoji_Modifier}\x{FE0F}]?)*
             | [0-9\#*] \x{FE0F} \x{20E3}
             | [[\p{Arabic}\x{900}-\x{DFF}]&&[\p{L}\p{M}]] [\x{200C}\x{200D}]",
    )
});

/// A line that starts in a right-to-left script, or a phrase in one. Neither goes past a character that means something
/// to a shell, so a command's parts keep their order.
static RIGHT_TO_LEFT: LazyLock<Regex> = LazyLock::new(|| right_to_left(" "));
/// In a command a space means something too: the two names in `mv A B` must not swap sides.
static RIGHT_TO_LEFT_IN_COMMAND: LazyLock<Regex> = LazyLock::new(|| right_to_left(""));
/// A line, a value or a piece of code that starts as a command does, with a word in lower case.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"(?m)(^[ \t]*|: |`)[a-z./][a-z0-9_./-]* "));

fn right_to_left(space: &str) -> Regex {
    let letter = r"[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}--\p{C}]";
    let line = format!(r#"(?m:^){letter}[^\n;|&<>"'`$=/\\]*"#);
    let between = format!(r"[0-9{space},.:!?،؛؟\x{{A0}}\x{{200C}}\x{{200D}}\p{{M}}]");
    built_in_regex(&format!(r"{line}|{letter}({between}*{letter})*\p{{M}}*"))
}

static FLAG_START: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"(?-u:\B)--?[A-Za-z]"));

/// Splits the text, and says of each part whether it is a flag's dashes and first letter.
pub fn by_flags(text: &str) -> impl Iterator<Item = (&str, bool)> {
    split(text, Some(&FLAG_START))
}

/// Splits the text, and says of each part whether it is drawn from right to left.
pub fn by_direction(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let regex = || if COMMAND.is_match(text) { &*RIGHT_TO_LEFT_IN_COMMAND } else { &*RIGHT_TO_LEFT };
    split(text, (!text.is_ascii()).then(regex))
}

/// Splits the text, and says of each part whether its hidden characters belong to the writing.
pub fn by_joining(text: &str) -> impl Iterator<Item = (&str, bool)> {
    split(text, (!text.is_ascii()).then(|| &*JOINED))
}

/// A textarea would change a carriage return, and hide what else is hidden. Other kinds of space can be seen.
pub fn survives_a_textarea(text: &str) -> bool {
    let is_gap = |it: char| matches!(it, '\n' | '\t' | '\u{a0}' | '\u{2002}'..='\u{2009}' | '\u{202f}' | '\u{3000}');
    by_joining(text).all(|(part, is_joined)| is_joined || part.split(is_gap).all(|word| visible(word) == word))
}

fn split<'a>(text: &'a str, regex: Option<&'static Regex>) -> impl Iterator<Item = (&'a str, bool)> {
    let found = regex.into_iter().flat_map(|regex| regex.find_iter(text)).map(|found| found.range());
    let mut done = 0;
    let parts = found.chain(std::iter::once(text.len()..text.len())).flat_map(move |Range { start, end }| {
        [(text.get(std::mem::replace(&mut done, end)..start), false), (text.get(start..end), true)]
    });
    parts.filter_map(|(part, is_match)| Some((part.filter(|it| !it.is_empty())?, is_match)))
}
