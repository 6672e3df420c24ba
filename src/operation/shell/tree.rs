//! Defines a script's tree, with only what decides which commands run, where, and with which words.

use std::fmt;

use crate::operation::wild::{self, HOME, NUMBER, ONE, STAR, UNKNOWN};

/// One statement of a script.
pub enum Node {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Redirected(Vec<Redirect>, Box<Node>),
    /// These run one after the other.
    Sequence(Vec<Node>),
    /// In `a && b || c`, each later command runs if the status so far is as given.
    Chain(Box<Node>, Vec<(Status, Node)>),
    Pipeline(Vec<Node>),
    /// Any of these may run, in this order, and the status says nothing of them.
    Branches(Vec<Node>),
    Loop(Vec<Node>),
    Subshell(Box<Node>),
    /// A subshell whose input the text does not show.
    Substitution(Box<Node>),
    Function(String, Box<Node>),
    /// Bash evaluates this variable's value as an expression, which can hold a command.
    Evaluate(String),
    Unreadable(String),
}

/// How a command ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Success,
    Failure,
}

/// `NAME=value`, before a command or alone.
#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    pub value: Word,
}

/// A redirect. `Text` is a here-document or a here-string, and `OtherInput` takes input from another descriptor.
pub enum Redirect {
    Read { path: Word, is_input: bool },
    Write(Word),
    Text { text: Word, is_input: bool },
    OtherInput,
}

/// A word after quote removal. What the text does not show is a hole: see `wild`.
#[derive(Clone, Debug, Default)]
pub struct Word {
    pub text: String,
    /// It may become any number of words, with any text.
    pub splits: bool,
    /// It holds a variable whose name says that it is a secret.
    pub is_secret: bool,
    /// The word as it was written, if that says more than its holes do.
    pub written: Option<Box<str>>,
}

impl<T: Into<String>> From<T> for Word {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Word {
    /// Makes a word that may become any number of any words.
    pub fn anything() -> Self {
        Self { splits: true, ..UNKNOWN.into() }
    }

    /// Makes a word with other text and the same origin.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), written: None, ..*self }
    }

    pub fn is_known(&self) -> bool {
        wild::is_known(&self.text)
    }

    pub fn is_number(&self) -> bool {
        self.text.trim().trim_start_matches('-').chars().all(|c| c.is_ascii_digit() || c == NUMBER)
    }

    /// Returns true for a glob, which becomes as many words as there are files that it matches.
    pub fn is_glob(&self) -> bool {
        !self.text.is_ascii() && self.text.contains([STAR, ONE])
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_alphanumeric() || wild::is_hole(c) || c == HOME || "-_./=:,+@%^[]{}".contains(c);
        match &self.written {
            Some(written) => f.write_str(&wild::shown(written)),
            None if !self.text.is_empty() && self.text.chars().all(is_plain) => f.write_str(&wild::shown(&self.text)),
            None => {
                // With the quotes around the value alone, all of `PASSWORD='a b'` can be found and masked.
                let name = self.text.split_inclusive('=').next().unwrap_or_default();
                let is_name = name.ends_with('=') && name.chars().all(is_plain);
                let (name, value) = self.text.split_at(if is_name { name.len() } else { 0 });
                write!(f, "{}'{}'", wild::shown(name), wild::shown(value).replace('\'', r"'\''"))
            }
        }
    }
}
