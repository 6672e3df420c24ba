//! The rules on one argument, of which its text picks the few that may match.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    matcher::{MatchContext, Matchers},
    text_index::TextIndex,
};
use crate::call::{ArgumentPath, Found};

pub struct ArgumentIndex {
    path: ArgumentPath,
    pub texts: TextIndex,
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
        by_path
            .into_values()
            .filter_map(|(path, rules)| Some(Self { path: path.clone(), texts: TextIndex::new(&rules)? }))
            .collect()
    }

    /// Only text rules anything out. Any other value, or one that is not known yet, may match every rule.
    pub fn add_candidates(&self, MatchContext { call, open, .. }: &MatchContext, candidates: &mut BTreeSet<usize>) {
        let mut is_text = !self.path.enters(open);
        self.path.visit(&call.arguments, &mut |found| match found {
            Found::Value { value: Value::String(text), .. } => self.texts.add_candidates(text, candidates),
            Found::Value { .. } | Found::Blocked => is_text = false,
            Found::Absent | Found::OnlyInOtherCase | Found::Nothing => {}
        });
        if !is_text {
            candidates.extend(&self.texts.positions);
        }
    }
}
