//! Finds the few entries that could concern a call among the many that exist.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    argument_index::ArgumentIndex,
    matcher::{CommandPattern, MatchContext, Side, ToolName, ToolPattern},
    rule::Rule,
};
use crate::operation::Action;

/// Positions in a list, filed under keys. An entry that cannot be filed is a candidate for every key.
#[derive(Default)]
pub struct Index {
    by_key: HashMap<String, Vec<usize>, foldhash::fast::RandomState>,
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

/// Rules, by the tool or the kind of operation that they concern.
#[derive(Default)]
pub struct Rules {
    all: Vec<Arc<Rule>>,
    /// Those with no operation matcher.
    by_tool: Index,
    /// Each of those is also in one of these two.
    sieves: Vec<ArgumentIndex>,
    unsieved: Index,
    by_program: Index,
    for_paths: Index,
    for_hosts: Index,
    for_sql: Index,
    /// Allow rules with an exception for some operations.
    excepting: Index,
    /// Those with any operation matcher.
    for_operations: Index,
    pub has_shadows: bool,
}

impl Rules {
    pub fn new(all: Vec<Arc<Rule>>) -> Self {
        let whole_call = all.iter().map(|rule| &rule.matchers).enumerate().filter(|(_, it)| it.operations.is_none());
        let mut rules = Self { sieves: ArgumentIndex::all(whole_call), ..Self::default() };
        let sieved: HashSet<_> = rules.sieves.iter().flat_map(|sieve| sieve.positions.clone()).collect();
        for (position, rule) in all.iter().enumerate() {
            let file = |index: &mut Index| index.insert(position, rule.matchers.tools.iter().map(ToolPattern::key));
            if rule.matchers.side == Side::Permissive && rule.unless.iter().any(|unless| unless.operations.is_some()) {
                file(&mut rules.excepting);
            }
            let Some(operations) = &rule.matchers.operations else {
                file(&mut rules.by_tool);
                if !sieved.contains(&position) {
                    file(&mut rules.unsieved);
                }
                continue;
            };
            let programs: Vec<_> = operations
                .run()
                .iter()
                .flat_map(CommandPattern::keys)
                .chain(operations.read_only.then_some(None))
                .collect();
            if !programs.is_empty() {
                rules.by_program.insert(position, programs.iter().map(Option::as_deref));
            }
            let concerns = [
                (&mut rules.for_operations, true),
                (&mut rules.for_paths, operations.has_paths()),
                (&mut rules.for_hosts, !operations.hosts.is_empty()),
                (&mut rules.for_sql, operations.has_statements()),
            ];
            concerns.into_iter().filter(|(_, applies)| *applies).for_each(|(index, _)| file(index));
        }
        Self { has_shadows: all.iter().any(|rule| rule.is_shadow), all, ..rules }
    }

    pub fn all(&self) -> impl Iterator<Item = &Rule> {
        self.all.iter().map(Arc::as_ref)
    }

    fn among<'a>(&'a self, index: &'a Index, key: &str) -> impl Iterator<Item = &'a Rule> + use<'a> {
        index.candidates(key).filter_map(|position| self.all.get(position).map(Arc::as_ref))
    }

    /// Those that match every operation of a call alike, but for their exceptions.
    pub fn for_tool(&self, name: &ToolName) -> impl Iterator<Item = &Rule> + use<'_> {
        self.among(&self.by_tool, name.key())
    }

    /// Those of `for_tool` that the arguments do not rule out at a glance.
    pub fn for_call(&self, context: &MatchContext) -> impl Iterator<Item = &Rule> + use<'_> {
        let mut sifted = Vec::new();
        self.sieves.iter().for_each(|sieve| sieve.sift(context, &mut sifted));
        sifted.sort_unstable();
        sifted.dedup();
        let sifted = sifted.into_iter().filter_map(|position| self.all.get(position).map(Arc::as_ref));
        self.among(&self.unsieved, context.name.key()).chain(sifted)
    }

    pub fn excepting(&self, name: &ToolName) -> impl Iterator<Item = &Rule> + use<'_> {
        self.among(&self.excepting, name.key())
    }

    pub fn for_action(&self, name: &ToolName, action: &Action) -> impl Iterator<Item = &Rule> + use<'_> {
        let index = match action {
            Action::Call => None,
            Action::Run(command) => Some((&self.by_program, command.name.as_str())),
            Action::File(..) | Action::Search { .. } => Some((&self.for_paths, name.key())),
            Action::Contact(_) => Some((&self.for_hosts, name.key())),
            Action::Sql { .. } => Some((&self.for_sql, name.key())),
            Action::Unreadable(_) => Some((&self.for_operations, name.key())),
        };
        index.map(|(index, key)| self.among(index, key)).into_iter().flatten()
    }

    /// Whether a strict rule names this program.
    pub fn restrict(&self, program: &str) -> bool {
        self.among(&self.by_program, program).any(|rule| rule.matchers.restrict(program))
    }
}
