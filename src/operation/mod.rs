//! What a call does. Rules judge each operation on its own.

mod host;
pub mod links;
mod patch;
mod path;
mod search;
mod shell;
mod sql;
mod typed;
pub mod wild;

use std::{fmt, rc::Rc};

pub use host::Host;
pub use path::{Folders, Path, UNKNOWN_CWD};
pub use shell::{Command, Flag, Word, program_name};
pub use sql::{SqlKind, Tables};
pub use typed::{ArgumentKind, TypedArgument, read_call};

use crate::text::quoted;

/// A call that does more than this is unreadable.
const MOST_OPERATIONS: usize = 20_000;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Of one shell command or query.
    pub bytes: usize,
    pub depth: usize,
}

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

/// Ordered from the most_certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It needs an allow rule, or else gets the tier's effect.
    Own,
    /// It comes with another operation, so only strict rules concern it.
    Implied,
    /// It may not happen at all, so a strict rule that matches it can only ask.
    Suspected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Nothing that is added stands firmer than this.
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

impl Action {
    /// The verb as it follows "it" and "it may", and its object.
    fn phrase(&self) -> (&'static str, &'static str, String) {
        match self {
            Self::Call => ("calls", "call", "the tool".into()),
            Self::Run(command) => ("runs", "run", quoted(&command.to_string())),
            Self::File(access, path) => {
                let (does, may) = match access {
                    Access::List => ("lists", "list"),
                    Access::Read => ("reads", "read"),
                    Access::Write => ("writes", "write"),
                    Access::Delete => ("deletes", "delete"),
                };
                // A word that is a URL loses a slash as a path, and its password could then not be found and masked.
                let known = (!path.is_unknown()).then(|| quoted(&path.to_string().replace(":/", "://")));
                (does, may, known.unwrap_or_else(|| "a path that is not known yet".into()))
            }
            Self::Search { folder, .. } => {
                ("reads", "read", format!("the files below {}", quoted(&folder.to_string())))
            }
            Self::Contact(Host::Unknown) => ("contacts", "contact", "a host that is not known yet".into()),
            Self::Contact(host) => ("contacts", "contact", quoted(&host.to_string())),
            Self::Sql { kind, unbounded, detail, .. } => {
                let reach = if *unbounded { " of every row" } else { "" };
                let detail = if detail.is_empty() { String::new() } else { format!(": {}", quoted(detail)) };
                ("sends", "send", format!("SQL `{kind}`{reach}{detail}"))
            }
            Self::Unreadable(why) => ("cannot be read:", "not be readable:", why.clone()),
        }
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
        let (does, may, object) = self.action.phrase();
        if self.certainty == Certainty::Suspected {
            write!(f, "may {may} {object}")
        } else {
            write!(f, "{does} {object}")
        }
    }
}
