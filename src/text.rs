//! Comparing and showing text that an agent wrote.

use std::{borrow::Cow, fmt::Write, sync::LazyLock};

use regex::{Captures, Regex};
use toml_writer::{ToTomlValue, TomlStringBuilder};

use crate::{detect::mask_sensitive, pattern::built_in_regex};

/// Characters that move the cursor, reorder text or take no room.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}--[ ]]"));

/// Whether the text is all printable ASCII.
pub fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte))
}

/// Writes every hidden character as an escape, so that the text is one harmless line.
pub fn visible(text: &str) -> Cow<'_, str> {
    if is_plain(text) {
        return text.into();
    }
    HIDDEN.replace_all(text, |found: &Captures| found.get_match().as_str().escape_default().to_string())
}

/// Writes every hidden character in one line of JSON as an escape, which keeps its meaning.
pub fn visible_json(json: &str) -> Cow<'_, str> {
    if is_plain(json) {
        return json.into();
    }
    HIDDEN.replace_all(json, |found: &Captures| {
        found.get_match().as_str().encode_utf16().fold(String::new(), |mut escapes, unit| {
            let _ = write!(escapes, "\\u{unit:04x}");
            escapes
        })
    })
}

/// A short, visible form of the text, for use in a sentence.
///
/// Sentences are masked when they are logged or sent. A secret that is cut or escaped may no longer be found by then, so
/// such text is masked here first.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    const MOST_CHARACTERS: usize = 160;
    if text.len() <= MOST_CHARACTERS && is_plain(text) {
        return text.into();
    }
    let text = mask_sensitive(text);
    match text.char_indices().nth(MOST_CHARACTERS).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{}…", visible(start)).into(),
        None => visible(&text).into_owned().into(),
    }
}

/// The text's [`excerpt`], in backticks.
pub fn quoted(text: &str) -> String {
    format!("`{}`", excerpt(text))
}

/// The text as a TOML string that is safe to print.
pub fn toml_string(text: &str) -> String {
    let escape = |found: &Captures| {
        found.get_match().as_str().chars().map(|c| format!("\\U{:08X}", u32::from(c))).collect::<String>()
    };
    HIDDEN.replace_all(&TomlStringBuilder::new(text).as_basic().to_toml_value(), escape).into_owned()
}

/// Such as "1 step" or "2 steps".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Removes letter case. Going through upper case also folds `ſ` and `ı`, as some JSON decoders and file systems do.
pub fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect::<String>().into()
    } else if text.bytes().fold(false, |found, byte| found | byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

/// The known word that was probably meant.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = fold(typed);
    let scored = known.into_iter().map(|word| (strsim::jaro_winkler(&typed, word), word));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, word)| word)
}

/// Unicode's normal form C.
pub fn composed(text: &str) -> Cow<'_, str> {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// Whether a name that is taken exactly was probably meant as a pattern.
pub fn is_like_a_glob(name: &str) -> bool {
    name.contains(['*', '?', '[', '{'])
}
