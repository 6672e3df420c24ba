//! Finds the few entries that could concern a call among the many that exist. It never leaves out one that matches.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{
    argument_index::ArgumentIndex,
    matcher::{MatchContext, OperationMatchers, RequiredText, Side, ToolName, ToolPattern, plain_file, plain_host},
    rule::Rule,
    text_index::TextIndex,
};
use crate::operation::{Action, Command};

/// Positions in a list, filed under keys. An entry that cannot be filed is a candidate for every key.
#[derive(Default)]
pub struct Index {
    by_key: HashMap<String, Vec<usize>, foldhash::fast::RandomState>,
    unfiled: Vec<usize>,
}

impl Index {
    /// `keys` holds a `None` for each pattern that could match under any key.
    pub fn insert(&mut self, position: usize, keys: impl IntoIterator<Item = Option<impl Into<String>>>) {
        let keys = keys.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
        if keys.is_empty() {
            self.unfiled.push(position);
        }
        for key in keys {
            let positions = self.by_key.entry(key.into()).or_default();
            if positions.last() != Some(&position) {
                positions.push(position);
            }
        }
    }

    pub fn candidates(&self, key: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.by_key.get(key).into_iter().flatten().chain(&self.unfiled).copied()
    }
}

/// The rules on paths, or those on hosts.
#[derive(Default)]
struct ByText {
    all: Index,
    texts: Option<TextIndex>,
    /// Those that are not in `texts`.
    others: Index,
}

impl ByText {
    /// `required` gives nothing for a rule that is about something else.
    fn new(rules: &[Arc<Rule>], required: fn(&OperationMatchers) -> Option<Vec<RequiredText>>) -> Self {
        let of_rule =
            |(position, rule): (usize, &Arc<Rule>)| Some((position, required(rule.matchers.operations.as_ref()?)?));
        let (plain, with_texts): (Vec<_>, Vec<_>) =
            rules.iter().enumerate().filter_map(of_rule).partition(|(_, it)| it.is_empty());
        let mut index = Self { texts: TextIndex::new(&with_texts), ..Self::default() };
        for (position, required) in plain.into_iter().chain(with_texts) {
            let keys =
                || rules.get(position).into_iter().flat_map(|rule| &rule.matchers.tools).flat_map(ToolPattern::keys);
            index.all.insert(position, keys());
            if required.is_empty() || index.texts.is_none() {
                index.others.insert(position, keys());
            }
        }
        index
    }

    /// Returns the index to look in, and further candidates. Without `text`, nothing is ruled out by text.
    fn look_up(&self, text: Option<&str>) -> (&Index, BTreeSet<usize>) {
        let (mut found, Some((texts, text))) = (BTreeSet::new(), self.texts.as_ref().zip(text)) else {
            return (&self.all, BTreeSet::new());
        };
        texts.add_candidates(text, &mut found);
        (&self.others, found)
    }
}

/// All rules, indexed by the tool or the kind of operation that they concern.
#[derive(Default)]
pub struct Rules {
    all: Vec<Arc<Rule>>,
    /// The rules with no operation matcher. Each is also in `by_argument` or in `not_by_argument`.
    by_tool: Index,
    by_argument: Vec<ArgumentIndex>,
    not_by_argument: Index,
    by_program: Index,
    for_paths: ByText,
    for_hosts: ByText,
    for_sql: Index,
    /// The allow rules that have an exception for some operations.
    excepting: Index,
    /// The rules that have any operation matcher.
    for_operations: Index,
    pub has_shadows: bool,
}

impl Rules {
    pub fn new(all: Vec<Arc<Rule>>) -> Self {
        let whole_call = all.iter().map(|rule| &rule.matchers).enumerate().filter(|(_, it)| it.operations.is_none());
        let mut rules = Self {
            by_argument: ArgumentIndex::all(whole_call),
            for_paths: ByText::new(&all, OperationMatchers::required_of_paths),
            for_hosts: ByText::new(&all, OperationMatchers::required_of_hosts),
            ..Self::default()
        };
        let indexed: HashSet<_> = rules.by_argument.iter().flat_map(|index| index.texts.positions.clone()).collect();
        for (position, rule) in all.iter().enumerate() {
            let file =
                |index: &mut Index| index.insert(position, rule.matchers.tools.iter().flat_map(ToolPattern::keys));
            if rule.matchers.side == Side::Permissive && rule.unless.iter().any(|unless| unless.operations.is_some()) {
                file(&mut rules.excepting);
            }
            let Some(operations) = &rule.matchers.operations else {
                file(&mut rules.by_tool);
                if !indexed.contains(&position) {
                    file(&mut rules.not_by_argument);
                }
                continue;
            };
            // A rule is tried only on the kinds of operation that it is filed under, so every matcher is named here.
            // Paths and hosts are filed above.
            let OperationMatchers {
                run,
                within: _,
                read_only,
                read: _,
                contents_only: _,
                write: _,
                delete: _,
                hosts: _,
                sql,
                unbounded,
                tables,
            } = &**operations;
            if *read_only || !run.all().is_empty() {
                rules.by_program.insert(position, run.keys().chain(read_only.then_some(None)));
            }
            if *unbounded || !sql.is_empty() || !tables.is_empty() {
                file(&mut rules.for_sql);
            }
            file(&mut rules.for_operations);
        }
        Self { has_shadows: all.iter().any(|rule| rule.is_shadow), all, ..rules }
    }

    pub fn all(&self) -> impl Iterator<Item = &Rule> {
        self.all.iter().map(Arc::as_ref)
    }

    fn among<'a>(&'a self, index: &'a Index, key: &str) -> impl Iterator<Item = &'a Rule> + use<'a> {
        index.candidates(key).filter_map(|position| self.all.get(position).map(Arc::as_ref))
    }

    /// Returns the rules that match every operation of a call alike, but for their exceptions.
    pub fn for_tool(&self, name: &ToolName) -> impl Iterator<Item = &Rule> + use<'_> {
        self.among(&self.by_tool, name.key())
    }

    /// Returns the rules of `for_tool` that the argument indexes do not rule out.
    pub fn for_call(&self, context: &MatchContext) -> impl Iterator<Item = &Rule> + use<'_> {
        let mut positions = BTreeSet::new();
        self.by_argument.iter().for_each(|index| index.add_candidates(context, &mut positions));
        let indexed = positions.into_iter().filter_map(|position| self.all.get(position).map(Arc::as_ref));
        self.among(&self.not_by_argument, context.name.key()).chain(indexed)
    }

    pub fn excepting(&self, name: &ToolName) -> impl Iterator<Item = &Rule> + use<'_> {
        self.among(&self.excepting, name.key())
    }

    pub fn for_action(&self, name: &ToolName, action: &Action) -> impl Iterator<Item = &Rule> + use<'_> {
        let alone = |index| Some((index, BTreeSet::new()));
        let found = match action {
            Action::Call => None,
            Action::Run(command) => Some((&self.by_program, self.for_other_names(command))),
            Action::File(access, path) => Some(self.for_paths.look_up(plain_file(*access, path))),
            Action::Search { .. } => Some(self.for_paths.look_up(None)),
            Action::Contact(host) => Some(self.for_hosts.look_up(plain_host(host))),
            Action::Sql { .. } => alone(&self.for_sql),
            Action::Unreadable(_) => alone(&self.for_operations),
        };
        let key = if let Action::Run(command) = action { &command.name } else { name.key() };
        let rules = found.map(|(index, others)| {
            self.among(index, key)
                .chain(others.into_iter().filter_map(|position| self.all.get(position).map(Arc::as_ref)))
        });
        rules.into_iter().flatten()
    }

    /// Returns the further rules that may name a command by another spelling, or with the command that runs it.
    fn for_other_names(&self, command: &Command) -> BTreeSet<usize> {
        let others = command.spellings.iter().chain(command.wrappers());
        let mut positions: BTreeSet<_> = others.flat_map(|other| self.by_program.candidates(&other.name)).collect();
        if !positions.is_empty() {
            self.by_program.candidates(&command.name).for_each(|position| _ = positions.remove(&position));
        }
        positions
    }

    /// Returns true if a strict rule names this program.
    pub fn restrict(&self, program: &str) -> bool {
        self.among(&self.by_program, program).any(|rule| rule.matchers.restrict(program))
    }
}
