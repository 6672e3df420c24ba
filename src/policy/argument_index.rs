//! Finds, in one pass over an argument, the few of many rules on it that may match. It never leaves out a rule that
//! matches.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use aho_corasick::AhoCorasick;
use serde_json::Value;

use super::matcher::{MatchContext, Matchers, RequiredText};
use crate::{
    call::{ArgumentPath, Found},
    text::fold,
};

/// Fewer rules than this are quicker to try one by one.
const FEWEST_RULES: usize = 4;
/// Texts are cut to this length, which bounds how many can end at one offset in a value.
const LONGEST_TEXT: usize = 32;
/// A shorter text occurs in too many values to rule much out.
const SHORTEST_USEFUL: usize = 3;

/// The rules on one argument, filed under text that a matching value must hold.
pub struct ArgumentIndex {
    path: ArgumentPath,
    texts: AhoCorasick,
    /// For each text, the positions of the rules that require it.
    by_text: Vec<Vec<usize>>,
    pub positions: Vec<usize>,
}

impl ArgumentIndex {
    /// Builds an index for each argument in which enough rules require some text.
    pub fn all<'a>(rules: impl Iterator<Item = (usize, &'a Matchers)>) -> Vec<Self> {
        let mut by_path = BTreeMap::new();
        for (position, matchers) in rules {
            let mut all = matchers.arguments.iter().map(|argument| (&argument.path, argument.required_texts()));
            if let Some((path, required)) = all.find(|(_, required)| !required.is_empty()) {
                let (_, rules) = by_path.entry(path.to_string()).or_insert((path, Vec::new()));
                rules.push((position, required));
            }
        }
        let worthwhile = by_path.into_values().filter(|(_, rules)| rules.len() >= FEWEST_RULES);
        worthwhile.filter_map(|(path, rules)| Self::new(path.clone(), &rules)).collect()
    }

    /// Each rule is filed under the required text that the fewest other rules share.
    fn new(path: ArgumentPath, rules: &[(usize, Vec<RequiredText>)]) -> Option<Self> {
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
        Some(Self { path, texts, by_text: by_text.into_values().collect(), positions })
    }

    /// Only text rules anything out. Any other value, or one that is not known yet, may match every rule.
    pub fn add_candidates(&self, MatchContext { call, open, .. }: &MatchContext, candidates: &mut Vec<usize>) {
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
