//! The matchers that pick among a call's operations. Any one of them will do.

use super::{CommandPattern, Fit, HostPattern, PathPattern, Side, TablePattern, path_pattern::ComparedPath};
use crate::{
    operation::{Access, Action, Certainty, Command, Folders, Operation, SqlKind},
    policy::index::Index,
};

#[derive(Default)]
pub struct OperationMatchers {
    run: Vec<CommandPattern>,
    by_program: Index,
    pub read_only: bool,
    pub read: Vec<PathPattern>,
    pub write: Vec<PathPattern>,
    pub delete: Vec<PathPattern>,
    pub hosts: Vec<HostPattern>,
    pub sql: Vec<SqlKind>,
    pub unbounded: bool,
    /// With `sql`, both must hold.
    pub tables: Vec<TablePattern>,
}

impl OperationMatchers {
    pub fn set_run(&mut self, patterns: Vec<CommandPattern>) {
        for (position, pattern) in patterns.iter().enumerate() {
            let keys: Vec<_> = pattern.keys().collect();
            self.by_program.insert(position, keys.iter().map(Option::as_deref));
        }
        self.run = patterns;
    }

    pub fn run(&self) -> &[CommandPattern] {
        &self.run
    }

    pub fn for_program(&self, name: &str) -> impl Iterator<Item = &CommandPattern> + use<'_> {
        self.by_program.candidates(name).filter_map(|position| self.run.get(position))
    }

    pub fn has_paths(&self) -> bool {
        !(self.read.is_empty() && self.write.is_empty() && self.delete.is_empty())
    }

    pub fn has_statements(&self) -> bool {
        self.unbounded || !self.sql.is_empty() || !self.tables.is_empty()
    }

    pub fn fit(&self, operation: &Operation, folders: &Folders, side: Side) -> Fit {
        let fit = match &operation.action {
            Action::Call => Fit::No,
            Action::Unreadable(_) => Fit::Maybe,
            Action::Run(command) if self.read_only && command.is_read_only => {
                (operation.certainty == Certainty::Own).into()
            }
            Action::Run(command) => self.fit_command(command, operation.certainty, folders),
            Action::File(access, path) => {
                let (first, second) = match access {
                    Access::List | Access::Read => (&self.read, &[][..]),
                    Access::Write => (&self.write, &[][..]),
                    Access::Delete => (&self.write, &self.delete[..]),
                };
                if first.is_empty() && second.is_empty() {
                    return Fit::No;
                }
                let place = ComparedPath::new(path, *access, folders, side);
                PathPattern::any_fit(first.iter().chain(second), &place)
            }
            Action::Contact(host) => Fit::any(self.hosts.iter().map(|pattern| pattern.fit(host, side))),
            Action::Search { folder, name } => {
                let place = ComparedPath::below(folder, name, folders, side);
                Fit::any(self.read.iter().map(|pattern| pattern.fit(&place)))
            }
            Action::Sql { kind, unbounded, tables, .. } => {
                let names_kinds = self.unbounded || !self.sql.is_empty();
                // An allow on tables alone does not reach a statement that has none.
                let is_kind = if names_kinds { self.sql.contains(kind) } else { !tables.is_empty() };
                let is_kind =
                    (is_kind && operation.certainty != Certainty::Suspected) || (self.unbounded && *unbounded);
                match self.tables.as_slice() {
                    [] => (names_kinds && is_kind).into(),
                    patterns => Fit::from(is_kind).min(TablePattern::fit(patterns, tables, side)),
                }
            }
        };
        side.settle(if operation.certainty == Certainty::Suspected { fit.min(Fit::Maybe) } else { fit })
    }

    fn fit_command(&self, command: &Command, certainty: Certainty, folders: &Folders) -> Fit {
        let patterns = self.for_program(&command.name);
        // "Deny all but `ls`" is not about the `timeout` in `timeout 5 ls`.
        let patterns = patterns.filter(|pattern| certainty == Certainty::Own || !pattern.is_catch_all());
        Fit::any(patterns.map(|pattern| pattern.fit(command, folders)))
    }
}
