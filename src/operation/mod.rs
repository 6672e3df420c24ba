//! Reads a call's typed arguments into operations, which rules judge one by one.
//!
//! What cannot be read becomes an `Unreadable` operation, and never an empty list.

mod host;
pub mod links;
mod patch;
mod path;
mod search;
mod shell;
mod sql;
mod summary;
mod typed;
pub mod wild;

use std::{fmt, rc::Rc};

pub use host::Host;
pub use path::{Folders, Path, UNKNOWN_CWD};
pub use shell::{Command, Flag, Word, program_name};
pub use sql::{SqlKind, Tables};
pub use summary::Summary;
pub use typed::{ArgumentKind, TypedArgument, read_call};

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
}

pub enum Action {
    /// A call about which nothing is known but its name and arguments.
    Call,
    Run(Box<Command>),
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
        if self.all.len() == MOST_OPERATIONS {
            let action = Action::Unreadable(format!("it holds more than {MOST_OPERATIONS} operations"));
            self.all.push(Operation { action, certainty: Certainty::Own });
        } else if !self.is_full() {
            self.all.push(Operation { action, certainty: certainty.max(self.most_certain) });
        }
    }

    fn unreadable(&mut self, why: impl Into<String>) {
        self.add(Action::Unreadable(why.into()), Certainty::Own);
    }

    fn is_full(&self) -> bool {
        self.all.len() > MOST_OPERATIONS
    }
}

impl Operation {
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
