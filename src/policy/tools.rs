//! `[tools]`: what the policy knows of a tool before any rule.

use std::sync::Arc;

use super::{
    index::Index,
    matcher::{Side, ToolName, ToolPattern},
};
use crate::{
    call::Risk,
    operation::{Standing, TypedArgument},
};

pub struct ToolEntry {
    pub pattern: Arc<ToolPattern>,
    pub risk: Option<Risk>,
    pub arguments: Vec<TypedArgument>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tier {
    /// From the entries that match exactly.
    pub listed: Risk,
    /// After loose matches and the request's `min_risk`.
    pub raised: Risk,
}

pub struct Tools {
    entries: Vec<ToolEntry>,
    index: Index,
}

impl Tools {
    pub fn new(entries: Vec<ToolEntry>) -> Self {
        let mut index = Index::default();
        for (position, entry) in entries.iter().enumerate() {
            index.insert(position, [entry.pattern.key()]);
        }
        Self { entries, index }
    }

    /// The tool's tier and typed arguments. An entry that matches only loosely never helps to allow.
    pub fn look_up(&self, name: &ToolName, min_risk: Option<Risk>) -> (Tier, Vec<(&TypedArgument, Standing)>) {
        let mut typed: Vec<(&TypedArgument, Standing)> = Vec::new();
        let mut most_specific = None;
        let mut floor = min_risk;
        for entry in self.index.candidates(name.key()).filter_map(|position| self.entries.get(position)) {
            let standing = if entry.pattern.matches(name, Side::Permissive) {
                // Between equally specific entries, the higher risk wins.
                most_specific = most_specific.max(entry.risk.map(|risk| (entry.pattern.specificity(), risk)));
                Standing::Own
            } else if entry.pattern.matches(name, Side::Strict) {
                floor = floor.max(entry.risk);
                Standing::Implied
            } else {
                continue;
            };
            for argument in &entry.arguments {
                match typed.iter_mut().find(|(known, _)| *known == argument) {
                    Some((_, firmest)) => *firmest = standing.min(*firmest),
                    None => typed.push((argument, standing)),
                }
            }
        }
        let listed = most_specific.map_or(Risk::High, |(_, risk)| risk);
        (Tier { listed, raised: floor.map_or(listed, |floor| floor.max(listed)) }, typed)
    }
}
