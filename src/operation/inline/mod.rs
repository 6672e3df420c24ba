//! Finds the commands, files and URLs that inline Python or JavaScript names in literals.
//!
//! The findings only ever restrict a call, so a miss is tolerable, while a needless finding costs a prompt. Only the
//! arguments of known functions are reported. Nothing is run, and no input takes more than a fixed amount of work.

mod calls;
mod effects;
mod javascript;
mod known;
mod names;
mod python;
mod syntax;
#[cfg(test)]
mod tests;
mod values;

use std::cell::Cell;

use super::Access;
use names::Names;

use crate::effort;

const MOST_FINDINGS: usize = 1000;
/// How many times code may be passed on to `exec` or `eval`.
const MOST_EVALS: usize = 4;
/// A step is about the work of evaluating one node. Parsing and copying are counted in steps too.
const MOST_STEPS: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
}

/// Something that the code would do. In a command, a part that is not literal is written as `_`.
#[derive(Debug, PartialEq)]
pub enum Literal {
    /// A line for a shell.
    Script(String),
    /// A program and its words.
    Argv(Vec<String>),
    /// If only the last name of a path is literal, this holds that name alone.
    File(Access, String),
    /// A delete of a folder and of all that is in it.
    DeleteFolder(String),
    Url(String),
    /// The whole environment, or a secret variable, is printed.
    Environment,
}

/// Returns each finding once. An error completes the sentence "This call cannot be read: ...".
///
/// The characters U+FDD0 to U+FDEF in `code` stand for text that is not known.
pub fn literals(
    language: Language,
    code: &str,
    is_secret: &dyn Fn(&str) -> bool,
    budget: &Budget,
) -> Result<Vec<Literal>, String> {
    let (mut names, mut found) = (Names::default(), Vec::new());
    Reader { language, code, is_secret, budget, evals: 0, names: &mut names, found: &mut found }.read()?;
    Ok(found)
}

/// Reads one piece of code. Code that is passed to `eval` gets a reader of its own, which shares all the rest.
struct Reader<'a> {
    language: Language,
    code: &'a str,
    is_secret: &'a dyn Fn(&str) -> bool,
    budget: &'a Budget,
    evals: usize,
    names: &'a mut Names,
    found: &'a mut Vec<Literal>,
}

impl Reader<'_> {
    fn read(&mut self) -> Result<(), String> {
        let tree = syntax::parse(self.language, self.code, self.budget)?;
        // Names come first, because a function or a comprehension may use a name above the place that assigns it.
        for node in syntax::descendants(tree.root_node()) {
            self.budget.check()?;
            self.declare(node);
        }
        for node in syntax::descendants(tree.root_node()) {
            self.budget.check()?;
            self.report_call(node)?;
        }
        self.budget.check()
    }

    fn read_evaluated(&mut self, code: &str) -> Result<(), String> {
        if self.evals == MOST_EVALS {
            return Err("its inline code evaluates code too deeply".into());
        }
        Reader { code, evals: self.evals + 1, names: self.names, found: self.found, ..*self }.read()
    }

    fn add(&mut self, literal: Literal) -> Result<(), String> {
        self.budget.spend(self.found.len() / 16);
        if self.found.contains(&literal) {
            return Ok(());
        }
        if self.found.len() == MOST_FINDINGS {
            return Err(format!("its inline code does more than {MOST_FINDINGS} things"));
        }
        self.found.push(literal);
        Ok(())
    }
}

/// Counts work in steps, and never by a clock, so that the same code always gets the same answer. One budget serves
/// all the code in a command.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    /// Returns whether the work may go on.
    fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_add(steps));
        self.0.get() <= MOST_STEPS && effort::spend(steps, effort::STEP)
    }

    fn check(&self) -> Result<(), String> {
        if self.spend(0) { Ok(()) } else { Err("its inline code is too complex".into()) }
    }
}
