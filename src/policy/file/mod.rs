//! Turns TOML into a policy: it parses, checks the shape, follows includes, compiles and merges. One run reports every
//! problem with its line, and a policy with any error is never used.

#![deny(unused_variables, reason = "a key that a handler names and does not use would be ignored in silence")]

mod changes;
mod channels;
mod dead_allows;
mod dead_denies;
mod entries;
mod examples;
mod habits;
mod includes;
mod keys;
mod matchers;
mod memory;
mod merge;
mod node;
mod offered;
mod oidc;
mod people;
mod presets;
mod problem;
mod rules;
mod schema;
mod shape;
mod table;
mod teams;
mod tools;

use std::{path::Path, sync::Arc};

pub use channels::Environment;
pub use examples::Example;
pub use includes::Files;
pub use presets::{PRESETS, Preset};
pub use problem::Problems;
pub use schema::json_schema;

use self::merge::Merge;
use super::Policy;

/// A policy that has no error, with its tests.
pub struct Compiled {
    pub policy: Arc<Policy>,
    /// Each file's tests, with the policy that the file makes with its own includes.
    pub suites: Vec<(Arc<Policy>, Vec<Example>)>,
}

/// Compiles the file at `path`, or else the built-in policy. Returns `None` if there is any error.
pub fn compile(path: Option<&Path>, files: &mut dyn Files, problems: &mut Problems) -> Option<Compiled> {
    let (limits, environment) = (files.limits(), files.environment());
    let documents = includes::read(path, files, problems);
    let top = documents.len().checked_sub(1)?;
    let (policy, rules) = Merge::new(&documents, top, environment, problems).finish(limits)?;
    let policy = Arc::new(policy);

    let mut suites = Vec::new();
    for (position, document) in documents.iter().enumerate().filter(|(_, document)| !document.is_preset) {
        let examples = examples::read(document, problems);
        // What a team's calls get depends on the root.
        if position == top || document.scope.is_some() {
            suites.push((policy.clone(), examples));
        } else if !examples.is_empty() {
            let mut own = Problems::default();
            suites.push((Merge::new(&documents, position, None, &mut own).finish(limits)?.0.into(), examples));
            problems.take_errors(own);
        }
    }
    if !files.offered_tools().is_empty() {
        offered::check(&documents, files.offered_tools(), problems);
    }
    if problems.has_errors() {
        return None;
    }
    dead_allows::warn(&rules, problems);
    Some(Compiled { policy, suites })
}
