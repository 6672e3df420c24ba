//! Finds, in one pass over a text, the few of many rules that may match it. It never leaves out a rule that matches.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use aho_corasick::AhoCorasick;

use super::matcher::RequiredText;
use crate::text::fold;

/// Fewer rules than this are quicker to try one by one.
const FEWEST_RULES: usize = 4;
/// Texts are cut to this length, which bounds how many can end at one offset in a value.
const LONGEST_TEXT: usize = 32;
/// A shorter text occurs in too many values to rule much out.
const SHORTEST_USEFUL: usize = 3;

/// Rules, filed under text that what they match must hold.
pub struct TextIndex {
    texts: AhoCorasick,
    /// For each text, the positions of the rules that require it.
    by_text: Vec<Vec<usize>>,
    /// These are in rising order.
    pub positions: Vec<usize>,
}

impl TextIndex {
    /// Each rule is filed under the required text that the fewest other rules share.
    pub fn new(rules: &[(usize, Vec<RequiredText>)]) -> Option<Self> {
        if rules.len() < FEWEST_RULES {
            return None;
        }
        let mut sharers = HashMap::<&str, usize>::new();
        for text in rules.iter().flat_map(|(_, required)| required).flatten() {
            *sharers.entry(start(text)).or_default() += 1;
        }
        let weakness = |one_of: &&RequiredText| {
            let shortest = one_of.iter().map(String::len).min().unwrap_or_default();
            let shared = one_of.iter().map(|text| sharers.get(start(text))).max();
            (shortest < SHORTEST_USEFUL, shared, std::cmp::Reverse(shortest))
        };
        let mut by_text = BTreeMap::<&str, Vec<usize>>::new();
        for (position, required) in rules {
            for text in required.iter().min_by_key(weakness)? {
                by_text.entry(start(text)).or_default().push(*position);
            }
        }
        let texts = AhoCorasick::new(by_text.keys()).ok()?;
        let positions = rules.iter().map(|(position, _)| *position).collect();
        Some(Self { texts, by_text: by_text.into_values().collect(), positions })
    }

    pub fn add_candidates(&self, text: &str, candidates: &mut BTreeSet<usize>) {
        let found: BTreeSet<_> =
            self.texts.find_overlapping_iter(&*fold(text)).map(|it| it.pattern().as_usize()).collect();
        candidates.extend(found.into_iter().filter_map(|text| self.by_text.get(text)).flatten());
    }
}

fn start(text: &str) -> &str {
    text.get(..text.floor_char_boundary(LONGEST_TEXT)).unwrap_or(text)
}
