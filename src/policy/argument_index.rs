//! Finds, in one pass over an argument, the few of many rules on it that may match.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use aho_corasick::AhoCorasick;
use serde_json::Value;

use super::matcher::{Clue, MatchContext, Matchers};
use crate::{
    call::{ArgumentPath, Found},
    text::fold,
};

/// Fewer are quicker one by one.
const FEWEST_RULES: usize = 4;
/// It bounds how many texts can end at one place in a value.
const LONGEST_TEXT: usize = 32;
const SHORTEST_TELLING: usize = 3;

pub struct ArgumentIndex {
    path: ArgumentPath,
    texts: AhoCorasick,
    /// For each text, the rules that it is a clue to.
    by_text: Vec<Vec<usize>>,
    pub positions: Vec<usize>,
}

impl ArgumentIndex {
    /// One for each argument that enough rules have clues to.
    pub fn all<'a>(rules: impl Iterator<Item = (usize, &'a Matchers)>) -> Vec<Self> {
        let mut by_path = BTreeMap::new();
        for (position, matchers) in rules {
            let mut clued = matchers.arguments.iter().map(|argument| (&argument.path, argument.clues()));
            if let Some((path, clues)) = clued.find(|(_, clues)| !clues.is_empty()) {
                by_path.entry(path.to_string()).or_insert((path, Vec::new())).1.push((position, clues));
            }
        }
        let crowded = by_path.into_values().filter(|(_, rules)| rules.len() >= FEWEST_RULES);
        crowded.filter_map(|(path, rules)| Self::new(path.clone(), &rules)).collect()
    }

    /// Each rule is filed under the clue that the fewest others share.
    fn new(path: ArgumentPath, rules: &[(usize, Vec<Clue>)]) -> Option<Self> {
        let mut sharers = HashMap::<&str, usize>::new();
        for text in rules.iter().flat_map(|(_, clues)| clues).flatten() {
            *sharers.entry(start(text)).or_default() += 1;
        }
        let weakness = |clue: &&Clue| {
            let shortest = clue.iter().map(String::len).min().unwrap_or_default();
            let shared = clue.iter().map(|text| sharers.get(start(text))).max();
            (shortest < SHORTEST_TELLING, shared, std::cmp::Reverse(shortest))
        };
        let mut by_text = BTreeMap::<&str, Vec<usize>>::new();
        for (position, clues) in rules {
            clues
                .iter()
                .min_by_key(weakness)?
                .iter()
                .for_each(|text| by_text.entry(start(text)).or_default().push(*position));
        }
        let (texts, positions) = (AhoCorasick::new(by_text.keys()).ok()?, rules.iter().map(|(at, _)| *at).collect());
        Some(Self { path, texts, by_text: by_text.into_values().collect(), positions })
    }

    /// Only text rules anything out. Any other value, or one that is not known yet, may match every rule.
    pub fn sift(&self, MatchContext { call, open, .. }: &MatchContext, candidates: &mut Vec<usize>) {
        let (mut seen, mut is_text) = (BTreeSet::new(), !self.path.enters(open));
        self.path.visit(&call.arguments, &mut |found| match found {
            Found::Value { value: Value::String(text), .. } => {
                seen.extend(self.texts.find_overlapping_iter(&*fold(text)).map(|found| found.pattern().as_usize()));
            }
            Found::Value { .. } | Found::Blocked => is_text = false,
            Found::Absent | Found::OnlyInOtherCase | Found::Nothing => {}
        });
        if is_text {
            candidates.extend(seen.into_iter().filter_map(|text| self.by_text.get(text)).flatten());
        } else {
            candidates.extend(&self.positions);
        }
    }
}

fn start(text: &str) -> &str {
    text.get(..text.floor_char_boundary(LONGEST_TEXT)).unwrap_or(text)
}
