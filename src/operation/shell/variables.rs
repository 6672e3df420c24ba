//! Tells what setting a variable can do to the commands that follow.

use std::collections::BTreeSet;

use super::programs::TABLE;

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn is_always_number(name: &str) -> bool {
    matches!(name, "?" | "$" | "!" | "#" | "RANDOM" | "SECONDS" | "LINENO" | "PPID" | "UID" | "EUID" | "BASHPID")
}

/// Bash puts text in these with no assignment to show it.
fn is_set_by_bash(name: &str) -> bool {
    name.starts_with("BASH_")
        || matches!(
            name,
            "_" | "REPLY" | "MAPFILE" | "OPTARG" | "PWD" | "OLDPWD" | "DIRSTACK" | "FUNCNAME" | "COMPREPLY"
        )
}

/// What setting a variable can change, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Influence {
    None,
    /// It may change what a program does.
    Programs,
    /// It changes what `~`, a glob or `cd` means.
    Expansion,
    /// The shell runs its value.
    Code,
}

/// A variable that is not exported reaches programs only if the environment has it already, and by custom those have
/// names in capitals.
pub fn influence(name: &str, is_exported: bool) -> Influence {
    let variables = &TABLE.variables;
    if variables.code.has(name) {
        Influence::Code
    } else if variables.expansion.has(name) {
        Influence::Expansion
    } else if variables.harmless.has(name) {
        Influence::None
    } else if is_exported || variables.lower_case.has(name) || (name.len() > 1 && !name.contains(char::is_lowercase)) {
        Influence::Programs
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
        if is_set_by_bash(name) || (!self.numeric.contains(name) && !is_always_number(name)) {
            self.other.insert(name.into());
        }
        self.evaluated.insert(name.into());
    }

    /// Returns a variable that is evaluated somewhere and may hold text somewhere.
    pub fn doubtful(&self) -> Option<&String> {
        self.evaluated.intersection(&self.other).next()
    }
}
