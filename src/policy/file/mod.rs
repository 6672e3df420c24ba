//! From TOML to a policy: parse, check the shape, follow includes, compile, merge.

mod changes;
mod channels;
mod dead_allows;
mod dead_denies;
mod entries;
mod examples;
mod includes;
mod keys;
mod memory;
mod merge;
mod node;
mod operations;
mod people;
mod presets;
mod problem;
mod rules;
mod schema;
mod shape;
mod tools;

use std::{path::Path, sync::Arc};

pub use channels::Environment;
pub use examples::Example;
pub use includes::Files;
pub use presets::{PRESETS, Preset};
pub use problem::Problems;
pub use schema::json_schema;

use self::{includes::Includes, merge::Merge};
use super::Policy;

pub struct Compiled {
    pub policy: Arc<Policy>,
    /// Each file's tests, with the policy that the file makes with its own includes.
    pub suites: Vec<(Arc<Policy>, Vec<Example>)>,
}

/// Compiles the file at `path`, or the built-in policy. Nothing comes of a policy with any error.
pub fn compile(path: Option<&Path>, files: &mut dyn Files, problems: &mut Problems) -> Option<Compiled> {
    let (limits, environment) = (files.limits(), files.environment());
    let documents = Includes::new(files, problems).read(path);
    let top = documents.len().checked_sub(1)?;
    let (policy, rules) = Merge::new(&documents, top, problems).with(environment).finish(limits)?;
    let policy = Arc::new(policy);

    let mut suites = Vec::new();
    for (position, document) in documents.iter().enumerate().filter(|(_, document)| !document.is_preset) {
        let examples = examples::read(&document.root, problems);
        if position == top {
            suites.push((policy.clone(), examples));
        } else if !examples.is_empty() {
            let mut own = Problems::default();
            suites.push((Merge::new(&documents, position, &mut own).finish(limits)?.0.into(), examples));
            problems.take_errors(own);
        }
    }
    if problems.has_errors() {
        return None;
    }
    dead_allows::warn(&rules, problems);
    Some(Compiled { policy, suites })
}
