//! Finds the few entries that could concern a call among the many that exist.

use std::{collections::HashMap, sync::Arc};

use super::{
    matcher::{ToolName, ToolPattern},
    rule::Rule,
};

/// Positions in a list, filed under keys. An entry that cannot be filed is a candidate for every key.
#[derive(Default)]
pub struct Index {
    by_key: HashMap<String, Vec<usize>>,
    unfiled: Vec<usize>,
}

impl Index {
    /// `keys` holds a `None` for each pattern that could match under any key.
    pub fn insert<'a>(&mut self, position: usize, keys: impl IntoIterator<Item = Option<&'a str>>) {
        match keys.into_iter().collect::<Option<Vec<_>>>() {
            Some(keys) if !keys.is_empty() => {
                for key in keys {
                    let positions = self.by_key.entry(key.to_owned()).or_default();
                    if positions.last() != Some(&position) {
                        positions.push(position);
                    }
                }
            }
            _ => self.unfiled.push(position),
        }
    }

    pub fn candidates(&self, key: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.by_key.get(key).into_iter().flatten().chain(&self.unfiled).copied()
    }
}

pub struct Rules {
    all: Vec<Arc<Rule>>,
    by_tool: Index,
}

impl Rules {
    pub fn new(all: Vec<Arc<Rule>>) -> Self {
        let mut by_tool = Index::default();
        for (position, rule) in all.iter().enumerate() {
            by_tool.insert(position, rule.matchers.tools.iter().map(ToolPattern::key));
        }
        Self { all, by_tool }
    }

    pub fn for_tool(&self, name: &ToolName) -> impl Iterator<Item = &Rule> + use<'_> {
        self.by_tool.candidates(name.key()).filter_map(|position| self.all.get(position).map(Arc::as_ref))
    }
}
