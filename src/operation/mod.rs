//! Reads a call's typed arguments into operations, which rules judge one by one.
//!
//! What cannot be read becomes an `Unreadable` operation, and never an empty list.

mod host;
mod inline;
pub mod links;
mod patch;
mod path;
mod required_text;
mod search;
mod shell;
mod sql;
mod summary;
mod typed;
pub mod wild;

use std::{cell::LazyCell, fmt, rc::Rc};

pub use host::Host;
pub use path::{Folders, Path, UNKNOWN_CWD};
pub use search::Traversal;
pub use shell::{Command, Flag, Word, program_name};
pub use sql::{SqlKind, Tables};
pub use summary::Summary;
pub use typed::{ArgumentKind, TypedArgument, read_call};

use crate::effort;

/// A call that does more than this is unreadable.
const MOST_OPERATIONS: usize = 20_000;

/// The size and the nesting past which a shell command or a query is unreadable.
#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    pub depth: usize,
}

/// One thing that a call does.
pub struct Operation {
    pub action: Action,
    pub certainty: Certainty,
    /// It belongs to a [command that only changes files](Command::only_changes_files), which path rules can allow.
    pub is_of_file_command: bool,
    /// This is set for a read of the files that are on disk when the call starts, so that a client can look at them.
    pub traversal: Option<Rc<Traversal>>,
    /// A client has looked, and each protected file that this stands for is an operation apart.
    pub was_looked_at: bool,
}

pub enum Action {
    /// A call about which nothing is known but its name and arguments.
    Call,
    Run(Rc<Command>),
    File(Access, Path),
    /// A read of the files that `name` matches, at any depth below a folder.
    Search {
        folder: Path,
        name: String,
    },
    Contact(Host),
    Sql {
        kind: SqlKind,
        unbounded: bool,
        detail: String,
        /// All that the outermost statement touches.
        tables: Rc<Tables>,
    },
    /// Why it cannot be read.
    Unreadable(String),
}

/// How surely a call does an operation, from the most certain to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It needs an allow rule, or else gets the tier's effect.
    Own,
    /// It comes with another operation, so only strict rules concern it.
    Implied,
    /// It may not happen at all, so a strict rule that matches it can only ask.
    Suspected,
}

/// What an operation does to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// A read of names and sizes only.
    List,
    Read,
    Write,
    Delete,
    /// A write of whatever a copied or moved folder holds.
    WriteBelow,
}

/// Collects operations, up to a bound.
pub struct Operations {
    all: Vec<Operation>,
    /// No operation that is added is more certain than this.
    most_certain: Certainty,
}

impl Operations {
    fn new() -> Self {
        Self { all: Vec::with_capacity(8), most_certain: Certainty::Own }
    }

    fn add(&mut self, action: Action, certainty: Certainty) {
        self.push(Operation::new(action, certainty));
    }

    fn push(&mut self, mut operation: Operation) {
        effort::spend(1, effort::OPERATION);
        if self.all.len() == MOST_OPERATIONS {
            self.all.push(Operation::unreadable(format!("it holds more than {MOST_OPERATIONS} operations")));
        } else if !self.is_full() {
            operation.certainty = operation.certainty.max(self.most_certain);
            operation.is_of_file_command &= self.most_certain == Certainty::Own;
            self.all.push(operation);
        }
    }

    /// Marks the files from this position on as those of one command. Returns true if there are any.
    fn mark_file_command(&mut self, first: usize) -> bool {
        let mut has_files = false;
        for operation in self.all.iter_mut().skip(first).filter(|_| self.most_certain == Certainty::Own) {
            if matches!(operation.action, Action::File(access, _) if access != Access::List) {
                // A guess at what a copied folder holds is for strict rules.
                operation.is_of_file_command = !(operation.is_guess() && operation.traversal.is_some());
                has_files = true;
            }
        }
        has_files
    }

    /// Records how the reads from this position on go through the disk.
    fn set_traversal(&mut self, first: usize, traversal: impl FnOnce() -> Traversal) {
        let traversal = LazyCell::new(|| Rc::new(traversal()));
        for operation in self.all.iter_mut().skip(first) {
            let stands_for_files = match &operation.action {
                Action::File(Access::Read, path) => operation.is_guess() || !wild::is_known(path.text()),
                action => matches!(action, Action::Search { .. }),
            };
            operation.traversal = stands_for_files.then(|| Rc::clone(&traversal));
        }
    }

    fn unreadable(&mut self, why: impl Into<String>) {
        self.add(Action::Unreadable(why.into()), Certainty::Own);
    }

    fn is_full(&self) -> bool {
        self.all.len() > MOST_OPERATIONS || !effort::spend(0, 0)
    }
}

impl Operation {
    pub fn new(action: Action, certainty: Certainty) -> Self {
        Self { action, certainty, is_of_file_command: false, traversal: None, was_looked_at: false }
    }

    pub fn unreadable(why: impl Into<String>) -> Self {
        Self::new(Action::Unreadable(why.into()), Certainty::Own)
    }

    pub fn command(&self) -> Option<&Command> {
        if let Action::Run(command) = &self.action { Some(command) } else { None }
    }

    /// Returns the file, or the folder of a search.
    pub fn path(&self) -> Option<&Path> {
        if let Action::File(_, path) | Action::Search { folder: path, .. } = &self.action { Some(path) } else { None }
    }

    /// Roughly what it costs to hold one rule against it. Wildcards have to be tried at each place.
    pub fn steps_to_match(&self) -> usize {
        match &self.action {
            Action::File(_, path) if wild::is_known(path.text()) => 1,
            Action::File(_, path) | Action::Search { folder: path, .. } => 1 + path.text().len() / 4,
            _ => 1,
        }
    }

    /// Whether it is worth showing only when a rule meets it. The folder of a search may be a plain file.
    pub fn is_guess(&self) -> bool {
        self.certainty == Certainty::Suspected || matches!(self.action, Action::Search { .. })
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Summary::of(&self.action).write(f, self.certainty == Certainty::Suspected)
    }
}
