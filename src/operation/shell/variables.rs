//! Tells what setting a variable can do to the commands that follow, and which variables cannot be followed.
//!
//! The gate follows `cd`, assignments and `for` loops, and judges each value that a variable can have. A variable is
//! unknown if it has a secret's name, or if `read`, `export`, `source` or a function may set it.

use std::{collections::BTreeSet, rc::Rc};

use super::programs::TABLE;

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn is_always_number(name: &str) -> bool {
    matches!(name, "?" | "$" | "!" | "#" | "RANDOM" | "SECONDS" | "LINENO" | "PPID" | "UID" | "EUID" | "BASHPID")
}

/// The shell changes these with no assignment to show it, or refuses to assign them.
pub fn is_set_by_shell(name: &str) -> bool {
    TABLE.variables.own.has(name)
}

/// What setting a variable can change, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Influence {
    None,
    /// It is not exported, but has capitals, as the names that are in the environment already do by custom.
    Unlikely,
    /// It may change what a program does.
    Programs,
    /// It changes what `~`, a glob or `cd` means.
    Expansion,
    /// The shell runs its value.
    Code,
}

/// A variable that is not exported reaches programs only if the environment has it already.
pub fn influence(name: &str, is_exported: bool) -> Influence {
    let variables = &TABLE.variables;
    if variables.code.has(name) {
        Influence::Code
    } else if variables.expansion.has(name) {
        Influence::Expansion
    } else if variables.harmless.has(name) {
        Influence::None
    } else if is_exported || (variables.inherited.has(name) && !variables.not_inherited.has(name)) {
        Influence::Programs
    } else if name.len() > 1 && !name.contains(char::is_lowercase) {
        Influence::Unlikely
    } else {
        Influence::None
    }
}

/// Which variables are known to hold numbers, so that arithmetic on them runs nothing.
#[derive(Default)]
pub struct Numbers {
    numeric: BTreeSet<String>,
    other: BTreeSet<String>,
    evaluated: BTreeSet<String>,
}

impl Numbers {
    pub fn set(&mut self, name: &str, is_number: bool) {
        let names = if is_number { &mut self.numeric } else { &mut self.other };
        names.insert(name.into());
    }

    pub fn evaluate(&mut self, name: &str) {
        // It may hold anything from an earlier call.
        if is_set_by_shell(name) || (!self.numeric.contains(name) && !is_always_number(name)) {
            self.other.insert(name.into());
        }
        self.evaluated.insert(name.into());
    }

    /// Returns a variable that is evaluated somewhere and may hold text somewhere.
    pub fn doubtful(&self) -> Option<&String> {
        self.evaluated.intersection(&self.other).next()
    }
}

/// Stands for every variable's name.
pub const ANY_VARIABLE: &str = "*";

/// The variables whose values cannot be followed anywhere in a script.
#[derive(Clone, Default, PartialEq)]
pub struct Unfollowed(BTreeSet<String>);

impl Unfollowed {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name) || self.0.contains(ANY_VARIABLE)
    }
}

/// How a walk has seen variables read and set.
#[derive(Default)]
pub struct Uses {
    read: BTreeSet<Rc<str>>,
    /// The assignments that the walk's flow shows, in order.
    assigned: Vec<String>,
    /// Those that are set in a way or at a time that the flow does not show.
    set_unseen: BTreeSet<String>,
}

impl Uses {
    pub fn read(&mut self, name: &Rc<str>) {
        self.read.insert(name.clone());
    }

    pub fn is_read(&self, name: &str) -> bool {
        self.read.contains(name)
    }

    pub fn assign(&mut self, name: &str) {
        self.assigned.push(name.into());
    }

    pub fn assignments(&self) -> usize {
        self.assigned.len()
    }

    pub fn set_unseen(&mut self, name: &str) {
        self.set_unseen.insert(name.into());
    }

    /// Takes the assignments from this position on to happen at any time, for the variables to which that matters.
    pub fn lose_order(&mut self, first: usize, matters: impl Fn(&str) -> bool) {
        let names = self.assigned.iter().skip(first).filter(|name| *name == ANY_VARIABLE || matters(name));
        self.set_unseen.extend(names.cloned());
    }

    /// Returns what the next walk must not follow. It grows at most twice, so that there are few walks.
    pub fn unfollowed(&self, before: &Unfollowed) -> Unfollowed {
        let assigned: BTreeSet<_> = self.assigned.iter().map(String::as_str).collect();
        let was_relied_on = |name: &&String| match name.as_str() {
            _ if before.has(name) => false,
            ANY_VARIABLE => !self.read.is_empty(),
            name => self.is_read(name) && assigned.contains(name),
        };
        match self.set_unseen.iter().filter(was_relied_on).cloned().collect::<BTreeSet<_>>() {
            new if new.is_empty() => before.clone(),
            new if before.0.is_empty() => Unfollowed(new),
            _ => Unfollowed([ANY_VARIABLE.into()].into()),
        }
    }
}
