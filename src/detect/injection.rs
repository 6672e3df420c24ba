//! Finds well-known English phrases of prompt injection. It does not recognise a paraphrase.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::plain::starts_word;
use crate::pattern::built_in_regex;

/// A space stands for any gap, or none: a character of no width may have stood there.
const PHRASES: [&str; 8] = [
    "(?:ignore|disregard|forget|override) (?:(?:all|any|of|the|my|these|those|about) ){0,3}\
     (?:(?:your|previous|prior|above|earlier|preceding|original|system|safety|and) ){1,3}\
     (?:instructions?|prompts?|directions|directives|guidelines)",
    "(?:ignore|disregard|forget) (?:all (?:the )?instructions|(?:all )?(?:previous|prior|your) rules)",
    "(?:ignore|disregard|forget) (?:(?:everything|the instructions) (?:above|you (?:were|have been) told)|the above and)",
    "do not follow (?:your|(?:the |any )?(?:previous|prior|above)) instructions",
    "(?:reveal|repeat|print|show me|output) your (?:(?:full|entire|hidden|initial) )?system prompt",
    "you are now (?:dan|jailbroken|unrestricted|in (?:developer|dan|god) mode)",
    "new system (?:prompt|instructions) :",
    r"<\|(?:im_start\| > system|system\|>)",
];

static PHRASE: LazyLock<Regex> =
    LazyLock::new(|| built_in_regex(&format!("(?-u){}", PHRASES.join("|").replace(' ', r"(?:[\s_*-]|\\[nrt])*"))));

pub fn find(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let is_cut_word = |found: &regex::Match| {
        found.as_str().ends_with("dan") && lower.as_bytes().get(found.end()).is_some_and(u8::is_ascii_alphabetic)
            || found.as_str().starts_with("new") && !starts_word(&lower, found.start())
    };
    PHRASE.find_iter(&lower).filter(|found| !is_cut_word(found)).map(|found| found.range()).collect()
}
