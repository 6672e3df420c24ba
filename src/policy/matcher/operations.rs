//! The matchers that pick among a call's operations. An operation matches if any one of them matches it.

use super::{
    CommandPattern, Fit, HostPattern, PathPattern, PathPatterns, RequiredText, Side, TablePattern,
    path_pattern::ComparedPath, regex::of_any,
};
use crate::{
    operation::{Access, Action, Certainty, Command, Folders, Operation, Path, SqlKind},
    policy::index::Index,
};

/// The operation matchers of a rule or of one `unless`. As with `Matchers`, code destructures it without `..`.
pub struct OperationMatchers {
    pub run: CommandPatterns,
    /// If there are any, they narrow `run`.
    pub within: PathPatterns,
    pub read_only: bool,
    pub read: PathPatterns,
    pub contents_only: bool,
    pub write: PathPatterns,
    pub delete: PathPatterns,
    pub hosts: Vec<HostPattern>,
    pub sql: Vec<SqlKind>,
    pub unbounded: bool,
    /// If `sql` is written too, a statement must match both.
    pub tables: Vec<TablePattern>,
}

/// The patterns of one `run`, indexed by program.
pub struct CommandPatterns {
    patterns: Vec<CommandPattern>,
    by_program: Index,
}

impl CommandPatterns {
    pub fn new(patterns: Vec<CommandPattern>) -> Self {
        let mut by_program = Index::default();
        for (position, pattern) in patterns.iter().enumerate() {
            by_program.insert(position, pattern.keys());
        }
        Self { patterns, by_program }
    }

    pub fn all(&self) -> &[CommandPattern] {
        &self.patterns
    }

    pub fn keys(&self) -> impl Iterator<Item = Option<String>> {
        self.patterns.iter().flat_map(CommandPattern::keys)
    }

    pub fn for_program(&self, name: &str) -> impl Iterator<Item = &CommandPattern> + use<'_> {
        self.by_program.candidates(name).filter_map(|position| self.patterns.get(position))
    }

    pub fn fit(&self, command: &Command, folders: &Folders, is_own: bool) -> Fit {
        // "Deny all but `ls`" is not about the `timeout` in `timeout 5 ls`.
        let fit = |spelling: &Command| {
            let patterns = self.for_program(&spelling.name).filter(|pattern| is_own || !pattern.is_catch_all());
            Fit::any(patterns.map(|pattern| pattern.fit(spelling, folders)))
        };
        let spells_out = |wrapper: &Command| {
            Fit::from(self.for_program(&wrapper.name).any(|pattern| pattern.spells_out(command, wrapper, folders)))
        };
        Fit::any([command].into_iter().chain(&command.spellings).map(fit).chain(command.wrappers().map(spells_out)))
    }
}

impl OperationMatchers {
    /// The texts that a `plain_file` must hold to match, if there is a matcher on paths.
    pub fn required_of_paths(&self) -> Option<Vec<RequiredText>> {
        let mut patterns = self.read.iter().chain(&*self.write).chain(&*self.delete).peekable();
        patterns.peek()?;
        Some(of_any(patterns.map(PathPattern::required_texts).collect()))
    }

    /// The same, for a `plain_host`.
    pub fn required_of_hosts(&self) -> Option<Vec<RequiredText>> {
        (!self.hosts.is_empty()).then(|| of_any(self.hosts.iter().map(HostPattern::required_texts).collect()))
    }

    /// Returns true if an allow rule's `delete` names the path, and not only its `write`.
    pub fn names_delete(&self, path: &Path, folders: &Folders) -> bool {
        self.delete.fit(&ComparedPath::new(path, Access::Delete, folders, Side::Permissive)) == Fit::Yes
    }

    /// Returns each place where the command works, with whether `within` names it.
    pub fn fit_places(&self, command: &Command, folders: &Folders, side: Side) -> impl Iterator<Item = (Path, Fit)> {
        command.places(folders).into_iter().map(move |path| {
            let fit = self.within.fit(&ComparedPath::new(&path, Access::Read, folders, side));
            (path, fit)
        })
    }

    pub fn fit(&self, operation: &Operation, folders: &Folders, side: Side) -> Fit {
        let Self { run, within, read_only, read, contents_only, write, delete, hosts, sql, unbounded, tables } = self;
        let is_own = operation.certainty == Certainty::Own;
        let is_suspected = operation.certainty == Certainty::Suspected;
        let fit = match &operation.action {
            Action::Call => Fit::No,
            Action::Unreadable(_) => Fit::Maybe,
            Action::Run(command) if *read_only && command.is_read_only => is_own.into(),
            Action::Run(command) => match run.fit(command, folders, is_own) {
                fit if fit == Fit::No || within.is_empty() => fit,
                fit => {
                    let fits = self.fit_places(command, folders, side).map(|(_, fit)| fit);
                    fit.min(if side == Side::Strict { Fit::any(fits) } else { Fit::all(fits) })
                }
            },
            Action::File(Access::List, _) if *contents_only => Fit::No,
            Action::File(access, path) => {
                let lists = match access {
                    Access::List | Access::Read => &[read][..],
                    Access::Write | Access::WriteBelow => &[write],
                    Access::Delete => &[write, delete],
                };
                if lists.iter().all(|list| list.is_empty()) {
                    return Fit::No;
                }
                let compared = ComparedPath::new(path, *access, folders, side);
                Fit::any(lists.iter().map(|list| list.fit(&compared)))
            }
            Action::Contact(host) => Fit::any(hosts.iter().map(|pattern| pattern.fit(host, side))),
            Action::Search { .. } if read.is_empty() => Fit::No,
            Action::Search { folder, name } => read.fit(&ComparedPath::below(folder, name, folders, side)),
            Action::Sql { kind, unbounded: is_unbounded, tables: touched, .. } => {
                let names_kinds = *unbounded || !sql.is_empty();
                // An allow on tables alone does not reach a statement that has none.
                let is_kind = if names_kinds { sql.contains(kind) } else { !touched.is_empty() };
                let is_kind = (is_kind && !is_suspected) || (*unbounded && *is_unbounded);
                match tables.as_slice() {
                    [] => (names_kinds && is_kind).into(),
                    // It is not known which of the statement's tables it reads.
                    patterns
                        if !is_kind
                            && side == Side::Strict
                            && touched.may_be_read
                            && sql.contains(&SqlKind::Select) =>
                    {
                        TablePattern::fit(patterns, touched, side).min(Fit::Maybe)
                    }
                    patterns => Fit::from(is_kind).min(TablePattern::fit(patterns, touched, side)),
                }
            }
        };
        let fit = if is_suspected { fit.min(Fit::Maybe) } else { fit };
        let is_ruled_out = || side == Side::Strict && (fit == Fit::Maybe || operation.is_guess());
        if operation.was_looked_at && is_ruled_out() { Fit::No } else { side.settle(fit) }
    }
}
